// Package columnar reads typed, columnar data: Parquet files, and the Arrow records of a custom source.
package columnar

import (
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/google/uuid"

	"github.com/atlas/atlas/internal/base/records"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/source"
	"github.com/atlas/atlas/internal/source/value"
)

// meaning is what the bytes of a column stand for, where its Arrow type does not say.
type meaning uint8

const (
	asTyped meaning = iota
	asUUID
	asInt96
	asGeometry
	asInterval
)

// leaf describes a column that holds no other.
type leaf struct {
	meaning meaning
	srid    int
	// julian is set if early values are in Spark's legacy calendar.
	julian bool
}

// getter returns the value at a position of an array.
type getter func(a arrow.Array, i int) value.Value

// mapper maps Arrow fields to Delta's.
type mapper struct {
	// leaves describes the leaves still to come, in depth-first order. It is empty for Arrow records.
	leaves []leaf
	// converted is set by a type whose values change their form on the way.
	converted bool
	// foreign names the last type met that Delta lacks.
	foreign string
}

func (m *mapper) field(f arrow.Field, depth int) (schema.Field, getter) {
	field, get := m.bare(f, depth)
	field.Name = f.Name
	return field, func(a arrow.Array, i int) value.Value {
		if a.IsNull(i) {
			return value.Value{}
		}
		return get(a, i)
	}
}

func (m *mapper) bare(f arrow.Field, depth int) (schema.Field, getter) {
	if depth > source.MaxDepth {
		return m.asText(fmt.Sprintf("nested more than %d deep", source.MaxDepth))
	}
	switch t := f.Type.(type) {
	case *arrow.DictionaryType:
		field, get := m.field(arrow.Field{Type: t.ValueType, Metadata: f.Metadata}, depth)
		return field, func(a arrow.Array, i int) value.Value {
			d := a.(*array.Dictionary)
			return get(d.Dictionary(), d.GetValueIndex(i))
		}
	case arrow.ExtensionType:
		field, get := m.field(arrow.Field{Type: t.StorageType(), Metadata: f.Metadata}, depth)
		return field, func(a arrow.Array, i int) value.Value { return get(a.(array.ExtensionArray).Storage(), i) }
	case *arrow.MapType:
		return m.entries(t, depth)
	case arrow.ListLikeType:
		elem, get := m.field(t.ElemField(), depth+1)
		return schema.Field{Type: schema.ArrayOf(elem.Type)}, func(a arrow.Array, i int) value.Value {
			list, parts := a.(array.ListLike), &value.Parts{}
			for j, end := list.ValueOffsets(i); j < end; j++ {
				parts.Items = append(parts.Items, get(list.ListValues(), int(j)))
			}
			return value.Value{Kind: value.List, Parts: parts}
		}
	case *arrow.StructType:
		return m.members(t, depth)
	}
	var l leaf
	if len(m.leaves) > 0 {
		l, m.leaves = m.leaves[0], m.leaves[1:]
	} else if text, ok := f.Metadata.GetValue(records.SRIDKey); ok && (f.Type.ID() == arrow.BINARY || f.Type.ID() == arrow.LARGE_BINARY) {
		if l.srid, ok = schema.SRIDOf(text); !ok {
			return m.asText("geometry with the SRID " + strconv.Quote(text))
		}
		l.meaning = asGeometry
	}
	field, get := m.leaf(f, l, depth)
	if l.julian {
		m.converted, get = true, rebased(get)
	}
	return field, get
}

func (m *mapper) leaf(f arrow.Field, l leaf, depth int) (schema.Field, getter) {
	if l.meaning != asTyped {
		return m.annotated(l)
	}
	t, get := m.scalar(f.Type)
	if get == nil {
		return m.asText(f.Type.String())
	}
	m.converted = m.converted || t.Kind == "" || !arrow.TypeEqual(records.ArrowType(t), f.Type)
	if t.Kind == "" && depth > 0 {
		t = schema.Of(schema.String)
	}
	return schema.Field{Type: t}, get
}

func (m *mapper) asText(foreign string) (schema.Field, getter) {
	m.foreign, m.converted = foreign, true
	return schema.Field{Type: schema.Of(schema.String)}, func(a arrow.Array, i int) value.Value { return textOf(a.ValueStr(i)) }
}

