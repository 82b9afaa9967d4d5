package sparksql

import (
	"fmt"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine/bound"
)

// aggregation is a call of an aggregate function, in a group or over a window.
type aggregation struct {
	name      string
	arguments []value
	returns   schema.Type
	distinct  bool
	// filter is a condition, or "".
	filter string
	order  []sortKey
	// over is the window clause, or "".
	over string
}

// aggregate translates a call in a group, whose rows may come in an order.
func (t *translator) aggregate(e *bound.Expression, scope []value, order []sortKey) value {
	a := aggregation{
		name: e.Function.Name(), arguments: t.expressions(e.Children, scope), returns: resolve(e.Returns),
		distinct: e.AggregateType == "DISTINCT", order: slices.Concat(t.sortKeys(e.OrderBy.Orders, scope), order),
	}
	if e.Filter != nil {
		a.filter = t.expression(e.Filter, scope).sql
	}
	if e.StateExport != "NONE" {
		panic(refusal("EXPORT_STATE"))
	}
	return converted(t.aggregation(a), a.returns)
}

// of calls one of Spark's aggregates that skip NULL, which is how the filter leaves rows out.
func (a aggregation) of(function, argument string, more ...string) string {
	if a.filter != "" {
		argument = fmt.Sprintf("CASE WHEN %s THEN %s END", a.filter, argument)
	}
	return fmt.Sprintf("%s(%s%s)%s", function, either(a.distinct, "DISTINCT ", ""), sqltext.List(append([]string{argument}, more...)), a.over)
}

// where narrows the filter.
func (a aggregation) where(condition string) aggregation {
	if a.filter != "" {
		condition = a.filter + " AND " + condition
	}
	a.filter = condition
	return a
}

// sameAggregates have the same meaning in Spark, for arguments of these families.
var sameAggregates = map[string]struct{ name, takes string }{
	"bool_and": {"bool_and", "b"}, "bool_or": {"bool_or", "b"}, "bit_and": {"bit_and", "i"}, "bit_or": {"bit_or", "i"}, "bit_xor": {"bit_xor", "i"},
	"stddev": {"stddev_samp", "f"}, "stddev_samp": {"stddev_samp", "f"}, "stddev_pop": {"stddev_pop", "f"},
	"variance": {"var_samp", "f"}, "var_samp": {"var_samp", "f"}, "var_pop": {"var_pop", "f"},
	"approx_count_distinct": {"approx_count_distinct", "bnsxt"},
}

func (t *translator) aggregation(a aggregation) string {
	if a.name == "count_star" || a.name == "count" && len(a.arguments) == 0 {
		return a.of("count", "1")
	}
	if len(a.arguments) == 0 {
		panic(refusal("the aggregate %s", a.name))
	}
	x := a.arguments[0]
	if is(a.returns, "f") && a.name != "min" && a.name != "max" {
		// Rounding depends on the order in which values are added.
		t.unstable++
	}
	switch same, unary := sameAggregates[a.name], len(a.arguments) == 1; {
	case unary && same.name != "" && is(x.typ, same.takes):
		return a.of(same.name, x.sql)
	case a.name == "count":
		return a.of("count", t.equatable(x))
	case a.name == "count_if" || a.name == "countif":
		return a.of("sum", converted(x.sql, bigint).sql)
	case a.name == "sum" && is(x.typ, "bn"):
		return a.sum(x)
	case (a.name == "avg" || a.name == "mean") && is(x.typ, "f"):
		return a.of("avg", x.sql)
	case (a.name == "avg" || a.name == "mean") && is(x.typ, "n"):
		scale := "1" + strings.Repeat("0", x.typ.Scale)
		return fmt.Sprintf("try_divide(CAST(%s * %sBD AS DOUBLE), %s * %[2]sD)", a.sum(x), scale, a.of("count", x.sql))
	case unary && (a.name == "min" || a.name == "max") && !x.typ.Nested():
		return a.of(a.name, x.text())
	case unary && (a.name == "min" || a.name == "max"):
		a.order = []sortKey{{value: value{sql: t.sortable(x)}, descending: a.name == "max"}}
		return t.first(a.where(x.sql + " IS NOT NULL"))
	case len(a.arguments) == 2 && (a.name == "min" || a.name == "max"):
		return t.best(a)
	case a.name == "first" || a.name == "arbitrary":
		return t.first(a)
	case a.name == "any_value":
		return t.first(a.where(x.sql + " IS NOT NULL"))
	case a.name == "last":
		a.order = sqltext.Map(a.order, func(k sortKey) sortKey { return sortKey{k.value, !k.descending, !k.nullsFirst} })
		return t.first(a)
	case len(a.arguments) == 2 && slices.Contains([]string{"arg_min", "argmin", "min_by", "arg_max", "argmax", "max_by"}, a.name):
		by := a.arguments[1]
		a.order = append([]sortKey{{value: value{sql: t.sortable(by)}, descending: strings.Contains(a.name, "max")}}, a.order...)
		return t.first(a.where(x.sql + " IS NOT NULL AND " + by.sql + " IS NOT NULL"))
	case a.name == "list" || a.name == "array_agg":
		return t.list(a)
	case a.name == "string_agg" || a.name == "group_concat" || a.name == "listagg":
		separator := ","
		if !unary {
			separator = a.arguments[1].constant("a separator")
		}
		return fmt.Sprintf("array_join(%s, %s)", t.list(a.where(x.sql+" IS NOT NULL")), Text(separator))
	case slices.Contains([]string{"median", "quantile_cont", "quantile_disc", "quantile"}, a.name):
		return t.quantile(a)
	}
	panic(refusal("the aggregate %s", signature(a.name, a.arguments)))
}

