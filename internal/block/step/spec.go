package step

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/pipeline"
)

// Check finds the mistakes in the tables that a block declares.
func (spec Spec) Check() error {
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
	for _, names := range [][]string{t.Key, t.PartitionBy, t.ClusterBy, slices.Sorted(maps.Keys(t.ColumnDescriptions))} {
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
