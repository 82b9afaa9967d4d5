package run

import (
	"fmt"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/pipeline"
)

// The mistakes in declarations that no block can see by itself.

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
			case describedApart(a.Table, b.Table):
				return fmt.Errorf("the pipelines %s and %s describe %s differently: leave the descriptions to one", b.pipeline, a.pipeline, a.Name)
			}
		}
	}
	return nil
}

func describedApart(a, b pipeline.Table) bool {
	differ := func(x, y string) bool { return x != "" && y != "" && x != y }
	for name, text := range a.ColumnDescriptions {
		for other, otherText := range b.ColumnDescriptions {
			if strings.EqualFold(name, other) && differ(text, otherText) {
				return true
			}
		}
	}
	return differ(a.Description, b.Description)
}

// checkExclusive refuses a sink that two pipelines may not share. It has one position, so each would miss the other's loads.
func (c catalog) checkExclusive(pipelines []schedule.Pipeline) error {
	owners := map[string]string{}
	for _, p := range pipelines {
		for _, n := range p.Blocks {
			if other, taken := owners[n.ID]; taken && c.Pipelines[p.Name].Tasks[n.ID].Spec().Exclusive {
				return fmt.Errorf("the pipelines %s and %s both load %s: give each sink its own Name", other, p.Name, n.ID)
			}
			owners[n.ID] = p.Name
		}
	}
	return nil
}
