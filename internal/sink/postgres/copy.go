package postgres

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/records"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/sink/positions"
	"github.com/atlas/atlas/internal/sink/values"
)

const copyChunk = 256 << 10

var (
	// copyContext is how a server that speaks English says where a COPY failed.
	copyContext = regexp.MustCompile(`(?s)COPY .*?, line (\d+)(, column .*)?`)
	errFound    = errors.New("found")
)

// rows are Parquet files on their way into a table.
type rows struct {
	paths       []string
	schema, key schema.Schema
	converted   map[string]conversion
	// twice holds the positions of the columns that are sent again after the others, each into its textColumn.
	twice []int
	// advice, if set, ends the message for a value that does not fit its column.
	advice func(schema.Field) string
}

// copy streams the rows into a table in COPY's text format, which the server checks against each column's type.
func (s session) copy(table string, r rows) error {
	reader, writer := io.Pipe()
	encoded := make(chan error, 1)
	go func() {
		err := s.encode(writer, r)
		writer.CloseWithError(err)
		encoded <- err
	}()
	columns := positions.Names(r.schema.Names())
	for _, i := range r.twice {
		columns += ", " + textColumn(i)
	}
	_, err := s.conn.PgConn().CopyFrom(s.ctx, reader, fmt.Sprintf("COPY %s (%s) FROM STDIN", table, columns))
	reader.Close()
	if encodeErr := <-encoded; encodeErr != nil && !errors.Is(encodeErr, io.ErrClosedPipe) {
		return encodeErr
	}
	return s.blame(err, r)
}

func (s session) encode(w io.Writer, r rows) error {
	cells := make([]cellEncoder, len(r.schema))
	var order []int
	for i, f := range r.schema {
		cells[i], order = encoderFor(f), append(order, i)
		if c, converted := r.converted[f.Name]; converted {
			var text []byte
			cells[i] = func(b []byte, column arrow.Array, row int) ([]byte, bool) {
				text = c.spell(text[:0], column, row)
				return appendEscaped(b, text)
			}
		}
	}
	order = append(order, r.twice...)
	var b []byte
	err := records.Read(s.ctx, r.paths, r.schema, func(rec arrow.Record) error {
		for row := range int(rec.NumRows()) {
			for _, i := range order {
				column := rec.Column(i)
				var ok bool
				if column.IsNull(row) {
					b = append(b, `\N`...)
				} else if b, ok = cells[i](b, column, row); !ok {
					return fault.Rejected.Errorf("column %q of %s holds a NUL character, which PostgreSQL cannot store as text: "+
						"remove it in a Transform with replace(text, chr(0), ''), or keep it as bytes with encode(text)",
						r.schema[i].Name, values.Pick(r.schema, r.key).Describe(rec, row))
				}
				b = append(b, '\t')
			}
			b[len(b)-1] = '\n'
			if len(b) >= copyChunk {
				if _, err := w.Write(b); err != nil {
					return err
				}
				b = b[:0]
			}
		}
		return nil
	})
	if err == nil && len(b) > 0 {
		_, err = w.Write(b)
	}
	return err
}

// cellEncoder appends a value that is not NULL. It reports false for text with a NUL character.
type cellEncoder func(b []byte, column arrow.Array, row int) ([]byte, bool)

func encoderFor(f schema.Field) cellEncoder {
	switch kind := f.Type.Kind; {
	case kind == schema.Binary:
		prefix := `\\x`
		if srid, ok := f.SRID(); ok {
			prefix = fmt.Sprintf("SRID=%d;", srid)
		}
		return func(b []byte, column arrow.Array, row int) ([]byte, bool) {
			return hex.AppendEncode(append(b, prefix...), column.(*array.Binary).Value(row)), true
		}
	case kind == schema.String:
		return func(b []byte, column arrow.Array, row int) ([]byte, bool) {
			return appendEscaped(b, column.(*array.String).Value(row))
		}
	case kind == schema.Date, kind == schema.Timestamp, kind == schema.TimestampNTZ:
		return appendTime
	case f.Type.Nested():
		var text []byte
		return func(b []byte, column arrow.Array, row int) ([]byte, bool) {
			text = values.AppendJSON(text[:0], column, row)
			if nul := []byte(`\u0000`); bytes.Contains(text, nul) && bytes.Contains(bytes.ReplaceAll(text, []byte(`\\`), nil), nul) {
				return b, false
			}
			return appendEscaped(b, text)
		}
	default:
		return func(b []byte, column arrow.Array, row int) ([]byte, bool) {
			return values.AppendText(b, column, row), true
		}
	}
}

func appendEscaped[T string | []byte](b []byte, text T) ([]byte, bool) {
	for i := range len(text) {
		switch c := text[i]; c {
		case 0:
			return b, false
		case '\\':
			b = append(b, `\\`...)
		case '\t':
			b = append(b, `\t`...)
		case '\n':
			b = append(b, `\n`...)
		case '\r':
			b = append(b, `\r`...)
		default:
			b = append(b, c)
		}
	}
	return b, true
}

// appendTime counts years as PostgreSQL does, which has no year 0.
func appendTime(b []byte, column arrow.Array, row int) ([]byte, bool) {
	t, layout, infinity := values.Time(column, row)
	switch {
	case infinity != "":
		return append(b, infinity...), true
	case t.Year() > 0:
		return t.AppendFormat(b, "2006"+layout), true
	default:
		return append(t.AppendFormat(fmt.Appendf(b, "%04d", 1-t.Year()), layout), " BC"...), true
	}
}

// blame turns the line number in a refused COPY into the row's key.
func (s session) blame(err error, r rows) error {
	pgErr, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return err
	}
	match := copyContext.FindStringSubmatch(pgErr.Where)
	// PostGIS reports a geometry that it cannot parse as an internal error.
	if match == nil || !unfit(err) && (pgErr.Code != "XX000" || match[2] == "") {
		return err
	}
	left, _ := strconv.ParseInt(match[1], 10, 64)
	var where, advice string
	_ = records.Read(s.ctx, r.paths, r.schema, func(rec arrow.Record) error {
		if left <= rec.NumRows() {
			where = values.Pick(r.schema, r.key).Describe(rec, int(left-1))
			return errFound
		}
		left -= rec.NumRows()
		return nil
	})
	if where == "" {
		return err
	}
	for _, f := range r.schema {
		if strings.HasPrefix(match[2], ", column "+f.Name+": ") {
			where = fmt.Sprintf("column %q of %s", f.Name, where)
			if r.advice != nil {
				advice = r.advice(f)
			}
			break
		}
	}
	return fault.Rejected.Errorf("%s does not fit (%.300s): mend it in a Transform, or hold it back with a check%s", where, pgErr.Message, advice)
}
