package plan

import (
	"fmt"
	"maps"
	"slices"

	"github.com/atlas/atlas/internal/base/sqltext"
)

// Aggregate gives a row for each group. Without keys it gives exactly one.
type Aggregate struct {
	base
	// Keys are columns of the input.
	Keys  []Column
	Calls []Call
}

func columnsOfCalls(calls []Call) []Column {
	return sqltext.Map(calls, func(c Call) Column { return c.Column })
}

func narrowCalls(calls *[]Call, wanted Set) (reads []*Expr) {
	*calls = slices.DeleteFunc(slices.Clone(*calls), func(c Call) bool { return !wanted[c.ID] })
	for _, c := range *calls {
		reads = append(reads, c.reads()...)
	}
	return reads
}

// distinctColumns drops repetitions.
func distinctColumns(columns []Column) []Column {
	seen := Set{}
	return slices.DeleteFunc(slices.Clone(columns), func(c Column) bool {
		repeated := seen[c.ID]
		seen[c.ID] = true
		return repeated
	})
}

func (a *Aggregate) offers() []Column { return slices.Concat(a.Keys, columnsOfCalls(a.Calls)) }

func (a *Aggregate) narrow(wanted Set) []*Expr {
	wanted.Add(Refs(a.Keys)...)
	return narrowCalls(&a.Calls, wanted)
}

// SQL implements Node.
func (a *Aggregate) SQL(inputs ...string) string {
	items := append(Names(a.Keys), sqltext.Map(a.Calls, func(c Call) string { return c.sql() + " AS " + c.Name() })...)
	if len(items) == 0 {
		items = []string{"count(*) >= 0 AS present"}
	}
	return Select(items, inputs[0]) + GroupBy(Names(a.Keys))
}

// GroupBy spells a clause, or returns "" for no keys.
func GroupBy(keys []string) string {
	if len(keys) == 0 {
		return ""
	}
	return " GROUP BY " + sqltext.List(keys)
}

// Window adds the results of window functions that share their partitions, and then keeps some rows.
type Window struct {
	base
	// Keys are columns of the input.
	Keys    []Column
	Calls   []Call
	Qualify []*Expr
}

func (w *Window) offers() []Column { return slices.Concat(w.in[0].Columns(), columnsOfCalls(w.Calls)) }

func (w *Window) narrow(wanted Set) []*Expr {
	reads := narrowCalls(&w.Calls, maps.Clone(wanted).Add(w.Qualify...))
	if len(w.Calls) > 0 {
		wanted.Add(Refs(w.Keys)...)
	}
	return append(reads, w.Qualify...)
}

// SQL implements Node.
func (w *Window) SQL(inputs ...string) string {
	calls := sqltext.Map(w.Calls, func(c Call) string {
		window := partitionBy(Refs(w.Keys)) + OrderBy(c.Over)
		if c.Frame != nil {
			window += " " + c.Frame.SQL()
		}
		return fmt.Sprintf("%s OVER (%s) AS %s", c.sql(), window, c.Name())
	})
	return Select(Names(w.out), Select(append(calls, "t.*"), inputs[0])) + " WHERE " + All(w.Qualify)
}

func partitionBy(keys []*Expr) string {
	if len(keys) == 0 {
		return ""
	}
	return "PARTITION BY " + sqltext.List(Spell(keys))
}

// Limit gives the first rows of an order, which may have no keys.
type Limit struct {
	base
	Order         []Order
	Count, Offset int64
}

func (l *Limit) offers() []Column   { return l.in[0].Columns() }
func (l *Limit) narrow(Set) []*Expr { return valuesOf(l.Order) }

// SQL implements Node.
func (l *Limit) SQL(inputs ...string) string {
	return fmt.Sprintf("%s%s LIMIT %d OFFSET %d", Select(Names(l.out), inputs[0]), OrderBy(l.Order), l.Count, l.Offset)
}

// Recursion is a recursive CTE. Its inputs are the first rows and the step, which both have its columns.
type Recursion struct {
	base
	all        []Column
	duplicates bool
}

func (r *Recursion) offers() []Column { return r.all }

func (r *Recursion) narrow(wanted Set) []*Expr {
	wanted.Add(Refs(r.all)...)
	return nil
}

func (r *Recursion) name() string { return "recursion_" + r.all[0].Name() }

// SQL implements Node.
func (r *Recursion) SQL(inputs ...string) string {
	union := "UNION"
	if r.duplicates {
		union = "UNION ALL"
	}
	return Select(Names(r.out), fmt.Sprintf("WITH RECURSIVE %[1]s AS (%[2]s %[3]s %[4]s) SELECT * FROM %[1]s",
		r.name(), Select(Names(r.all), inputs[0]), union, Select(Names(r.all), inputs[1])))
}

// One reports whether a node gives exactly one row.
func One(n Node) bool {
	switch n := n.(type) {
	case *Aggregate:
		return len(n.Keys) == 0
	case *Values:
		return n.Rows == 1
	case *Project, *Shared, *Join:
		j, joins := n.(*Join)
		return (!joins || len(j.Conditions) == 0) && !slices.ContainsFunc(n.Inputs(), func(in Node) bool { return !One(in) })
	}
	return false
}
