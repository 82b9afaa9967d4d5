package plan

import (
	"maps"
	"slices"

	"github.com/atlas/atlas/internal/base/sqltext"
)

// rule rewrites a plan without changing its rows, and returns its new root.
type rule struct {
	name  string
	apply func(*numbering, *Plan) Node
}

// rules are applied in this order.
var rules = []rule{
	{"move conditions down, and merge inner joins", pushConditions},
	{"drop what nothing reads", dropUnread},
	{"turn correlated subqueries into joins", everywhere(decorrelate)},
	{"move conditions down again", pushConditions},
	{"split a full join", everywhere(splitFullJoin)},
	{"work out when IN is NULL", everywhere(splitUnknownMark)},
	{"count the values of DISTINCT aggregates", everywhere(splitDistinctCalls)},
	{"drop what nothing reads again", dropUnread},
	{"keep only the columns that are read", narrowColumns},
}

// everywhere applies a rewrite to each node once, inputs first.
func everywhere(rewrite func(*numbering, Node) Node) func(*numbering, *Plan) Node {
	return func(numbers *numbering, p *Plan) Node {
		return transform(p.Root, func(n Node) Node { return rewrite(numbers, n) })
	}
}

func transform(root Node, rewrite func(Node) Node) Node {
	done := map[Node]Node{}
	for _, n := range Walk(root) {
		done[n] = rewrite(over(n, sqltext.Map(n.Inputs(), func(in Node) Node { return done[in] })...))
	}
	return done[root]
}

// Walk lists the nodes of a graph, each once and after its inputs.
func Walk(root Node) (nodes []Node) {
	seen := map[Node]bool{}
	var visit func(Node)
	visit = func(n Node) {
		if !seen[n] {
			seen[n] = true
			for _, in := range n.Inputs() {
				visit(in)
			}
			nodes = append(nodes, n)
		}
	}
	visit(root)
	return nodes
}

// wantedOf drops the computed columns that nothing reads, and returns the columns that are wanted of each node.
func wantedOf(p *Plan) map[Node]Set {
	wanted := map[Node]Set{p.Root: p.read()}
	for _, n := range slices.Backward(Walk(p.Root)) {
		reads := n.narrow(wanted[n])
		needed := maps.Clone(wanted[n]).Add(reads...)
		// A node that computes a column does not want it of its input, which in a union may have one of that name.
		if project, ok := n.(*Project); ok && project.closed {
			needed = Set{}.Add(reads...)
		}
		for _, in := range n.Inputs() {
			if wanted[in] == nil {
				wanted[in] = Set{}
			}
			maps.Copy(wanted[in], SetOf(needed.Among(in.Columns())...))
		}
	}
	return wanted
}

func dropUnread(_ *numbering, p *Plan) Node {
	wantedOf(p)
	return transform(p.Root, func(n Node) Node {
		switch n := n.(type) {
		case *Project:
			if len(n.Items) == 0 && !n.closed {
				return n.in[0]
			}
		case *Window:
			if len(n.Calls) == 0 {
				return filtered(n.in[0], n.Qualify)
			}
		}
		return n
	})
}

func narrowColumns(_ *numbering, p *Plan) Node {
	for n, wanted := range wantedOf(p) {
		n.links().out = wanted.Among(n.Columns())
	}
	return p.Root
}

// splitFullJoin unites a left join with the right rows that match nothing.
func splitFullJoin(numbers *numbering, n Node) Node {
	l, ok := n.(*Lookup)
	if !ok || l.Kind != full {
		return n
	}
	left, right := share(l.in[0]), share(l.in[1])
	padded := append(sqltext.Map(left.Columns(), func(c Column) *Expr { return null(c.Type) }), Refs(right.Columns())...)
	union, columns := numbers.unite(
		[]Node{over(&Lookup{Kind: Left, Conditions: l.Conditions}, left, right), over(&Lookup{Kind: Anti, Conditions: l.Conditions}, right, left)},
		[][]*Expr{Refs(l.out), padded})
	return renamed(union, l.out, Refs(columns))
}

