package quality

import (
	"cmp"
	"database/sql"
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/sink"
	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/run/operate"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/pipeline"
)

func copying(from, into string) blocks.Transform {
	return blocks.Transform{SQL: "SELECT * FROM " + from, Into: pipeline.Table{Name: into, Key: []string{"id"}}}
}

func asJSON[T any](t *testing.T, value T, err error) string {
	t.Helper()
	require.NoError(t, err)
	text, err := json.Marshal(value)
	require.NoError(t, err)
	return string(text)
}

// said returns what run, plan, verify and doctor print as JSON.
func said(t *testing.T, l *harness.Lake) map[string]string {
	t.Helper()
	o := l.Options(schedule.Options{})
	texts := map[string]string{"run": asJSON(t, l.Run().Summary, nil)}
	require.NoError(t, l.With(o, func(r *run.Runner) error {
		plan, err := operate.Plan(t.Context(), r, nil, o, false)
		texts["plan"] = asJSON(t, plan, err)
		verification, err := operate.Verify(t.Context(), r, nil, o, 0)
		texts["verify"] = asJSON(t, verification, err)
		diagnosis, err := operate.Doctor(t.Context(), r, nil, o)
		texts["doctor"] = asJSON(t, diagnosis, err)
		return nil
	}))
	return texts
}

func TestEveryCommandWarnsOfATableThatNothingWritesAnyLonger(t *testing.T) {
	t.Parallel()
	const warning = "nothing writes old any longer"
	l := harness.Of(t, copying("raw", "old"), copying("old", "reader"))
	put(l, "(1, 1)")
	for command, text := range said(t, l) {
		require.NotContains(t, text, "nothing writes", command)
	}
	l.Use(copying("raw", "renamed"), copying("old", "reader"))
	for command, text := range said(t, l) {
		require.Contains(t, text, warning, command)
	}
	l.Put(pipeline.Table{Name: "old", Key: []string{"id"}}, "SELECT * FROM this UNION ALL SELECT 2, 2")
	require.Empty(t, l.Run().Block("reader").Notes, "another tool writes it now")
}

func TestAnotherBinarysTableIsAnOrphanOnceItsRunsStopWritingIt(t *testing.T) {
	t.Parallel()
	writer := harness.Of(t, copying("raw", "old"))
	put(writer, "(1, 1)")
	writer.Run()
	reader := *writer
	reader.Pipelines = []pipeline.Pipeline{{Name: "other", Blocks: []pipeline.Block{copying("old", "reader")}}}
	require.Empty(t, reader.Run().Block("reader").Notes)
	writer.Use(copying("raw", "renamed"))
	writer.Run()
	require.Contains(t, strings.Join(reader.Run().Block("reader").Notes, "\n"), "nothing writes old any longer")
}

func TestPlanNamesQueriesThatDependOnTies(t *testing.T) {
	t.Parallel()
	l := harness.New(t)
	put(l, "(1, 1), (2, 1)")
	for query, part := range map[string]string{
		"SELECT * FROM raw QUALIFY row_number() OVER (PARTITION BY n ORDER BY n) = 1":                     "row_number()",
		"WITH RECURSIVE c AS (SELECT arg_max(id, n) AS id FROM raw UNION SELECT id FROM c) FROM c":        "arg_max()",
		"SELECT DISTINCT ON (n) id FROM raw":                                                              "DISTINCT ON",
		"SELECT id FROM raw WHERE id IN (SELECT id FROM raw ORDER BY n LIMIT 1)":                          "LIMIT",
		"SELECT id, sum(n) OVER (ORDER BY n ROWS UNBOUNDED PRECEDING) AS s FROM raw":                      "sum() over a frame of ROWS",
		"SELECT a.id, b.id AS other FROM raw AS a ASOF JOIN raw AS b ON a.n >= b.n":                       "ASOF JOIN",
		"SELECT id, rank() OVER (ORDER BY n) AS r, sum(n / 3) OVER (PARTITION BY n) AS s FROM raw":        "",
		"SELECT n, max(id) AS id, count(DISTINCT id) AS ids FROM (SELECT DISTINCT * FROM raw) GROUP BY n": "",
	} {
		l.Use(blocks.Transform{SQL: query, Into: pipeline.Table{Name: "out"}})
		require.NoError(t, l.With(schedule.Options{}, func(r *run.Runner) error {
			plan, err := operate.Plan(t.Context(), r, nil, schedule.Options{}, false)
			if text := asJSON(t, plan, cmp.Or(err, plan.Err())); part == "" {
				require.NotContains(t, text, "ties", query)
			} else {
				require.Contains(t, text, "its rows depend on ties in "+part+":", query)
			}
			return nil
		}))
	}
}

