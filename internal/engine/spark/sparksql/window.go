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

func (t *translator) windows(op *bound.Operator) relation {
	r := t.input(op)
	added := sqltext.Map(decode[[]*bound.Expression](op.Expressions), func(e *bound.Expression) value {
		return converted(t.window(e, r), resolve(e.Returns))
	})
	r.columns = slices.Concat(r.columns, withBindings(op.WindowIndex, added))
	return t.nest(r, "")
}

func partitionClause(keys []string) string {
	if len(keys) == 0 {
		return ""
	}
	return "PARTITION BY " + sqltext.List(keys)
}

// someOrder stands in for no order, where Spark insists on one.
func someOrder(keys []sortKey) []sortKey {
	if len(keys) == 0 {
		return []sortKey{{value: value{sql: "TRUE"}}}
	}
	return keys
}

func (t *translator) window(e *bound.Expression, r relation) string {
	name := strings.ToLower(strings.TrimPrefix(e.Type, "WINDOW_"))
	switch {
	case e.Exclude != "NO_OTHER":
		panic(refusal("EXCLUDE in a window"))
	case e.Distinct:
		panic(refusal("DISTINCT in a window function"))
	case len(e.ArgumentOrders) > 0:
		panic(refusal("ORDER BY among a window function's arguments"))
	}
	arguments, order := t.expressions(e.Children, r.columns), t.sortKeys(e.Orders, r.columns)
	partition := partitionClause(sqltext.Map(t.expressions(e.Partitions, r.columns), t.equatable))
	over := func(order []sortKey, frame string) string {
		return " OVER (" + partition + orderClause(someOrder(order)) + frame + ")"
	}
	// Where the window leaves the order of rows open, that of the input decides.
	total := slices.Concat(order, r.order)
	nulls := either(e.IgnoreNulls, " IGNORE NULLS", "")
	switch name {
	case "rank", "rank_dense", "percent_rank", "cume_dist":
		return strings.Replace(name, "rank_dense", "dense_rank", 1) + "()" + over(order, "")
	case "row_number":
		t.unstable++
		// DuckDB numbers rows like this only to tell them apart for a lateral join, which need not be done in one task.
		if e.Alias == "limit_rownum" && len(e.Partitions)+len(e.Orders) == 0 {
			return "monotonically_increasing_id()"
		}
		return "row_number()" + over(total, "")
	case "ntile":
		t.unstable++
		return fmt.Sprintf("ntile(%d)%s", count(arguments[0], 1, "ntile"), over(total, ""))
	case "lead", "lag":
		t.unstable++
		offset, otherwise := int64(1), "NULL"
		if len(arguments) > 1 {
			offset = count(arguments[1], 0, name)
		}
		if len(arguments) > 2 {
			otherwise = t.cast(arguments[2], arguments[0].typ, false).sql
		}
		return fmt.Sprintf("%s(%s, %d, %s)%s%s", name, arguments[0].text(), offset, otherwise, either(offset > 0, nulls, ""), over(total, ""))
	}
	frame, order := t.frame(e, order, r.columns)
	if strings.HasPrefix(frame, " ROWS") {
		t.unstable++
		order = total
	}
	switch name {
	case "first_value", "last_value":
		t.unstable++
		return name + "(" + arguments[0].text() + ")" + nulls + over(order, frame)
	case "nth_value":
		t.unstable++
		return fmt.Sprintf("nth_value(%s, %d)%s%s", arguments[0].text(), count(arguments[1], 1, name), nulls, over(order, frame))
	case "aggregate":
		a := aggregation{name: e.Function.Name(), arguments: arguments, returns: resolve(e.Returns), order: total, over: over(order, frame)}
		if e.WindowFilter != nil {
			a.filter = t.expression(e.WindowFilter, r.columns).sql
		}
		return t.aggregation(a)
	}
	panic(refusal("the window function %s", name))
}

// count returns an argument that Spark takes only as a small constant.
func count(v value, least int64, function string) int64 {
	n, ok := v.integer()
	if !ok || n < least || n > math.MaxInt32 {
		panic(refusal("%s with a count that is not a constant from %d to 2^31", function, least))
	}
	return n
}

// frame returns a window's frame, and the order in which its offsets are measured.
func (t *translator) frame(e *bound.Expression, order []sortKey, scope []value) (string, []sortKey) {
	unit, measured := "RANGE", order
	if strings.HasSuffix(e.Start, "_ROWS") || strings.HasSuffix(e.End, "_ROWS") || strings.HasPrefix(e.Start, "UNBOUNDED") && strings.HasPrefix(e.End, "UNBOUNDED") {
		unit = "ROWS"
	}
	edge := func(kind string, offset *bound.Expression) string {
		direction := either(strings.Contains(kind, "PRECEDING"), " PRECEDING", " FOLLOWING")
		switch kind {
		case "UNBOUNDED_PRECEDING", "UNBOUNDED_FOLLOWING":
			return "UNBOUNDED" + direction
		case "CURRENT_ROW_ROWS", "CURRENT_ROW_RANGE":
			return "CURRENT ROW"
		case "EXPR_PRECEDING_ROWS", "EXPR_FOLLOWING_ROWS":
			return fmt.Sprint(count(t.expression(offset, scope), 0, "ROWS"), direction)
		case "EXPR_PRECEDING_RANGE", "EXPR_FOLLOWING_RANGE":
			key, distance := t.distance(order[0], offset, scope)
			measured = []sortKey{key}
			return fmt.Sprint(distance, "L", direction)
		}
		panic(refusal("a window frame of GROUPS"))
	}
	frame := fmt.Sprintf(" %s BETWEEN %s AND %s", unit, edge(e.Start, e.StartOffset), edge(e.End, e.EndOffset))
	return frame, measured
}

// distance reads a bound of a RANGE, which DuckDB has as the key plus or minus an offset, in whole numbers.
func (t *translator) distance(key sortKey, limit *bound.Expression, scope []value) (sortKey, int64) {
	for limit.Type == "OPERATOR_CAST" {
		limit = limit.Children[0]
	}
	if name := limit.Function.Name(); (name == "+" || name == "-") && len(limit.Children) == 2 {
		offset := t.expression(limit.Children[1], scope)
		if n, ok := offset.integer(); ok && n >= 0 && is(key.typ, "i") {
			key.value = converted(key.sql, bigint)
			return key, n
		}
		if n, ok := offset.span.fixed(); ok && n >= 0 && is(key.typ, "t") {
			key.value = value{sql: "unix_micros(" + converted(key.sql, schema.Of(schema.Timestamp)).sql + ")", typ: bigint}
			return key, n
		}
	}
	panic(refusal("a RANGE whose offset is neither a whole number nor a fixed length of time"))
}
