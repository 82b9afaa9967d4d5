package transform

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/sql/incremental"
	"github.com/atlas/atlas/internal/sql/plan"
	"github.com/atlas/atlas/internal/table"
	"github.com/atlas/atlas/pipeline"
)

// Go is a GoTransform block.
type Go struct {
	From            string
	Select, GroupBy []string
	Feed            bool
	Func            func(ctx context.Context, in arrow.Record, out *array.RecordBuilder) error
	Version         string
	Columns         schema.Schema
	// Stamps names those of Columns that are derived from the feed.
	Stamps  []string
	Into    pipeline.Table
	MaxLoss float64
}

type goTask struct{ Go }

// NewGo returns the task that keeps a table equal to a Go function's result.
func NewGo(c Go) (step.Task, error) {
	switch {
	case c.From == "":
		return nil, errors.New("it has no From")
	case c.Func == nil:
		return nil, errors.New("it has no Func")
	case c.Version == "":
		return nil, errors.New("it has no Version: give it any text, and change that whenever Func changes")
	case len(c.Columns) == 0:
		return nil, errors.New("it has no Columns")
	case c.Feed && len(c.GroupBy) == 0:
		return nil, errors.New("rows derived from the Feed cannot be computed again, so they need a key to be replaced by: set GroupBy, such as to the key of From")
	case len(c.Stamps) > 0 && !c.Feed:
		return nil, fmt.Errorf("the column %q is a Stamp, which needs Feed", c.Stamps[0])
	}
	if name, ok := schema.Repeated(c.Select); ok {
		return nil, fmt.Errorf("its Select lists %q twice", name)
	}
	made := slices.Concat(c.GroupBy, c.Columns.Names())
	if name, ok := schema.Repeated(made); ok {
		return nil, fmt.Errorf("%q is twice among GroupBy and Columns (Atlas fills in the GroupBy columns, so Columns leaves them out)", name)
	}
	for _, name := range made {
		if name == "" || table.FeedColumns.Index(name) >= 0 || strings.HasPrefix(strings.ToLower(name), schema.Reserved) {
			return nil, fmt.Errorf("the column name %q is reserved: choose another", name)
		}
	}
	for _, name := range c.Into.Key {
		if !schema.HasName(made, name) {
			return nil, fmt.Errorf("the Key of %s has %q, which is neither in GroupBy nor in Columns", c.Into.Name, name)
		}
	}
	return goTask{c}, step.CheckMaxLoss(c.MaxLoss)
}

func (t goTask) Spec() step.Spec {
	goal := step.Fixed(func(pipeline.Table) step.Goal { return t.goal() })
	lineages := func(_ context.Context, env *step.Env, of map[string][]plan.Lineage, output *delta.Snapshot) ([]plan.Lineage, error) {
		return step.ByName(env, of, output, t.GroupBy), nil
	}
	return step.Spec{ID: t.Into.Name, Reads: []string{t.From}, Writes: []pipeline.Table{t.Into}, Goal: goal, Erasure: step.Erasure{Lineages: lineages}}
}

func (t goTask) goal() step.Goal {
	shape := fmt.Sprintf("%q %q %t %q", t.Select, t.GroupBy, t.Feed, t.Stamps)
	definition := func(from string) []string { return []string{"go", from, t.Version, shape, t.Columns.String()} }
	return step.Goal{Table: t.Into, Definition: definition(t.From), Formerly: step.FormerlyFrom(t.From, definition), Guard: step.OptionalGuard(t.MaxLoss, "the function")}
}

// goRun is the task over an input with known columns.
type goRun struct {
	Go
	env *step.Env
	in  *step.Input
	// seen are the input's columns that the function gets, group those that it is grouped by, and watched both.
	seen, group, watched schema.Schema
	// made are the output's columns.
	made schema.Schema
}

// bind takes the input's columns.
func (t goTask) bind(env *step.Env, input schema.Schema, out *step.Output) (_ *goRun, _ *table.Writer, err error) {
	input = input.Bare()
	r := &goRun{Go: t.Go, env: env, in: env.Input(t.From), seen: input}
	if len(t.Select) > 0 {
		if r.seen, err = input.Select(t.Select); err != nil {
			return nil, nil, fault.Usage.Errorf("Select from %s: %w", t.From, err)
		}
	}
	if r.group, err = input.Select(t.GroupBy); err != nil {
		return nil, nil, fault.Usage.Errorf("GroupBy on %s: %w", t.From, err)
	}
	r.watched, r.made = slices.Concat(r.seen, r.group.Without(r.seen.Names()...)), slices.Concat(r.group, t.Columns)
	w, err := out.Writer(r.made)
	return r, w, err
}

func (t goTask) Run(ctx context.Context, env *step.Env) error {
	return env.Update(ctx, t.goal(), t.advance, t.whole, true)
}

