// Package schedule walks the graph of a set of pipelines with any executor, and defines the JSON
// that passes between the walk and the steps. It needs no cgo, so the Dagger module can import it.
package schedule

import (
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/fault"
)

// Format is the version of the step protocol and of run records.
const Format = 1

// Graph is what `atlas plan --json` prints first: every pipeline of a binary, in dependency order.
type Graph struct {
	Format int `json:"format"`
	// Probes is set if the binary knows Request.Probe.
	Probes    bool       `json:"probes,omitempty"`
	Pipelines []Pipeline `json:"pipelines"`
	// Alerts goes by the pipelines' names, and includes those that have only sidecars.
	Alerts map[string]AlertSecrets `json:"alerts,omitempty"`
}

// AlertSecrets names the environment variables with the addresses that a pipeline's runs, and its sidecars, send to.
type AlertSecrets struct {
	Runs     []string `json:"runs,omitempty"`
	Sidecars []string `json:"sidecars,omitempty"`
}

// Pipeline is the blocks that a run executes, in dependency order.
type Pipeline struct {
	Name            string `json:"name"`
	BatchDownstream bool   `json:"batch_downstream,omitempty"`
	Blocks          []Node `json:"blocks"`
}

// Node is a block.
type Node struct {
	// ID is the block's output table, or its sink's target.
	ID     string   `json:"id"`
	Kind   string   `json:"kind"`
	Reads  []string `json:"reads,omitempty"`
	Writes []string `json:"writes,omitempty"`
	// Secrets names the environment variables that the block may read.
	Secrets []string `json:"secrets,omitempty"`
	// UsesSource is set if the block reads under --source.
	UsesSource bool `json:"uses_source,omitempty"`
	// Google is set if the block needs Google credentials wherever the lake and the source are.
	Google bool `json:"google,omitempty"`
	// Database is set if the block reads one, and Log if it does so through a replication slot.
	Database bool `json:"database,omitempty"`
	Log      bool `json:"log,omitempty"`
}

// Reads lists, in order, the tables that the pipeline's blocks read. Each has a bookmark.
func (p Pipeline) Reads() []string { return p.tables(func(n Node) []string { return n.Reads }) }

// Writes lists, in order, the tables that the pipeline's blocks write.
func (p Pipeline) Writes() []string { return p.tables(func(n Node) []string { return n.Writes }) }

// Inputs lists the tables that the pipeline reads and does not write.
func (p Pipeline) Inputs() []string {
	written := p.Writes()
	return slices.DeleteFunc(p.Reads(), func(table string) bool { return slices.Contains(written, table) })
}

func (p Pipeline) tables(of func(Node) []string) []string {
	var tables []string
	for _, n := range p.Blocks {
		tables = append(tables, of(n)...)
	}
	slices.Sort(tables)
	return slices.Compact(tables)
}

func (p Pipeline) feeds(other Pipeline) bool { return overlap(p.Writes(), other.Inputs()) }

func (n Node) feeds(other Node) bool { return overlap(n.Writes, other.Reads) }

func overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(item string) bool { return slices.Contains(b, item) })
}

// NewGraph puts pipelines and their blocks in dependency order, and otherwise as given. A cycle is an error.
func NewGraph(pipelines []Pipeline) (Graph, error) {
	pipelines = slices.Clone(pipelines)
	for i, p := range pipelines {
		blocks, err := order(p.Blocks, Node.feeds, func(n Node) string { return n.ID })
		if err != nil {
			return Graph{}, fault.Usage.Errorf("pipeline %s: its blocks %w", p.Name, err)
		}
		pipelines[i].Blocks = blocks
	}
	pipelines, err := order(pipelines, Pipeline.feeds, func(p Pipeline) string { return p.Name })
	if err != nil {
		return Graph{}, fault.Usage.Errorf("the pipelines %w", err)
	}
	return Graph{Format: Format, Pipelines: pipelines}, nil
}

func order[T Node | Pipeline](items []T, feeds func(T, T) bool, name func(T) string) ([]T, error) {
	var sorted []T
	var path []string
	done := make([]bool, len(items))
	var visit func(i int) error
	visit = func(i int) error {
		if done[i] {
			return nil
		}
		if at := slices.Index(path, name(items[i])); at >= 0 {
			return fault.Usage.Errorf("form a cycle: %s", strings.Join(append(path[at:], path[at]), " reads "))
		}
		path = append(path, name(items[i]))
		for j := range items {
			if feeds(items[j], items[i]) {
				if err := visit(j); err != nil {
					return err
				}
			}
		}
		path, done[i], sorted = path[:len(path)-1], true, append(sorted, items[i])
		return nil
	}
	for i := range items {
		if err := visit(i); err != nil {
			return nil, err
		}
	}
	return sorted, nil
}

// Find returns the named pipeline.
func (g Graph) Find(name string) (Pipeline, error) {
	var names []string
	for _, p := range g.Pipelines {
		if p.Name == name {
			return p, nil
		}
		names = append(names, p.Name)
	}
	return Pipeline{}, fault.Usage.Errorf("there is no pipeline %q (the pipelines are %s)", name, strings.Join(names, ", "))
}

// Select returns the named pipelines in dependency order, or all of them if none is named.
func (g Graph) Select(names []string) ([]Pipeline, error) {
	for _, name := range names {
		if _, err := g.Find(name); err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(slices.Clone(g.Pipelines), func(p Pipeline) bool {
		return len(names) > 0 && !slices.Contains(names, p.Name)
	}), nil
}
