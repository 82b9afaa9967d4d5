package pipelinetest

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/sink"
	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/internal/base/location"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/protocol/definition"
	"github.com/atlas/atlas/internal/run"
	replica "github.com/atlas/atlas/internal/sink"
	delivery "github.com/atlas/atlas/internal/source"
	"github.com/atlas/atlas/internal/source/files"
	"github.com/atlas/atlas/pipeline"
)

// isolated is a pipeline that reaches nothing outside the test's folder.
type isolated struct {
	pipeline.Pipeline
	// writes holds the outputs of each block.
	writes [][]pipeline.Table
}

// isolate checks the pipelines as they are declared, and then cuts them off. Checking connects to nothing.
func isolate(ctx context.Context, c run.Config) (_ []isolated, err error) {
	r, err := run.New(ctx, c)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, r.Close()) }()
	var pipelines []isolated
	for _, p := range c.Pipelines {
		one := isolated{Pipeline: p, writes: r.Pipelines[p.Name].Writes}
		one.Blocks = nil
		for i, declared := range p.Blocks {
			block, err := cutOff(declared)
			if err != nil {
				return nil, fmt.Errorf("pipeline %s: block %d: %w", p.Name, i+1, err)
			}
			one.Blocks = append(one.Blocks, block)
		}
		pipelines = append(pipelines, one)
	}
	return pipelines, nil
}

func cutOff(block pipeline.Block) (pipeline.Block, error) {
	switch b := block.(type) {
	case *blocks.Ingest:
		return cutOff(*b)
	case *blocks.Replicate:
		return cutOff(*b)
	case blocks.Ingest:
		b.From = localSource{b.From}
		return b, nil
	case blocks.Replicate:
		b.To = discarded{b.To.Replica()}
		return b, nil
	}
	if kind := block.Definition().Kind(); kind == "ingest" || kind == "replicate" {
		return nil, fmt.Errorf("the %s block inside %T cannot be cut off from the real world: list the block itself", kind, block)
	}
	return block, nil
}

// partOfGroup is a group of blocks, each with one output, less those whose outputs are given.
type partOfGroup struct {
	group  step.Group
	writes []pipeline.Table
	given  []string
}

func (p partOfGroup) Definition() definition.Block {
	return step.Group{Name: p.group.Name, Blocks: func() (kept []step.Block, _ error) {
		members, err := p.group.Blocks()
		for i, member := range members {
			if i >= len(p.writes) || !slices.Contains(p.given, p.writes[i].Name) {
				kept = append(kept, member)
			}
		}
		return kept, err
	}}
}

// localSource reads the files of a URL or a bucket from the source folder. Other sources get no secrets.
type localSource struct{ source.Source }

func (s localSource) Delivery() delivery.Source {
	declared := s.Source.Delivery()
	local, ok := declared.(files.Source)
	if !ok || !location.HoldsURI(local.Path) {
		return declared
	}
	if location.InBucket(local.Path) {
		_, local.Path = location.CutBucket(local.Path)
		return local
	}
	address, err := url.Parse(local.Path)
	local.Path, local.HeaderSecret = "index", ""
	if err == nil && strings.Trim(address.Path, "/") != "" {
		local.Path = path.Base(address.Path)
	}
	return local
}

// discarded has a real sink's name, and throws its loads away.
type discarded struct{ declared replica.Sink }

func (d discarded) Replica() replica.Sink { return d }

func (d discarded) Spec() (replica.Spec, error) {
	spec, err := d.declared.Spec()
	return replica.Spec{Name: spec.Name, WriteOnly: true, ManyTables: spec.ManyTables}, err
}

func (d discarded) Open(ctx context.Context, env replica.Env) (replica.Target, error) {
	return sink.Custom{Name: "discarded", Writer: d}.Replica().Open(ctx, env)
}

func (discarded) Write(context.Context, sink.Load) error { return nil }
