package transform_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/run/operate"
	planner "github.com/atlas/atlas/internal/sql/incremental"
	"github.com/atlas/atlas/internal/table"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/pipeline"
)

func planOf(t *testing.T, l *harness.Lake) (plans operate.Plans) {
	require.NoError(t, l.With(schedule.Options{}, func(r *run.Runner) (err error) {
		plans, err = operate.Plan(t.Context(), r, nil, schedule.Options{}, false)
		return err
	}))
	return plans
}

func TestTheCheaperWayIsChosen(t *testing.T) {
	var sums []string
	for i := range 6 {
		sums = append(sums, fmt.Sprintf("SELECT sum(v) AS v FROM small GROUP BY id %% %d", i+2))
	}
	l := harness.Of(t,
		blocks.Transform{SQL: "SELECT id, v + 1 AS v FROM large", Into: pipeline.Table{Name: "simple"}},
		blocks.Transform{SQL: strings.Join(sums, " UNION ALL "), Into: pipeline.Table{Name: "involved"}})
	delete(l.Env, "ATLAS_DERIVE")
	put := func(changed int) harness.Outcome {
		for name, rows := range map[string]int{"large": 200_000, "small": 10} {
			l.Put(pipeline.Table{Name: name}, fmt.Sprintf("SELECT range AS id, (range < %[1]d)::INTEGER * %[1]d AS v FROM range(%d)", changed, rows))
		}
		return l.Run()
	}
	put(0)
	few := put(3)
	require.Equal(t, "rows", few.Block("simple").Strategy)
	require.Equal(t, "reconcile", few.Block("involved").Strategy)
	require.Contains(t, few.Block("involved").Reason, "estimated to be cheaper")
	require.EqualValues(t, 10, few.Block("involved").RowsRead, "the change was not even read")
	require.Contains(t, put(200_000).Block("simple").Reason, "estimated to be cheaper")

	l.Env["ATLAS_DERIVE"] = "always"
	require.Equal(t, "totals", put(200_001).Block("involved").Strategy)

	l.Env["ATLAS_DERIVE"] = "yes"
	l.Put(pipeline.Table{Name: "small"}, "SELECT 1::BIGINT AS id, 1 AS v")
	_, err := l.Try(schedule.Options{})
	require.ErrorContains(t, err, `ATLAS_DERIVE is "yes"`)
}

func TestABlockCanDemandToBeIncremental(t *testing.T) {
	block := blocks.Transform{SQL: "SELECT g, median(v) AS v FROM facts GROUP BY g", Into: pipeline.Table{Name: "middle"}}
	l := harness.Of(t, block)
	l.Put(pipeline.Table{Name: "facts"}, "SELECT 1 AS g, 2 AS v")
	l.Run()
	block.Incremental = true
	l.Use(block)
	require.NoError(t, planOf(t, l).Err())
	require.Equal(t, "unchanged", l.Run().Block("middle").Strategy, "the demand is no part of the definition")

	for query, why := range map[string]string{
		"SELECT median(v) AS v FROM facts":   "the aggregate without GROUP BY needs every row of facts",
		"SELECT v, random() AS r FROM facts": "the query calls random()",
		"SELECT v, now() AS at FROM facts":   "the query uses the clock other than as a bound",
	} {
		block.SQL = query
		l.Use(block)
		require.ErrorContains(t, planOf(t, l).Err(), "it must be incremental, but a change would reconcile: "+why)
		_, err := l.Try(schedule.Options{})
		require.ErrorContains(t, err, why)
		require.Equal(t, fault.Usage, fault.Of(err))
		require.Equal(t, []string{"1|2.0"}, l.Rows("middle"))
	}
}

func TestPlanShowsTheOperators(t *testing.T) {
	l := harness.Of(t, blocks.Transform{Into: pipeline.Table{Name: "best"},
		SQL: "SELECT name, sum(v) AS total FROM facts JOIN names USING (g) GROUP BY name ORDER BY total DESC LIMIT 3"})
	l.Put(pipeline.Table{Name: "facts"}, "SELECT 1 AS g, 2 AS v")
	l.Put(pipeline.Table{Name: "names"}, "SELECT 1 AS g, 'a' AS name")
	var lines []string
	var show func(o planner.Operator)
	show = func(o planner.Operator) {
		lines = append(lines, fmt.Sprintf("%s|%s|%s", o.Name, o.Strategy, o.State))
		for _, in := range o.Inputs {
			show(in)
		}
	}
	show(*planOf(t, l).Pipelines[0].Blocks[0].Operators)
	require.Equal(t, []string{
		"LIMIT 3|top|the first 103 rows", "aggregate by name|totals|totals of each group", "join|join|", "table facts||", "table names||",
	}, lines)
}

func TestTheClockIsAnInput(t *testing.T) {
	const query = "SELECT id FROM facts WHERE day >= current_date - 30"
	h := harness.Of(t, blocks.Transform{SQL: query, Into: pipeline.Table{Name: "recent"}})
	h.Put(pipeline.Table{Name: "facts", PartitionBy: []string{"day"}}, "SELECT range AS id, DATE '2024-03-10' - (range // 10)::INTEGER AS day FROM range(400)")
	withOpenLake(t, h, schedule.Options{}, func(l openLake) {
		at := func(later time.Duration) schedule.Result {
			return l.step(harness.Name, "recent", schedule.Options{}, firstClock.Add(later))
		}
		require.EqualValues(t, 310, at(0).Inserted)
		require.False(t, at(time.Hour).Outputs[0].Committed, "the date is the same")
		next := at(24 * time.Hour)
		require.Equal(t, "join", next.Strategy)
		require.Equal(t, schedule.Counts{Deleted: 10}, next.Counts)
		require.EqualValues(t, 20, next.RowsRead, "only the days between the two bounds are read")

		found, err := operate.Verify(t.Context(), l.runner, nil, schedule.Options{}, table.DefaultTolerance)
		require.NoError(t, err)
		require.Contains(t, fmt.Sprint(found), "equal", "it is verified at the time in its position")
		require.NoError(t, found.Err())
	})
}
