package plan

import (
	"slices"

	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine/bound"
)

var kinds = map[string]Kind{"INNER": lateral, "LEFT": Left, "RIGHT": Left, "FULL": full, "OUTER": full, "SEMI": Semi, "ANTI": Anti, "MARK": Mark, "SINGLE": Single}

func (b *binder) join(op *bound.Operator) relation {
	l := &Lookup{Kind: kinds[op.JoinType]}
	left, right := b.sides(op, l)
	both := slices.Concat(left.scope, right.scope)
	if op.Condition != nil {
		l.Conditions = []*Expr{b.expr(op.Condition, both)}
	}
	for _, c := range op.Conditions {
		if c.Right == nil {
			l.Conditions = append(l.Conditions, b.expr(c.Left, both))
			continue
		}
		condition := compare(b.expr(c.Left, left.scope), comparisons[c.Comparison], b.expr(c.Right, right.scope))
		if l.Kind == Mark && condition.op != opNotDistinct {
			l.compared = append(l.compared, condition)
		} else {
			l.Conditions = append(l.Conditions, condition)
		}
	}
	r := relation{scope: slices.Clone(picked(left.scope, op.LeftProjection))}
	r.disordered = left.ordered() || right.ordered() && l.GivesRight() && l.Kind != Single
	if l.Kind == Mark {
		if slices.ContainsFunc(l.Conditions, func(c *Expr) bool { return c.op != opNotDistinct }) {
			panic(refusal("a subquery of this form"))
		}
		l.mark = b.column(Boolean, "a subquery")
		r.scope = append(r.scope, slots(op.MarkIndex, []Column{l.mark})...)
	} else if l.GivesRight() {
		given := picked(right.scope, op.RightProjection)
		if l.correlated != nil {
			given = b.apart(&right, given)
		}
		r.scope = append(r.scope, given...)
	}
	r.node = joined(op, l, left.node, right.node)
	return r
}

// apart gives values columns of their own, so that a rule can tell which of a domain's the query goes on to read.
func (b *binder) apart(r *relation, given []slot) []slot {
	items := sqltext.Map(given, func(s slot) Item { return b.item(s.Expr) })
	r.node, given = over(&Project{Items: items}, r.node), slices.Clone(given)
	for i, item := range items {
		given[i].Expr = item.Ref()
	}
	return given
}

func joined(op *bound.Operator, l *Lookup, left, right Node) Node {
	switch asOf := op.Type == "LOGICAL_ASOF_JOIN"; {
	case asOf && op.JoinType == "INNER":
		l.Kind = AsOf
	case asOf && op.JoinType == "LEFT":
		l.Kind = AsOfLeft
	case asOf:
		panic(refusal("an ASOF %s join", op.JoinType))
	case op.Type == "LOGICAL_CROSS_PRODUCT" || op.JoinType == "INNER" && l.correlated == nil:
		return over(&Join{Conditions: l.Conditions}, left, right)
	case l.Kind == "" || l.correlated != nil && (op.JoinType == "RIGHT" || l.Kind == full):
		panic(refusal("a %s join of this form", op.JoinType))
	case op.JoinType == "RIGHT":
		left, right = right, left
	}
	return over(l, left, right)
}

// sides reads a join's inputs, and notes in the lookup what the right one reads of the left.
func (b *binder) sides(op *bound.Operator, l *Lookup) (left, right relation) {
	if op.Type != "LOGICAL_DELIM_JOIN" {
		return b.relation(op.Children[0]), b.relation(op.Children[1])
	}
	if op.DelimFlipped {
		panic(refusal("a correlated subquery of this form"))
	}
	if numbersRows(op) {
		// The rows are numbered only to join on something simpler than a list. The text of the correlated values does as well,
		// and depends on no order.
		left = b.relation(op.Children[0].Children[0])
		identity := cast(enclose("", "", "row(", ", ", ")", b.exprs(op.Correlated[1:], left.scope)...), Varchar)
		left.scope, b.identifies = slices.Concat(left.scope, slots(op.Children[0].WindowIndex, b.compute(&left, []*Expr{identity}))), true
	} else {
		left = b.relation(op.Children[0])
	}
	l.correlated = Refs(b.compute(&left, b.exprs(op.Correlated, left.scope)))
	b.lookups = append(b.lookups, l)
	right = b.relation(op.Children[1])
	b.lookups = b.lookups[:len(b.lookups)-1]
	return left, right
}

// numbersRows reports whether the first value that a subquery is correlated by is a row number that DuckDB has added.
func numbersRows(op *bound.Operator) bool {
	window := op.Children[0]
	if window.Type != "LOGICAL_WINDOW" || len(op.Correlated) < 2 || op.Correlated[0].Returns.ID != BigInt {
		return false
	}
	calls := expressionsOf(window)
	return len(calls) == 1 && calls[0].Alias == limitNumber && len(calls[0].Partitions)+len(calls[0].Orders) == 0
}

func (b *binder) domain(op *bound.Operator) relation {
	l := b.lookups[len(b.lookups)-1]
	if len(op.ChunkTypes) != len(l.correlated) {
		panic(refusal("a correlated subquery of this form"))
	}
	d := over(&domain{all: sqltext.Map(l.correlated, func(e *Expr) Column { return b.item(e).Column })})
	l.domains = append(l.domains, d)
	return relation{node: d, scope: slots(op.TableIndex, d.all)}
}
