// Package sqlite replicates a table into a SQLite file, which several blocks and processes may share.
package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/mattn/go-sqlite3"

	"github.com/atlas/atlas/internal/sink"
	"github.com/atlas/atlas/internal/sink/positions"
)

// patience is how long a call waits for other writers. SQLite's own wait is short, because it cannot be cancelled.
const patience = 10 * time.Minute

// target holds no connection between calls, so it notices a file that was deleted or replaced.
type target struct {
	path, table string
	inLake      bool
}

// Open returns the table in the file at an absolute path. Only Apply creates the file.
func Open(path, table string, inLake bool) sink.Target {
	return &target{path: path, table: table, inLake: inLake}
}

func (t *target) Host() string { return t.path }
func (t *target) InLake() bool { return t.inLake }

func (*target) Ping(context.Context) error { return nil }
func (t *target) Close() error             { return nil }

func (t *target) State(ctx context.Context) (state sink.State, err error) {
	if t.missing() {
		return state, nil
	}
	err = t.transact(ctx, false, func(s session) error {
		row, shape, err := s.inspect()
		state = row.State(shape)
		return err
	})
	return state, err
}

// Count implements sink.Counter.
func (t *target) Count(ctx context.Context) (rows int64, err error) {
	if t.missing() {
		return 0, nil
	}
	err = t.transact(ctx, false, func(s session) error {
		if shape, err := s.shape(); err != nil || !shape.HasRows {
			return err
		}
		return s.tx.QueryRowContext(ctx, "SELECT count(*) FROM "+s.name()).Scan(&rows)
	})
	return rows, err
}

// Scrub implements sink.Scrubber. It writes the whole file again, and empties its log.
func (t *target) Scrub(ctx context.Context) error {
	if t.missing() {
		return nil
	}
	return t.patiently(ctx, func() error {
		db, err := t.connect("mode=rw")
		if err != nil {
			return err
		}
		defer db.Close()
		if _, err := db.ExecContext(ctx, "VACUUM"); err != nil {
			return err
		}
		var busy bool
		if err = db.QueryRowContext(ctx, "PRAGMA wal_checkpoint(TRUNCATE)").Scan(&busy, new(int), new(int)); busy {
			return sqlite3.Error{Code: sqlite3.ErrBusy}
		}
		return err
	})
}

func (t *target) missing() bool {
	_, err := os.Stat(t.path)
	return errors.Is(err, fs.ErrNotExist)
}

func (t *target) describe(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("table %q in %s: %w", t.table, t.path, err)
}

func (t *target) transact(ctx context.Context, write bool, work func(session) error) error {
	return t.patiently(ctx, func() error { return t.attempt(ctx, write, work) })
}

// patiently tries again for as long as others hold the file.
func (t *target) patiently(ctx context.Context, attempt func() error) error {
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		err := attempt()
		switch code := codeOf(err); {
		case err != nil && ctx.Err() != nil:
			return t.describe(ctx.Err())
		case code == sqlite3.ErrNotADB || code == sqlite3.ErrCorrupt:
			return t.describe(fmt.Errorf("%w: move the file away, and the next run rebuilds it", err))
		case code != sqlite3.ErrBusy && code != sqlite3.ErrProtocol:
			return t.describe(err)
		case time.Now().After(deadline):
			return t.describe(fmt.Errorf("%w: another program has held the file for %s, so close it", err, patience))
		}
	}
}

func codeOf(err error) sqlite3.ErrNo {
	sqliteErr, _ := errors.AsType[sqlite3.Error](err)
	return sqliteErr.Code
}

func (t *target) attempt(ctx context.Context, write bool, work func(session) error) error {
	if !write {
		err := t.open(ctx, "mode=rw&_txlock=deferred", work)
		if code := codeOf(err); code == sqlite3.ErrReadonly || code == sqlite3.ErrCantOpen {
			return t.readUnlocked(ctx, work)
		}
		return err
	}
	if err := os.MkdirAll(filepath.Dir(t.path), 0o777); err != nil {
		return err
	}
	options := "mode=rwc&_txlock=immediate"
	// In WAL mode readers and the writer do not wait for each other. A file that exists keeps its mode.
	if stat, err := os.Stat(t.path); err != nil || stat.Size() == 0 {
		options += "&_journal_mode=WAL"
	}
	return t.open(ctx, options, work)
}

