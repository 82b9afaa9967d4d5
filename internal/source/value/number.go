package value

import (
	"errors"
	"math"
	"math/bits"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow/go/v17/arrow/decimal128"
	"golang.org/x/text/width"
)

// number is a plainly spelled number, taken apart.
type number struct {
	text            string
	negative        bool
	whole, fraction string
	// exponent is the spelling after the "e", with its sign if it has one.
	exponent string
	point    bool
}

func isDigit(c byte) bool { return c-'0' <= 9 }

func digitsAt(s string, i int) int {
	for i < len(s) && isDigit(s[i]) {
		i++
	}
	return i
}

// scan reads a sign, digits, a point and an exponent, and nothing else.
func (n *number) scan(s string) bool {
	*n = number{text: s}
	i := 0
	if s != "" && (s[0] == '-' || s[0] == '+') {
		n.negative, i = s[0] == '-', 1
	}
	end := digitsAt(s, i)
	n.whole, i = s[i:end], end
	if i < len(s) && s[i] == '.' {
		end = digitsAt(s, i+1)
		n.point, n.fraction, i = true, s[i+1:end], end
	}
	if n.whole == "" && n.fraction == "" {
		return false
	}
	if i+1 < len(s) && s[i]|0x20 == 'e' {
		n.exponent = s[i+1:]
		if i++; s[i] == '-' || s[i] == '+' {
			i++
		}
		return i < len(s) && len(s)-i <= 4 && digitsAt(s, i) == len(s)
	}
	return i == len(s)
}

// significant returns the number as digits × 10^power, the digits without zeros at either end.
func (n *number) significant() (digits string, power int) {
	if n.exponent != "" {
		power, _ = strconv.Atoi(n.exponent)
	}
	all := strings.TrimLeft(n.whole+n.fraction, "0")
	if all == "" {
		return "", 0
	}
	digits = strings.TrimRight(all, "0")
	return digits, power - len(n.fraction) + len(all) - len(digits)
}

// couldBeGrouped reports a number such as 1.234, which is a whole number where commas start fractions.
func (n *number) couldBeGrouped() bool {
	return len(n.fraction) == 3 && n.exponent == "" && n.whole != "" && len(n.whole) <= 3 && n.whole[0] != '0'
}

// looksLikeCode reports a spelling that would lose something as a number: 09, +4420 or an id of 32 digits.
func (n *number) looksLikeCode() bool {
	return len(n.whole) > 1 && n.whole[0] == '0' ||
		!n.point && (n.text[0] == '+' || len(n.text) == 32 && !n.negative)
}

// survives reports whether f, printed with as many digits as the number has, is the number again.
func (n *number) survives(f float64, size int) bool {
	if size == 64 && n.exponent == "" && len(n.whole)+len(n.fraction) <= 15 {
		return true
	}
	digits, power := n.significant()
	if digits == "" {
		return true
	}
	for _, precision := range []int{-1, min(len(digits), 800) - 1} {
		var back number
		if back.scan(strconv.FormatFloat(f, 'e', precision, size)) {
			if d, p := back.significant(); d == digits && p == power {
				return true
			}
		}
	}
	return false
}

var (
	errFraction = errors.New("it would have to be rounded")
	errRange    = errors.New("it is out of range")
)

const manyZeros = "00000000000000000000000000000000000000"

func (n *number) integer(size int) (int64, error) {
	text := n.text
	if !n.point && n.exponent == "" && len(n.whole) < size*3/10 { // too short to overflow
		var i int64
		for j := range len(n.whole) {
			i = i*10 + int64(n.whole[j]-'0')
		}
		if n.negative {
			i = -i
		}
		return i, nil
	}
	if n.point || n.exponent != "" {
		digits, power := n.significant()
		if power < 0 {
			return 0, errFraction
		}
		text = "0" + digits + strings.Repeat("0", min(power, 20))
		if n.negative {
			text = "-" + text
		}
	}
	i, err := strconv.ParseInt(text, 10, size)
	if err != nil {
		return 0, errRange
	}
	return i, nil
}

func (n *number) decimal(precision, scale int) (decimal128.Num, error) {
	digits, fraction, zeros := n.whole, n.fraction, scale-len(n.fraction)
	if n.exponent != "" || zeros < 0 || len(digits)+scale > precision {
		digits, zeros = n.significant()
		switch fraction, zeros = "", zeros+scale; {
		case zeros < 0:
			return decimal128.Num{}, errFraction
		case digits != "" && len(digits)+zeros > precision:
			return decimal128.Num{}, errRange
		}
	}
	var high, low uint64 // Arrow's own arithmetic allocates
	for _, part := range [...]string{digits, fraction, manyZeros[:zeros]} {
		for i := range len(part) {
			over, product := bits.Mul64(low, 10)
			var carry uint64
			low, carry = bits.Add64(product, uint64(part[i]-'0'), 0)
			high = high*10 + over + carry
		}
	}
	d := decimal128.New(int64(high), low)
	if n.negative {
		d = d.Negate()
	}
	return d, nil
}

