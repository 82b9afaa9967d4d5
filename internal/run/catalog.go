package run

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/location"
	"github.com/atlas/atlas/internal/block/sidecar"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/protocol/definition"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run/alert"
	"github.com/atlas/atlas/pipeline"
)

// catalog is the binary's pipelines, checked against each other.
type catalog struct {
	Graph     schedule.Graph
	Pipelines map[string]*Pipeline
	// external holds the URIs of the tables outside the lake.
	external map[string]string
	// declared holds the former names of those and of the outputs.
	declared map[string][]string
}

// Pipeline is a pipeline whose blocks are ready to run.
type Pipeline struct {
	pipeline.Pipeline
	Nodes schedule.Pipeline
	Tasks map[string]step.Task
	// Writes holds the outputs of each of Blocks.
	Writes [][]pipeline.Table
	// Sidecars are outside the graph, and so is a pipeline that has nothing else.
	Sidecars []*sidecar.Task
}

func compile(ctx context.Context, pipelines []pipeline.Pipeline, parser engine.Parser) (catalog, error) {
	c := catalog{Pipelines: map[string]*Pipeline{}, external: map[string]string{}}
	var nodes []schedule.Pipeline
	var writers []writer
	for _, p := range pipelines {
		if err := lake.CheckPipelineName(p.Name); err != nil {
			return catalog{}, err
		}
		if c.Pipelines[p.Name] != nil {
			return catalog{}, fault.Usage.Errorf("two pipelines are named %s", p.Name)
		}
		one, err := compileOne(ctx, p, parser)
		if err != nil {
			return catalog{}, fault.Usage.Errorf("pipeline %s: %w", p.Name, err)
		}
		if c.Pipelines[p.Name] = one; len(one.Tasks) > 0 {
			nodes = append(nodes, one.Nodes)
		}
		for _, t := range slices.Concat(one.Writes...) {
			writers = append(writers, writer{p.Name, t})
		}
	}
	err := errors.Join(checkWriters(writers), c.checkExclusive(nodes), c.locate(pipelines, writers))
	if err != nil {
		return catalog{}, fault.Usage.Wrap(err)
	}
	if c.declared, err = c.declaredNames(); err != nil {
		return catalog{}, fault.Usage.Wrap(err)
	}
	if c.Graph, err = schedule.NewGraph(nodes); err != nil {
		return catalog{}, err
	}
	c.Graph.Alerts = c.alertSecrets()
	for _, p := range c.Graph.Pipelines {
		c.Pipelines[p.Name].Nodes = p
	}
	return c, nil
}

func compileOne(ctx context.Context, declared pipeline.Pipeline, parser engine.Parser) (*Pipeline, error) {
	p := &Pipeline{Pipeline: declared, Nodes: schedule.Pipeline{Name: declared.Name, BatchDownstream: declared.BatchDownstream}, Tasks: map[string]step.Task{}}
	if len(p.Blocks) == 0 {
		return nil, errors.New("it has no blocks")
	}
	if err := alert.Check(p.Alerts); err != nil {
		return nil, err
	}
	for i, block := range p.Blocks {
		var opaque definition.Block
		if block != nil {
			opaque = block.Definition()
		}
		var writes []pipeline.Table
		var err error
		switch b := opaque.(type) {
		case step.Block:
			writes, err = p.addTasks(ctx, parser, b)
		case step.Group:
			var members []step.Block
			if members, err = b.Blocks(); err == nil {
				writes, err = p.addTasks(ctx, parser, members...)
			}
		case sidecar.Block:
			err = p.addSidecar(ctx, b, parser)
		default:
			return nil, fmt.Errorf("block %d is not one of package blocks", i+1)
		}
		if err != nil {
			return nil, fmt.Errorf("block %d (%s): %w", i+1, opaque.Kind(), err)
		}
		p.Writes = append(p.Writes, writes)
	}
	return p, nil
}

// addTasks returns the blocks' outputs.
func (p *Pipeline) addTasks(ctx context.Context, parser engine.Parser, blocks ...step.Block) (writes []pipeline.Table, _ error) {
	for _, b := range blocks {
		task, err := b.Compile(ctx, parser)
		if err != nil {
			return nil, err
		}
		spec := task.Spec()
		if err := spec.Check(); err != nil {
			return nil, err
		}
		if p.Tasks[spec.ID] != nil {
			return nil, fmt.Errorf("two blocks write %s", spec.ID)
		}
		p.Tasks[spec.ID], writes = task, append(writes, spec.Writes...)
		node := schedule.Node{
			ID: spec.ID, Kind: b.Kind(), Reads: spec.Reads, Secrets: spec.Secrets, UsesSource: spec.UsesSource, Google: spec.Google,
			Database: spec.Reader != nil, Log: spec.Log,
		}
		for _, t := range spec.Writes {
			node.Writes = append(node.Writes, t.Name)
		}
		p.Nodes.Blocks = append(p.Nodes.Blocks, node)
	}
	return writes, nil
}

