package incremental

import (
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/sql/tree"
)

// aggregated reports whether a SELECT gives one row for each group.
func aggregated(query *tree.Node) bool {
	return len(query.Items("group_sets")) > 0 || query.Get("having") != nil ||
		query.Text("aggregate_handling") == "FORCE_AGGREGATES" || len(ownCalls(query, isAggregate)) > 0
}

// grouped reports whether a row of a SELECT can depend on other rows of its FROM clause.
func grouped(query *tree.Node) bool {
	return aggregated(query) || len(ownCalls(query, isWindow)) > 0 || len(distinctOn(query)) > 0
}

func distinctOn(query *tree.Node) []*tree.Node {
	return query.Modifier("DISTINCT_MODIFIER").Items("distinct_on_targets")
}

// selectScope resolves names against a SELECT's FROM clause and then its select list.
type selectScope struct {
	*analyzer
	query *tree.Node
}

func (s selectScope) from() *tree.Node { return s.query.Get("from_table") }

// aliased returns the select-list item that a bare name stands for, or nil.
func (s selectScope) aliased(n *tree.Node) *tree.Node {
	if path := n.ColumnPath(); len(path) == 1 {
		for _, item := range slices.Backward(s.query.Items("select_list")) {
			if strings.EqualFold(item.Text("alias"), path[0]) {
				return item
			}
		}
	}
	return nil
}

// expand returns an expression in terms of the FROM clause alone.
func (s selectScope) expand(expression *tree.Node) *tree.Node {
	if expression == nil {
		return nil
	}
	expression = expression.Clone()
	// An alias may be defined by earlier ones; the bound ends any definition that is circular.
	budget := 100
	expression.Walk(func(n *tree.Node) bool {
		for item := s.aliased(n); item != nil && budget > 0 && !s.resolve(s.from(), n.ColumnPath()).possible(); item = s.aliased(n) {
			budget--
			n.Become(tree.Aliased(item, n.Text("alias")))
		}
		return n.Class() != "LAMBDA" && !n.IsSubquery()
	})
	return s.qualify(s.from(), expression)
}

// positional reports whether each select-list item is one column.
func (s selectScope) positional() bool {
	return !slices.ContainsFunc(s.query.Items("select_list"), func(item *tree.Node) bool {
		expands := false
		item.Walk(func(n *tree.Node) bool {
			expands = expands || isStar(n)
			return !n.IsSubquery()
		})
		return expands
	})
}

// clauseKeys expands the entries of a clause such as GROUP BY, and drops any that is not plainly a value of
// each row. Fewer keys mean larger groups, which is still right.
// Numbers are positions if byPosition is set. If aliasesCompete is set, an alias may win over a column.
func (s selectScope) clauseKeys(entries []*tree.Node, byPosition, aliasesCompete bool) []*tree.Node {
	items := s.query.Items("select_list")
	var keys []*tree.Node
	for _, entry := range entries {
		if at, ok := entry.Integer(); ok && byPosition {
			if at < 1 || int(at) > len(items) || !s.positional() {
				continue
			}
			entry = items[at-1]
		} else if aliasesCompete && entry.Has(func(n *tree.Node) bool {
			item := s.aliased(n)
			return item != nil && s.expand(item).JSON() != s.expand(n).JSON()
		}) {
			continue
		}
		if key := s.expand(entry); perRow(key) && key.Has(func(n *tree.Node) bool { return n.ColumnPath() != nil }) {
			keys = append(keys, key)
		}
	}
	return keys
}

// groupKeys returns expressions such that rows which differ in one never affect each other's results.
// It says why if there are none.
func (s selectScope) groupKeys() ([]*tree.Node, string) {
	var sets [][]*tree.Node
	why := "the query's groups and windows have no key in common"
	switch {
	case len(s.query.Items("group_sets")) > 1:
		return nil, "the query has grouping sets"
	case s.query.Text("aggregate_handling") == "FORCE_AGGREGATES":
		sets = append(sets, s.clauseKeys(s.query.Items("select_list"), false, false))
	case aggregated(s.query):
		sets = append(sets, s.clauseKeys(s.query.Items("group_expressions"), true, false))
	}
	if len(sets) == 1 && len(sets[0]) == 0 {
		why = "the query aggregates without GROUP BY"
	}
	for _, window := range ownCalls(s.query, isWindow) {
		if len(window.Items("partitions")) == 0 {
			why = "the query has a window without PARTITION BY"
		}
		inSelectList := s.query.Get("select_list").Has(func(n *tree.Node) bool { return n == window })
		sets = append(sets, s.clauseKeys(window.Items("partitions"), false, !inSelectList))
	}
	if on := distinctOn(s.query); len(on) > 0 {
		sets = append(sets, s.clauseKeys(on, true, true))
	}
	var common []*tree.Node
	for _, key := range sets[0] {
		if indexOf(common, key) < 0 && !slices.ContainsFunc(sets, func(other []*tree.Node) bool { return indexOf(other, key) < 0 }) {
			common = append(common, key)
		}
	}
	if len(common) == 0 {
		return nil, why
	}
	return common, ""
}

func indexOf(expressions []*tree.Node, wanted *tree.Node) int {
	encoded := wanted.JSON()
	return slices.IndexFunc(expressions, func(e *tree.Node) bool { return e.JSON() == encoded })
}

// lineage returns, for each of the named result columns, its expression over the FROM clause, or nil if that is not known.
func (s selectScope) lineage(names []string) []*tree.Node {
	items := s.query.Items("select_list")
	expressions := make([]*tree.Node, len(names))
	if s.positional() && len(items) == len(names) {
		for i, item := range items {
			expressions[i] = s.expand(item)
		}
		return expressions
	}
	// With stars, go by name. The first column with a name keeps it, so that needs the items to be understood.
	if slices.ContainsFunc(items, func(item *tree.Node) bool {
		return item.Has(func(n *tree.Node) bool {
			return expanders[n.Function()] && !slices.Contains(names, item.Text("alias"))
		}) ||
			!isStar(item) && !(selectScope{s.analyzer, tree.Select([]*tree.Node{item}, nil, nil)}).positional() ||
			isStar(item) && (item.True("columns") || item.Get("expr") != nil || len(item.Items("replace_list"))+len(item.Items("rename_list")) > 0)
	}) {
		return expressions
	}
	for i, name := range names {
		var candidates []*tree.Node
		for _, item := range items {
			if source := s.source(item, name); source != nil {
				candidates = append(candidates, source)
			}
		}
		// A name with a suffix may be a renamed duplicate.
		if len(candidates) == 1 && !looksRenamed(name, names) {
			expressions[i] = s.expand(candidates[0])
		}
	}
	return expressions
}

// source returns the expression by which a select-list item may give a column of that name, or nil.
func (s selectScope) source(item *tree.Node, name string) *tree.Node {
	is := func(other string) bool { return strings.EqualFold(other, name) }
	if !isStar(item) {
		if path := item.ColumnPath(); is(item.Text("alias")) || item.Text("alias") == "" && path != nil && is(path[len(path)-1]) {
			return item
		}
		return nil
	}
	path := []string{name}
	if table := item.Text("relation_name"); table != "" {
		path = []string{table, name}
	}
	if slices.ContainsFunc(item.Texts("exclude_list"), is) || !s.resolve(s.from(), path).possible() {
		return nil
	}
	return tree.Column(path...)
}

func looksRenamed(name string, names []string) bool {
	stem := strings.TrimRight(name, "0123456789")
	return stem != name && slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(other+"_", stem) })
}
