package incremental

import (
	"fmt"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/sql/tree"
)

// leaf is one place where a block reads a relation.
type leaf struct {
	relation
	// token is the table name that stands for it in the block's text.
	token string
	alias string
	// names are its columns as the block sees them.
	names []string
}

// slot is a column of a leaf.
type slot struct {
	leaf   *leaf
	column int
}

func (s slot) typeName() string { return s.leaf.facts().columns[s.column].Type }

func (s slot) expression() *tree.Node { return tree.Column(s.leaf.alias, s.leaf.names[s.column]) }

// extract puts a placeholder for every relation that a query reads, at any depth, and returns the leaves.
// A subquery that refers to the query around it is no relation: it stays, with placeholders of its own.
func (a *analyzer) extract(query *tree.Node) (leaves []*leaf, err error) {
	place := func(r relation, alias string, renamed []string) *tree.Node {
		l := &leaf{relation: r, token: fmt.Sprintf("%s%d_", a.marker, len(a.leaves)), alias: alias, names: r.facts().names()}
		if l.alias == "" {
			l.alias = fmt.Sprintf("%s_alias%d", a.marker, len(a.leaves))
		}
		copy(l.names, renamed)
		a.leaves[l.token], leaves = l, append(leaves, l)
		return tree.Table(l.token, l.alias, renamed)
	}
	standalone := func(inner *tree.Node) relation {
		columns, unbound := a.describe(inner)
		if unbound != nil {
			return nil
		}
		var r relation
		r, err = a.relation(inner, columns)
		return r
	}
	for _, condition := range query.Get("where_clause").Conjuncts() {
		if err != nil || !isMembership(condition) {
			continue
		}
		if r := standalone(condition.Inner()); r != nil && err == nil {
			ref := place(r, "", nil)
			l := leaves[len(leaves)-1]
			var items []*tree.Node
			for i := range l.names {
				items = append(items, slot{l, i}.expression())
			}
			condition.Inner().Become(tree.Select(items, ref, nil))
			a.lifted[condition.Inner()] = true
		}
	}
	query.Walk(func(n *tree.Node) bool {
		var r relation
		switch {
		case err != nil:
			return false
		case n.IsTable() && a.leafOf(n) == nil:
			r, err = a.base(tableName(n))
		case n.IsDerivedTable():
			r = standalone(n.Inner())
		}
		if r != nil && err == nil {
			n.Become(place(r, aliasOf(n), n.Texts("column_name_alias")))
		}
		return true
	})
	return leaves, err
}

// isMembership reports whether a condition is "x IN (subquery)".
func isMembership(n *tree.Node) bool {
	return n.IsSubquery() && n.Text("subquery_type") == "ANY" && n.Text("comparison_type") == "COMPARE_EQUAL"
}

func (a *analyzer) leafOf(ref *tree.Node) *leaf {
	if !ref.IsTable() {
		return nil
	}
	return a.leaves[ref.Text("table_name")]
}

// leavesIn lists the leaves anywhere in a tree, each once although an expanded alias may repeat it.
func (a *analyzer) leavesIn(root *tree.Node) []*leaf {
	var leaves []*leaf
	root.Walk(func(n *tree.Node) bool {
		if l := a.leafOf(n); l != nil && !slices.Contains(leaves, l) {
			leaves = append(leaves, l)
		}
		return true
	})
	return leaves
}

// binding is what a column reference means in a FROM clause.
type binding struct {
	// found is set if the clause has the name. If only maybe is set, the clause has columns that are not known.
	found, maybe bool
	// slot has a leaf only if the reference is exactly one leaf's column.
	slot
}

func (b binding) possible() bool { return b.found || b.maybe }

// resolve looks a column reference up in a FROM clause.
func (a *analyzer) resolve(from *tree.Node, path []string) binding {
	if l := a.leafOf(from); l != nil {
		index := func(name string) int {
			return slices.IndexFunc(l.names, func(n string) bool { return strings.EqualFold(n, name) })
		}
		qualified := strings.EqualFold(path[0], l.alias)
		switch {
		case len(path) == 2 && qualified && index(path[1]) >= 0:
			return binding{found: true, slot: slot{l, index(path[1])}}
		case len(path) == 1 && index(path[0]) >= 0:
			return binding{found: true, slot: slot{l, index(path[0])}}
		case len(path) > 2 && qualified && index(path[1]) >= 0:
			return binding{found: true}
		}
		// A whole row, or a member of a struct, unless the name means something else in another table.
		return binding{maybe: len(path) == 1 && qualified || len(path) > 1 && index(path[0]) >= 0}
	}
	if from.Type() != "JOIN" {
		return binding{maybe: from.Type() != "EMPTY"}
	}
	left, right := a.resolve(from.Get("left"), path), a.resolve(from.Get("right"), path)
	kind := from.Text("join_type")
	merged := len(path) == 1 && (from.Text("ref_type") == "NATURAL" && left.possible() && right.possible() ||
		schema.HasName(from.Texts("using_columns"), path[0]))
	switch {
	case kind == "SEMI" || kind == "ANTI" || merged && (kind == "INNER" || kind == "LEFT"):
		return left
	case merged && kind == "RIGHT":
		return right
	case merged || left.found && right.found:
		return binding{found: true}
	case left.found:
		return left
	case right.found:
		return right
	}
	return binding{maybe: left.maybe || right.maybe}
}

// slotOf returns the leaf's column that an expression is, if it is one.
func (a *analyzer) slotOf(from, expression *tree.Node) (slot, bool) {
	path := expression.ColumnPath()
	if path == nil {
		return slot{}, false
	}
	b := a.resolve(from, path)
	return b.slot, b.leaf != nil
}

// belongs reports whether an expression reads columns of one FROM clause, and none that could be another's.
// With a nil other, the clause is the innermost scope, which wins.
func (a *analyzer) belongs(expression, from, other *tree.Node) bool {
	reads := false
	foreign := expression.Has(func(n *tree.Node) bool {
		path := n.ColumnPath()
		if path == nil {
			return false
		}
		reads = true
		own := a.resolve(from, path)
		if other == nil {
			return !own.found
		}
		return !own.possible() || a.resolve(other, path).possible()
	})
	return reads && !foreign && perRow(expression)
}

// qualify returns a copy of an expression in which columns are named by their leaves, so that it means
// the same in a wider scope, and equal expressions have equal trees.
func (a *analyzer) qualify(from, expression *tree.Node) *tree.Node {
	expression = tree.Aliased(expression, "")
	expression.Walk(func(n *tree.Node) bool {
		if s, ok := a.slotOf(from, n); ok {
			n.Become(tree.Aliased(s.expression(), n.Text("alias")))
		}
		// A lambda's parameter may hide a column, and a subquery has its own scope.
		return n.Class() != "LAMBDA" && !n.IsSubquery()
	})
	return expression
}
