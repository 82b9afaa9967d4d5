// Package transform keeps a table equal to a function of other tables.
package transform

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/sql/incremental"
	"github.com/atlas/atlas/internal/table"
	"github.com/atlas/atlas/pipeline"
)

type sqlTask struct {
	query step.Query
	into  pipeline.Table
	// native, if set, is what a remote engine runs in place of the query.
	native  string
	maxLoss float64
	// incremental is set if a query that reconciles is an error.
	incremental bool
}

// SQL is a Transform block. It needs one of SQL and Native.
type SQL struct {
	SQL, Native string
	From        []string
	Into        pipeline.Table
	MaxLoss     float64
	Incremental bool
}

// NewSQL returns the task that keeps a table equal to a statement's result.
func NewSQL(ctx context.Context, parser engine.Parser, c SQL) (step.Task, error) {
	native := c.Native
	if strings.TrimSpace(native) == "" {
		native = ""
	}
	query := &incremental.Query{Tables: slices.Compact(slices.Sorted(slices.Values(c.From)))}
	switch {
	case strings.TrimSpace(c.SQL) != "":
		var err error
		if query, err = incremental.Parse(ctx, parser, c.SQL, c.From); err != nil {
			return nil, fmt.Errorf("the SQL for %s: %w", c.Into.Name, err)
		}
	case native == "":
		return nil, errors.New("it has no SQL")
	case len(c.From) == 0:
		return nil, errors.New("the tables that SparkSQL reads cannot be found by parsing: list them in From")
	}
	query.Volatile = cmp.Or(query.Volatile, incremental.NativeVolatility(native))
	return sqlTask{query: step.Query{Query: query}, into: c.Into, native: native, maxLoss: c.MaxLoss, incremental: c.Incremental}, step.CheckMaxLoss(c.MaxLoss)
}

func (t sqlTask) Spec() step.Spec {
	goal := step.Fixed(func(pipeline.Table) step.Goal { return t.goal() })
	spec := step.Spec{ID: t.into.Name, Reads: t.query.Tables, Writes: []pipeline.Table{t.into}, NeedsCluster: t.query.SQL == "", Incremental: t.incremental, Goal: goal}
	if !spec.NeedsCluster {
		spec.Erasure.Lineages = t.lineages
	}
	return spec
}

func (t sqlTask) goal() step.Goal {
	goal := step.Goal{Table: t.into, Definition: sqlDefinition(t.query.SQL, t.native, t.query.Tables), Formerly: t.formerly, Volatile: t.query.Volatile, Clock: t.query.Clock}
	goal.Guard = step.OptionalGuard(t.maxLoss, "the query")
	return goal
}

func (t sqlTask) Run(ctx context.Context, env *step.Env) error {
	a := &advancing{sqlTask: t}
	err := env.Update(ctx, t.goal(), a.advance, func(ctx context.Context, env *step.Env, out *step.Output) (*table.Writer, string, error) {
		// An edit of the query leads here, so this is where it is refused.
		if t.incremental {
			if err := t.describe(ctx, env, out, env.Schemas(), &step.Plan{}); err != nil {
				return nil, "", err
			}
		}
		return t.whole(ctx, env, out)
	}, false)
	if err == nil {
		a.saveState(ctx)
	}
	return err
}

// runsWhole says why the statement that this engine runs has no operators, or returns "".
func (t sqlTask) runsWhole(env *step.Env) string {
	switch {
	case t.runsNative(env):
		return nativeRunsWhole
	case !t.query.HasTree():
		return "a PIVOT takes its columns from the data"
	}
	return ""
}

// whole returns the output's writer, and a query for all its rows.
func (t sqlTask) whole(ctx context.Context, env *step.Env, out *step.Output) (*table.Writer, string, error) {
	if t.runsNative(env) {
		if err := t.query.DefineInputs(ctx, env); err != nil {
			return nil, "", err
		}
		return t.wholeNative(ctx, env, out)
	}
	rows, columns, err := t.query.Whole(ctx, env)
	if err != nil {
		return nil, "", err
	}
	w, err := writerFor(out, columns)
	if err != nil {
		return nil, "", err
	}
	if rows = w.Conform(rows, columns); collates.MatchString(t.query.SQL) {
		// A column keeps its collation, under which it would equal stored values that differ. In a file it has none.
		files, err := env.Spool(ctx, rows, w.Columns())
		if err != nil {
			return nil, "", err
		}
		rows, err = env.ScanLocal(ctx, w.Columns(), files...)
		return w, rows, err
	}
	return w, rows, nil
}

var collates = regexp.MustCompile(`(?i)\bCOLLATE\b`)

func writerFor(out *step.Output, columns []engine.Column) (*table.Writer, error) {
	s, err := engine.SchemaOf(columns)
	if err != nil {
		return nil, fault.Usage.Errorf("table %s: %w", out.Table.Name, err)
	}
	return out.Writer(s)
}
