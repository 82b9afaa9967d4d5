package validate

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/report"
	"github.com/atlas/atlas/internal/rule"
	"github.com/atlas/atlas/internal/schedule"
	"github.com/atlas/atlas/internal/schema"
	"github.com/atlas/atlas/internal/sqltext"
	"github.com/atlas/atlas/internal/step"
)

// Distinct values are counted, and not estimated, in a table up to this size. Each column then needs a hash table.
const (
	exactCells   = 1_000_000
	exactColumns = 32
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
// A change's removed rows are no part of it. Counts and profiles take one pass.
func (v *Verdicts) Fill(ctx context.Context, env *step.Env, r *report.Report) error {
	present := v.weight() + " > 0"
	conditions := []string{"TRUE", v.held(), v.failing(rule.Warn, rule.Drop, rule.KeepLastGood)}
	for i := range v.rules {
		conditions = append(conditions, failed(i))
	}
	items := sqltext.Map(conditions, func(c string) string { return fmt.Sprintf("sum(%s) FILTER (WHERE %s)", v.weight(), c) })
	exact := len(v.columns) <= exactColumns && r.Total*int64(len(v.columns)) <= exactCells
	if v.weighted {
		r.Scope = report.Changes
	} else {
		for _, f := range v.columns {
			items = append(items, profileItems(f, exact)...)
		}
	}
	for i := range items {
		items[i] += " AS n" + strconv.Itoa(i)
	}
	rows, err := engine.Sample(ctx, env.Session, fmt.Sprintf("SELECT %s FROM (%s) AS t", sqltext.List(items), v.where(present)), 1)
	if err != nil {
		return err
	}
	counts := sqltext.Map(rows[0][:len(conditions)], integer)
	r.Rows, r.Quarantined, r.Failing = counts[0], counts[1], counts[2]
	for i, values := range slices.Collect(slices.Chunk(rows[0][len(conditions):], profileWidth)) {
		r.Profiles = append(r.Profiles, profile(env, v.columns[i], values, r.Rows, exact))
	}
	for i, c := range v.rules {
		check := report.Check{Name: c.Name, Action: c.Outcome(), Outcome: report.Passed, Failed: counts[i+3], Columns: v.mentioned(c)}
		if check.Failed > 0 {
			check.Outcome = report.Flagged
			if check.Samples, err = v.samples(ctx, env, present+" AND "+failed(i)); err != nil {
				return err
			}
		}
		r.Checks = append(r.Checks, check)
	}
	return nil
}

// integer reads a count that the engine has spelled. NULL is 0.
func integer(text *string) (n int64) {
	if text != nil {
		n, _ = strconv.ParseInt(*text, 10, 64)
	}
	return n
}

// profileWidth is how many profileItems a column has.
const profileWidth = 4

// profileItems selects a column's count of values, count of distinct ones, minimum and maximum.
func profileItems(f schema.Field, exact bool) []string {
	name := sqltext.Name(f.Name)
	items := []string{"count(" + name + ")", "NULL", "NULL", "NULL"}
	if f.Type.Nested() || f.Type.Kind == schema.Binary {
		return items
	}
	if items[1] = "approx_count_distinct(" + name + ")"; exact {
		items[1] = "count(DISTINCT " + name + ")"
	}
	items[2], items[3] = spelled(f, "min("+name+")"), spelled(f, "max("+name+")")
	return items
}

func profile(env *step.Env, f schema.Field, values []*string, rows int64, exact bool) report.Profile {
	present := integer(values[0])
	p := report.Profile{Name: f.Name, Type: f.TypeName(), Nulls: rows - present, Min: shown(env, f, values[2]), Max: shown(env, f, values[3])}
	if values[1] != nil {
		p.Distinct, p.Estimated = new(min(integer(values[1]), present)), !exact
	}
	return p
}

func (v *Verdicts) samples(ctx context.Context, env *step.Env, condition string) ([][]*string, error) {
	items := sqltext.Map(v.columns, func(f schema.Field) string { return spelled(f, sqltext.Name(f.Name)) + " AS " + sqltext.Name(f.Name) })
	rows, err := engine.Sample(ctx, env.Session,
		fmt.Sprintf("SELECT %s FROM (%s LIMIT %d) AS t", sqltext.List(items), v.where(condition), report.SampleRows), report.SampleRows)
	for _, row := range rows {
		for i, f := range v.columns {
			row[i] = shown(env, f, row[i])
		}
	}
	return rows, err
}

// mentioned guesses from a rule's text which columns it is about, so that a page can show those first.
func (v *Verdicts) mentioned(r rule.Rule) []string {
	text := r.Name + " " + r.Version
	if r.Condition != nil {
		text = r.Condition("", "")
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

// report stores the report of a run that ends in failure, or in nil.
func (r *run) report(ctx context.Context, v *Verdicts, failure error) error {
	quality, err := v.Blank(ctx, r.env, r.Into.Name)
	if err == nil {
		err = v.Fill(ctx, r.env, &quality)
	}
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
