package transform

import (
	"context"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/sql/incremental"
)

// Plan does not call the function.
func (t goTask) Plan(ctx context.Context, env *step.Env, schemas map[string]schema.Schema) (step.Plan, error) {
	out, err := env.PlanOutput(ctx, t.goal(), 1)
	if err != nil {
		return step.Plan{}, err
	}
	p := step.Plan{Next: &out.Decision, Strategy: string(incremental.Rows), Reason: "the Go function runs on the changed rows"}
	if len(t.GroupBy) > 0 {
		p.Strategy, p.Reason = string(incremental.Keys), "the Go function runs on the groups that have a changed row"
	}
	if schemas[t.From] == nil {
		p.Reason = step.Unchecked
		return p, nil
	}
	_, w, err := t.bind(env, schemas[t.From], out)
	if err == nil {
		p.Outputs = map[string]schema.Schema{t.Into.Name: w.Columns()}
	}
	return p, err
}

func (t goTask) Verify(ctx context.Context, env *step.Env, tolerance float64) ([]step.Finding, error) {
	finding, err := env.VerifyTable(ctx, t.goal(), tolerance, t.whole)
	return []step.Finding{finding}, err
}
