package transform

import (
	"context"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/sql/incremental"
	"github.com/atlas/atlas/internal/table"
)

// Plan does not call the function.
func (t goTask) Plan(ctx context.Context, env *step.Env, schemas map[string]schema.Schema) (step.Forecast, error) {
	out, err := env.Foresee(ctx, t.goal(), 1)
	if err != nil {
		return step.Forecast{}, err
	}
	f := step.Forecast{Next: &out.Decision, Strategy: string(incremental.Rows), Reason: "the Go function runs on the changed rows"}
	if len(t.GroupBy) > 0 {
		f.Strategy, f.Reason = string(incremental.Keys), "the Go function runs on the groups that have a changed row"
	}
	if schemas[t.From] == nil {
		f.Reason = step.Unchecked
		return f, nil
	}
	r, err := t.bind(env, schemas[t.From])
	if err != nil {
		return f, err
	}
	w, err := out.Writer(r.made)
	if err == nil {
		f.Outputs = map[string]schema.Schema{t.Into.Name: w.Columns()}
	}
	return f, err
}

func (t goTask) Verify(ctx context.Context, env *step.Env, tolerance float64) ([]step.Finding, error) {
	finding, err := env.VerifyTable(ctx, t.goal(), tolerance, func(out *step.Output) (*table.Writer, string, error) {
		r, err := t.bind(env, env.Input(t.From).Snapshot.Schema)
		if err != nil {
			return nil, "", err
		}
		w, err := out.Writer(r.made)
		if err != nil {
			return nil, "", err
		}
		rows, err := r.whole(ctx, out, w)
		return w, rows, err
	})
	return []step.Finding{finding}, err
}
