package postgres

import (
	"bytes"
	"context"
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/jackc/pgx/v5"

	"github.com/atlas/atlas/internal/base/records"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/sink/positions"
	"github.com/atlas/atlas/internal/sink/values"
)

// conversion is a column to which the table's owner gave another type than Atlas would. The server reads each value's text.
type conversion struct {
	// sqlType is the type as SQL spells it. base names what lies under its domains and arrays, in the schema home.
	sqlType, base, home string
	// operator is the = of a base type that is not built in, if it has its own.
	operator string
	array    bool
	field    schema.Field
}

// conversions returns those of some columns, by name. The row may be nil.
func (s session) conversions(columns schema.Schema, row *positions.Row, shape positions.Shape) (map[string]conversion, error) {
	converted := slices.DeleteFunc(slices.Clone(columns), func(f schema.Field) bool {
		has := shape.Columns[f.Name]
		return !row.Keeps(f.Name, shape) || has == columnType(f, has, false)
	})
	if len(converted) == 0 {
		return nil, nil
	}
	rows, _ := s.conn.Query(s.ctx, `WITH RECURSIVE layer (name, spelled, oid, depth, is_array) AS (
			SELECT attname::text, format_type(atttypid, atttypmod), atttypid, 0, false FROM pg_attribute
			WHERE attrelid = $1::oid AND attname = ANY ($2::text[])
			UNION ALL SELECT name, spelled, greatest(typbasetype, CASE WHEN typtype <> 'd' THEN typelem END), depth + 1, is_array OR typtype <> 'd'
			FROM layer JOIN pg_type USING (oid) WHERE typtype = 'd' OR typcategory = 'A')
		SELECT DISTINCT ON (name) name, spelled, typname::text, typnamespace::regnamespace::text, is_array,
			coalesce((SELECT 'OPERATOR(' || oprnamespace::regnamespace || '.=)' FROM pg_operator WHERE oprname = '='
				AND (oprleft, oprright, oprnamespace) = (layer.oid, layer.oid, typnamespace) AND oprnamespace <> 'pg_catalog'::regnamespace), '')
		FROM layer JOIN pg_type USING (oid) ORDER BY name, depth DESC`, shape.Identity, converted.Names())
	found := map[string]conversion{}
	var name string
	var c conversion
	_, err := pgx.ForEachRow(rows, []any{&name, &c.sqlType, &c.base, &c.home, &c.array, &c.operator}, func() error {
		c.field = converted[converted.Index(name)]
		found[name] = c
		return nil
	})
	return found, err
}

// spell appends the text of a value that is not NULL.
func (c conversion) spell(b []byte, column arrow.Array, row int) []byte {
	if list, ok := column.(*array.List); ok && c.array {
		return c.spellArray(b, list, row)
	}
	return c.spellElement(b, column, row)
}

var elementEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func (c conversion) spellArray(b []byte, list *array.List, row int) []byte {
	b = append(b, '{')
	elements := list.ListValues()
	inner, nested := elements.(*array.List)
	from, to := list.ValueOffsets(row)
	for i := int(from); i < int(to); i++ {
		if i > int(from) {
			b = append(b, ',')
		}
		switch {
		case elements.IsNull(i):
			b = append(b, "NULL"...)
		case nested && !strings.HasPrefix(c.base, "json"):
			b = c.spellArray(b, inner, i)
		default:
			b = append(append(append(b, '"'), elementEscapes.Replace(string(c.spellElement(nil, elements, i)))...), '"')
		}
	}
	return append(b, '}')
}

func (c conversion) spellElement(b []byte, column arrow.Array, row int) []byte {
	switch a := column.(type) {
	case *array.Binary:
		switch srid, spatial := c.field.SRID(); {
		case spatial && c.base == "geography" && srid == 4326: // It takes no prefix, and assumes this one.
		case spatial && c.base != "bytea":
			b = fmt.Appendf(b, "SRID=%d;", srid)
		default:
			b = append(b, `\x`...)
		}
		return hex.AppendEncode(b, a.Value(row))
	case *array.Date32, *array.Timestamp:
		b, _ = appendTime(b, column, row)
		return b
	}
	if c.integral() {
		return appendWhole(b, column, row)
	}
	if c.base == "bytea" { // It would read backslashes as escapes.
		return hex.AppendEncode(append(b, `\x`...), values.AppendText(nil, column, row))
	}
	return values.AppendText(b, column, row)
}

