// Package records moves rows between Parquet files and Arrow records.
package records

import (
	"fmt"
	"strconv"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/atlas/atlas/internal/base/schema"
)

// SRIDKey is the Arrow field metadata that marks a binary column as WKB geometry.
const SRIDKey = "srid"

var primitives = map[schema.Kind]arrow.DataType{
	schema.Boolean:      arrow.FixedWidthTypes.Boolean,
	schema.Byte:         arrow.PrimitiveTypes.Int8,
	schema.Short:        arrow.PrimitiveTypes.Int16,
	schema.Integer:      arrow.PrimitiveTypes.Int32,
	schema.Long:         arrow.PrimitiveTypes.Int64,
	schema.Float:        arrow.PrimitiveTypes.Float32,
	schema.Double:       arrow.PrimitiveTypes.Float64,
	schema.String:       arrow.BinaryTypes.String,
	schema.Binary:       arrow.BinaryTypes.Binary,
	schema.Date:         arrow.FixedWidthTypes.Date32,
	schema.Timestamp:    &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "UTC"},
	schema.TimestampNTZ: &arrow.TimestampType{Unit: arrow.Microsecond},
}

// ArrowSchema returns the Arrow form of s. Every field is nullable.
func ArrowSchema(s schema.Schema) *arrow.Schema { return arrow.NewSchema(arrowFields(s), nil) }

func arrowFields(s schema.Schema) []arrow.Field {
	fields := make([]arrow.Field, len(s))
	for i, f := range s {
		fields[i] = arrow.Field{Name: f.Name, Type: ArrowType(f.Type), Nullable: true}
		if srid, ok := f.SRID(); ok {
			fields[i].Metadata = arrow.NewMetadata([]string{SRIDKey}, []string{strconv.Itoa(srid)})
		}
	}
	return fields
}

// ArrowType returns the Arrow form of t.
func ArrowType(t schema.Type) arrow.DataType {
	switch t.Kind {
	case schema.Decimal:
		return &arrow.Decimal128Type{Precision: int32(t.Precision), Scale: int32(t.Scale)}
	case schema.Array:
		return arrow.ListOf(ArrowType(*t.Elem))
	case schema.Map:
		return arrow.MapOf(ArrowType(*t.Key), ArrowType(*t.Elem))
	case schema.Struct:
		return arrow.StructOf(arrowFields(t.Fields)...)
	default:
		return primitives[t.Kind]
	}
}

// SchemaOf is the inverse of ArrowSchema. It refuses, by name, a type that ArrowSchema never returns.
func SchemaOf(s *arrow.Schema) (schema.Schema, error) { return fieldsOf(s.Fields()) }

func fieldsOf(fields []arrow.Field) (schema.Schema, error) {
	s := make(schema.Schema, len(fields))
	for i, f := range fields {
		t, err := typeOf(f.Type)
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", f.Name, err)
		}
		s[i] = schema.Field{Name: f.Name, Type: t}
		if text, ok := f.Metadata.GetValue(SRIDKey); ok && t.Kind == schema.Binary {
			srid, err := strconv.Atoi(text)
			if err != nil {
				return nil, fmt.Errorf("column %q: the SRID %q is not a number", f.Name, text)
			}
			s[i] = schema.Geometry(f.Name, srid)
		}
	}
	return s, nil
}

func typeOf(dt arrow.DataType) (schema.Type, error) {
	switch t := dt.(type) {
	case *arrow.Decimal128Type:
		return schema.DecimalOf(int(t.Precision), int(t.Scale)), nil
	case *arrow.ListType:
		elem, err := typeOf(t.Elem())
		return schema.ArrayOf(elem), err
	case *arrow.MapType:
		key, err := typeOf(t.KeyType())
		if err != nil {
			return schema.Type{}, err
		}
		value, err := typeOf(t.ItemType())
		return schema.MapOf(key, value), err
	case *arrow.StructType:
		fields, err := fieldsOf(t.Fields())
		return schema.StructOf(fields...), err
	}
	for kind, candidate := range primitives {
		if arrow.TypeEqual(candidate, dt) {
			return schema.Of(kind), nil
		}
	}
	return schema.Type{}, fmt.Errorf("the Arrow type %s has no Delta counterpart", dt)
}
