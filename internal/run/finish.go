package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/store"
)

// finish writes the bookmarks if every block succeeded, and either way moves the slots, completes the record and releases the lease.
func (r *Runner) finish(ctx context.Context, p *Pipeline, request schedule.Request) (*schedule.Record, error) {
	if request.Run == nil {
		return nil, fault.Usage.Errorf(`the step "finish" needs the run that "begin" returned`)
	}
	if err := lake.CheckRunID(request.Run.ID); err != nil {
		return nil, err
	}
	folder := r.Lake.Folder(p.Name)
	defer release(ctx, folder, request.Run)
	r.moveSlots(ctx, p, request.Options, request.Results)
	record := recordOf(request.Run, request.Options)
	record.Blocks, record.Finished = request.Results, time.Now().UTC()
	failure := firstFailure(p.Nodes, request.Results)
	if failure == nil && len(request.Options.Select) == 0 {
		failure = advance(ctx, folder, p.Nodes, request.Run.Marks, &record)
		if failure == nil {
			// A bookmark that stays does no harm, and the next run tries again.
			_ = r.Lake.PruneRenamed(ctx, p.Name, request.Run.Marks.Bookmarks, p.Nodes.Reads())
		}
	}
	record.Status = schedule.Succeeded
	if failure != nil {
		record.Status, record.Error = schedule.Failed, r.PublicError(failure)
	}
	if err := folder.EndRun(ctx, record, store.Generation(request.Run.RecordGeneration)); err != nil && failure == nil {
		failure = fmt.Errorf("the run's work is complete, but its record could not be saved: %w", err)
		record.Status, record.Error = schedule.Failed, r.PublicError(failure)
	}
	r.announce(ctx, p, &record)
	return &record, failure
}

func firstFailure(p schedule.Pipeline, results []schedule.Result) error {
	for _, result := range results {
		if result.Status == schedule.Failed {
			return fmt.Errorf("block %s: %w", result.Block, cmp.Or(result.Error.Err(), errors.New("it failed")))
		}
	}
	for _, n := range p.Blocks {
		if !slices.ContainsFunc(results, func(r schedule.Result) bool { return r.Block == n.ID && r.Status == schedule.Succeeded }) {
			return fmt.Errorf("the run was stopped before block %s", n.ID)
		}
	}
	return nil
}

// advance moves the bookmarks to the versions that the blocks read. They are written in place and
// strays are pruned afterwards, so there is no moment without them.
func advance(ctx context.Context, folder lake.Folder, p schedule.Pipeline, marks schedule.Marks, record *schedule.Record) error {
	versions := map[string]int64{}
	for _, result := range record.Blocks {
		for _, ref := range result.Inputs {
			versions[ref.Name] = ref.Version
		}
	}
	batch := record.Options.Mode() == "batch"
	if err := folder.Advance(ctx, marks.Bookmarks, versions, batch); err != nil {
		return err
	}
	record.Bookmarks = versions
	if batch {
		if err := folder.Prune(ctx, marks.Bookmarks, p.Reads()); err != nil {
			return err
		}
	}
	return folder.SaveSuccess(ctx, *record, store.Generation(marks.LastSuccessGeneration))
}
