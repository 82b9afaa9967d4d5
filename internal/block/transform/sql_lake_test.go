package transform_test

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/table"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/pipeline"
)

// firstClock is the time of a test's first run.
var firstClock = time.Date(2024, 3, 10, 6, 0, 0, 0, time.UTC)

// openLake is a lake with one runner for many calls, which saves starting DuckDB for each.
type openLake struct {
	tb     testing.TB
	runner *run.Runner
	ws     *table.Workspace
}

func withOpenLake(tb testing.TB, l *harness.Lake, options schedule.Options, work func(openLake)) {
	tb.Helper()
	require.NoError(tb, l.With(options, func(r *run.Runner) error {
		return r.InWorkspace(tb.Context(), func(ws *table.Workspace) error {
			work(openLake{tb: tb, runner: r, ws: ws})
			return nil
		})
	}))
}

// in returns the same lake for a subtest.
func (l openLake) in(tb testing.TB) openLake {
	l.tb = tb
	return l
}

// step runs one block, as part of a run that started at the given time.
func (l openLake) step(name, block string, options schedule.Options, started time.Time) schedule.Result {
	l.tb.Helper()
	response, err := l.runner.Execute(l.tb.Context(), schedule.Request{
		Step: schedule.Block, Pipeline: name, Block: block, Options: options,
		Run: &schedule.Run{Header: schedule.Header{ID: lake.NewRunID(started), Pipeline: name, Started: started}},
	})
	require.NoError(l.tb, errors.Join(err, response.Error.Err()))
	require.NotContains(l.tb, response.Result.Reason, "failed")
	for _, engine := range options.Engines {
		require.Equal(l.tb, engine, cmp.Or(response.Result.Engine, schedule.DuckDB))
	}
	return *response.Result
}

func (l openLake) table(name string) harness.Table {
	l.tb.Helper()
	log, err := l.runner.Lake.Table(l.tb.Context(), name)
	require.NoError(l.tb, err)
	latest, err := log.Latest(l.tb.Context())
	if !errors.Is(err, delta.ErrNoTable) {
		require.NoError(l.tb, err)
	}
	return harness.Table{Table: l.ws.Open(name, log), Workspace: l.ws, Latest: latest}
}

func (l openLake) lines(query string) []string {
	l.tb.Helper()
	lines, err := harness.Lines(l.tb.Context(), l.ws.Session, query)
	require.NoError(l.tb, err)
	return lines
}

func (l openLake) stored(name string) []string {
	l.tb.Helper()
	t := l.table(name)
	require.NotNil(l.tb, t.Latest, "there is no table %s", name)
	rows, err := t.Rows(l.tb.Context(), t.Latest)
	require.NoError(l.tb, err)
	return l.lines(rows)
}

// incremental reports whether a run derived its change.
func incremental(result schedule.Result) bool {
	switch result.Strategy {
	case "rows", "join", "totals", "keys", "top":
		return true
	default:
		return false
	}
}

// copyFrom makes tables of the lake equal to the oracle's tables of the same names.
func (l openLake) copyFrom(o oracle, tables ...pipeline.Table) {
	l.tb.Helper()
	file := sqltext.Text(filepath.Join(l.tb.TempDir(), "rows.parquet"))
	for _, decl := range tables {
		o.exec(fmt.Sprintf("COPY %s TO %s", decl.Name, file))
		require.NoError(l.tb, l.table(decl.Name).Put(l.tb.Context(), decl, "SELECT * FROM read_parquet("+file+")", false))
	}
}
