package plan

import (
	"fmt"
	"maps"
	"slices"

	"github.com/atlas/atlas/internal/base/sqltext"
)

// Lineage is one way in which the values of a row of some table, the origin, reach the rows of a relation.
// Each row that they reach agrees with the origin on Copies.
type Lineage struct {
	// Derived holds the columns that may be computed from the origin's values, or equal them.
	Derived map[string]bool
	// Copies gives the origin's name for those columns that equal one of its own.
	Copies map[string]string
}

// Origin is the lineage of a table's own columns.
func Origin(columns []string) Lineage {
	l := Opaque(columns)
	for _, name := range columns {
		l.Copies[name] = name
	}
	return l
}

// Opaque is the lineage of columns that may be computed from the origin in any way.
func Opaque(columns []string) Lineage {
	l := Lineage{Derived: map[string]bool{}, Copies: map[string]string{}}
	for _, name := range columns {
		l.Derived[name] = true
	}
	return l
}

// Select gives the lineage of the columns to, each of which equals the one at its place in from.
func (l Lineage) Select(from, to []string) Lineage {
	selected := Opaque(nil)
	for i := range from {
		selected.assign(to[i], l, from[i])
	}
	return selected
}

// CopiesOf returns a column that equals each of the origin's, and reports whether all have one.
func (l Lineage) CopiesOf(originals []string) (columns []string, _ bool) {
	copied := slices.Sorted(maps.Keys(l.Copies))
	for _, name := range originals {
		at := slices.IndexFunc(copied, func(column string) bool { return l.Copies[column] == name })
		if at < 0 {
			return nil, false
		}
		columns = append(columns, copied[at])
	}
	return columns, true
}

func (l Lineage) assign(name string, other Lineage, source string) {
	if other.Derived[source] {
		l.Derived[name] = true
	}
	if original, ok := other.Copies[source]; ok {
		l.Copies[name] = original
	}
}

func (l Lineage) clone() Lineage { return Lineage{maps.Clone(l.Derived), maps.Clone(l.Copies)} }

func (l Lineage) feeds(values ...*Expr) bool {
	return slices.ContainsFunc(values, func(e *Expr) bool {
		return e.has(func(part *Expr) bool { return part.Column != nil && l.Derived[part.Column.Name()] })
	})
}

// DistinctLineages drops repetitions, and those that reach no column.
func DistinctLineages(lineages []Lineage) []Lineage {
	seen := map[string]bool{}
	return slices.DeleteFunc(lineages, func(l Lineage) bool {
		text := fmt.Sprintf("%#v", l)
		repeated := seen[text]
		seen[text] = true
		return repeated || len(l.Derived) == 0
	})
}

// Lineages follows those of some tables, by the tables' names, to the result, whose columns have the given names.
func (p *Plan) Lineages(of map[string][]Lineage, names []string) []Lineage {
	known := map[Node][]Lineage{}
	var follow func(n Node) []Lineage
	follow = func(n Node) []Lineage {
		if found, ok := known[n]; ok {
			return found
		}
		var found []Lineage
		own := Names(n.Columns())
		if scan, ok := n.(*Scan); ok {
			stored := sqltext.Map(scan.out, func(c Column) string { return scan.Names[c.ID] })
			found = sqltext.Map(of[scan.Table], func(l Lineage) Lineage { return l.Select(stored, own) })
		}
		for side, in := range n.Inputs() {
			for _, l := range follow(in) {
				for _, next := range through(n, side, l.clone()) {
					found = append(found, next.Select(own, own))
				}
			}
		}
		known[n] = DistinctLineages(found)
		return known[n]
	}
	return DistinctLineages(sqltext.Map(follow(p.Root), func(l Lineage) Lineage { return l.Select(Names(p.Columns), names) }))
}

// through returns what becomes of the lineage of one of a node's inputs, which it may change.
func through(n Node, side int, l Lineage) []Lineage {
	switch n := n.(type) {
	case *Project:
		for _, item := range n.Items {
			if source := item.Value.Source(); source != nil {
				l.assign(item.Name(), l, source.Name())
			} else if l.feeds(item.Value) {
				l.Derived[item.Name()] = true
			}
		}
	case *Expand:
		if l.feeds(n.narrow(nil)...) {
			maps.Copy(l.Derived, Opaque(Names(slices.Concat(columnsOf(n.lists), n.gives))).Derived)
		}
	case *Join:
		l.equate(n.Conditions)
	case *Lookup:
		if side == 1 && !n.GivesRight() {
			return nil
		}
		if side == 1 {
			l.equate(n.Conditions)
		}
	case *Aggregate:
		l.call(n.Calls, l)
	case *Window:
		// The other rows of its partition get values of the origin too.
		partition := l.Select(Names(n.Keys), Names(n.Keys))
		if keys := len(partition.Derived); partition.call(n.Calls, l) > keys {
			return []Lineage{l, partition}
		}
	case *Recursion:
		return []Lineage{Opaque(Names(n.Columns()))}
	}
	return []Lineage{l}
}

// call adds the calls that take values of an input, except to count them, and returns how many columns are then derived.
func (l Lineage) call(calls []Call, input Lineage) int {
	for _, c := range calls {
		if c.Function != "count" && input.feeds(c.Args...) {
			l.Derived[c.Name()] = true
		}
	}
	return len(l.Derived)
}

// equate adds the columns that some conditions make equal to a copy.
func (l Lineage) equate(conditions []*Expr) {
	for known := -1; known < len(l.Copies); {
		known = len(l.Copies)
		for _, c := range conditions {
			for i := 0; i < 2 && (c.op == opEqual || c.op == opNotDistinct); i++ {
				from, to := c.args[i].Source(), c.args[1-i].Source()
				if from != nil && to != nil && l.Copies[from.Name()] != "" && l.Copies[to.Name()] == "" {
					l.assign(to.Name(), l, from.Name())
				}
			}
		}
	}
}
