package erase

import (
	"context"
	"maps"
	"slices"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/table"
)

// Running a block takes the erased rows out of what its inputs give. A History remembers more, and so does a Validate that keeps
// the last good row. Which of those rows come from an erased one is told by the columns that were copied from it.

// way tells such rows: their columns have the values that some erased row has in its own.
type way struct {
	columns, originals []string
	// byKey is set if those are the erased table's key.
	byKey bool
	// condition, if set, takes the place of all that.
	condition string
}

// attribute finds the ways of every block that remembers rows.
func (e *erasure) attribute(ctx context.Context) error {
	for _, b := range e.blocks {
		built, err := e.built(ctx, b)
		if b.ways = nil; err == nil && built && b.Erasure.Remembered != nil {
			err = e.inEnv(ctx, b, func(env *step.Env) error { return e.findWays(ctx, env, b) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// findWays goes by the erased table's key, or else by the output's own, as for the history of an aggregate. Anything less is the user's to decide.
func (e *erasure) findWays(ctx context.Context, env *step.Env, b *block) error {
	o, err := e.origin(ctx, env.Workspace)
	if err != nil {
		return err
	}
	t, err := e.open(ctx, env.Workspace, b.ID)
	if t.snap == nil {
		return err
	}
	own := t.snap.Schema.Only(table.Key(t.snap)...).Without(b.Erasure.Dated...).Names()
	// Rows of an earlier definition may have values from the erased table, and lack what tells whose they are.
	var telling []string
	suspect := slices.Clone(b.lost)
	for _, l := range b.lineages {
		w := way{originals: o.key.Names()}
		switch w.columns, w.byKey = l.CopiesOf(w.originals); {
		case w.byKey:
			suspect = appendNew(suspect, slices.Sorted(maps.Keys(l.Derived))...)
		case slices.Contains(e.KeepPast, b.ID) || !schema.Within(own, slices.Collect(maps.Keys(l.Copies))):
			if err := e.decide(b, o, "TRUE"); err != nil {
				return err
			}
			continue
		default:
			w = way{columns: own, originals: sqltext.Map(own, func(column string) string { return l.Copies[column] })}
			e.receipt.table(b.ID).AttributedBy = own
		}
		b.ways, telling = append(b.ways, w), appendNew(telling, w.columns...)
	}
	untold := allNull(telling) + " AND NOT (" + allNull(suspect) + ")"
	rows, err := t.Rows(ctx, t.snap)
	if err == nil {
		rows, err = b.Erasure.Remembered(ctx, env, sqltext.Where(owned(rows, b.Writes[0]), untold), t.snap.Schema)
	}
	if err != nil {
		return err
	}
	if n, err := engine.Count(ctx, env.Session, rows); n == 0 {
		return err
	}
	return e.decide(b, o, untold)
}

// decide does what the user has said of the remembered rows that meet a condition, and cannot be attributed.
func (e *erasure) decide(b *block, o origin, condition string) error {
	switch {
	case slices.Contains(e.KeepPast, b.ID):
		e.receipt.table(b.ID).PastKept = true
	case slices.Contains(e.DropPast, b.ID):
		b.ways = append(b.ways, way{condition: condition})
	default:
		return fault.Usage.Errorf("table %[1]s remembers past rows that may have values from %[2]s, and lack its key (%[3]s), so those of the erased keys cannot be told: "+
			"remove all such rows with --drop-past %[1]s, or if they hold nothing personal, say so with --keep-past %[1]s", b.ID, e.Table, sqltext.List(o.key.Names()))
	}
	return nil
}

// attributed selects those of a table's rows that come from an erased one in some way. A row may come more than once.
func (e *erasure) attributed(ctx context.Context, o origin, ways []way, rows string, columns schema.Schema) (string, error) {
	parts := []string{sqltext.Where(rows, "FALSE")}
	for _, w := range ways {
		from, err := columns.Select(w.columns)
		if err != nil {
			return "", err
		}
		var found []string
		switch {
		case w.condition != "":
			found = []string{sqltext.Where(rows, w.condition)}
		case w.byKey:
			found, err = byHashes(ctx, o, w, rows, from)
		default:
			found, err = e.byValues(ctx, o, w, rows)
		}
		if err != nil {
			return "", err
		}
		parts = append(parts, found...)
	}
	return sqltext.UnionAll(parts...), nil
}

func byHashes(ctx context.Context, o origin, w way, rows string, from schema.Schema) (found []string, _ error) {
	for _, l := range o.Lists {
		if l.Records {
			continue
		}
		key, err := o.Key(l)
		if err != nil {
			return nil, err
		}
		if len(key) != len(from) || !schema.Within(key.Names(), w.originals) {
			continue
		}
		query, err := l.Find(ctx, o.Workspace, rows, sqltext.Map(key, func(f schema.Field) schema.Field { return from[slices.Index(w.originals, f.Name)] }))
		if err != nil {
			return nil, err
		}
		found = append(found, query)
	}
	return found, nil
}

func (e *erasure) byValues(ctx context.Context, o origin, w way, rows string) ([]string, error) {
	past, err := e.past(ctx, o, w.originals)
	if err != nil {
		return nil, err
	}
	_, gone, err := o.Sift(ctx, past)
	return []string{"SELECT l.* FROM (" + rows + ") AS l SEMI JOIN (" + gone.SQL + ") AS r ON " +
		sqltext.Same(sqltext.Columns("l", w.columns), sqltext.Columns("r", w.originals))}, err
}
