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
	"github.com/atlas/atlas/pipeline"
)

// Planner asks blocks, in their order, what they would do. It carries the columns that tables will have from each to the next.
type Planner struct {
	runner  *Runner
	options schedule.Options
	schemas map[string]schema.Schema
	// planned lists the tables that blocks so far write, which need not exist yet.
	planned []string
	// offline keeps the blocks from their sources.
	offline bool
}

// NewPlanner returns a planner that has seen no block.
func NewPlanner(r *Runner, o schedule.Options) *Planner {
	return &Planner{runner: r, options: o, schemas: map[string]schema.Schema{}}
}

// Block returns a block's plan, as far as it got, and those of its inputs that exist.
func (p *Planner) Block(ctx context.Context, c *Pipeline, node schedule.Node, marks schedule.Marks) (plan step.Plan, inputs []pipeline.Ref, err error) {
	defer func() { p.planned = append(p.planned, node.Writes...) }()
	for _, name := range node.Reads {
		ref, err := p.runner.Latest(ctx, name)
		if err == nil {
			inputs = append(inputs, ref)
		} else if fault.Of(err) != fault.Usage || !slices.Contains(p.planned, name) {
			return plan, nil, err
		}
	}
	node = p.runner.WithSourceIfAny(ctx, c, node, p.options)
	node.UsesSource = node.UsesSource && !p.offline
	err = p.runner.InEnv(ctx, c, node, schedule.Request{Options: p.options, Inputs: inputs}, &schedule.Result{}, func(env *step.Env) (err error) {
		env.Marks, env.Planning, env.Offline = &marks, true, p.offline
		schemas := env.Schemas()
		maps.Copy(schemas, p.schemas)
		plan, err = c.Tasks[node.ID].Plan(ctx, env, schemas)
		maps.Copy(p.schemas, plan.Outputs)
		if err == nil {
			plan.Suggestions, err = env.Suggest(ctx, plan.Lookups)
		}
		if err != nil {
			return err
		}
		return checkOutputs(ctx, env.Session, plan.Outputs)
	})
	return plan, inputs, err
}

// checkEngines refuses a run if a cluster cannot be reached, or a block is given to an engine that cannot run it.
// It does not look at the sources, so it passes over a block whose inputs' columns only they can tell.
func (r *Runner) checkEngines(ctx context.Context, c *Pipeline, o schedule.Options) error {
	engines, err := r.Engines(o)
	if err != nil {
		return err
	}
	reached := map[string]bool{}
	for _, n := range c.Nodes.Blocks {
		name := engines.Of(n.ID)
		if name == schedule.DuckDB && c.Tasks[n.ID].Spec().NeedsCluster {
			return fmt.Errorf("block %s: %w", n.ID, withRemedy(engine.ErrNeedsCluster, n))
		}
		if name == schedule.DuckDB || reached[name] {
			continue
		}
		reached[name] = true
		if err := r.InWorkspaceOn(ctx, name, func(ws *table.Workspace) error { return ws.Session.Check(ctx, "SELECT 1") }); err != nil {
			return err
		}
	}
	if len(reached) == 0 {
		return nil
	}
	p := NewPlanner(r, o)
	p.offline = true
	for _, n := range c.Nodes.Blocks {
		// Any other error is the block's own to report, when its turn comes.
		if _, _, err := p.Block(ctx, c, n, schedule.Marks{}); errors.Is(err, engine.ErrUnsupported) {
			return fmt.Errorf("block %s: %w", n.ID, err)
		}
	}
	return nil
}

// checkOutputs asks the engine whether it can compare rows that have nested values, as every merge does.
func checkOutputs(ctx context.Context, session engine.Session, outputs map[string]schema.Schema) error {
	for _, name := range slices.Sorted(maps.Keys(outputs)) {
		columns := outputs[name]
		if !slices.ContainsFunc(columns, func(f schema.Field) bool { return f.Type.Nested() }) {
			continue
		}
		rows := engine.Empty(session, columns)
		if err := session.Check(ctx, "SELECT DISTINCT * FROM ("+sqltext.Matching(rows, rows, columns.Names())+") AS t"); err != nil {
			return fmt.Errorf("comparing the rows of %s: %w", name, err)
		}
	}
	return nil
}

// withRemedy says what to do about an engine's refusal of a block. It leaves other errors as they are.
func withRemedy(err error, n schedule.Node) error {
	switch {
	case errors.Is(err, engine.ErrNeedsCluster):
		return fault.Usage.Errorf("%w; add --engine %s=sc://HOST:PORT, or give it SQL too", err, n.ID)
	case !errors.Is(err, engine.ErrUnsupported):
		return err
	case n.Kind == "transform":
		return fault.Usage.Errorf("%w; give the block SparkSQL, or add --engine %s=duckdb", err, n.ID)
	default:
		return fault.Usage.Errorf("%w; add --engine %s=duckdb", err, n.ID)
	}
}
