package ingest

import (
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/source"
)

// request says how to read the delivery. A column keeps the type that it has in the table, so inference
// happens once for each.
func (r *run) request(continues bool) source.Request {
	followed := continues && r.task.source.Follows
	want := source.Request{
		Columns: slices.Clone(r.Columns), New: r.New, Key: r.Into.Key,
		Quarantine: r.Quarantine != nil && !followed, Changes: r.Changes != nil, Continues: continues,
	}
	if r.applied != nil {
		want.Readings = r.applied.Readings
	}
	known := func(name string) bool {
		is := func(other string) bool { return strings.EqualFold(other, name) }
		return slices.ContainsFunc(want.Columns, func(c source.Column) bool { return is(c.Field.Name) || slices.ContainsFunc(c.Formerly, is) })
	}
	switch {
	case len(r.Columns) > 0 && r.New != source.AddNew:
		// The declaration is complete.
	case r.out.Base != nil:
		for _, f := range r.out.Base.Schema.Bare() {
			if !known(f.Name) {
				// In a shared table, the column may be another pipeline's, and others rely on its type.
				shared := r.Into.Slice.Column != ""
				want.Columns = append(want.Columns, source.Column{Field: f, Optional: shared, Widens: !shared})
			}
		}
	default:
		want.New, want.First = source.AddNew, len(r.Columns) == 0
	}
	for _, c := range r.Changes.controls() {
		if !known(c.Field.Name) {
			want.Columns = append(want.Columns, c)
		}
	}
	if followed {
		want.Columns = append(want.Columns, followControls...)
	}
	return want
}

// stored returns those of a delivery's columns that go into the table.
func (r *run) stored(delivered schema.Schema) schema.Schema {
	controls := r.Changes.controls()
	if r.task.source.Follows {
		controls = followControls
	}
	return delivered.Without(sqltext.Map(controls, func(c source.Column) string { return c.Field.Name })...)
}
