package postgres

import (
	"bufio"
	"context"
	"encoding/binary"
	"encoding/json"
	"io"

	"github.com/jackc/pgx/v5"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/source"
	"github.com/atlas/atlas/internal/source/files"
)

// column is a result column, as the catalog describes it.
type column struct {
	Name string
	// Type is the type's own name, or that of the elements of an array, and Spelled has its modifiers too.
	Type, Spelled string
	Array         bool
}

func describe(ctx context.Context, conn *pgx.Conn, query string) ([]column, error) {
	const lookup = `SELECT coalesce(e.typname, t.typname), format_type(coalesce(e.oid, t.oid), $2::int), e.oid IS NOT NULL
		FROM pg_catalog.pg_type t LEFT JOIN pg_catalog.pg_type e ON e.typarray = t.oid AND e.typdelim = ',' WHERE t.oid = $1::oid`
	statement, err := conn.PgConn().Prepare(ctx, "", query, nil)
	if err != nil {
		return nil, err
	}
	if len(statement.Fields) == 0 {
		return nil, fault.Usage.Errorf("the query returns no columns")
	}
	var columns []column
	for _, f := range statement.Fields {
		c := column{Name: f.Name}
		if err := conn.QueryRow(ctx, lookup, f.DataTypeOID, f.TypeModifier).Scan(&c.Type, &c.Spelled, &c.Array); err != nil {
			return nil, err
		}
		columns = append(columns, c)
	}
	return columns, nil
}

// spool writes the columns as a line of JSON, and then each value as its length plus one, or 0 for NULL, and its text.
type spool struct {
	out  *bufio.Writer
	row  []byte
	rows int64
}

// save returns the object of the rows that fill adds, and their number.
func (s Source) save(scratch string, columns []column, fill func(*spool) error) (source.Object, int64, error) {
	var to spool
	o, err := files.Spool(scratch, s.label(), func(w io.Writer) error {
		to.out = bufio.NewWriterSize(w, 1<<20)
		if err := json.NewEncoder(to.out).Encode(columns); err != nil {
			return err
		}
		if err := fill(&to); err != nil {
			return err
		}
		return to.out.Flush()
	})
	return o, to.rows, err
}

// saveAll saves a query's result.
func (s Source) saveAll(ctx context.Context, conn *pgx.Conn, scratch, query string) (source.Object, []column, error) {
	columns, err := describe(ctx, conn, query)
	if err != nil {
		return source.Object{}, nil, err
	}
	o, _, err := s.save(scratch, columns, func(to *spool) error { return to.query(ctx, conn, query) })
	return o, columns, err
}

func (s *spool) add(values [][]byte) error {
	s.row = s.row[:0]
	for _, v := range values {
		if v == nil {
			s.row = append(s.row, 0)
		} else {
			s.row = append(binary.AppendUvarint(s.row, uint64(len(v))+1), v...)
		}
	}
	if len(s.row) > source.MaxRecordBytes {
		return fault.Rejected.Errorf("a row is larger than the limit of %d MiB", source.MaxRecordBytes>>20)
	}
	s.rows++
	_, err := s.out.Write(s.row)
	return err
}

// query adds a query's rows.
func (s *spool) query(ctx context.Context, conn *pgx.Conn, query string) error {
	result := conn.PgConn().ExecParams(ctx, query, nil, nil, nil, nil)
	for result.NextRow() {
		if err := s.add(result.Values()); err != nil {
			return err
		}
	}
	if _, err := result.Close(); err != nil {
		return err
	}
	return checkIntact(ctx, conn)
}
