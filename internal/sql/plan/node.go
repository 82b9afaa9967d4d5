package plan

import (
	"fmt"
	"slices"

	"github.com/atlas/atlas/internal/base/sqltext"
)

// Node is a relational operator. Several nodes may read the same one.
type Node interface {
	Inputs() []Node
	// Columns are those that the node gives.
	Columns() []Column
	// SQL spells the node, given a query for each input.
	SQL(inputs ...string) string

	links() *base
	// offers returns every column that the node can give.
	offers() []Column
	// narrow drops what the wanted columns do not need, and returns what the node reads besides them.
	narrow(wanted Set) []*Expr
}

// Linear is a node that treats each row of its first input by itself.
type Linear interface {
	Node
	// Carry is SQL for a first input with more columns, which go along with each row.
	Carry(carried []string, inputs ...string) string
}

type base struct {
	in  []Node
	out []Column
}

func (b *base) Inputs() []Node    { return b.in }
func (b *base) Columns() []Column { return b.out }
func (b *base) links() *base      { return b }

// over gives a node its inputs, and all the columns that it can give.
func over[N Node](n N, inputs ...Node) N {
	n.links().in = inputs
	n.links().out = n.offers()
	return n
}

// Select spells a SELECT from a query. SQL has none without columns.
func Select(items []string, from string) string {
	return fmt.Sprintf("SELECT %s FROM (%s) AS t", SelectList(items), from)
}

// SelectList spells the items of a SELECT.
func SelectList(items []string) string {
	if len(items) == 0 {
		return "TRUE AS present"
	}
	return sqltext.List(items)
}

// listed returns the select list of the node's columns, some of which are computed.
func (b *base) listed(computed map[int]string, carried []string) []string {
	return append(sqltext.Map(b.out, func(c Column) string {
		if value, ok := computed[c.ID]; ok {
			return value + " AS " + c.Name()
		}
		return c.Name()
	}), carried...)
}

// Scan reads a table, or the clock.
type Scan struct {
	base
	Table string
	// Names has the name in the table of each column.
	Names map[int]string
	all   []Column
}

func (s *Scan) offers() []Column { return s.all }
func (*Scan) narrow(Set) []*Expr { return nil }

// SQL takes a query for the table's rows.
func (s *Scan) SQL(inputs ...string) string { return s.Carry(nil, inputs...) }

// Carry implements Linear.
func (s *Scan) Carry(carried []string, inputs ...string) string {
	return Select(append(sqltext.Map(s.out, func(c Column) string { return "t." + sqltext.Name(s.Names[c.ID]) + " AS " + c.Name() }), carried...), inputs[0])
}

// Values gives the same rows always.
type Values struct {
	base
	// Rows is how many, or -1 if that is not known.
	Rows  int
	query string
	all   []Column
}

func (v *Values) offers() []Column { return v.all }
func (*Values) narrow(Set) []*Expr { return nil }

// SQL implements Node.
func (v *Values) SQL(...string) string { return Select(Names(v.out), v.query) }

// Item is a computed column.
type Item struct {
	Column
	Value *Expr
}

// Project adds computed columns to each row.
type Project struct {
	base
	Items []Item
	// closed is set if the input's own columns are not passed on.
	closed bool
}

func columnsOf(items []Item) []Column {
	return sqltext.Map(items, func(i Item) Column { return i.Column })
}

func computed(items []Item) map[int]string {
	values := map[int]string{}
	for _, item := range items {
		values[item.ID] = item.Value.SQL()
	}
	return values
}

func (p *Project) offers() []Column {
	if p.closed {
		return columnsOf(p.Items)
	}
	return slices.Concat(p.in[0].Columns(), columnsOf(p.Items))
}

func (p *Project) narrow(wanted Set) []*Expr {
	p.Items = slices.DeleteFunc(p.Items, func(i Item) bool { return !wanted[i.ID] })
	return sqltext.Map(p.Items, func(i Item) *Expr { return i.Value })
}

// Definitions returns the expression of each computed column.
func (p *Project) Definitions() map[int]*Expr {
	values := map[int]*Expr{}
	for _, item := range p.Items {
		values[item.ID] = item.Value
	}
	return values
}

// SQL implements Node.
func (p *Project) SQL(inputs ...string) string { return p.Carry(nil, inputs...) }

// Carry implements Linear.
func (p *Project) Carry(carried []string, inputs ...string) string {
	return Select(p.listed(computed(p.Items), carried), inputs[0])
}

// Filter keeps the rows that meet all its conditions.
type Filter struct {
	base
	Conditions []*Expr
}

func filtered(n Node, conditions []*Expr) Node {
	if len(conditions) == 0 {
		return n
	}
	return over(&Filter{Conditions: conditions}, n)
}

func (f *Filter) offers() []Column   { return f.in[0].Columns() }
func (f *Filter) narrow(Set) []*Expr { return f.Conditions }

// SQL implements Node.
func (f *Filter) SQL(inputs ...string) string { return f.Carry(nil, inputs...) }

// Carry implements Linear.
func (f *Filter) Carry(carried []string, inputs ...string) string {
	return Select(f.listed(nil, carried), inputs[0]) + " WHERE " + All(f.Conditions)
}

// Expand repeats each row for the elements of some lists, or for the rows of a table function.
type Expand struct {
	base
	// lists are unnested side by side.
	lists []Item
	// function, if set, gives the columns in gives.
	function *Expr
	gives    []Column
}

func (e *Expand) offers() []Column {
	return slices.Concat(e.in[0].Columns(), columnsOf(e.lists), e.gives)
}

func (e *Expand) narrow(Set) []*Expr {
	if e.function != nil {
		return []*Expr{e.function}
	}
	return sqltext.Map(e.lists, func(i Item) *Expr { return i.Value })
}

// SQL implements Node.
func (e *Expand) SQL(inputs ...string) string { return e.Carry(nil, inputs...) }

// Carry implements Linear.
func (e *Expand) Carry(carried []string, inputs ...string) string {
	if e.function != nil {
		return fmt.Sprintf("%s, %s AS f(%s)", Select(e.listed(nil, carried), inputs[0]), e.function.SQL(), sqltext.List(Names(e.gives)))
	}
	elements := sqltext.Map(e.lists, func(i Item) string { return "unnest(" + i.Value.SQL() + ") AS " + i.Name() })
	return Select(e.listed(nil, carried), Select(append(elements, "t.*"), inputs[0]))
}

// Union is UNION ALL of inputs that all have its columns.
type Union struct {
	base
	all []Column
}

func (u *Union) offers() []Column { return u.all }

func (u *Union) narrow(wanted Set) []*Expr {
	u.all = wanted.Among(u.all)
	return nil
}

// SQL implements Node.
func (u *Union) SQL(inputs ...string) string {
	return sqltext.UnionAll(sqltext.Map(inputs, func(rows string) string { return Select(Names(u.out), rows) })...)
}

// Shared marks a node that several others read, so that no reader's conditions are moved into it.
type Shared struct {
	base
	all []Column
}

func share(n Node) Node { return over(&Shared{all: n.Columns()}, n) }

func (s *Shared) offers() []Column { return s.all }

func (s *Shared) narrow(wanted Set) []*Expr {
	s.all = wanted.Among(s.all)
	return nil
}

// SQL implements Node.
func (s *Shared) SQL(inputs ...string) string { return Select(Names(s.out), inputs[0]) }
