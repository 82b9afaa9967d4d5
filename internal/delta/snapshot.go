package delta

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/store"
)

// Keys of field metadata.
const (
	physicalNameKey = "delta.columnMapping.physicalName"
	fieldIDKey      = "delta.columnMapping.id"
	invariantsKey   = "delta.invariants"
	typeChangesKey  = "delta.typeChanges"
)

// Snapshot is the state of a table at a version.
type Snapshot struct {
	Version  int64
	Protocol Protocol
	Metadata Metadata
	Schema   schema.Schema
	// Files has the oldest first: by modification time, then by place in the log.
	Files []File
	// Txns holds the latest transaction version of each application id.
	Txns map[string]int64

	txns       map[string]txnAction
	domains    map[string]domainAction
	tombstones []FileAction
	// generation and stamp identify the version's log file, where it was seen.
	generation store.Generation
	stamp      string
	stats      *statsCache
}

// interpret checks that Atlas can read the snapshot, and parses its schema.
func (s *Snapshot) interpret() error {
	log := fmt.Sprintf("the log at version %d", s.Version)
	if s.Protocol.MinReaderVersion == 0 && s.Protocol.MinWriterVersion == 0 {
		return corrupt(log, errors.New("it has no protocol action"))
	}
	if err := s.Protocol.readable(); err != nil {
		return err
	}
	if s.Metadata.SchemaString == "" {
		return corrupt(log, errors.New("it has no metaData action with a schema"))
	}
	if provider := s.Metadata.Format.Provider; !strings.EqualFold(provider, "parquet") {
		return fmt.Errorf("data files of format %q are %w", provider, ErrUnsupported)
	}
	fields, err := schema.ParseJSON(s.Metadata.SchemaString)
	if err != nil {
		return fmt.Errorf("the schema of version %d cannot be read: %w", s.Version, err)
	}
	for _, column := range s.Metadata.PartitionColumns {
		if f, ok := fields.Find(column); !ok || f.Type.Nested() {
			return corrupt(log, fmt.Errorf("partition column %q is not a primitive column of the schema", column))
		}
	}
	mode := s.ColumnMapping()
	if mode != "none" && mode != "name" && mode != "id" {
		return fmt.Errorf("column mapping mode %q is %w", mode, ErrUnsupported)
	}
	for path, f := range allFields(fields) {
		if _, hasID := FieldID(f); mode != "none" && f.Metadata[physicalNameKey] == nil || mode == "id" && !hasID {
			return corrupt(log, fmt.Errorf("column %q lacks its column mapping metadata", path))
		}
		if err := checkTypeChanges(f); err != nil {
			return fmt.Errorf("column %q: %w", path, err)
		}
	}
	s.Schema, s.stats = append(schema.Schema{}, fields...), &statsCache{}
	return nil
}

// Rows returns how many rows the files hold, less those that their vectors delete.
// The count is not known if a file lacks statistics.
func (s *Snapshot) Rows(files []File) (n int64, known bool) {
	for _, f := range files {
		records, ok := f.NumRecords()
		if !ok {
			return 0, false
		}
		if n += records; f.DeletionVector != nil {
			n -= f.DeletionVector.Cardinality
		}
	}
	return n, true
}

// ColumnMapping returns how columns are found in data files: "none", "name" or "id".
func (s *Snapshot) ColumnMapping() string {
	mode := strings.ToLower(s.Metadata.Configuration[columnMappingProperty])
	if mode == "" || !s.Protocol.supports(featureColumnMapping) && !slices.Contains(s.Protocol.readerFeatures(), featureColumnMapping) {
		return "none"
	}
	return mode
}

// PhysicalName returns a field's name in the data files of a table with column mapping.
func PhysicalName(f schema.Field) string {
	if name := jsonText(f.Metadata[physicalNameKey]); name != "" {
		return name
	}
	return f.Name
}

// FieldID returns a field's Parquet field id in a table with column mapping.
func FieldID(f schema.Field) (int32, bool) {
	id, err := strconv.ParseInt(string(f.Metadata[fieldIDKey]), 10, 32)
	return int32(id), err == nil
}

// storedName returns a field's name in partition values and statistics.
func (s *Snapshot) storedName(f schema.Field) string {
	if f.Metadata[physicalNameKey] == nil || s.ColumnMapping() == "none" {
		return f.Name
	}
	return PhysicalName(f)
}

// Partition returns a file's value of a partition column, as the log spells it. Empty and missing values are NULL.
func (s *Snapshot) Partition(f File, column string) (value string, null bool) {
	if field, ok := s.Schema.Find(column); ok {
		column = s.storedName(field)
	}
	if v := lookUp(f.PartitionValues, column); v != nil && *v != "" {
		return *v, false
	}
	return "", true
}

func (s *Snapshot) partitionedBy(column string) bool {
	return schema.HasName(s.Metadata.PartitionColumns, column)
}

// Constraint is a condition, in Spark's SQL, that must be true of every row written. NULL breaks it.
type Constraint struct{ Name, SQL string }

// Constraints returns the table's CHECK constraints and column invariants.
func (s *Snapshot) Constraints() []Constraint {
	var constraints []Constraint
	for _, key := range slices.Sorted(maps.Keys(s.Metadata.Configuration)) {
		if strings.HasPrefix(strings.ToLower(key), constraintPrefix) {
			constraints = append(constraints, Constraint{key[len(constraintPrefix):], s.Metadata.Configuration[key]})
		}
	}
	for path, f := range allFields(s.Schema) {
		if sql := invariant(f); sql != "" {
			constraints = append(constraints, Constraint{"invariant of " + path, sql})
		}
	}
	return constraints
}

func invariant(f schema.Field) string {
	outer := jsonObject([]byte(jsonText(f.Metadata[invariantsKey])))
	return jsonText(jsonObject(outer["expression"])["expression"])
}

// DeletionVectorsEnabled reports whether writers may add deletion vectors.
func (s *Snapshot) DeletionVectorsEnabled() bool {
	return s.Protocol.supports(featureDeletionVectors) && s.Metadata.enabled(deletionVectorsProperty)
}

// AppendOnly reports whether the table forbids removing rows.
func (s *Snapshot) AppendOnly() bool { return s.Metadata.enabled(appendOnlyProperty) }

// FeedEnabled reports whether the table records its changes.
func (s *Snapshot) FeedEnabled() bool { return s.Metadata.enabled(feedProperty) }
