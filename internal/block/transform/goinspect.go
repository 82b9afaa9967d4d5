package transform

import (
	"context"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/sql/incremental"
	"github.com/atlas/atlas/internal/table"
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
	var w *table.Writer
	finding, err := env.VerifyTable(ctx, t.goal(), tolerance, func(ctx context.Context, env *step.Env, out *step.Output) (_ *table.Writer, rows string, err error) {
		w, rows, err = t.whole(ctx, env, out)
		return w, rows, err
	})
	if err == nil && finding.Verdict == step.Equal {
		finding, err = t.checkStamps(ctx, env, finding, w)
	}
	return []step.Finding{finding}, err
}

func (t goTask) checkStamps(ctx context.Context, env *step.Env, finding step.Finding, w *table.Writer) (step.Finding, error) {
	stamps, err := w.Columns().Select(t.Stamps)
	if err != nil || len(stamps) == 0 {
		return finding, err
	}
	stored, err := w.Stored(ctx)
	if err != nil {
		return finding, err
	}
	return env.CheckDated(ctx, finding, stored, stamps, "change the block's Version, and the next run stamps every group anew")
}
