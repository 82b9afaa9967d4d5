package validate

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/block/report"
	"github.com/atlas/atlas/internal/block/rule"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/protocol/schedule"
)

// Blank returns a report on the pinned table with nothing judged yet. It is filed under the given table's name.
func (j *Judge) Blank(ctx context.Context, env *step.Env, table string) (r report.Report, err error) {
	in := env.Input(j.from)
	r = report.Report{
		Kind: report.Validate, Run: env.RunID, Pipeline: env.Folder.Pipeline, Table: table, Time: time.Now().UTC(),
		Input: in.Ref, Scope: report.Full, Columns: in.Snapshot.Schema.Names(),
	}
	r.Total, err = in.Table.Count(ctx, in.Snapshot)
	return r, err
}

// Fill adds a check for each rule to a Blank report, and the columns' profiles if the verdicts are on the whole table.
// A change's removed rows are no part of it.
func (v *Verdicts) Fill(ctx context.Context, env *step.Env, r *report.Report) error {
	present := v.weight() + " > 0"
	conditions := []string{"TRUE", v.held(), v.failing(rule.Warn, rule.Drop, rule.KeepLastGood)}
	for i := range v.rules {
		conditions = append(conditions, failed(i))
	}
	sums := sqltext.Map(conditions, func(c string) string { return fmt.Sprintf("sum(CASE WHEN %s THEN %s END)", c, v.weight()) })
	counts, err := engine.Integers(ctx, env.Session, fmt.Sprintf("SELECT %s FROM (%s) AS t", sqltext.List(sums), v.where(present)))
	if err != nil {
		return err
	}
	r.Rows, r.Quarantined, r.Failing = counts[0], counts[1], counts[2]
	if v.weighted {
		r.Scope = report.Changes
	} else if r.Profiles, err = profiles(ctx, env, env.Input(v.from), r.Rows); err != nil {
		return err
	}
	var drawn []report.Map
	for i, c := range v.rules {
		check := report.Check{Name: c.Name, Action: c.Outcome(), Outcome: report.Passed, Failed: counts[i+3], Columns: v.mentioned(c)}
		if check.Failed > 0 {
			check.Outcome = report.Flagged
			spelled, err := v.samples(ctx, env, present+" AND "+failed(i))
			if err != nil {
				return err
			}
			check.Samples = report.ShownRows(v.columns, spelled, env.Redact)
			tone, earlier := "flagged", len(drawn)
			if r.Kind == report.Validate && (c.Action == rule.Drop || c.Action == rule.KeepLastGood) {
				tone = "quarantined"
			}
			drawn = v.appendMaps(drawn, spelled, check.Samples, tone)
			check.Maps = append(check.Maps, drawn[earlier:]...)
		}
		r.Checks = append(r.Checks, check)
	}
	return nil
}

func (v *Verdicts) samples(ctx context.Context, env *step.Env, condition string) ([][]*string, error) {
	items := sqltext.Map(v.columns, func(f schema.Field) string {
		return report.Spelled(f, sqltext.Name(f.Name)) + " AS " + sqltext.Name(f.Name)
	})
	return engine.Sample(ctx, env.Session,
		fmt.Sprintf("SELECT %s FROM (%s LIMIT %d) AS t", sqltext.List(items), v.where(condition), report.SampleRows), report.SampleRows)
}

func (v *Verdicts) appendMaps(maps []report.Map, spelled, shown [][]*string, tone string) []report.Map {
	marks := make([]report.Mark, len(shown))
	for i, row := range shown {
		marks[i] = report.Mark{Row: i, Label: report.Label(v.columns, row, nil), Tone: tone}
	}
	for c, f := range v.columns {
		for i := range marks {
			marks[i].Spelled = spelled[i][c]
		}
		maps = report.AppendMap(maps, f, marks)
	}
	return maps
}

// mentioned guesses from a rule's text which columns it is about, so that a page can show those first.
func (v *Verdicts) mentioned(r rule.Rule) []string {
	text := r.Name + " " + r.Version
	if r.Condition != nil {
		text = r.Condition.SQL("", "")
	}
	text = strings.ToLower(text)
	return slices.DeleteFunc(v.columns.Names(), func(column string) bool {
		if column = strings.ToLower(column); !strings.Contains(text, column) {
			return true
		}
		word, err := regexp.MatchString(`(^|\W)`+regexp.QuoteMeta(column)+`(\W|$)`, text)
		return err != nil || !word
	})
}

func (r *run) fill(ctx context.Context, v *Verdicts) (report.Report, error) {
	if v == r.changes && r.filled != nil {
		return r.filled()
	}
	quality, err := v.Blank(ctx, r.env, r.Into.Name)
	if err == nil {
		err = v.Fill(ctx, r.env, &quality)
	}
	return quality, err
}

// report stores the report of a run that ends in failure, or in nil.
func (r *run) report(ctx context.Context, v *Verdicts, failure error) error {
	quality, err := r.fill(ctx, v)
	if err != nil {
		return err
	}
	for i, c := range quality.Checks {
		if excess, ok := r.excess[c.Name]; ok {
			quality.Checks[i].Outcome, quality.Checks[i].Found = report.Failed, excess
		}
		r.env.Result.Checks = append(r.env.Result.Checks, schedule.Check{Name: c.Name, Action: c.Action, Failed: c.Failed})
	}
	quality.Conclude(failure, r.env.Redact)
	r.env.Result.Report, err = report.Save(ctx, r.env.Folder, quality)
	return err
}
