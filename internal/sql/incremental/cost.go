package incremental

import (
	"context"

	"github.com/atlas/atlas/internal/sql/plan"
)

// Costs are in units of reading one row of a table, which takes some tens of nanoseconds.
const (
	// statementCost is that of any query, however few its rows, and scanCost that of opening a table's files for one.
	statementCost = 60_000
	scanCost      = 60_000
	// changesCost is that of reading a table's change feed, openCost that of finding a state, and saveCost that of storing one.
	changesCost = 3 * statementCost
	openCost    = statementCost
	saveCost    = 4 * statementCost
	// compareCost is that of comparing a result with the output, and rowCompareCost what each of its rows adds.
	compareCost    = 6 * statementCost
	rowCompareCost = 6

	materializeCost = 4
	sortCost        = 4

	// tolerance is how many times costlier than the whole query a derivation must seem to be given up. The figures
	// are rough, and a run without it leaves the state stale.
	tolerance = 1.5
)

// Without statistics of values, the shares of rows are guesses.
const (
	// filteredShare is what reading a table by keys costs, of reading it whole.
	filteredShare = 0.15
	// passingShare is that of the rows that pass a condition, and bandShare of those that a moving bound crosses.
	passingShare = 0.5
	bandShare    = 0.02
	// groupRows is how many rows a group has.
	groupRows = 20
)

func groups(keys []plan.Column, rows float64) float64 {
	if len(keys) == 0 {
		return 1
	}
	return rows / groupRows
}

// Estimate is what a change costs, in no particular unit.
type Estimate struct {
	Derived, Whole float64
}

// PrefersWhole reports whether running the query whole is clearly cheaper.
func (e Estimate) PrefersWhole() bool { return e.Derived > tolerance*e.Whole }

// Rehearse follows the operators' rules for a change to the inputs, and runs nothing. stored counts the output's rows.
// The error is an *Obstacle. The estimate is meaningless with one.
func (d *Derivation) Rehearse(inputs map[string]Input, stored int64) (Strategy, Estimate, error) {
	if d.obstacle != "" {
		return "", Estimate{}, &Obstacle{d.obstacle}
	}
	e := newEvaluation(context.Background(), nil, nil, inputs)
	if d.derive(e); e.err == nil && e.whole != "" {
		e.err = &Obstacle{e.whole}
	}
	estimate := Estimate{Derived: e.cost, Whole: compareCost + rowCompareCost*float64(stored)}
	for _, op := range d.operators {
		estimate.Whole += op.effort(e)
	}
	for table, in := range inputs {
		if in.Changed > 0 && table != Clock {
			estimate.Derived += changesCost + materializeCost*float64(in.Changed)
		}
	}
	return e.used, estimate, e.err
}
