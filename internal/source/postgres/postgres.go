// Package postgres reads a table or a query's result from PostgreSQL.
package postgres

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/pg"
	"github.com/atlas/atlas/internal/base/secret"
	"github.com/atlas/atlas/internal/source"
	"github.com/atlas/atlas/internal/source/files"
	"github.com/atlas/atlas/internal/source/stage"
)

// Source is a source.Source in PostgreSQL. List saves the result, since only its content can say
// whether it has changed, and Stage reads what was saved.
type Source struct {
	URLSecret, Table, Query string
	AllowRowSecurity        bool
}

// Spec implements source.Source.
func (s Source) Spec() (source.Spec, error) {
	switch {
	case s.URLSecret == "" || strings.ContainsAny(s.URLSecret, ":/= "):
		return source.Spec{}, fault.Usage.Errorf("a PostgreSQL source needs URLSecret, the name of the environment variable that holds the URL")
	case (s.Table == "") == (s.Query == ""):
		return source.Spec{}, fault.Usage.Errorf("a PostgreSQL source needs either Table or Query")
	}
	spec := source.Spec{Label: "PostgreSQL query", Definition: fmt.Sprintf("postgres query=%q", s.Query), Secrets: []string{s.URLSecret}}
	if s.Table != "" {
		spec.Label, spec.Definition = "PostgreSQL table "+s.Table, fmt.Sprintf("postgres table=%q", s.Table)
	}
	return spec, nil
}

// List implements source.Source.
func (s Source) List(ctx context.Context, env source.Env) ([]source.Object, error) {
	spec, err := s.Spec()
	if err != nil {
		return nil, err
	}
	url := env.Getenv(s.URLSecret)
	config, err := pgx.ParseConfig(url)
	if url == "" || err != nil { // the parser's error may quote the URL
		return nil, fault.Usage.Errorf("%s needs the environment variable %s to hold a postgres:// URL", spec.Label, s.URLSecret)
	}
	client := pg.NewClient(config)
	defer client.Close()
	begin := settings
	if !s.AllowRowSecurity {
		begin += "; SET LOCAL row_security = off" // A query that a policy would filter then fails.
	}
	var o source.Object
	err = client.Transact(ctx, begin, func(ctx context.Context, conn *pgx.Conn) (err error) {
		o, err = files.Spool(env.Scratch, spec.Label, func(w io.Writer) error { return s.save(ctx, conn.PgConn(), w) })
		return err
	})
	if err != nil {
		return nil, secret.Mask("***", url, config.Password).Hide(fmt.Errorf("reading %s: %w", spec.Label, explain(err)))
	}
	return []source.Object{o}, nil
}

func explain(err error) error {
	switch refusal := pg.Refusal(err); {
	case refusal.Routine == "check_enable_rls":
		return fault.Usage.Errorf("%w: hidden rows would count as deleted, so use a role with BYPASSRLS, "+
			"or set AllowRowSecurity on source.Postgres to read only the visible ones", err)
	case refusal.Code == "42501":
		return fmt.Errorf("%w: grant the role SELECT and USAGE on the schema, or name the columns that it may read in a Query", err)
	default:
		return err
	}
}

// settings make values print the same on every server. They last only for the transaction, which suits a pooler.
const settings = `BEGIN READ ONLY;
SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO'; SET LOCAL IntervalStyle = 'iso_8601';
SET LOCAL bytea_output = 'hex'; SET LOCAL synchronize_seqscans = off`

// save writes the columns as a line of JSON, and then each value as its length plus one, or 0 for NULL, and its text.
func (s Source) save(ctx context.Context, conn *pgconn.PgConn, to io.Writer) error {
	query := s.Query
	if s.Table != "" {
		quoted, err := queryRow(ctx, conn, "SELECT $1::text::regclass::text", s.Table)
		if err != nil {
			return err
		}
		query = "SELECT * FROM " + quoted[0]
	}
	columns, err := describe(ctx, conn, query)
	if err != nil {
		return err
	}
	w := bufio.NewWriterSize(to, 1<<20)
	if err := json.NewEncoder(w).Encode(columns); err != nil {
		return err
	}
	result := conn.ExecParams(ctx, query, nil, nil, nil, nil)
	var row []byte
	for result.NextRow() {
		row = row[:0]
		for _, v := range result.Values() {
			if v == nil {
				row = append(row, 0)
			} else {
				row = append(binary.AppendUvarint(row, uint64(len(v))+1), v...)
			}
		}
		if len(row) > source.MaxRecordBytes {
			return fault.Rejected.Errorf("a row is larger than the limit of %d MiB", source.MaxRecordBytes>>20)
		}
		if _, err := w.Write(row); err != nil {
			return err
		}
	}
	if _, err := result.Close(); err != nil {
		return err
	}
	return w.Flush()
}

func queryRow(ctx context.Context, conn *pgconn.PgConn, sql string, args ...string) ([]string, error) {
	var params [][]byte
	for _, arg := range args {
		params = append(params, []byte(arg))
	}
	result := conn.ExecParams(ctx, sql, params, nil, nil, nil).Read()
	if result.Err != nil || len(result.Rows) == 0 {
		return nil, cmp.Or(result.Err, errors.New("the catalog has no answer"))
	}
	var row []string
	for _, v := range result.Rows[0] {
		row = append(row, string(v))
	}
	return row, nil
}

// column is a result column, as the catalog describes it.
type column struct {
	Name string
	// Type is the type's own name, or that of the elements of an array, and Spelled has its modifiers too.
	Type, Spelled string
	Array         bool
}

func describe(ctx context.Context, conn *pgconn.PgConn, query string) ([]column, error) {
	const lookup = `SELECT coalesce(e.typname, t.typname), format_type(coalesce(e.oid, t.oid), $2::int), e.oid IS NOT NULL
		FROM pg_catalog.pg_type t LEFT JOIN pg_catalog.pg_type e ON e.typarray = t.oid AND e.typdelim = ',' WHERE t.oid = $1::oid`
	statement, err := conn.Prepare(ctx, "", query, nil)
	if err != nil {
		return nil, err
	}
	if len(statement.Fields) == 0 {
		return nil, fault.Usage.Errorf("the query returns no columns")
	}
	var columns []column
	for _, f := range statement.Fields {
		row, err := queryRow(ctx, conn, lookup, strconv.Itoa(int(f.DataTypeOID)), strconv.Itoa(int(f.TypeModifier)))
		if err != nil {
			return nil, err
		}
		columns = append(columns, column{Name: f.Name, Type: row[0], Spelled: row[1], Array: row[2] == "t"})
	}
	return columns, nil
}

// Stage implements source.Source.
func (s Source) Stage(ctx context.Context, env source.Env, objects []source.Object, want source.Request) (source.Staged, error) {
	var inputs []stage.Input
	for _, o := range objects {
		inputs = append(inputs, stage.Input{Name: o.Name, Open: func(context.Context) (stage.Rows, error) {
			return openRows(files.SpoolPath(env.Scratch, o))
		}})
	}
	return stage.Run(ctx, env.Scratch, inputs, want)
}