// sum widens integers, whose sum has 128 bits in DuckDB.
func (a aggregation) sum(x value) string {
	switch x.typ.Kind {
	case schema.Boolean:
		x = converted(x.sql, bigint)
	case schema.Long:
		x = converted(x.sql, schema.DecimalOf(28, 0))
	}
	return a.of("sum", x.sql)
}

// first is the first argument's value in the first row, which may be NULL.
func (t *translator) first(a aggregation) string {
	t.unstable++
	a.distinct = false
	x := tuple(a.arguments[0].text())
	if len(a.order) == 0 {
		return "(" + a.of("first", x, "TRUE") + ")._1"
	}
	descending := a.order[0].descending
	if slices.ContainsFunc(a.order, func(k sortKey) bool { return k.descending != descending }) {
		return t.list(a) + "[0]"
	}
	var keys []string
	for _, k := range a.order {
		keys = append(keys, "("+k.sql+either(k.nullsFirst == descending, " IS NULL)", " IS NOT NULL)"), k.sql)
	}
	key := tuple(keys...)
	if a.filter != "" {
		key = fmt.Sprintf("CASE WHEN %s THEN %s END", a.filter, key)
	}
	return "(" + a.of(either(descending, "max_by", "min_by"), x, key) + ")._1"
}

// list collects the first argument's values in order, NULL included. It is NULL if there are none.
func (t *translator) list(a aggregation) string {
	t.unstable++
	x := a.arguments[0]
	if a.distinct {
		a.order = slices.DeleteFunc(slices.Clone(a.order), func(k sortKey) bool { return k.sql != x.sql })
		if x.typ.Nested() {
			panic(refusal("%s of DISTINCT nested values", a.name))
		}
	}
	rows := a.of("collect_list", tuple(append([]string{x.text()}, sqltext.Map(a.order, sortKey.text)...)...))
	if len(a.order) > 0 {
		rows = t.sortTuples(rows, a.order)
	}
	return t.let(rows, func(rows string) string { return fmt.Sprintf("CASE WHEN size(%[1]s) > 0 THEN %[1]s._1 END", rows) })
}

// best lists the n least or greatest values other than NULL, best first. It is NULL if there are none.
func (t *translator) best(a aggregation) string {
	x, n := a.arguments[0], count(a.arguments[1], 1, a.name)
	if a.distinct && x.typ.Nested() {
		panic(refusal("%s of DISTINCT nested values", a.name))
	}
	if x.typ.Contains(schema.Float) || x.typ.Contains(schema.Double) {
		// Either of 0.0 and -0.0 may come first.
		t.unstable++
	}
	sorted := t.sorted(value{sql: a.of("collect_list", x.text()), typ: a.returns}, a.name == "max")
	return t.let(sorted, func(all string) string {
		return fmt.Sprintf("CASE WHEN size(%[1]s) > 0 THEN slice(%[1]s, 1, %[2]d) END", all, n)
	})
}

// quantile picks from the sorted values, as Spark's own functions would turn them into doubles first.
func (t *translator) quantile(a aggregation) string {
	x, share := a.arguments[0], "0.5"
	if len(a.arguments) > 1 {
		share = a.arguments[1].constant("a quantile")
	}
	continuous := a.name == "quantile_cont" || a.name == "median" && !is(x.typ, "s")
	if x.typ.Nested() || a.returns.Nested() || strings.HasPrefix(share, "-") || strings.Contains(share, "e") || continuous && a.returns.Kind != schema.Double {
		panic(refusal("the aggregate %s", signature(a.name, a.arguments)))
	}
	return t.let("array_sort("+a.of("collect_list", x.sql)+")", func(sorted string) string {
		template := "@[CAST(greatest(ceil(size(@) * #BD), 1) - 1 AS INT)]"
		if continuous {
			template = "CASE WHEN floor(%) = % THEN < ELSE < * (1 - (% - floor(%))) + CAST(@[CAST(ceil(%) AS INT)] AS DOUBLE) * (% - floor(%)) END"
			template = strings.ReplaceAll(template, "<", "CAST(@[CAST(floor(%) AS INT)] AS DOUBLE)")
			template = strings.ReplaceAll(template, "%", "((size(@) - 1) * #D)")
		}
		return strings.NewReplacer("@", sorted, "#", share).Replace("CASE WHEN size(@) > 0 THEN " + template + " END")
	})
}
