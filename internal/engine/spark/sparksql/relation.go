package sparksql

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine/bound"
)

// relation is a SELECT in the making, to which operators add for as long as they can before it is nested.
type relation struct {
	from string
	// joined is set if from is more than one table.
	joined  bool
	where   []string
	columns []value
	// order is the order that the rows are meant to have. Its keys are named columns of from.
	order []sortKey
}

func (r relation) selecting(items []string) string {
	if len(items) == 0 {
		items = []string{"1"}
	}
	text := "SELECT " + sqltext.List(items) + " FROM " + r.from
	if len(r.where) > 0 {
		text += " WHERE " + strings.Join(r.where, " AND ")
	}
	return text
}

// nest turns a relation, with any clauses that follow its WHERE, into a table of named columns.
func (t *translator) nest(r relation, clauses string) relation {
	nested := relation{columns: slices.Clone(r.columns), order: slices.Clone(r.order)}
	var items []string
	rename := func(v *value) {
		name := t.name("c")
		items = append(items, v.text()+" AS "+name)
		*v = value{sql: name, typ: v.typ, named: true, binding: v.binding}
	}
	for i := range nested.columns {
		rename(&nested.columns[i])
	}
	for i := range nested.order {
		rename(&nested.order[i].value)
	}
	nested.from = fmt.Sprintf("(%s%s) AS %s", r.selecting(items), clauses, t.name("t"))
	return nested
}

// plain returns the relation with columns that are only names.
func (t *translator) plain(r relation) relation {
	if slices.ContainsFunc(r.columns, func(v value) bool { return !v.named }) {
		return t.nest(r, "")
	}
	return r
}

// table returns the relation as one table, without conditions.
func (t *translator) table(r relation) relation {
	if r.joined || len(r.where) > 0 {
		return t.nest(r, "")
	}
	return t.plain(r)
}

// aliased names the columns of a view, or of a query in brackets.
func (t *translator) aliased(source string, types []schema.Type) relation {
	r := relation{columns: sqltext.Map(types, func(typ schema.Type) value { return value{sql: t.name("c"), typ: typ, named: true} })}
	r.from = fmt.Sprintf("%s AS %s(%s)", source, t.name("t"), texts(r.columns))
	return r
}

func (t *translator) oneRow() relation { return relation{from: "(SELECT 1) AS " + t.name("t")} }

func typesOf(values []value) []schema.Type {
	return sqltext.Map(values, func(v value) schema.Type { return v.typ })
}

// withBindings gives values the names by which DuckDB knows an operator's columns.
func withBindings(table uint64, values []value) []value {
	values = slices.Clone(values)
	for i := range values {
		values[i].binding = bound.Binding{Table: table, Column: i}
	}
	return values
}

func picked(values []value, positions []int) []value {
	if len(positions) == 0 {
		return values
	}
	return sqltext.Map(positions, func(i int) value { return values[i] })
}

// operatorNames has users' words for the operators that are refused.
var operatorNames = map[string]string{
	"LOGICAL_RECURSIVE_CTE": "WITH RECURSIVE", "LOGICAL_ASOF_JOIN": "ASOF JOIN", "LOGICAL_POSITIONAL_JOIN": "POSITIONAL JOIN",
}

