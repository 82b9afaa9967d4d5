package operate

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/atlas/atlas/internal/block/position"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/sql/incremental"
	"github.com/atlas/atlas/pipeline"
)

// Plans is what `atlas plan --json` prints: a schedule.Graph, with more said of each block.
type Plans struct {
	Format    int                              `json:"format"`
	Probes    bool                             `json:"probes"`
	Pipelines []PipelinePlan                   `json:"pipelines"`
	Alerts    map[string]schedule.AlertSecrets `json:"alerts,omitempty"`
}

// PipelinePlan is a schedule.Pipeline with its blocks' plans.
type PipelinePlan struct {
	schedule.Pipeline
	Blocks []BlockPlan `json:"blocks"`
}

// BlockPlan is what a block would do.
type BlockPlan struct {
	schedule.Node
	// Engine is the address of the cluster that would run the block, or "" for DuckDB.
	Engine string `json:"engine,omitempty"`
	// Strategy is how the block handles a change to all its inputs, and ByInput names those for which it is another.
	Strategy string            `json:"strategy,omitempty"`
	Reason   string            `json:"reason,omitempty"`
	ByInput  map[string]string `json:"by_input,omitempty"`
	// Operators is the root of the operators of the block's query.
	Operators *incremental.Operator `json:"operators,omitempty"`
	// Reconciles, if set, says why the next run computes the block whole.
	Reconciles string `json:"reconciles,omitempty"`
	// NewDelivery is set if the source holds files that the table does not reflect.
	NewDelivery bool            `json:"new_delivery,omitempty"`
	Pending     []Pending       `json:"pending,omitempty"`
	Warnings    []string        `json:"warnings,omitempty"`
	Suggestions []string        `json:"suggestions,omitempty"`
	Error       *schedule.Error `json:"error,omitempty"`
}

// Pending is the versions of an input that a block has yet to read, both ends included.
type Pending struct {
	Table string `json:"table"`
	From  int64  `json:"from"`
	To    int64  `json:"to"`
}

// Err returns the first block's error.
func (p Plans) Err() error {
	for _, one := range p.Pipelines {
		for _, b := range one.Blocks {
			if b.Error != nil {
				return fmt.Errorf("block %s: %w", b.ID, b.Error.Err())
			}
		}
	}
	return nil
}

// Plan checks the named pipelines, or all, against the lake. It writes nothing. With graphOnly, it reads nothing either.
func Plan(ctx context.Context, r *run.Runner, names []string, o schedule.Options, graphOnly bool) (Plans, error) {
	pipelines, err := r.Graph.Select(names)
	if err != nil {
		return Plans{}, err
	}
	engines, err := r.Engines(o)
	if err != nil {
		return Plans{}, err
	}
	plan := Plans{Format: schedule.Format, Probes: true, Alerts: r.Graph.Alerts}
	planner := run.NewPlanner(r, o)
	for _, nodes := range pipelines {
		one := PipelinePlan{Pipeline: nodes}
		for _, n := range nodes.Blocks {
			block := BlockPlan{Node: n}
			if name := engines.Of(n.ID); name != schedule.DuckDB {
				block.Engine = name
			}
			one.Blocks = append(one.Blocks, block)
		}
		if !graphOnly {
			if err := planBlocks(ctx, r, planner, r.Pipelines[nodes.Name], one.Blocks); err != nil {
				return Plans{}, err
			}
		}
		plan.Pipelines = append(plan.Pipelines, one)
	}
	return plan, nil
}

func planBlocks(ctx context.Context, r *run.Runner, planner *run.Planner, p *run.Pipeline, blocks []BlockPlan) error {
	marks, err := r.Lake.Marks(ctx, p.Name, p.Nodes.Reads())
	if err != nil {
		return err
	}
	for i := range blocks {
		b := &blocks[i]
		plan, inputs, err := planner.Block(ctx, p, b.Node, marks)
		b.Strategy, b.Reason, b.ByInput, b.Error = plan.Strategy, plan.Reason, plan.ByInput, r.PublicError(err)
		b.Operators, b.Suggestions = plan.Operators, plan.Suggestions
		b.Warnings = slices.Concat(plan.Warnings, r.Orphans(ctx, b.Reads...))
		b.setPending(cmp.Or(plan.Next, &position.Decision{}), marks, inputs)
	}
	return ctx.Err()
}

// setPending goes by the block's position where it has read that, and otherwise by the bookmarks.
func (b *BlockPlan) setPending(next *position.Decision, marks schedule.Marks, inputs []pipeline.Ref) {
	if next.Action == position.Reconcile {
		b.Reconciles = next.Reason
	}
	b.NewDelivery = next.Action == position.Advance && len(b.Reads) == 0
	for _, in := range inputs {
		read, ok := next.Since[in.Name]
		if mark, marked := marks.Bookmarks[in.Name]; !ok && marked && !mark.Unreadable {
			read, ok = mark.Version, true
		}
		if ok && read < in.Version {
			b.Pending = append(b.Pending, Pending{Table: in.Name, From: read + 1, To: in.Version})
		}
	}
}
