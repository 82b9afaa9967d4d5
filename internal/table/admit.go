package table

import (
	"context"
	"fmt"
	"strings"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
)

// rule is a condition that every stored row must meet. NULL does not meet it.
type rule struct {
	condition string
	// broken completes "a row ...".
	broken string
}

// admit refuses rows that lie outside the slice or break a constraint of the table.
func (w *Writer) admit(ctx context.Context, rows string) error {
	shown := w.key
	if len(shown) == 0 {
		shown = w.Schema.Names()[:min(len(w.Schema), 6)]
	}
	for _, r := range w.rules() {
		bad, err := engine.Sample(ctx, w.session,
			fmt.Sprintf("SELECT %s FROM (%s) AS t WHERE NOT coalesce((\n%s\n), FALSE)", sqltext.Names(shown), rows, r.condition), 1)
		if err != nil {
			return fmt.Errorf("table %s: cannot tell whether a row %s: %w", w.table.Name, r.broken, err)
		}
		if len(bad) > 0 {
			return fault.Rejected.Errorf("table %s: a row %s (%s)", w.table.Name, r.broken, engine.Show(shown, bad[0]))
		}
	}
	return nil
}

func (w *Writer) rules() []rule {
	var rules []rule
	if s := w.slice; s.keys != nil {
		rules = append(rules, rule{
			fmt.Sprintf("CAST(%s AS %s) IN (%s)", sqltext.Name(s.column.Name), w.session.TypeName(schema.Of(schema.String)), sqltext.List(sqltext.Map(s.values, sqltext.Text))),
			fmt.Sprintf("lies outside the block's slice, where %s is one of %q", s.column.Name, s.values),
		})
	}
	for _, f := range w.Schema {
		if terms := present(sqltext.Name(f.Name), f.Type, f.Required, 0); len(terms) > 0 {
			rules = append(rules, rule{strings.Join(terms, " AND "), fmt.Sprintf("breaks NOT NULL in the column %q", f.Name)})
		}
	}
	return append(rules, w.constraints...)
}

// checkRemoval refuses to take rows out of an append-only table.
func (w *Writer) checkRemoval(p *Pending) error {
	if len(p.removed) > 0 && w.base.AppendOnly() {
		return fault.Rejected.Errorf("table %s: delta.appendOnly is true, so rows cannot be updated, deleted or overwritten: unset it, or write to another table", w.table.Name)
	}
	return nil
}

// present lists the conditions under which a value, and what is inside it, is NULL only where it may be.
func present(value string, t schema.Type, required bool, depth int) []string {
	var inner []string
	for _, f := range t.Fields {
		inner = append(inner, present("("+value+")."+sqltext.Name(f.Name), f.Type, f.Required, depth)...)
	}
	if t.Elem != nil {
		item, items := fmt.Sprintf("%sitem%d", schema.Reserved, depth), value
		if t.Kind == schema.Map {
			items = "map_values(" + value + ")"
		}
		if terms := present(item, *t.Elem, t.ElemRequired, depth+1); len(terms) > 0 {
			inner = append(inner, fmt.Sprintf("len(list_filter(%s, lambda %s: NOT (%s))) = 0", items, item, strings.Join(terms, " AND ")))
		}
	}
	var terms []string
	if required {
		terms = append(terms, value+" IS NOT NULL")
	}
	if len(inner) > 0 {
		terms = append(terms, fmt.Sprintf("(%s IS NULL OR %s)", value, strings.Join(inner, " AND ")))
	}
	return terms
}

func (w *Writer) checkUnique(ctx context.Context, rows string) error {
	return w.table.CheckUnique(ctx, rows, w.key)
}

// CheckUnique refuses rows that share a key. Without a key, any rows will do.
func (t *Table) CheckUnique(ctx context.Context, rows string, key []string) error {
	const samples = 3
	if len(key) == 0 {
		return nil
	}
	repeated, err := engine.Repeated(ctx, t.ws.Session, rows, key)
	if err != nil || repeated.Rows == 0 {
		return err
	}
	first, err := engine.Sample(ctx, t.ws.Session, repeated.SQL+orderBy(key), samples)
	if err != nil {
		return err
	}
	shown := sqltext.Map(first, func(row []*string) string { return "(" + engine.Show(key, row) + ")" })
	return fault.Rejected.Errorf("table %s: duplicate key: more than one row has %s; remove the duplicates or change the Key",
		t.Name, strings.Join(shown, ", "))
}