// float returns the nearest binary number. A whole number must come through unchanged, and with
// exact set, so must every digit of a fraction.
func (n *number) float(size int, exact bool) (float64, error) {
	f, err := strconv.ParseFloat(n.text, size)
	if err != nil {
		return 0, errRange
	}
	if (exact || f == 0 || !n.point && n.exponent == "") && !n.survives(f, size) {
		return 0, errFraction
	}
	return f, nil
}

// special reads NaN and the infinities.
func special(s string) (float64, bool) {
	if len(s) >= len("inf") && len(s) <= len("+infinity") && strings.IndexByte("+-iInN", s[0]) >= 0 {
		switch strings.ToLower(s) {
		case "nan":
			return math.NaN(), true
		case "inf", "+inf", "infinity", "+infinity":
			return math.Inf(1), true
		case "-inf", "-infinity":
			return math.Inf(-1), true
		}
	}
	return 0, false
}

var typography = strings.NewReplacer("\u2212", "-", "\u2019", "'", "\u00a0", "'", "\u202f", "'", "\u2009", "'")

// respell rewrites a number as people write it, given its decimal mark, in the plain spelling:
// 1.234,5 and (12) and 1 234 and 12-.
func respell(s string, mark Mark) (number, bool) {
	var n number
	ascii := true
	for i := range len(s) {
		if c := s[i]; c >= utf8.RuneSelf {
			ascii = false
		} else if c > '9' && c|0x20 != 'e' || i > 100 {
			return n, false
		}
	}
	if s = strings.TrimSpace(s); !ascii && len(s) <= 100 {
		s = strings.TrimSpace(width.Narrow.String(typography.Replace(s)))
	}
	sign := ""
	switch {
	case s == "":
		return n, false
	case s[0] == '(' && s[len(s)-1] == ')':
		sign, s = "-", s[1:len(s)-1]
	case s[0] == '-' || s[0] == '+':
		sign, s = s[:1], s[1:]
	case s[len(s)-1] == '-':
		sign, s = "-", s[:len(s)-1]
	}
	point, groups := ".", ",' "
	if mark == Comma {
		point, groups = ",", ".' "
	}
	if s == "" || !isDigit(s[0]) && s[0] != point[0] {
		return n, false
	}
	whole, fraction, hasPoint := strings.Cut(s, point)
	if i := strings.IndexAny(whole, groups); i >= 0 {
		parts := strings.Split(whole, whole[i:i+1])
		if !grouped(parts, whole[i] == ',') {
			return n, false
		}
		whole = strings.Join(parts, "")
	}
	if hasPoint {
		whole += "." + fraction
	}
	ok := n.scan(sign + whole)
	return n, ok
}

// grouped reports whether the parts are groups of thousands or, with lakhs set, as in 12,34,567.
func grouped(parts []string, lakhs bool) bool {
	last := len(parts) - 1
	if parts[0] == "" || parts[0][0] == '0' || len(parts[0]) > 3 || len(parts[last]) != 3 {
		return false
	}
	for i, part := range parts {
		middle := i > 0 && i < last
		if digitsAt(part, 0) != len(part) || middle && (len(part) != len(parts[1]) || len(part) != 3 && (!lakhs || len(part) != 2)) {
			return false
		}
	}
	return true
}

var (
	errNoNumber      = errors.New("it is not a number")
	errAmbiguousMark = errors.New("its separator may start a fraction or group thousands")
)

// number reads v in the style.
func (s *Style) number(v Value, n *number) error {
	switch v.Kind {
	case Number, Computed:
		if n.scan(v.Text) {
			return nil
		}
		return errNoNumber
	case Cell, String:
	default:
		return errNoNumber
	}
	doubtful := s.Mark == DoubtfulMark || s.Mark == UnknownMark && s.Delimiter == ";"
	if n.scan(v.Text) && (!n.point || s.Mark != Comma && (!doubtful || !n.couldBeGrouped())) {
		return nil
	}
	if s.Mark == Point || s.Mark == Comma {
		var ok bool
		if *n, ok = respell(v.Text, s.Mark); !ok {
			return errNoNumber
		}
		return nil
	}
	point, isPoint := respell(v.Text, Point)
	comma, isComma := respell(v.Text, Comma)
	switch {
	case !isPoint && !isComma:
		return errNoNumber
	case !s.settled, isPoint && isComma && point.text != comma.text && (doubtful || !point.point):
		return errAmbiguousMark
	case isPoint:
		*n = point
	default:
		*n = comma
	}
	return nil
}