// filtering keeps the rows whose n is 1, and replicates them.
func filtering(t *testing.T) (*harness.Lake, blocks.Transform, blocks.Replicate) {
	filter := blocks.Transform{SQL: "SELECT * FROM raw WHERE n = 1", Into: pipeline.Table{Name: good, Key: []string{"id"}}}
	replica := blocks.Replicate{From: good, To: sink.Database{Table: good}}
	l := harness.Of(t, filter, replica)
	put(l, "(1, 1), (2, 1), (3, 1), (4, 1)")
	l.Run()
	return l, filter, replica
}

func TestEmptyingATableOrAReplicaIsNotSilent(t *testing.T) {
	inBothModes(t, func(t *testing.T, o schedule.Options) {
		l, _, _ := filtering(t)
		put(l, "(1, 1), (2, 1), (5, 1), (6, 1), (7, 2)")
		for _, block := range l.Must(o).Runs[0].Blocks {
			require.Empty(t, block.Notes, "other rows have come for those that went")
		}
		put(l, "(1, 2), (2, 2), (5, 2), (6, 2)")
		outcome := l.Must(o)
		require.Equal(t, []string{"warning: table good went from 4 rows to 0: set the block's MaxLoss to refuse such a change"}, outcome.Block(good).Notes)
		require.Contains(t, strings.Join(outcome.Block("database:good").Notes, "\n"), "warning: database:good went from 4 rows to 0")
		for _, block := range l.Must(o).Runs[0].Blocks {
			require.Empty(t, block.Notes, "it was empty already")
		}
	})
}

func TestRowsThatAtlasDidNotLoadAreNotLostInSilence(t *testing.T) {
	const theirs = "CREATE TABLE copy (id INTEGER, n INTEGER); INSERT INTO copy VALUES (1, 1), (2, 1), (3, 1), (4, 1), (5, 1)"
	inBothModes(t, func(t *testing.T, o schedule.Options) {
		replica := blocks.Replicate{From: raw.Name, To: sink.Database{Table: "copy"}}
		l := harness.Of(t, replica)
		path := filepath.Join(t.TempDir(), "replica.sqlite")
		l.Env["ATLAS_REPLICA_URL"] = "sqlite:" + path
		db, err := sql.Open("sqlite3", path)
		require.NoError(t, err)
		defer db.Close()
		recreate := func() {
			_, err := db.Exec("DROP TABLE IF EXISTS copy; " + theirs)
			require.NoError(t, err)
		}
		notes := func() string { return strings.Join(l.Must(o).Block("database:copy").Notes, "\n") }

		recreate()
		l.Put(raw, "SELECT 1 AS id, 1 AS n WHERE false")
		require.Contains(t, notes(), "warning: database:copy went from 5 rows to 0")
		recreate()
		put(l, "(1, 1), (2, 1)")
		require.Contains(t, notes(), "warning: database:copy went from 5 rows to 2")
		recreate()
		put(l, "(1, 1), (2, 1), (3, 1)")
		require.Empty(t, notes())

		recreate()
		replica.MaxLoss = 0.25
		l.Use(replica)
		_, err = l.Try(o)
		requireFault(t, err, fault.Rejected, "would remove 2 of its 5 rows", "--allow-shrink raw")
	})
}

func TestAFailedBlockClaimsNothing(t *testing.T) {
	t.Parallel()
	l := harness.Of(t, copying("raw", "out"))
	put(l, "(1, 1), (2, 2)")
	l.Run()
	l.Use(blocks.Transform{SQL: "SELECT 1 AS id FROM raw", Into: pipeline.Table{Name: "out", Key: []string{"id"}}})
	outcome, err := l.Try(schedule.Options{})
	requireFault(t, err, fault.Rejected, "duplicate key")
	require.Empty(t, outcome.Block("out").Notes)
	l.Use(blocks.Transform{SQL: "SELECT id FROM raw", Into: pipeline.Table{Name: "out", Key: []string{"id"}}})
	require.Equal(t, []string{`out was rebuilt: the column "n" is gone`}, l.Run().Block("out").Notes)
}
