package delta

import (
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/schema"
)

// allFields yields every field at any depth, with its dotted path.
func allFields(fields schema.Schema) iter.Seq2[string, schema.Field] {
	return func(yield func(string, schema.Field) bool) {
		walkFields("", new(schema.StructOf(fields...)), yield)
	}
}

func walkFields(prefix string, t *schema.Type, yield func(string, schema.Field) bool) bool {
	if t == nil {
		return true
	}
	for _, f := range t.Fields {
		if !yield(prefix+f.Name, f) || !walkFields(prefix+f.Name+".", &f.Type, yield) {
			return false
		}
	}
	return walkFields(prefix, t.Key, yield) && walkFields(prefix, t.Elem, yield)
}

// checkTypeChanges refuses a field whose old files cannot be read by widening their values.
func checkTypeChanges(f schema.Field) error {
	raw := f.Metadata[typeChangesKey]
	if raw == nil {
		return nil
	}
	var changes []struct{ FromType, ToType string }
	if err := json.Unmarshal(raw, &changes); err != nil {
		return corrupt(typeChangesKey, err)
	}
	for _, c := range changes {
		from, fromErr := schema.ParsePrimitive(c.FromType)
		to, toErr := schema.ParsePrimitive(c.ToType)
		if fromErr != nil || toErr != nil || !from.Void && !from.Widens(to, schema.ByProtocol) {
			return fmt.Errorf("the type change from %s to %s is %w", c.FromType, c.ToType, ErrUnsupported)
		}
	}
	return nil
}

// evolution is a change of a table's definition.
type evolution struct {
	before, after *Snapshot
	// widening allows types to grow.
	widening bool
}

// check says why files written before the change cannot be read as the table is after it.
func (e evolution) check() error {
	was, is := e.before.Metadata.PartitionColumns, e.after.Metadata.PartitionColumns
	if !slices.EqualFunc(was, is, strings.EqualFold) {
		return fmt.Errorf("the partition columns change from [%s] to [%s]", strings.Join(was, ", "), strings.Join(is, ", "))
	}
	if was, is := e.before.ColumnMapping(), e.after.ColumnMapping(); was != is && (was == "id" || is == "id") {
		return fmt.Errorf("column mapping changes from %s to %s", was, is)
	}
	return e.fields("", e.before.Schema, e.after.Schema)
}

func (e evolution) fields(prefix string, before, after schema.Schema) error {
	added := make(map[string]schema.Field, len(after))
	for _, f := range after {
		added[f.Name] = f
	}
	for _, was := range before {
		path := prefix + was.Name
		is, ok := added[was.Name]
		delete(added, was.Name)
		switch {
		case !ok || e.before.storedName(was) != e.after.storedName(is):
			return fmt.Errorf("column %q is dropped or renamed", path)
		case is.Required && !was.Required:
			return fmt.Errorf("column %q becomes NOT NULL", path)
		case was.Type.Kind == schema.Binary && was.TypeName() != is.TypeName():
			return fmt.Errorf("column %q changes from %s to %s", path, was.TypeName(), is.TypeName())
		}
		if err := e.types(path, &was.Type, &is.Type); err != nil {
			return err
		}
	}
	for _, f := range after {
		if _, ok := added[f.Name]; ok && f.Required {
			return fmt.Errorf("column %q is added as NOT NULL", prefix+f.Name)
		}
	}
	return nil
}

func (e evolution) types(path string, was, is *schema.Type) error {
	switch {
	case was == nil:
		return nil
	case was.Kind != is.Kind || !was.Nested():
		if was.Equal(*is) || e.widening && was.Widens(*is, schema.ByProtocol) {
			return nil
		}
		return fmt.Errorf("column %q changes from %s to %s", path, was, is)
	case was.Kind == schema.Struct:
		return e.fields(path+".", was.Fields, is.Fields)
	case is.ElemRequired && !was.ElemRequired:
		return fmt.Errorf("the elements of column %q become NOT NULL", path)
	}
	if err := e.types(path, was.Key, is.Key); err != nil {
		return err
	}
	return e.types(path, was.Elem, is.Elem)
}
