package plan

import (
	"slices"

	"github.com/atlas/atlas/internal/base/sqltext"
)

// decorrelate frees the right input of a lookup from the left one, by the first way that fits each of its domains.
func decorrelate(_ *numbering, n Node) Node {
	l, ok := n.(*Lookup)
	if !ok || l.correlated == nil {
		return n
	}
	right := l.in[1]
	if d := rowWise(l, right); d != nil {
		right = transform(right, func(n Node) Node { return equate(l, n, d) })
		if len(remaining(l, right)) == 1 {
			return graft(l, right, d)
		}
	}
	right = transform(right, func(n Node) Node { return equate(l, n, nil) })
	if !liftConditions(l, &right) && len(remaining(l, right)) > 0 {
		l.in[0] = share(l.in[0])
		values := share(over(&Aggregate{Keys: distinctColumns(sqltext.Map(l.correlated, func(e *Expr) Column { return *e.Column }))}, l.in[0]))
		right = transform(right, func(n Node) Node {
			if d := l.owns(n); d != nil {
				return renamed(values, d.all, l.correlated)
			}
			return n
		})
	}
	if l.correlated, l.domains = nil, nil; l.Kind == lateral {
		return over(&Join{Conditions: l.Conditions}, l.in[0], right)
	}
	if over(l, l.in[0], right); l.Kind == Single && len(l.Equalities()) != len(l.Conditions) {
		panic(refusal("a scalar subquery of this form"))
	}
	return l
}

// owns returns the node if it is one of the lookup's domains.
func (l *Lookup) owns(n Node) *domain {
	if d, ok := n.(*domain); ok && slices.Contains(l.domains, d) {
		return d
	}
	return nil
}

func remaining(l *Lookup, root Node) []Node {
	return slices.DeleteFunc(Walk(root), func(n Node) bool { return l.owns(n) == nil })
}

// equate takes domains, other than the one to spare, out of a join that equates each of their columns with a value of its other inputs.
func equate(l *Lookup, n Node, spare *domain) Node {
	j, ok := n.(*Join)
	if !ok {
		return n
	}
	for i, in := range j.in {
		d := l.owns(in)
		if d == nil || d == spare {
			continue
		}
		others := slices.Delete(slices.Clone(j.in), i, i+1)
		pairs := Equalities(j.Conditions, SetOf(d.all...), SetOf(slices.Concat(sqltext.Map(others, Node.Columns)...)...))
		values := &Project{}
		for _, c := range d.all {
			// Of values that compare equal and yet differ, the subquery must see the outer row's.
			if at := slices.IndexFunc(pairs, func(p Pair) bool { return p.Left.Column != nil && p.Left.Column.ID == c.ID }); at >= 0 && Exact(c.Type) {
				values.Items = append(values.Items, Item{Column: c, Value: pairs[at].Right})
			}
		}
		if len(values.Items) == len(d.all) {
			return over(values, equate(l, joinOf(others, replaceAll(j.Conditions, values.Definitions())), spare))
		}
	}
	return n
}

func joinOf(inputs []Node, conditions []*Expr) Node {
	if len(inputs) == 1 {
		return filtered(inputs[0], conditions)
	}
	return over(&Join{Conditions: conditions}, inputs...)
}

// rowWise returns the domain each of whose rows a node treats by itself, in a way that suits the lookup's kind, or else nil.
// A scalar subquery must also give exactly one row for each.
func rowWise(l *Lookup, n Node) *domain {
	many := l.Kind == lateral
	if !many && l.Kind != Single {
		return nil
	}
	switch n := n.(type) {
	case *domain:
		return l.owns(n)
	case *Project:
		if !n.closed {
			return rowWise(l, n.in[0])
		}
	case *Filter, *Expand, *Join:
		for _, in := range n.Inputs() {
			if d := rowWise(l, in); many && d != nil {
				return d
			}
		}
	case *Lookup:
		if n.Kind == Mark || n.Kind == Single || n.Kind == Left && matchesOnce(n) || many && n.Kind != full {
			return rowWise(l, n.in[0])
		}
	}
	return nil
}

// matchesOnce reports whether the right input is an aggregate, each of whose keys the lookup equates with a value.
func matchesOnce(l *Lookup) bool {
	a, ok := l.in[1].(*Aggregate)
	return ok && !slices.ContainsFunc(a.Keys, func(key Column) bool {
		return !slices.ContainsFunc(l.Equalities(), func(p Pair) bool { return p.Right.Column != nil && p.Right.Column.ID == key.ID })
	})
}

// graft puts the left input itself in the place of a domain.
func graft(l *Lookup, right Node, d *domain) Node {
	rows := over(&Project{Items: assign(d.all, l.correlated)}, l.in[0])
	return filtered(transform(right, func(n Node) Node {
		if n == Node(d) {
			return rows
		}
		return n
	}), l.Conditions)
}

// liftConditions handles a right input that only joins its one domain to other rows: the conditions of that join
// become the lookup's own. It reports whether the input has that form.
func liftConditions(l *Lookup, right *Node) bool {
	domains := remaining(l, *right)
	if len(domains) != 1 || l.Kind == Single || len(l.compared) > 0 {
		return false
	}
	d := l.owns(domains[0])
	own := SetOf(d.all...)
	var projections []*Project
	n := *right
	for p, ok := n.(*Project); ok; p, ok = n.(*Project) {
		if p.closed || slices.ContainsFunc(p.Items, func(i Item) bool { return i.Value.Reads(own) || i.Value.Fallible() }) {
			return false
		}
		projections, n = append(projections, p), p.in[0]
	}
	j, ok := n.(*Join)
	if !ok || !slices.Contains(j.in, Node(d)) {
		return false
	}
	lifted, kept := partition(j.Conditions, func(c *Expr) bool { return c.Reads(own) })
	*right = joinOf(slices.DeleteFunc(slices.Clone(j.in), func(in Node) bool { return in == Node(d) }), kept)
	for _, p := range slices.Backward(projections) {
		*right = over(p, *right)
	}
	l.Conditions = conjuncts(replaceAll(slices.Concat(l.Conditions, lifted), (&Project{Items: assign(d.all, l.correlated)}).Definitions()))
	return true
}
