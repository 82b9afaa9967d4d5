package incremental

import (
	"fmt"
	"slices"

	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/sql/plan"
)

// spareRows is how many rows a top keeps at least beyond those that it gives.
const spareRows = 100

// top is a LIMIT. It stores the first rows with their places, and some to spare. No row that it lacks comes before
// one that it has. It reads its input again only when too few are left.
type top struct {
	facts
	node *plan.Limit
	// place numbers the stored rows, and complete says in each whether they are all that the input has.
	place, complete plan.Column
}

func newTop(f facts, n *plan.Limit) *top {
	f.unstable = "LIMIT"
	return &top{facts: f, node: n, place: plan.Column{ID: placeID, Type: plan.BigInt}, complete: plan.Column{ID: placeID + 1, Type: plan.Boolean}}
}

// placeID is above the number of any column of a plan.
const placeID = 1 << 30

func (t *top) own() []plan.Column { return t.inputs[0].about().columns }

func (t *top) stored() []plan.Column { return append(slices.Clone(t.own()), t.place, t.complete) }

func (t *top) needed() int64 { return t.node.Offset + t.node.Count }

func (t *top) kept() int64 { return t.needed() + max(spareRows, t.node.Count) }

func (*top) keys() []plan.Column { return nil }

func (t *top) describe() (name, reason string) {
	return fmt.Sprintf("LIMIT %d", t.node.Count), "the change is merged into the first rows; the input is read again if the spare ones run out"
}

func (*top) strategy(*evaluation) Strategy { return Top }

func (t *top) size(*evaluation) float64 { return float64(t.node.Count) }

func (t *top) effort(e *evaluation) float64 { return t.inputSize(e) }

// given selects the rows of the result from stored ones.
func (t *top) given(stored string, carried ...string) string {
	return fmt.Sprintf("%s WHERE %s > %d AND %[2]s <= %[4]d", plan.Select(append(plan.Names(t.columns), carried...), stored), t.place.Name(), t.node.Offset, t.needed())
}

func (t *top) rows(e *evaluation, when moment, filters []filter) string {
	return apply(t.given(t.state.rows(e, when, nil)), filters)
}

// first evaluates what to store of some rows. ties are more keys to order by.
func (t *top) first(e *evaluation, rows string, all bool, ties ...plan.Order) relation {
	order := plan.OrderBy(slices.Concat(t.node.Order, ties))
	best := fmt.Sprintf("%s%s LIMIT %d", plan.Select([]string{"*"}, rows), order, t.kept()+1)
	placed := plan.Select(append(plan.Names(t.own()),
		fmt.Sprintf("row_number() OVER (%s) AS %s", order, t.place.Name()),
		fmt.Sprintf("%t AND count(*) OVER () <= %d AS %s", all, t.kept(), t.complete.Name())), best)
	return e.materialize(sqltext.Where(placed, fmt.Sprintf("%s <= %d", t.place.Name(), t.kept())), float64(t.kept()))
}

func (t *top) build(e *evaluation) relation { return t.first(e, e.rows(t.inputs[0], before), true) }

func (t *top) change(e *evaluation) delta {
	d := e.change(t.inputs[0])
	if d.none() {
		return d
	}
	old := e.materialize(t.state.rows(e, before, nil), float64(t.kept())).sql
	complete := e.count(sqltext.Where(old, "NOT "+t.complete.Name())) == 0
	names, place := plan.Names(t.own()), t.place.Name()
	both := sqltext.UnionAll(
		plan.Select(append(slices.Clone(names), place, "CAST(1 AS BIGINT) AS "+engine.Weight), old),
		plan.Select(append(slices.Clone(names), "CAST(NULL AS BIGINT) AS "+place, engine.Weight), d.sql))
	merged := plan.Select(append(names, "min("+place+") AS "+place, "CAST(sum("+engine.Weight+") AS BIGINT) AS copies"), both) + plan.GroupBy(identity(t.own()))
	if !complete && len(t.node.Order) > 0 {
		// Beyond the last stored row, others may come between.
		ranked := plan.Select([]string{"*", "rank() OVER (" + plan.OrderBy(t.node.Order) + ") AS standing"}, merged)
		merged = sqltext.Where(plan.Select([]string{"*", "max(standing) FILTER (WHERE " + place + " IS NOT NULL) OVER () AS edge"}, ranked), "standing <= edge")
	}
	renewed := t.first(e, repeated(merged, "copies"), complete, plan.Order{Value: t.place.Ref(), Direction: "ASC NULLS LAST"})
	if !complete && renewed.rows < max(1, float64(t.needed())) {
		renewed = t.first(e, e.rows(t.inputs[0], after), true)
	}
	stored := delta{sql: replacing(t.stored(), old, renewed.sql), rows: 2 * renewed.rows}
	t.state.put(e, stored)
	return delta{sql: t.given(stored.sql, engine.Weight), rows: 2 * e.size(t)}
}

func (t *top) renew(e *evaluation) ([]filter, string) {
	d := e.change(t)
	if d.none() {
		return nil, ""
	}
	return nil, added(t.columns, d)
}

// added selects the rows that a change adds.
func added(columns []plan.Column, d delta) string {
	return plan.Select(plan.Names(columns), d.sql) + " WHERE " + engine.Weight + " > 0"
}
