// Package value owns what a delivered cell means: the spellings of numbers, dates and booleans,
// the type that a column of cells has, and the checked conversion of a cell to a column's type.
package value

import (
	"encoding/hex"
	"encoding/json"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// Kind is what a file's format says about a value.
type Kind uint8

// The kinds of values.
const (
	Null Kind = iota
	// Cell is text from a format without types, which may spell anything.
	Cell
	// String is text that its format marks as text. It is never inferred to be a number or a boolean.
	String
	// Number is spelled as in JSON, or is NaN or an infinity.
	Number
	// Computed is a Number that was a double, as in a spreadsheet, of which 15 digits are significant.
	Computed
	// Bool is "true" or "false".
	Bool
	// Bytes holds binary data in Text.
	Bytes
	// Geometry holds ISO WKB in Text.
	Geometry
	// List holds Items.
	List
	// Object holds Keys and Items.
	Object
	// Broken fits no type. Text says why.
	Broken
)

// Value is one delivered value. The zero Value is NULL.
type Value struct {
	Kind Kind
	// SRID belongs to a Geometry, and is 0 if unknown.
	SRID int32
	Text string
	*Parts
}

// Parts are the contents of a List or an Object.
type Parts struct {
	Keys  []string
	Items []Value
}

// Get returns a member of an Object, or NULL.
func (v Value) Get(key string) Value {
	if v.Kind == Object {
		for i, k := range v.Keys {
			if k == key {
				return v.Items[i]
			}
		}
	}
	return Value{}
}

// String spells the value as text: nested values as JSON, and binary data in hex.
func (v Value) String() string {
	switch v.Kind {
	case Bytes, Geometry:
		return hex.EncodeToString([]byte(v.Text))
	case List, Object:
		return string(v.AppendJSON(nil))
	default:
		return v.Text
	}
}

// AppendJSON appends the value as JSON, with its numbers spelled as they were delivered.
func (v Value) AppendJSON(b []byte) []byte {
	switch v.Kind {
	case Null:
		return append(b, "null"...)
	case Bool:
		return append(b, v.Text...)
	case Number, Computed:
		if json.Valid([]byte(v.Text)) {
			return append(b, v.Text...)
		}
	case List, Object:
		ends := "[]"
		if v.Kind == Object {
			ends = "{}"
		}
		b = append(b, ends[0])
		for i, item := range v.Items {
			if i > 0 {
				b = append(b, ',')
			}
			if v.Kind == Object {
				b = append(appendQuoted(b, v.Keys[i]), ':')
			}
			b = item.AppendJSON(b)
		}
		return append(b, ends[1])
	}
	return appendQuoted(b, v.String())
}

func appendQuoted(b []byte, s string) []byte {
	b = append(b, '"')
	for _, r := range s {
		switch {
		case r == '"' || r == '\\':
			b = append(b, '\\', byte(r))
		case r == '\n':
			b = append(b, `\n`...)
		case r < ' ':
			b = hex.AppendEncode(append(b, `\u00`...), []byte{byte(r)})
		default:
			b = utf8.AppendRune(b, r)
		}
	}
	return append(b, '"')
}

// Quote shows delivered text in a message, shortened and with control characters escaped.
func Quote(s string) string {
	const most = 60
	if len(s) > most {
		s = strings.ToValidUTF8(s[:most], "") + "…"
	}
	return strconv.Quote(s)
}

// Mark is what is known of the character that starts a fraction.
type Mark uint8

// The decimal marks.
const (
	// UnknownMark takes 1.234 to have a fraction, and finds 1,234 ambiguous.
	UnknownMark Mark = iota
	Point
	Comma
	// DoubtfulMark finds both 1.234 and 1,234 ambiguous.
	DoubtfulMark
)

// Order is what is known of the order of day and month in a date that ends with its year.
type Order uint8

// The orders of dates.
const (
	// UnknownOrder takes 01.02.2024 to start with the day, and finds 01/02/2024 ambiguous.
	UnknownOrder Order = iota
	DayFirst
	MonthFirst
	// DoubtfulOrder finds both ambiguous.
	DoubtfulOrder
)

// Style is how a file, or one of its columns, spells its values.
type Style struct {
	Mark  Mark
	Order Order
	// Zone is where times without an offset were read off the clock. Nil means UTC.
	Zone *time.Location
	// Delimiter is the character between a text file's cells, which hints at the decimal mark.
	Delimiter string
	// Sheet is set for a spreadsheet, where text among numbers is a number typed into a text cell.
	Sheet bool
	// Tunable is set when the source has the options DecimalMark, DateOrder and NullTexts.
	Tunable bool
	// Connect is set for messages without a schema, whose dates, decimals and bytes are encoded as Kafka Connect does it.
	Connect bool
	// settled is set once the whole column has been seen. Until then, only spellings that no
	// other value of the column could put in doubt are read.
	settled bool
}
