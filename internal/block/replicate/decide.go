package replicate

import (
	"context"
	"fmt"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/block/position"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/sink"
)

// ownLake is how a target inside the lake names it, so that the two can be moved together.
const ownLake = "."

// decide reads the target's position, and chooses what to load.
func (t task) decide(ctx context.Context, env *step.Env, target sink.Target) (*run, error) {
	in := env.Input(t.from)
	state, err := target.State(ctx)
	if err == nil {
		err = keepUp(ctx, in, state.Position)
	}
	if err != nil {
		return nil, err
	}
	key, err := t.keyOf(in)
	if err != nil {
		return nil, err
	}
	next := sink.Position{
		Lake: env.Lake.URI(), Table: t.from, TableID: in.Ref.ID, Version: in.Ref.Version,
		Definition: definition(t.from, key),
	}
	if target.InLake() {
		next.Lake = ownLake
	} else if at := state.Position; at != nil && env.Lake.Is(at.Lake) {
		next.Lake = at.Lake
	}
	if next.Stamp, err = in.Stamp(ctx, in.Ref.Version); err != nil {
		return nil, err
	}
	r := &run{env: env, input: in, exists: state.Exists, load: sink.Load{Schema: in.Snapshot.Schema.Bare(), Key: key, From: state.Position, To: next}}
	r.counter, _ = target.(sink.Counter)
	situation := position.Situation{
		Batch: env.Options.Batch, Definition: next.Definition, Inputs: env.Refs(), Marks: env.Marks, Adoptable: state.Exists && len(key) > 0,
	}
	stored := state.Position
	if stored != nil {
		foreign, ahead := stored.Lake != next.Lake, stored.TableID == next.TableID && stored.Version > next.Version
		var rewound bool
		if ahead {
			if rewound, err = in.Lacks(ctx, stored.Version); err != nil {
				return nil, err
			}
		}
		switch {
		case env.Options.Takeover && (foreign || rewound):
			r.Decision = position.Decision{Action: position.Reconcile, Reason: "taking the target over"}
			return r, nil
		case foreign:
			return nil, fault.Usage.Errorf("%s was loaded from the lake %s, not from %s: point the run at another target, or replace its rows with --takeover",
				t.spec.Name, stored.Lake, env.Lake.URI())
		case rewound:
			return nil, fault.Overtaken.Errorf("%s holds version %d of %s, which the lake does not have: if the lake was restored "+
				"to an earlier state, replace the target's rows with --takeover", t.spec.Name, stored.Version, t.from)
		case ahead:
			return nil, fault.Overtaken.Errorf("overtaken: %s already holds version %d of %s, and this run is pinned to version %d; run again",
				t.spec.Name, stored.Version, t.from, next.Version)
		}
		situation.Stored = &position.Position{
			Definition: stored.Definition,
			Inputs:     map[string]position.Input{stored.Table: {Version: stored.Version, ID: position.Hash(stored.TableID)}},
		}
		if situation.Stored, _, err = step.RenameInputs(ctx, env.Lake, situation.Stored, env.Reads); err != nil {
			return nil, err
		}
		if _, same := situation.Stored.Inputs[t.from]; same && stored.Definition == definition(stored.Table, key) {
			situation.Stored.Definition = next.Definition
		}
		if situation.Stale, err = staleness(ctx, in, state, next); err != nil {
			return nil, err
		}
	}
	r.Decision, err = position.Decide(situation)
	return r, err
}

func definition(table string, key []string) int64 {
	return position.Hash(append([]string{table}, key...)...)
}

// staleness says why a target does not hold what its position claims, or returns "".
func staleness(ctx context.Context, in *step.Input, state sink.State, next sink.Position) (string, error) {
	if !state.Exists && (state.Resumes == nil || !state.Resumes(next)) {
		return "the target was dropped, altered or left half loaded", nil
	}
	if state.Position.TableID != in.Ref.ID {
		return "", nil
	}
	stamp, err := in.Stamp(ctx, state.Position.Version)
	if stamp != "" && state.Position.Stamp != "" && stamp != state.Position.Stamp {
		return fmt.Sprintf("the target holds another version %d of %s than the lake does", state.Position.Version, in.Ref.Name), err
	}
	return "", err
}
