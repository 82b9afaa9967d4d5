package incremental

import (
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/sql/plan"
)

// recursion is a recursive CTE. It can only run whole, which is incremental over unchanged tables.
// Its inputs are only scans, since the step reads rows that exist only inside the statement.
type recursion struct {
	facts
	node *plan.Recursion
}

func (*recursion) describe() (name, reason string) { return "recursive CTE", "runs whole" }

func (*recursion) strategy(*evaluation) Strategy { return Keys }

func (r *recursion) size(e *evaluation) float64 { return r.inputSize(e) }

func (r *recursion) effort(e *evaluation) float64 { return r.inputSize(e) }

func (r *recursion) rows(e *evaluation, when moment, filters []filter) string {
	queries := map[plan.Node]string{}
	for _, in := range r.inputs {
		queries[in.(*scan).node] = e.rows(in, when)
	}
	return apply(e.materialize(spell(r.node, queries), e.size(r)).sql, filters)
}

// spell returns the SQL of a graph, given that of its scans.
func spell(root plan.Node, queries map[plan.Node]string) string {
	for _, n := range plan.Walk(root) {
		if _, scans := n.(*plan.Scan); !scans {
			queries[n] = n.SQL(sqltext.Map(n.Inputs(), func(in plan.Node) string { return queries[in] })...)
		}
	}
	return queries[root]
}

func (r *recursion) change(e *evaluation) delta {
	return e.net(r.columns, delta{sql: replacing(r.columns, e.rows(r, before), e.rows(r, after)), rows: e.size(r)})
}
