package incremental

import (
	"slices"

	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/sql/plan"
)

// DuckDB would try a spatial predicate on every pair of rows. So the pairs are found through an index first, and the join
// becomes one on their ids.

// pairCost is what indexing or looking up a geometry costs.
const pairCost = 30

// joinEffort is the cost of a join over so many rows.
func joinEffort(n plan.Node, rows float64) float64 {
	if isSpatial(n) {
		return 4*statementCost + pairCost*rows
	}
	return rows
}

// indexes reports whether spatial joins can use an index. A cluster refuses them anyway.
func (e *evaluation) indexes() bool { return e.rehearsing() || e.session.Traits().Spatial != nil }

// near returns the filter for the rows whose right geometry may be near the left one of some of the given rows. p may be nil.
func (e *evaluation) near(p *plan.Proximity, rows string) []filter {
	if p == nil || !e.indexes() {
		return nil
	}
	var own part
	if e.cost += statementCost; e.running() {
		var err error
		own.region, own.number, err = e.session.Traits().Spatial.Region(e.ctx, p.Left.Side(rows), p.Meters())
		e.fail(err)
	}
	own.value = p.Right.Near(own.number)
	return []filter{{parts: []part{own}}}
}

// pair is engine.Spatial.Pair.
func (e *evaluation) pair(p plan.Proximity, equal []plan.Pair, left, right string) (string, string) {
	if e.cost += 4 * statementCost; !e.running() {
		return left, right
	}
	left, right, err := e.session.Traits().Spatial.Pair(e.ctx, engine.Pairing{
		Predicate: p.Predicate, Reversed: p.Reversed,
		Left:  p.Left.Side(left, sqltext.Map(equal, func(p plan.Pair) string { return p.Left.SQL() })...),
		Right: p.Right.Side(right, sqltext.Map(equal, func(p plan.Pair) string { return p.Right.SQL() })...),
	})
	e.fail(err)
	return left, right
}

// lookUp spells a lookup of some rows.
func (e *evaluation) lookUp(l *plan.Lookup, carried []string, left, right string) string {
	if p := l.Proximity(); p != nil && e.indexes() {
		left, right = e.pair(*p, l.Equalities(), left, right)
		l = l.Paired()
	}
	return l.Carry(carried, left, right)
}

// operand is rows to be joined.
type operand struct {
	sql     string
	columns []plan.Column
	// carried names other columns that go along.
	carried []string
}

// merged is the join of some operands, by those of the conditions that read only them. It also returns the other conditions.
func merged(operands []operand, conditions []*plan.Expr) (all operand, rest []*plan.Expr) {
	if len(operands) == 1 {
		return operands[0], conditions
	}
	for _, o := range operands {
		all.columns, all.carried = append(all.columns, o.columns...), append(all.carried, o.carried...)
	}
	var due []*plan.Expr
	for _, c := range conditions {
		if c.Within(plan.SetOf(all.columns...)) {
			due = append(due, c)
		} else {
			rest = append(rest, c)
		}
	}
	all.sql = plan.Joined(append(plan.Names(all.columns), all.carried...), due, sqltext.Map(operands, func(o operand) string { return o.sql })...)
	return all, rest
}

// sidesOf divides the operands into those that each geometry of a condition reads, and the others. It reports false unless
// an index can serve the condition.
func sidesOf(c *plan.Expr, operands []operand) (left, right, others []operand, ok bool) {
	both := c.Geometries()
	if both == nil {
		return nil, nil, nil, false
	}
	var leftColumns, rightColumns []plan.Column
	for _, o := range operands {
		switch own := plan.SetOf(o.columns...); {
		case both[1].Reads(own):
			right, rightColumns = append(right, o), append(rightColumns, o.columns...)
		case c.Reads(own):
			left, leftColumns = append(left, o), append(leftColumns, o.columns...)
		default:
			others = append(others, o)
		}
	}
	return left, right, others, plan.Proximities([]*plan.Expr{c}, plan.SetOf(leftColumns...), plan.SetOf(rightColumns...)) != nil
}

func joinsSpatially(conditions []*plan.Expr, operands []operand) bool {
	return slices.ContainsFunc(conditions, func(c *plan.Expr) bool {
		_, _, _, ok := sidesOf(c, operands)
		return ok
	})
}

func columnSet(operands []operand) plan.Set {
	return plan.SetOf(slices.Concat(sqltext.Map(operands, func(o operand) []plan.Column { return o.columns })...)...)
}

// withEqual adds to a side those of the others that equalities connect to it, directly or not, and not to the opposite side.
// They may leave fewer rows to pair.
func withEqual(side, opposite, others []operand, conditions []*plan.Expr) (wider, rest []operand) {
	equated := func(a, b []operand) bool { return plan.Equalities(conditions, columnSet(a), columnSet(b)) != nil }
	for others = slices.Clone(others); len(others) > 0; {
		group := []operand{others[0]}
		others = others[1:]
		for i := 0; i < len(others); i++ {
			if equated(group, others[i:i+1]) {
				group = append(group, others[i])
				others, i = slices.Delete(others, i, i+1), -1
			}
		}
		if equated(group, side) && !equated(group, opposite) {
			side = slices.Concat(side, group)
		} else {
			rest = append(rest, group...)
		}
	}
	return side, rest
}

// join spells an inner join.
func (e *evaluation) join(items []string, conditions []*plan.Expr, operands ...operand) string {
	operands, conditions = e.paired(operands, conditions)
	return plan.Joined(items, conditions, sqltext.Map(operands, func(o operand) string { return o.sql })...)
}

// paired joins the operands that an index can, and returns the operands and the conditions that are then left.
func (e *evaluation) paired(operands []operand, conditions []*plan.Expr) ([]operand, []*plan.Expr) {
	for _, c := range slices.Clone(conditions) {
		lefts, rights, others, ok := sidesOf(c, operands)
		if !ok || !e.indexes() || !slices.Contains(conditions, c) {
			continue
		}
		lefts, others = withEqual(lefts, rights, others, conditions)
		rights, others = withEqual(rights, lefts, others, conditions)
		left, rest := merged(e.paired(lefts, conditions))
		right, rest := merged(e.paired(rights, rest))
		leftSet, rightSet := plan.SetOf(left.columns...), plan.SetOf(right.columns...)
		p := plan.Proximities([]*plan.Expr{c}, leftSet, rightSet)[0]
		left.sql, right.sql = e.pair(p, plan.Equalities(rest, leftSet, rightSet), left.sql, right.sql)
		var both operand
		both, conditions = merged([]operand{left, right}, p.Paired(rest))
		operands = slices.Concat(others, []operand{both})
	}
	return operands, conditions
}

func operandsOf(n plan.Node, queries []string) []operand {
	operands := make([]operand, len(n.Inputs()))
	for i, in := range n.Inputs() {
		if operands[i].columns = in.Columns(); queries != nil {
			operands[i].sql = queries[i]
		}
	}
	return operands
}

// isSpatial reports whether a node is a join that uses an index.
func isSpatial(n plan.Node) bool {
	switch n := n.(type) {
	case *plan.Join:
		return joinsSpatially(n.Conditions, operandsOf(n, nil))
	case *plan.Lookup:
		return n.Proximity() != nil
	}
	return false
}
