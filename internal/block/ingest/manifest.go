package ingest

import (
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/block/position"
	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/source"
	"github.com/atlas/atlas/internal/store"
)

// manifest spells out the digest in a position. It is stored under that digest, before the position is.
type manifest struct {
	Format  int             `json:"format"`
	Objects []source.Object `json:"objects"`
	// Skipped were left out on request, and stay out for as long as their content is the same.
	Skipped []source.Object `json:"skipped,omitempty"`
	lake.Origin
	// Passed names the objects that Newest passed over.
	Passed []string `json:"passed,omitzero"`
	// Readings are the delivery's source.Staged.Readings.
	Readings map[string]uint8 `json:"readings,omitempty"`
	// Highest holds the values of a mark, under the ordering of the block with that Definition.
	Highest    []string `json:"highest,omitempty"`
	Definition int64    `json:"definition,omitempty"`
	// Mark is how far a source.Follower has been read.
	Mark *source.Mark `json:"mark,omitempty"`
}

func (m manifest) digest() int64 {
	var parts []string
	for _, objects := range [][]source.Object{m.Objects, m.Skipped} {
		for _, o := range objects {
			parts = append(parts, o.Name, fmt.Sprint(o.Size), o.Checksum)
		}
		parts = append(parts, "")
	}
	if m.Mark != nil {
		parts = append(parts, m.Mark.LSN, m.Mark.Server, string(m.Mark.State))
	}
	return position.Hash(parts...)
}

func sameContent(a, b source.Object) bool {
	return contentOf(a) == contentOf(b)
}

func (r *run) manifestName(digest int64) string {
	return lake.ManifestName(r.env.Lake.StoredName(r.Into.Name), digest)
}

// loadApplied reads the manifest that the table's position names, if it is there.
func (r *run) loadApplied(ctx context.Context) error {
	if r.out.Stored == nil {
		return nil
	}
	applied, generation, err := lake.Load[manifest](ctx, r.env.Folder, r.manifestName(r.out.Stored.Delivery.Digest))
	if err == nil && generation != store.Absent {
		r.applied, r.source.Previous = &applied, slices.Concat(applied.Objects, applied.Skipped)
	}
	return err
}

// list finds the delivery on offer.
func (r *run) list(ctx context.Context) error {
	if err := r.loadApplied(ctx); err != nil {
		return err
	}
	var skipped []source.Object
	if r.applied != nil {
		skipped = r.applied.Skipped
	}
	objects, err := r.Source.List(ctx, r.source)
	if err == nil {
		objects, err = r.withoutArrivals(ctx, objects)
	}
	if err != nil {
		return fmt.Errorf("table %s: %w", r.Into.Name, err)
	}
	r.offered = manifest{Format: lake.Format, Origin: lake.Origin{Source: r.origin()}}
	for _, o := range objects {
		if r.skips(o) || slices.ContainsFunc(skipped, func(s source.Object) bool { return sameContent(s, o) }) {
			r.offered.Skipped = append(r.offered.Skipped, o)
			r.env.Result.Note("%s is skipped until its content changes", o.Name)
		} else {
			r.offered.Objects = append(r.offered.Objects, o)
		}
	}
	if r.Newest && len(r.offered.Objects) > 0 {
		r.keepNewest()
	}
	return nil
}

// skips reports whether --skip-file names the object.
func (r *run) skips(o source.Object) bool {
	return slices.Contains(r.env.Options.SkipFiles, o.Name) || slices.Contains(r.env.Options.SkipFiles, path.Base(o.Name))
}

func (r *run) origin() string {
	switch {
	case !r.task.source.UsesRoot:
		return lake.OwnOrigin
	case r.env.Sample:
		return schedule.SampleSource
	}
	return r.env.Source
}

// checkSample keeps the built-in sample from replacing real rows.
func (r *run) checkSample(ctx context.Context) error {
	switch {
	case r.offered.Source != schedule.SampleSource || r.out.Base == nil || r.env.Replay != nil:
		return nil
	case r.out.Stored == nil && r.Into.Slice.Column == "" && len(r.out.Base.Files) > 0:
		return fault.Usage.Errorf("table %s has rows from elsewhere, so it does not get the built-in sample: say where the files are with --source", r.Into.Name)
	case r.out.Stored == nil || r.out.Stored.Delivery.Digest == r.offered.digest() || r.applied != nil && r.applied.Source == schedule.SampleSource:
		return nil
	}
	// The first release's manifests do not say.
	last, err := r.env.Folder.LastSuccessfulRun(ctx)
	if out := last.Block(r.Into.Name).Outputs; err != nil || last.Source == schedule.SampleSource && len(out) > 0 && out[0].Version >= r.out.Stored.Commit {
		return err
	}
	return fault.Usage.Errorf("table %s holds a real delivery, so it does not get the built-in sample: say where the files are with --source", r.Into.Name)
}

// alwaysListed is how many objects a record lists even if the table held them already.
const alwaysListed = 20

// record lists the delivery in the result. Of a large one it leaves out what the table held and the run did not read.
func (r *run) record() {
	result := r.env.Result
	result.Sources, result.SkippedFiles = r.offered.Objects, r.offered.Skipped
	if r.applied == nil || r.readAll {
		return
	}
	if held := len(r.applied.Objects); held > alwaysListed && held <= len(result.Sources) && slices.EqualFunc(r.applied.Objects, result.Sources[:held], sameContent) {
		result.Sources, result.EarlierSources = result.Sources[held:], held
	}
}

func (r *run) saveManifest(ctx context.Context) error {
	// One that is there already lists the same content, but may say other things of it.
	return lake.Overwrite(ctx, r.env.Folder, r.manifestName(r.offered.digest()), r.offered)
}

// dropManifest removes the manifest that no position names any more. One that stays behind does no harm.
func (r *run) dropManifest(ctx context.Context) {
	if stored := r.out.Stored; stored != nil && stored.Delivery.Digest != r.offered.digest() {
		_ = r.env.Folder.Store.Delete(ctx, r.manifestName(stored.Delivery.Digest), store.Current)
	}
}
