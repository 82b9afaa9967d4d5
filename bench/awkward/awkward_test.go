package awkward

import (
	"cmp"
	"context"
	"database/sql"
	"flag"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/run/operate"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/internal/testkit/testenv"
	"github.com/atlas/atlas/pipeline"
)

var scale = flag.Float64("scale", 1, "multiply the benchmarks' rows by this")

// trial is one shape on its way through the rounds.
type trial struct {
	*harness.Lake
	shape
	tb     testing.TB
	rows   int
	memory string
	// oracle is plain DuckDB, with no bound on its memory.
	oracle *sql.DB
}

func newTrial(tb testing.TB, s shape, rows int, memory string, pipelines ...pipeline.Pipeline) trial {
	oracle, err := sql.Open("duckdb", "?autoinstall_known_extensions=false&temp_directory="+url.QueryEscape(tb.TempDir()))
	require.NoError(tb, err)
	tb.Cleanup(func() { oracle.Close() })
	return trial{Lake: harness.New(tb, pipelines...), shape: s, tb: tb, rows: rows, memory: memory, oracle: oracle}
}

// run delivers a round, and runs both pipelines on it.
func (t trial) run(r round) {
	path := sqltext.Text(filepath.Join(t.Source, "rows.parquet"))
	// Small row groups, as a provider of such rows would have to write.
	_, err := t.oracle.Exec(fmt.Sprintf("COPY (%s) TO %s (ROW_GROUP_SIZE %d); CREATE OR REPLACE VIEW delivered AS FROM read_parquet(%[2]s)",
		t.query(t.rows, r), path, min(max(t.large/100, 2048), 100_000)))
	require.NoError(t.tb, err)
	started := time.Now()
	var blocks []string
	for _, p := range t.Pipelines {
		outcome := t.Must(schedule.Options{Memory: t.memory, Batch: r.overwrites && p.Name == upstream.Name}, p.Name)
		for _, b := range outcome.Runs[0].Blocks {
			blocks = append(blocks, fmt.Sprintf("%s %s %.0fs", b.Block, b.Strategy, b.Seconds))
			blocks = append(blocks, b.Notes...)
			if r.name == "change" {
				require.NotContains(t.tb, []string{"reconcile", "replace", "overwrite"}, b.Strategy, "%s: %s", b.Block, b.Reason)
			}
		}
	}
	if b, ok := t.tb.(*testing.B); ok {
		b.ReportMetric(time.Since(started).Seconds(), r.name+"-s")
	}
	t.tb.Logf("%s: %s", r.name, strings.Join(blocks, ", "))
}

// digest is the number of a query's rows, and the sum of their hashes.
func digest(query string) string {
	return "SELECT concat(count(*), ' rows, ', sum(hash(*COLUMNS(*)))) FROM (" + query + ")"
}

// requireRows compares a selection of a table's rows, which are called stored, with the oracle's query.
func (t trial) requireRows(table, selection, query string) {
	var want string
	require.NoError(t.tb, t.oracle.QueryRow(digest(query)).Scan(&want))
	t.WithTable(table, func(ctx context.Context, stored harness.Table) error {
		rows, err := stored.Rows(ctx, stored.Latest)
		if err != nil {
			return err
		}
		found, err := harness.Lines(ctx, stored.Workspace.Session, digest("WITH stored AS ("+rows+") "+selection))
		if err == nil {
			require.Equal(t.tb, []string{want}, found, table)
		}
		return err
	})
}

// requireHistory checks the states that held after each round so far, which is the version of that number.
func (t trial) requireHistory(last int) {
	for version, r := range rounds[:last+1] {
		held := fmt.Sprintf("_from_version <= %[1]d AND coalesce(_to_version > %[1]d, TRUE)", version)
		t.requireRows("past", "SELECT id, n FROM stored WHERE "+held, "SELECT id, n FROM ("+t.query(t.rows, r)+")")
	}
	t.requireRows("past", "SELECT * EXCLUDE (_valid_from, _valid_to, _from_version, _to_version) FROM stored WHERE _valid_to IS NULL", expected["raw"])
}

func throughEveryBlock(tb testing.TB, s shape, rows int, memory string) {
	received := &receiver{values: make([]int32, rows)}
	t := newTrial(tb, s, rows, memory, upstream, downstream(received))
	for i, r := range rounds {
		t.run(r)
		for table, query := range expected {
			t.requireRows(table, "FROM stored", query)
		}
		t.requireHistory(i)
		var want, got int64
		require.NoError(tb, t.oracle.QueryRow("SELECT CAST(sum(n + 1) AS BIGINT) FROM delivered").Scan(&want))
		for _, n := range received.values {
			got += int64(n)
		}
		require.Equal(tb, want, got)
	}
	o := schedule.Options{Memory: memory}
	require.NoError(tb, t.With(o, func(r *run.Runner) error {
		found, err := operate.Sidecars(tb.Context(), r, nil, o)
		return cmp.Or(err, found.Error.Err())
	}))
}

func TestShapesGoThroughEveryBlock(t *testing.T) {
	testenv.Slow(t)
	for _, s := range shapes {
		t.Run(s.name, func(t *testing.T) { throughEveryBlock(t, s, s.small, "1GB") })
	}
}

func BenchmarkShapes(b *testing.B) {
	for _, s := range shapes {
		b.Run(s.name, func(b *testing.B) { throughEveryBlock(b, s, int(*scale*float64(s.large)), "1GB") })
	}
}

func BenchmarkHistory(b *testing.B) {
	s := shape{large: 100_000_000, group: "id // 10"}
	t := newTrial(b, s, int(*scale*float64(s.large)), "2GB", upstream, pipeline.Pipeline{Name: "history", Blocks: []pipeline.Block{history}})
	t.run(rounds[0])
	t.run(rounds[1])
	t.requireHistory(1)
}
