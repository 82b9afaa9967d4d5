// Package replicate keeps a target outside the lake equal to a table.
package replicate

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/block/position"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/sink"
	"github.com/atlas/atlas/internal/table"
)

// The strategies of a Replicate block.
const (
	upsert  = "upsert"
	replace = "replace"
	skipped = "skipped"
)

var errBranch = step.Fallbackf("a branch loads no sink")

type task struct {
	from    string
	sink    sink.Sink
	spec    sink.Spec
	key     []string
	maxLoss float64
}

// New returns the task of a Replicate block. key may be nil for the table's own.
func New(from string, sink sink.Sink, key []string, maxLoss float64) (step.Task, error) {
	if from == "" {
		return nil, errors.New("it has no From")
	}
	spec, err := sink.Spec()
	return task{from: from, sink: sink, spec: spec, key: key, maxLoss: maxLoss}, cmp.Or(err, step.CheckMaxLoss(maxLoss))
}

func (t task) Spec() step.Spec {
	return step.Spec{
		ID: t.spec.Name, Reads: []string{t.from}, Secrets: t.spec.Secrets, Google: t.spec.Google, Exclusive: t.spec.Exclusive, Probe: t.probe,
		Erasure: step.Erasure{Scrub: t.scrub},
	}
}

// scrub is step.Erasure.Scrub.
func (t task) scrub(ctx context.Context, env *step.Env) (beyond string, err error) {
	err = t.open(ctx, env, func(target sink.Target) error {
		if scrubber, ok := target.(sink.Scrubber); ok {
			return scrubber.Scrub(ctx)
		}
		beyond = "what " + t.spec.Name + " was sent, the deletions of the erased keys included"
		return nil
	})
	if errors.Is(err, errBranch) {
		return "", nil
	}
	return beyond, err
}

// open connects to the target for the length of a call.
func (t task) open(ctx context.Context, env *step.Env, work func(sink.Target) error) error {
	if branch, err := env.Lake.Branch(ctx); branch != nil || err != nil {
		return cmp.Or(err, errBranch)
	}
	names, err := env.Lake.Names(ctx)
	if err != nil {
		return err
	}
	target, err := t.sink.Open(ctx, sink.Env{Lake: env.Lake.URI(), Table: t.from, Getenv: env.Getenv, Ledger: newLedger(env.Lake, t.spec, names.Stored(t.from))})
	if err != nil {
		return err
	}
	defer target.Close()
	env.Result.Target = target.Host()
	return work(target)
}

func (t task) Run(ctx context.Context, env *step.Env) error {
	if env.Preview != nil {
		return t.preview(ctx, env)
	}
	err := inTurn(env.Input(t.from), func() error { return t.load(ctx, env) })
	if errors.Is(err, errBranch) {
		env.Chose(skipped, err.Error())
		return nil
	}
	return err
}

func (t task) load(ctx context.Context, env *step.Env) error {
	env.Result.Counts, env.Result.Strategy = schedule.Counts{}, ""
	return t.open(ctx, env, func(target sink.Target) error {
		r, err := t.decide(ctx, env, target)
		if err != nil {
			return err
		}
		load, err := r.stage(ctx)
		if err != nil || load == nil {
			return err
		}
		warning, err := t.guard(ctx, r)
		if err == nil && !env.Options.DryRun {
			if err = env.CheckLatestRun(ctx); err == nil {
				err = target.Apply(ctx, *load)
			}
		}
		if err == nil && warning != "" {
			env.Result.Warn("%s", warning)
		}
		return err
	})
}

// run is one load of a target.
type run struct {
	position.Decision
	env   *step.Env
	input *step.Input
	load  sink.Load
	// exists is set if the target is there, whoever loaded it.
	exists bool
	// counter is nil if the target cannot count its rows.
	counter sink.Counter
}

// unique reports whether the table was written with a key that makes the target's unique.
func (r *run) unique() bool { return schema.Within(table.Key(r.input.Snapshot), r.load.Key) }

// stage returns nil if there is nothing to load.
func (r *run) stage(ctx context.Context) (*sink.Load, error) {
	return step.Prepare(r.env, &r.Decision,
		func() (*sink.Load, error) { return &r.load, r.stageChanges(ctx) },
		func() (*sink.Load, error) { return &r.load, r.stageAll(ctx) })
}

func (r *run) stageAll(ctx context.Context) error {
	r.env.Chose(replace, r.Reason)
	rows, err := r.input.Rows(ctx)
	if err == nil && !r.unique() {
		err = r.input.Table.CheckUnique(ctx, rows, r.load.Key)
	}
	if err != nil {
		return err
	}
	r.load.Replace, r.load.Deletes, r.load.Inserted = true, nil, 0
	if r.load.Upserts, err = r.env.Spool(ctx, rows, r.load.Schema); err != nil {
		return err
	}
	r.env.Result.Counts = schedule.Counts{}
	r.env.Result.Inserted, err = r.input.Table.Count(ctx, r.input.Snapshot)
	return err
}

func (r *run) stageChanges(ctx context.Context) error {
	span, err := r.input.Since(ctx, r.Since[r.input.Ref.Name], true)
	if err != nil {
		return err
	}
	change, key := span.Changes, r.load.Key
	switch {
	case change.Rows() == 0 && (len(key) > 0 || span.Old.Schema.Equal(r.load.Schema)):
		r.env.Chose(step.Unchanged, step.NoRowChanged)
		return nil
	case len(key) == 0:
		return step.Fallbackf("%s has no key", r.input.Ref.Name)
	}
	r.env.Chose(upsert, r.Reason)
	gone, err := engine.Distinct(ctx, r.env.Session, sqltext.NotMatching(change.Removed.SQL, change.Added.SQL, key), key)
	if err != nil {
		return err
	}
	updated := change.Removed.Rows - gone.Rows
	r.env.Result.Counts = schedule.Counts{Inserted: change.Added.Rows - updated, Updated: updated, Deleted: gone.Rows}
	r.load.Inserted = r.env.Result.Inserted
	if !r.unique() {
		if err := r.checkAdded(ctx, change); err != nil {
			return err
		}
	}
	keyColumns, err := r.load.KeySchema()
	if err != nil {
		return err
	}
	if r.load.Deletes, err = r.env.Spool(ctx, gone.SQL, keyColumns); err != nil {
		return err
	}
	r.load.Upserts, err = r.env.Spool(ctx, change.Added.SQL, r.load.Schema)
	return err
}

// checkAdded refuses a key that is added twice, or added while another row keeps it.
func (r *run) checkAdded(ctx context.Context, change engine.Delta) error {
	key := r.load.Key
	if err := r.input.Table.CheckUnique(ctx, change.Added.SQL, key); err != nil || r.env.Result.Inserted == 0 {
		return err
	}
	fresh := sqltext.NotMatching(change.Added.SQL, change.Removed.SQL, key)
	rows, err := r.input.Table.Select(ctx, r.input.Snapshot, r.input.Snapshot.Schema.Only(key...), table.Matching(key, fresh))
	if err != nil {
		return err
	}
	return r.input.Table.CheckUnique(ctx, sqltext.Matching(rows, fresh, key), key)
}

func (t task) keyOf(in *step.Input) ([]string, error) {
	key := t.key
	if len(key) == 0 {
		key = table.Key(in.Snapshot)
	}
	fields, err := in.Snapshot.Schema.Select(key)
	if err != nil {
		return nil, fault.Usage.Wrap(fmt.Errorf("the key of %s: %w", t.from, err))
	}
	return fields.Names(), nil
}