// readUnlocked reads a file in a folder that cannot be written, where SQLite cannot make the files that a reader
// in WAL mode needs. It takes no lock, so the result counts only if the file stayed as it was.
func (t *target) readUnlocked(ctx context.Context, work func(session) error) error {
	before, err := os.Stat(t.path)
	if err != nil {
		return err
	}
	for _, log := range []string{t.path + "-wal", t.path + "-journal"} {
		if stat, err := os.Stat(log); err == nil && stat.Size() > 0 {
			return fmt.Errorf("part of it is in %s, which cannot be read without writing: open the file once as a user who may write there", log)
		}
	}
	err = t.open(ctx, "mode=ro&immutable=1", work)
	if after, statErr := os.Stat(t.path); statErr != nil || !after.ModTime().Equal(before.ModTime()) || after.Size() != before.Size() {
		return sqlite3.Error{Code: sqlite3.ErrBusy}
	}
	return err
}

func (t *target) connect(options string) (*sql.DB, error) {
	source := url.URL{Scheme: "file", Path: t.path, RawQuery: options + "&_busy_timeout=1000&_synchronous=FULL&_cache_size=-32768"}
	return sql.Open("sqlite3", source.String())
}

func (t *target) open(ctx context.Context, options string, work func(session) error) error {
	db, err := t.connect(options)
	if err != nil {
		return err
	}
	defer db.Close()
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // After a commit it has nothing to do, and closing rolls back in any case.
	if err := work(session{ctx: ctx, tx: tx, table: t.table}); err != nil {
		return err
	}
	return tx.Commit()
}

// session is one transaction on a target.
type session struct {
	ctx   context.Context
	tx    *sql.Tx
	table string
}

// name is the target as SQL spells it.
func (s session) name() string { return "main." + positions.Quote(s.table) }

func (s session) exec(statements ...string) error {
	for _, statement := range statements {
		if _, err := s.tx.ExecContext(s.ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

func (s session) query(statement, argument string, into ...any) (bool, error) {
	err := s.tx.QueryRowContext(s.ctx, statement, argument).Scan(into...)
	if errors.Is(err, sql.ErrNoRows) {
		return false, nil
	}
	return err == nil, err
}

// pairs returns the two text columns of a query about the target, whose name is its parameter.
func (s session) pairs(query string) (found [][2]string, err error) {
	rows, err := s.tx.QueryContext(s.ctx, query, s.table)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var pair [2]string
		if err := rows.Scan(&pair[0], &pair[1]); err != nil {
			return nil, err
		}
		found = append(found, pair)
	}
	return found, rows.Err()
}

// fold gives the form under which SQLite compares names: it ignores the case of ASCII letters alone.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, name)
}

func (s session) inspect() (row *positions.Row, shape positions.Shape, err error) {
	found, err := s.query("SELECT 1 FROM sqlite_schema WHERE name = $1", positions.Table, new(int))
	if found {
		row, err = positions.Read(s.query, positions.Table, fold(s.table))
	}
	if err == nil {
		shape, err = s.shape()
	}
	return row, shape, err
}

// shape takes the random name of Atlas's index as the table's identity, since a table has no lasting number.
func (s session) shape() (shape positions.Shape, err error) {
	columns, err := s.pairs("SELECT name, type FROM pragma_table_info($1, 'main')")
	if err != nil || len(columns) == 0 {
		return shape, err
	}
	shape.Columns = map[string]string{}
	for _, column := range columns {
		shape.Columns[fold(column[0])] = affinity(column[1])
	}
	if _, err := s.query("SELECT name FROM pragma_index_list($1, 'main') WHERE name GLOB '"+positions.IndexPrefix+"*'", s.table, &shape.Identity); err != nil {
		return shape, err
	}
	err = s.tx.QueryRowContext(s.ctx, "SELECT EXISTS (SELECT 1 FROM "+s.name()+")").Scan(&shape.HasRows)
	return shape, err
}
