package validate

import (
	"context"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/block/step"
)

func (t *task) Plan(ctx context.Context, env *step.Env, schemas map[string]schema.Schema) (step.Plan, error) {
	out, err := env.PlanOutput(ctx, t.goal(t.Into), len(t.judge.Reads()))
	if err != nil {
		return step.Plan{}, err
	}
	f := step.Plan{Next: &out.Decision, Reason: step.Unchecked}
	if !step.Known(schemas, t.judge.Reads()) {
		return f, nil
	}
	plan, err := t.judge.query.Analyze(ctx, env, schemas)
	if err != nil {
		return f, err
	}
	t.judge.query.Describe(plan, nil, &f)
	if why := plan.OrderDependence(); why != "" {
		f.Strategy, f.Reason, f.ByInput = step.Reconcile, why+" in a check depends on the order of rows", nil
	}
	columns := schemas[t.From].Bare()
	w, err := out.Writer(columns)
	if err == nil {
		f.Outputs = map[string]schema.Schema{t.Into.Name: w.Columns(), t.Quarantine.Name: quarantineColumns(columns)}
	}
	return f, err
}
