package step

import (
	"context"
	"slices"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/sql/incremental"
	"github.com/atlas/atlas/internal/table"
)

// Inputs are what a query reads, by name.
type Inputs map[string]incremental.Input

// Changed reports whether a row of any has.
func (inputs Inputs) Changed() bool {
	for _, in := range inputs {
		if in.Changed > 0 {
			return true
		}
	}
	return false
}

// manyRows is how many a query's inputs have for a small change to be worth deriving, as a rule.
const manyRows = 1_000_000

func (inputs Inputs) size() (rows int64) {
	for _, in := range inputs {
		rows += in.Size
	}
	return rows
}

// Span says where a query's result stands.
type Span struct {
	// Since holds the version of each input that the result reflects.
	Since map[string]int64
	// Clock is the zero value unless the query reads the clock.
	Clock incremental.Input
	// Stored counts the result's rows, or guesses.
	Stored int64
}

// Size counts a snapshot's rows, or guesses where its log has no counts.
func Size(snap *delta.Snapshot) int64 {
	const bytesPerRow = 32
	rows, known := snap.Rows(snap.Files)
	for i := 0; !known && i < len(snap.Files); i++ {
		rows += snap.Files[i].Size / bytesPerRow
	}
	return rows
}

// Changes reads every input's changes. It returns a *Fallback if they are not to be had.
func (q Query) Changes(ctx context.Context, env *Env, span Span) (Inputs, error) {
	inputs := Inputs{incremental.Clock: span.Clock}
	for _, in := range env.Inputs {
		interval, err := in.Since(ctx, span.Since[in.Ref.Name], false)
		if err != nil {
			return nil, err
		}
		inputs[in.Ref.Name] = q.input(env, interval)
	}
	return inputs, nil
}

func (q Query) input(env *Env, span Interval) incremental.Input {
	s, d := span.Snapshot.Schema, span.Changes
	d.Removed.SQL, d.Added.SQL = q.present(env, s, d.Removed.SQL), q.present(env, s, d.Added.SQL)
	in := incremental.Input{Size: Size(span.Snapshot), Changed: d.Rows(), Removed: d.Removed.SQL, Added: d.Added.SQL}
	in.Rows = func(ctx context.Context, old bool, columns []string, restrictions []table.Restriction) (string, error) {
		snap := span.Snapshot
		if old {
			snap = span.Old
		}
		read := snap.Schema.Only(columns...)
		if len(read) == 0 {
			read = snap.Schema[:1]
		}
		rows, err := span.Table.Select(ctx, snap, read, restrictions...)
		return q.present(env, read, rows), err
	}
	return in
}

// logged is Changes from the logs alone. It counts one changed row for an input that may have any.
func logged(ctx context.Context, env *Env, span Span) Inputs {
	inputs := Inputs{incremental.Clock: span.Clock}
	for _, in := range env.Inputs {
		counts := incremental.Input{Size: Size(in.Snapshot)}
		if since := span.Since[in.Ref.Name]; since < in.Ref.Version {
			// Reading the changes meets the same error, and says what it means.
			commits, _ := in.Table.Log.Commits(ctx, since+1, in.Ref.Version)
			if slices.ContainsFunc(commits, delta.Commit.ChangesData) {
				counts.Changed = 1
			}
		}
		inputs[in.Ref.Name] = counts
	}
	return inputs
}

// Prepare chooses between deriving the result's change and running the query whole, and runs neither. It returns the inputs'
// changes and the way to use them, which is nil if no row has changed. The error is a *Fallback where the query is to run whole.
func (q Query) Prepare(ctx context.Context, env *Env, span Span, output func(*incremental.Plan) (incremental.Output, error)) (*incremental.Derivation, Inputs, error) {
	mode := env.Getenv("ATLAS_DERIVE")
	if mode != "" && mode != "auto" && mode != "always" {
		return nil, nil, fault.Usage.Errorf("ATLAS_DERIVE is %q: set it to always or auto, or unset it", mode)
	}
	const cheaper = "running the query whole is estimated to be cheaper than deriving this change"
	var d *incremental.Derivation
	least := logged(ctx, env, span)
	analyze := func() (*incremental.Plan, error) { return q.Analyze(ctx, env, env.Schemas()) }
	choose := func() error {
		if d != nil {
			return nil
		}
		plan, err := analyze()
		if err != nil {
			return err
		}
		out, err := output(plan)
		if err == nil {
			d = plan.Choose(out)
		}
		return err
	}
	if least.Changed() && (mode == "always" || least.size() > manyRows) {
		analyze = table.Ahead(env.Workspace, 0, analyze)
	} else if least.Changed() {
		// Where even the least change is not worth deriving, this one need not be read.
		if err := choose(); err != nil {
			return nil, nil, err
		}
		if _, estimate, obstacle := d.Rehearse(least, span.Stored); obstacle == nil && estimate.PrefersWhole() {
			return nil, nil, Fallbackf(cheaper)
		}
	}
	inputs, err := q.Changes(ctx, env, span)
	if err != nil || !inputs.Changed() {
		return nil, nil, err
	}
	if err := choose(); err != nil {
		return nil, nil, err
	}
	_, estimate, err := d.Rehearse(inputs, span.Stored)
	if err == nil && mode != "always" && estimate.PrefersWhole() {
		err = Fallbackf(cheaper)
	}
	return d, inputs, OrFallback(ctx, err)
}

// Derived records how a change was derived. One that read a changed table whole is no incremental run.
func Derived(change incremental.Change, reason string) (strategy, why string) {
	if change.Whole != "" {
		return Reconcile, change.Whole
	}
	return string(change.Strategy), reason
}
