package incremental

import (
	"fmt"
	"slices"

	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/sql/plan"
)

// Derivation is a plan with an operator for each node.
type Derivation struct {
	*Plan
	out Output
	// obstacle, if set, applies whatever has changed.
	obstacle string
	// operators come after their inputs, so the root is last.
	operators []operator
	// last, if set, is an operator whose groups can be replaced in the output, and above are those between it and the root.
	last  keyed
	above []*rowwise
}

// Choose gives each node an operator. Without an output, no operator keeps state.
func (p *Plan) Choose(out Output) *Derivation {
	d := &Derivation{Plan: p, out: out, obstacle: p.obstacle}
	if p.graph == nil {
		return d
	}
	d.operator(p.graph.Root, map[plan.Node]operator{})
	if out != nil {
		d.useOutput()
	}
	for _, op := range d.operators {
		d.giveState(op)
	}
	return d
}

func (d *Derivation) root() operator { return d.operators[len(d.operators)-1] }

func (d *Derivation) operator(n plan.Node, chosen map[plan.Node]operator) operator {
	if op, ok := chosen[n]; ok {
		return op
	}
	below := n.Inputs()
	if _, recurs := n.(*plan.Recursion); recurs {
		below = slices.DeleteFunc(plan.Walk(n), func(n plan.Node) bool {
			_, scans := n.(*plan.Scan)
			return !scans
		})
	}
	chosen[n] = d.choose(n, sqltext.Map(below, func(in plan.Node) operator { return d.operator(in, chosen) }))
	d.operators = append(d.operators, chosen[n])
	return chosen[n]
}

func (d *Derivation) choose(n plan.Node, inputs []operator) operator {
	f := newFacts(n, inputs, d.StoredName)
	switch n := n.(type) {
	case *plan.Scan:
		return &scan{facts: f, node: n}
	case *plan.Values:
		return &constant{facts: f, node: n}
	case *plan.Shared:
		return &shared{facts: f, node: n}
	case *plan.Union:
		return &union{facts: f, node: n}
	case *plan.Join:
		return &join{facts: f, node: n}
	case *plan.Lookup:
		return &lookup{facts: f, node: n}
	case *plan.Limit:
		return newTop(f, n)
	case *plan.Window:
		f.unstable = orderDependence(n)
		return &regroup{facts: f, node: n, by: n.Keys}
	case *plan.Aggregate:
		if d.out != nil && f.readsTables() {
			if a := newAccumulate(f, n); a != nil {
				return a
			}
		}
		f.unstable = orderDependence(n)
		return &regroup{facts: f, node: n, by: n.Keys}
	case *plan.Recursion:
		for _, inner := range plan.Walk(n) {
			if why := orderDependence(inner); why != "" {
				d.obstacle = "a recursive CTE depends on the order of rows in " + why
			}
		}
		return &recursion{facts: f, node: n}
	}
	return &rowwise{facts: f, node: n.(plan.Linear)}
}

// orderDependence names what may make a node give other rows for the same input, or returns "".
func orderDependence(n plan.Node) string {
	var calls []plan.Call
	switch n := n.(type) {
	case *plan.Limit:
		return "LIMIT"
	case *plan.Window:
		calls = n.Calls
	case *plan.Aggregate:
		if at := slices.IndexFunc(n.Keys, func(c plan.Column) bool { return !plan.Exact(c.Type) }); at >= 0 {
			return "grouping by a " + n.Keys[at].Type
		}
		calls = n.Calls
	}
	if at := slices.IndexFunc(calls, func(c plan.Call) bool { return !c.Repeatable() }); at >= 0 {
		return calls[at].Label
	}
	return ""
}

// outputName returns the name under which the output holds a column unchanged, or "".
func (d *Derivation) outputName(c plan.Column) string {
	for i, own := range d.graph.Columns {
		if name := d.Columns[i].Name; own.ID == c.ID && native(d.session, c) && !d.out.MergesEmpty(name) {
			return name
		}
	}
	return ""
}

// useOutput finds the last operator that groups, if the output can stand in for some of its state.
func (d *Derivation) useOutput() {
	op, onlyProjected := d.root(), true
	var above []*rowwise
	for r, ok := op.(*rowwise); ok; r, ok = op.(*rowwise) {
		_, projects := r.node.(*plan.Project)
		op, above, onlyProjected = r.inputs[0], append(above, r), onlyProjected && projects
	}
	last, ok := op.(keyed)
	if !ok || slices.Contains(sqltext.Map(last.keys(), d.outputName), "") {
		return
	}
	a, accumulates := last.(*accumulate)
	if !accumulates || a.unstable != "" {
		d.last, d.above = last, above
	} else if onlyProjected && d.OrderDependence() == "" {
		d.readTotalsFromOutput(a)
	}
}

// readTotalsFromOutput spares an aggregate its state if each of its totals is a column of the output.
func (d *Derivation) readTotalsFromOutput(a *accumulate) {
	names := sqltext.Map(a.keys(), d.outputName)
	keys := slices.Clone(names)
	for _, t := range a.totals {
		at := slices.Index(a.values, t.Name())
		if at < 0 || d.outputName(a.node.Calls[at].Column) == "" {
			return
		}
		names = append(names, d.outputName(a.node.Calls[at].Column))
	}
	items := make([]string, len(names))
	for i, c := range a.stored() {
		items[i] = "t." + sqltext.Name(names[i]) + " AS " + c.Name()
	}
	a.output = func(e *evaluation, groups []filter) (rows string) {
		var err error
		switch e.cost += scanCost + statementCost; {
		case !e.running():
		case len(groups) == 0:
			rows, err = d.out.Stored(e.ctx)
		default:
			rows, err = d.out.StoredMatching(e.ctx, keys, named(groups[0].keys, keys))
		}
		e.fail(err)
		return plan.Select(items, rows)
	}
}

// named gives a query's columns names.
func named(query string, names []string) string {
	return fmt.Sprintf("SELECT * FROM (%s) AS t(%s)", query, sqltext.Names(names))
}

func (d *Derivation) giveState(op operator) {
	f := op.about()
	switch op := op.(type) {
	case *shared:
		op.cheap = rereadable(op.inputs[0])
	case *accumulate:
		if op.output == nil {
			keep(op, "totals of each group", op.stored(), op.keys(), op.build)
			op.state.complements = op.complements
		}
	case *top:
		if d.out != nil && storable(op.stored()) {
			keep(op, fmt.Sprintf("the first %d rows", op.kept()), op.stored(), nil, op.build)
		}
	case *regroup:
		// An aggregate's result is small beside its input, and spares the operators above from reading that.
		_, aggregates := op.node.(*plan.Aggregate)
		if d.out != nil && d.last != keyed(op) && storable(f.columns) && (f.unstable != "" || aggregates && f.readsTables()) {
			keep(op, "its result", f.columns, op.by, op.build)
		}
	}
	if _, limits := op.(*top); f.state == nil && f.unstable != "" && (limits || operator(d.last) != op) {
		d.obstacle = f.unstable + " depends on the order of rows, and its result cannot be stored here"
	}
}
