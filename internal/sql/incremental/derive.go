package incremental

import (
	"context"
	"slices"

	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/sql/plan"
)

// Output is the table that holds a query's result.
type Output interface {
	Stored(ctx context.Context) (string, error)
	// StoredMatching is Stored for the rows that agree with some row of keys on the given columns.
	StoredMatching(ctx context.Context, columns []string, keys string) (string, error)
	// MergesEmpty reports whether a column stores an empty value as NULL.
	MergesEmpty(column string) bool
}

// Change is what to do to a stored result. Its queries have the result's columns.
// At most one of Weighted and Rows is set; with neither, nothing has changed.
type Change struct {
	Strategy Strategy
	// Whole, if set, says why the derivation read a changed table whole after all.
	Whole string
	// Weighted has rows with an engine.Weight, which may cancel each other.
	Weighted string
	// Rows replace the stored rows that agree with Keys on KeyColumns, or if there are none, all stored rows.
	Rows       string
	KeyColumns []string
	Keys       string
	// Recomputed counts the keys whose rows were computed again.
	Recomputed int64
	// State is to be stored once the result is. Built is set if some was not to be had.
	State []Update
	Built bool
}

// States names those that the operators keep.
func (d *Derivation) States() (names []string) {
	for _, op := range d.operators {
		if s := op.about().state; s != nil {
			names = append(names, s.name)
		}
	}
	return names
}

// Derive returns the change of the result. The store is used only if there are States. An *Obstacle says why there is no way.
// Any other error may come from a combination of old and new rows that never existed, so it too calls for
// running the query whole.
func (d *Derivation) Derive(ctx context.Context, inputs map[string]Input, store Store) (Change, error) {
	if d.obstacle != "" {
		return Change{}, &Obstacle{d.obstacle}
	}
	e := newEvaluation(ctx, d.session, store, inputs)
	change := d.derive(e)
	if slices.ContainsFunc(d.operators, func(op operator) bool { return d.mayDisagree(e, op) }) {
		e.building++
		change = Change{Rows: d.result(e.rows(d.root(), after))}
	}
	change.Strategy, change.Whole, change.Recomputed = e.used, e.whole, e.recomputed
	for _, op := range d.operators {
		s := op.about().state
		if s == nil || e.err != nil {
			continue
		}
		if u, ok := s.update(e); ok {
			change.State, change.Built = append(change.State, u), change.Built || u.Added == ""
		}
	}
	return change, e.err
}

// mayDisagree reports whether an operator's state was just built, and may have rounded or broken ties otherwise
// than the run that wrote the output. The output is then compared with the state as a whole, once.
func (d *Derivation) mayDisagree(e *evaluation, op operator) bool {
	f := op.about()
	c := e.states[f.state]
	return f.unstable != "" && c != nil && c.stored == nil && op != operator(d.last)
}

func (d *Derivation) derive(e *evaluation) (change Change) {
	if d.last == nil {
		if own := e.change(d.root()); !own.none() {
			e.cost += materializeCost * own.rows
			change.Weighted = d.result(own.sql, engine.Weight)
		}
		return change
	}
	if !e.changed(d.last) {
		return change
	}
	defer e.enter(d.last)()
	affected, rows := d.last.renew(e)
	if rows == "" {
		return change
	}
	for _, r := range slices.Backward(d.above) {
		rows = r.node.SQL(rows)
	}
	if change.Rows = d.result(rows); len(affected) > 0 {
		change.KeyColumns = sqltext.Map(d.last.keys(), d.outputName)
		change.Keys = named(affected[0].keys, change.KeyColumns)
	}
	return change
}

// result gives the root's rows the query's columns.
func (d *Derivation) result(rows string, carried ...string) string {
	items := make([]string, len(d.Columns))
	for i, c := range d.graph.Columns {
		items[i] = "t." + c.Name() + " AS " + sqltext.Name(d.Columns[i].Name)
	}
	return plan.Select(append(items, carried...), rows)
}
