package history

import (
	"context"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/table"
)

func (t task) Plan(ctx context.Context, env *step.Env, schemas map[string]schema.Schema) (step.Plan, error) {
	p := step.Plan{Strategy: strategy, Reason: "each version of the input ends the states that it removes and begins those that it adds"}
	var inputKey []string
	in := env.Input(t.From)
	if in != nil {
		inputKey = table.Key(in.Snapshot)
	}
	if schemas[t.From] == nil || in == nil && len(t.Key) == 0 {
		out, err := env.PlanOutput(ctx, step.Goal{Table: t.Into}, 1)
		if err == nil {
			p.Reason, p.Next = step.Unchecked, &out.Decision
		}
		return p, err
	}
	l, err := t.layoutOf(schemas[t.From], inputKey)
	if err != nil {
		return p, err
	}
	out, err := env.PlanOutput(ctx, l.goal, 1)
	if err != nil {
		return p, err
	}
	r, err := l.begin(env, in, out, out.Base == nil)
	if err == nil {
		p.Next, p.Outputs = &out.Decision, map[string]schema.Schema{t.Into.Name: r.w.Columns()}
	}
	return p, err
}

// Verify compares the present states with the input. The past has nothing to be compared with.
func (t task) Verify(ctx context.Context, env *step.Env, tolerance float64) ([]step.Finding, error) {
	finding, err := t.compare(ctx, env, tolerance)
	finding, err = step.OrUnverified(t.Into.Name, finding, err)
	return []step.Finding{finding}, err
}

func (t task) compare(ctx context.Context, env *step.Env, tolerance float64) (none step.Finding, err error) {
	out, err := env.Built(ctx, t.Into)
	if err != nil {
		return none, err
	}
	if err := env.Pin(ctx, out.Stored.Inputs); err != nil {
		return none, err
	}
	in := env.Input(t.From)
	if in == nil {
		return none, step.ErrRedefined
	}
	l, err := t.layoutOf(in.Snapshot.Schema, table.Key(in.Snapshot))
	if err != nil || !out.BuiltBy(ctx, l.goal) {
		return none, step.ErrRedefined
	}
	if out, err = env.Find(ctx, l.goal.Table); err != nil {
		return none, err
	}
	r, err := l.begin(env, in, out, false)
	if err != nil {
		return none, err
	}
	present, err := r.present(ctx)
	if err != nil {
		return none, err
	}
	stored, err := r.w.Stored(ctx)
	if err != nil {
		return none, err
	}
	comparison, err := env.Compare(ctx, r.w.Columns().Without(validity.Names()...), present, sqltext.Project(sqltext.Where(stored, validTo+" IS NULL"), r.state), tolerance)
	if err != nil {
		return none, err
	}
	finding := step.Compared(t.Into.Name, comparison)
	finding.Reason = "only the present states were compared"
	return env.CheckDated(ctx, finding, stored, validity,
		"set the times from the input's log, as docs/operations.md shows, or erase the history with --batch --allow-shrink "+t.Into.Name)
}