func (p *Pipeline) addSidecar(ctx context.Context, b sidecar.Block, parser engine.Parser) error {
	t, err := b.Compile(ctx, parser)
	if err != nil {
		return err
	}
	if p.hasSidecar(b.From) {
		return fmt.Errorf("two sidecars check %s: put their checks in one", b.From)
	}
	p.Sidecars = append(p.Sidecars, t)
	return t.Spec().Check()
}

func (p *Pipeline) hasSidecar(table string) bool {
	return slices.ContainsFunc(p.Sidecars, func(s *sidecar.Task) bool { return s.Spec().ID == table })
}

// locate collects the URIs of the tables outside the lake. A name means one table throughout the binary.
func (c catalog) locate(pipelines []pipeline.Pipeline, writers []writer) error {
	declared := slices.Clone(writers)
	for _, p := range pipelines {
		for _, t := range p.Tables {
			declared = append(declared, writer{p.Name, t})
		}
	}
	seen := map[string]string{}
	for _, t := range declared {
		if err := lake.CheckTableName(t.Name); err != nil {
			return fmt.Errorf("pipeline %s: %w", t.pipeline, err)
		}
		if uri, ok := seen[t.Name]; ok && uri != t.URI {
			return fmt.Errorf("the table %s is declared with two URIs, %q and %q", t.Name, uri, t.URI)
		}
		if seen[t.Name] = t.URI; t.URI != "" {
			c.external[t.Name] = t.URI
		}
	}
	for _, p := range c.Pipelines {
		for i, n := range p.Nodes.Blocks {
			inBucket := func(table string) bool { return location.InBucket(c.external[table]) }
			p.Nodes.Blocks[i].Google = n.Google || slices.ContainsFunc(slices.Concat(n.Reads, n.Writes), inBucket)
		}
	}
	return nil
}

// Find returns a pipeline of the graph.
func (c catalog) Find(name string) (*Pipeline, error) {
	if _, err := c.Graph.Find(name); err != nil {
		return nil, err
	}
	return c.Pipelines[name], nil
}

// Selected is Find for a run of some blocks: the pipeline's Nodes are only those.
func (c catalog) Selected(name string, selectors []string) (*Pipeline, error) {
	nodes, err := c.Graph.Part([]string{name}, selectors)
	if err != nil {
		return nil, err
	}
	p := *c.Pipelines[name]
	p.Nodes = nodes[0]
	return &p, nil
}

func (p *Pipeline) node(id string) (schedule.Node, error) {
	var ids []string
	for _, n := range p.Nodes.Blocks {
		if n.ID == id {
			return n, nil
		}
		ids = append(ids, n.ID)
	}
	return schedule.Node{}, fault.Usage.Errorf("pipeline %s has no block %q (its blocks are %s)", p.Name, id, strings.Join(ids, ", "))
}

// Choose returns the named pipelines or all, in order of their names, whether or not they are in the graph.
func (c catalog) Choose(names []string) ([]*Pipeline, error) {
	all := slices.Sorted(maps.Keys(c.Pipelines))
	for _, name := range names {
		if c.Pipelines[name] == nil {
			return nil, fault.Usage.Errorf("unknown pipeline %q (this binary has %s)", name, strings.Join(all, ", "))
		}
	}
	var chosen []*Pipeline
	for _, name := range all {
		if len(names) == 0 || slices.Contains(names, name) {
			chosen = append(chosen, c.Pipelines[name])
		}
	}
	return chosen, nil
}

func (c catalog) hasBlock(id string) bool {
	for _, p := range c.Pipelines {
		if p.Tasks[id] != nil || p.hasSidecar(id) {
			return true
		}
	}
	return false
}

// Writer returns the name of the first pipeline that writes a table, or "".
func (c catalog) Writer(table string) string {
	for _, p := range c.Graph.Pipelines {
		if slices.Contains(p.Writes(), table) {
			return p.Name
		}
	}
	return ""
}

// filesThatRead names, for a message, the models that read a table.
func (c catalog) filesThatRead(table string) string {
	var files []string
	for _, p := range c.Graph.Pipelines {
		for _, n := range p.Blocks {
			if file := c.Pipelines[p.Name].Tasks[n.ID].Spec().File; file != "" && slices.Contains(n.Reads, table) {
				files = append(files, " in "+file)
			}
		}
	}
	return strings.Join(files, ",")
}
