package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/table"
	"github.com/atlas/atlas/pipeline"
)

// conflictAttempts is how often a block is computed when other writers keep changing its output.
const conflictAttempts = 10

// Block runs one block. The result is never nil, and repeats the error.
func (r *Runner) Block(ctx context.Context, p *Pipeline, request schedule.Request) (*schedule.Result, error) {
	started := time.Now()
	result := &schedule.Result{Block: request.Block}
	node, err := p.node(request.Block)
	if err == nil {
		if result.Kind = node.Kind; r.preview != nil {
			node = r.WithSourceIfAny(ctx, p, node, request.Options)
		}
		err = r.runBlock(ctx, p, node, request, result)
		for _, warning := range r.Orphans(ctx, node.Reads...) {
			result.Warn("%s", warning)
		}
	}
	result.Status, result.Seconds = schedule.Succeeded, time.Since(started).Round(time.Millisecond).Seconds()
	if err != nil {
		result.Status, result.Error = schedule.Failed, r.PublicError(err)
	} else {
		result.Found = nil
	}
	result.Reason = r.Redact(result.Reason)
	for i, note := range result.Notes {
		result.Notes[i] = r.Redact(note)
	}
	return result, err
}

func (r *Runner) runBlock(ctx context.Context, p *Pipeline, node schedule.Node, request schedule.Request, result *schedule.Result) (err error) {
	folder := r.Lake.Folder(p.Name)
	ctx, stop := keepLease(ctx, folder, request.Run)
	defer stop()
	defer func() { err = Stopped(ctx, err) }()
	if err := ctx.Err(); err != nil {
		return err
	}
	if run := request.Run; run != nil && run.Moments[node.ID].Error != nil {
		return run.Moments[node.ID].Error.Err()
	}
	if request.Run == nil && r.replay == nil && r.preview == nil {
		if err := r.settleNames(ctx, p); err != nil {
			return err
		}
	}
	if request.Inputs, err = r.Pin(ctx, node, request.Inputs); err != nil {
		return err
	}
	if request.Options.Where != "" {
		return r.backfill(ctx, p, node, request, result)
	}
	return r.runTask(ctx, p, node, request, result)
}

// Stopped replaces the error of work that was cancelled, which says only where that happened, with why it did.
func Stopped(ctx context.Context, err error) error {
	if err == nil || ctx.Err() == nil {
		return err
	}
	return fmt.Errorf("stopped: %w", context.Cause(ctx))
}

// Pin returns a reference for each table that the block reads, in order.
func (r *Runner) Pin(ctx context.Context, node schedule.Node, given []pipeline.Ref) ([]pipeline.Ref, error) {
	refs := make([]pipeline.Ref, len(node.Reads))
	for i, name := range node.Reads {
		if at := slices.IndexFunc(given, func(ref pipeline.Ref) bool { return ref.Name == name }); at >= 0 {
			refs[i] = given[at]
			continue
		}
		var err error
		if refs[i], err = r.Latest(ctx, name); err != nil {
			return nil, err
		}
	}
	return refs, nil
}

// runTask runs the task, and again from the start each time another writer's commit gets in its way.
func (r *Runner) runTask(ctx context.Context, p *Pipeline, node schedule.Node, request schedule.Request, result *schedule.Result) error {
	for attempt := 1; ; attempt++ {
		*result = schedule.Result{Block: node.ID, Kind: node.Kind, Inputs: request.Inputs}
		err := r.InEnv(ctx, p, node, request, result, func(env *step.Env) error { return p.Tasks[node.ID].Run(ctx, env) })
		if _, conflict := errors.AsType[*delta.ConflictError](err); !conflict || attempt == conflictAttempts {
			if attempt > 1 {
				result.Note("computed %d times, because another writer changed the output", attempt)
			}
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(rand.N(time.Duration(attempt) * 100 * time.Millisecond)):
		}
	}
}

// InEnv calls work with the environment of a block whose inputs are request.Inputs. A panic becomes an error.
// If work runs out of memory, it may be called again with a new one.
func (r *Runner) InEnv(ctx context.Context, p *Pipeline, node schedule.Node, request schedule.Request, result *schedule.Result, work func(*step.Env) error) error {
	blank := *result
	how, err := r.memory.share(ctx, r.engine, func() error {
		*result = blank
		return r.inEnvOnce(ctx, p, node, request, result, work)
	})
	if how != "" {
		result.Note("it ran out of memory, and ran again %s", how)
	}
	return err
}

func (r *Runner) inEnvOnce(ctx context.Context, p *Pipeline, node schedule.Node, request schedule.Request, result *schedule.Result, work func(*step.Env) error) (failure error) {
	engines, err := r.Engines(request.Options)
	if err != nil {
		return err
	}
	if name := engines.Of(node.ID); name != schedule.DuckDB {
		result.Engine = name
	}
	defer func() { failure = withRemedy(failure, node) }()
	return r.InWorkspaceOn(ctx, engines.Of(node.ID), func(ws *table.Workspace) (err error) {
		env := &step.Env{
			Workspace: ws, Parser: r.engine, Lake: r.Lake, Folder: r.Lake.Folder(p.Name), RunID: lake.NewRunID(time.Now()),
			Options: request.Options, Getenv: r.Getenv, Redact: r.Redact, Result: result, Replay: r.replay, Preview: r.preview, Probing: r.probing, Now: time.Now(),
			Overruled: r.overruled,
			Revision:  r.Revision(request.Options),
			Reads:     node.Reads,
		}
		if run := request.Run; run != nil {
			if err := lake.CheckRunID(run.ID); err != nil {
				return err
			}
			env.RunID, env.Marks, env.Now = run.ID, &run.Marks, cmp.Or(run.Started, env.Now)
			env.Moment, env.Mode = run.Moments[node.ID], run.Mode
		}
		if node.UsesSource {
			if env.Source, env.Sample, err = r.sourceRoot(ctx, p, request.Options, ws); err != nil {
				return err
			}
		}
		for _, ref := range request.Inputs {
			in, err := r.open(ctx, ws, ref)
			if err != nil {
				return err
			}
			env.Inputs = append(env.Inputs, in)
		}
		err = step.Protect(func() error { return work(env) })
		for _, in := range env.Inputs {
			result.RowsRead += in.Table.RowsRead()
		}
		return err
	})
}

// open reads the snapshot that a reference names.
func (r *Runner) open(ctx context.Context, ws *table.Workspace, ref pipeline.Ref) (*step.Input, error) {
	log, err := r.Lake.Table(ctx, ref.Name)
	if err != nil {
		return nil, err
	}
	if uri := log.Store().URI(); ref.URI != "" && ref.URI != uri {
		return nil, fault.Usage.Errorf("the reference puts %s at %s, but this step has it at %s: give every step the same lake", ref.Name, ref.URI, uri)
	}
	snap, err := log.At(ctx, ref.Version)
	if err != nil {
		return nil, fmt.Errorf("table %s: %w", ref.Name, err)
	}
	if ref.ID != "" && ref.ID != snap.Metadata.ID {
		return nil, fmt.Errorf("%s was replaced by another table during this run: run with --batch", ref.Name)
	}
	in := &step.Input{Ref: step.RefOf(ref.Name, log, snap), Table: ws.Open(ref.Name, log), Snapshot: snap}
	ws.Largest = max(ws.Largest, step.Size(snap))
	in.Table.Indexes = r.Lake.Indexes(ref.Name).Store
	return in, nil
}
