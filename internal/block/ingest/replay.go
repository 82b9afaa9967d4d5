package ingest

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/source"
	"github.com/atlas/atlas/internal/store"
)

// namedGone is how many missing objects an error names.
const namedGone = 10

// replaying returns the task with a source that offers the delivery of the recorded run.
func (t *task) replaying(ctx context.Context, env *step.Env) (*task, error) {
	recorded, again := env.Replay.Block(t.Into.Name), *t
	past := manifest{Objects: recorded.Sources, Skipped: recorded.SkippedFiles}
	out, err := env.Find(ctx, t.Into)
	if err != nil {
		return nil, err
	}
	if t.source.Follows && recorded.Strategy == changesStrategy {
		return nil, fmt.Errorf("the changes that it read from the database are %w", step.ErrGone)
	}
	if again.unlisted = t.source.Follows && recorded.Strategy == step.Unchanged; recorded.EarlierSources > 0 {
		earlier, err := t.earlierObjects(ctx, env, out, recorded)
		if err != nil {
			return nil, err
		}
		if earlier == nil {
			again.Source = forgottenSource{t.Source, recorded.EarlierSources}
			again.unlisted = recorded.Strategy == step.Unchanged
			return &again, nil
		}
		past.Objects = slices.Concat(earlier, past.Objects)
	}
	if recorded.Status == schedule.Succeeded || len(past.Objects)+len(past.Skipped) > 0 {
		again.Source = recordedSource{t.Source, t.source, past}
	} else {
		again.Source = unrecordedSource{t.Source, env.Replay.Started}
		env.Result.Note("the record lists no source objects, so those that are there now, and older than the run, stand in")
	}
	env.Options.SkipFiles = slices.Concat(env.Options.SkipFiles, sqltext.Map(past.Skipped, func(o source.Object) string { return o.Name }))
	if t.Changes == nil || out.Stored == nil {
		return &again, nil
	}
	// A run removes the list of the change files applied before it. Without that, the replay would read every file.
	if applied, ok := past.start(int(out.Stored.Delivery.Files), out.Stored.Delivery.Digest); ok {
		if _, err := lake.Save(ctx, env.Folder, lake.ManifestName(env.Lake.StoredName(t.Into.Name), applied.digest()), applied, store.Absent); err != nil && fault.Of(err) != fault.Overtaken {
			return nil, err
		}
	}
	return &again, nil
}

// earlierObjects finds the objects that a record leaves out at the start of one of the table's manifests, or returns nil.
func (t *task) earlierObjects(ctx context.Context, env *step.Env, out *step.Output, recorded schedule.Result) ([]source.Object, error) {
	files, err := env.Folder.Manifests(ctx)
	if err != nil || out.Stored == nil {
		return nil, err
	}
	for _, file := range files[t.Into.Name] {
		later, _, err := lake.Load[manifest](ctx, env.Folder, file.Name)
		if err != nil {
			return nil, err
		}
		later.Skipped = recorded.SkippedFiles
		if applied, ok := later.start(recorded.EarlierSources, out.Stored.Delivery.Digest); ok {
			return applied.Objects, nil
		}
	}
	return nil, nil
}

// start returns the manifest of the first objects, with as many of the skipped ones as give it the digest.
func (m manifest) start(objects int, digest int64) (manifest, bool) {
	for skipped := 0; objects <= len(m.Objects) && skipped <= len(m.Skipped); skipped++ {
		if first := (manifest{Format: lake.Format, Objects: m.Objects[:objects], Skipped: m.Skipped[:skipped]}); first.digest() == digest {
			return first, true
		}
	}
	return manifest{}, false
}

// forgottenSource stands for a delivery whose objects nothing lists any longer.
type forgottenSource struct {
	source.Source
	objects int
}

func (s forgottenSource) List(context.Context, source.Env) ([]source.Object, error) {
	return nil, fmt.Errorf("the list of the %d objects that it held before the run is %w: they have changed since", s.objects, step.ErrGone)
}

// recordedSource lists a past delivery, and looks for an object only once it has to be read.
type recordedSource struct {
	source.Source
	spec source.Spec
	past manifest
}

func (s recordedSource) List(context.Context, source.Env) ([]source.Object, error) {
	return slices.SortedFunc(slices.Values(slices.Concat(s.past.Objects, s.past.Skipped)),
		func(a, b source.Object) int { return strings.Compare(a.Name, b.Name) }), nil
}

func (s recordedSource) Stage(ctx context.Context, env source.Env, objects []source.Object, want source.Request) (source.Staged, error) {
	env.Previous = nil
	listed, err := s.Source.List(ctx, env)
	// A later delivery that is incomplete does not stand in the way.
	if err != nil && fault.Of(err) != fault.Rejected {
		return source.Staged{}, fmt.Errorf("the source cannot be listed, so its objects count as %w: %w", step.ErrGone, err)
	}
	current := map[string]source.Object{}
	for _, o := range listed {
		current[o.Name] = o
	}
	objects = slices.Clone(objects)
	var gone []string
	for i, o := range objects {
		if sameContent(current[o.Name], o) {
			objects[i] = current[o.Name]
		} else if s.spec.Holds == nil || s.spec.Holds(ctx, env, o) != nil {
			gone = append(gone, fmt.Sprintf("%s (generation %q, checksum %s)", o.Name, o.Generation, o.Checksum))
		}
	}
	if len(gone) > namedGone {
		gone = append(gone[:namedGone], fmt.Sprintf("and %d more", len(gone)-namedGone))
	}
	if len(gone) > 0 {
		return source.Staged{}, fmt.Errorf("changed or %w: %s; if there is a copy, name its place with --source", step.ErrGone, strings.Join(gone, ", "))
	}
	return s.Source.Stage(ctx, env, objects, want)
}

// unrecordedSource offers today's delivery, if the run can have seen all of it.
type unrecordedSource struct {
	source.Source
	began time.Time
}

func (s unrecordedSource) List(ctx context.Context, env source.Env) ([]source.Object, error) {
	objects, err := s.Source.List(ctx, env)
	for _, o := range objects {
		if o.Modified.IsZero() || o.Modified.After(s.began) {
			return nil, fmt.Errorf("the record lists no source objects and %s may be newer than the run, so what it read counts as %w", o.Name, step.ErrGone)
		}
	}
	return objects, err
}
