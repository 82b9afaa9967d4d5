package replicate

import (
	"context"

	"github.com/atlas/atlas/internal/block/position"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/sink"
)

func (t task) Verify(ctx context.Context, env *step.Env, tolerance float64) (findings []step.Finding, err error) {
	err = t.open(ctx, env, func(target sink.Target) error {
		finding, err := t.compare(ctx, env, target, tolerance)
		finding, err = step.OrUnverified(t.spec.Name, finding, err)
		findings = []step.Finding{finding}
		return err
	})
	return findings, err
}

func (t task) compare(ctx context.Context, env *step.Env, target sink.Target, tolerance float64) (step.Finding, error) {
	var none step.Finding
	if t.spec.WriteOnly {
		return none, step.Fallbackf("its rows cannot be read back")
	}
	state, err := target.State(ctx)
	at := state.Position
	switch {
	case err != nil:
		return none, err
	case at == nil || at.Table != t.from:
		return none, step.Fallbackf("it has not been loaded from %s yet", t.from)
	case !state.Exists:
		return step.Finding{Target: t.spec.Name, Verdict: step.Different, Reason: "it was dropped, emptied or altered"}, nil
	}
	if err := env.Pin(ctx, map[string]position.Input{t.from: {Version: at.Version, ID: position.Hash(at.TableID)}}); err != nil {
		return none, err
	}
	in, path := env.Input(t.from), env.NewPath()+".parquet"
	columns := in.Snapshot.Schema.Bare()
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
	expected, err := in.Rows(ctx)
	if err != nil {
		return none, err
	}
	comparison, err := env.Compare(ctx, columns, expected, found, tolerance)
	return step.Compared(t.spec.Name, comparison), err
}
