package plan

import (
	"math"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine/bound"
)

func reliesOnOrder(what string) stop {
	return refusal("a %s that relies on the ORDER BY of a subquery", what)
}

func (b *binder) call(e *bound.Expression, scope []slot) Call {
	c := Call{Function: e.Function.Name(), Args: b.exprs(e.Children, scope)}
	if c.Function == "" {
		c.Function = strings.ToLower(strings.TrimPrefix(e.Type, "WINDOW_"))
	}
	if c.Function == "count" && len(c.Args) == 0 {
		c.Function = "count_star"
	}
	if e.StateExport != "" && e.StateExport != "NONE" {
		panic(refusal("EXPORT_STATE"))
	}
	c.Column = b.column(typeName(e.Returns), c.Function+"()")
	if c.Function == "first" {
		// The argument may be text that stands in for a row's number.
		c.Type = c.Args[0].Type
	}
	return c
}

// aggregate reads GROUP BY. Its columns are the keys, the aggregates and the calls of grouping.
func (b *binder) aggregate(op *bound.Operator) relation {
	r := b.relation(op.Children[0])
	keys := b.compute(&r, b.exprs(op.Groups, r.scope))
	calls := sqltext.Map(expressionsOf(op), func(e *bound.Expression) Call {
		c := b.call(e, r.scope)
		c.Distinct, c.Filter, c.Order = e.AggregateType == "DISTINCT", b.optional(e.Filter, r.scope), b.orders(e.OrderBy.Orders, r.scope)
		if Chooses(c.Function) && len(c.Order) == 0 {
			if r.disordered || r.ordered() && c.Distinct {
				panic(reliesOnOrder(c.Function + "()"))
			}
			c.Order = r.order
		}
		return c
	})
	columns := slices.Concat(keys, columnsOfCalls(calls))
	if len(op.GroupingFunctions) == 0 && (len(op.GroupingSets) == 0 || len(op.GroupingSets) == 1 && len(op.GroupingSets[0]) == len(keys)) {
		r.node = over(&Aggregate{Keys: distinctColumns(keys), Calls: calls}, r.node)
	} else {
		r.node, columns = b.groupingSets(op, r.node, keys, calls)
	}
	k, a := len(keys), len(keys)+len(calls)
	return relation{node: r.node, scope: slices.Concat(slots(op.GroupIndex, columns[:k]), slots(op.AggregateIndex, columns[k:a]), slots(op.GroupingsIndex, columns[a:]))}
}

// groupingSets returns a union of one aggregate for each set.
func (b *binder) groupingSets(op *bound.Operator, input Node, keys []Column, calls []Call) (Node, []Column) {
	input = share(input)
	var nodes []Node
	var values [][]*Expr
	for _, set := range op.GroupingSets {
		row := sqltext.Map(keys, func(key Column) *Expr { return null(key.Type) })
		for _, i := range set {
			row[i] = keys[i].Ref()
		}
		row = append(row, Refs(columnsOfCalls(calls))...)
		for _, arguments := range op.GroupingFunctions {
			bits := 0
			for _, key := range arguments {
				if bits *= 2; !slices.Contains(set, key) {
					bits++
				}
			}
			row = append(row, integer(bits))
		}
		own := distinctColumns(sqltext.Map(set, func(i int) Column { return keys[i] }))
		nodes, values = append(nodes, over(&Aggregate{Keys: own, Calls: calls}, input)), append(values, row)
	}
	return b.unite(nodes, values)
}

// onlyValue knows the form of an uncorrelated scalar subquery: its first value, or an error if it has more.
// That value is then the least too, which depends on no order.
func onlyValue(input Node, values []*Expr) {
	a, ok := input.(*Aggregate)
	if !ok || len(a.Keys) > 0 || len(a.Calls) != 2 || a.Calls[0].Function != "first" || a.Calls[0].Filter != nil || len(values) != 1 {
		return
	}
	if values[0].has(func(e *Expr) bool {
		return e.op == "error()" && strings.Contains(e.SQL(), "More than one row returned by a subquery")
	}) {
		a.Calls[0].Function, a.Calls[0].Order = "min", nil
	}
}

// distinct reads DISTINCT as groups, and DISTINCT ON as the first row of each partition.
func (b *binder) distinct(op *bound.Operator) relation {
	r := b.relation(op.Children[0])
	keys := distinctColumns(b.compute(&r, b.exprs(op.DistinctTargets, r.scope)))
	if len(SetOf(keys...).Among(r.columns())) == len(r.scope) {
		return relation{node: over(&Aggregate{Keys: keys}, r.node), scope: r.scope, disordered: r.ordered()}
	}
	number := Call{Column: b.column(BigInt, "DISTINCT ON"), Function: "row_number", Over: slices.Concat(b.orders(op.DistinctOrder.Orders, r.scope), r.order)}
	if r.disordered && !slices.ContainsFunc(number.Over, func(o Order) bool { return !o.Value.Within(SetOf(keys...)) }) {
		panic(reliesOnOrder("DISTINCT ON"))
	}
	first := &Window{Keys: keys, Calls: []Call{number}, Qualify: []*Expr{compare(number.Ref(), opEqual, integer(1))}}
	return relation{node: over(first, r.node), scope: r.scope, disordered: r.ordered()}
}

