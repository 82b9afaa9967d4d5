package replicate

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/block/position"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/sink"
	"github.com/atlas/atlas/internal/table"
)

// What the block does without writing: planning, verifying and probing.

// Plan does not connect to the target, so that it needs no secret.
func (t task) Plan(_ context.Context, env *step.Env, schemas map[string]schema.Schema) (step.Plan, error) {
	if columns := schemas[t.from]; columns != nil {
		if _, err := columns.Select(t.key); err != nil {
			return step.Plan{}, fault.Usage.Errorf("the key of %s: %w", t.from, err)
		}
	}
	if in := env.Input(t.from); in != nil && len(t.key)+len(table.Key(in.Snapshot)) == 0 {
		return step.Plan{Strategy: replace, Reason: t.from + " has no key"}, nil
	}
	return step.Plan{Strategy: upsert, Reason: "changed rows are upserted and deleted by key"}, nil
}

func (t task) Verify(ctx context.Context, env *step.Env, tolerance float64) (findings []step.Finding, err error) {
	err = t.open(ctx, env, func(target sink.Target) error {
		finding, err := t.compare(ctx, env, target, tolerance)
		finding, err = step.OrUnverified(t.spec.Name, finding, err)
		findings = []step.Finding{finding}
		return err
	})
	if errors.Is(err, errBranch) {
		return nil, nil
	}
	return findings, err
}

func (t task) compare(ctx context.Context, env *step.Env, target sink.Target, tolerance float64) (step.Finding, error) {
	var none step.Finding
	if t.spec.WriteOnly {
		return none, step.Fallbackf("its rows cannot be read back")
	}
	names, err := env.Lake.Names(ctx)
	if err != nil {
		return none, err
	}
	state, err := target.State(ctx)
	at := state.Position
	switch {
	case err != nil:
		return none, err
	case at == nil || at.Table != t.from && !slices.Contains(names.Past(t.from), at.Table):
		return none, step.Fallbackf("it has not been loaded from %s yet", t.from)
	case !state.Exists:
		return step.Finding{Target: t.spec.Name, Verdict: step.Different, Reason: "it was dropped, emptied or altered"}, nil
	}
	if err := env.Pin(ctx, map[string]position.Input{t.from: {Version: at.Version, ID: position.Hash(at.TableID)}}); err != nil {
		return none, err
	}
	columns, expected, err := asStored(ctx, env, env.Input(t.from), target)
	if err != nil {
		return none, err
	}
	path := env.NewPath() + ".parquet"
	exported, err := target.Export(ctx, columns, path)
	if err != nil {
		return none, err
	}
	if exported == nil || *exported != *at {
		return none, step.Fallbackf("a run loaded it while it was being read")
	}
	found, err := env.ScanLocal(ctx, columns, path)
	if err != nil {
		return none, err
	}
	comparison, err := env.Compare(ctx, columns, expected, found, tolerance)
	return step.Compared(t.spec.Name, comparison), err
}

func (t task) probe(ctx context.Context, env *step.Env) (found string, err error) {
	err = t.open(ctx, env, func(target sink.Target) error {
		if err := target.Ping(ctx); err != nil {
			return fmt.Errorf("%s: %w", target.Host(), err)
		}
		state, err := target.State(ctx)
		if err != nil {
			return err
		}
		switch at := state.Position; {
		case at == nil && state.Exists:
			found = "exists without a position, so the first run takes it over"
		case at == nil:
			found = "has not been loaded yet"
		case target.InLake() && at.Lake != ownLake, !target.InLake() && !env.Lake.Is(at.Lake):
			return fmt.Errorf("%s belongs to the lake %s, not to %s: point it at another target, or replace its rows with run --takeover",
				target.Host(), at.Lake, env.Lake.URI())
		case !state.Exists:
			found = "belongs to this lake, and will be loaded again"
		default:
			found = fmt.Sprintf("belongs to this lake, at version %d of %s", at.Version, at.Table)
		}
		found = target.Host() + " " + found
		return nil
	})
	if errors.Is(err, errBranch) {
		return err.Error(), nil
	}
	return found, err
}

// asStored returns a table's columns and rows in the types in which the target holds them.
func asStored(ctx context.Context, env *step.Env, in *step.Input, target sink.Target) (schema.Schema, string, error) {
	columns := in.Snapshot.Schema.Bare()
	rows, err := in.Rows(ctx)
	converter, converts := target.(sink.Converter)
	if err != nil || !converts {
		return columns, rows, err
	}
	path := env.NewPath() + ".parquet"
	stored, err := converter.Convert(ctx, columns, func() ([]string, error) { return env.Spool(ctx, rows, columns) }, path)
	if err != nil || stored == nil {
		return columns, rows, err
	}
	rows, err = env.ScanLocal(ctx, stored, path)
	return stored, rows, err
}
