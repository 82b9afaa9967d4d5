package step

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/atlas/atlas/internal/block/position"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/table"
)

// Verifier is a Task that can check its outputs.
type Verifier interface {
	// Verify computes each output again from the input versions in its position, and compares.
	// It writes nothing. env has no Inputs.
	Verify(ctx context.Context, env *Env, tolerance float64) ([]Finding, error)
}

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

// Unverifiable returns the finding for a target that cannot be compared.
func Unverifiable(target, format string, args ...any) Finding {
	return Finding{Target: target, Verdict: Unverified, Reason: fmt.Sprintf(format, args...)}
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
		if errors.Is(err, delta.ErrVersionGone) || errors.Is(err, delta.ErrFutureVersion) || errors.Is(err, delta.ErrNoTable) ||
			err == nil && position.Hash(snap.Metadata.ID) != read.ID {
			return Fallbackf("version %d of %s, which it was built from, is gone", read.Version, name)
		}
		if err != nil {
			return fmt.Errorf("table %s: %w", name, err)
		}
		e.Inputs = append(e.Inputs, &Input{Ref: RefOf(name, log, snap), Table: e.Open(name, log), Snapshot: snap})
	}
	return nil
}

// VerifyTable pins the inputs to an output's position, and compares its rows with those that expected
// returns for the writer. expected may return a *Fallback to say why it cannot.
func (e *Env) VerifyTable(ctx context.Context, goal Goal, tolerance float64, expected func(*Output) (*table.Writer, string, error)) (Finding, error) {
	name := goal.Table.Name
	out, err := e.Find(ctx, goal.Table)
	switch {
	case err != nil:
		return Finding{}, err
	case out.Stored == nil:
		return Unverifiable(name, "the pipeline has not written it yet"), nil
	case out.Stored.Definition != goal.Fingerprint():
		return Unverifiable(name, "it was built by another definition of the block"), nil
	case goal.Volatile != "":
		return Unverifiable(name, "%s", goal.Volatile), nil
	}
	var w *table.Writer
	var rows string
	if err = e.Pin(ctx, out.Stored.Inputs); err == nil {
		w, rows, err = expected(out)
	}
	if reason, ok := FallbackReason(err); ok {
		return Unverifiable(name, "%s", reason), nil
	}
	if err != nil {
		return Finding{}, err
	}
	if why := w.Rebuilds(); why != "" {
		return Finding{Target: name, Verdict: Different, Reason: "its columns are not the block's: " + why}, nil
	}
	stored, err := w.Stored(ctx)
	if err != nil {
		return Finding{}, err
	}
	comparison, err := e.Compare(ctx, w.Columns(), rows, stored, tolerance)
	return Compared(name, comparison), err
}
