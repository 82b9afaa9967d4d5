package plan

import (
	"fmt"
	"slices"

	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine/bound"
)

// get reads a table or a table function.
func (b *binder) get(op *bound.Operator) relation {
	all := make([]Column, len(op.ReturnedTypes))
	names := map[int]string{}
	for i, t := range op.ReturnedTypes {
		all[i] = b.column(typeName(t), op.Names[i])
		names[all[i].ID] = op.Names[i]
	}
	var r relation
	if op.Function.Name() == "seq_scan" {
		table, ok := b.tables[op.FunctionData.Schema+"."+op.FunctionData.Table]
		if !ok {
			panic(refusal("a table that is no input"))
		}
		r.node = over(&Scan{Table: table, Names: names, all: all})
	} else {
		r = b.generate(op, all)
	}
	read := sqltext.Map(op.Columns, func(c bound.ColumnIndex) *Expr {
		switch {
		case len(c.Children) > 0:
			panic(refusal("a scan of part of a column"))
		case c.Index < uint64(len(all)):
			return all[c.Index].Ref()
		}
		// DuckDB reads the row id of a table of which it needs no column.
		return null(BigInt)
	})
	if len(read) == 0 {
		read = Refs(all[:1])
	}
	r.scope = append(slots(op.TableIndex, b.compute(&r, read)), r.scope...)
	return r
}

// generate returns the rows of a table function. Their scope has the columns of its input that go along with them.
func (b *binder) generate(op *bound.Operator, gives []Column) relation {
	name, closing := op.Function.Name(), ")"
	if op.Ordinality == "WITH_ORDINALITY" {
		closing += " WITH ORDINALITY"
	}
	if len(op.NamedParameters) > 0 {
		panic(refusal("named arguments of %s", name))
	}
	call := func(args []*Expr) *Expr { return enclose("", "", sqltext.Name(name)+"(", ", ", closing, args...) }
	if len(op.Children) == 0 {
		query := fmt.Sprintf("SELECT * FROM %s AS t(%s)", call(sqltext.Map(op.Parameters, constant)).SQL(), sqltext.List(Names(gives)))
		return relation{node: over(&Values{Rows: -1, query: query, all: gives})}
	}
	r := b.relation(op.Children[0])
	args := Refs(r.columns()[:len(r.scope)-len(op.ProjectedInput)])
	expand := &Expand{function: call(args), gives: gives}
	switch {
	case len(gives) > 1:
	case name == "unnest":
		expand = &Expand{lists: assign(gives, args)}
	case name == "range" || name == "generate_series":
		expand = &Expand{lists: assign(gives, []*Expr{call(args)})}
	}
	return relation{node: over(expand, r.node), scope: sqltext.Map(op.ProjectedInput, func(i int) slot { return r.scope[i] }), disordered: r.ordered()}
}

// values reads VALUES, the one row of a SELECT without FROM, or no rows.
func (b *binder) values(op *bound.Operator) relation {
	rows := [][]*Expr{{null("INTEGER")}}
	switch op.Type {
	case "LOGICAL_EMPTY_RESULT":
		rows[0] = sqltext.Map(op.EmptyTypes, func(t bound.Type) *Expr { return null(typeName(t)) })
	case "LOGICAL_EXPRESSION_GET":
		if op.Children[0].Type != "LOGICAL_DUMMY_SCAN" {
			return b.dependentValues(op)
		}
		rows = sqltext.Map(decode[[][]*bound.Expression](op.Expressions), func(row []*bound.Expression) []*Expr { return b.exprs(row, nil) })
	}
	v := &Values{Rows: len(rows), all: sqltext.Map(rows[0], func(e *Expr) Column { return b.column(e.Type, "a constant") })}
	tuples := sqltext.Map(rows, func(row []*Expr) string { return "(" + sqltext.List(Spell(row)) + ")" })
	v.query = fmt.Sprintf("SELECT * FROM (VALUES %s) AS t(%s)", sqltext.List(tuples), sqltext.List(Names(v.all)))
	scope := slots(op.TableIndex, v.all)
	for i, binding := range op.EmptyBindings {
		scope[i].binding = binding
	}
	if op.Type == "LOGICAL_EMPTY_RESULT" {
		v.Rows, v.query = 0, v.query+" WHERE FALSE"
	}
	return relation{node: over(v), scope: scope}
}

// dependentValues reads VALUES that are computed for each row of an input.
func (b *binder) dependentValues(op *bound.Operator) relation {
	r := b.relation(op.Children[0])
	rows := sqltext.Map(decode[[][]*bound.Expression](op.Expressions), func(row []*bound.Expression) []*Expr { return b.exprs(row, r.scope) })
	lists := make([]Item, len(rows[0]))
	for i, first := range rows[0] {
		list := enclose(first.Type+"[]", "", "list_value(", ", ", ")", sqltext.Map(rows, func(row []*Expr) *Expr { return row[i] })...)
		lists[i] = Item{Column: b.column(first.Type, "a value"), Value: list}
	}
	return relation{node: over(&Expand{lists: lists}, r.node), scope: slots(op.TableIndex, columnsOf(lists))}
}

