package sparksql

import (
	"fmt"
	"strings"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine/bound"
)

// The kinds of DuckDB's types that Delta lacks and a query may use.
const (
	// huge is the integer of 128 bits that sums have. Spark holds 38 digits of it, and fails beyond.
	huge schema.Kind = "hugeint"
	// untyped is the type of a bare NULL. Spark holds it as a boolean, which Parquet can store.
	untyped schema.Kind = "null"
	// geometry is held as WKB.
	geometry schema.Kind = "geometry"
	// interval only exists on its way into date arithmetic.
	interval schema.Kind = "interval"
)

var (
	boolean = schema.Of(schema.Boolean)
	bigint  = schema.Of(schema.Long)
	varchar = schema.Of(schema.String)
)

var kinds = map[string]schema.Kind{
	"BOOLEAN": schema.Boolean, "TINYINT": schema.Byte, "SMALLINT": schema.Short, "INTEGER": schema.Integer, "BIGINT": schema.Long,
	"HUGEINT": huge, "FLOAT": schema.Float, "DOUBLE": schema.Double, "VARCHAR": schema.String, "BLOB": schema.Binary,
	"DATE": schema.Date, "TIMESTAMP": schema.TimestampNTZ, "TIMESTAMP WITH TIME ZONE": schema.Timestamp,
	"NULL": untyped, "GEOMETRY": geometry, "INTERVAL": interval,
}

var typeNames = map[schema.Kind]string{
	schema.Boolean: "BOOLEAN", schema.Byte: "TINYINT", schema.Short: "SMALLINT", schema.Integer: "INT", schema.Long: "BIGINT",
	huge: "DECIMAL(38,0)", schema.Float: "FLOAT", schema.Double: "DOUBLE", schema.String: "STRING", schema.Binary: "BINARY",
	schema.Date: "DATE", schema.TimestampNTZ: "TIMESTAMP_NTZ", schema.Timestamp: "TIMESTAMP_LTZ", untyped: "BOOLEAN", geometry: "BINARY",
}

func resolve(d bound.Type) schema.Type {
	switch kind, known := kinds[d.ID]; {
	case d.Info.Alias != "":
		panic(refusal("the type %s", d.Info.Alias))
	case d.Info.Collation != "":
		panic(refusal("COLLATE %s", d.Info.Collation))
	case known:
		return schema.Of(kind)
	case d.ID == "DECIMAL":
		return schema.DecimalOf(d.Info.Width, d.Info.Scale)
	case d.ID == "LIST":
		return schema.ArrayOf(resolve(*d.Info.Element))
	case d.ID == "MAP":
		entry := resolve(*d.Info.Element)
		return schema.MapOf(entry.Fields[0].Type, entry.Fields[1].Type)
	case (d.ID == "STRUCT" || d.ID == "TUPLE") && len(d.Info.Members) > 0:
		var fields []schema.Field
		for _, m := range d.Info.Members {
			fields = append(fields, schema.Field{Name: m.Name, Type: resolve(m.Type)})
		}
		return schema.StructOf(fields...)
	}
	panic(refusal("the type %s", d.ID))
}

// TypeName spells a Delta type, or one that Query.Types returned.
func TypeName(t schema.Type) string {
	switch t.Kind {
	case schema.Decimal:
		return fmt.Sprintf("DECIMAL(%d,%d)", t.Precision, t.Scale)
	case schema.Array:
		return "ARRAY<" + TypeName(*t.Elem) + ">"
	case schema.Map:
		return fmt.Sprintf("MAP<%s, %s>", TypeName(*t.Key), TypeName(*t.Elem))
	case schema.Struct:
		members := make([]string, len(t.Fields))
		for i, f := range t.Fields {
			members[i] = Name(memberName(t, i)) + ": " + TypeName(f.Type)
		}
		return "STRUCT<" + sqltext.List(members) + ">"
	case interval:
		panic(refusal("an INTERVAL, other than one that is added to or subtracted from a date or a timestamp"))
	default:
		return typeNames[t.Kind]
	}
}

// memberName names the members of a tuple by position.
func memberName(t schema.Type, i int) string {
	if isTuple(t) {
		return fmt.Sprintf("_%d", i+1)
	}
	return t.Fields[i].Name
}

func isTuple(t schema.Type) bool { return t.Fields[0].Name == "" }

// Name quotes an identifier.
func Name(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// Text quotes a string constant.
func Text(value string) string {
	var quoted strings.Builder
	quoted.WriteByte('\'')
	for _, r := range value {
		switch {
		case r == '\\' || r == '\'':
			quoted.WriteString(`\` + string(r))
		case r < ' ' || r == '$':
			fmt.Fprintf(&quoted, `\u%04X`, r)
		default:
			quoted.WriteRune(r)
		}
	}
	return quoted.String() + "'"
}

// classes has a letter for each family of types, with which signatures are written.
var classes = map[schema.Kind]string{
	schema.Boolean: "b", schema.Byte: "in", schema.Short: "in", schema.Integer: "in", schema.Long: "in", huge: "hn", schema.Decimal: "dn",
	schema.Float: "fn", schema.Double: "fn", schema.String: "s", schema.Binary: "x", schema.Date: "Dt", schema.Timestamp: "Tt",
	schema.TimestampNTZ: "Tt", schema.Array: "l", schema.Map: "m", schema.Struct: "r", geometry: "g", interval: "v", untyped: "0",
}

// is reports whether the type is in one of the families. A dot is any.
func is(t schema.Type, letters string) bool {
	return letters == "." || strings.ContainsAny(classes[t.Kind], letters)
}