func (c conversion) integral() bool { return c.base == "int2" || c.base == "int4" || c.base == "int8" }

// appendWhole leaves out a fraction of zeros and an exponent, which the server's integers do not read.
func appendWhole(b []byte, column arrow.Array, row int) []byte {
	var number float64
	switch a := column.(type) {
	case *array.Float64:
		number = a.Value(row)
	case *array.Float32:
		number = float64(a.Value(row))
	default:
		text := values.AppendText(nil, column, row)
		if whole, fraction, _ := bytes.Cut(text, []byte(".")); len(bytes.Trim(fraction, "0")) == 0 {
			text = whole
		}
		return append(b, text...)
	}
	if number != math.Trunc(number) {
		return values.AppendText(b, column, row)
	}
	return strconv.AppendFloat(b, number, 'f', 0, 64)
}

// inUTC has the server read times without a zone as UTC for the length of a call.
// The owner's triggers and defaults keep the zone that they know.
func (s session) inUTC(work func() error) error {
	var zone string
	if _, err := s.query("SELECT current_setting($1)", "TimeZone", &zone); err != nil {
		return err
	}
	if err := s.exec("SET LOCAL TimeZone = 'UTC'"); err != nil {
		return err
	}
	if err := work(); err != nil {
		return err
	}
	_, err := s.conn.Exec(s.ctx, "SELECT set_config('TimeZone', $1, true)", zone)
	return err
}

// Convert implements sink.Converter.
func (t *target) Convert(ctx context.Context, columns schema.Schema, rows func() ([]string, error), path string) (stored schema.Schema, err error) {
	var converted map[string]conversion
	err = t.transact(ctx, readOnly, func(s session) error {
		row, shape, err := s.inspect()
		if err == nil {
			converted, err = s.conversions(columns, row, shape)
		}
		return err
	})
	if err != nil || len(converted) == 0 {
		return nil, err
	}
	paths, err := rows()
	if err != nil {
		return nil, err
	}
	stored = slices.Clone(columns)
	for name := range converted {
		stored[stored.Index(name)] = schema.Field{Name: name, Type: schema.Of(schema.String)}
	}
	return stored, t.transact(ctx, readBack, func(s session) error {
		w, err := records.NewWriter(path, stored)
		if err != nil {
			return err
		}
		defer w.Close()
		if err := records.Read(s.ctx, paths, columns, func(rec arrow.Record) (err error) {
			arrays := slices.Clone(rec.Columns())
			for i, f := range columns {
				if c, ok := converted[f.Name]; ok {
					if arrays[i], err = s.convert(c, arrays[i]); err != nil {
						return err
					}
				}
			}
			return w.Write(array.NewRecord(records.ArrowSchema(stored), arrays, rec.NumRows()))
		}); err != nil {
			return err
		}
		return w.Close()
	})
}

// convert returns the texts that the server prints for a column's values once it has read them.
func (s session) convert(c conversion, column arrow.Array) (arrow.Array, error) {
	texts := make([]*string, column.Len())
	for row := range texts {
		if column.IsValid(row) {
			texts[row] = new(string(c.spell(nil, column, row)))
		}
	}
	rows, _ := s.conn.Query(s.ctx, "SELECT v::"+c.sqlType+"::text FROM unnest($1::text[]) WITH ORDINALITY AS u (v, n) ORDER BY n", texts)
	printed := array.NewStringBuilder(memory.DefaultAllocator)
	var text *string
	_, err := pgx.ForEachRow(rows, []any{&text}, func() error {
		if text == nil {
			printed.AppendNull()
		} else {
			printed.Append(*text)
		}
		return nil
	})
	return printed.NewArray(), err
}