// define prepares a CTE. One that is read once takes the place of its reference.
func (b *binder) define(op *bound.Operator) {
	uses := op.Children[1].Uses(op.TableIndex)
	if uses == 0 {
		return
	}
	r := b.relation(op.Children[0])
	if b.ctes[op.TableIndex] = func() relation { return r }; uses > 1 {
		b.ctes[op.TableIndex] = b.reader(share(r.node), r.columns(), r.ordered())
	}
}

// reader returns a function that gives some columns of a node under new names each time.
func (b *binder) reader(n Node, columns []Column, disordered bool) func() relation {
	return func() relation {
		own := b.copies(columns)
		return relation{node: renamed(n, own, Refs(columns)), scope: slots(0, own), disordered: disordered}
	}
}

func (b *binder) recursion(op *bound.Operator) relation {
	if len(op.KeyTargets) > 0 {
		panic(refusal("a recursive CTE with USING KEY"))
	}
	first := b.relation(op.Children[0])
	n := &Recursion{all: b.copies(first.columns()), duplicates: op.UnionAll}
	b.ctes[op.TableIndex] = b.reader(over(&Values{Rows: -1, query: "SELECT * FROM " + n.name(), all: n.all}), n.all, false)
	step := b.relation(op.Children[1])
	over(n, renamed(first.node, n.all, Refs(first.columns())), renamed(step.node, n.all, Refs(step.columns())))
	return relation{node: n, scope: slots(op.TableIndex, n.all), disordered: true}
}

// unite returns UNION ALL of nodes, each of which supplies some values.
func (n *numbering) unite(nodes []Node, values [][]*Expr) (Node, []Column) {
	columns := sqltext.Map(values[0], func(value *Expr) Column { return n.item(value).Column })
	return uniteAs(columns, nodes, values), columns
}

func uniteAs(columns []Column, nodes []Node, values [][]*Expr) Node {
	inputs := make([]Node, len(nodes))
	for i, node := range nodes {
		inputs[i] = renamed(node, columns, values[i])
	}
	return over(&Union{all: columns}, inputs...)
}

// setOperation reads UNION ALL as it is, and EXCEPT and INTERSECT as a count of each row on either side.
func (b *binder) setOperation(op *bound.Operator) relation {
	sides := sqltext.Map(op.Children, b.relation)
	nodes := sqltext.Map(sides, func(r relation) Node { return r.node })
	values := sqltext.Map(sides, func(r relation) []*Expr { return Refs(r.columns()) })
	if op.Type == "LOGICAL_UNION" && op.All {
		union, columns := b.unite(nodes, values)
		return relation{node: union, scope: slots(op.TableIndex, columns), disordered: slices.ContainsFunc(sides, relation.ordered)}
	}
	if op.Type == "LOGICAL_UNION" || len(sides) != 2 {
		panic(refusal("a set operation of this form"))
	}
	union, columns := b.unite(nodes, [][]*Expr{append(values[0], truth(true)), append(values[1], truth(false))})
	isLeft := columns[len(columns)-1].Ref()
	count := func(side *Expr) Call {
		return Call{Column: b.column(BigInt, "a count"), Function: "count_star", Filter: side}
	}
	left, right := count(isLeft), count(compose(Boolean, opNot, "(NOT ?)", isLeft))
	counts := &Aggregate{Keys: columns[:len(columns)-1], Calls: []Call{left, right}}
	shown := slices.Clone(counts.Keys)
	for i, key := range shown {
		if !Exact(key.Type) {
			// Of values that compare equal, the result has one of the left side's.
			shown[i] = b.column(key.Type, key.Label)
			counts.Calls = append(counts.Calls, Call{Column: shown[i], Function: "first", Args: []*Expr{key.Ref()}, Filter: isLeft})
		}
	}
	copies := compose(BigInt, "", "least(?, ?)", left.Ref(), right.Ref())
	switch {
	case op.Type == "LOGICAL_EXCEPT" && op.All:
		copies = compose(BigInt, "", "(? - ?)", left.Ref(), right.Ref())
	case op.Type == "LOGICAL_EXCEPT":
		copies = compose(BigInt, "", "(1 - ?)", right.Ref())
	}
	node := filtered(over(counts, union), []*Expr{compare(copies, ">", integer(0))})
	if op.All {
		node = over(&Expand{lists: []Item{b.item(compose(BigInt, "", "range(?)", copies))}}, node)
	}
	return relation{node: node, scope: slots(op.TableIndex, shown)}
}
