package sink_test

import (
	"context"
	"database/sql"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	_ "github.com/duckdb/duckdb-go/v2"
	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks/sink"
	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/schema"
	replica "github.com/atlas/atlas/internal/sink"
	"github.com/atlas/atlas/internal/testkit/testenv"
)

var (
	long, text = schema.Of(schema.Long), schema.Of(schema.String)
	idAndName  = schema.Schema{field("id", long), field("name", text)}
	duckDB     = sync.OnceValues(func() (*sql.DB, error) { return sql.Open("duckdb", "?autoinstall_known_extensions=false") })
)

func field(name string, t schema.Type) schema.Field { return schema.Field{Name: name, Type: t} }

func quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

func duckType(t schema.Type) string {
	switch t.Kind {
	case schema.Byte:
		return "TINYINT"
	case schema.Binary:
		return "BLOB"
	case schema.Timestamp:
		return "TIMESTAMPTZ"
	case schema.TimestampNTZ:
		return "TIMESTAMP"
	case schema.Array:
		return duckType(*t.Elem) + "[]"
	case schema.Map:
		return fmt.Sprintf("MAP(%s, %s)", duckType(*t.Key), duckType(*t.Elem))
	case schema.Struct:
		return "STRUCT(" + duckColumns(t.Fields) + ")"
	default:
		return t.String()
	}
}

func duckColumns(s schema.Schema) string {
	parts := make([]string, len(s))
	for i, f := range s {
		parts[i] = quote(f.Name) + " " + duckType(f.Type)
	}
	return strings.Join(parts, ", ")
}

// parquet has DuckDB write rows, given as a list of tuples or as a SELECT.
func parquet(t *testing.T, s schema.Schema, rows string) []string {
	t.Helper()
	db, err := duckDB()
	require.NoError(t, err)
	path, insert := filepath.Join(t.TempDir(), "rows.parquet"), ""
	if strings.HasPrefix(rows, "(") {
		insert = "INSERT INTO rows VALUES " + rows + ";"
	} else if rows != "" {
		insert = "INSERT INTO rows " + rows + ";"
	}
	_, err = db.Exec(fmt.Sprintf("CREATE OR REPLACE TEMP TABLE rows (%s); %s COPY rows TO '%s'", duckColumns(s), insert, path))
	require.NoError(t, err)
	return []string{path}
}

// rowsOf returns a query's rows as "a|b c|d".
func rowsOf(t *testing.T, db interface {
	Query(string, ...any) (*sql.Rows, error)
}, query string,
) string {
	t.Helper()
	rows, err := db.Query(query)
	require.NoError(t, err)
	defer rows.Close()
	names, err := rows.Columns()
	require.NoError(t, err)
	var lines []string
	for rows.Next() {
		cells, into := make([]sql.NullString, len(names)), make([]any, len(names))
		for i := range cells {
			into[i] = &cells[i]
		}
		require.NoError(t, rows.Scan(into...))
		line := make([]string, len(cells))
		for i, cell := range cells {
			if line[i] = cell.String; !cell.Valid {
				line[i] = "NULL"
			}
		}
		lines = append(lines, strings.Join(line, "|"))
	}
	require.NoError(t, rows.Err())
	return strings.Join(lines, " ")
}

// fixture drives one target as Replicate would.
type fixture struct {
	*testing.T
	target  replica.Target
	schema  schema.Schema
	key     []string
	version int64
	// url and db belong to a database.
	url string
	db  *sql.DB
}

func open(t *testing.T, s sink.Sink, env replica.Env) *fixture {
	t.Helper()
	target, err := s.Replica().Open(t.Context(), env)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, target.Close()) })
	return &fixture{T: t, target: target, schema: idAndName, key: []string{"id"}}
}

func secretEnv(value string) replica.Env {
	return replica.Env{Lake: "/lake", Table: "gold.t", Getenv: func(string) string { return value }, Ledger: new(memoryLedger)}
}