func (m *mapper) entries(t *arrow.MapType, depth int) (schema.Field, getter) {
	key, getKey := m.field(t.KeyField(), depth+1)
	item, getItem := m.field(t.ItemField(), depth+1)
	return schema.Field{Type: schema.MapOf(key.Type, item.Type)}, func(a arrow.Array, i int) value.Value {
		entries, parts := a.(*array.Map), &value.Parts{}
		for j, end := entries.ValueOffsets(i); j < end; j++ {
			k := getKey(entries.Keys(), int(j))
			if k.Parts != nil {
				k.Text = k.String()
			}
			parts.Keys, parts.Items = append(parts.Keys, k.Text), append(parts.Items, getItem(entries.Items(), int(j)))
		}
		return value.Value{Kind: value.Object, Parts: parts}
	}
}

func (m *mapper) members(t *arrow.StructType, depth int) (schema.Field, getter) {
	var fields schema.Schema
	var getters []getter
	for _, f := range t.Fields() {
		if fields.Index(f.Name) >= 0 {
			m.foreign = fmt.Sprintf("struct with two members named %q", f.Name)
		}
		field, get := m.field(f, depth+1)
		fields, getters = append(fields, field), append(getters, get)
	}
	if len(fields) == 0 {
		return m.asText("struct without members")
	}
	names := fields.Names()
	return schema.Field{Type: schema.StructOf(fields...)}, func(a arrow.Array, i int) value.Value {
		parts := &value.Parts{Keys: names, Items: make([]value.Value, len(names))}
		for j, get := range getters {
			parts.Items[j] = get(a.(*array.Struct).Field(j), i)
		}
		return value.Value{Kind: value.Object, Parts: parts}
	}
}

func bytesAt(a arrow.Array, i int) []byte { return a.(interface{ Value(int) []byte }).Value(i) }

func (m *mapper) annotated(l leaf) (schema.Field, getter) {
	m.converted = true
	switch l.meaning {
	case asUUID:
		return schema.Field{Type: schema.Of(schema.String)}, func(a arrow.Array, i int) value.Value {
			return textOf(uuid.UUID(bytesAt(a, i)).String())
		}
	case asInt96:
		const epochDay = 2440588 // the Julian day of 1970-01-01
		return schema.Field{Type: schema.Of(schema.Timestamp)}, func(a arrow.Array, i int) value.Value {
			b := bytesAt(a, i)
			day, nanos := int64(int32(binary.LittleEndian.Uint32(b[8:]))), int64(binary.LittleEndian.Uint64(b))
			return timeOf(time.Unix((day-epochDay)*86400, nanos), time.RFC3339Nano)
		}
	case asGeometry:
		return schema.Geometry("", l.srid), func(a arrow.Array, i int) value.Value {
			v := value.FromWKB(bytesAt(a, i))
			if v.SRID == 0 {
				v.SRID = int32(l.srid)
			}
			return v
		}
	}
	m.foreign = "INTERVAL"
	return schema.Field{Type: schema.Of(schema.String)}, func(a arrow.Array, i int) value.Value {
		part := func(at int) uint32 { return binary.LittleEndian.Uint32(bytesAt(a, i)[at:]) }
		return textOf(fmt.Sprintf("P%dM%dDT%d.%03dS", part(0), part(4), part(8)/1000, part(8)%1000))
	}
}

func textOf(s string) value.Value {
	if !utf8.ValidString(s) {
		return value.Value{Kind: value.Bytes, Text: s}
	}
	return value.Value{Kind: value.String, Text: s}
}

func timeOf(t time.Time, layout string) value.Value {
	return value.Value{Kind: value.String, Text: t.UTC().Format(layout)}
}

func numberOf(text string) value.Value { return value.Value{Kind: value.Number, Text: text} }

func signed[T int8 | int16 | int32 | int64 | uint8 | uint16 | uint32](a arrow.Array, i int) value.Value {
	return numberOf(strconv.FormatInt(int64(a.(interface{ Value(int) T }).Value(i)), 10))
}

func floatOf(f float64) value.Value {
	format := byte('f')
	if f != 0 && (f > -1e-6 && f < 1e-6 || f <= -1e15 || f >= 1e15) {
		format = 'e'
	}
	return numberOf(strconv.FormatFloat(f, format, -1, 64))
}

