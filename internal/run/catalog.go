package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/location"
	"github.com/atlas/atlas/internal/block/sidecar"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/pipeline"
)

// catalog is the binary's pipelines, checked against each other.
type catalog struct {
	graph     schedule.Graph
	pipelines map[string]*compiled
	// elsewhere holds the URIs of the tables outside the lake.
	elsewhere map[string]string
}

// compiled is a pipeline whose blocks are ready to run.
type compiled struct {
	pipeline.Pipeline
	nodes schedule.Pipeline
	tasks map[string]step.Task
	// sidecars are outside the graph, and so is a pipeline that has nothing else.
	sidecars []*sidecar.Task
}

func compile(ctx context.Context, pipelines []pipeline.Pipeline, parser engine.Parser) (catalog, error) {
	c := catalog{pipelines: map[string]*compiled{}, elsewhere: map[string]string{}}
	var nodes []schedule.Pipeline
	var writers []writer
	for _, p := range pipelines {
		if err := lake.CheckPipelineName(p.Name); err != nil {
			return catalog{}, err
		}
		if c.pipelines[p.Name] != nil {
			return catalog{}, fault.Usage.Errorf("two pipelines are named %s", p.Name)
		}
		one, err := compileOne(ctx, p, parser)
		if err != nil {
			return catalog{}, fault.Usage.Errorf("pipeline %s: %w", p.Name, err)
		}
		if c.pipelines[p.Name] = one; len(one.tasks) > 0 {
			nodes = append(nodes, one.nodes)
		}
		for _, n := range one.nodes.Blocks {
			for _, t := range one.tasks[n.ID].Spec().Writes {
				writers = append(writers, writer{p.Name, t})
			}
		}
	}
	err := errors.Join(checkWriters(writers), checkCustomSinks(nodes), c.locate(pipelines, writers))
	if err != nil {
		return catalog{}, fault.Usage.Wrap(err)
	}
	if c.graph, err = schedule.NewGraph(nodes); err != nil {
		return catalog{}, err
	}
	for _, p := range c.graph.Pipelines {
		c.pipelines[p.Name].nodes = p
	}
	return c, nil
}

func compileOne(ctx context.Context, p pipeline.Pipeline, parser engine.Parser) (*compiled, error) {
	c := &compiled{Pipeline: p, nodes: schedule.Pipeline{Name: p.Name, BatchDownstream: p.BatchDownstream}, tasks: map[string]step.Task{}}
	if len(p.Blocks) == 0 {
		return nil, errors.New("it has no blocks")
	}
	for i, declared := range p.Blocks {
		var block step.Block
		if declared != nil {
			block, _ = declared.Definition().(step.Block)
		}
		if block == nil {
			return nil, fmt.Errorf("block %d is not one of package blocks", i+1)
		}
		task, err := block.Compile(ctx, parser)
		if err == nil {
			err = checkSpec(task.Spec())
		}
		if watcher, ok := task.(*sidecar.Task); ok && err == nil {
			if err = c.addSidecar(watcher); err == nil {
				continue
			}
		}
		if err != nil {
			return nil, fmt.Errorf("block %d (%s): %w", i+1, block.Kind(), err)
		}
		spec := task.Spec()
		if c.tasks[spec.ID] != nil {
			return nil, fmt.Errorf("two blocks write %s", spec.ID)
		}
		c.tasks[spec.ID] = task
		node := schedule.Node{ID: spec.ID, Kind: block.Kind(), Reads: spec.Reads, Secrets: spec.Secrets, UsesSource: spec.UsesSource, Google: spec.Google}
		for _, t := range spec.Writes {
			node.Writes = append(node.Writes, t.Name)
		}
		c.nodes.Blocks = append(c.nodes.Blocks, node)
	}
	return c, nil
}

