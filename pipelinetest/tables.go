package pipelinetest

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/sql/incremental"
	"github.com/atlas/atlas/internal/table"
	"github.com/atlas/atlas/pipeline"
)

// Put makes a table equal to a query's result, in one commit that holds the difference. The query is
// in DuckDB's dialect and may read any table, this one included. The key defaults to the one the table has or is declared with.
//
// If a block writes the table, Put stands in for it: that block no longer runs.
func (l *Lake) Put(name, query string, key ...string) {
	l.tb.Helper()
	decl := pipeline.Table{Name: name}
	for _, t := range l.declared() {
		if t.Name == name {
			decl.Key, decl.PartitionBy, decl.ClusterBy, decl.DeletionVectors = t.Key, t.PartitionBy, t.ClusterBy, t.DeletionVectors
		}
	}
	l.must(l.inWorkspace(func(ctx context.Context, r *run.Runner, ws *table.Workspace) error {
		rows, err := adopt(ctx, r, ws, query)
		if err != nil {
			return err
		}
		log, base, err := r.Lake.Latest(ctx, name)
		if err != nil {
			return err
		}
		if len(key) > 0 {
			decl.Key = key
		} else if base != nil {
			decl.Key = table.Key(base)
		}
		return ws.Open(name, log).Put(ctx, decl, base, rows, false)
	}))
	l.given = append(l.given, name)
}

// Rows returns the rows of a table, or of a SELECT over tables. Each is its values as text with "|" between them,
// NULL as NULL and a geometry as WKT. They are sorted as text.
func (l *Lake) Rows(tableOrQuery string) []string {
	l.tb.Helper()
	query := tableOrQuery
	if lake.CheckTableName(query) == nil {
		query = "SELECT * FROM " + sqltext.Table(query)
	}
	lines := []string{}
	l.must(l.inWorkspace(func(ctx context.Context, r *run.Runner, ws *table.Workspace) error {
		rows, err := adopt(ctx, r, ws, query)
		if err != nil {
			return err
		}
		return ws.Session.Query(ctx, rows, func(row []*string) error {
			lines = append(lines, strings.Join(sqltext.Map(row, spell), "|"))
			return nil
		})
	}))
	slices.Sort(lines)
	return lines
}

func spell(value *string) string {
	if value == nil {
		return "NULL"
	}
	return *value
}

// AssertEqualsBatch runs the named pipelines, or all, in batch on a copy of the lake, and fails the test for each
// of their tables whose rows then differ, by more than rounding, from the lake's. Call it after Run.
func (l *Lake) AssertEqualsBatch(pipelines ...string) {
	l.tb.Helper()
	twin := l.tb.TempDir()
	if err := os.CopyFS(twin, os.DirFS(l.lake())); err != nil {
		l.tb.Fatalf("AssertEqualsBatch needs a run before it: %v", err)
	}
	var differences []string
	l.must(l.with(twin, l.active(false), func(ctx context.Context, batch *run.Runner) error {
		chosen, err := batch.Graph.Select(pipelines)
		if err != nil {
			return err
		}
		if err := l.run(ctx, batch, Options{Pipelines: pipelines, Batch: true}); err != nil {
			return fmt.Errorf("the batch run failed: %w", err)
		}
		var names []string
		for _, p := range chosen {
			names = append(names, p.Writes()...)
		}
		slices.Sort(names)
		return l.inWorkspace(func(ctx context.Context, r *run.Runner, ws *table.Workspace) error {
			for _, name := range slices.Compact(names) {
				difference, err := compare(ctx, ws, batch.Lake, r.Lake, name)
				if err != nil {
					return err
				}
				if difference != "" {
					differences = append(differences, name+" differs from what a batch run gives: "+difference)
				}
			}
			return nil
		})
	}))
	for _, difference := range differences {
		l.tb.Errorf("%s", difference)
	}
}

// compare describes how a table differs between two lakes, or returns "".
func compare(ctx context.Context, ws *table.Workspace, batch, own *lake.Lake, name string) (string, error) {
	want, expected, err := read(ctx, batch, ws, name)
	if err != nil {
		return "", err
	}
	have, found, err := read(ctx, own, ws, name)
	if err != nil {
		return "", err
	}
	if !want.Schema.Equal(have.Schema) {
		return fmt.Sprintf("it has the columns %s, and not %s", have.Schema, want.Schema), nil
	}
	c, err := ws.Compare(ctx, want.Schema, expected, found, table.DefaultTolerance)
	if err != nil || c.Missing+c.Extra == 0 {
		return "", err
	}
	text := fmt.Sprintf("%d rows are missing and %d are extra", c.Missing, c.Extra)
	for _, row := range c.MissingRows {
		text += "\n\tmissing: " + engine.Show(c.Columns, row)
	}
	for _, row := range c.ExtraRows {
		text += "\n\textra:   " + engine.Show(c.Columns, row)
	}
	return text, nil
}

func (l *Lake) inWorkspace(work func(context.Context, *run.Runner, *table.Workspace) error) error {
	return l.with(l.lake(), l.active(true), func(ctx context.Context, r *run.Runner) error {
		return r.InWorkspace(ctx, func(ws *table.Workspace) error { return work(ctx, r, ws) })
	})
}

func read(ctx context.Context, from *lake.Lake, ws *table.Workspace, name string) (*delta.Snapshot, string, error) {
	log, snap, err := from.Latest(ctx, name)
	if err == nil && snap == nil {
		err = fmt.Errorf("table %s: %w at %s", name, delta.ErrNoTable, log.Store().URI())
	}
	if err != nil {
		return nil, "", err
	}
	rows, err := ws.Open(name, log).Rows(ctx, snap)
	return snap, rows, err
}

// adopt returns a statement over the lake's tables as a query that can be nested.
func adopt(ctx context.Context, r *run.Runner, ws *table.Workspace, statement string) (string, error) {
	query, err := incremental.Parse(ctx, r.Parser(), statement, nil)
	if err != nil {
		return "", fmt.Errorf("the query: %w", err)
	}
	for _, name := range query.Tables {
		snap, rows, err := read(ctx, r.Lake, ws, name)
		if err != nil {
			return "", err
		}
		if err := ws.Session.Define(ctx, name, engine.Exposed(ws.Session, snap.Schema, rows)); err != nil {
			return "", err
		}
	}
	return ws.Session.Adopt(ctx, statement)
}
