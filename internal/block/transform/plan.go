package transform

import (
	"context"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/block/step"
)

func (t sqlTask) Plan(ctx context.Context, env *step.Env, schemas map[string]schema.Schema) (step.Forecast, error) {
	out, err := env.Foresee(ctx, t.goal(), len(t.query.Tables))
	if err != nil {
		return step.Forecast{}, err
	}
	f := step.Forecast{Next: &out.Decision, Reason: step.Unchecked}
	if t.usesSpark(env) {
		return t.planOnSpark(ctx, env, out, schemas)
	}
	if !step.Known(schemas, t.query.Tables) {
		return f, nil
	}
	plan, err := t.query.Analyze(ctx, env, schemas)
	if err != nil {
		return f, err
	}
	t.query.Forecast(plan, t.into.Key, &f)
	if !t.query.HasTree() {
		return f, nil
	}
	w, err := writerFor(out, plan.Columns)
	if err == nil {
		f.Outputs = map[string]schema.Schema{t.into.Name: w.Columns()}
	}
	return f, err
}
