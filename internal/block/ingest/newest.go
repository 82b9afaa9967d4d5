package ingest

import (
	"slices"

	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/source"
)

// keepNewest leaves one object on offer, and names those that it passes over although they are new.
func (r *run) keepNewest() {
	objects := r.offered.Objects
	if r.ByTime {
		slices.SortStableFunc(objects, func(a, b source.Object) int { return a.Modified.Compare(b.Modified) })
	}
	newest, passed := objects[len(objects)-1], objects[:len(objects)-1]
	r.offered.Objects = []source.Object{newest}
	r.offered.Passed = sqltext.Map(passed, func(o source.Object) string { return o.Name })
	seen := map[string]bool{}
	if r.applied != nil && r.applied.Passed != nil {
		for _, name := range r.applied.Passed {
			seen[name] = true
		}
		for _, o := range r.source.Previous {
			seen[o.Name] = true
		}
	}
	arrived := slices.DeleteFunc(slices.Clone(passed), func(o source.Object) bool {
		if len(seen) > 0 {
			return seen[o.Name]
		}
		return !o.Modified.After(newest.Modified)
	})
	switch {
	case len(arrived) == 0:
	case r.ByTime:
		r.env.Result.Note("warning: %s is new, and is passed over because %s was written later", namesOf(arrived), newest.Name)
	default:
		r.env.Result.Note("warning: %s is new, and is passed over because %s comes later in the order of names; NewestByTime goes by time", namesOf(arrived), newest.Name)
	}
}
