package quality

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/check"
	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/block/report"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/run/operate"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/pipeline"
)

func inspect(t *testing.T, l *harness.Lake, names ...string) (found operate.SidecarRun) {
	t.Helper()
	require.NoError(t, l.With(schedule.Options{}, func(r *run.Runner) (err error) {
		found, err = operate.Sidecars(t.Context(), r, names, schedule.Options{})
		return err
	}))
	return found
}

func outcomes(s operate.SidecarReport) map[string]report.Outcome {
	byName := map[string]report.Outcome{}
	for _, c := range s.Checks {
		byName[c.Name] = c.Outcome
	}
	return byName
}

func TestSidecarChecks(t *testing.T) {
	t.Parallel()
	const day = 24 * time.Hour
	var checks []check.Check
	want := map[string]report.Outcome{}
	for outcome, some := range map[report.Outcome][]check.Check{
		report.Passed: {
			check.MinRows(4), check.RowCount(4, 4), check.Fresh(time.Hour), check.FreshBy("day", 4*day), check.FreshBy("at", 3*time.Hour),
			check.HasColumn("N", "INTEGER"), check.HasColumn("day", ""), check.OnlyColumns("id", "n", "day", "at", "never", "spare"), check.Unique("id"),
		},
		report.Flagged: {check.MinRows(9).Warn(), positive.Warn(), positive.FailAbove(0.25)},
		report.Failed: {
			check.MinRows(5), check.RowCount(0, 3), check.FreshBy("day", day), check.FreshBy("at", time.Hour), check.FreshBy("never", day),
			check.FreshBy("n", day), check.FreshBy("gone", day), check.HasColumn("n", "BIGINT"), check.HasColumn("gone", ""),
			check.OnlyColumns("id"), positive, positive.FailAbove(0.24), notSeven,
		},
	} {
		for i, c := range some {
			name := fmt.Sprint(outcome, " ", i)
			checks, want[name] = append(checks, c.Named(name)), outcome
		}
	}
	l := harness.Of(t, blocks.Sidecar{From: raw.Name, Checks: checks})
	l.Put(raw, `SELECT *, current_date - 2 AS day, now() - INTERVAL 2 HOUR AS "at", CAST(NULL AS TIMESTAMP) AS never
		FROM (VALUES (1, 0), (2, 1), (3, 2), (4, 7)) AS t(id, n)`)
	found := inspect(t, l)
	require.Equal(t, want, outcomes(found.Sidecars[0]))
	requireFault(t, found.Error.Err(), fault.Rejected, "table raw fails", "failed 3")
}

func TestSidecarIsOutsideTheRuns(t *testing.T) {
	t.Parallel()
	watch := func(table string) blocks.Sidecar {
		return blocks.Sidecar{From: table, Checks: []check.Check{check.MinRows(2), positive.Warn()}}
	}
	l := harness.New(t,
		pipeline.Pipeline{Name: "load", Blocks: []pipeline.Block{gate(positive), watch(good)}},
		pipeline.Pipeline{Name: "watch", Blocks: []pipeline.Block{watch("far")}, Tables: []pipeline.Table{{Name: "far", URI: t.TempDir()}}})
	put(l, "(1, 1), (2, 2)")
	outcome := l.Run()
	require.Len(t, outcome.Runs, 1)
	require.Len(t, outcome.Runs[0].Blocks, 1)
	require.Equal(t, map[string]string{"raw": "0"}, l.Bookmarks("load"))

	found := inspect(t, l)
	requireFault(t, found.Error.Err(), fault.Usage, "unknown table far")
	require.Equal(t, report.Passed, found.Sidecars[0].Outcome, "one sidecar does not stop another")

	l.Put(pipeline.Table{Name: "far"}, "SELECT unnest([0, 1]) AS n")
	before := l.Files("")
	for range 2 {
		found = inspect(t, l, "watch")
		require.Nil(t, found.Error)
		require.Equal(t, report.Flagged, found.Sidecars[0].Outcome)
		require.EqualValues(t, 2, found.Sidecars[0].Rows)
	}
	for name, content := range l.Files("") {
		if before[name] != content {
			require.True(t, strings.HasPrefix(name, "pipelines/watch/reports/far/"), name)
		}
	}
}

// A run that moves only a position writes a commit, which must not make a stale table look fresh.
func TestFreshnessCountsOnlyChangedRows(t *testing.T) {
	t.Parallel()
	l := harness.Of(t, gate(positive), blocks.Sidecar{From: good, Checks: []check.Check{check.Fresh(26 * time.Hour)}})
	put(l, "(1, 1)")
	l.Run()
	long := time.Now().Add(-27 * time.Hour)
	require.NoError(t, os.Chtimes(filepath.Join(l.URI, "tables/good/_delta_log/00000000000000000000.json"), long, long))
	put(l, "(1, 1), (2, 0)")
	l.Run()
	require.EqualValues(t, 1, l.Version(good))
	require.Equal(t, map[string]report.Outcome{"changed within 26h": report.Failed}, outcomes(inspect(t, l).Sidecars[0]))
	put(l, "(1, 2)")
	l.Run()
	require.Nil(t, inspect(t, l).Error)
}

func TestMissingColumnFailsItsSchemaCheck(t *testing.T) {
	t.Parallel()
	l := harness.Of(t, blocks.Sidecar{From: raw.Name, Checks: []check.Check{check.HasColumn("gone", ""), check.NotNull("gone")}})
	put(l, "(1, 1)")
	found := inspect(t, l)
	requireFault(t, found.Error.Err(), fault.Rejected, `fails "gone exists"`, "could not be checked")
	require.Equal(t, report.Failed, reportAt(t, l, found.Sidecars[0].Path).Outcome)
}
