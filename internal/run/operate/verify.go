package operate

import (
	"context"
	"fmt"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/table"
)

// Verification is what `atlas verify --json` prints.
type Verification struct {
	Findings []Finding `json:"findings"`
	Warnings []string  `json:"warnings,omitempty"`
}

// Finding is how an output or a replica of a pipeline compares with what it should hold.
type Finding struct {
	Pipeline string `json:"pipeline"`
	step.Finding
}

// Err is an error if any finding is a difference.
func (v Verification) Err() error {
	different := 0
	for _, f := range v.Findings {
		if f.Verdict == step.Different {
			different++
		}
	}
	if different == 0 {
		return nil
	}
	return fault.Rejected.Errorf("%d of %d tables and replicas do not hold the rows that they should; a run with --batch rebuilds them", different, len(v.Findings))
}

// Verify computes the outputs of the named pipelines, or all, again and compares. It writes nothing to the lake.
func Verify(ctx context.Context, r *run.Runner, names []string, o schedule.Options, tolerance float64) (Verification, error) {
	v := Verification{Findings: []Finding{}}
	if err := table.CheckTolerance(tolerance); err != nil {
		return v, err
	}
	pipelines, err := r.Graph.Select(names)
	if err != nil {
		return v, err
	}
	if _, err := r.Engines(o); err != nil {
		return v, err
	}
	for _, nodes := range pipelines {
		p := r.Pipelines[nodes.Name]
		v.Warnings = append(v.Warnings, r.Orphans(ctx, nodes.Inputs()...)...)
		for _, n := range nodes.Blocks {
			var findings []step.Finding
			err := r.InEnv(ctx, p, r.WithSourceIfAny(ctx, p, n, o), schedule.Request{Options: o}, &schedule.Result{}, func(env *step.Env) (err error) {
				findings, err = p.Tasks[n.ID].Verify(ctx, env, tolerance)
				return err
			})
			if err != nil {
				return v, r.PublicError(fmt.Errorf("block %s: %w", n.ID, err)).Err()
			}
			for _, f := range findings {
				v.Findings = append(v.Findings, Finding{Pipeline: p.Name, Finding: f})
			}
		}
	}
	return v, nil
}