func openDatabase(t *testing.T, url, table string) *fixture {
	t.Helper()
	f := open(t, sink.Database{Table: table}, secretEnv(url))
	driver, source := "pgx", url
	if path, ok := strings.CutPrefix(url, "sqlite:"); ok {
		driver, source = "sqlite3", path
	}
	db, err := sql.Open(driver, source)
	require.NoError(t, err)
	t.Cleanup(func() { db.Close() })
	f.url, f.db = url, db
	return f
}

func sqliteURL(tb testing.TB) string { return "sqlite:" + filepath.Join(tb.TempDir(), "replica.db") }

// eachDatabase runs a test on the table "t" in an empty database of each kind.
func eachDatabase(t *testing.T, test func(f *fixture)) {
	for name, url := range map[string]func(testing.TB) string{"sqlite": sqliteURL, "postgres": testenv.Postgres} {
		t.Run(name, func(t *testing.T) { test(openDatabase(t, url(t), "t")) })
	}
}

func (f *fixture) state() replica.State {
	f.Helper()
	state, err := f.target.State(f.Context())
	require.NoError(f, err)
	return state
}

// changes returns the next load.
func (f *fixture) changes(deletes, upserts string) replica.Load {
	f.Helper()
	f.version++
	load := replica.Load{
		Schema: f.schema, Key: f.key, Upserts: parquet(f.T, f.schema, upserts), From: f.state().Position,
		To: replica.Position{Lake: "/lake", Table: "gold.t", TableID: "id", Version: f.version, Stamp: "stamp", Definition: -1 << 62},
	}
	if deletes != "" {
		key, err := f.schema.Select(f.key)
		require.NoError(f, err)
		load.Deletes = parquet(f.T, key, deletes)
	}
	return load
}

func (f *fixture) whole(rows string) replica.Load {
	f.Helper()
	load := f.changes("", rows)
	load.Replace = true
	return load
}

func (f *fixture) apply(load replica.Load) {
	f.Helper()
	require.NoError(f, f.target.Apply(f.Context(), load))
	require.Equal(f, replica.State{Position: &load.To, Exists: true}, f.state())
}

// refuse checks that a load fails with the class and the words, and leaves the position alone.
func (f *fixture) refuse(load replica.Load, class fault.Class, words ...string) {
	f.Helper()
	before := f.state().Position
	err := f.target.Apply(f.Context(), load)
	require.Error(f, err)
	require.Equal(f, class, fault.Of(err), "%v", err)
	for _, word := range words {
		require.ErrorContains(f, err, word)
	}
	require.NotContains(f, err.Error(), "gave up after")
	require.Equal(f, before, f.state().Position)
}

func (f *fixture) exec(statements string) {
	f.Helper()
	_, err := f.db.Exec(statements)
	require.NoError(f, err)
}

func (f *fixture) shows(want, query string) {
	f.Helper()
	require.Equal(f, want, rowsOf(f.T, f.db, query))
}

// holds compares the target's export with rows, in DuckDB.
func (f *fixture) holds(rows string) {
	f.Helper()
	path := filepath.Join(f.TempDir(), "export.parquet")
	position, err := f.target.Export(f.Context(), f.schema, path)
	require.NoError(f, err)
	require.Equal(f, f.state().Position, position)
	db, err := duckDB()
	require.NoError(f, err)
	require.Empty(f, rowsOf(f.T, db, fmt.Sprintf(`SELECT 'lacks', r::VARCHAR FROM (FROM '%[1]s' EXCEPT ALL FROM '%[2]s') r
		UNION ALL SELECT 'has', r::VARCHAR FROM (FROM '%[2]s' EXCEPT ALL FROM '%[1]s') r LIMIT 10`, parquet(f.T, f.schema, rows)[0], path)))
}

type memoryLedger struct {
	mu     sync.Mutex
	stored *replica.Position
}

func (l *memoryLedger) Load(context.Context) (*replica.Position, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.stored, nil
}

func (l *memoryLedger) Swap(_ context.Context, prev *replica.Position, next replica.Position) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	err := replica.Load{From: prev}.CheckFrom(l.stored)
	if err == nil {
		l.stored = &next
	}
	return err
}
