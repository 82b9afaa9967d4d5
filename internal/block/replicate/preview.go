package replicate

import (
	"context"

	"github.com/atlas/atlas/internal/block/position"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/sink"
	"github.com/atlas/atlas/internal/table"
)

// preview counts what a target that holds the table as it was would receive. It does not open the target.
func (t task) preview(ctx context.Context, env *step.Env) error {
	in := env.Input(t.from)
	key, err := t.keyOf(in)
	if err != nil {
		return err
	}
	r := &run{env: env, input: in, load: sink.Load{Schema: in.Snapshot.Schema.Bare(), Key: key}}
	r.Decision = position.Decision{Action: position.Reconcile, Reason: "the table is new"}
	var rows int64
	if since, ok := env.Preview.Since[t.from]; ok {
		old, err := in.Table.Log.At(ctx, since)
		if err != nil {
			return err
		}
		if rows, err = in.Table.Count(ctx, old); err != nil {
			return err
		}
		r.Decision = position.Decision{Action: position.Advance, Since: env.Preview.Since}
		if len(t.key) == 0 && position.Hash(table.Key(old)...) != position.Hash(key...) {
			r.Decision = position.Decision{Action: position.Reconcile, Reason: "the key changed"}
		}
	}
	if _, err := r.stage(ctx); err != nil {
		return err
	}
	counts := env.Result.Counts
	loss := step.Loss{Before: rows, After: rows + counts.Inserted - counts.Deleted, Removed: counts.Deleted}
	if r.load.Replace {
		loss.After, loss.Removed = counts.Inserted, rows-counts.Inserted
	}
	_, err = step.OptionalGuard(t.maxLoss, t.from).Check(env, t.spec.Name, t.from, loss)
	return err
}
