package schedule

import (
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/fault"
)

// Choose returns the graph with only the blocks that the values of --select name, or all of it if there are none.
// NAME is a block or a table that one writes. NAME+ adds all that depends on it, and +NAME all that it depends on.
func (g Graph) Choose(selectors []string) (Graph, error) {
	if len(selectors) == 0 {
		return g, nil
	}
	var nodes []Node
	for _, p := range g.Pipelines {
		nodes = append(nodes, p.Blocks...)
	}
	chosen := map[string]bool{}
	for _, selector := range selectors {
		picked := pick(nodes, selector)
		if len(picked) == 0 {
			return Graph{}, fault.Usage.Errorf("--select %q matches no block: give NAME, NAME+ or +NAME, with a name that `plan --graph` lists", selector)
		}
		for _, n := range picked {
			chosen[n.ID] = true
		}
	}
	part := Graph{Format: g.Format}
	for _, p := range g.Pipelines {
		if p.Blocks = slices.DeleteFunc(slices.Clone(p.Blocks), func(n Node) bool { return !chosen[n.ID] }); len(p.Blocks) > 0 {
			part.Pipelines = append(part.Pipelines, p)
		}
	}
	return part, nil
}

// pick takes nodes in dependency order.
func pick(nodes []Node, selector string) []Node {
	name, inputs := strings.CutPrefix(selector, "+")
	name, readers := strings.CutSuffix(name, "+")
	named := func(n Node) bool { return n.ID == name || slices.Contains(n.Writes, name) }
	var down, up []Node
	for _, n := range nodes {
		if named(n) || readers && (slices.Contains(n.Reads, name) || slices.ContainsFunc(down, func(earlier Node) bool { return earlier.feeds(n) })) {
			down = append(down, n)
		}
	}
	for _, n := range slices.Backward(nodes) {
		if inputs && (named(n) || slices.ContainsFunc(up, n.feeds)) {
			up = append(up, n)
		}
	}
	return append(down, up...)
}

// Part returns the chosen blocks of the named pipelines, or of all, in dependency order.
func (g Graph) Part(names, selectors []string) ([]Pipeline, error) {
	if _, err := g.Select(names); err != nil {
		return nil, err
	}
	chosen, err := g.Choose(selectors)
	if err != nil {
		return nil, err
	}
	part := slices.DeleteFunc(slices.Clone(chosen.Pipelines), func(p Pipeline) bool { return len(names) > 0 && !slices.Contains(names, p.Name) })
	if len(part) == 0 && len(selectors) > 0 {
		return nil, fault.Usage.Errorf("--select matches no block of %s", strings.Join(names, " or "))
	}
	return part, nil
}
