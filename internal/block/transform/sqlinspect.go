package transform

import (
	"cmp"
	"context"
	"strings"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/sql/incremental"
	"github.com/atlas/atlas/internal/sql/plan"
	"github.com/atlas/atlas/internal/table"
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
	}
	err = t.describe(ctx, env, out, schemas, &p)
	return p, err
}

// describe fills in a plan's strategies and columns. It fails if the block demands to be incremental and is not.
func (t sqlTask) describe(ctx context.Context, env *step.Env, out *step.Output, schemas map[string]schema.Schema, p *step.Plan) error {
	if why := t.runsWhole(env); why != "" {
		p.Strategy, p.Reason = step.Reconcile, why
	}
	w, err := t.inspect(ctx, env, out, schemas, p)
	if w != nil {
		p.Outputs = map[string]schema.Schema{t.into.Name: w.Columns()}
	}
	if err == nil && t.incremental && p.Strategy == step.Reconcile {
		return fault.Usage.Errorf("it must be incremental, but a change would reconcile: %s; change the query, or unset Incremental", p.Reason)
	}
	return err
}

// inspect returns the output's writer, if its columns can be known.
func (t sqlTask) inspect(ctx context.Context, env *step.Env, out *step.Output, schemas map[string]schema.Schema, p *step.Plan) (*table.Writer, error) {
	if t.runsNative(env) {
		if err := t.query.DefineEmpty(ctx, env, schemas); err != nil {
			return nil, err
		}
		w, rows, err := t.wholeNative(ctx, env, out)
		if err != nil {
			return nil, err
		}
		return w, env.Session.Check(ctx, rows)
	}
	plan, err := t.query.Analyze(ctx, env, schemas)
	if err != nil || !t.query.HasTree() {
		return nil, err
	}
	w, err := writerFor(out, plan.Columns)
	if err == nil {
		t.query.Describe(plan.Choose(w), p)
	}
	return w, err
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

// lineages is step.Erasure.Lineages.
func (t sqlTask) lineages(ctx context.Context, env *step.Env, of map[string][]plan.Lineage, output *delta.Snapshot) ([]plan.Lineage, error) {
	analyzed, err := t.query.Analyze(ctx, env, env.Schemas())
	if err != nil {
		return nil, err
	}
	if lineages, ok := analyzed.Lineages(of); ok {
		return lineages, nil
	}
	return step.ByName(env, of, output, nil), nil
}
