package duckdb

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
)

type session struct {
	dialect
	*connections
	engine *Engine
	names  atomic.Int64

	masking sync.Mutex
	masks   map[*roaring64.Bitmap]int

	// defining guards the names of the spatial macros, and the numbers of the regions, that the session has.
	defining sync.Mutex
	macros   []string
	regions  []int64
}

func (s *session) Traits() engine.Traits {
	// An aggregate that spills still needs memory in proportion to its groups.
	const bytesPerGroup = 40
	e := s.engine
	return engine.Traits{Spatial: s, GroupLimit: e.memory / bytesPerGroup, Scratch: e.scratch, Version: e.version, Concurrent: e.threads > 1 && !s.economizing.Load()}
}

func (*session) AdoptNative(context.Context, string) (string, error) {
	return "", engine.ErrNeedsCluster
}

func (*session) Check(context.Context, string) error { return nil }

func (s *session) newName() string {
	return fmt.Sprintf("%s%d", schema.Reserved, s.names.Add(1))
}

func (s *session) exec(ctx context.Context, statement string) error {
	return s.with(ctx, func(conn *sql.Conn) error {
		_, err := conn.ExecContext(ctx, statement)
		return explain(ctx, err)
	})
}

// outOfMemory matches DuckDB's message, which has another type when it is met in a commit or by an appender.
var outOfMemory = regexp.MustCompile(`^([a-z][^:]*: )*Out of Memory Error|^[\w ]+ Error: Failed to commit: (failed to (pin|allocate)|could not allocate) `)

// classified is DuckDB's message for one of the engine's errors.
type classified struct {
	message string
	kind    error
}

func (c classified) Error() string { return c.message }
func (c classified) Unwrap() error { return c.kind }

// explain drops DuckDB's excerpt of a statement that Atlas generated, which would tell the user nothing.
func explain(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	message, excerpt, _ := strings.Cut(err.Error(), "\n\nLINE ")
	if worded := inUsersTerms(message); worded != message {
		return errors.New(worded)
	}
	switch first, _, _ := strings.Cut(message, "\n"); {
	case outOfMemory.MatchString(first):
		return classified{first + "; allow more with --memory", engine.ErrOutOfMemory}
	case strings.HasPrefix(first, "IO Error: "):
		return classified{message, engine.ErrFile}
	}
	if strings.Contains(excerpt, schema.Reserved) || strings.Contains(excerpt, given) || strings.Contains(excerpt, ") AS ") {
		return errors.New(message)
	}
	return err
}

func (s *session) Define(ctx context.Context, table, query string) error {
	statement := fmt.Sprintf("CREATE OR REPLACE VIEW %s AS %s", sqltext.Table(table), query)
	if layer, _, ok := strings.Cut(table, "."); ok {
		statement = fmt.Sprintf("CREATE SCHEMA IF NOT EXISTS %s; %s", sqltext.Name(layer), statement)
	}
	return s.exec(ctx, statement)
}

func (s *session) Adopt(ctx context.Context, statement string) (string, error) {
	if err := s.defineMacros(ctx, statement); err != nil {
		return "", err
	}
	name := s.newName()
	err := s.exec(ctx, fmt.Sprintf("CREATE VIEW %s AS\n%s", name, statement))
	if err != nil && strings.Contains(err.Error(), "PIVOT") {
		// A view cannot take its columns from the data.
		err = s.economizeAfter(s.exec(ctx, fmt.Sprintf("CREATE TABLE %s AS\n%s", name, statement)))
	}
	return "SELECT * FROM " + name, err
}

// given stands for a query that is passed as a parameter. DuckDB plans a statement when the driver prepares it, and again
// when it runs, which for few rows is most of the cost. This one it can plan only the second time.
const given = "FROM query(?)"

func (s *session) Materialize(ctx context.Context, query string) (engine.Relation, error) {
	return s.materializeAs(ctx, s.newName(), query)
}

func (s *session) materializeAs(ctx context.Context, name, query string) (engine.Relation, error) {
	rows := engine.Relation{SQL: "SELECT * FROM " + name}
	err := s.with(ctx, func(conn *sql.Conn) error {
		return explain(ctx, conn.QueryRowContext(ctx, "CREATE TABLE "+name+" AS "+given, query).Scan(&rows.Rows))
	})
	return rows, s.economizeAfter(err)
}

func (s *session) Describe(ctx context.Context, query string) ([]engine.Column, error) {
	if err := s.defineMacros(ctx, query); err != nil {
		return nil, err
	}
	var columns []engine.Column
	err := s.stream(ctx, "DESCRIBE\n"+query, func(row []*string) error {
		columns = append(columns, engine.Column{Name: *row[0], Type: *row[1]})
		return nil
	})
	if err != nil {
		// The query may be a user's, and only a statement of its own has an error that quotes the line.
		err = cmp.Or(s.with(ctx, func(conn *sql.Conn) error {
			_, err := conn.ExecContext(ctx, "DESCRIBE\n"+query)
			return onLine(err, explain(ctx, err))
		}), err)
	}
	return columns, err
}

var quotedLine = regexp.MustCompile(`(?s)^(.*?)\n\nLINE (\d+):`)

// onLine gives the explained error of a DESCRIBE the line of the query that DuckDB's own names.
func onLine(raw, explained error) error {
	if _, classed := errors.AsType[classified](explained); raw == nil || classed {
		return explained
	}
	match := quotedLine.FindStringSubmatch(raw.Error())
	if match == nil || !strings.HasPrefix(explained.Error(), inUsersTerms(match[1])) {
		return explained
	}
	line, _ := strconv.Atoi(match[2])
	return &engine.LineError{Line: line - 1, Problem: inUsersTerms(match[1]), Message: explained.Error()}
}

func (s *session) Query(ctx context.Context, query string, row func([]*string) error) error {
	return s.stream(ctx, "SELECT CAST(COLUMNS(*) AS VARCHAR) FROM ("+query+") AS t", row)
}

func (s *session) stream(ctx context.Context, statement string, each func([]*string) error) error {
	return s.with(ctx, func(conn *sql.Conn) error {
		rows, err := conn.QueryContext(ctx, given, statement)
		if err != nil {
			return explain(ctx, err)
		}
		defer rows.Close()
		if err := eachRow(rows, each); err != nil {
			return err
		}
		return explain(ctx, rows.Err())
	})
}

func eachRow(rows *sql.Rows, each func([]*string) error) error {
	columns, err := rows.Columns()
	values, targets := make([]sql.NullString, len(columns)), make([]any, len(columns))
	for i := range values {
		targets[i] = &values[i]
	}
	for err == nil && rows.Next() {
		if err = rows.Scan(targets...); err == nil {
			row, texts := make([]*string, len(columns)), slices.Clone(values)
			for i := range texts {
				if texts[i].Valid {
					row[i] = &texts[i].String
				}
			}
			err = each(row)
		}
	}
	return err
}
