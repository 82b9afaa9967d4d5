// Package sidecar checks whole tables outside a pipeline's runs, and writes only reports.
package sidecar

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/block/report"
	"github.com/atlas/atlas/internal/block/rule"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/block/validate"
	"github.com/atlas/atlas/internal/engine"
)

// Task is a Sidecar block.
type Task struct {
	from string
	// whole are the rules for the table, and rows those that judge has.
	whole, rows []rule.Rule
	judge       *validate.Judge
}

// Block is the value behind a Sidecar, which is no step.Block: it has no part in a run.
type Block struct {
	From  string
	Rules []rule.Rule
}

// Kind implements definition.Block.
func (Block) Kind() string { return "sidecar" }

// Compile checks the block's declaration, without touching the lake.
func (b Block) Compile(ctx context.Context, parser engine.Parser) (*Task, error) {
	from, rules := b.From, b.Rules
	if len(rules) == 0 {
		return nil, errors.New("it has no Checks")
	}
	// This judge only checks the declarations, of both kinds together.
	if _, err := validate.NewJudge(ctx, parser, from, rules); err != nil {
		return nil, err
	}
	t := &Task{from: from}
	for _, r := range rules {
		if r.Action == rule.KeepLastGood {
			return nil, fmt.Errorf("check %q: a Sidecar writes no rows, so it has no last good row to keep", r.Name)
		}
		if r.Action == rule.Drop && r.Limit == nil {
			r.Limit = new(0.0)
		}
		if r.Whole != nil {
			t.whole = append(t.whole, r)
		} else {
			t.rows = append(t.rows, r)
		}
	}
	var err error
	t.judge, err = validate.NewJudge(ctx, parser, from, t.rows)
	return t, err
}

// Spec names the table and what its checks read.
func (t *Task) Spec() step.Spec { return step.Spec{ID: t.from, Reads: t.judge.Reads()} }

// Run checks the table, stores the report and names it in env.Result. A check that fails gives an error
// of class fault.Rejected.
func (t *Task) Run(ctx context.Context, env *step.Env) (report.Report, error) {
	quality, err := t.judge.Blank(ctx, env, t.from)
	if err != nil {
		return quality, err
	}
	quality.Kind = report.Sidecar
	var checks []report.Check
	for _, r := range t.whole {
		good, found, err := r.Whole(ctx, facts{env.Input(t.from), env.Session})
		if err != nil {
			return quality, fmt.Errorf("check %q: %w", r.Name, err)
		}
		c := report.Check{Name: r.Name, Action: t.action(r), Outcome: report.Passed, Whole: true, Found: found}
		if !good {
			c.Outcome = report.Failed
			if r.Action == rule.Warn {
				c.Outcome = report.Flagged
			}
		}
		checks = append(checks, c)
	}
	// Rows that cannot be judged, for want of a column, must not hide the check that says which.
	unjudged := t.judgeRows(ctx, env, &quality)
	if ctx.Err() != nil {
		return quality, context.Cause(ctx)
	}
	quality.Checks = slices.Concat(checks, quality.Checks)
	failure := t.verdict(quality.Checks, unjudged)
	quality.Conclude(failure, env.Redact)
	env.Result.Report, err = report.Save(ctx, env.Folder, quality)
	return quality, cmp.Or(err, failure)
}

// Judged reports whether a report from Run has the checks on rows too.
func (t *Task) Judged(r report.Report) bool { return len(r.Checks) == len(t.whole)+len(t.rows) }

func (t *Task) judgeRows(ctx context.Context, env *step.Env, quality *report.Report) error {
	verdicts, err := t.judge.Whole(ctx, env)
	if err == nil {
		err = verdicts.Fill(ctx, env, quality)
	}
	if err != nil {
		quality.Checks = nil
		return err
	}
	quality.Quarantined = 0
	for i, r := range t.rows {
		c := &quality.Checks[i]
		if c.Action = t.action(r); r.Exceeded(c.Failed, quality.Rows) {
			c.Outcome = report.Failed
		}
	}
	return nil
}

// action names what a failure leads to. Unlike a Validate block, a sidecar drops nothing.
func (*Task) action(r rule.Rule) string {
	return strings.TrimPrefix(r.Outcome(), string(rule.Drop)+", ")
}

func (t *Task) verdict(checks []report.Check, unjudged error) error {
	var failed []string
	for _, c := range checks {
		if c.Outcome == report.Failed {
			failed = append(failed, strconv.Quote(c.Name))
		}
	}
	switch names := strings.Join(failed, ", "); {
	case len(failed) > 0 && unjudged != nil:
		return fault.Rejected.Errorf("table %s fails %s, and its rows could not be checked: %w", t.from, names, unjudged)
	case len(failed) > 0:
		return fault.Rejected.Errorf("table %s fails %s", t.from, names)
	case unjudged != nil:
		return fmt.Errorf("table %s: %w", t.from, unjudged)
	}
	return nil
}
