package run

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/table"
)

// checkEngines refuses a run if a cluster cannot be reached, or a block is given to an engine that cannot run it.
// It does not look at the sources, so it passes over a block whose inputs' columns only they can tell.
func (r *Runner) checkEngines(ctx context.Context, c *compiled, o schedule.Options) error {
	engines, err := r.Engines(o)
	if err != nil {
		return err
	}
	reached := map[string]bool{}
	for _, n := range c.nodes.Blocks {
		name := engines.Of(n.ID)
		if name == schedule.DuckDB && c.tasks[n.ID].Spec().NeedsCluster {
			return fmt.Errorf("block %s: %w", n.ID, withRemedy(step.ErrNeedsCluster, n))
		}
		if name == schedule.DuckDB || reached[name] {
			continue
		}
		reached[name] = true
		if err := r.InWorkspaceOn(ctx, name, func(ws *table.Workspace) error { return ws.Session.(engine.Remote).Check(ctx, "SELECT 1") }); err != nil {
			return err
		}
	}
	if len(reached) == 0 {
		return nil
	}
	p := planner{Runner: r, options: o, schemas: map[string]schema.Schema{}, offline: true}
	for _, n := range c.nodes.Blocks {
		// Any other error is the block's own to report, when its turn comes.
		if err := p.block(ctx, c, schedule.Marks{}, &BlockPlan{Node: n}); errors.Is(err, engine.ErrUnsupported) {
			return fmt.Errorf("block %s: %w", n.ID, err)
		}
		p.planned = append(p.planned, n.Writes...)
	}
	return nil
}

// checkOutputs asks a remote engine whether it can compare rows that have nested values, as every merge does.
func checkOutputs(ctx context.Context, session engine.Session, outputs map[string]schema.Schema) error {
	remote, ok := session.(engine.Remote)
	if !ok {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(outputs)) {
		columns := outputs[name]
		if !slices.ContainsFunc(columns, func(f schema.Field) bool { return f.Type.Nested() }) {
			continue
		}
		rows := engine.Empty(remote, columns)
		if err := remote.Check(ctx, "SELECT DISTINCT * FROM ("+sqltext.Matching(rows, rows, columns.Names())+") AS t"); err != nil {
			return fmt.Errorf("comparing the rows of %s: %w", name, err)
		}
	}
	return nil
}

// withRemedy says what to do about an engine's refusal of a block. It leaves other errors as they are.
func withRemedy(err error, n schedule.Node) error {
	switch {
	case errors.Is(err, step.ErrNeedsCluster):
		return fault.Usage.Errorf("%w; add --engine %s=sc://HOST:PORT, or give it SQL too", err, n.ID)
	case !errors.Is(err, engine.ErrUnsupported):
		return err
	case n.Kind == "transform":
		return fault.Usage.Errorf("%w; give the block SparkSQL, or add --engine %s=duckdb", err, n.ID)
	default:
		return fault.Usage.Errorf("%w; add --engine %s=duckdb", err, n.ID)
	}
}
