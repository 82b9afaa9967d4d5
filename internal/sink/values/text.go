// Package values spells Arrow values as text and JSON without losing anything, and reads them back.
package values

import (
	"encoding/base64"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/decimal128"
)

// DuckDB's infinities are the largest value of a type, and its negative.
const (
	InfiniteDate      = arrow.Date32(math.MaxInt32)
	InfiniteTimestamp = arrow.Timestamp(math.MaxInt64)
)

const secondsPerDay = 24 * 60 * 60

// AppendText appends a value that is not NULL. Dates and times are ISO 8601, binary data is base64,
// and nested values are JSON. The array has one of the types of package records.
func AppendText(b []byte, column arrow.Array, row int) []byte {
	if n, ok := Integer(column, row); ok {
		return strconv.AppendInt(b, n, 10)
	}
	switch a := column.(type) {
	case *array.String:
		return append(b, a.Value(row)...)
	case *array.Boolean:
		return strconv.AppendBool(b, a.Value(row))
	case *array.Float32:
		return appendFloat(b, float64(a.Value(row)), 32)
	case *array.Float64:
		return appendFloat(b, a.Value(row), 64)
	case *array.Decimal128:
		return appendDecimal(b, a.Value(row), int(a.DataType().(*arrow.Decimal128Type).Scale))
	case *array.Binary:
		return base64.StdEncoding.AppendEncode(b, a.Value(row))
	case *array.Date32, *array.Timestamp:
		t, layout, infinity := Time(column, row)
		if infinity != "" {
			return append(b, infinity...)
		}
		return t.AppendFormat(b, "2006"+layout)
	default:
		return AppendJSON(b, column, row)
	}
}

// Integer returns the value, if the array has one of the four integer types.
func Integer(column arrow.Array, row int) (int64, bool) {
	switch a := column.(type) {
	case *array.Int64:
		return a.Value(row), true
	case *array.Int32:
		return int64(a.Value(row)), true
	case *array.Int16:
		return int64(a.Value(row)), true
	case *array.Int8:
		return int64(a.Value(row)), true
	default:
		return 0, false
	}
}

// Time returns a date or timestamp in UTC with the layout of all that follows its year, or else "infinity" or "-infinity".
func Time(column arrow.Array, row int) (t time.Time, layout, infinity string) {
	var n, infinite int64
	if dates, ok := column.(*array.Date32); ok {
		n, infinite = int64(dates.Value(row)), int64(InfiniteDate)
		t = time.Unix(n*secondsPerDay, 0)
	} else {
		n, infinite = int64(column.(*array.Timestamp).Value(row)), int64(InfiniteTimestamp)
		t = time.UnixMicro(n)
	}
	switch n {
	case infinite:
		infinity = "infinity"
	case -infinite:
		infinity = "-infinity"
	}
	return t.UTC(), layoutOf(column.DataType()), infinity
}

func layoutOf(t arrow.DataType) string {
	switch stamp, ok := t.(*arrow.TimestampType); {
	case !ok:
		return "-01-02"
	case stamp.TimeZone == "":
		return "-01-02T15:04:05.000000"
	default:
		return "-01-02T15:04:05.000000Z"
	}
}

func appendFloat(b []byte, f float64, bits int) []byte {
	switch size := math.Abs(f); {
	case math.IsInf(f, 1):
		return append(b, "Infinity"...)
	case math.IsInf(f, -1):
		return append(b, "-Infinity"...)
	case size != 0 && (size < 1e-6 || size >= 1e21):
		return strconv.AppendFloat(b, f, 'e', -1, bits)
	default:
		return strconv.AppendFloat(b, f, 'f', -1, bits)
	}
}

