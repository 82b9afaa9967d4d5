package incremental

import (
	"context"
	"fmt"

	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
)

// Restriction says that only rows matter whose column has one of a query's values.
type Restriction struct {
	Column, Values string
}

// Input is a table between two versions, with the types that the query sees.
type Input struct {
	Changes engine.Delta
	// Rows returns at least the rows of the old or the new version that meet the restrictions.
	Rows func(ctx context.Context, old bool, restrictions []Restriction) (string, error)
}

// evaluation is one derivation of a query's change.
type evaluation struct {
	ctx     context.Context
	session engine.Session
	inputs  map[string]Input
	changed tableSet
	deltas  map[relation]engine.Delta
	// keys counts the key values whose rows were computed again.
	keys int64
}

// delta returns the net change of a stable relation.
func (e *evaluation) delta(r relation) (engine.Delta, error) {
	if !e.changed.touches(r) {
		return engine.Delta{}, nil
	}
	if b, ok := r.(*base); ok {
		return e.inputs[b.name].Changes, nil
	}
	if d, ok := e.deltas[r]; ok {
		return d, nil
	}
	terms, err := r.terms(e)
	if err != nil || len(terms) == 0 {
		return engine.Delta{}, err
	}
	e.deltas[r], err = engine.Net(e.ctx, e.session, r.facts().names(), sqltext.UnionAll(terms...))
	return e.deltas[r], err
}

// changedValues is relation.affected for a stable relation.
func (e *evaluation) changedValues(r relation, columns []int) ([]string, error) {
	d, err := e.delta(r)
	if err != nil || d.Rows() == 0 {
		return nil, err
	}
	return []string{sqltext.Project(d.Weighted, r.facts().pick(columns))}, nil
}

// keySet evaluates the distinct rows of queries of so many columns. It reports false if there are none.
func (e *evaluation) keySet(queries []string, width int) (keySet, bool, error) {
	if len(queries) == 0 {
		return keySet{}, false, nil
	}
	keys, err := e.session.Materialize(e.ctx, fmt.Sprintf("SELECT DISTINCT * FROM (%s) AS t(%s)", sqltext.UnionAll(queries...), sqltext.List(keyNames(width))))
	if err != nil || keys.Rows == 0 {
		return keySet{}, false, err
	}
	e.keys = max(e.keys, keys.Rows)
	columns, err := e.session.Describe(e.ctx, keys.SQL)
	return keySet{sql: keys.SQL, types: sqltext.Map(columns, func(c engine.Column) string { return c.Type })}, err == nil, err
}

// recompute returns the terms for the rows that some limit selects: those of the new state less those of the old.
func recompute(rows func(state) (string, error)) ([]string, error) {
	old, err := rows(before)
	if err != nil {
		return nil, err
	}
	current, err := rows(after)
	return []string{engine.Weigh(old, -1), engine.Weigh(current, 1)}, err
}
