package plan

import (
	"slices"

	"github.com/atlas/atlas/internal/base/sqltext"
)

// pushConditions moves each condition as near to the tables as it can go, and merges inner joins.
func pushConditions(_ *numbering, p *Plan) Node { return pusher{}.push(p.Root, nil) }

// pusher holds the shared nodes that it has been through.
type pusher map[Node]bool

// conjuncts splits conditions at AND, also where every side of an OR has the same part.
func conjuncts(conditions []*Expr) (parts []*Expr) {
	for _, c := range connect(opAnd, conditions).operands(opAnd) {
		sides := sqltext.Map(c.operands(opOr), func(side *Expr) []*Expr { return side.operands(opAnd) })
		if len(sides) == 1 {
			if trivial := c.op == opNotDistinct && c.args[0].SQL() == c.args[1].SQL(); !trivial && c.SQL() != truth(true).SQL() {
				parts = append(parts, c)
			}
			continue
		}
		common := Spell(sides[0])
		for _, side := range sides[1:] {
			own := Spell(side)
			common = slices.DeleteFunc(common, func(text string) bool { return !slices.Contains(own, text) })
		}
		isCommon := func(e *Expr) bool { return slices.Contains(common, e.SQL()) }
		shared, _ := partition(sides[0], isCommon)
		parts = append(append(parts, shared...), connect(opOr, sqltext.Map(sides, func(side []*Expr) *Expr {
			return connect(opAnd, slices.DeleteFunc(side, isCommon))
		})))
	}
	return parts
}

func partition(conditions []*Expr, match func(*Expr) bool) (matching, others []*Expr) {
	for _, c := range conditions {
		if match(c) {
			matching = append(matching, c)
		} else {
			others = append(others, c)
		}
	}
	return matching, others
}

// within splits off the conditions that read only some columns.
func within(conditions []*Expr, columns []Column) (inside, others []*Expr) {
	set := SetOf(columns...)
	return partition(conditions, func(c *Expr) bool { return c.Within(set) })
}

// exactColumns are the keys on which a condition treats all rows of a group alike.
func exactColumns(keys []Column) []Column {
	return slices.DeleteFunc(slices.Clone(keys), func(c Column) bool { return !Exact(c.Type) })
}

// push returns the node with the conditions applied.
func (p pusher) push(n Node, conditions []*Expr) Node {
	conditions = conjuncts(conditions)
	var below []*Expr
	switch n := n.(type) {
	case *Filter:
		// The filter may be what keeps a conversion from failing.
		fallible, safe := partition(conditions, (*Expr).Fallible)
		return filtered(p.push(n.in[0], slices.Concat(n.Conditions, safe)), fallible)
	case *Project:
		below, conditions = replaceAll(conditions, n.Definitions()), nil
	case *Union:
		return over(n, sqltext.Map(n.in, func(in Node) Node { return p.push(in, conditions) })...)
	case *Join:
		return p.join(n, conditions)
	case *Lookup:
		return p.lookup(n, conditions)
	case *Expand:
		below, conditions = within(conditions, n.in[0].Columns())
	case *Aggregate:
		if len(n.Keys) > 0 {
			below, conditions = within(conditions, exactColumns(n.Keys))
		}
	case *Window:
		below, conditions = within(conditions, exactColumns(n.Keys))
		fallible, safe := partition(conditions, (*Expr).Fallible)
		n.Qualify, conditions = slices.Concat(n.Qualify, safe), fallible
	case *Shared:
		if p[n] {
			return filtered(n, conditions)
		}
		p[n] = true
	}
	return filtered(over(n, sqltext.Map(n.Inputs(), func(in Node) Node { return p.push(in, below) })...), conditions)
}

func (p pusher) join(j *Join, conditions []*Expr) Node {
	var inputs []Node
	var gather func(Node)
	gather = func(n Node) {
		switch n := n.(type) {
		case *Join:
			conditions = slices.Concat(conditions, n.Conditions)
			for _, in := range n.in {
				gather(in)
			}
			return
		case *Filter:
			if _, joins := n.in[0].(*Join); joins {
				conditions = slices.Concat(conditions, n.Conditions)
				gather(n.in[0])
				return
			}
		}
		inputs = append(inputs, n)
	}
	gather(j)
	conditions = conjuncts(conditions)
	for i, in := range inputs {
		// A domain stays bare, for the rules that replace it.
		if _, isDomain := in.(*domain); !isDomain {
			var own []*Expr
			own, conditions = within(conditions, in.Columns())
			inputs[i] = p.push(in, own)
		}
	}
	return over(&Join{Conditions: conditions}, inputs...)
}

func (p pusher) lookup(l *Lookup, conditions []*Expr) Node {
	if l.Kind == Mark {
		for i, c := range conditions {
			negated := c.op == opNot && len(l.compared) == 0
			if negated {
				c = c.args[0]
			}
			if c.Column == nil || c.Column.ID != l.mark.ID {
				continue
			}
			if l.Kind, l.Conditions, l.compared = Semi, slices.Concat(l.Conditions, l.compared), nil; negated {
				l.Kind = Anti
			}
			known := over(&Project{Items: []Item{{Column: l.mark, Value: truth(!negated)}}}, over(l, l.in...))
			return p.push(known, slices.Delete(slices.Clone(conditions), i, i+1))
		}
	}
	var left, right []*Expr
	if l.Kind != full {
		left, conditions = within(conditions, l.in[0].Columns())
	}
	if l.Kind == Left || l.Kind == Semi || l.Kind == Anti {
		right, l.Conditions = within(conjuncts(l.Conditions), l.in[1].Columns())
	}
	return filtered(over(l, p.push(l.in[0], left), p.push(l.in[1], right)), conditions)
}
