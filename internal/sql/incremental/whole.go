package incremental

import (
	"context"
	"slices"
	"time"

	"github.com/atlas/atlas/internal/base/spatial"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/sql/plan"
	"github.com/atlas/atlas/internal/sql/tree"
)

// Setting is where a query runs whole.
type Setting struct {
	// Session has the query's tables defined. Empty has, for each, a query with its columns and no rows.
	Session engine.Session
	Parser  engine.Parser
	Empty   map[string]string
	Now     time.Time
	// Ordered says that the order of the result matters.
	Ordered bool
}

// Whole returns the statement as a query that can be nested. One with a spatial join is run by its plan, as far as the last such join.
func (q *Query) Whole(ctx context.Context, s Setting) (string, error) {
	mayJoin := q.tree.Has(func(n *tree.Node) bool { _, ok := spatial.Predicates[n.Function()]; return ok })
	if !mayJoin || s.Session.Traits().Spatial == nil {
		return s.Session.Adopt(ctx, q.SQL)
	}
	p, err := q.analyze(ctx, s.Session, s.Parser, s.Empty, s.Ordered)
	if err != nil {
		return "", err
	}
	if p.graph == nil || !slices.ContainsFunc(plan.Walk(p.graph.Root), isSpatial) {
		return s.Session.Adopt(ctx, q.SQL)
	}
	w := whole{evaluation: newEvaluation(ctx, s.Session, nil, nil), now: s.Now, queries: map[plan.Node]string{}}
	rows := w.spell(p.graph.Root)
	// The plan's types do not say which reference system a geometry has.
	items := make([]string, len(p.Columns))
	for i, c := range p.graph.Columns {
		items[i] = engine.WithSystemOf(p.Columns[i], "t."+c.Name()) + " AS " + sqltext.Name(p.Columns[i].Name)
	}
	// Nesting renames the columns that share a name, as Adopt does.
	return "SELECT * FROM (" + plan.Select(items, rows) + plan.OrderBy(p.graph.Order) + ") AS t", w.err
}

type whole struct {
	*evaluation
	now     time.Time
	queries map[plan.Node]string
}

func (w whole) spell(n plan.Node) string {
	if _, done := w.queries[n]; !done {
		w.queries[n] = w.spellOnce(n)
	}
	return w.queries[n]
}

func (w whole) spellOnce(n plan.Node) string {
	switch n := n.(type) {
	case *plan.Scan:
		if n.Table == Clock {
			return n.SQL(engine.ClockRow(w.now))
		}
		return n.SQL("SELECT * FROM " + sqltext.Table(n.Table))
	case *plan.Recursion:
		// Its step reads rows that exist only inside the statement.
		scans := map[plan.Node]string{}
		for _, inner := range plan.Walk(n) {
			if _, ok := inner.(*plan.Scan); ok {
				scans[inner] = w.spell(inner)
			}
		}
		return spell(n, scans)
	}
	inputs := sqltext.Map(n.Inputs(), w.spell)
	switch n := n.(type) {
	case *plan.Shared:
		return w.materialize(n.SQL(inputs...), 1).sql
	case *plan.Join:
		return w.join(plan.Names(n.Columns()), n.Conditions, operandsOf(n, inputs)...)
	case *plan.Lookup:
		return w.lookUp(n, nil, inputs[0], inputs[1])
	}
	return n.SQL(inputs...)
}
