// Package duckdb is the embedded engine, and the parser that every engine shares.
package duckdb

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"runtime"
	"sync"
	"sync/atomic"

	driver "github.com/duckdb/duckdb-go/v2"

	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
)

// Options configure an Engine.
type Options struct {
	// SpillDir takes what does not fit in memory.
	SpillDir string
	// MemoryBytes bounds the memory of all sessions together. Zero means 512 MiB a core, and at least 1 GiB.
	MemoryBytes int64
}

// Engine is one DuckDB instance, whose sessions share its memory and threads.
type Engine struct {
	db        *sql.DB
	memory    int64
	scratch   string
	version   string
	threads   int64
	sessions  atomic.Int64
	oneThread atomic.Bool
	// indexes holds each *spatial.Index and *spatial.Region that is in use, by a number that indexed counts.
	indexes sync.Map
	indexed atomic.Int64
}

// bytesPerThread is the memory below which a thread's buffers alone can exhaust the limit.
const bytesPerThread = 256 << 20

// Open starts an engine. It never downloads or loads an extension.
func Open(o Options) (*Engine, error) {
	cores := int64(runtime.GOMAXPROCS(0))
	if o.MemoryBytes == 0 {
		o.MemoryBytes = max(cores, 2) * 2 * bytesPerThread
	}
	threads := max(1, min(cores, o.MemoryBytes/bytesPerThread))
	settings := url.Values{
		"autoinstall_known_extensions": {"false"},
		"autoload_known_extensions":    {"false"},
		"temp_directory":               {o.SpillDir},
		"memory_limit":                 {fmt.Sprintf("%dB", o.MemoryBytes)},
		"threads":                      {fmt.Sprint(threads)},
	}
	connector, err := driver.NewConnector("?"+settings.Encode(), nil)
	if err != nil {
		return nil, fmt.Errorf("start DuckDB: %w", err)
	}
	e := &Engine{db: sql.OpenDB(connector), memory: o.MemoryBytes, scratch: o.SpillDir, threads: threads}
	// A connection keeps its session's default catalog, so none is used twice.
	e.db.SetMaxIdleConns(0)
	// The calendar, like the zone, would otherwise follow the machine's settings.
	err = e.db.QueryRow("SET GLOBAL TimeZone = 'UTC'; SET GLOBAL Calendar = 'gregorian'; SET GLOBAL enable_external_file_cache = false; SELECT version()").Scan(&e.version)
	if err = errors.Join(err, e.registerEstimate(), e.registerSpatial()); err != nil {
		return nil, errors.Join(fmt.Errorf("start DuckDB: %w", err), e.Close())
	}
	return e, nil
}

// Session opens a session with an in-memory catalog of its own.
func (e *Engine) Session(ctx context.Context) (engine.Session, error) {
	s, err := e.session(ctx)
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (e *Engine) session(ctx context.Context) (*session, error) {
	s := &session{engine: e, connections: &connections{db: e.db, catalog: fmt.Sprintf("_atlas_session_%d", e.sessions.Add(1)), economy: e.economy()}}
	s.economizing.Store(e.oneThread.Load())
	return s, s.attach(ctx)
}

// Parse implements engine.Parser. A statement that has no tree gives one with an error field.
func (e *Engine) Parse(ctx context.Context, statement string) (json.RawMessage, error) {
	var tree []byte
	err := e.db.QueryRowContext(ctx, "SELECT json_serialize_sql("+sqltext.Text(statement)+")::VARCHAR").Scan(&tree)
	return tree, err
}

// Close frees the engine and removes what it spilled.
func (e *Engine) Close() error { return e.db.Close() }
