package transform

import (
	"context"
	"errors"
	"time"

	"github.com/atlas/atlas/internal/block/state"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/sql/incremental"
	"github.com/atlas/atlas/internal/table"
)

// advancing is one attempt to move a query's output by the changes of its inputs.
type advancing struct {
	sqlTask
	env *step.Env
	out *step.Output
	w   *table.Writer
	// state is set once the change is prepared, if there is state to go with it.
	state   *state.Store
	updates []incremental.Update
}

func (a *advancing) advance(ctx context.Context, env *step.Env, out *step.Output) (*table.Pending, error) {
	a.env, a.out = env, out
	pending, err := a.prepare(ctx)
	if err != nil {
		a.state = nil
	}
	return pending, step.OrFallback(ctx, err)
}

func (a *advancing) span() step.Span {
	span := step.Span{Since: a.out.Since, Stored: step.Size(a.out.Base)}
	if a.out.Next.Clock != 0 {
		span.Clock = incremental.ClockInput(time.UnixMicro(a.out.Stored.Clock), time.UnixMicro(a.out.Next.Clock))
	}
	return span
}

func (a *advancing) findState(ctx context.Context) {
	a.state = state.Find(ctx, a.env.Workspace, a.env.Lake.State(a.env.Folder.Pipeline, a.into.Name), a.out.Base.Metadata.ID, a.out.Recorded)
}

func (a *advancing) prepare(ctx context.Context) (*table.Pending, error) {
	d, inputs, err := a.choose(ctx)
	if err != nil {
		return nil, err
	}
	if d == nil {
		a.env.Chose(step.Unchanged, step.NoRowChanged)
		a.findState(ctx)
		return a.out.Nothing(ctx)
	}
	if len(d.States()) == 0 {
		return a.derive(ctx, d, inputs)
	}
	a.findState(ctx)
	a.state.Only(d.States())
	pending, err := a.derive(ctx, d, inputs)
	// Damage can show as any error. One that is not the state's comes again.
	if _, obstacle := errors.AsType[*incremental.Obstacle](err); err != nil && !obstacle && ctx.Err() == nil && a.state.Discard() {
		return a.derive(ctx, d, inputs)
	}
	return pending, err
}

// choose returns no derivation if no row has changed.
func (a *advancing) choose(ctx context.Context) (*incremental.Derivation, step.Inputs, error) {
	if why := a.runsWhole(a.env); why != "" {
		inputs, err := a.query.Changes(ctx, a.env, a.span())
		if inputs.Changed() {
			err = &step.Fallback{Reason: why}
		}
		return nil, nil, err
	}
	return a.query.Prepare(ctx, a.env, a.span(), func(plan *incremental.Plan) (_ incremental.Output, err error) {
		if a.w, err = writerFor(a.out, plan.Columns); err != nil {
			return nil, err
		}
		return a.w, a.out.SameColumns(a.w)
	})
}

func (a *advancing) derive(ctx context.Context, d *incremental.Derivation, inputs step.Inputs) (*table.Pending, error) {
	change, err := d.Derive(ctx, inputs, a.state)
	if err != nil {
		return nil, err
	}
	pending, err := a.apply(ctx, change, d.Columns)
	if err != nil {
		return nil, err
	}
	a.env.Chose(step.Derived(change, a.out.Reason))
	a.env.Result.Keys, a.updates = change.Recomputed, change.State
	if change.Built && !a.env.OnCopy() {
		a.env.Result.Note("its state was built, which reads the inputs once; later runs read only what a change needs")
	}
	return pending, nil
}

func (a *advancing) apply(ctx context.Context, change incremental.Change, columns []engine.Column) (*table.Pending, error) {
	switch w := a.w; {
	case change.Weighted != "":
		return w.ApplyWeighted(ctx, w.Conform(change.Weighted, columns, engine.Weight))
	case change.KeyColumns != nil:
		return w.Replace(ctx, change.KeyColumns, change.Keys, w.Conform(change.Rows, columns))
	case change.Rows != "":
		return w.Reconcile(ctx, w.Conform(change.Rows, columns), false)
	default:
		return w.Nothing(ctx)
	}
}

// saveState follows the output's commit. The rows are safe whatever happens to it.
func (a *advancing) saveState(ctx context.Context) {
	if a.state == nil || a.env.OnCopy() {
		return
	}
	if err := a.state.Save(ctx, a.updates, a.out.Next); err != nil {
		a.env.Result.Note("its state was not saved, so the next change builds it again: %v", err)
	}
}
