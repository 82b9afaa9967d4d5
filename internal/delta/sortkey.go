package delta

import (
	"encoding/binary"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/atlas/atlas/internal/base/schema"
)

// decimalText keeps out the exponents and lengths that would make exact arithmetic slow.
var decimalText = regexp.MustCompile(`^[+-]?(\d{1,80}(\.\d{0,80})?|\.\d{1,80})([eE][+-]?\d{1,2})?$`)

var timeLayouts = []string{
	"2006-01-02 15:04:05Z07", time.DateTime, "2006-01-02 15:04:05Z07:00", "2006-01-02 15:04:05Z0700", time.DateOnly,
}

// sortKey turns a value's text, from DuckDB or from the log, into bytes that compare as the values do.
// The keys of floating-point numbers serve only for equality.
func sortKey(t schema.Type, text string) (string, bool) {
	switch t.Kind {
	case schema.String:
		return text, true
	case schema.Boolean:
		text = strings.ToLower(text)
		return text, text == "false" || text == "true"
	case schema.Byte, schema.Short, schema.Integer, schema.Long:
		n, err := strconv.ParseInt(text, 10, 64)
		return intKey(n), err == nil
	case schema.Date, schema.Timestamp, schema.TimestampNTZ:
		micros, ok := parseMicros(text)
		return intKey(micros), ok
	case schema.Decimal:
		n, ok := unscaled(text, t.Scale)
		if !ok || !n.IsInt() {
			return "", false
		}
		return decimalKey(n.Num())
	case schema.Float, schema.Double:
		size := 64
		if t.Kind == schema.Float {
			size = 32
		}
		x, err := strconv.ParseFloat(text, size)
		if x == 0 {
			x = 0 // -0 equals 0
		}
		return intKey(int64(math.Float64bits(x))), err == nil && !math.IsNaN(x)
	default:
		return "", false
	}
}

// sameOrder reports whether the sort keys of two types can be compared.
func sameOrder(a, b schema.Type) bool {
	return a.Integral() && b.Integral() || a.Kind == b.Kind && a.Scale == b.Scale
}

func intKey(n int64) string {
	return string(binary.BigEndian.AppendUint64(nil, uint64(n)^1<<63))
}

// parseMicros reads a date or a timestamp as microseconds since 1970. Without a zone it is in UTC.
func parseMicros(text string) (int64, bool) {
	text = strings.Replace(text, "T", " ", 1)
	for _, layout := range timeLayouts {
		if t, err := time.Parse(layout, text); err == nil {
			return t.UnixMicro(), true
		}
	}
	return 0, false
}

func unscaled(text string, scale int) (*big.Rat, bool) {
	if !decimalText.MatchString(text) {
		return nil, false
	}
	n, ok := new(big.Rat).SetString(text)
	if !ok {
		return nil, false
	}
	return n.Mul(n, new(big.Rat).SetInt(pow10(scale))), true
}

func decimalKey(n *big.Int) (string, bool) {
	const bits = 135
	if n.BitLen() >= bits {
		return "", false
	}
	shifted := new(big.Int).Lsh(big.NewInt(1), bits)
	return string(shifted.Add(shifted, n).FillBytes(make([]byte, (bits+1)/8))), true
}

// decimalBoundKey allows for writers that pass decimals through a float64, which keeps only 15 digits.
func decimalBoundKey(t schema.Type, text string, upper bool) (string, bool) {
	exact, ok := unscaled(text, t.Scale)
	if !ok {
		return "", false
	}
	n := new(big.Int).Quo(exact.Num(), exact.Denom())
	slack := new(big.Int).Abs(n)
	if slack.Quo(slack, pow10(15)); !exact.IsInt() {
		slack.Add(slack, big.NewInt(1))
	}
	if !upper {
		slack.Neg(slack)
	}
	return decimalKey(n.Add(n, slack))
}
