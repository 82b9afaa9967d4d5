package postgres

import (
	"bufio"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/source/stage"
	"github.com/atlas/atlas/internal/source/value"
)

// rows reads a saved result.
type rows struct {
	io.Closer
	in      *bufio.Reader
	header  stage.Header
	readers []func(string) value.Value
	line    int64
	buffer  []byte
}

func openRows(path string) (stage.Rows, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	r := &rows{Closer: f, in: bufio.NewReaderSize(f, 1<<20), header: stage.Header{Unit: "row"}}
	var columns []column
	first, err := r.in.ReadBytes('\n')
	if err == nil {
		err = json.Unmarshal(first, &columns)
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	for _, c := range columns {
		field, read := c.scalar()
		if c.Array {
			field, read = arrayOf(field, read)
		} else if c.Type == "numeric" {
			r.header.Exact = append(r.header.Exact, c.Name)
		}
		field.Name = c.Name
		r.header.Columns, r.readers = append(r.header.Columns, field), append(r.readers, read)
	}
	return r, nil
}

func (r *rows) Header() stage.Header { return r.header }

func (r *rows) Next(row *stage.Row) error {
	if _, err := r.in.Peek(1); err != nil {
		return err
	}
	r.line++
	row.Line, row.Values = r.line, row.Values[:0]
	for _, read := range r.readers {
		var v value.Value
		size, err := binary.ReadUvarint(r.in)
		if err == nil && size > 0 {
			r.buffer = append(r.buffer[:0], make([]byte, size-1)...)
			_, err = io.ReadFull(r.in, r.buffer)
			v = read(string(r.buffer))
		}
		if err != nil {
			return fmt.Errorf("reading the saved result: %w", err)
		}
		row.Values = append(row.Values, v)
	}
	return nil
}

func as(kind value.Kind) func(string) value.Value {
	return func(text string) value.Value { return value.Value{Kind: kind, Text: text} }
}

var (
	numbers = map[string]schema.Kind{
		"int2": schema.Short, "int4": schema.Integer, "int8": schema.Long, "oid": schema.Long,
		"float4": schema.Float, "float8": schema.Double,
	}
	moments = map[string]schema.Kind{"date": schema.Date, "timestamp": schema.TimestampNTZ, "timestamptz": schema.Timestamp}
	srid    = regexp.MustCompile(`,(\d+)\)$`)
)

// scalar returns the column's field, with no Kind if its values must tell, and the reader of its texts.
// A type that Delta lacks is kept as the text that PostgreSQL prints.
func (c column) scalar() (schema.Field, func(string) value.Value) {
	of := func(kind schema.Kind) schema.Field { return schema.Field{Type: schema.Of(kind)} }
	switch {
	case numbers[c.Type] != "":
		return of(numbers[c.Type]), as(value.Number)
	case moments[c.Type] != "":
		return of(moments[c.Type]), as(value.String)
	case c.Type == "numeric":
		field, _ := schema.ParseField("", c.Spelled) // a bare or a very wide numeric has no Kind
		return field, as(value.Number)
	case c.Type == "bool":
		return of(schema.Boolean), func(text string) value.Value {
			return value.Value{Kind: value.Bool, Text: strconv.FormatBool(text == "t")}
		}
	case c.Type == "bytea":
		return of(schema.Binary), func(text string) value.Value {
			return fromHex(text, func(b []byte) value.Value { return value.Value{Kind: value.Bytes, Text: string(b)} })
		}
	case c.Type == "geometry" || c.Type == "geography":
		var field schema.Field
		if match := srid.FindStringSubmatch(c.Spelled); match != nil {
			field, _ = schema.ParseField("", "GEOMETRY("+match[1]+")")
		}
		return field, func(text string) value.Value { return fromHex(text, value.FromWKB) }
	}
	return of(schema.String), as(value.String)
}

func fromHex(text string, read func([]byte) value.Value) value.Value {
	b, err := hex.DecodeString(strings.TrimPrefix(text, `\x`))
	if err != nil {
		return value.Value{Kind: value.Broken, Text: value.Quote(text) + " is not hex"}
	}
	return read(b)
}

// arrayOf is scalar for an array of one dimension.
func arrayOf(elem schema.Field, read func(string) value.Value) (schema.Field, func(string) value.Value) {
	if elem.Type.Kind == "" {
		elem.Type, read = schema.Of(schema.String), as(value.String)
	}
	types := pgtype.NewMap()
	return schema.Field{Type: schema.ArrayOf(elem.Type)}, func(text string) value.Value {
		var array pgtype.Array[pgtype.Text]
		if err := types.Scan(pgtype.TextArrayOID, pgtype.TextFormatCode, []byte(text), &array); err != nil || len(array.Dims) > 1 {
			return value.Value{Kind: value.Broken, Text: value.Quote(text) + " is not an array of one dimension; cast it to text in a Query"}
		}
		items := make([]value.Value, len(array.Elements))
		for i, e := range array.Elements {
			if e.Valid {
				items[i] = read(e.String)
			}
		}
		return value.Value{Kind: value.List, Parts: &value.Parts{Items: items}}
	}
}
