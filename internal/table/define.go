package table

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/pipeline"
)

// Table properties that Atlas sets.
const (
	// managedProperty marks a table that Atlas created, whose columns and partitions follow the code.
	managedProperty = "atlas.managed"
	// keyProperty and clusterProperty hold the Key and the ClusterBy as JSON lists.
	keyProperty     = "atlas.key"
	clusterProperty = "atlas.clusterBy"
	// askedVectorsProperty marks deletion vectors that the code switched on, and so may switch off.
	askedVectorsProperty = "atlas.deletionVectors"
	vectorsProperty      = "delta.enableDeletionVectors"
)

// Key returns the key that a table was last written with, or nil.
func Key(snap *delta.Snapshot) []string { return namesIn(snap, keyProperty) }

// ClusterBy returns the columns by which a table's files are kept sorted, or nil.
func ClusterBy(snap *delta.Snapshot) []string { return namesIn(snap, clusterProperty) }

func namesIn(snap *delta.Snapshot, property string) (names []string) {
	if json.Unmarshal([]byte(snap.Metadata.Configuration[property]), &names) != nil {
		return nil
	}
	return names
}

// shape is what a table will be once a writer has committed.
type shape struct {
	delta.Definition
	key, clusterBy []string
	// rebuild, if set, says why the stored files cannot stay.
	rebuild string
}

// shapeOf settles how rows with the given columns are stored in a table that may exist already.
func shapeOf(decl pipeline.Table, base *delta.Snapshot, columns schema.Schema) (shape, error) {
	for _, f := range columns {
		if FeedColumns.Index(f.Name) >= 0 || strings.HasPrefix(strings.ToLower(f.Name), schema.Reserved) {
			return shape{}, fmt.Errorf("the column name %q is reserved: choose another", f.Name)
		}
	}
	s := shape{Definition: delta.Definition{Schema: columns, Configuration: map[string]string{}}}
	partitionBy := decl.PartitionBy
	shared := base != nil && (decl.Slice.Column != "" || base.Metadata.Configuration[managedProperty] == "")
	var err error
	switch {
	case base == nil:
		s.Configuration[managedProperty] = "true"
	case shared:
		if s.Schema, err = extend(base.Schema, columns); err != nil {
			return shape{}, err
		}
		if partitionBy == nil {
			partitionBy = base.Metadata.PartitionColumns
		}
	default:
		s.Schema, s.rebuild = follow(base.Schema, columns)
	}
	if s.key, err = resolveNames(s.Schema, columns, decl.Key); err != nil {
		return shape{}, fmt.Errorf("its Key: %w", err)
	}
	if s.PartitionColumns, err = resolveNames(s.Schema, s.Schema, partitionBy); err != nil {
		return shape{}, fmt.Errorf("its PartitionBy: %w", err)
	}
	if err := checkPartitions(s.Schema, s.PartitionColumns); err != nil {
		return shape{}, err
	}
	if s.clusterBy, err = resolveNames(s.Schema, s.Schema, decl.ClusterBy); err == nil {
		err = checkClustering(s.Schema, s.clusterBy, s.PartitionColumns)
	}
	if err != nil {
		return shape{}, fmt.Errorf("its ClusterBy: %w", err)
	}
	if base != nil && !slices.Equal(s.PartitionColumns, base.Metadata.PartitionColumns) {
		if shared {
			return shape{}, fmt.Errorf("it is partitioned by %q, and others rely on that: declare the same PartitionBy", base.Metadata.PartitionColumns)
		}
		s.rebuild = "the partition columns changed"
	}
	if err := s.describe(decl); err != nil {
		return shape{}, err
	}
	return s, s.configure(decl, base)
}

func (s *shape) configure(decl pipeline.Table, base *delta.Snapshot) error {
	sliced := decl.Slice.Column != ""
	for property, names := range map[string][]string{keyProperty: s.key, clusterProperty: s.clusterBy} {
		s.Configuration[property] = ""
		if len(names) > 0 {
			list, err := json.Marshal(names)
			if err != nil {
				return err
			}
			s.Configuration[property] = string(list)
		}
	}
	if base != nil && sliced && Key(base) != nil && !slices.Equal(Key(base), s.key) {
		return fmt.Errorf("its key is %q, and every writer of a slice must declare the same", Key(base))
	}
	switch {
	case decl.DeletionVectors && (base == nil || !base.DeletionVectorsEnabled()):
		s.Configuration[vectorsProperty], s.Configuration[askedVectorsProperty] = "true", "true"
	case !decl.DeletionVectors && base != nil && !sliced && base.Metadata.Configuration[askedVectorsProperty] != "":
		s.Configuration[vectorsProperty], s.Configuration[askedVectorsProperty] = "", ""
	}
	return nil
}

// follow gives the table exactly the new columns, keeping the constraints and comments of those that stay.
func follow(stored, columns schema.Schema) (next schema.Schema, rebuild string) {
	next = slices.Clone(columns)
	for _, was := range stored {
		switch i := next.Index(was.Name); {
		case i < 0 || next[i].Name != was.Name:
			rebuild = fmt.Sprintf("the column %q is gone", was.Name)
		case next[i].TypeName() != was.TypeName():
			rebuild = fmt.Sprintf("the column %q changed from %s to %s", was.Name, was.TypeName(), next[i].TypeName())
		default:
			next[i] = was
		}
	}
	return next, rebuild
}

// extend adds the new columns to a table whose own are not this writer's to change.
func extend(stored, columns schema.Schema) (schema.Schema, error) {
	next := slices.Clone(stored)
	for _, f := range columns {
		was, ok := stored.Find(f.Name)
		if !ok {
			next = append(next, f)
		} else if !f.Widens(was, schema.ToDouble) {
			return nil, fmt.Errorf("its column %q is %s, and others rely on that, but the block gives %s: cast it", was.Name, was.TypeName(), f.TypeName())
		}
	}
	return next, nil
}

// resolveNames spells names, which must be among the given columns, as the table does.
func resolveNames(table, given schema.Schema, names []string) ([]string, error) {
	if _, err := given.Select(names); err != nil {
		return nil, err
	}
	fields, err := table.Select(names)
	return fields.Names(), err
}

func checkPartitions(s schema.Schema, names []string) error {
	if len(names) == len(s) {
		return fmt.Errorf("a table needs a column that is not a partition column")
	}
	for _, name := range names {
		if f, _ := s.Find(name); f.Type.Nested() {
			return fmt.Errorf("the column %q is %s, which cannot be a partition column", name, f.Type)
		}
	}
	return nil
}

func (t *Table) misdeclared(err error) error { return fault.Usage.Errorf("table %s: %w", t.Name, err) }
