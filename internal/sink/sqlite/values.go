package sqlite

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/sink"
	"github.com/atlas/atlas/internal/sink/positions"
	"github.com/atlas/atlas/internal/sink/values"
)

// columnType keeps decimals as text, because a NUMERIC column would round them to 15 digits.
func columnType(f schema.Field) string {
	switch kind := f.Type.Kind; {
	case f.Type.Integral(), kind == schema.Boolean:
		return "INTEGER"
	case kind == schema.Float, kind == schema.Double:
		return "REAL"
	case kind == schema.Binary:
		return "BLOB"
	default:
		return "TEXT"
	}
}

// affinity applies SQLite's rules for what a declared type means.
func affinity(declared string) string {
	has := func(part string) bool { return strings.Contains(strings.ToUpper(declared), part) }
	switch {
	case has("INT"):
		return "INTEGER"
	case has("CHAR"), has("CLOB"), has("TEXT"):
		return "TEXT"
	case has("BLOB"), declared == "":
		return "BLOB"
	case has("REAL"), has("FLOA"), has("DOUB"): //nolint:misspell // SQLite looks for these four letters.
		return "REAL"
	default:
		return "NUMERIC"
	}
}

// argument returns a value as database/sql takes it.
func argument(column arrow.Array, row int) any {
	if column.IsNull(row) {
		return nil
	}
	if n, ok := values.Integer(column, row); ok {
		return n
	}
	switch a := column.(type) {
	case *array.String:
		return a.Value(row)
	case *array.Boolean:
		return a.Value(row)
	case *array.Binary:
		if value := a.Value(row); value != nil {
			return value
		}
		return []byte{} // The driver takes nil for NULL.
	// SQLite would turn NaN into NULL, so that goes in as text.
	case *array.Float32:
		if f := float64(a.Value(row)); !math.IsNaN(f) {
			return f
		}
	case *array.Float64:
		if f := a.Value(row); !math.IsNaN(f) {
			return f
		}
	}
	return string(values.AppendText(nil, column, row))
}

func (t *target) Export(ctx context.Context, s schema.Schema, path string) (position *sink.Position, err error) {
	if t.missing() {
		return nil, t.describe(positions.ErrNoTarget)
	}
	err = t.transact(ctx, false, func(tx session) error {
		row, shape, err := tx.inspect()
		if err != nil {
			return err
		} else if shape.Columns == nil {
			return positions.ErrNoTarget
		}
		position = row.State(shape).Position
		return tx.export(s, path)
	})
	return position, err
}

func (s session) export(columns schema.Schema, path string) error {
	// The plus keeps the driver from converting by declared type. Without "t.", a missing column would read as a string.
	rows, err := s.tx.QueryContext(s.ctx, fmt.Sprintf("SELECT %s FROM %s t", positions.List(columns.Names(), "+t.%s", ", "), s.name()))
	if err != nil {
		return err
	}
	defer rows.Close()
	cells, into := make([]cell, len(columns)), make([]any, len(columns))
	for i := range cells {
		into[i] = &cells[i]
	}
	return values.Export(path, columns, func() (bool, error) {
		if !rows.Next() {
			return false, rows.Err()
		}
		return true, rows.Scan(into...)
	}, func(column int, builder array.Builder) (int, error) {
		return len(cells[column].String), cells[column].appendTo(builder)
	})
}

// cell is a stored value as text.
type cell struct{ sql.NullString }

// Scan spells a number without an exponent, which a decimal or an integer could not be read from.
func (c *cell) Scan(value any) error {
	if f, ok := value.(float64); ok {
		value = strconv.FormatFloat(f, 'f', -1, 64)
	}
	return c.NullString.Scan(value)
}

func (c *cell) appendTo(builder array.Builder) error {
	if !c.Valid {
		builder.AppendNull()
	} else if b, ok := builder.(*array.BinaryBuilder); ok {
		b.AppendString(c.String)
	} else {
		return values.ParseText(builder, c.String)
	}
	return nil
}
