package transform

import (
	"context"

	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/table"
)

func (t sqlTask) Verify(ctx context.Context, env *step.Env, tolerance float64) ([]step.Finding, error) {
	finding, err := env.VerifyTable(ctx, t.goal(), tolerance, func(out *step.Output) (*table.Writer, string, error) {
		return t.whole(ctx, env, out)
	})
	if err == nil && finding.Verdict == step.Different && finding.Reason == "" && !t.usesSpark(env) {
		if plan, err := t.query.Analyze(ctx, env, env.Schemas()); err == nil && plan.OrderDependence() != "" {
			finding.Reason = plan.OrderDependence() + " depends on the order of rows, so this may be only another choice among ties"
		}
	}
	return []step.Finding{finding}, err
}
