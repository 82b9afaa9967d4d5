package sparksql

import (
	"encoding/json"
	"fmt"
	"math/big"
	"strconv"
	"strings"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine/bound"
)

func (t *translator) constant(c bound.Constant) value { return t.typed(c, resolve(c.Type)) }

func (t *translator) typed(c bound.Constant, typ schema.Type) value {
	switch {
	case c.Null:
		return null(typ)
	case is(typ, "s"):
		return literal(decode[string](c.Value), typ)
	case is(typ, "bif"):
		return literal(strings.Trim(string(c.Value), `"`), typ)
	case is(typ, "hd"):
		return literal(new(big.Rat).SetFrac(unscaled(c.Value), new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(typ.Scale)), nil)).FloatString(typ.Scale), typ)
	case is(typ, "D"):
		return value{sql: fmt.Sprintf("date_from_unix_date(%d)", decode[int32](c.Value)), typ: typ}
	case is(typ, "T"):
		return converted(fmt.Sprintf("timestamp_micros(%dL)", decode[int64](c.Value)), typ)
	case is(typ, "x"):
		return t.cast(literal(decode[string](c.Value), varchar), typ, false)
	case is(typ, "v"):
		parts := decode[struct{ Months, Days, Micros int64 }](c.Value)
		return fixedSpan(parts.Months, parts.Days, parts.Micros)
	case is(typ, "l"):
		elements := decode[struct{ Children []bound.Constant }](c.Value).Children
		return converted("array("+texts(sqltext.Map(elements, func(c bound.Constant) value { return t.typed(c, *typ.Elem) }))+")", typ)
	}
	panic(refusal("a constant of the type %s", typ))
}

// unscaled reads an integer, which may come in two halves.
func unscaled(data json.RawMessage) *big.Int {
	if !strings.HasPrefix(string(data), "{") {
		return big.NewInt(decode[int64](data))
	}
	halves := decode[struct {
		Upper int64
		Lower uint64
	}](data)
	n := big.NewInt(halves.Upper)
	return n.Lsh(n, 64).Add(n, new(big.Int).SetUint64(halves.Lower))
}

// literal is a constant, in a spelling that both engines read alike.
func literal(text string, typ schema.Type) value {
	v := converted(Text(text), typ)
	switch typ.Kind {
	case schema.String:
		v.sql = Text(text)
	case schema.Boolean:
		v.sql = strings.ToUpper(text)
	case schema.Integer:
		v.sql = "(" + text + ")"
	case schema.Long:
		v.sql = "(" + text + "L)"
	}
	v.literal = &text
	return v
}

// fold has the shadow read a constant string, so that every spelling means what it does in DuckDB.
// It reports false if DuckDB cannot read it.
func (t *translator) fold(text string, to schema.Type) (value, bool) {
	source := sqltext.Text(text)
	var items string
	switch to.Kind {
	case interval:
		items = "year(v) * 12 + month(v), day(v), (hour(v) * 60 + minute(v)) * 60000000 + microsecond(v) FROM (SELECT TRY_CAST(" + source + " AS INTERVAL) AS v)"
	case huge:
		items = "TRY_CAST(" + source + " AS HUGEINT)"
	case schema.Binary:
		items = "hex(TRY_CAST(" + source + " AS BLOB))"
	case schema.Date:
		items = "v - DATE '1970-01-01', isfinite(v) FROM (SELECT TRY_CAST(" + source + " AS DATE) AS v)"
	case schema.Timestamp, schema.TimestampNTZ:
		items = "epoch_us(v), isfinite(v) FROM (SELECT TRY_CAST(" + source + " AS " + t.shadow.TypeName(to) + ") AS v)"
	default:
		items = "TRY_CAST(" + source + " AS " + t.shadow.TypeName(to) + ")"
	}
	var row []*string
	check(t.shadow.Query(t.ctx, "SELECT "+items, func(found []*string) error {
		row = found
		return nil
	}))
	switch {
	case is(to, "t") && row[1] != nil && *row[1] == "false":
		panic(refusal("an infinite date or timestamp"))
	case row[0] == nil:
		return value{}, false
	case is(to, "t"):
		return t.typed(bound.Constant{Value: json.RawMessage(*row[0])}, to), true
	case is(to, "x"):
		return value{sql: "X'" + *row[0] + "'", typ: to}, true
	case is(to, "v"):
		parts := sqltext.Map(row, func(part *string) int64 {
			n, err := strconv.ParseInt(*part, 10, 64)
			check(err)
			return n
		})
		return fixedSpan(parts[0], parts[1], parts[2]), true
	}
	return literal(strings.Replace(*row[0], "-nan", "nan", 1), to), true
}
