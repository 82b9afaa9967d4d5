package erase

import (
	"context"
	"maps"
	"slices"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/sql/plan"
)

// trace follows the erased table's columns to every block that remembers rows.
func (e *erasure) trace(ctx context.Context) error {
	_, snap, err := e.runner.Lake.Latest(ctx, e.Table)
	if err != nil {
		return err
	}
	lineages := map[string][]plan.Lineage{e.Table: {plan.Origin(snap.Schema.Names())}}
	for range e.passes {
		for _, b := range e.blocks {
			built, err := e.built(ctx, b)
			if err == nil && built && e.leadsToMemory(b) {
				err = e.inEnv(ctx, b, func(env *step.Env) error { return e.follow(ctx, env, b, lineages) })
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
func (e *erasure) follow(ctx context.Context, env *step.Env, b *block, lineages map[string][]plan.Lineage) error {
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
			if found, err = b.Erasure.Lineages(ctx, env, lineages, snap); err != nil {
				return err
			}
		default:
			found = step.ByName(env, lineages, snap, nil)
		}
		if found = plan.DistinctLineages(found); i == 0 && b.Erasure.Remembered != nil {
			b.lost = snap.Schema.Without(env.Input(b.Erasure.Mirrors).Snapshot.Schema.Names()...).Without(b.Erasure.Dated...).Names()
			b.lineages = slices.Concat(found, e.former(found, b.lost))
		}
		lineages[decl.Name] = plan.DistinctLineages(append(lineages[decl.Name], found...))
	}
	return nil
}

// former returns the lineages of the rows from before a copy was renamed, as far as it then had a name of its original.
func (e *erasure) former(lineages []plan.Lineage, lost []string) (earlier []plan.Lineage) {
	for _, l := range lineages {
		was := plan.Lineage{Derived: maps.Clone(l.Derived), Copies: maps.Clone(l.Copies)}
		for column, original := range l.Copies {
			names := []string{original}
			for _, c := range e.writers(e.Table)[0].Erasure.Declared {
				if c.Field.Name == original {
					names = append(names, c.Formerly...)
				}
			}
			if at := slices.IndexFunc(lost, func(name string) bool { return schema.HasName(names, name) }); at >= 0 {
				delete(was.Copies, column)
				was.Copies[lost[at]] = original
			}
		}
		if !maps.Equal(was.Copies, l.Copies) {
			earlier = append(earlier, was)
		}
	}
	return earlier
}