func (b *binder) limit(op *bound.Operator) relation {
	r := b.relation(op.Children[0])
	const most = math.MaxInt32 / 4
	switch {
	case op.Limit.Type != "CONSTANT_VALUE" || op.Offset.Type != "UNSET" && op.Offset.Type != "CONSTANT_VALUE" || max(op.Limit.Rows, op.Offset.Rows) > most:
		panic(refusal("an OFFSET without a LIMIT, or a LIMIT that is no constant number of rows up to %d", most))
	case r.disordered:
		panic(reliesOnOrder("LIMIT"))
	}
	r.node = over(&Limit{Order: r.order, Count: int64(op.Limit.Rows), Offset: int64(op.Offset.Rows)}, r.node)
	return r
}

// window returns a node for each way to partition.
func (b *binder) window(op *bound.Operator) relation {
	r := b.relation(op.Children[0])
	var windows []*Window
	var partitions []string
	var order []Order
	columns := sqltext.Map(expressionsOf(op), func(e *bound.Expression) Column {
		c := b.call(e, r.scope)
		c.Distinct, c.Filter, c.IgnoreNulls = e.Distinct, b.optional(e.WindowFilter, r.scope), e.IgnoreNulls
		c.Order, c.Over = b.orders(e.ArgumentOrders, r.scope), b.orders(e.Orders, r.scope)
		if c.Frame = b.frame(e, c.Over, r.scope); len(c.Over) == 0 && (Chooses(c.Function) || c.countsRows()) && r.ordered() {
			panic(reliesOnOrder(c.Function + "()"))
		}
		if e.Alias == limitNumber {
			order = c.Over
		}
		keys := b.exprs(e.Partitions, r.scope)
		partition := sqltext.List(slices.Sorted(slices.Values(Spell(keys))))
		if !slices.Contains(partitions, partition) {
			partitions, windows = append(partitions, partition), append(windows, &Window{Keys: distinctColumns(b.compute(&r, keys))})
		}
		w := windows[slices.Index(partitions, partition)]
		w.Calls = append(w.Calls, c)
		return c.Column
	})
	// The smallest partitions come first, so that a change spreads as late as it can.
	slices.SortStableFunc(windows, func(a, b *Window) int { return len(b.Keys) - len(a.Keys) })
	for _, w := range windows {
		r.node = over(w, r.node)
	}
	return relation{node: r.node, scope: slices.Concat(r.scope, slots(op.WindowIndex, columns)), order: order, disordered: len(order) == 0 && r.ordered()}
}

// limitNumber is the alias of the row numbers that DuckDB adds itself, as in the place of a correlated ORDER BY and LIMIT.
const limitNumber = "limit_rownum"

const frameOfRows = "ROWS"

var exclusions = map[string]string{"NO_OTHER": "", "CURRENT_ROW": " EXCLUDE CURRENT ROW", "GROUP": " EXCLUDE GROUP", "TIES": " EXCLUDE TIES"}

// frame returns a window's frame, or nil for the usual one.
func (b *binder) frame(e *bound.Expression, order []Order, scope []slot) *Expr {
	exclusion, known := exclusions[e.Exclude]
	if !known {
		panic(refusal("EXCLUDE %s", e.Exclude))
	}
	if e.Start == "UNBOUNDED_PRECEDING" && e.End == "CURRENT_ROW_RANGE" && exclusion == "" {
		return nil
	}
	unit := "RANGE"
	var offsets []*Expr
	edge := func(boundary string, offset *bound.Expression) string {
		words := strings.Split(boundary, "_")
		if words[0] == "UNBOUNDED" {
			return "UNBOUNDED " + words[1]
		}
		if unit = words[2]; words[0] == "CURRENT" {
			return "CURRENT ROW"
		}
		value := b.expr(offset, scope)
		if unit == "RANGE" {
			value = distance(value, order)
		}
		offsets = append(offsets, value)
		return "? " + words[1]
	}
	start, end := edge(e.Start, e.StartOffset), edge(e.End, e.EndOffset)
	return compose("", unit, unit+" BETWEEN "+start+" AND "+end+exclusion, offsets...)
}

// distance takes the offset out of a RANGE boundary, which DuckDB has added to the ordering value or taken from it.
func distance(boundary *Expr, order []Order) *Expr {
	for boundary.op == opCast {
		boundary = boundary.args[0]
	}
	if boundary.op != "+()" && boundary.op != "-()" || len(boundary.args) != 2 || len(order) != 1 {
		panic(refusal("a RANGE frame of this form"))
	}
	return boundary.args[1]
}
