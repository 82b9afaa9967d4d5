package incremental

import (
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/sql/tree"
)

// orderDependence names a part of one query, leaving aside its subqueries, whose result depends on
// the order in which rows are met. It returns "" if there is none. The query has no placeholders.
func (a *analyzer) orderDependence(query *tree.Node) string {
	switch {
	case hasLimit(query):
		return "LIMIT"
	case len(distinctOn(query)) > 0:
		return "DISTINCT ON"
	}
	for _, call := range ownCalls(query, func(n *tree.Node) bool { return isAggregate(n) || isWindow(n) }) {
		name := call.Function()
		switch {
		case orderFreeRankings[name] && len(call.Items("arg_orders")) == 0:
		case countsRows(call):
			return name + "() over a frame of ROWS"
		case summingAggregates[name]:
			if !a.exact(query, call) {
				return name + "() of floating-point numbers"
			}
		case !orderFreeAggregates[name]:
			return name + "()"
		}
	}
	return ""
}

// exact reports whether a sum or an average is known to add integers or decimals.
func (a *analyzer) exact(query, call *tree.Node) bool {
	arguments := call.Arguments()
	if len(arguments) != 1 {
		return false
	}
	// The argument may use aliases, or be an aggregate itself under a window, so try it in both settings.
	argument := tree.Aliased(arguments[0], keyName(0))
	plain := slices.DeleteFunc(slices.Clone(query.Items("select_list")), func(item *tree.Node) bool { return !perRow(item) })
	columns, err := a.describe(tree.Select([]*tree.Node{argument}, query.Get("from_table"), nil))
	if err != nil {
		columns, err = a.describe(tree.Select(append(plain, argument), query.Get("from_table"), nil))
	}
	return err == nil && isExact(columns[len(columns)-1].Type)
}

func isExact(typeName string) bool {
	return strings.HasSuffix(typeName, "INT") || strings.HasSuffix(typeName, "INTEGER") || typeName == "BOOLEAN" ||
		strings.HasPrefix(typeName, "DECIMAL") && strings.HasSuffix(typeName, ")")
}

// innerOrderDependence is orderDependence for the subqueries and joins that stay in a block's text.
// original is the block before placeholders were put in, and has the same shape down to them.
func (a *analyzer) innerOrderDependence(original, block *tree.Node, top bool) string {
	switch {
	case original == nil || block == nil || a.leafOf(block) != nil || a.lifted[block]:
		return ""
	case block.Type() == "JOIN" && !isPlainJoin(block):
		return "a join that is not by equality"
	case block.Type() == "PIVOT":
		return "PIVOT"
	case !top && strings.HasSuffix(block.Type(), "_NODE"):
		if why := a.orderDependence(original); why != "" {
			return why
		}
	}
	originals := original.Children()
	for i, child := range block.Children() {
		if why := a.innerOrderDependence(originals[i], child, false); why != "" {
			return why
		}
	}
	return ""
}

// aggregatesOuterRows reports whether a subquery holds an aggregate over none of its own columns,
// which SQL assigns to the query around it.
func (a *analyzer) aggregatesOuterRows(block *tree.Node) bool {
	return block.Has(func(n *tree.Node) bool {
		return n.IsSubquery() && slices.ContainsFunc(ownCalls(n.Inner(), isAggregate), func(call *tree.Node) bool {
			reads := func(n *tree.Node) bool { return n.ColumnPath() != nil }
			own := func(c *tree.Node) bool {
				return reads(c) && a.resolve(n.Inner().Get("from_table"), c.ColumnPath()).possible()
			}
			return call.Has(reads) && !call.Has(own)
		})
	})
}
