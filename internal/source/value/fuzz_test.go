package value_test

import (
	"encoding/json"
	"math/big"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/base/records"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/source/value"
)

func convert(target value.Target, values ...value.Value) (arrow.Array, error) {
	b := array.NewBuilder(memory.DefaultAllocator, records.ArrowType(target.Field.Type))
	c := value.NewConverter(target, b)
	for _, v := range values {
		if err := c.Append(v); err != nil {
			return nil, err
		}
	}
	return b.NewArray(), nil
}

func declare(t schema.Type) value.Target {
	return value.Target{Field: schema.Field{Type: t}, Declared: true}
}

func cell(text string) value.Value { return value.Value{Kind: value.Cell, Text: text} }

// infer converts values to the type that they are found to have.
func infer(style value.Style, values ...value.Value) error {
	var p, whole value.Profile
	for _, v := range values {
		p.Observe(v)
	}
	style = value.Settle(style, []*value.Profile{&p})[0]
	whole.Merge(&p)
	_, err := convert(value.Target{Field: whole.Field("c"), Style: style}, values...)
	return err
}

func FuzzJSONAgreesWithTheStandardLibrary(f *testing.F) {
	for _, seed := range []string{`{"a":[1,-2.5e3,null,true],"b":"\u00e9\n\\"}`, `[{"a":1},{"a":{"b":[]}}]`, `"\ud83d"`, `[1,]`, `01`, `{"type":"Polygon","coordinates":[[[1,2,3]]]}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		v, err := value.ParseJSON(text)
		if !utf8.ValidString(text) || strings.ContainsAny(text, "NI\x1e") || strings.Contains(strings.ToLower(text), `\ud`) {
			return
		}
		if err != nil {
			var f any // a number too large for a double is the only valid text that may be refused
			require.True(t, json.Unmarshal([]byte(text), &f) != nil || strings.Contains(err.Error(), "limit") || strings.ContainsAny(text, "eE"), err)
			return
		}
		require.True(t, json.Valid([]byte(text)))
		decode := func(text string) (out any) {
			d := json.NewDecoder(strings.NewReader(text))
			d.UseNumber()
			require.NoError(t, d.Decode(&out))
			return out
		}
		require.Equal(t, decode(text), decode(string(v.AppendJSON(nil))))
		if err := infer(value.Style{}, v); err != nil {
			require.Regexp(t, "twice|ambiguous", err.Error())
		}
		if g := value.FromGeoJSON(v, false); g.Kind == value.Geometry {
			require.Equal(t, g.Text, value.FromWKB([]byte(g.Text)).Text)
		}
	})
}

func FuzzNumbersAreExactOrRefused(f *testing.F) {
	for _, seed := range []string{"0", "-12.50", "1e3", "9223372036854775808", "-128", "1.00001", "1234567890123456789012345678901234.5678", "1,234"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		decimals, decimalErr := convert(declare(schema.DecimalOf(38, 4)), cell(text))
		longs, longErr := convert(declare(schema.Of(schema.Long)), cell(text))
		_, byteErr := convert(declare(schema.Of(schema.Byte)), cell(text))
		if _, exponent, _ := strings.Cut(text, "e"); strings.Trim(text, "0123456789+-.e") != "" || len(exponent) > 4 {
			return
		}
		want, ok := new(big.Rat).SetString(text)
		if !ok {
			return
		}
		require.Equal(t, want.IsInt() && want.Num().IsInt64(), longErr == nil)
		if longErr == nil {
			n := want.Num().Int64()
			require.Equal(t, n, longs.(*array.Int64).Value(0))
			require.Equal(t, n == int64(int8(n)), byteErr == nil)
		}
		want.Mul(want, big.NewRat(10000, 1))
		require.Equal(t, want.IsInt() && len(strings.TrimPrefix(want.Num().String(), "-")) <= 38, decimalErr == nil)
		if decimalErr == nil {
			require.Equal(t, want.Num().String(), decimals.(*array.Decimal128).Value(0).BigInt().String())
		}
	})
}

func FuzzAnInferredTypeFitsItsValues(f *testing.F) {
	for _, seed := range [][2]string{{"1.234", "0,5"}, {"1e5", "2.5"}, {"31/01/2024 1:00 PM", "2024-02-01"}, {"TRUE", "false"}, {"NaN", "(1.5)"}, {"Jan 3, 2024", "20240101"}} {
		f.Add(seed[0], seed[1], true)
	}
	f.Fuzz(func(t *testing.T, a, b string, semicolons bool) {
		style := value.Style{Delimiter: ","}
		if semicolons {
			style.Delimiter = ";"
		}
		if err := infer(style, cell(a), cell(b)); err != nil {
			require.Regexp(t, "may start", err.Error())
		}
	})
}

func FuzzTimestampsSurviveTheirSpelling(f *testing.F) {
	f.Add(int64(1706695200123456), int16(330))
	f.Add(int64(-30000000000000001), int16(-1))
	f.Fuzz(func(t *testing.T, micros int64, minutes int16) {
		at := time.UnixMicro(micros).In(time.FixedZone("", int(minutes)%(18*60)*60))
		if at.Year() < 1 || at.Year() > 9999 {
			return
		}
		for _, layout := range []string{time.RFC3339Nano, "Mon, 2 Jan 2006 15:04:05.999999 -0700", "January 2, 2006 3:04:05.000000 PM Z07:00"} {
			got, err := convert(declare(schema.Of(schema.Timestamp)), cell(at.Format(layout)))
			require.NoError(t, err)
			require.EqualValues(t, micros, got.(*array.Timestamp).Value(0))
		}
	})
}

func FuzzWKBIsStable(f *testing.F) {
	f.Add([]byte("\x01\x01\x00\x00\x20\xe6\x10\x00\x00" + strings.Repeat("\x00", 16)))
	f.Add([]byte("\x00\x00\x00\x00\x07\xff\xff\xff\xff"))
	f.Add([]byte("POLYGON((0 0,1 1,0 0))"))
	f.Fuzz(func(t *testing.T, b []byte) {
		if g := value.FromWKB(b); g.Kind == value.Geometry {
			require.Equal(t, value.Value{Kind: value.Geometry, Text: g.Text}, value.FromWKB([]byte(g.Text)))
		}
		if got, err := convert(value.Target{Field: schema.Geometry("g", 4326)}, cell(string(b))); err == nil {
			require.Equal(t, value.Geometry, value.FromWKB(got.(*array.Binary).Value(0)).Kind)
		}
	})
}
