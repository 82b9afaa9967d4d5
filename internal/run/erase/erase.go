// Package erase removes the rows of some keys from an Ingest's table, and from all that a lake derives from them or keeps of them.
package erase

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/block/erased"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
)

// Request says what to erase.
type Request struct {
	Table string
	// Where selects the keys, or Key gives one as COLUMN=VALUE for each column. Both may be empty if an erasure is unfinished.
	Where  string
	Key    []string
	DryRun bool
	// KeepPast and DropPast name tables that remember past rows, and say what becomes of those that cannot be attributed by the key.
	KeepPast, DropPast []string
	// Options are those of the blocks that are run. Only Wait, Engines and AllowShrink count.
	Options schedule.Options
}

// erasure is one call of Erase.
type erasure struct {
	Request
	*scope
	runner   *run.Runner
	register *erased.Register
	receipt  *Receipt
	began    time.Time
}

// Erase erases, or in a dry run says what it would. After a failure, calling it again completes the work.
func Erase(ctx context.Context, r *run.Runner, request Request) (Receipt, error) {
	s, err := scopeOf(ctx, r, request.Table)
	if err != nil {
		return Receipt{}, err
	}
	o := request.Options
	request.Options = schedule.Options{Wait: o.Wait, Engines: o.Engines, AllowShrink: o.AllowShrink}
	e := &erasure{Request: request, scope: s, runner: r, began: time.Now(), receipt: newReceipt(r.Lake.URI(), request)}
	if err := e.check(ctx); err != nil {
		return Receipt{}, err
	}
	if request.DryRun {
		err = e.rehearse(ctx)
	} else {
		err = r.Exclusively(ctx, e.pipelines, "erase", request.Options.Wait, e.perform)
	}
	return *e.receipt, run.Stopped(ctx, err)
}

// begin chooses the keys, and reports whether there is anything to do. It writes nothing.
func (e *erasure) begin(ctx context.Context) (bool, error) {
	var err error
	if e.register, err = erased.Open(ctx, e.runner.Lake, e.Table); err != nil {
		return false, err
	}
	if e.receipt.Resumed = e.register.Unfinished != nil; e.Where == "" && len(e.Key) == 0 && !e.receipt.Resumed {
		return false, fault.Usage.Errorf("table %s has no unfinished erasure: say which rows to erase with --where", e.Table)
	}
	if err := e.trace(ctx); err != nil {
		return false, err
	}
	if err := e.choose(ctx); err != nil {
		return false, err
	}
	if e.receipt.Keys+e.receipt.Records == 0 && !e.receipt.Resumed {
		return false, nil
	}
	return true, e.attribute(ctx)
}

func (e *erasure) rehearse(ctx context.Context) error {
	if work, err := e.begin(ctx); !work || err != nil {
		return err
	}
	for _, b := range e.blocks {
		if err := e.clearOutputs(ctx, b); err != nil {
			return err
		}
		if len(b.Writes) == 0 {
			e.receipt.replica(b.ID, "")
		}
	}
	return e.listBeyond(ctx)
}

func (e *erasure) perform(ctx context.Context) error {
	if work, err := e.begin(ctx); !work || err != nil {
		return err
	}
	if !e.receipt.Resumed {
		// A second try tells a fault that passes from rows that cannot, which may be the very ones to erase.
		caughtUp := e.catchUp(ctx)
		if !caughtUp {
			caughtUp = e.catchUp(ctx)
		}
		// The tables may have other columns now.
		if err := e.trace(ctx); err != nil {
			return err
		}
		if err := e.attribute(ctx); err != nil {
			return err
		}
		e.register.Unfinished = &erased.Unfinished{Since: e.began.UTC(), CaughtUp: caughtUp}
	}
	if err := e.register.Save(ctx); err != nil {
		return err
	}
	for _, stage := range []func(context.Context) error{e.propagate, e.purge, e.listBeyond, e.end} {
		if err := stage(ctx); err != nil {
			return fmt.Errorf("%w; the erasure is unfinished: mend that, and repeat the command", err)
		}
	}
	return nil
}

// catchUp applies the pending changes under their guards, and reports whether all went in.
func (e *erasure) catchUp(ctx context.Context) bool {
	return !slices.ContainsFunc(e.blocks, func(b *block) bool { return e.run(ctx, e.runner, b) != nil })
}

// propagate takes the rows out of each table's present files, and seals the table before its readers run.
// Their positions then name a version that outlives the purge.
func (e *erasure) propagate(ctx context.Context) error {
	runner := e.runner
	if e.register.Unfinished.CaughtUp {
		runner = runner.Overruling(func(problem string) { e.receipt.Overruled = appendNew(e.receipt.Overruled, problem) })
	}
	for range e.passes {
		for _, b := range e.blocks {
			if err := e.run(ctx, runner, b); err != nil {
				return err
			}
			if err := e.clearOutputs(ctx, b); err != nil {
				return err
			}
		}
	}
	return nil
}

// run brings a derived block up to date, unless it has never run.
func (e *erasure) run(ctx context.Context, r *run.Runner, b *block) error {
	if built, err := e.built(ctx, b); b.Erasure.Ingests || !built || err != nil {
		return err
	}
	if _, err := r.Block(ctx, b.pipeline, schedule.Request{Block: b.ID, Options: e.Options}); err != nil {
		return fault.Of(err).Errorf("block %s: %s", b.ID, e.runner.Redact(err.Error()))
	}
	return nil
}

func (e *erasure) end(ctx context.Context) error {
	e.register.Unfinished = nil
	return e.register.Save(ctx)
}
