package sparksql

import (
	"fmt"
	"slices"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine/bound"
)

// group translates GROUP BY. Its columns are the keys, the aggregates and the calls of grouping.
func (t *translator) group(op *bound.Operator) relation {
	r := t.input(op)
	own := len(r.columns)
	keys := t.expressions(op.Groups, r.columns)
	sets := len(op.GroupingSets) > 1 || len(op.GroupingSets) == 1 && len(op.GroupingSets[0]) < len(keys) || len(op.GroupingFunctions) > 0
	r.columns = slices.Concat(r.columns, keys)
	if sets {
		// Two keys that are the same column must still be told apart.
		r = t.nest(r, "")
	}
	r = t.plain(r)
	scope, keys := r.columns[:own], r.columns[own:]
	aggregates := sqltext.Map(decode[[]*bound.Expression](op.Expressions), func(e *bound.Expression) value { return t.aggregate(e, scope, r.order) })
	r.order = nil
	if !sets {
		shown, clause := t.groupBy(keys)
		r.columns = slices.Concat(withBindings(op.GroupIndex, shown), withBindings(op.AggregateIndex, aggregates))
		if len(r.columns) == 0 {
			r.columns = []value{{sql: "count(*)", typ: bigint}}
		}
		return t.nest(r, clause)
	}
	return t.groupingSets(op, r, keys, aggregates)
}

// groupBy returns the clause that groups by the keys, and the values that show them.
func (t *translator) groupBy(keys []value) (shown []value, clause string) {
	if len(keys) == 0 {
		return nil, ""
	}
	shown = sqltext.Map(keys, func(key value) value {
		// As a key, Spark would turn -0.0 into 0.0.
		if key.typ.Contains(schema.Map) || key.typ.Contains(schema.Double) || key.typ.Contains(schema.Float) {
			return value{sql: "first(" + key.sql + ")", typ: key.typ, binding: key.binding}
		}
		return key
	})
	return shown, " GROUP BY " + sqltext.List(sqltext.Map(keys, t.equatable))
}

// groupingSets adds up a query for each set. With its own GROUPING SETS, Spark gives no total of no rows.
func (t *translator) groupingSets(op *bound.Operator, r relation, keys, aggregates []value) relation {
	var types []schema.Type
	parts := sqltext.Map(op.GroupingSets, func(set []int) string {
		shown, clause := t.groupBy(sqltext.Map(set, func(i int) value { return keys[i] }))
		columns := slices.Concat(sqltext.Map(typesOf(keys), null), aggregates)
		for i, key := range set {
			columns[key] = shown[i]
		}
		for _, arguments := range op.GroupingFunctions {
			bits := 0
			for _, key := range arguments {
				if bits *= 2; !slices.Contains(set, key) {
					bits++
				}
			}
			columns = append(columns, converted(fmt.Sprint(bits), bigint))
		}
		// The count makes a query without keys or aggregates give one row.
		columns = append(columns, value{sql: "count(*)", typ: bigint})
		types = typesOf(columns)
		return r.selecting(sqltext.Map(columns, value.text)) + clause
	})
	r = t.aliased("("+sqltext.UnionAll(parts...)+")", types)
	k, a := len(keys), len(keys)+len(aggregates)
	r.columns = slices.Concat(withBindings(op.GroupIndex, r.columns[:k]), withBindings(op.AggregateIndex, r.columns[k:a]), withBindings(op.GroupingsIndex, r.columns[a:len(types)-1]))
	return r
}

// distinct translates DISTINCT and DISTINCT ON.
func (t *translator) distinct(op *bound.Operator) relation {
	r := t.input(op)
	keys := t.expressions(op.DistinctTargets, r.columns)
	if !slices.ContainsFunc(r.columns, func(c value) bool {
		return !slices.ContainsFunc(keys, func(key value) bool { return key.sql == c.sql })
	}) {
		var clause string
		r.order = nil
		r.columns, clause = t.groupBy(r.columns)
		return t.nest(r, clause)
	}
	t.unstable++
	own := len(r.columns)
	order := slices.Concat(t.sortKeys(op.DistinctOrder.Orders, r.columns), r.order)
	r.columns = append(slices.Clone(r.columns), value{typ: bigint,
		sql: "row_number() OVER (" + partitionClause(sqltext.Map(keys, t.equatable)) + orderClause(someOrder(order)) + ")"})
	r.order = nil
	r = t.nest(r, "")
	r.where, r.columns = []string{r.columns[own].sql + " = 1"}, r.columns[:own]
	return r
}
