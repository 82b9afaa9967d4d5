package validate

import (
	"context"
	"fmt"
	"time"

	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/report"
	"github.com/atlas/atlas/internal/schedule"
	"github.com/atlas/atlas/internal/sqltext"
	"github.com/atlas/atlas/internal/step"
)

// Report counts the failures among the verdicts, of which a change's removed rows are no part.
func (v *Verdicts) Report(ctx context.Context, env *step.Env, table string) (report.Report, error) {
	r := report.Report{
		Run: env.RunID, Pipeline: env.Folder.Pipeline, Table: table, Time: time.Now().UTC(),
		Input: env.Input(v.from).Ref, Scope: report.Full, Columns: v.columns.Names(),
	}
	if v.weighted {
		r.Scope = report.Changes
	}
	present := v.weight() + " > 0"
	conditions := []string{"TRUE", v.held()}
	for i := range v.rules {
		conditions = append(conditions, failed(i))
	}
	sums := sqltext.Map(conditions, func(c string) string { return fmt.Sprintf("sum(%s) FILTER (WHERE %s)", v.weight(), c) })
	counts, err := engine.Integers(ctx, env.Session, fmt.Sprintf("SELECT %s FROM (%s) AS t", sqltext.List(sums), v.where(present)))
	if err != nil {
		return r, err
	}
	r.Rows, r.Quarantined = counts[0], counts[1]
	for i, rule := range v.rules {
		check := report.Check{Name: rule.Name, Action: rule.Outcome(), Failed: counts[i+2]}
		if check.Failed > 0 {
			if check.Samples, err = engine.Sample(ctx, env.Session, sqltext.Project(v.where(present+" AND "+failed(i)), r.Columns), report.SampleRows); err != nil {
				return r, err
			}
		}
		r.Checks = append(r.Checks, check)
	}
	return r, nil
}

func (r *run) report(ctx context.Context, v *Verdicts) error {
	quality, err := v.Report(ctx, r.env, r.Into.Name)
	if err != nil {
		return err
	}
	for _, c := range quality.Checks {
		r.env.Result.Checks = append(r.env.Result.Checks, schedule.Check{Name: c.Name, Action: c.Action, Failed: c.Failed})
	}
	r.env.Result.Report, err = report.Save(ctx, r.env.Folder, quality)
	return err
}
