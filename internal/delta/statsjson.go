package delta

import (
	"encoding/binary"
	"encoding/json"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/atlas/atlas/internal/base/parquet"
)

// statsPrefix is how many characters of a string its bounds keep.
const statsPrefix = 32

// statsTree is a JSON object of statistics under construction, or one value in it.
type statsTree struct {
	value    string
	names    []string
	children map[string]*statsTree
}

func (t *statsTree) set(path []string, value string) {
	for _, name := range path {
		if t.children[name] == nil {
			if t.children == nil {
				t.children = map[string]*statsTree{}
			}
			t.names, t.children[name] = append(t.names, name), &statsTree{}
		}
		t = t.children[name]
	}
	t.value = value
}

func (t *statsTree) String() string {
	if t.value != "" {
		return t.value
	}
	members := make([]string, len(t.names))
	for i, name := range t.names {
		members[i] = quote(name) + ":" + t.children[name].String()
	}
	return "{" + strings.Join(members, ",") + "}"
}

func quote(text string) string {
	quoted, _ := json.Marshal(text) // a string always has a JSON form
	return string(quoted)
}

// storedType is how a Parquet column's values are to be understood.
type storedType struct {
	physical format.Type
	// A column with none of these set holds plain numbers, booleans or bytes.
	text, date, decimal, unsigned bool
	scale                         int
	// unit is set for timestamps.
	unit time.Duration
	utc  bool
}

func storedTypeOf(l parquet.Leaf) storedType {
	t := storedType{physical: l.Element.Type.V}
	if converted := l.Element.ConvertedType; converted.Valid {
		switch converted.V {
		case deprecated.UTF8:
			t.text = true
		case deprecated.Date:
			t.date = true
		case deprecated.Decimal:
			t.decimal, t.scale = true, int(l.Element.Scale.V)
		case deprecated.TimestampMillis:
			t.unit, t.utc = time.Millisecond, true
		case deprecated.TimestampMicros:
			t.unit, t.utc = time.Microsecond, true
		case deprecated.Uint8, deprecated.Uint16, deprecated.Uint32, deprecated.Uint64:
			t.unsigned = true
		}
	}
	switch logical := l.Element.LogicalType.Value.(type) {
	case *format.StringType:
		t.text = true
	case *format.DateType:
		t.date = true
	case *format.DecimalType:
		t.decimal, t.scale = true, int(logical.Scale)
	case *format.IntType:
		t.unsigned = !logical.IsSigned
	case *format.TimestampType:
		if logical.Unit.Value != nil {
			t.unit, t.utc = logical.Unit.Value.Duration(), logical.IsAdjustedToUTC
		}
	}
	return t
}

// number returns an integer or a decimal's unscaled value.
func (t storedType) number(v parquet.Value) *big.Int {
	if t.physical == format.Int32 || t.physical == format.Int64 {
		return big.NewInt(v.Bits)
	}
	n := new(big.Int).SetBytes([]byte(v.Bytes))
	if v.Bytes != "" && v.Bytes[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(v.Bytes))))
	}
	return n
}

func (t storedType) float(v parquet.Value) float64 {
	if t.physical == format.Float {
		return float64(math.Float32frombits(uint32(v.Bits)))
	}
	return math.Float64frombits(uint64(v.Bits))
}

func (t storedType) floating() bool { return t.physical == format.Float || t.physical == format.Double }

