package table_test

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/base/location"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/engine/duckdb"
	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/internal/store/backend"
	"github.com/atlas/atlas/internal/store/cache"
	"github.com/atlas/atlas/internal/store/storetest"
	"github.com/atlas/atlas/internal/table"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/internal/testkit/testenv"
	"github.com/atlas/atlas/pipeline"
)

// The tests run in a zone with an odd offset, where anything that follows the machine's zone would show.
func TestMain(m *testing.M) {
	if err := os.Setenv("TZ", "Asia/Kathmandu"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

var sharedEngine = sync.OnceValues(func() (*duckdb.Engine, error) { return duckdb.Open(duckdb.Options{}) })

// fixture is one table. Each call opens it afresh, with an empty cache unless it has one.
type fixture struct {
	t     *testing.T
	decl  pipeline.Table
	store store.Store
	// indexes may be nil.
	indexes store.Store
	cache   *cache.Cache

	mutex sync.Mutex
	// fetched lists the data files read by the last call, and bytes counts what it downloaded of them.
	fetched []string
	bytes   int64
}

// metered counts the bytes of data files that a store hands out.
type metered struct {
	store.Store
	f *fixture
}

func (m metered) count(name string, bytes int64) {
	if m.f.mutex.Lock(); !strings.HasPrefix(name, "_delta_log") {
		m.f.bytes += bytes
	}
	m.f.mutex.Unlock()
}

func (m metered) Get(ctx context.Context, name string, at store.Generation) (io.ReadCloser, store.Info, error) {
	r, info, err := m.Store.Get(ctx, name, at)
	m.count(name, info.Size)
	return r, info, err
}

func (m metered) ReadSpan(ctx context.Context, name string, span store.Span) ([]byte, int64, error) {
	data, size, err := store.ReadSpan(ctx, m.Store, name, span)
	m.count(name, int64(len(data)))
	return data, size, err
}

// rawSQL runs a statement that no session would.
func rawSQL(t *testing.T, statement string) {
	db, err := sql.Open("duckdb", "?threads=1")
	require.NoError(t, err)
	_, err = db.ExecContext(t.Context(), statement)
	require.NoError(t, errors.Join(err, db.Close()))
}

// corpusFiles returns the contents of a few Parquet files of each table that other engines wrote.
func corpusFiles(t *testing.T) (contents []string) {
	archives, err := filepath.Glob(filepath.Join(testenv.Shared(t, "delta-corpus"), "tables", "*.tar.gz"))
	require.NoError(t, err)
	for _, archive := range archives {
		packed, err := gzip.NewReader(strings.NewReader(storetest.ReadFile(t, archive)))
		require.NoError(t, err)
		for r, left := tar.NewReader(packed), 4; left > 0; {
			h, err := r.Next()
			if errors.Is(err, io.EOF) {
				break
			}
			if require.NoError(t, err); strings.HasSuffix(h.Name, ".parquet") {
				content, err := io.ReadAll(r)
				require.NoError(t, err)
				contents, left = append(contents, string(content)), left-1
			}
		}
	}
	return contents
}

func newTable(t *testing.T, decl pipeline.Table) *fixture { return newTableAt(t, t.TempDir(), decl) }

func newTableAt(t *testing.T, uri string, decl pipeline.Table) *fixture {
	s, err := backend.Open(t.Context(), uri)
	require.NoError(t, err)
	return &fixture{t: t, decl: decl, store: s}
}

func keyed(key ...string) pipeline.Table { return pipeline.Table{Key: key} }

// eachLayout runs a test under copy-on-write and with deletion vectors.
func eachLayout(t *testing.T, decl pipeline.Table, test func(*testing.T, *fixture)) {
	t.Parallel()
	for _, decl.DeletionVectors = range []bool{false, true} {
		t.Run(fmt.Sprint("vectors=", decl.DeletionVectors), func(t *testing.T) { test(t, newTable(t, decl)) })
	}
}

func (f *fixture) try(work func(context.Context, harness.Table) error) error {
	f.t.Helper()
	ctx := f.t.Context()
	e, err := sharedEngine()
	require.NoError(f.t, err)
	session, err := e.Session(ctx)
	require.NoError(f.t, err)
	ws := &table.Workspace{Session: session, Cache: cmp.Or(f.cache, cache.New(f.t.TempDir(), 1<<30)), Scratch: f.t.TempDir()}
	defer func() { require.NoError(f.t, ws.Close()) }()
	f.fetched, f.bytes = nil, 0
	s := f.store
	if !location.IsLocal(s.URI()) {
		s = metered{s, f}
	}
	log := delta.Open(storetest.Hook(s, func(op, name string, call func() error) error {
		if op == storetest.Get && !strings.HasPrefix(name, "_delta_log") && strings.HasSuffix(name, ".parquet") {
			f.mutex.Lock()
			if !slices.Contains(f.fetched, name) {
				f.fetched = append(f.fetched, name)
			}
			f.mutex.Unlock()
		}
		return call()
	}))
	latest, err := log.Latest(ctx)
	if err != nil && !errors.Is(err, delta.ErrNoTable) {
		return err
	}
	things := ws.Open("things", log)
	things.Indexes = f.indexes
	return work(ctx, harness.Table{Table: things, Workspace: ws, Latest: latest})
}

func (f *fixture) with(work func(context.Context, harness.Table) error) {
	f.t.Helper()
	require.NoError(f.t, f.try(work))
}

// tryPut reconciles the table with a query, which can read it as "this".
func (f *fixture) tryPut(query string) error {
	return f.try(func(ctx context.Context, t harness.Table) error { return t.Put(ctx, f.decl, query, false) })
}

func (f *fixture) put(query string) {
	f.t.Helper()
	require.NoError(f.t, f.tryPut(query))
}

func (f *fixture) tryOverwrite(query string) error {
	return f.try(func(ctx context.Context, t harness.Table) error { return t.Put(ctx, f.decl, query, true) })
}

// change commits what prepare makes with a writer of the table's present columns.
func (f *fixture) change(prepare func(context.Context, *table.Writer) (*table.Pending, error)) (p *table.Pending, err error) {
	err = f.try(func(ctx context.Context, t harness.Table) error {
		w, err := t.Writer(f.decl, t.Latest, t.Latest.Schema)
		if err != nil {
			return err
		}
		if p, err = prepare(ctx, w); err == nil {
			_, err = p.Commit(ctx, nil, "")
		}
		return err
	})
	return p, err
}

// tryApply applies a VALUES list of the table's columns, each row followed by its weight.
func (f *fixture) tryApply(rows string) (*table.Pending, error) {
	return f.change(func(ctx context.Context, w *table.Writer) (*table.Pending, error) {
		query := values(sqltext.Names(append(w.Columns().Names(), engine.Weight)), rows)
		return w.ApplyWeighted(ctx, w.ConformStored(query, w.Columns(), engine.Weight))
	})
}

func (f *fixture) apply(rows string) *table.Pending {
	f.t.Helper()
	p, err := f.tryApply(rows)
	require.NoError(f.t, err)
	return p
}

func (f *fixture) compact(limits table.Thresholds) (done table.Compaction) {
	f.t.Helper()
	f.with(func(ctx context.Context, t harness.Table) (err error) {
		done, err = t.Compact(ctx, t.Latest, limits, func(delta.File) bool { return true })
		return err
	})
	return done
}

// define changes the table's definition, or creates it, as another tool would.
func (f *fixture) define(columns schema.Schema, properties map[string]string) {
	f.t.Helper()
	f.with(func(ctx context.Context, t harness.Table) error {
		_, err := t.Log.Commit(ctx, t.Latest, delta.Change{Define: &delta.Definition{Schema: columns, PartitionColumns: f.decl.PartitionBy, Configuration: properties}})
		return err
	})
}

func values(columns, rows string) string {
	return fmt.Sprintf("SELECT * FROM (VALUES %s) AS v(%s)", rows, columns)
}

func columnsOf(t *testing.T, namesAndTypes ...string) (s schema.Schema) {
	for pair := range slices.Chunk(namesAndTypes, 2) {
		f, err := schema.ParseField(pair[0], pair[1])
		require.NoError(t, err)
		s = append(s, f)
	}
	return s
}

func (f *fixture) lines(query func(context.Context, harness.Table) (string, error)) (lines []string) {
	f.t.Helper()
	f.with(func(ctx context.Context, t harness.Table) error {
		rows, err := query(ctx, t)
		if err == nil {
			lines, err = harness.Lines(ctx, t.Workspace.Session, rows)
		}
		return err
	})
	return lines
}

func (f *fixture) eval(query string) []string {
	f.t.Helper()
	return f.lines(func(context.Context, harness.Table) (string, error) { return query, nil })
}

func (f *fixture) rows() []string {
	f.t.Helper()
	return f.lines(func(ctx context.Context, t harness.Table) (string, error) { return t.Rows(ctx, t.Latest) })
}

// feed returns the changes of the latest version, each with its type first.
func (f *fixture) feed() []string {
	f.t.Helper()
	return f.lines(func(ctx context.Context, t harness.Table) (string, error) {
		feed, err := t.Feed(ctx, t.Latest.Version, t.Latest.Version)
		return sqltext.Project(feed.SQL, append([]string{table.ChangeType}, feed.Schema.Names()...)), err
	})
}

func (f *fixture) latest() *delta.Snapshot {
	f.t.Helper()
	snap, err := delta.Open(f.store).Latest(f.t.Context())
	require.NoError(f.t, err)
	return snap
}

func (f *fixture) lastCommit() delta.Commit {
	f.t.Helper()
	version := f.latest().Version
	commits, err := delta.Open(f.store).Commits(f.t.Context(), version, version)
	require.NoError(f.t, err)
	return commits[0]
}

func (f *fixture) objects() []store.Info {
	f.t.Helper()
	objects, err := f.store.List(f.t.Context(), store.Range{})
	require.NoError(f.t, err)
	return objects
}

// refuses checks that a change fails with the message, and leaves no file behind.
func (f *fixture) refuses(message string, change func() error) error {
	f.t.Helper()
	before := f.objects()
	err := change()
	require.ErrorContains(f.t, err, message)
	require.Equal(f.t, before, f.objects())
	return err
}

// refusesRows checks that neither reconciling nor overwriting stores a query's rows.
func (f *fixture) refusesRows(message, query string) {
	f.t.Helper()
	for _, write := range []func(string) error{f.tryPut, f.tryOverwrite} {
		_ = f.refuses(message, func() error { return write(query) })
	}
}