// appendDecimal works on digits, because Arrow's own conversions pass through floating point.
func appendDecimal(b []byte, n decimal128.Num, scale int) []byte {
	if n.Sign() < 0 {
		b, n = append(b, '-'), n.Negate()
	}
	digits := strconv.FormatUint(n.LowBits(), 10)
	if n.HighBits() != 0 {
		digits = n.BigInt().String()
	}
	if scale == 0 {
		return append(b, digits...)
	}
	digits = strings.Repeat("0", max(0, scale+1-len(digits))) + digits
	point := len(digits) - scale
	return append(append(append(b, digits[:point]...), '.'), digits[point:]...)
}

// ParseText is the inverse of AppendText. It refuses a value that the builder's type cannot hold exactly.
func ParseText(builder array.Builder, text string) error {
	var err error
	switch b := builder.(type) {
	case *array.StringBuilder:
		b.Append(text)
	case *array.BooleanBuilder:
		var v bool
		v, err = strconv.ParseBool(text)
		b.Append(v)
	case *array.Int8Builder:
		err = parseInteger(b.Append, text, 8)
	case *array.Int16Builder:
		err = parseInteger(b.Append, text, 16)
	case *array.Int32Builder:
		err = parseInteger(b.Append, text, 32)
	case *array.Int64Builder:
		err = parseInteger(b.Append, text, 64)
	case *array.Float32Builder:
		err = parseFloat(b.Append, text, 32)
	case *array.Float64Builder:
		err = parseFloat(b.Append, text, 64)
	case *array.Decimal128Builder:
		err = parseDecimal(b, text)
	case *array.BinaryBuilder:
		var v []byte
		v, err = base64.StdEncoding.DecodeString(text)
		b.Append(v)
	case *array.Date32Builder:
		err = parseTime(b.Append, text, b.Type(), InfiniteDate, func(t time.Time) int64 { return t.Unix() / secondsPerDay })
	case *array.TimestampBuilder:
		err = parseTime(b.Append, text, b.Type(), InfiniteTimestamp, time.Time.UnixMicro)
	default:
		return parseJSON(builder, []byte(text))
	}
	if err != nil {
		return fmt.Errorf("%.60q is not a value of type %s", text, builder.Type())
	}
	return nil
}

func parseInteger[T int8 | int16 | int32 | int64](add func(T), text string, bits int) error {
	n, err := strconv.ParseInt(text, 10, bits)
	add(T(n))
	return err
}

func parseFloat[T float32 | float64](add func(T), text string, bits int) error {
	f, err := strconv.ParseFloat(text, bits)
	add(T(f))
	return err
}

func parseDecimal(b *array.Decimal128Builder, text string) error {
	t := b.Type().(*arrow.Decimal128Type)
	whole, fraction, _ := strings.Cut(text, ".")
	fraction = strings.TrimRight(fraction, "0")
	if text == "" || len(fraction) > int(t.Scale) || len(strings.TrimLeft(whole, "+-0")) > int(t.Precision-t.Scale) {
		return strconv.ErrRange
	}
	n, ok := new(big.Int).SetString(whole+fraction+strings.Repeat("0", int(t.Scale)-len(fraction)), 10)
	if !ok {
		return strconv.ErrSyntax
	}
	b.Append(decimal128.FromBigInt(n))
	return nil
}

func parseTime[T arrow.Date32 | arrow.Timestamp](add func(T), text string, typ arrow.DataType, infinite T, count func(time.Time) int64) error {
	switch text {
	case "infinity":
		add(infinite)
		return nil
	case "-infinity":
		add(-infinite)
		return nil
	}
	// Package time parses four-digit years only, so a leap year stands in.
	layout := layoutOf(typ)
	cut := max(0, len(text)-len(layout))
	year, err := strconv.Atoi(text[:cut])
	if err != nil {
		return err
	}
	t, err := time.Parse("2006"+layout, "2000"+text[cut:])
	moved := t.AddDate(year-2000, 0, 0)
	if err == nil && moved.Day() != t.Day() {
		return strconv.ErrRange
	}
	add(T(count(moved)))
	return err
}
