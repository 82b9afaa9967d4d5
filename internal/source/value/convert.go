package value

import (
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"github.com/atlas/atlas/internal/base/schema"
)

// Target is a column that values are converted to.
type Target struct {
	Field schema.Field
	Style Style
	// Layout is the Go time layout of the column's dates, if it has one.
	Layout string
	// Declared types take whatever spells a value of theirs. An inferred type refuses a spelling
	// that would have made the column text, such as 09 for a number.
	Declared bool
	// Advice, if set, follows the explanation of a value that does not fit.
	Advice string
	// IgnoreMembers drops members that a struct lacks, which are otherwise unfit.
	IgnoreMembers bool
}

// Converter converts values to one column's type, checking that nothing is lost.
type Converter struct {
	target Target
	put    putter
	// reading sums up the values so far.
	reading Reading
}

// putter checks a value that is not NULL and, with keep set, appends it to its builder.
type putter func(v Value, keep bool) error

// NewConverter returns a converter that appends to b, a builder of the target's type.
func NewConverter(t Target, b array.Builder) *Converter {
	c := &Converter{target: t}
	c.put = c.putter(t.Field, b)
	return c
}

// Check says why v does not fit, or returns nil.
func (c *Converter) Check(v Value) error { return c.put(v, false) }

// Append appends v. After an error the builder is of no further use.
func (c *Converter) Append(v Value) error { return c.put(v, true) }

// misfit explains a value that does not fit its type.
type misfit struct{ message string }

func (m *misfit) Error() string { return m.message }

func (c *Converter) putter(f schema.Field, b array.Builder) putter {
	put := c.bare(f, b)
	textual := f.Type.Kind == schema.String || f.Type.Kind == schema.Binary
	return c.decoding(f, func(v Value, keep bool) error {
		if v.Kind == Null || v.Kind == String && v.Text == "" && !textual {
			if keep {
				b.AppendNull()
			}
			return nil
		}
		if v.Kind == Broken {
			return &misfit{v.Text}
		}
		if err := put(v, keep); err != nil {
			return c.explain(f, v, err)
		}
		return nil
	})
}

func (c *Converter) explain(f schema.Field, v Value, err error) error {
	if _, ok := errors.AsType[*misfit](err); ok {
		return err
	}
	shown, style := Quote(v.String()), c.target.Style
	switch {
	case errors.Is(err, errAmbiguousMark) && style.Tunable:
		return &misfit{fmt.Sprintf(`%s is ambiguous: %v; set DecimalMark to "." or ","`, shown, err)}
	case errors.Is(err, errAmbiguousOrder) && style.Tunable:
		return &misfit{fmt.Sprintf("%s is ambiguous: %v; set DateOrder, or give the column a Layout", shown, err)}
	case errors.Is(err, errAmbiguousOrder):
		return &misfit{fmt.Sprintf("%s is ambiguous: %v; give the column a Layout", shown, err)}
	case c.target.Advice != "":
		return &misfit{fmt.Sprintf("%s is no %s: %s", shown, f.TypeName(), c.target.Advice)}
	}
	which := "inferred"
	if c.target.Declared {
		which = "declared"
	}
	message := fmt.Sprintf("%s does not fit the %s type %s: %v", shown, which, f.TypeName(), err)
	if style.Tunable && !strings.ContainsAny(v.Text, "0123456789") && (v.Kind == Cell || v.Kind == String) {
		message += "; list it in NullTexts if it means no value"
	} else if !c.target.Declared {
		message += "; declare the column's type in Columns"
	}
	return &misfit{message}
}

// into makes a putter of a function that reads a scalar and one that appends it.
func into[T bool | int8 | int16 | int32 | int64 | float32 | float64 | string | decimal128.Num | arrow.Date32 | arrow.Timestamp](
	read func(Value) (T, error), add func(T),
) putter {
	return func(v Value, keep bool) error {
		x, err := read(v)
		if err == nil && keep {
			add(x)
		}
		return err
	}
}

func (c *Converter) bare(f schema.Field, builder array.Builder) putter {
	switch b := builder.(type) {
	case *array.BooleanBuilder:
		return into(readBool, b.Append)
	case *array.Int8Builder:
		return into(integers[int8](c, 8), b.Append)
	case *array.Int16Builder:
		return into(integers[int16](c, 16), b.Append)
	case *array.Int32Builder:
		return into(integers[int32](c, 32), b.Append)
	case *array.Int64Builder:
		return into(integers[int64](c, 64), b.Append)
	case *array.Float32Builder:
		return into(floats[float32](c, 32), b.Append)
	case *array.Float64Builder:
		return into(floats[float64](c, 64), b.Append)
	case *array.Decimal128Builder:
		return into(func(v Value) (decimal128.Num, error) { return c.decimal(v, f.Type) }, b.Append)
	case *array.StringBuilder:
		return into(readText, b.Append)
	case *array.BinaryBuilder:
		if srid, ok := f.SRID(); ok {
			return into(func(v Value) (string, error) { return readGeometry(v, srid) }, b.AppendString)
		}
		return into(readBytes, b.AppendString)
	case *array.Date32Builder:
		return into(c.date, b.Append)
	case *array.TimestampBuilder:
		zoned := f.Type.Kind == schema.Timestamp
		return into(func(v Value) (arrow.Timestamp, error) { return c.timestamp(v, zoned) }, b.Append)
	case *array.MapBuilder:
		return c.entries(f.Type, b)
	case *array.ListBuilder:
		return c.list(f.Type, b)
	case *array.StructBuilder:
		return c.members(f.Type, b)
	}
	return func(Value, bool) error { return errors.New("no source can fill a column of this type") }
}

