package step

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/block/position"
	"github.com/atlas/atlas/internal/sql/incremental"
)

// Plan is what a task would do.
type Plan struct {
	// Strategy is how it handles a change, and Reason why.
	Strategy, Reason string
	// ByInput has the strategy for a change to one input alone, where that is another.
	ByInput map[string]string
	// Operators is the root of a query's operators, or nil.
	Operators *incremental.Operator
	// Lookups are those that it makes in its inputs, and Suggestions say how they could read less.
	Lookups     []incremental.Lookup
	Suggestions []string
	// Warnings say what may surprise the block's author.
	Warnings []string
	// Next is the decision for the inputs as they are now, or nil if the task cannot tell.
	Next *position.Decision
	// Outputs has the columns of the outputs, where they can be known.
	Outputs map[string]schema.Schema
}

// Unchecked is the reason of a plan for which an input's columns are not known.
const Unchecked = "not checked: the columns of an input are not known before the first run"

// PlanOutput returns the decision that Output would come to, and the output. The task reads so many tables.
func (e *Env) PlanOutput(ctx context.Context, goal Goal, reads int) (*Output, error) {
	if len(e.Inputs) == reads {
		return e.Output(ctx, goal)
	}
	out, err := e.Find(ctx, goal.Table)
	if err == nil {
		out.Decision = position.Decision{Action: position.Reconcile, Reason: "first run"}
	}
	return out, err
}

// Known reports whether the columns of all the tables are.
func Known(schemas map[string]schema.Schema, tables []string) bool {
	return !slices.ContainsFunc(tables, func(name string) bool { return schemas[name] == nil })
}

// TieWarnings warns of the parts of a statement that choose among equal rows, if there are any.
func TieWarnings(ties []string) []string {
	if len(ties) > 0 {
		return []string{"its rows depend on ties in " + strings.Join(ties, ", ") + ": unless the order ends with a unique key, two runs may choose differently"}
	}
	return nil
}

// Describe fills in the operators and the strategies of an analysed statement.
func (q Query) Describe(d *incremental.Derivation, p *Plan) {
	if q.Volatile != "" {
		p.Strategy, p.Reason = Reconcile, q.Volatile+", so it runs whole every time"
		return
	}
	method := func(changed ...string) (string, string) {
		inputs := Inputs{}
		for _, name := range append(changed, incremental.Clock) {
			inputs[name] = incremental.Input{Changed: 1}
		}
		strategy, _, err := d.Rehearse(inputs, 0)
		if err != nil {
			return Reconcile, err.Error()
		}
		return string(strategy), strategy.Explain()
	}
	p.Strategy, p.Reason = method(slices.Clone(q.Tables)...)
	p.Operators, p.Lookups, p.ByInput = d.Tree(), d.Lookups(), map[string]string{}
	for _, name := range q.Tables {
		p.ByInput[name], _ = method(name)
	}
	maps.DeleteFunc(p.ByInput, func(_, strategy string) bool { return strategy == p.Strategy })
}
