package incremental

import (
	"context"
	"slices"
)

// Operator describes one for people. It is part of the JSON output of `atlas plan`.
type Operator struct {
	Name string `json:"name"`
	// Strategy is how it handles a change to all the tables below it. A table has none.
	Strategy Strategy `json:"strategy,omitempty"`
	// State says what it stores.
	State  string `json:"state,omitempty"`
	Reason string `json:"reason,omitempty"`
	// Repeated is set, and the inputs are left out, where the operator has been shown before.
	Repeated bool       `json:"repeated,omitempty"`
	Inputs   []Operator `json:"inputs,omitempty"`
}

// Lookup is a read of a table by the values of some columns.
type Lookup struct {
	Table   string
	Columns []string
}

// allChanged begins a rehearsal of a change to every table.
func (d *Derivation) allChanged() *evaluation {
	inputs := map[string]Input{}
	for _, table := range d.root().about().tables {
		inputs[table] = Input{Changed: 1}
	}
	return newEvaluation(context.Background(), nil, nil, inputs)
}

// Lookups returns those that deriving a change makes as a rule, each once.
func (d *Derivation) Lookups() (found []Lookup) {
	if d.obstacle != "" || d.graph == nil {
		return nil
	}
	e := d.allChanged()
	d.derive(e)
	for _, l := range e.lookups {
		if !slices.ContainsFunc(found, func(other Lookup) bool { return other.Table == l.Table && slices.Equal(other.Columns, l.Columns) }) {
			found = append(found, l)
		}
	}
	return found
}

// Tree returns the operators, without projections. It returns nil if the query has none.
func (d *Derivation) Tree() *Operator {
	if d.graph == nil {
		return nil
	}
	e := d.allChanged()
	var shown []operator
	var show func(op operator) Operator
	show = func(op operator) Operator {
		f := op.about()
		name, reason := op.describe()
		switch {
		case name == "":
			return show(f.inputs[0])
		case len(f.inputs) == 0:
			return Operator{Name: name, Reason: reason}
		case slices.Contains(shown, op):
			return Operator{Name: name, Repeated: true}
		}
		shown = append(shown, op)
		o := Operator{Name: name, Strategy: op.strategy(e), Reason: reason}
		if a, accumulates := op.(*accumulate); f.state != nil {
			o.State = f.state.holds
		} else if op == operator(d.last) || accumulates && a.output != nil {
			o.State = "none but the output"
		}
		for _, in := range f.inputs {
			o.Inputs = append(o.Inputs, show(in))
		}
		return o
	}
	return new(show(d.root()))
}