// scalar returns no Kind for a type that is inferred from its values, and no getter for one that Delta lacks.
func (m *mapper) scalar(dt arrow.DataType) (schema.Type, getter) {
	switch dt.ID() {
	case arrow.NULL:
		return schema.Type{}, func(arrow.Array, int) value.Value { return value.Value{} }
	case arrow.BOOL:
		return schema.Of(schema.Boolean), func(a arrow.Array, i int) value.Value {
			return value.Value{Kind: value.Bool, Text: strconv.FormatBool(a.(*array.Boolean).Value(i))}
		}
	case arrow.INT8:
		return schema.Of(schema.Byte), signed[int8]
	case arrow.INT16:
		return schema.Of(schema.Short), signed[int16]
	case arrow.INT32:
		return schema.Of(schema.Integer), signed[int32]
	case arrow.INT64:
		return schema.Of(schema.Long), signed[int64]
	case arrow.UINT8:
		return schema.Of(schema.Short), signed[uint8]
	case arrow.UINT16:
		return schema.Of(schema.Integer), signed[uint16]
	case arrow.UINT32:
		return schema.Of(schema.Long), signed[uint32]
	case arrow.UINT64:
		return schema.DecimalOf(20, 0), func(a arrow.Array, i int) value.Value {
			return numberOf(strconv.FormatUint(a.(*array.Uint64).Value(i), 10))
		}
	case arrow.FLOAT16:
		return schema.Of(schema.Float), func(a arrow.Array, i int) value.Value { return floatOf(half(a.(*array.Float16).Value(i).Uint16())) }
	case arrow.FLOAT32:
		return schema.Of(schema.Float), func(a arrow.Array, i int) value.Value { return floatOf(float64(a.(*array.Float32).Value(i))) }
	case arrow.FLOAT64:
		return schema.Of(schema.Double), func(a arrow.Array, i int) value.Value { return floatOf(a.(*array.Float64).Value(i)) }
	case arrow.DECIMAL128, arrow.DECIMAL256:
		return decimals(dt.(arrow.DecimalType))
	case arrow.STRING, arrow.LARGE_STRING, arrow.STRING_VIEW:
		return schema.Of(schema.String), func(a arrow.Array, i int) value.Value { return textOf(a.(interface{ Value(int) string }).Value(i)) }
	case arrow.BINARY, arrow.LARGE_BINARY, arrow.BINARY_VIEW, arrow.FIXED_SIZE_BINARY:
		return schema.Of(schema.Binary), func(a arrow.Array, i int) value.Value {
			return value.Value{Kind: value.Bytes, Text: string(bytesAt(a, i))}
		}
	case arrow.DATE32:
		return schema.Of(schema.Date), func(a arrow.Array, i int) value.Value {
			return timeOf(a.(*array.Date32).Value(i).ToTime(), time.DateOnly)
		}
	case arrow.DATE64:
		return schema.Of(schema.Date), func(a arrow.Array, i int) value.Value {
			return timeOf(a.(*array.Date64).Value(i).ToTime(), time.DateOnly)
		}
	case arrow.TIMESTAMP:
		t, kind, layout := dt.(*arrow.TimestampType), schema.Timestamp, time.RFC3339Nano
		if t.TimeZone == "" {
			kind, layout = schema.TimestampNTZ, value.WallLayout
		}
		return schema.Of(kind), func(a arrow.Array, i int) value.Value {
			return timeOf(a.(*array.Timestamp).Value(i).ToTime(t.Unit), layout)
		}
	}
	return schema.Type{}, nil
}

func decimals(dt arrow.DecimalType) (t schema.Type, get getter) {
	precision, scale := dt.GetPrecision(), dt.GetScale()
	if precision <= schema.MaxPrecision && scale >= 0 && scale <= precision {
		t = schema.DecimalOf(int(precision), int(scale))
	}
	return t, func(a arrow.Array, i int) value.Value {
		if wide, ok := a.(*array.Decimal256); ok {
			return value.FromDigits(wide.Value(i).BigInt().String(), int(scale))
		}
		d := a.(*array.Decimal128).Value(i)
		if low := int64(d.LowBits()); low>>63 == d.HighBits() {
			return value.FromDigits(strconv.FormatInt(low, 10), int(scale))
		}
		return value.FromDigits(d.BigInt().String(), int(scale))
	}
}

// half widens a 16-bit float. Arrow's own conversion gets the smallest ones wrong.
func half(bits uint16) float64 {
	exponent, fraction := int(bits>>10&0x1f), float64(bits&0x3ff)
	f := math.Ldexp(1024+fraction, exponent-25)
	switch {
	case exponent == 0:
		f = math.Ldexp(fraction, -24)
	case exponent == 0x1f && fraction == 0:
		f = math.Inf(1)
	case exponent == 0x1f:
		f = math.NaN()
	}
	return math.Copysign(f, float64(int16(bits)))
}