var errCode = errors.New("it is spelled like a code, which a number would not keep")

func (c *Converter) number(v Value, n *number) error {
	if err := c.target.Style.number(v, n); err != nil {
		return err
	}
	if v.Kind == Cell || v.Kind == String {
		if !c.target.Declared && n.looksLikeCode() {
			return errCode
		}
		c.reading |= c.target.Style.readingOfNumber(n)
	}
	return nil
}

func integers[T int8 | int16 | int32 | int64](c *Converter, bits int) func(Value) (T, error) {
	return func(v Value) (T, error) {
		var n number
		if err := c.number(v, &n); err != nil {
			return 0, err
		}
		i, err := n.integer(bits)
		return T(i), err
	}
}

func floats[T float32 | float64](c *Converter, bits int) func(Value) (T, error) {
	return func(v Value) (T, error) {
		var n number
		if err := c.number(v, &n); err != nil {
			if f, ok := special(v.Text); ok {
				return T(f), nil
			}
			return 0, err
		}
		f, err := n.float(bits, !c.target.Declared && (v.Kind != Computed || bits < 64))
		return T(f), err
	}
}

func (c *Converter) decimal(v Value, t schema.Type) (decimal128.Num, error) {
	var n number
	if err := c.number(v, &n); err != nil {
		return decimal128.Num{}, err
	}
	d, err := n.decimal(t.Precision, t.Scale)
	if errors.Is(err, errFraction) && v.Kind == Computed {
		if f, _ := strconv.ParseFloat(v.Text, 64); n.scan(strconv.FormatFloat(f, 'e', 14, 64)) {
			return n.decimal(t.Precision, t.Scale)
		}
	}
	return d, err
}

func readBool(v Value) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(v.Text)) {
	case "1", "true", "t", "yes", "y", "on", "1.0":
		return true, nil
	case "0", "false", "f", "no", "n", "off", "0.0":
		return false, nil
	}
	return false, errors.New("it is neither true nor false")
}

func readText(v Value) (string, error) {
	switch v.Kind {
	case Bytes:
		if !utf8.ValidString(v.Text) {
			return "", errors.New("it is not UTF-8 text")
		}
		return v.Text, nil
	case List, Object:
		if reason := v.broken(); reason != "" {
			return "", errors.New(reason)
		}
	}
	return v.String(), nil
}

// broken returns the reason of the first Broken value inside v.
func (v Value) broken() string {
	if v.Kind == Broken {
		return v.Text
	}
	if v.Parts != nil {
		for _, item := range v.Items {
			if reason := item.broken(); reason != "" {
				return reason
			}
		}
	}
	return ""
}

// readBytes takes text as its UTF-8 bytes, or as hex after \x.
func readBytes(v Value) (string, error) {
	if digits, ok := strings.CutPrefix(v.Text, `\x`); ok && (v.Kind == Cell || v.Kind == String) {
		b, err := hex.DecodeString(digits)
		if err != nil {
			return "", errors.New(`what follows \x is not hex`)
		}
		return string(b), nil
	}
	if v.Parts != nil {
		return "", errors.New("it is not binary data")
	}
	return v.Text, nil
}

func (c *Converter) moment(v Value, m *moment) error {
	var err error
	if layout := c.target.Layout; layout == "" {
		if err = c.target.Style.moment(v.Text, m); err == nil {
			c.reading |= c.target.Style.readingOfDate(m)
		}
	} else if err = m.parse(layout, v.Text); err != nil && m.scan(v.Text) && m.iso && m.valid(false) && !strings.HasPrefix(layout, "2006-02") {
		err = nil // a format with dates of its own hands them over in ISO spelling
	}
	if err == nil && m.fine {
		return errTooFine
	}
	return err
}

func (c *Converter) date(v Value) (arrow.Date32, error) {
	var m moment
	if err := c.moment(v, &m); err != nil {
		return 0, err
	}
	if m.hour != 0 || m.minute != 0 || m.sec != 0 || m.nanos != 0 {
		return 0, errors.New("its time of day would be lost")
	}
	return arrow.Date32(m.in(time.UTC).Unix() / 86400), nil
}

func (c *Converter) timestamp(v Value, zoned bool) (arrow.Timestamp, error) {
	var m moment
	if err := c.moment(v, &m); err != nil {
		return 0, err
	}
	zone := c.target.Style.Zone
	if !zoned {
		if m.offset != 0 || m.zoned && !c.target.Declared {
			return 0, errors.New("its offset from UTC would be lost, which TIMESTAMPTZ takes into account")
		}
		zone = nil
	} else if !m.zoned && zone == nil && !c.target.Declared {
		return 0, errors.New("it has no offset from UTC")
	}
	t, err := m.instant(zone)
	return arrow.Timestamp(t.UnixMicro()), err
}
