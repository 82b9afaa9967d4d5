package run

import (
	"context"
	"errors"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/sql/incremental"
)

// backfillColumns returns the columns that the predicate of --where reads, and refuses one that fits no table.
func (r *Runner) backfillColumns(ctx context.Context, predicate string) ([]string, error) {
	if predicate == "" {
		return nil, nil
	}
	columns, err := incremental.PredicateColumns(ctx, r.engine, predicate)
	if err != nil {
		return nil, fault.Usage.Errorf("--where: %w", err)
	}
	// The predicate chooses the files to remove and the rows to add, and must choose alike both times.
	query, err := incremental.Parse(ctx, r.engine, "SELECT 1 FROM t WHERE (\n"+predicate+"\n)", nil)
	if err != nil {
		return nil, fault.Usage.Errorf("--where: %w", err)
	}
	if why := query.Unrepeatable(); why != "" {
		return nil, fault.Usage.Errorf("--where must choose the same partitions each time (%s): use constants", why)
	}
	for _, p := range r.Pipelines {
		for _, task := range p.Tasks {
			if partitionedBy(task, columns) {
				return columns, nil
			}
		}
	}
	return nil, fault.Usage.Errorf("--where reads the columns %q, and no output has them all in its PartitionBy", columns)
}

func partitionedBy(task step.Task, columns []string) bool {
	writes := task.Spec().Writes
	return len(writes) > 0 && schema.Within(columns, writes[0].PartitionBy)
}

// backfill applies the pending changes, so that none is skipped, and then overwrites the chosen partitions.
func (r *Runner) backfill(ctx context.Context, p *Pipeline, node schedule.Node, request schedule.Request, result *schedule.Result) error {
	columns, err := r.backfillColumns(ctx, request.Options.Where)
	if err != nil {
		return err
	}
	for attempt := 1; ; attempt++ {
		err := r.backfillOnce(ctx, p, node, request, result, partitionedBy(p.Tasks[node.ID], columns))
		if !errors.Is(err, step.ErrBehind) || attempt == conflictAttempts {
			return err
		}
	}
}

func (r *Runner) backfillOnce(ctx context.Context, p *Pipeline, node schedule.Node, request schedule.Request, result *schedule.Result, partitioned bool) error {
	pending := request
	pending.Options.Batch, pending.Options.Where = false, ""
	if err := r.runTask(ctx, p, node, pending, result); err != nil || !partitioned {
		return err
	}
	first := *result
	err := r.runTask(ctx, p, node, request, result)
	result.Strategy, result.RowsRead, result.Notes = step.Backfilled, result.RowsRead+first.RowsRead, append(first.Notes, result.Notes...)
	if first.Strategy != step.Unchanged {
		result.Note("pending changes came first (%s): %d inserted, %d updated, %d deleted", first.Strategy, first.Inserted, first.Updated, first.Deleted)
	}
	for i := range result.Outputs {
		for _, before := range first.Outputs {
			if out := &result.Outputs[i]; out.Name == before.Name {
				out.Before, out.Committed = before.Before, out.Committed || before.Committed
			}
		}
	}
	return err
}
