package plan

import (
	"encoding/json"
	"fmt"
	"math/big"
	"strings"
	"time"

	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine/bound"
)

const nullType = `"NULL"`

// typeName spells a type as DuckDB's DESCRIBE does, but for a geometry's coordinate system.
func typeName(t bound.Type) string {
	info := t.Info
	members := func(list []bound.Member) string {
		return sqltext.List(sqltext.Map(list, func(m bound.Member) string {
			if m.Name == "" {
				return typeName(m.Type)
			}
			return sqltext.Name(m.Name) + " " + typeName(m.Type)
		}))
	}
	switch {
	case info.Collation != "":
		panic(refusal("text under a collation"))
	case info.Alias != "":
		return info.Alias
	}
	switch t.ID {
	case "NULL":
		return nullType
	case "DECIMAL":
		return fmt.Sprintf("DECIMAL(%d,%d)", info.Width, info.Scale)
	case "LIST":
		return typeName(*info.Element) + "[]"
	case "ARRAY":
		return fmt.Sprintf("%s[%d]", typeName(*info.Element), info.Size)
	case "MAP":
		entry := info.Element.Info.Members
		return fmt.Sprintf("MAP(%s, %s)", typeName(entry[0].Type), typeName(entry[1].Type))
	case "STRUCT", "TUPLE":
		return t.ID + "(" + members(info.Members) + ")"
	case "UNION":
		return "UNION(" + members(info.Members[1:]) + ")"
	case "ENUM":
		return "ENUM(" + sqltext.List(sqltext.Map(info.Values, sqltext.Text)) + ")"
	case "VARIANT":
		panic(refusal("a VARIANT, of which equal values may differ"))
	case "TIMESTAMP_SEC":
		return "TIMESTAMP_S"
	}
	return t.ID
}

func constant(c bound.Constant) *Expr {
	name := typeName(c.Type)
	typed := func(text string) *Expr { return literal(name, "CAST("+text+" AS "+name+")") }
	if c.Null {
		return null(name)
	}
	switch c.Type.ID {
	case Boolean:
		return truth(decode[bool](c.Value))
	case Varchar, "BLOB":
		return typed(sqltext.Text(decode[string](c.Value)))
	case "TINYINT", "SMALLINT", "INTEGER", BigInt, "UTINYINT", "USMALLINT", "UINTEGER", "UBIGINT":
		return typed(string(c.Value))
	case "FLOAT", "DOUBLE":
		return typed(sqltext.Text(strings.Trim(string(c.Value), `"`)))
	case "HUGEINT", "DECIMAL":
		number, err := c.Unscaled()
		check(err)
		scale := c.Type.Info.Scale
		return typed(sqltext.Text(new(big.Rat).SetFrac(number, new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)).FloatString(scale)))
	case "DATE":
		return typed(moment(time.Unix(decode[int64](c.Value)*24*60*60, 0), time.DateOnly))
	case "TIMESTAMP", "TIMESTAMP WITH TIME ZONE":
		return typed(moment(time.UnixMicro(decode[int64](c.Value)), "2006-01-02 15:04:05.999999"))
	case "INTERVAL":
		span := decode[struct{ Months, Days, Micros int64 }](c.Value)
		return typed(fmt.Sprintf("'%d months %d days %d microseconds'", span.Months, span.Days, span.Micros))
	case "LIST", "ARRAY", "MAP":
		list := "[" + sqltext.List(parts(c, func(int) bound.Type { return *c.Type.Info.Element })) + "]"
		if c.Type.ID == "MAP" {
			list = "map_from_entries(" + list + ")"
		}
		return typed(list)
	case "STRUCT", "TUPLE":
		return typed("row(" + sqltext.List(parts(c, func(i int) bound.Type { return c.Type.Info.Members[i].Type })) + ")")
	}
	panic(refusal("a constant of the type %s", name))
}

// parts spells the constants inside a nested one, which do not repeat their types.
func parts(c bound.Constant, typeOf func(i int) bound.Type) (spelled []string) {
	for i, part := range decode[struct{ Children []bound.Constant }](c.Value).Children {
		part.Type = typeOf(i)
		spelled = append(spelled, constant(part).SQL())
	}
	return spelled
}

func moment(t time.Time, layout string) string {
	if t = t.UTC(); t.Year() < 1 || t.Year() > 9999 {
		panic(refusal("a constant in the year %d", t.Year()))
	}
	return sqltext.Text(t.Format(layout))
}

// decode reads a part of a plan whose shape depends on its context.
func decode[T any](data json.RawMessage) T {
	var decoded T
	if len(data) > 0 {
		check(json.Unmarshal(data, &decoded))
	}
	return decoded
}
