package debezium

import (
	"strconv"
	"strings"
	"time"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/source/value"
)

// Type is what a message's schema says of a column.
type Type struct {
	schema.Field
	// Exact is set for decimals whose size only their values tell.
	Exact bool
}

type decoder func(value.Value) value.Value

var (
	primitives = map[string]schema.Kind{
		"boolean": schema.Boolean, "int8": schema.Byte, "int16": schema.Short, "int32": schema.Integer, "int64": schema.Long,
		"double": schema.Double, "float64": schema.Double, "string": schema.String,
	}
	// units holds those of the times and timestamps, by the start of their types' names.
	units = map[string]time.Duration{"": time.Millisecond, "Micro": time.Microsecond, "Nano": time.Nanosecond}
)

// members returns the schemas of a struct's fields by their names.
func members(described value.Value) map[string]value.Value {
	fields := described.Get("fields")
	if fields.Kind != value.List {
		return nil
	}
	named := make(map[string]value.Value, len(fields.Items))
	for _, f := range fields.Items {
		named[f.Get("field").Text] = f
	}
	return named
}

// typeOf maps a Kafka Connect schema. Without one, values stay as they are.
func typeOf(described value.Value) (Type, decoder) {
	t, decode := logical(described)
	if decode == nil {
		t, decode = physical(described)
	}
	return t, func(v value.Value) value.Value {
		if v.Kind == value.Null || decode == nil {
			return v
		}
		return decode(v)
	}
}

func of(t schema.Type) Type { return Type{Field: schema.Field{Type: t}} }

func unchanged(v value.Value) value.Value { return v }

func logical(described value.Value) (Type, decoder) {
	name := described.Get("name").Text
	if !strings.HasPrefix(name, "io.debezium.") && !strings.HasPrefix(name, "org.apache.kafka.connect.data.") {
		return Type{}, nil
	}
	name = name[strings.LastIndex(name, ".")+1:]
	if unit, ok := units[strings.TrimSuffix(name, "Timestamp")]; ok {
		return of(schema.Of(schema.TimestampNTZ)), func(v value.Value) value.Value { return value.FromEpoch(v, unit, value.WallLayout) }
	}
	if unit, ok := units[strings.TrimSuffix(name, "Time")]; ok {
		return of(schema.Of(schema.String)), func(v value.Value) value.Value { return clock(v, unit) }
	}
	switch name {
	case "Date":
		return of(schema.Of(schema.Date)), value.FromDays
	case "ZonedTimestamp":
		return of(schema.Of(schema.Timestamp)), unchanged
	case "VariableScaleDecimal":
		return Type{Exact: true}, value.FromScaled
	case "Decimal":
		return decimal(described.Get("parameters"))
	case "Geometry", "Geography":
		return Type{}, value.FromWrappedWKB
	}
	return Type{}, nil
}

func decimal(parameters value.Value) (Type, decoder) {
	scale, err := strconv.Atoi(parameters.Get("scale").Text)
	t := Type{Exact: true}
	if precision, _ := strconv.Atoi(parameters.Get("connect.decimal.precision").Text); scale >= 0 && precision >= max(1, scale) && precision <= schema.MaxPrecision {
		t = of(schema.DecimalOf(precision, scale))
	}
	return t, func(v value.Value) value.Value {
		switch {
		case v.Kind == value.Number: // decimal.format=NUMERIC
			return v
		case err != nil:
			return value.Value{Kind: value.Broken, Text: "the message's schema gives the decimal no scale"}
		}
		return value.FromUnscaled(v, scale)
	}
}

func physical(described value.Value) (Type, decoder) {
	switch name := described.Get("type").Text; name {
	case "bytes":
		return of(schema.Of(schema.Binary)), value.FromBase64
	case "float", "float32":
		return of(schema.Of(schema.Float)), func(v value.Value) value.Value {
			// Its exact value, which is the same once the column has widened.
			if f, err := strconv.ParseFloat(v.Text, 32); err == nil && v.Kind == value.Number {
				v.Text = strconv.FormatFloat(f, 'g', -1, 64)
			}
			return v
		}
	case "array":
		t, decode := typeOf(described.Get("items"))
		if t.Exact = false; t.Type.Kind != "" {
			t = of(schema.ArrayOf(t.Type))
		}
		return t, func(v value.Value) value.Value { return within(v, func(int) decoder { return decode }) }
	case "struct":
		fields := members(described)
		return Type{}, func(v value.Value) value.Value {
			if v.Kind != value.Object {
				return v
			}
			return within(v, func(i int) decoder {
				_, decode := typeOf(fields[v.Keys[i]])
				return decode
			})
		}
	default:
		return of(schema.Of(primitives[name])), nil
	}
}

// within decodes the items of a list or an object in place.
func within(v value.Value, decoderAt func(i int) decoder) value.Value {
	if v.Parts != nil {
		for i, item := range v.Items {
			v.Items[i] = decoderAt(i)(item)
		}
	}
	return v
}

// clock spells a time of day. MySQL's may be negative, or longer than a day.
func clock(v value.Value, unit time.Duration) value.Value {
	const longest = 1000 * time.Hour
	n, err := strconv.ParseInt(v.Text, 10, 64)
	if err != nil || n > int64(longest/unit) || n < -int64(longest/unit) {
		return value.Value{Kind: value.Broken, Text: value.Quote(v.String()) + " is not a time of day"}
	}
	d, text := (time.Duration(n) * unit).Abs(), ""
	if n < 0 {
		text = "-"
	}
	if d < 10*time.Hour {
		text += "0"
	}
	return value.Value{Kind: value.String, Text: text + strconv.Itoa(int(d/time.Hour)) + time.Time{}.Add(d).Format(":04:05.999999999")}
}
