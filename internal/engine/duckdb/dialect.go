package duckdb

import (
	"fmt"
	"strings"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
)

type dialect struct{}

var typeNames = map[schema.Kind]string{
	schema.Boolean: "BOOLEAN", schema.Byte: "TINYINT", schema.Short: "SMALLINT", schema.Integer: "INTEGER",
	schema.Long: "BIGINT", schema.Float: "FLOAT", schema.Double: "DOUBLE", schema.String: "VARCHAR",
	schema.Binary: "BLOB", schema.Date: "DATE", schema.Timestamp: "TIMESTAMPTZ", schema.TimestampNTZ: "TIMESTAMP",
}

func (d dialect) TypeName(t schema.Type) string {
	switch t.Kind {
	case schema.Decimal:
		return fmt.Sprintf("DECIMAL(%d,%d)", t.Precision, t.Scale)
	case schema.Array:
		return d.TypeName(*t.Elem) + "[]"
	case schema.Map:
		return fmt.Sprintf("MAP(%s, %s)", d.TypeName(*t.Key), d.TypeName(*t.Elem))
	case schema.Struct:
		members := sqltext.Map(t.Fields, func(f schema.Field) string { return sqltext.Name(f.Name) + " " + d.TypeName(f.Type) })
		return "STRUCT(" + sqltext.List(members) + ")"
	default:
		return typeNames[t.Kind]
	}
}

func (d dialect) Stored(c engine.Column, f schema.Field) string {
	if _, ok := f.SRID(); ok && strings.HasPrefix(c.Type, "GEOMETRY") {
		return "st_aswkb(" + sqltext.Name(c.Name) + ")"
	}
	return fmt.Sprintf("CAST(%s AS %s)", sqltext.Name(c.Name), d.TypeName(f.Type))
}

func (dialect) Exposed(f schema.Field) string {
	name := sqltext.Name(f.Name)
	switch srid, ok := f.SRID(); {
	case !ok:
		return name
	case srid == 0:
		return "st_geomfromwkb(" + name + ")"
	default:
		return fmt.Sprintf("st_setcrs(st_geomfromwkb(%s), 'EPSG:%d')", name, srid)
	}
}

func (dialect) Series(count string) string { return "unnest(range(" + count + "))" }

func (dialect) Fail(message string) string { return "error(" + message + ")" }

// rename gives a value of the stored type the member names of the wanted one, which has the same shape.
func rename(value string, stored, want schema.Type, depth int) string {
	if stored.Equal(want) {
		return value
	}
	item := fmt.Sprintf("%sitem%d", schema.Reserved, depth)
	switch want.Kind {
	case schema.Array:
		return fmt.Sprintf("list_transform(%s, lambda %s: %s)", value, item, rename(item, *stored.Elem, *want.Elem, depth+1))
	case schema.Map:
		return fmt.Sprintf("map_from_entries(list_transform(map_entries(%s), lambda %s: {'key': %s, 'value': %s}))", value, item,
			rename(item+"['key']", *stored.Key, *want.Key, depth+1), rename(item+"['value']", *stored.Elem, *want.Elem, depth+1))
	default:
		members := make([]string, len(want.Fields))
		for i, f := range want.Fields {
			member := fmt.Sprintf("struct_extract(%s, %s)", value, sqltext.Text(stored.Fields[i].Name))
			members[i] = sqltext.Name(f.Name) + " := " + rename(member, stored.Fields[i].Type, f.Type, depth+1)
		}
		return fmt.Sprintf("CASE WHEN %s IS NOT NULL THEN struct_pack(%s) END", value, sqltext.List(members))
	}
}
