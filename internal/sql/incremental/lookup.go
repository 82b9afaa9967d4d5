package incremental

import (
	"slices"

	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/sql/plan"
)

// lookup is an outer, semi, anti or ASOF join, or a subquery. It is linear in its left input. For a change on
// its right, it is computed again for the left rows that have the changed keys.
type lookup struct {
	facts
	node *plan.Lookup
}

func (l *lookup) left() operator  { return l.inputs[0] }
func (l *lookup) right() operator { return l.inputs[1] }

func (l *lookup) describe() (name, reason string) {
	switch name = string(l.node.Kind); {
	case l.node.Proximity() != nil:
		return "spatial " + name, "row by row on the left, and on the right for the rows near the change, through an index"
	case len(l.node.Equalities()) > 0:
		return name, "row by row on the left, and by key on the right"
	case plan.One(l.node.Inputs()[1]):
		return name + " with a single value", "row by row while that value stands; when it moves, every row is computed again"
	}
	return name + " without an equality", "row by row on the left; a change on the right computes every row again"
}

func (l *lookup) strategy(e *evaluation) Strategy {
	if e.changed(l.right()) {
		return Keys
	}
	return Join
}

func (l *lookup) effort(e *evaluation) float64 { return joinEffort(l.node, l.inputSize(e)) }

// partners returns the filters for the right rows that some left rows may match.
func (l *lookup) partners(e *evaluation, left string) []filter {
	return append(matching(l.node.Equalities(), left), e.near(l.node.Proximity(), left)...)
}

// seekers is partners from right to left.
func (l *lookup) seekers(e *evaluation, right string) []filter {
	filters := matching(flipped(l.node.Equalities()), right)
	if p := l.node.Proximity(); p != nil {
		return append(filters, e.near(new(p.Flipped()), right)...)
	}
	return filters
}

// rightRows reads the right input.
func (l *lookup) rightRows(e *evaluation, when moment, filters []filter) string {
	rows := e.rows(l.right(), when, filters...)
	if l.node.Kind != plan.AsOf && l.node.Kind != plan.AsOfLeft {
		return rows
	}
	// Which of the rows that tie was joined before is not known.
	columns := l.right().about().columns
	rows = e.materialize(rows, 1).sql
	pairs := slices.Concat(l.node.Equalities(), plan.Bounds(l.node.Conditions, plan.SetOf(l.left().about().columns...), plan.SetOf(columns...)))
	distinct := plan.Select(plan.Names(columns), rows)
	for _, p := range pairs {
		if !p.NullSafe {
			distinct = sqltext.Where(distinct, p.Right.SQL()+" IS NOT NULL")
		}
	}
	distinct = plan.Select(plan.Names(columns), distinct) + plan.GroupBy(identity(columns))
	keys := sqltext.Map(pairs, func(p plan.Pair) string { return p.Right.SQL() })
	if e.count(plan.Select([]string{"count(*)"}, distinct)+plan.GroupBy(keys)+" HAVING count(*) > 1") > 0 {
		e.fail(&Obstacle{"rows on the right of an ASOF join have the same key and time"})
	}
	return rows
}

func (l *lookup) rows(e *evaluation, when moment, filters []filter) string {
	handed, kept := divide(filters, of(l.left().about().columns))
	if len(handed) == 0 {
		handed = l.throughRight(e, when, filters)
	}
	left := e.rows(l.left(), when, handed...)
	var keys []filter
	if len(handed) > 0 {
		left = e.materialize(left, 1).sql
		keys = l.partners(e, left)
	}
	return apply(e.lookUp(l.node, nil, left, l.rightRows(e, when, keys)), kept)
}

// throughRight turns filters on the right input's columns into one on the left's. It can if they pass no row that matches nothing.
func (l *lookup) throughRight(e *evaluation, when moment, filters []filter) []filter {
	pairs, isRight := l.node.Equalities(), of(l.right().about().columns)
	handed, _ := divide(filters, func(value *plan.Expr) bool { return value.Source() != nil && isRight(value) })
	if len(pairs) == 0 || !slices.ContainsFunc(handed, func(f filter) bool {
		return slices.ContainsFunc(f.parts, func(p part) bool { return !p.nullSafe || e.count(sqltext.Where(f.keys, p.key+" IS NULL")) == 0 })
	}) {
		return nil
	}
	keys, _ := e.settled(matching(flipped(pairs), e.rows(l.right(), when, handed...)), 1)
	return keys
}

func (l *lookup) change(e *evaluation) delta {
	left, right := e.net(l.left().about().columns, e.change(l.left())), e.net(l.right().about().columns, e.change(l.right()))
	pairs := l.node.Equalities()
	var terms []delta
	if !left.none() {
		terms = append(terms, delta{sql: e.lookUp(l.node, weight, left.sql, l.rightRows(e, before, l.partners(e, left.sql))), rows: left.rows})
	}
	// Only running it tells whether a single value has moved.
	if assumed := e.rehearsing() && len(pairs) == 0 && l.node.Proximity() == nil && plan.One(l.node.Inputs()[1]); !right.none() && !assumed {
		guess := right.rows * e.size(l.left()) / e.size(l.right())
		if rows := e.materialize(e.rows(l.left(), after, l.seekers(e, right.sql)...), guess); rows.rows > 0 {
			keys, count := e.settled(matching(pairs, rows.sql), right.rows)
			e.recomputed += int64(count)
			keys = append(keys, e.near(l.node.Proximity(), rows.sql)...)
			old, renewed := e.lookUp(l.node, nil, rows.sql, l.rightRows(e, before, keys)), e.lookUp(l.node, nil, rows.sql, l.rightRows(e, after, keys))
			terms = append(terms, delta{sql: replacing(l.columns, old, renewed), rows: 2 * guess})
		}
	}
	return e.net(l.columns, sum(l.columns, terms...))
}
