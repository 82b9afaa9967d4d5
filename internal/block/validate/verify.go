package validate

import (
	"context"

	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/table"
)

func (t *task) Verify(ctx context.Context, env *step.Env, tolerance float64) ([]step.Finding, error) {
	curated, err := env.VerifyTable(ctx, t.goal(t.Into), tolerance, func(ctx context.Context, env *step.Env, out *step.Output) (*table.Writer, string, error) {
		v, err := t.judge.Whole(ctx, env)
		if err != nil {
			return nil, "", err
		}
		s := &side{Output: out}
		if s.writer, err = out.Writer(v.columns); err != nil {
			return nil, "", err
		}
		// A last good row cannot be computed again, so whichever is stored for a held key is taken to be right.
		rows, err := (&run{task: t, env: env}).withLastGood(ctx, s, v)
		return s.writer, rows, err
	})
	if err != nil {
		return nil, err
	}
	quarantine, err := env.VerifyTable(ctx, t.goal(t.Quarantine), tolerance, func(ctx context.Context, env *step.Env, out *step.Output) (*table.Writer, string, error) {
		v, err := t.judge.Whole(ctx, env)
		if err != nil {
			return nil, "", err
		}
		columns := quarantineColumns(v.columns)
		w, err := out.Writer(columns)
		if err != nil {
			return nil, "", err
		}
		return w, w.ConformStored(v.quarantined(), columns), nil
	})
	return []step.Finding{curated, quarantine}, err
}
