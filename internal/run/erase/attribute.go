package erase

import (
	"context"
	"maps"
	"slices"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/sql/plan"
	"github.com/atlas/atlas/internal/table"
)

// Running a block takes the erased rows out of what its inputs give. A History remembers more, and so does a Validate that keeps
// the last good row. Which of those rows come from an erased one is told by the columns that were copied from it.

// way tells such rows: their columns have the values that some erased row has in its own. Without columns, every row is one.
type way struct {
	columns, originals []string
	// byKey is set if those are the erased table's key.
	byKey bool
}

// attribute finds the ways of every block that remembers rows.
func (e *erasure) attribute(ctx context.Context) error {
	_, snap, err := e.runner.Lake.Latest(ctx, e.Table)
	if err != nil {
		return err
	}
	key := snap.Schema.Only(e.writers(e.Table)[0].Writes[0].Key...).Names()
	lineages := map[string][]plan.Lineage{e.Table: {plan.Origin(snap.Schema.Names())}}
	for range e.passes {
		for _, b := range e.blocks {
			built, err := e.built(ctx, b)
			if err == nil && built && e.leadsToMemory(b) {
				err = e.inEnv(ctx, b, func(env *step.Env) error { return e.follow(ctx, env, b, lineages, key) })
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// leadsToMemory reports whether a block, or one that follows it, remembers rows.
func (e *erasure) leadsToMemory(b *block) bool {
	for reached, i := []*block{b}, 0; i < len(reached); i++ {
		if reached[i].Erasure.Remembered != nil {
			return true
		}
		for _, next := range e.blocks {
			if !slices.Contains(reached, next) && slices.ContainsFunc(next.Reads, func(name string) bool { return slices.Contains(reached[i].node.Writes, name) }) {
				reached = append(reached, next)
			}
		}
	}
	return false
}

// follow adds the lineages of a block's outputs.
func (e *erasure) follow(ctx context.Context, env *step.Env, b *block, lineages map[string][]plan.Lineage, key []string) error {
	for i, decl := range b.Writes {
		_, snap, err := env.Lake.Latest(ctx, decl.Name)
		if err != nil {
			return err
		}
		if snap == nil || decl.Name == e.Table {
			continue
		}
		var found []plan.Lineage
		switch names := snap.Schema.Names(); {
		case b.Erasure.Ingests:
			found = []plan.Lineage{plan.Opaque(names)}
		case b.Erasure.Mirrors != "":
			found = sqltext.Map(lineages[b.Erasure.Mirrors], func(l plan.Lineage) plan.Lineage { return l.Select(names, names) })
		case b.Erasure.Lineages != nil:
			found, err = b.Erasure.Lineages(ctx, env, lineages, snap)
		default:
			found = step.ByName(env, lineages, snap, nil)
		}
		if found = plan.DistinctLineages(found); err == nil && i == 0 && b.Erasure.Remembered != nil {
			b.ways, err = e.waysOf(b, snap, found, key)
		}
		if err != nil {
			return err
		}
		lineages[decl.Name] = plan.DistinctLineages(append(lineages[decl.Name], found...))
	}
	return nil
}

// waysOf goes by the erased table's key, or else by the output's own, as for the history of an aggregate. Anything less is the user's to decide.
func (e *erasure) waysOf(b *block, snap *delta.Snapshot, lineages []plan.Lineage, key []string) (ways []way, _ error) {
	var own []string
	if in := table.Key(snap); in != nil {
		own = snap.Schema.Only(in...).Without(b.Erasure.Dated...).Names()
	}
	for _, l := range lineages {
		w := way{originals: key, byKey: true}
		copied := slices.Sorted(maps.Keys(l.Copies))
		for _, name := range key {
			if at := slices.IndexFunc(copied, func(column string) bool { return l.Copies[column] == name }); at >= 0 {
				w.columns = append(w.columns, copied[at])
			}
		}
		switch {
		case len(w.columns) == len(key):
		case slices.Contains(e.KeepPast, b.ID):
			e.receipt.table(b.ID).PastKept = true
			continue
		case schema.Within(own, copied):
			w = way{columns: own}
		case slices.Contains(e.DropPast, b.ID):
			w = way{columns: copied}
		default:
			return nil, fault.Usage.Errorf("table %[1]s remembers past rows with values from %[2]s, and without its key (%[3]s), so those of the erased keys cannot be told: "+
				"remove all that may be theirs with --drop-past %[1]s, or if they hold nothing personal, say so with --keep-past %[1]s", b.ID, e.Table, sqltext.List(key))
		}
		if !w.byKey {
			w.originals = sqltext.Map(w.columns, func(column string) string { return l.Copies[column] })
			e.receipt.table(b.ID).AttributedBy = appendNew(e.receipt.table(b.ID).AttributedBy, w.columns...)
		}
		ways = append(ways, w)
	}
	return ways, nil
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
		case len(from) == 0:
			return rows, nil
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
		key, err := o.Finder.Key(l)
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
