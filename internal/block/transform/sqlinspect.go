package transform

import (
	"cmp"
	"context"
	"strings"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/sql/incremental"
)

func (t sqlTask) Plan(ctx context.Context, env *step.Env, schemas map[string]schema.Schema) (step.Plan, error) {
	out, err := env.PlanOutput(ctx, t.goal(), len(t.query.Tables))
	if err != nil {
		return step.Plan{}, err
	}
	p := step.Plan{Next: &out.Decision, Reason: step.Unchecked, Warnings: step.TieWarnings(t.ties(env))}
	switch {
	case t.Spec().NeedsCluster && !env.Session.Traits().Remote:
		return step.Plan{}, engine.ErrNeedsCluster
	case !step.Known(schemas, t.query.Tables):
		return p, nil
	case t.runsNative(env):
		p.Strategy, p.Reason = step.Reconcile, nativeRunsWhole
		if err := t.query.DefineEmpty(ctx, env, schemas); err != nil {
			return p, err
		}
		w, rows, err := t.wholeNative(ctx, env, out)
		if err != nil {
			return p, err
		}
		p.Outputs = map[string]schema.Schema{t.into.Name: w.Columns()}
		return p, env.Session.Check(ctx, rows)
	}
	plan, err := t.query.Analyze(ctx, env, schemas)
	if err != nil {
		return p, err
	}
	t.query.Describe(plan, t.into.Key, &p)
	if !t.query.HasTree() {
		return p, nil
	}
	w, err := writerFor(out, plan.Columns)
	if err == nil {
		p.Outputs = map[string]schema.Schema{t.into.Name: w.Columns()}
	}
	return p, err
}

// ties names the parts that choose among equal rows, in the statement that this engine runs.
func (t sqlTask) ties(env *step.Env) []string {
	if t.runsNative(env) {
		return incremental.TiesInText(t.native)
	}
	return t.query.Ties()
}

func (t sqlTask) Verify(ctx context.Context, env *step.Env, tolerance float64) ([]step.Finding, error) {
	finding, err := env.VerifyTable(ctx, t.goal(), tolerance, t.whole)
	if err == nil && finding.Verdict == step.Different && finding.Reason == "" {
		why := strings.Join(t.ties(env), ", ")
		if !t.runsNative(env) {
			if plan, err := t.query.Analyze(ctx, env, env.Schemas()); err == nil {
				why = cmp.Or(plan.OrderDependence(), why)
			}
		}
		if why != "" {
			finding.Reason = why + " depends on the order of rows, so this may be only another choice among ties"
		}
	}
	return []step.Finding{finding}, err
}
