package step

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/atlas/atlas/internal/block/position"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/table"
	"github.com/atlas/atlas/pipeline"
)

// Verdict is the outcome of a comparison.
type Verdict string

// The verdicts.
const (
	Equal     Verdict = "equal"
	Different Verdict = "different"
	// Unverified means that there was nothing to compare with.
	Unverified Verdict = "unverified"
)

// Finding is how one output or replica compares with what it should hold.
type Finding struct {
	Target  string  `json:"target"`
	Verdict Verdict `json:"verdict"`
	Reason  string  `json:"reason,omitempty"`
	table.Comparison
}

// OrUnverified turns a *Fallback from comparing a target into its finding.
func OrUnverified(target string, f Finding, err error) (Finding, error) {
	if reason, ok := FallbackReason(err); ok {
		return Finding{Target: target, Verdict: Unverified, Reason: reason}, nil
	}
	return f, err
}

// Compared returns the finding for a comparison.
func Compared(target string, c table.Comparison) Finding {
	if c.Missing+c.Extra > 0 {
		return Finding{Target: target, Verdict: Different, Comparison: c}
	}
	return Finding{Target: target, Verdict: Equal, Comparison: c}
}

// Pin makes the tables at the given versions the inputs. It returns a *Fallback if one can no longer be had.
func (e *Env) Pin(ctx context.Context, versions map[string]position.Input) error {
	e.Inputs = nil
	for _, name := range slices.Sorted(maps.Keys(versions)) {
		log, err := e.Lake.Table(ctx, name)
		if err != nil {
			return err
		}
		read := versions[name]
		snap, err := log.At(ctx, read.Version)
		if delta.IsGone(err) || err == nil && position.Hash(snap.Metadata.ID) != read.ID {
			return Fallbackf("version %d of %s, which it was built from, is gone", read.Version, name)
		}
		if err != nil {
			return fmt.Errorf("table %s: %w", name, err)
		}
		e.Largest = max(e.Largest, Size(snap))
		e.Inputs = append(e.Inputs, &Input{Ref: RefOf(name, log, snap), Table: e.Open(name, log), Snapshot: snap})
	}
	return nil
}

// Built finds an output that has a position, or returns a *Fallback.
func (e *Env) Built(ctx context.Context, decl pipeline.Table) (*Output, error) {
	out, err := e.Find(ctx, decl)
	if err == nil && out.Stored == nil {
		return nil, Fallbackf("the pipeline has not written it yet")
	}
	return out, err
}

// ErrRedefined says that an output cannot be verified against the block as it is now.
var ErrRedefined = Fallbackf("it was built by another definition of the block")

// VerifyTable pins the inputs to an output's position, and compares its rows with those that expected
// returns for the writer. expected may return a *Fallback to say why it cannot.
func (e *Env) VerifyTable(ctx context.Context, goal Goal, tolerance float64, expected Full) (f Finding, err error) {
	name := goal.Table.Name
	defer func() { f, err = OrUnverified(name, f, err) }()
	out, err := e.Built(ctx, goal.Table)
	switch {
	case err != nil:
		return f, err
	case !out.BuiltBy(ctx, goal):
		return f, ErrRedefined
	case goal.Volatile != "":
		return f, &Fallback{Reason: goal.Volatile}
	case goal.Clock.Reason != "" && out.Stored.Clock == 0:
		return f, &Fallback{Reason: goal.Clock.Reason}
	case out.Stored.Clock != 0:
		e.Now = time.UnixMicro(out.Stored.Clock)
	}
	if err := e.Pin(ctx, out.Stored.Inputs); err != nil {
		return f, err
	}
	w, rows, err := expected(ctx, e, out)
	if err != nil {
		return f, err
	}
	if why := w.Rebuilds(); why != "" {
		return Finding{Target: name, Verdict: Different, Reason: "its columns are not the block's: " + why}, nil
	}
	stored, err := w.Stored(ctx)
	if err != nil {
		return f, err
	}
	comparison, err := e.Compare(ctx, w.Columns(), rows, stored, tolerance)
	return Compared(name, comparison), err
}