func checkSpec(spec step.Spec) error {
	for _, name := range spec.Reads {
		if err := lake.CheckTableName(name); err != nil {
			return err
		}
	}
	for _, t := range spec.Writes {
		if err := lake.CheckTableName(t.Name); err != nil {
			return err
		}
		if err := checkLayout(t); err != nil {
			return fmt.Errorf("table %s: %w", t.Name, err)
		}
	}
	return nil
}

func checkLayout(t pipeline.Table) error {
	for _, names := range [][]string{t.Key, t.PartitionBy} {
		for i, name := range names {
			if containsFold(names[:i], name) {
				return fmt.Errorf("the column %q is listed twice", name)
			}
		}
	}
	switch s := t.Slice; {
	case s.Column == "" && len(s.Values) == 0:
		return nil
	case len(s.Values) == 0 || s.Column == "":
		return errors.New("a Slice needs both a Column and Values")
	case !containsFold(t.PartitionBy, s.Column) || len(t.Key) > 0 && !containsFold(t.Key, s.Column):
		return fmt.Errorf("the slice column %q must be in both PartitionBy and Key", s.Column)
	}
	return nil
}

func containsFold(names []string, name string) bool {
	return slices.ContainsFunc(names, func(n string) bool { return strings.EqualFold(n, name) })
}

// writer is a pipeline's declaration of a table that it writes.
type writer struct {
	pipeline string
	pipeline.Table
}

func checkWriters(writers []writer) error {
	for i, a := range writers {
		for _, b := range writers[:i] {
			shared := slices.ContainsFunc(a.Slice.Values, func(v string) bool { return slices.Contains(b.Slice.Values, v) })
			switch {
			case a.URI+b.URI == "" && (strings.HasPrefix(a.Name, b.Name+".") || strings.HasPrefix(b.Name, a.Name+".")):
				return fmt.Errorf("the tables %s and %s would lie one inside the other: rename one", a.Name, b.Name)
			case a.Name != b.Name:
				if a.URI != "" && a.URI == b.URI {
					return fmt.Errorf("the tables %s and %s have the same URI: give them one name", a.Name, b.Name)
				}
			case a.pipeline == b.pipeline:
				return fmt.Errorf("pipeline %s: two blocks write %s", a.pipeline, a.Name)
			case a.Slice.Column == "" || !strings.EqualFold(a.Slice.Column, b.Slice.Column) || shared:
				return fmt.Errorf("the pipelines %s and %s write the same rows of %s: give each its own values of one Slice column", b.pipeline, a.pipeline, a.Name)
			}
		}
	}
	return nil
}

// checkCustomSinks refuses a name that two pipelines use. It has one position, so each Writer would miss the other's loads.
func checkCustomSinks(pipelines []schedule.Pipeline) error {
	owners := map[string]string{}
	for _, p := range pipelines {
		for _, n := range p.Blocks {
			if other, taken := owners[n.ID]; taken && strings.HasPrefix(n.ID, "custom:") {
				return fmt.Errorf("the pipelines %s and %s both load %s: give each sink its own Name", other, p.Name, n.ID)
			}
			owners[n.ID] = p.Name
		}
	}
	return nil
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
			c.elsewhere[t.Name] = t.URI
		}
	}
	for _, p := range c.pipelines {
		for i, n := range p.nodes.Blocks {
			inBucket := func(table string) bool { return location.InBucket(c.elsewhere[table]) }
			p.nodes.Blocks[i].Google = n.Google || slices.ContainsFunc(slices.Concat(n.Reads, n.Writes), inBucket)
		}
	}
	return nil
}

func (c catalog) pipeline(name string) (*compiled, error) {
	if _, err := c.graph.Find(name); err != nil {
		return nil, err
	}
	return c.pipelines[name], nil
}

func (p *compiled) node(id string) (schedule.Node, error) {
	var ids []string
	for _, n := range p.nodes.Blocks {
		if n.ID == id {
			return n, nil
		}
		ids = append(ids, n.ID)
	}
	return schedule.Node{}, fault.Usage.Errorf("pipeline %s has no block %q (its blocks are %s)", p.Name, id, strings.Join(ids, ", "))
}
