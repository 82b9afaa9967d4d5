package sparksql

import (
	"fmt"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine/bound"
)

const notDistinct = "COMPARE_NOT_DISTINCT_FROM"

var joinWords = map[string]string{
	"": "CROSS", "INNER": "INNER", "LEFT": "LEFT", "RIGHT": "RIGHT", "FULL": "FULL", "OUTER": "FULL",
	"SEMI": "LEFT SEMI", "ANTI": "LEFT ANTI", "SINGLE": "LEFT",
}

func (t *translator) join(op *bound.Operator) relation {
	left, right := t.input(op), t.relation(op.Children[1])
	left.order, right.order = nil, nil
	right = t.table(right)
	if op.JoinType == "MARK" {
		mark := value{sql: t.mark(op, left, right), typ: boolean, binding: bound.Binding{Table: op.MarkIndex}}
		left.columns = append(slices.Clone(picked(left.columns, op.LeftProjection)), mark)
		return left
	}
	word, ok := joinWords[op.JoinType]
	if !ok {
		panic(refusal("a %s join", op.JoinType))
	}
	if word == "RIGHT" || word == "FULL" || slices.ContainsFunc(left.where, isRandom) {
		left = t.table(left)
	}
	added := right.columns
	if op.JoinType == "SINGLE" {
		right, added = t.single(op, right)
	}
	r := relation{from: fmt.Sprintf("%s %s JOIN %s", left.from, word, right.from), joined: true, where: left.where}
	if word != "CROSS" {
		r.from += " ON " + all(t.conditions(op, left, right))
	}
	r.columns = picked(left.columns, op.LeftProjection)
	if op.JoinType != "SEMI" && op.JoinType != "ANTI" {
		r.columns = slices.Concat(r.columns, picked(added, op.RightProjection))
	}
	return r
}

func all(conditions []string) string {
	if len(conditions) == 0 {
		return "TRUE"
	}
	return strings.Join(conditions, " AND ")
}

// conditions returns the SQL of each of op.Conditions, or of op.Condition.
func (t *translator) conditions(op *bound.Operator, left, right relation) []string {
	both := slices.Concat(left.columns, right.columns)
	if op.Condition != nil {
		return []string{t.expression(op.Condition, both).sql}
	}
	return sqltext.Map(op.Conditions, func(c bound.Condition) string {
		if c.Right == nil {
			return t.expression(c.Left, both).sql
		}
		return t.compare(c.Comparison, t.expression(c.Left, left.columns), t.expression(c.Right, right.columns)).sql
	})
}

// single prepares the rows of a scalar subquery. The values fail where several rows match one.
func (t *translator) single(op *bound.Operator, right relation) (relation, []value) {
	if op.Condition != nil {
		panic(refusal("this scalar subquery"))
	}
	keys := sqltext.Map(op.Conditions, func(c bound.Condition) string {
		if c.Comparison != notDistinct && c.Comparison != "COMPARE_EQUAL" {
			panic(refusal("this scalar subquery"))
		}
		return t.equatable(t.expression(c.Right, right.columns))
	})
	own := len(right.columns)
	right.columns = append(slices.Clone(right.columns), value{sql: "count(*) OVER (" + partitionClause(keys) + ")", typ: bigint})
	right = t.nest(right, "")
	matches := right.columns[own]
	right.columns = right.columns[:own]
	return right, sqltext.Map(right.columns, func(v value) value {
		return value{typ: v.typ, binding: v.binding, sql: fmt.Sprintf("CASE WHEN %s > 1 THEN %s ELSE %s END",
			matches.sql, failure(Text("More than one row returned by a subquery used as an expression"), v.typ).sql, v.sql)}
	})
}

// mark is the value of EXISTS, IN or ANY. Conditions that match NULL with NULL select the subquery's rows.
// The others compare with those, and where none is true, an unknown one makes the result NULL.
func (t *translator) mark(op *bound.Operator, left, right relation) string {
	exists := func(conditions ...string) string {
		return fmt.Sprintf("EXISTS (SELECT 1 FROM %s WHERE %s)", right.from, all(conditions))
	}
	if op.Condition != nil {
		panic(refusal("this subquery"))
	}
	conditions := t.conditions(op, left, right)
	var selecting, comparing []string
	var last bound.Condition
	for i, c := range op.Conditions {
		switch {
		case c.Right == nil:
			panic(refusal("this subquery"))
		case c.Comparison == notDistinct || c.Comparison == "COMPARE_DISTINCT_FROM":
			selecting = append(selecting, conditions[i])
		default:
			comparing, last = append(comparing, conditions[i]), c
		}
	}
	selecting = slices.Clip(selecting)
	var unknown string
	switch len(comparing) {
	case 0:
		return "(" + exists(conditions...) + ")"
	case 1:
		// Unlike the general form, this one needs no nested loop.
		unknown = fmt.Sprintf("(%s OR %s IS NULL AND %s)", exists(append(selecting, t.expression(last.Right, right.columns).sql+" IS NULL")...),
			t.expression(last.Left, left.columns).sql, exists(selecting...))
	default:
		unknown = exists(append(selecting, "("+all(comparing)+") IS NULL")...)
	}
	return fmt.Sprintf("(%s OR %s AND %s)", exists(conditions...), null(boolean).sql, unknown)
}
