package run

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/pipeline"
)

// The mistakes in declarations that no block can see by itself.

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
	for _, names := range [][]string{t.Key, t.PartitionBy, t.ClusterBy} {
		if name, ok := schema.Repeated(names); ok {
			return fmt.Errorf("the column %q is listed twice", name)
		}
	}
	switch s := t.Slice; {
	case s.Column == "" && len(s.Values) == 0:
		return nil
	case len(s.Values) == 0 || s.Column == "":
		return errors.New("a Slice needs both a Column and Values")
	case !schema.HasName(t.PartitionBy, s.Column) || len(t.Key) > 0 && !schema.HasName(t.Key, s.Column):
		return fmt.Errorf("the slice column %q must be in both PartitionBy and Key", s.Column)
	}
	return nil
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
