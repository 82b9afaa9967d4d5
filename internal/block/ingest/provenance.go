package ingest

import (
	"slices"

	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/source"
)

// nameFiles tells the outputs which files their commits come from. The new ones go first, since a commit lists only a few.
func (r *run) nameFiles() {
	var held map[content]source.Object
	if r.applied != nil {
		held = byContent(r.applied.Objects)
	}
	var fresh, again []source.Object
	for _, o := range r.offered.Objects {
		if _, known := held[contentOf(o)]; !known {
			fresh = append(fresh, o)
		} else if r.readAll {
			again = append(again, o)
		}
	}
	for _, out := range r.outputs() {
		if out.Files = slices.Concat(fresh, again); r.offered.Source != lake.OwnOrigin {
			out.Source = r.offered.Source
		}
	}
}
