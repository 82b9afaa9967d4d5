// Package schema describes columns in Delta's type system, which every layer of Atlas shares.
package schema

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Kind is the name that the Delta protocol gives a type.
type Kind string

// The kinds of Delta types.
const (
	Boolean      Kind = "boolean"
	Byte         Kind = "byte"
	Short        Kind = "short"
	Integer      Kind = "integer"
	Long         Kind = "long"
	Float        Kind = "float"
	Double       Kind = "double"
	Decimal      Kind = "decimal"
	String       Kind = "string"
	Binary       Kind = "binary"
	Date         Kind = "date"
	Timestamp    Kind = "timestamp"
	TimestampNTZ Kind = "timestamp_ntz"
	Array        Kind = "array"
	Map          Kind = "map"
	Struct       Kind = "struct"
)

// MaxPrecision is the most digits that a decimal holds.
const MaxPrecision = 38

// Reserved is the prefix of the column and relation names that Atlas generates.
const Reserved = "_atlas_"

const sridKey = "atlas.geometry.srid"

// Type is a Delta type.
type Type struct {
	Kind Kind
	// Precision and Scale belong to a Decimal.
	Precision, Scale int
	// Void marks a String that a table declares as void: no file holds it, so it is always NULL. It is never written.
	Void bool
	// Key is a Map's key. Elem is a Map's value or an Array's element.
	Key, Elem *Type
	// ElemRequired is set when Elem is never NULL.
	ElemRequired bool
	// Fields belong to a Struct.
	Fields Schema
}

// Field is a column, or a member of a struct.
type Field struct {
	Name     string
	Type     Type
	Required bool
	Metadata map[string]json.RawMessage
}

// Schema is an ordered list of fields. Names are unique without regard to case.
type Schema []Field

// Of returns the type of a kind that has no parameters.
func Of(k Kind) Type { return Type{Kind: k} }

// DecimalOf returns a decimal type.
func DecimalOf(precision, scale int) Type {
	return Type{Kind: Decimal, Precision: precision, Scale: scale}
}

// ArrayOf returns the type of lists of elem.
func ArrayOf(elem Type) Type { return Type{Kind: Array, Elem: &elem} }

// MapOf returns the type of maps from key to value.
func MapOf(key, value Type) Type { return Type{Kind: Map, Key: &key, Elem: &value} }

// StructOf returns the type of structs with the fields.
func StructOf(fields ...Field) Type { return Type{Kind: Struct, Fields: fields} }

// Nested reports whether values of the type hold other values.
func (t Type) Nested() bool { return t.Kind == Array || t.Kind == Map || t.Kind == Struct }

// Integral reports whether the type is one of the four integer types.
func (t Type) Integral() bool {
	return t.Kind == Byte || t.Kind == Short || t.Kind == Integer || t.Kind == Long
}

// Contains reports whether the type, or a type inside it, is of the kind.
func (t Type) Contains(k Kind) bool {
	return t.Kind == k || t.Key != nil && t.Key.Contains(k) || t.Elem != nil && t.Elem.Contains(k) ||
		slices.ContainsFunc(t.Fields, func(f Field) bool { return f.Type.Contains(k) })
}

// HasVoid reports whether the type is void, or an array or a map of void.
func (t Type) HasVoid() bool {
	return t.Void || t.Key != nil && t.Key.HasVoid() || t.Elem != nil && t.Elem.HasVoid()
}

// Equal compares two types, leaving aside nullability and metadata.
func (t Type) Equal(u Type) bool { return t.String() == u.String() }

// String spells the type for messages, such as "array<decimal(10,2)>".
func (t Type) String() string {
	switch t.Kind {
	case Decimal:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	case Array:
		return fmt.Sprintf("array<%s>", t.Elem)
	case Map:
		return fmt.Sprintf("map<%s,%s>", t.Key, t.Elem)
	case Struct:
		return fmt.Sprintf("struct<%s>", t.Fields)
	default:
		return string(t.Kind)
	}
}

// Geometry returns a column of WKB geometries. An SRID of 0 means that the system is unknown.
func Geometry(name string, srid int) Field {
	return Field{Name: name, Type: Of(Binary)}.WithMetadata(sridKey, json.RawMessage(strconv.Itoa(srid)))
}

// SRID returns the field's spatial reference system, and whether the field is a geometry.
func (f Field) SRID() (int, bool) {
	srid, err := strconv.Atoi(string(f.Metadata[sridKey]))
	return srid, err == nil && f.Type.Kind == Binary
}

// WithMetadata returns a copy of the field with one more metadata entry.
func (f Field) WithMetadata(key string, value json.RawMessage) Field {
	merged := map[string]json.RawMessage{}
	maps.Copy(merged, f.Metadata)
	merged[key] = value
	f.Metadata = merged
	return f
}

// TypeName spells the field's type, telling geometry apart from other binary data.
func (f Field) TypeName() string {
	if srid, ok := f.SRID(); ok {
		return fmt.Sprintf("geometry(%d)", srid)
	}
	return f.Type.String()
}

// Index returns the position of the named field, ignoring case, or -1.
func (s Schema) Index(name string) int {
	return slices.IndexFunc(s, func(f Field) bool { return strings.EqualFold(f.Name, name) })
}

// Find returns the named field, ignoring case.
func (s Schema) Find(name string) (Field, bool) {
	if i := s.Index(name); i >= 0 {
		return s[i], true
	}
	return Field{}, false
}

// Names lists the fields' names.
func (s Schema) Names() []string {
	names := make([]string, len(s))
	for i, f := range s {
		names[i] = f.Name
	}
	return names
}

// Select returns the named fields, in the order asked for.
func (s Schema) Select(names []string) (Schema, error) {
	picked := make(Schema, len(names))
	for i, name := range names {
		f, ok := s.Find(name)
		if !ok {
			return nil, fmt.Errorf("there is no column %q (the columns are %s)", name, strings.Join(s.Names(), ", "))
		}
		picked[i] = f
	}
	return picked, nil
}

// Without returns the fields other than the named ones.
func (s Schema) Without(names ...string) Schema {
	return slices.DeleteFunc(slices.Clone(s), func(f Field) bool { return HasName(names, f.Name) })
}

// Only returns the named fields, in the schema's order.
func (s Schema) Only(names ...string) Schema {
	return slices.DeleteFunc(slices.Clone(s), func(f Field) bool { return !HasName(names, f.Name) })
}

// Equal compares names, order and types, leaving aside nullability and metadata other than the SRID.
func (s Schema) Equal(other Schema) bool { return s.String() == other.String() }

// String spells the schema for messages and fingerprints.
func (s Schema) String() string {
	parts := make([]string, len(s))
	for i, f := range s {
		parts[i] = strconv.Quote(f.Name) + " " + f.TypeName()
	}
	return strings.Join(parts, ", ")
}

// Bare returns the schema without what belongs to one table's storage: NOT NULL, and metadata other than the SRID.
func (s Schema) Bare() Schema {
	var bare Schema
	for _, f := range s {
		if srid, ok := f.SRID(); ok {
			bare = append(bare, Geometry(f.Name, srid))
		} else {
			bare = append(bare, Field{Name: f.Name, Type: f.Type.bare()})
		}
	}
	return bare
}

func (t Type) bare() Type {
	if t.Key != nil {
		t.Key = new(t.Key.bare())
	}
	if t.Elem != nil {
		t.Elem = new(t.Elem.bare())
	}
	t.ElemRequired, t.Fields = false, t.Fields.Bare()
	return t
}
