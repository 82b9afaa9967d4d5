package incremental

import (
	"context"

	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/sql/plan"
	"github.com/atlas/atlas/internal/sql/tree"
)

// Obstacle is an error that says why a change cannot be derived, so that the query must be run whole.
type Obstacle struct {
	Reason string
}

func (o *Obstacle) Error() string { return o.Reason }

// Plan is a query that is bound to its inputs' columns, and rewritten.
type Plan struct {
	// Columns are those of the result.
	Columns []engine.Column
	// StoredName, if set, gives the name by which state knows a table, which a rename does not change.
	StoredName func(table string) string

	session engine.Session
	// graph is nil if there is an obstacle, which applies whatever has changed.
	graph    *plan.Plan
	obstacle string
}

// Analyze checks the query and rewrites it. tables has, for each that it reads, a query with its columns and no rows.
func (q *Query) Analyze(ctx context.Context, session engine.Session, parser engine.Parser, tables map[string]string) (*Plan, error) {
	return q.analyze(ctx, session, parser, tables, false)
}

func (q *Query) analyze(ctx context.Context, session engine.Session, parser engine.Parser, tables map[string]string, ordered bool) (*Plan, error) {
	p := &Plan{session: session}
	if q.tree == nil {
		p.obstacle = "a PIVOT takes its columns from the data"
		return p, nil
	}
	bound, err := parser.Bind(ctx, engine.Statement{SQL: q.SQL, Tables: tables, ReadsClock: q.Clock.Reason != ""})
	if err != nil {
		return nil, err
	}
	switch p.Columns = bound.Columns; {
	case q.Volatile != "":
		p.obstacle = q.Volatile
	case q.tree.Has(func(n *tree.Node) bool { return n.Class() == "COLLATE" }):
		p.obstacle = "the query compares text under a collation"
	case bound.Root == nil:
		p.obstacle = "DuckDB gives no plan for the query (" + bound.Refusal + ")"
	default:
		if p.graph, err = plan.New(bound.Root, bound.Tables, ordered); err != nil {
			p.obstacle = err.Error()
		}
	}
	return p, nil
}

// OrderDependence names a part of the query whose result depends on the order of rows, or returns "".
func (p *Plan) OrderDependence() string {
	if p.graph != nil {
		for _, n := range plan.Walk(p.graph.Root) {
			if why := orderDependence(n); why != "" {
				return why
			}
		}
	}
	return ""
}

// Lineages is plan.Plan.Lineages. It reports false for a query that has no plan.
func (p *Plan) Lineages(of map[string][]plan.Lineage) ([]plan.Lineage, bool) {
	if p.graph == nil {
		return nil, false
	}
	return p.graph.Lineages(of, sqltext.Map(p.Columns, func(c engine.Column) string { return c.Name })), true
}
