// Package history keeps every state that the rows of a keyed table have had.
//
// The history is built from the input's change feed, version by version, so it does not depend on when runs happen.
// Where the feed cannot be used, the present states are compared with the input. The past is never computed again.
package history

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/block/position"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/table"
	"github.com/atlas/atlas/pipeline"
)

// strategy is what summaries call a run that follows the feed.
const strategy = "history"

// The columns that say when a state held. Its start is included, and its end is not.
const (
	validFrom   = "_valid_from"
	validTo     = "_valid_to"
	fromVersion = "_from_version"
	toVersion   = "_to_version"
)

var validity = schema.Schema{
	{Name: validFrom, Type: schema.Of(schema.Timestamp)}, {Name: validTo, Type: schema.Of(schema.Timestamp)},
	{Name: fromVersion, Type: schema.Of(schema.Long)}, {Name: toVersion, Type: schema.Of(schema.Long)},
}

// Config is a History block.
type Config struct {
	From        string
	Key, Select []string
	Into        pipeline.Table
}

type task struct{ Config }

// New returns the task of a History block.
func New(c Config) (step.Task, error) {
	switch {
	case c.From == "":
		return nil, errors.New("it has no From")
	case len(c.Into.Key) > 0:
		return nil, fmt.Errorf("the key of %s is the block's Key and %s: move Into.Key to Key", c.Into.Name, validFrom)
	}
	return task{c}, nil
}

func (t task) Spec() step.Spec {
	ended := func(_ context.Context, _ *step.Env, rows string, _ schema.Schema) (string, error) {
		return sqltext.Where(rows, validTo+" IS NOT NULL"), nil
	}
	return step.Spec{
		ID: t.Into.Name, Reads: []string{t.From}, Writes: []pipeline.Table{t.Into}, Goal: t.goal,
		Erasure: step.Erasure{Mirrors: t.From, Remembered: ended, Dated: validity.Names()},
	}
}

func (t task) goal(_ pipeline.Table, inputs []*delta.Snapshot) (step.Goal, error) {
	l, err := t.layoutOf(inputs[0].Schema, table.Key(inputs[0]))
	return l.goal, err
}

// layout is what the block makes of an input's columns.
type layout struct {
	key []string
	// tracked are the input's columns that the history follows, the key among them.
	tracked schema.Schema
	goal    step.Goal
}

// layoutOf takes the input's columns, and the key that it was written with.
func (t task) layoutOf(input schema.Schema, inputKey []string) (layout, error) {
	names := t.Key
	if len(names) == 0 {
		names = inputKey
	}
	if len(names) == 0 {
		return layout{}, fault.Usage.Errorf("%s has no key, and its history needs one: set the block's Key", t.From)
	}
	key, err := input.Select(names)
	if err != nil {
		return layout{}, fault.Usage.Errorf("the key of %s: %w", t.From, err)
	}
	if _, err := input.Select(t.Select); err != nil {
		return layout{}, fault.Usage.Errorf("Select from %s: %w", t.From, err)
	}
	l := layout{key: input.Without(input.Without(key.Names()...).Names()...).Names(), tracked: input.Bare()}
	if len(t.Select) > 0 {
		l.tracked = l.tracked.Without(input.Without(slices.Concat(l.key, t.Select)...).Names()...)
	}
	for _, f := range validity {
		if l.tracked.Index(f.Name) >= 0 {
			return layout{}, fault.Usage.Errorf("%s has the column %s, which a history adds: leave it out with Select", t.From, f.Name)
		}
	}
	if column := t.Into.Slice.Column; column != "" && key.Index(column) < 0 {
		return layout{}, fault.Usage.Errorf("table %s: the slice column %q must be in the block's Key", t.Into.Name, column)
	}
	definition := func(from string) []string { return append([]string{"history", from}, t.Select...) }
	l.goal = step.Goal{Table: t.Into, Definition: definition(t.From), Formerly: step.FormerlyFrom(t.From, definition)}
	l.goal.Table.Key = append(slices.Clone(l.key), validFrom)
	return l, nil
}

// columns returns the history's columns. One that the input has lost stays, since the past has values in it.
func (l layout) columns(stored schema.Schema) schema.Schema {
	return slices.Concat(l.tracked, stored.Without(l.tracked.Names()...).Without(validity.Names()...).Bare(), validity)
}

// run is one execution of the task.
type run struct {
	layout
	env *step.Env
	in  *step.Input
	out *step.Output
	w   *table.Writer
	// state names the history's columns other than validity.
	state []string
}

func (t task) Run(ctx context.Context, env *step.Env) error {
	in := env.Input(t.From)
	l, err := t.layoutOf(in.Snapshot.Schema, table.Key(in.Snapshot))
	if err != nil {
		return err
	}
	return env.Update(ctx, l.goal, func(ctx context.Context, env *step.Env, out *step.Output) (*table.Pending, error) {
		r, err := l.begin(env, in, out, false)
		if err != nil {
			return nil, err
		}
		return r.advance(ctx)
	}, func(ctx context.Context, env *step.Env, out *step.Output) (*table.Writer, string, error) {
		afresh := out.Base == nil || out.Action == position.Overwrite && out.MayShrink()
		if out.Action == position.Overwrite && !afresh {
			out.Decision = position.Decision{Action: position.Reconcile, Reason: "a batch run keeps the history, unless --allow-shrink names it"}
		}
		r, err := l.begin(env, in, out, afresh)
		if err != nil {
			return nil, "", err
		}
		rows, err := r.whole(ctx, afresh)
		return r.w, rows, err
	}, true)
}

func (l layout) begin(env *step.Env, in *step.Input, out *step.Output, afresh bool) (_ *run, err error) {
	r := &run{layout: l, env: env, in: in, out: out}
	var stored schema.Schema
	if !afresh {
		stored = out.Base.Schema
		if found, err := stored.Select(validity.Names()); err != nil || !found.Equal(validity) {
			return nil, r.refuse("it exists and is not a history table: choose another name")
		}
	}
	if r.w, err = out.Writer(l.columns(stored)); err != nil {
		return nil, err
	}
	r.state = r.w.Columns().Without(validity.Names()...).Names()
	return r, nil
}

func (r *run) refuse(problem string) error {
	return fault.Rejected.Errorf("table %[1]s: %[2]s, or erase it with --batch --allow-shrink %[1]s", r.out.Table.Name, problem)
}
