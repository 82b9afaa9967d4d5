package incremental

import (
	"fmt"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/sql/plan"
)

// accumulate is an aggregate that stores a few totals of each group, and adds the change to them.
// It reads its input only for a group whose totals no longer tell its result.
type accumulate struct {
	facts
	node *plan.Aggregate
	accumulators
	// output, if set, reads the totals of some groups from the output, which holds them all.
	output func(e *evaluation, groups []filter) string
}

// newAccumulate returns nil if the aggregate has a call or a key that does not accumulate.
func newAccumulate(f facts, n *plan.Aggregate) *accumulate {
	a := &accumulate{facts: f, node: n, accumulators: accumulators{complements: map[string]string{}}}
	a.count("*", "TRUE")
	for _, c := range n.Calls {
		if !a.add(c) {
			return nil
		}
		// An engine has several ways to divide for an average, which differ in the last digit.
		if !c.Repeatable() || c.Type == double {
			a.unstable = c.Function + "()"
		}
	}
	// Of keys that compare equal and yet differ, the stored one could outlive its rows.
	if slices.ContainsFunc(n.Keys, func(c plan.Column) bool { return !plan.Exact(c.Type) }) || !storable(a.stored()) {
		return nil
	}
	return a
}

func (a *accumulate) keys() []plan.Column { return a.node.Keys }

func (a *accumulate) stored() []plan.Column {
	return slices.Concat(a.keys(), sqltext.Map(a.totals, func(t *total) plan.Column { return t.Column }))
}

func (a *accumulate) describe() (name, reason string) {
	switch {
	case len(a.keys()) == 0:
		return "aggregate without GROUP BY", "the change is added to the totals"
	case len(a.node.Calls) == 0:
		return "distinct " + labels(a.keys()), "the change is added to a count of each value"
	}
	return "aggregate by " + labels(a.keys()), "the change is added to the totals of its groups"
}

func (*accumulate) strategy(*evaluation) Strategy { return Totals }

func (a *accumulate) size(e *evaluation) float64 { return groups(a.keys(), a.inputSize(e)) }

func (a *accumulate) effort(e *evaluation) float64 { return a.inputSize(e) }

// results computes the aggregate's columns from stored ones.
func (a *accumulate) results(stored string, carried ...string) string {
	items := plan.Names(a.keys())
	for i, c := range a.node.Calls {
		items = append(items, fmt.Sprintf("CAST(%s AS %s) AS %s", a.values[i], c.Type, c.Name()))
	}
	return plan.Select(append(items, carried...), stored)
}

func (a *accumulate) rows(e *evaluation, when moment, filters []filter) string {
	handed, kept := divide(filters, of(a.keys()))
	return apply(a.results(a.state.rows(e, when, handed)), kept)
}

// gather evaluates the totals of some rows of the input.
func (a *accumulate) gather(e *evaluation, rows string, guess float64) relation {
	items := append(plan.Names(a.keys()), sqltext.Map(a.totals, func(t *total) string { return t.first + " AS " + t.Name() })...)
	return e.group(rows, a.keys(), guess, func(rows string) string { return plan.Select(items, rows) + plan.GroupBy(plan.Names(a.keys())) })
}

func (a *accumulate) build(e *evaluation) relation {
	return a.gather(e, e.rows(a.inputs[0], before), e.size(a))
}

// merge evaluates, for each group with a changed row, its old totals and its new ones.
func (a *accumulate) merge(e *evaluation, d delta) relation {
	keys := plan.Names(a.keys())
	sides, olds, merged := slices.Clone(keys), []string{"TRUE AS existed"}, append(slices.Clone(keys), "existed")
	on := []string{"TRUE"}
	for i, key := range keys {
		olds, on = append(olds, key+" AS "+keyName(i)), append(on, key+" IS NOT DISTINCT FROM "+keyName(i))
	}
	for _, t := range a.totals {
		sides = append(sides, t.over(engine.Weight+" > 0")+" AS "+t.added(), t.over(engine.Weight+" < 0")+" AS "+t.removed())
		olds = append(olds, t.Name()+" AS "+t.stored())
		merged = append(merged, t.stored(), fmt.Sprintf("CAST(%s AS %s) AS %s", t.merged, t.Type, t.Name()))
	}
	changes := e.group(d.sql, a.keys(), min(d.rows, e.size(a)), func(rows string) string { return plan.Select(sides, rows) + plan.GroupBy(keys) })
	if changes.rows == 0 {
		return changes
	}
	var old string
	if touched := sameAs(plan.Refs(a.keys()), changes.sql); a.output != nil {
		old = a.output(e, touched)
	} else {
		old = a.state.rows(e, before, touched)
	}
	return e.materialize(fmt.Sprintf("%s LEFT JOIN (%s) AS o ON %s", plan.Select(merged, changes.sql), plan.Select(olds, old), strings.Join(on, " AND ")), changes.rows)
}

// change removes the old row of each touched group and adds its new one, even if they are the same.
func (a *accumulate) change(e *evaluation) delta {
	d := e.change(a.inputs[0])
	if d.none() {
		return d
	}
	merged := a.merge(e, d)
	if merged.rows == 0 {
		return delta{}
	}
	names, rows := plan.Names(a.stored()), a.totals[0].Name()
	old := plan.Select(append(plan.Names(a.keys()), sqltext.Map(a.totals, func(t *total) string { return t.stored() + " AS " + t.Name() })...), merged.sql) + " WHERE existed"
	living := sqltext.Where(merged.sql, fmt.Sprintf("CASE WHEN %[1]s < 0 THEN error('a group lost more rows than it had') ELSE %[1]s > 0 OR %[2]t END", rows, len(a.keys()) == 0))
	renewed := plan.Select(names, living)
	if doubt := strings.Join(a.doubts, " OR "); doubt != "" {
		doubted := sqltext.Where(living, doubt)
		if count := e.count(doubted); count > 0 {
			e.recomputed += count
			again := a.gather(e, e.rows(a.inputs[0], after, sameAs(plan.Refs(a.keys()), doubted)...), 1)
			renewed = sqltext.UnionAll(renewed+" WHERE NOT ("+doubt+")", again.sql)
		}
	}
	stored := delta{sql: replacing(a.stored(), old, renewed), rows: 2 * merged.rows}
	if a.output == nil {
		a.state.put(e, stored)
	}
	return delta{sql: a.results(stored.sql, engine.Weight), rows: stored.rows}
}

func (a *accumulate) renew(e *evaluation) ([]filter, string) {
	d := e.change(a)
	if d.none() {
		return nil, ""
	}
	return sameAs(plan.Refs(a.keys()), d.sql), added(a.columns, d)
}
