package ingest

import (
	"context"
	"slices"

	"github.com/dustin/go-humanize/english"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/source"
)

// A diff shows the effect of the code, so it reads the delivery that the table was built from, as far as that can be told.

func (r *run) checkPreviewable() error {
	if r.env.Preview != nil && r.task.source.UsesRoot && r.env.Source == "" {
		return fault.Usage.Errorf("the declaration of %s is new or has changed, so its files must be read: say where they are with --source", r.Into.Name)
	}
	return nil
}

// withoutArrivals leaves out the objects that came after the table's position. Older ones that it
// does not hold stay, since the edit may be what brings them in.
func (r *run) withoutArrivals(ctx context.Context, objects []source.Object) ([]source.Object, error) {
	if r.env.Preview == nil || r.out.Stored == nil {
		return objects, nil
	}
	commits, err := r.out.Table.Log.Commits(ctx, r.out.Stored.Commit, r.out.Stored.Commit)
	if delta.IsGone(err) {
		return objects, nil
	}
	if err != nil {
		return nil, err
	}
	held := map[string]bool{}
	for _, o := range r.source.Previous {
		held[o.Name] = true
	}
	earlier := slices.DeleteFunc(slices.Clone(objects), func(o source.Object) bool { return !held[o.Name] && o.Modified.After(commits[0].Timestamp) })
	if len(earlier) == 0 || len(earlier) == len(objects) {
		return objects, nil
	}
	r.env.Preview.Note("left out: %s that came after the last run", english.Plural(len(objects)-len(earlier), "file", ""))
	return earlier, nil
}

func (r *run) noteOtherDelivery() {
	if r.env.Preview != nil && r.out.Stored != nil && r.out.Stored.Delivery.Digest != r.offered.digest() {
		r.env.Preview.Note("the source does not hold just the delivery that the table was built from, so the differences may include new data")
	}
}
