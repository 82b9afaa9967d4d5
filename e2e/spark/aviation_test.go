package spark_test

import (
	"database/sql"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/engine/spark/sparktest"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/internal/testkit/testenv"
	"github.com/atlas/atlas/modules/aviation"
)

var aviationTables = []string{
	"bronze.runways", "bronze.frequencies", "bronze.navaids", "bronze.countries", "bronze.regions",
	"silver.runways", "silver.runways_quarantine", "gold.airfields", "gold.navaids",
}

// aviationDeliveries returns the sample and an edit of it, or in full the last real deliveries.
func aviationDeliveries(t *testing.T) []string {
	t.Helper()
	if full {
		dirs, err := filepath.Glob(filepath.Join(testenv.Shared(t, "ourairports"), "20*"))
		require.NoError(t, err)
		return dirs[len(dirs)-3:]
	}
	dirs := []string{t.TempDir(), t.TempDir()}
	for _, dir := range dirs {
		require.NoError(t, os.CopyFS(dir, aviation.Pipeline.Sample))
	}
	path := filepath.Join(dirs[1], "runways.csv")
	runways, err := os.ReadFile(path)
	require.NoError(t, err)
	lines := strings.SplitAfter(strings.Replace(string(runways), "XA01,9800", "XA01,9900", 1), "\n")
	lines[2] = "99" + strings.Replace(lines[2], "XA01", "XZ99", 1)
	require.NoError(t, os.WriteFile(path, []byte(strings.Join(lines, "")), 0o666))
	return dirs
}

func replicated(t *testing.T, l *harness.Lake) (rows string) {
	t.Helper()
	db, err := sql.Open("sqlite3", filepath.Join(l.URI, "replica.sqlite"))
	require.NoError(t, err)
	defer db.Close()
	require.NoError(t, db.QueryRow(`SELECT group_concat(r, char(10) ORDER BY r) FROM (
		SELECT json_array(airport_ident, runways, longest_ft, frequencies) AS r FROM airfields UNION ALL
		SELECT json_array(id, ident, name, type, country, latitude_deg, longitude_deg) FROM navaids)`).Scan(&rows))
	return rows
}

func TestAviationGivesTheSameTablesOnBothEngines(t *testing.T) {
	address := sparktest.Address(t)
	duck := harness.New(t, aviation.Pipeline)
	spark := duck.Twin()
	run := func(o schedule.Options, engine string) {
		t.Helper()
		want := duck.Must(o)
		o.Engines = []string{engine}
		for _, got := range spark.Must(o).Runs[0].Blocks {
			w := want.Block(got.Block)
			assert.Equal(t, w.Strategy, got.Strategy, "%s: %s", got.Block, got.Reason)
			assert.Equal(t, w.Counts, got.Counts, got.Block)
			assert.Equal(t, strings.TrimPrefix(engine, schedule.DuckDB), got.Engine)
			assert.NotContains(t, strings.Join(got.Notes, " "), "read by Atlas", got.Block)
		}
		if want.Block("bronze.runways").Strategy != "unchanged" {
			sameTables(t, duck, spark, aviationTables...)
		}
		assert.Equal(t, replicated(t, duck), replicated(t, spark))
		assert.Equal(t, duck.Bookmarks("aviation"), spark.Bookmarks("aviation"))
	}
	dirs := aviationDeliveries(t)
	for i, dir := range dirs {
		duck.Source, spark.Source = dir, dir
		run(schedule.Options{Batch: i == 0}, address)
	}
	// Each engine finds nothing to do in what the other has left, and DuckDB goes on from Spark's tables.
	run(schedule.Options{}, schedule.DuckDB)
	duck.Source, spark.Source = dirs[0], dirs[0]
	run(schedule.Options{}, schedule.DuckDB)
	run(schedule.Options{}, address)
	assert.Empty(t, spark.Files("scratch/"))
}
