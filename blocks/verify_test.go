package blocks_test

import (
	"database/sql"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/sink"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/run/operate"
	"github.com/atlas/atlas/internal/table"
	"github.com/atlas/atlas/internal/testkit/harness"
)

func TestVerifyComparesWithTheVersionsThatWereRead(t *testing.T) {
	l := harness.Of(t,
		blocks.Transform{SQL: "SELECT id, n / 3 AS third, [{'x': n / 7}] AS nested FROM sales", Into: byID("out")},
		blocks.Replicate{From: "out", To: sink.Database{Table: "out"}})
	l.Put(byID("sales"), salesBefore)
	assert.Equal(t, map[string]step.Verdict{"out": step.Unverified, "database:out": step.Unverified}, verdicts(t, l))
	l.Run()

	// Neither a pending change nor rounding is a difference.
	l.Put(byID("sales"), salesAfter)
	l.Put(byID("out"), "SELECT id, third * (1 + 1e-13) AS third, [{'x': nested[1].x + 1e-13}] AS nested FROM this")
	before := l.Files("")
	assert.Equal(t, map[string]step.Verdict{"out": step.Equal, "database:out": step.Equal}, verdicts(t, l))
	assert.Equal(t, before, l.Files(""))

	l.Put(byID("out"), "SELECT id, third, CASE WHEN id = 2 THEN [{'x': 0.5}] ELSE nested END AS nested FROM this WHERE id <> 3")
	db, err := sql.Open("sqlite3", filepath.Join(l.URI, "replica.sqlite"))
	require.NoError(t, err)
	defer db.Close()
	_, err = db.Exec("UPDATE out SET third = 0 WHERE id = 1")
	require.NoError(t, err)
	require.NoError(t, l.With(schedule.Options{}, func(r *run.Runner) error {
		v, err := operate.Verify(t.Context(), r, nil, schedule.Options{}, table.DefaultTolerance)
		require.NoError(t, err)
		table, replica := v.Findings[0], v.Findings[1]
		assert.Equal(t, [4]int64{2, 1, 1, 1}, [4]int64{table.Missing, table.Extra, replica.Missing, replica.Extra})
		assert.Equal(t, "2", *table.ExtraRows[0][0])
		assert.Equal(t, "0.0", *replica.ExtraRows[0][1])
		assert.ErrorContains(t, v.Err(), "2 of 2")
		return nil
	}))
}

func TestPlanChecksSQLAndShowsWhatIsPending(t *testing.T) {
	l := harness.Of(t, ingestCSV(),
		blocks.Transform{SQL: "SELECT id, n FROM raw WHERE NOT EXISTS (FROM banned WHERE banned.id > raw.id)", Into: byID("allowed")},
		blocks.Transform{SQL: "SELECT sum(nn) AS total FROM allowed", Into: byID("broken")})
	l.Deliver("a.csv", "id,n\n1,1\n")
	l.Put(byID("banned"), "SELECT 5 AS id")
	plan := func() (planned []operate.BlockPlan) {
		before := l.Files("")
		require.NoError(t, l.With(schedule.Options{}, func(r *run.Runner) error {
			p, err := operate.Plan(t.Context(), r, nil, l.Options(schedule.Options{}), false)
			planned = p.Pipelines[0].Blocks
			return err
		}))
		assert.Equal(t, before, l.Files(""))
		return planned
	}
	first := plan()
	assert.Equal(t, "first run", first[1].Reconciles)
	assert.Equal(t, "reconcile", first[1].Strategy)
	assert.Contains(t, first[1].Reason, "needs every row of banned")
	assert.Equal(t, map[string]string{"raw": "join"}, first[1].ByInput)
	assert.Contains(t, first[2].Error.Message, `"nn"`)

	l.Pipelines[0].Blocks = l.Pipelines[0].Blocks[:2]
	l.Run()
	l.Put(byID("banned"), "SELECT 6 AS id")
	l.Put(byID("banned"), "SELECT 7 AS id")
	l.Deliver("a.csv", "id,n\n1,2\n")
	second := plan()
	assert.True(t, second[0].NewDelivery)
	assert.Empty(t, second[1].Reconciles)
	assert.Equal(t, []operate.Pending{{Table: "banned", From: 1, To: 2}}, second[1].Pending)
}
