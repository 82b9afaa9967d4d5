package value

import (
	"encoding/base64"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/atlas/atlas/internal/base/schema"
)

// Values that are not spelled out: times as counts since 1970, and the encodings of Kafka Connect's JSON.

// EpochUnits holds the layouts of a time that is a count since 1970.
var EpochUnits = map[string]time.Duration{"unix": time.Second, "unixmilli": time.Millisecond, "unixmicro": time.Microsecond, "unixnano": time.Nanosecond}

// The layouts of a decimal in a message without a schema.
const (
	base64Layout = "base64"
	digitsLayout = "digits"
)

// WallLayout spells a time without a zone.
const WallLayout = "2006-01-02T15:04:05.999999999"

func broken(v Value, problem string) Value {
	return Value{Kind: Broken, Text: Quote(v.String()) + " " + problem}
}

// FromEpoch spells a count of units since 1970 in a layout.
func FromEpoch(v Value, unit time.Duration, layout string) Value {
	const beyondAnyYear = 1 << 38
	n, err := strconv.ParseInt(v.Text, 10, 64)
	if err != nil {
		return broken(v, "is not a whole number of units since 1970")
	}
	perSecond := max(1, int64(time.Second/unit))
	seconds := min(max(n/perSecond, -beyondAnyYear), beyondAnyYear) * max(1, int64(unit/time.Second))
	t := time.Unix(seconds, n%perSecond*int64(unit)).UTC()
	if t.Year() < 1 || t.Year() > 9999 {
		return broken(v, "lies outside the years 1 to 9999")
	}
	return Value{Kind: String, Text: t.Format(layout)}
}

// FromDays spells a count of days since 1970.
func FromDays(v Value) Value { return FromEpoch(v, 24*time.Hour, time.DateOnly) }

// FromBase64 returns the bytes that a text stands for.
func FromBase64(v Value) Value {
	b, err := base64.StdEncoding.Strict().DecodeString(v.Text)
	if err != nil || v.Kind != String {
		return broken(v, "is not base64")
	}
	return Value{Kind: Bytes, Text: string(b)}
}

// FromUnscaled reads a decimal whose digits are a big-endian two's complement in base64.
func FromUnscaled(v Value, scale int) Value {
	const mostBytes = 128
	b := FromBase64(v)
	if b.Kind == Broken || b.Text == "" || len(b.Text) > mostBytes {
		return broken(v, "is not a decimal in base64")
	}
	n := new(big.Int).SetBytes([]byte(b.Text))
	if b.Text[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(b.Text))))
	}
	return FromDigits(n.String(), scale)
}

// FromDigits spells the digits of an unscaled decimal with their point.
func FromDigits(digits string, scale int) Value {
	const longest = 1000
	if scale == 0 {
		return Value{Kind: Number, Text: digits}
	} else if scale < 0 || scale > longest {
		return Value{Kind: Number, Text: digits + "e" + strconv.Itoa(-scale)}
	}
	unsigned := strings.TrimPrefix(digits, "-")
	padded := strings.Repeat("0", max(0, scale+1-len(unsigned))) + unsigned
	point := len(padded) - scale
	return Value{Kind: Number, Text: digits[:len(digits)-len(unsigned)] + padded[:point] + "." + padded[point:]}
}

// FromScaled reads a decimal that is an object of a scale and a value.
func FromScaled(v Value) Value {
	scale, err := strconv.Atoi(v.Get("scale").Text)
	if err != nil {
		return broken(v, "has no scale")
	}
	return FromUnscaled(v.Get("value"), scale)
}

// FromWrappedWKB reads a geometry that is an object of WKB in base64 and an SRID.
func FromWrappedWKB(v Value) Value {
	g := FromBase64(v.Get("wkb"))
	if g.Kind == Bytes {
		g = FromWKB([]byte(g.Text))
	}
	if srid, err := strconv.ParseInt(v.Get("srid").Text, 10, 32); err == nil && g.Kind == Geometry {
		g.SRID = int32(srid)
	}
	return g
}

// decoding puts a step before put that spells out the field's encoded values, if it may have any.
func (c *Converter) decoding(f schema.Field, put putter) putter {
	unit, counted := EpochUnits[c.target.Layout]
	timed := f.Type.Kind == schema.Date || f.Type.Kind == schema.Timestamp || f.Type.Kind == schema.TimestampNTZ
	if !c.target.Style.Connect && (!counted || !timed) {
		return put
	}
	return func(v Value, keep bool) error {
		var n number
		switch {
		case v.Kind == Null || v.Kind == Broken || v.Kind == String && v.Text == "":
		case timed && counted && n.scan(v.Text):
			v = FromEpoch(v, unit, time.RFC3339Nano)
		case c.target.Style.Connect:
			v = c.fromConnect(f, v)
		}
		return put(v, keep)
	}
}

// fromConnect reads a value of a message without a schema, in the encoding that Debezium uses for the field's type.
func (c *Converter) fromConnect(f schema.Field, v Value) Value {
	_, geometry := f.SRID()
	switch kind := f.Type.Kind; {
	case kind == schema.Date && v.Kind == Number:
		return FromDays(v)
	case (kind == schema.Timestamp || kind == schema.TimestampNTZ) && v.Kind == Number:
		return broken(v, `counts units since 1970, and the message has no schema that says which: give the column the Layout "unixmilli", "unixmicro" or "unixnano"`)
	case kind == schema.Decimal && v.Kind == Object:
		return FromScaled(v)
	case kind == schema.Decimal && v.Kind == String && c.target.Layout != digitsLayout:
		var n number
		switch decoded := FromUnscaled(v, f.Type.Scale); {
		case c.target.Layout == base64Layout || decoded.Kind == Number && !n.scan(v.Text):
			return decoded
		case decoded.Kind == Number:
			return broken(v, `may be digits or base64: give the column the Layout "digits" or "base64"`)
		}
	case geometry && v.Get("wkb").Kind == String:
		return FromWrappedWKB(v)
	case kind == schema.Binary && !geometry && v.Kind == String:
		return FromBase64(v)
	}
	return v
}