// splitUnknownMark computes IN and ANY from whether a row matches, whether there are rows, and whether one is NULL.
func splitUnknownMark(numbers *numbering, n Node) Node {
	l, ok := n.(*Lookup)
	if !ok || len(l.compared) == 0 {
		return n
	}
	keys := l.Equalities()
	if len(l.compared) > 1 || len(keys) != len(l.Conditions) {
		panic(refusal("an IN of several values that is negated or is no condition of its own"))
	}
	right, value, candidate := share(l.in[1]), l.compared[0].args[0], l.compared[0].args[1]
	found := over(&Lookup{Kind: Mark, Conditions: slices.Concat(l.Conditions, l.compared), mark: numbers.column(Boolean, l.mark.Label)}, l.in[0], right)

	items := sqltext.Map(keys, func(p Pair) Item { return numbers.item(p.Right) })
	rows := Call{Column: numbers.column(BigInt, "a count"), Function: "count_star"}
	known := Call{Column: numbers.column(BigInt, "a count"), Function: "count", Args: []*Expr{candidate}}
	counts := over(&Aggregate{Keys: columnsOf(items), Calls: []Call{rows, known}}, over(&Project{Items: items}, right))
	some, unknown := numbers.item(compare(rows.Ref(), ">", integer(0))), numbers.item(compare(rows.Ref(), ">", known.Ref()))
	summary := &Lookup{Kind: Left}
	for i, p := range keys {
		summary.Conditions = append(summary.Conditions, compare(p.Left, opNotDistinct, items[i].Ref()))
	}
	mark := compose(Boolean, "", "CASE WHEN ? THEN TRUE WHEN ? OR ? AND ? IS NULL THEN CAST(NULL AS BOOLEAN) ELSE FALSE END", found.mark.Ref(), unknown.Ref(), some.Ref(), value)
	return over(&Project{Items: []Item{{Column: l.mark, Value: mark}}}, over(summary, found, over(&Project{Items: []Item{some, unknown}}, counts)))
}

// splitDistinctCalls feeds an aggregate with a union: its input for the plain calls, and the distinct values of each other call.
func splitDistinctCalls(numbers *numbering, n Node) Node {
	a, ok := n.(*Aggregate)
	if !ok || !slices.ContainsFunc(a.Calls, func(c Call) bool { return c.Distinct }) ||
		slices.ContainsFunc(a.Calls, func(c Call) bool {
			return !Accumulates(c.Function) || len(c.Order) > 0 || c.Distinct && len(c.Args) != 1
		}) {
		return n
	}
	input := share(a.in[0])
	// Each branch supplies its own columns, and NULL for the others'.
	type branch struct {
		node    Node
		columns []Column
	}
	var branches []branch
	calls := slices.Clone(a.Calls)
	plain, reads := numbers.item(truth(true)), Set{}
	values := map[string]Column{}
	for i, c := range calls {
		if !c.Distinct {
			calls[i] = c.where(plain.Ref())
			reads.Add(calls[i].reads()...)
			continue
		}
		value := c.Args[0]
		if c.Filter != nil {
			value = compose(value.Type, "", "CASE WHEN ? THEN ? END", c.Filter, value)
		}
		if _, ok := values[value.SQL()]; !ok {
			item := numbers.item(value)
			values[value.SQL()] = item.Column
			distinct := &Aggregate{Keys: append(slices.Clone(a.Keys), item.Column)}
			branches = append(branches, branch{over(distinct, over(&Project{Items: []Item{item}}, input)), []Column{item.Column}})
		}
		calls[i].Distinct, calls[i].Filter, calls[i].Args = false, nil, []*Expr{values[value.SQL()].Ref()}
	}
	if len(reads) > 0 {
		rows := over(&Project{Items: []Item{plain}}, input)
		branches = append(branches, branch{rows, reads.Among(rows.Columns())})
	}
	columns := distinctColumns(slices.Concat(a.Keys, slices.Concat(sqltext.Map(branches, func(b branch) []Column { return b.columns })...)))
	union := uniteAs(columns, sqltext.Map(branches, func(b branch) Node { return b.node }), sqltext.Map(branches, func(b branch) []*Expr {
		own := SetOf(slices.Concat(a.Keys, b.columns)...)
		return sqltext.Map(columns, func(c Column) *Expr {
			if own[c.ID] {
				return c.Ref()
			}
			return null(c.Type)
		})
	}))
	return over(&Aggregate{Keys: a.Keys, Calls: calls}, union)
}