func (t *translator) relation(op *bound.Operator) relation {
	switch op.Type {
	case "LOGICAL_GET":
		return t.get(op)
	case "LOGICAL_DUMMY_SCAN":
		r := t.oneRow()
		r.columns = withBindings(op.TableIndex, []value{null(schema.Of(schema.Integer))})
		return r
	case "LOGICAL_EMPTY_RESULT":
		r := t.oneRow()
		r.where = []string{"FALSE"}
		for i, typ := range op.EmptyTypes {
			r.columns = append(r.columns, null(resolve(typ)))
			r.columns[i].binding = op.EmptyBindings[i]
		}
		return r
	case "LOGICAL_EXPRESSION_GET":
		return t.values(op)
	case "LOGICAL_PROJECTION":
		r := t.input(op)
		r.columns = withBindings(op.TableIndex, t.expressions(decode[[]*bound.Expression](op.Expressions), r.columns))
		return r
	case "LOGICAL_FILTER":
		r := t.input(op)
		r.where = slices.Concat(r.where, sqltext.Map(t.expressions(decode[[]*bound.Expression](op.Expressions), r.columns), value.text))
		r.columns = picked(r.columns, op.Projection)
		return r
	case "LOGICAL_ORDER_BY":
		r := t.input(op)
		r.order = t.sortKeys(op.Orders, r.columns)
		r.columns = picked(r.columns, op.OrderProjection)
		if slices.ContainsFunc(r.order, func(k sortKey) bool { return !k.named }) {
			return t.nest(r, "")
		}
		return r
	case "LOGICAL_LIMIT":
		return t.limit(op)
	case "LOGICAL_DISTINCT":
		return t.distinct(op)
	case "LOGICAL_AGGREGATE_AND_GROUP_BY":
		return t.group(op)
	case "LOGICAL_WINDOW":
		return t.windows(op)
	case "LOGICAL_UNNEST":
		r := t.input(op)
		lists := sqltext.Map(decode[[]*bound.Expression](op.Expressions), func(e *bound.Expression) value { return t.expression(e.Child, r.columns) })
		return t.unnest(r, lists, op.UnnestIndex)
	case "LOGICAL_CROSS_PRODUCT", "LOGICAL_COMPARISON_JOIN", "LOGICAL_ANY_JOIN":
		return t.join(op)
	case "LOGICAL_UNION", "LOGICAL_EXCEPT", "LOGICAL_INTERSECT":
		return t.setOperation(op)
	case "LOGICAL_MATERIALIZED_CTE":
		t.define(op)
		return t.relation(op.Children[1])
	case "LOGICAL_CTE_REF":
		return t.refer(op)
	}
	if name, ok := operatorNames[op.Type]; ok {
		panic(refusal("%s", name))
	}
	panic(refusal("%s", strings.ReplaceAll(strings.TrimPrefix(op.Type, "LOGICAL_"), "_", " ")))
}

func (t *translator) input(op *bound.Operator) relation { return t.plain(t.relation(op.Children[0])) }

func (t *translator) limit(op *bound.Operator) relation {
	r := t.input(op)
	clauses := orderClause(r.order)
	for _, part := range []struct {
		word string
		bound.Limit
	}{{"LIMIT", op.Limit}, {"OFFSET", op.Offset}} {
		switch {
		case part.Type == "UNSET":
		case part.Type != "CONSTANT_VALUE" || op.Limit.Rows+op.Offset.Rows > math.MaxInt32:
			panic(refusal("a %s that is not a constant number of rows below 2^31", part.word))
		default:
			clauses += fmt.Sprintf(" %s %d", part.word, part.Rows)
		}
	}
	t.unstable++
	return t.nest(r, clauses)
}

func (t *translator) setOperation(op *bound.Operator) relation {
	word := strings.TrimPrefix(op.Type, "LOGICAL_") + either(op.All, " ALL", "")
	var types []schema.Type
	parts := sqltext.Map(op.Children, func(child *bound.Operator) string {
		r := t.relation(child)
		types = typesOf(r.columns)
		return "(" + r.selecting(sqltext.Map(r.columns, value.text)) + orderClause(r.order) + ")"
	})
	if word != "UNION ALL" && slices.ContainsFunc(types, func(typ schema.Type) bool { return typ.Contains(schema.Map) }) {
		panic(refusal("%s of maps", word))
	}
	r := t.aliased("("+strings.Join(parts, " "+word+" ")+")", types)
	r.columns = withBindings(op.TableIndex, r.columns)
	return r
}

// unnest adds a column for each list, and repeats each row as often as its longest list has elements.
func (t *translator) unnest(r relation, lists []value, table uint64) relation {
	zipped := sqltext.Map(lists, func(list value) string {
		if list.typ.Kind != schema.Array {
			panic(refusal("unnest of %s", list.typ))
		}
		return "coalesce(" + list.sql + ", array())"
	})
	own := len(r.columns)
	r.columns = append(slices.Clone(r.columns), value{sql: "explode(arrays_zip(" + sqltext.List(zipped) + "))"})
	r = t.nest(r, "")
	elements := make([]value, len(lists))
	for i, list := range lists {
		elements[i] = value{sql: fmt.Sprintf("%s.`%d`", r.columns[own].sql, i), typ: *list.typ.Elem}
	}
	r.columns = append(r.columns[:own], withBindings(table, elements)...)
	return r
}
