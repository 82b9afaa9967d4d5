package delta

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/atlas/atlas/internal/base/schema"
)

// Definition is what a table should be after a commit.
type Definition struct {
	// Schema replaces the table's. A field that keeps its name and type keeps the metadata
	// that other tools gave it, such as a comment or an invariant.
	Schema           schema.Schema
	PartitionColumns []string
	// Description replaces the table's, unless it is empty.
	Description string
	// Configuration is merged over the table's properties. An empty value deletes one.
	Configuration map[string]string
}

// feedColumns are added to the rows of a change feed, so a table cannot have them.
var feedColumns = []string{"_change_type", "_commit_version", "_commit_timestamp"}

// apply returns the metadata and protocol of base once it has the definition.
func (d *Definition) apply(base *Snapshot, now time.Time) (Metadata, Protocol, error) {
	m := *base.Metadata.filled()
	if base.Version < 0 {
		m.ID, m.CreatedTime = uuid.NewString(), now.UnixMilli()
	}
	m.Description = cmp.Or(d.Description, m.Description)
	fields := inherit(d.Schema, base.Schema)
	text, err := fields.JSON()
	if err != nil {
		return m, Protocol{}, err
	}
	// Another engine's spelling of the same schema is left as it is.
	if old, err := base.Schema.JSON(); err != nil || old != text {
		m.SchemaString = text
	}
	for _, name := range feedColumns {
		if f, ok := fields.Find(name); ok {
			return m, Protocol{}, fmt.Errorf("column %q has a name that the change feed reserves; rename it", f.Name)
		}
	}
	if m.PartitionColumns, err = partitionColumns(fields, d.PartitionColumns); err != nil {
		return m, Protocol{}, err
	}
	m.Configuration = maps.Clone(m.Configuration)
	for key, value := range d.Configuration {
		if m.Configuration[key] = value; value == "" {
			delete(m.Configuration, key)
		}
	}
	if !m.enabled(feedProperty) {
		m.Configuration[feedProperty] = "true"
	}
	return m, base.Protocol.raised(m, fields), checkProperties(base, m)
}

func partitionColumns(fields schema.Schema, names []string) ([]string, error) {
	picked, err := fields.Select(names)
	if err != nil {
		return nil, fmt.Errorf("cannot partition: %w", err)
	}
	for i, f := range picked {
		if f.Type.Nested() {
			return nil, fmt.Errorf("cannot partition by column %q, whose type is %s", f.Name, f.Type)
		}
		if picked.Index(f.Name) != i {
			return nil, fmt.Errorf("cannot partition by column %q twice", f.Name)
		}
	}
	if len(picked) == len(fields) {
		return nil, errors.New("a table needs at least one column that is not a partition column")
	}
	return picked.Names(), nil
}

// checkProperties refuses new property values that Atlas would not honour.
func checkProperties(base *Snapshot, m Metadata) error {
	for _, key := range slices.Sorted(maps.Keys(m.Configuration)) {
		value := m.Configuration[key]
		if value == base.Metadata.Configuration[key] {
			continue
		}
		switch {
		case key == fileRetentionProperty, key == logRetentionProperty:
			if _, err := m.duration(key, 0); err != nil {
				return err
			}
		case key == columnMappingProperty && !strings.EqualFold(value, "none"),
			key == inCommitProperty && m.enabled(key) && base.Version >= 0,
			key == "delta.enableRowTracking" && m.enabled(key),
			strings.HasPrefix(key, "delta.enableIcebergCompat") && m.enabled(key):
			return fmt.Errorf("setting %s to %q is %w", key, value, ErrUnsupported)
		}
	}
	return nil
}

// inherit gives fields the metadata of their old selves. The "atlas." keys belong to the new definition alone.
func inherit(fields, old schema.Schema) schema.Schema {
	fields = slices.Clone(fields)
	for i, f := range fields {
		was, ok := old.Find(f.Name)
		if !ok {
			continue
		}
		fields[i].Type = *inheritType(&f.Type, &was.Type)
		if len(was.Metadata) > 0 && f.Type.Kind == was.Type.Kind && (f.Type.Nested() || f.Type.Equal(was.Type)) {
			merged := maps.Clone(was.Metadata)
			maps.DeleteFunc(merged, func(key string, _ json.RawMessage) bool { return strings.HasPrefix(key, "atlas.") })
			maps.Copy(merged, f.Metadata)
			fields[i].Metadata = merged
		}
	}
	return fields
}

func inheritType(t, old *schema.Type) *schema.Type {
	if t == nil || old == nil {
		return t
	}
	merged := *t
	merged.Key, merged.Elem, merged.Fields = inheritType(t.Key, old.Key), inheritType(t.Elem, old.Elem), inherit(t.Fields, old.Fields)
	return &merged
}

func (m Metadata) sameDefinition(other Metadata) bool {
	return m.SchemaString == other.SchemaString && m.Description == other.Description && slices.Equal(m.PartitionColumns, other.PartitionColumns) &&
		maps.Equal(m.Configuration, other.Configuration)
}
