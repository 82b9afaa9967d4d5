package values

import (
	"encoding/json"
	"fmt"
	"math"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/atlas/atlas/internal/base/schema"
)

// AppendJSON appends a value as JSON. Numbers keep all their digits, and other scalars are their text as a string.
// A map is an array of {"key", "value"} objects, because a JSON object keeps neither the keys' type nor their order.
func AppendJSON(b []byte, column arrow.Array, row int) []byte {
	if column.IsNull(row) {
		return append(b, "null"...)
	}
	quoted := false
	switch a := column.(type) {
	case *array.String:
		return AppendString(b, a.Value(row))
	case *array.Struct:
		b = append(b, '{')
		for i := range a.NumField() {
			b = appendMember(b, i, a.DataType().(*arrow.StructType).Field(i).Name, a.Field(i), row)
		}
		return append(b, '}')
	case array.ListLike:
		b = append(b, '[')
		start, end := a.ValueOffsets(row)
		for i := start; i < end; i++ {
			if i > start {
				b = append(b, ',')
			}
			b = AppendJSON(b, a.ListValues(), int(i))
		}
		return append(b, ']')
	case *array.Float32:
		quoted = !finite(float64(a.Value(row)))
	case *array.Float64:
		quoted = !finite(a.Value(row))
	case *array.Binary, *array.Date32, *array.Timestamp:
		quoted = true
	}
	if quoted {
		return append(AppendText(append(b, '"'), column, row), '"')
	}
	return AppendText(b, column, row)
}

func finite(f float64) bool { return !math.IsNaN(f) && !math.IsInf(f, 0) }

func appendMember(b []byte, position int, name string, column arrow.Array, row int) []byte {
	if position > 0 {
		b = append(b, ',')
	}
	return AppendJSON(append(AppendString(b, name), ':'), column, row)
}

// AppendString appends a JSON string, escaping only what JSON requires.
func AppendString(b []byte, s string) []byte {
	b = append(b, '"')
	for i := range len(s) {
		switch c := s[i]; {
		case c == '"' || c == '\\':
			b = append(b, '\\', c)
		case c < ' ':
			b = fmt.Appendf(b, `\u%04x`, c)
		default:
			b = append(b, c)
		}
	}
	return append(b, '"')
}

// Columns picks some columns of a record, by position.
type Columns []int

// Pick returns the positions in s of the columns of some.
func Pick(s, some schema.Schema) Columns {
	columns := make(Columns, len(some))
	for i, f := range some {
		columns[i] = s.Index(f.Name)
	}
	return columns
}

// AppendObject appends the columns of one row as a JSON object.
func (c Columns) AppendObject(b []byte, rec arrow.Record, row int) []byte {
	b = append(b, '{')
	for i, at := range c {
		b = appendMember(b, i, rec.ColumnName(at), rec.Column(at), row)
	}
	return append(b, '}')
}

// Describe names a row in a message by these columns, its key. Without a key it uses the row's first values.
func (c Columns) Describe(rec arrow.Record, row int) string {
	opening := "the row with key "
	if len(c) == 0 {
		opening, c = "the row that begins ", Columns{0, 1, 2}[:min(3, rec.NumCols())]
	}
	parts := make([]string, len(c))
	for i, at := range c {
		parts[i] = fmt.Sprintf("%s=%.100s", rec.ColumnName(at), AppendJSON(nil, rec.Column(at), row))
	}
	return opening + strings.Join(parts, ", ")
}

func parseJSON(builder array.Builder, raw json.RawMessage) error {
	if len(raw) == 0 || string(raw) == "null" {
		builder.AppendNull()
		return nil
	}
	switch b := builder.(type) {
	case *array.StructBuilder:
		var members map[string]json.RawMessage
		if err := json.Unmarshal(raw, &members); err != nil {
			return err
		}
		b.Append(true)
		for i, field := range b.Type().(*arrow.StructType).Fields() {
			if err := parseJSON(b.FieldBuilder(i), members[field.Name]); err != nil {
				return err
			}
		}
		return nil
	case array.ListLikeBuilder:
		var elements []json.RawMessage
		if err := json.Unmarshal(raw, &elements); err != nil {
			return err
		}
		b.Append(true)
		for _, element := range elements {
			if err := parseJSON(b.ValueBuilder(), element); err != nil {
				return err
			}
		}
		return nil
	}
	text := string(raw)
	if raw[0] == '"' {
		if err := json.Unmarshal(raw, &text); err != nil {
			return err
		}
	}
	return ParseText(builder, text)
}
