package harness

import (
	"context"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/internal/store/backend"
	"github.com/atlas/atlas/internal/table"
	"github.com/atlas/atlas/pipeline"
)

// Table is a table of the lake, open for the length of a call.
type Table struct {
	*table.Table
	Workspace *table.Workspace
	// Latest is nil if the table does not exist.
	Latest *delta.Snapshot
}

// WithTable calls work with a table, and requires it to succeed.
func (l *Lake) WithTable(name string, work func(ctx context.Context, t Table) error) {
	l.tb.Helper()
	ctx := l.tb.Context()
	require.NoError(l.tb, l.With(schedule.Options{}, func(r *run.Runner) error {
		log, latest, err := r.Lake.Latest(ctx, name)
		if err != nil {
			return err
		}
		return r.InWorkspace(ctx, func(ws *table.Workspace) error {
			return work(ctx, Table{Table: ws.Open(name, log), Workspace: ws, Latest: latest})
		})
	}))
}

// Lines returns a query's rows in sorted order, each as its values joined by "|", with NULL spelled out.
func Lines(ctx context.Context, session engine.Session, query string) ([]string, error) {
	lines := []string{}
	err := session.Query(ctx, query, func(row []*string) error {
		lines = append(lines, strings.Join(sqltext.Map(row, func(value *string) string {
			if value == nil {
				return "NULL"
			}
			return *value
		}), "|"))
		return nil
	})
	slices.Sort(lines)
	return lines, err
}

// Rows returns the Lines of a table that must exist: the given select-list items, or all columns.
func (l *Lake) Rows(name string, items ...string) (lines []string) {
	l.tb.Helper()
	l.WithTable(name, func(ctx context.Context, t Table) error {
		if t.Latest == nil {
			return delta.ErrNoTable
		}
		rows, err := t.Rows(ctx, t.Latest)
		if err != nil {
			return err
		}
		if len(items) > 0 {
			rows = "SELECT " + sqltext.List(items) + " FROM (" + rows + ") AS t"
		}
		lines, err = Lines(ctx, t.Workspace.Session, rows)
		return err
	})
	return lines
}

// Feed returns the Lines of a range of a table's change feed, each with its change type first.
func (l *Lake) Feed(name string, from, to int64) (lines []string) {
	l.tb.Helper()
	l.WithTable(name, func(ctx context.Context, t Table) error {
		feed, err := t.Feed(ctx, from, to)
		if err == nil {
			lines, err = Lines(ctx, t.Workspace.Session, sqltext.Project(feed.SQL, append([]string{table.ChangeType}, feed.Schema.Names()...)))
		}
		return err
	})
	return lines
}

// Snapshot returns a table's latest snapshot, or nil if it does not exist.
func (l *Lake) Snapshot(name string) (snap *delta.Snapshot) {
	l.tb.Helper()
	l.WithTable(name, func(_ context.Context, t Table) error {
		snap = t.Latest
		return nil
	})
	return snap
}

// Version returns a table's latest version, or -1 if it does not exist.
func (l *Lake) Version(name string) int64 {
	l.tb.Helper()
	if snap := l.Snapshot(name); snap != nil {
		return snap.Version
	}
	return -1
}

// Put makes a table equal to a query in one commit, as another tool would: it stores no position.
// The query can read the table's present rows as "this".
func (l *Lake) Put(decl pipeline.Table, query string) {
	l.tb.Helper()
	l.WithTable(decl.Name, func(ctx context.Context, t Table) error { return t.Put(ctx, decl, query, false) })
}

// Put is Lake.Put. With overwrite, it replaces every row instead of those that differ.
func (t Table) Put(ctx context.Context, decl pipeline.Table, query string, overwrite bool) error {
	session := t.Workspace.Session
	if t.Latest != nil {
		rows, err := t.Rows(ctx, t.Latest)
		if err == nil {
			err = session.Define(ctx, "this", rows)
		}
		if err != nil {
			return err
		}
	}
	return t.Table.Put(ctx, decl, t.Latest, query, overwrite)
}

// Store opens the lake's objects, bypassing Open.
func (l *Lake) Store() store.Store {
	l.tb.Helper()
	s, err := backend.Open(l.tb.Context(), l.URI)
	require.NoError(l.tb, err)
	return s
}

// Files returns the content of the lake's objects under a prefix, by the rest of their names.
func (l *Lake) Files(prefix string) map[string]string {
	l.tb.Helper()
	s := l.Store()
	listed, err := s.List(l.tb.Context(), store.Range{Prefix: prefix})
	require.NoError(l.tb, err)
	files := map[string]string{}
	for _, info := range listed {
		data, _, err := store.Read(l.tb.Context(), s, info.Name)
		require.NoError(l.tb, err)
		files[strings.TrimPrefix(info.Name, prefix)] = string(data)
	}
	return files
}

// Bookmarks returns the content of each file in a pipeline's bookmarks folder.
func (l *Lake) Bookmarks(pipeline string) map[string]string {
	l.tb.Helper()
	return l.Files("pipelines/" + pipeline + "/bookmarks/")
}

// Write creates or replaces an object of the lake.
func (l *Lake) Write(name, content string) {
	l.tb.Helper()
	s := l.Store()
	require.NoError(l.tb, s.Delete(l.tb.Context(), name, store.Current))
	_, err := store.Write(l.tb.Context(), s, name, []byte(content), store.Absent)
	require.NoError(l.tb, err)
}