// bound spells a value as a lower or an upper bound in statistics, rounding outwards. It returns nothing if it cannot.
func (t storedType) bound(v parquet.Value, upper bool) string {
	switch {
	case t.text:
		return stringBound(v.Bytes, upper)
	case t.decimal:
		if t.scale < 0 || t.scale > 38 || len(v.Bytes) > 32 {
			return ""
		}
		return new(big.Rat).SetFrac(t.number(v), pow10(t.scale)).FloatString(t.scale)
	case t.date:
		return timeBound(time.Unix(int64(int32(v.Bits))*86400, 0), time.DateOnly, false)
	case t.unit > 0:
		perSecond, layout := int64(time.Second/t.unit), "2006-01-02T15:04:05.000"
		if t.utc {
			layout += "Z"
		}
		if t.unit == time.Nanosecond && (v.Bits == math.MaxInt64 || v.Bits <= -math.MaxInt64) {
			return "" // DuckDB's infinities, which in coarser units are beyond the year 9999
		}
		return timeBound(time.Unix(v.Bits/perSecond, v.Bits%perSecond*int64(t.unit)), layout, upper)
	case t.physical == format.Int96 && len(v.Bytes) == 12:
		const julianEpoch = 2440588
		raw := []byte(v.Bytes)
		days := int64(binary.LittleEndian.Uint32(raw[8:])) - julianEpoch
		return timeBound(time.Unix(days*86400, int64(binary.LittleEndian.Uint64(raw))), "2006-01-02T15:04:05.000Z", upper)
	case t.floating():
		return floatBound(t.float(v), upper)
	case !t.unsigned && (t.physical == format.Int32 || t.physical == format.Int64):
		return strconv.FormatInt(v.Bits, 10)
	}
	return ""
}

func pow10(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }

func floatBound(x float64, upper bool) string {
	switch {
	case math.IsNaN(x) || math.IsInf(x, 0):
		return ""
	case x == 0 && upper:
		return "0.0"
	case x == 0:
		// Some readers order -0 below 0, and footers do not tell them apart.
		return "-0.0"
	}
	text := strconv.FormatFloat(x, 'g', -1, 64)
	if !strings.ContainsAny(text, ".e") {
		text += ".0"
	}
	return text
}

// timeBound keeps milliseconds, as other engines do.
func timeBound(t time.Time, layout string, roundUp bool) string {
	if roundUp {
		t = t.Add(time.Millisecond - 1)
	}
	if t = t.UTC(); t.Year() < 1 || t.Year() > 9999 {
		return ""
	}
	return quote(t.Format(layout))
}

func stringBound(text string, upper bool) string {
	var prefix []rune
	for text != "" && len(prefix) < statsPrefix {
		r, size := utf8.DecodeRuneInString(text)
		if r == utf8.RuneError && size == 1 {
			break // a footer's own bound may be cut inside a character
		}
		prefix, text = append(prefix, r), text[size:]
	}
	if text == "" || !upper {
		return quote(string(prefix))
	}
	for i := len(prefix) - 1; i >= 0; i-- {
		if prefix[i]++; prefix[i] == 0xD800 {
			prefix[i] = 0xE000 // past the surrogates
		}
		if utf8.ValidRune(prefix[i]) {
			return quote(string(prefix[:i+1]))
		}
	}
	return ""
}

// readParsedStats gives JSON statistics to the files of a checkpoint that has them only as a struct.
func readParsedStats(r *parquet.Reader, rows []action) {
	trees := map[int]*statsTree{}
	for i, row := range rows {
		if row.Add != nil && row.Add.Stats == "" {
			trees[i] = &statsTree{}
		}
	}
	if len(trees) == 0 {
		return
	}
	for _, l := range r.Under("add", "stats_parsed") {
		path, stored := l.Path[2:], storedTypeOf(l)
		if len(path) == 0 || l.Repeated > 0 {
			continue
		}
		r.Values(l, func(row int, v parquet.Value) {
			text := stored.bound(v, path[0] == "maxValues")
			if path[0] == "tightBounds" {
				text = strconv.FormatBool(v.Bits != 0)
			}
			if stored.text && utf8.ValidString(v.Bytes) {
				text = quote(v.Bytes) // already cut, by rules that readers allow for
			}
			if trees[row] != nil && text != "" {
				trees[row].set(path, text)
			}
		})
	}
	for i, tree := range trees {
		if len(tree.names) > 0 {
			rows[i].Add.Stats = tree.String()
		}
	}
}