// whole calls the function on all of the input, and returns the output's writer and rows.
func (t goTask) whole(ctx context.Context, env *step.Env, out *step.Output) (*table.Writer, string, error) {
	r, w, err := t.bind(env, env.Input(t.From).Snapshot.Schema, out)
	if err != nil {
		return nil, "", err
	}
	rows, err := r.in.Rows(ctx)
	if err != nil {
		return nil, "", err
	}
	if len(r.group) == 0 {
		rows, err = r.eachRow(ctx, rows)
		return w, w.ConformStored(rows, r.made), err
	}
	if rows = sqltext.Project(rows, r.watched.Names()); r.Feed {
		if rows, err = r.asInserts(ctx, rows); err != nil {
			return nil, "", err
		}
	}
	if rows, err = r.eachGroup(ctx, rows); err != nil {
		return nil, "", err
	}
	rows, err = r.keepStamps(ctx, out, w, w.ConformStored(rows, r.made))
	return w, rows, err
}

func (t goTask) advance(ctx context.Context, env *step.Env, out *step.Output) (*table.Pending, error) {
	r, w, err := t.bind(env, env.Input(t.From).Snapshot.Schema, out)
	if err != nil {
		return nil, err
	}
	if err := out.SameColumns(w); err != nil {
		return nil, err
	}
	since := out.Since[r.From]
	span, err := r.in.Since(ctx, since, len(r.Select) > 0)
	if err != nil {
		return nil, err
	}
	change := span.Changes
	if change.Rows() > 0 && len(r.watched) < len(r.in.Snapshot.Schema) {
		if change, err = engine.Net(ctx, r.env.Session, r.watched.Names(), change.Weighted); err != nil {
			return nil, err
		}
	}
	switch {
	case change.Rows() == 0:
		r.env.Chose(step.Unchanged, step.NoRowChanged)
		return w.Nothing(ctx)
	case len(r.group) == 0:
		r.env.Chose(string(incremental.Rows), out.Reason)
		return r.advanceRows(ctx, w, change)
	default:
		r.env.Chose(string(incremental.Keys), out.Reason)
		return r.advanceGroups(ctx, w, change, since)
	}
}

// largeChange is the number of changed rows from which their cost is weighed against that of the whole input.
const largeChange = 20_000

// advanceRows takes back what the removed rows had become, and adds what the added rows become.
func (r *goRun) advanceRows(ctx context.Context, w *table.Writer, change engine.Delta) (*table.Pending, error) {
	if total, known := r.in.Snapshot.Rows(r.in.Snapshot.Files); known && change.Rows() > max(largeChange, total) {
		return nil, step.Fallbackf("the change is too large to be worth deriving (%d rows, against %d in the input)", change.Rows(), total)
	}
	removed, err := r.eachRow(ctx, change.Removed.SQL)
	if err != nil && ctx.Err() == nil && !errors.Is(err, engine.ErrOutOfMemory) {
		// A row that is gone must not hold the table up, and the error may show its values or a stack.
		return nil, step.Fallbackf("the function could not be run on the removed rows")
	}
	if err != nil {
		return nil, err
	}
	added, err := r.eachRow(ctx, change.Added.SQL)
	if err != nil {
		return nil, err
	}
	return w.ApplyWeighted(ctx, w.ConformStored(sqltext.UnionAll(engine.Weigh(removed, -1), engine.Weigh(added, 1)), r.made, engine.Weight))
}

// advanceGroups computes the groups with a changed row again, and replaces their stored rows.
func (r *goRun) advanceGroups(ctx context.Context, w *table.Writer, change engine.Delta, since int64) (*table.Pending, error) {
	names := r.group.Names()
	keys, err := engine.Distinct(ctx, r.env.Session, change.Weighted, names)
	if err != nil {
		return nil, err
	}
	if err := r.checkApart(ctx, w, keys.SQL); err != nil {
		return nil, err
	}
	rows, err := r.in.Table.Rows(ctx, r.in.Snapshot, table.Matching(names, keys.SQL))
	if err != nil {
		return nil, err
	}
	if rows = sqltext.Project(sqltext.Matching(rows, keys.SQL, names), r.watched.Names()); r.Feed {
		if rows, err = r.withFeed(ctx, rows, change, since); err != nil {
			return nil, err
		}
	}
	if rows, err = r.eachGroup(ctx, rows); err != nil {
		return nil, err
	}
	r.env.Result.Keys = keys.Rows
	return w.Replace(ctx, names, w.ConformStored(keys.SQL, r.group), w.ConformStored(rows, r.made))
}

// checkApart returns a *step.Fallback if a group's stored rows cannot be told from another's.
func (r *goRun) checkApart(ctx context.Context, w *table.Writer, keys string) error {
	for _, name := range r.group.Names() {
		if !w.MergesEmpty(name) {
			continue
		}
		n, err := engine.Count(ctx, r.env.Session, fmt.Sprintf("SELECT 1 FROM (%s) AS t WHERE nullif(%s, '') IS NULL", keys, sqltext.Name(name)))
		if err != nil {
			return err
		}
		if n > 0 {
			return step.Fallbackf("the partition column %q stores an empty value as NULL", name)
		}
	}
	return nil
}
