package ingest

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/delivery"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/fault"
	"github.com/atlas/atlas/internal/schema"
	"github.com/atlas/atlas/internal/table"
)

// request says how to read the delivery. A column keeps the type that it has in the table, so inference
// happens once for each.
func (r *run) request(continues bool) delivery.Request {
	want := delivery.Request{
		Columns: slices.Clone(r.Columns), New: r.New, Key: r.Into.Key,
		Quarantine: r.Quarantine != nil, Changes: r.Changes != nil, Continues: continues,
	}
	known := func(name string) bool {
		is := func(other string) bool { return strings.EqualFold(other, name) }
		return slices.ContainsFunc(want.Columns, func(c delivery.Column) bool { return is(c.Field.Name) || slices.ContainsFunc(c.Formerly, is) })
	}
	switch {
	case len(r.Columns) > 0 && r.New != delivery.AddNew:
		// The declaration is complete.
	case r.out.Base != nil:
		for _, f := range r.out.Base.Schema.Bare() {
			if !known(f.Name) {
				// In a shared table, the column may be another pipeline's.
				want.Columns = append(want.Columns, delivery.Column{Field: f, Optional: r.Into.Slice.Column != ""})
			}
		}
	default:
		want.New = delivery.AddNew
	}
	for _, f := range r.Changes.controls() {
		if !known(f.Name) {
			want.Columns = append(want.Columns, delivery.Column{Field: f, Declared: true})
		}
	}
	return want
}

// stored returns those of a delivery's columns that go into the table.
func (r *run) stored(delivered schema.Schema) schema.Schema {
	return delivered.Without(r.Changes.controls().Names()...)
}

// stage reads objects, and returns the table's writer and a query for their rows, which have ids if they are changes.
func (r *run) stage(ctx context.Context, objects []delivery.Object, continues bool) (staged delivery.Staged, w *table.Writer, rows string, err error) {
	want := r.request(continues)
	if len(objects) > 0 {
		if staged, err = r.Source.Stage(ctx, r.source, objects, want); err != nil {
			return staged, nil, "", fmt.Errorf("table %s: %w", r.Into.Name, err)
		}
	} else {
		for _, c := range want.Columns {
			staged.Schema = append(staged.Schema, c.Field)
		}
	}
	r.env.Result.RowsRead += staged.Rows + staged.UnfitRows
	if len(r.stored(staged.Schema)) == 0 {
		return staged, nil, "", fault.Rejected.Errorf("table %s: %s has given no columns so far: declare Columns, or run once data has arrived", r.Into.Name, r.task.source.Label)
	}
	if w, err = r.out.Writer(r.stored(staged.Schema)); err != nil {
		return staged, nil, "", err
	}
	scan := engine.Plain(staged.Schema, staged.Files...)
	scan.RowIDs = r.Changes != nil
	rows, err = r.env.Session.Scan(ctx, scan)
	return staged, w, rows, err
}
