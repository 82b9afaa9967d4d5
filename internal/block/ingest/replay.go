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
	if recorded.Status == schedule.Succeeded || len(past.Objects)+len(past.Skipped) > 0 {
		again.Source = recordedSource{t.Source, t.source, past}
	} else {
		again.Source = unrecordedSource{t.Source, env.Replay.Started}
		env.Result.Note("the record lists no source objects, so those that are there now, and older than the run, stand in")
	}
	env.Options.SkipFiles = slices.Concat(env.Options.SkipFiles, sqltext.Map(past.Skipped, func(o source.Object) string { return o.Name }))
	return &again, t.restoreManifest(ctx, env, past)
}

// restoreManifest puts back the list of the change files that were applied before the run, which a run removes
// once it has added to it. Without it the replay would read every file, and not only the new ones.
func (t *task) restoreManifest(ctx context.Context, env *step.Env, past manifest) error {
	out, err := env.Find(ctx, t.Into)
	if err != nil || t.Changes == nil || out.Stored == nil || out.Stored.Delivery.Files > int64(len(past.Objects)) {
		return err
	}
	was := out.Stored.Delivery
	for skipped := range len(past.Skipped) + 1 {
		applied := manifest{Format: lake.Format, Objects: past.Objects[:was.Files], Skipped: past.Skipped[:skipped]}
		if applied.digest() == was.Digest {
			_, err := lake.Save(ctx, env.Folder, lake.ManifestName(t.Into.Name, was.Digest), applied, store.Absent)
			if fault.Of(err) != fault.Overtaken {
				return err
			}
		}
	}
	return nil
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
