package run

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/block/position"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/pipeline"
)

// Plan is what `atlas plan --json` prints: a schedule.Graph, with more said of each block.
type Plan struct {
	Format    int            `json:"format"`
	Pipelines []PipelinePlan `json:"pipelines"`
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
	// Reconciles, if set, says why the next run computes the block whole.
	Reconciles string `json:"reconciles,omitempty"`
	// NewDelivery is set if the source holds files that the table does not reflect.
	NewDelivery bool            `json:"new_delivery,omitempty"`
	Pending     []Pending       `json:"pending,omitempty"`
	Error       *schedule.Error `json:"error,omitempty"`
}

// Pending is the versions of an input that a block has yet to read, both ends included.
type Pending struct {
	Table string `json:"table"`
	From  int64  `json:"from"`
	To    int64  `json:"to"`
}

// Err returns the first block's error.
func (p Plan) Err() error {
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
func (r *Runner) Plan(ctx context.Context, names []string, o schedule.Options, graphOnly bool) (Plan, error) {
	pipelines, err := r.graph.Select(names)
	if err != nil {
		return Plan{}, err
	}
	engines, err := r.Engines(o)
	if err != nil {
		return Plan{}, err
	}
	plan := Plan{Format: schedule.Format}
	p := planner{Runner: r, options: o, schemas: map[string]schema.Schema{}}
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
			if err := p.pipeline(ctx, r.pipelines[nodes.Name], one.Blocks); err != nil {
				return Plan{}, err
			}
		}
		plan.Pipelines = append(plan.Pipelines, one)
	}
	return plan, nil
}

// planner carries the columns that tables will have from each block to the next.
type planner struct {
	*Runner
	options schedule.Options
	schemas map[string]schema.Schema
	// planned lists the tables that blocks so far write, which need not exist yet.
	planned []string
	// offline keeps the blocks from their sources.
	offline bool
}

func (p *planner) pipeline(ctx context.Context, c *compiled, blocks []BlockPlan) error {
	folder, err := p.Lake.Folder(c.Name)
	if err != nil {
		return err
	}
	marks, err := folder.Marks(ctx)
	if err != nil {
		return err
	}
	for i := range blocks {
		blocks[i].Error = p.publicError(p.block(ctx, c, marks, &blocks[i]))
		p.planned = append(p.planned, blocks[i].Writes...)
	}
	return ctx.Err()
}

func (p *planner) block(ctx context.Context, c *compiled, marks schedule.Marks, plan *BlockPlan) error {
	request := schedule.Request{Options: p.options}
	for _, name := range plan.Reads {
		ref, err := p.latest(ctx, name)
		if err == nil {
			request.Inputs = append(request.Inputs, ref)
		} else if fault.Of(err) != fault.Usage || !slices.Contains(p.planned, name) {
			return err
		}
	}
	task, ok := c.tasks[plan.ID].(step.Planner)
	if !ok {
		return nil
	}
	node := p.withSourceIfAny(ctx, c, plan.Node, p.options)
	node.UsesSource = node.UsesSource && !p.offline
	return p.inEnv(ctx, c, node, request, &schedule.Result{}, func(env *step.Env) error {
		env.Marks, env.Planning, env.Offline = &marks, true, p.offline
		schemas := env.Schemas()
		maps.Copy(schemas, p.schemas)
		f, err := task.Plan(ctx, env, schemas)
		maps.Copy(p.schemas, f.Outputs)
		plan.Strategy, plan.Reason, plan.ByInput = f.Strategy, f.Reason, f.ByInput
		plan.foresee(cmp.Or(f.Next, &position.Decision{}), marks, request.Inputs)
		if err != nil {
			return err
		}
		return checkOutputs(ctx, env.Session, f.Outputs)
	})
}

// withSourceIfAny lets a block that only looks do without the source, where none is given and there is no sample.
func (r *Runner) withSourceIfAny(ctx context.Context, c *compiled, node schedule.Node, o schedule.Options) schedule.Node {
	if _, err := r.sourceLabel(ctx, c, o); err != nil && o.Source == "" {
		node.UsesSource = false
	}
	return node
}

// foresee goes by the block's position where it has read that, and otherwise by the bookmarks.
func (b *BlockPlan) foresee(next *position.Decision, marks schedule.Marks, inputs []pipeline.Ref) {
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
