package blocks_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/pipeline"
)

// chainedLake has the chain head → middle → tail, declared backwards, and a pipeline that has nothing to do with it.
func chainedLake(t *testing.T) *harness.Lake {
	t.Helper()
	link := func(name, sql string) pipeline.Pipeline {
		return pipeline.Pipeline{Name: name, Blocks: []pipeline.Block{blocks.Transform{SQL: sql, Into: pipeline.Table{Name: name}}}}
	}
	head := pipeline.Pipeline{Name: "head", Blocks: []pipeline.Block{blocks.Ingest{From: source.CSV{Path: "n.csv"}, Into: pipeline.Table{Name: "head"}}}}
	l := harness.New(t, link("tail", "SELECT n + 1 AS n FROM middle"), link("middle", "SELECT n * 10 AS n FROM head"), head, link("apart", "SELECT 1 AS n"))
	l.Deliver("n.csv", "n\n1\n")
	require.Equal(t, []string{"head cdc", "middle cdc", "tail cdc", "apart cdc"}, modesRun(l.Run()))
	l.Deliver("n.csv", "n\n1\n2\n")
	return l
}

func modesRun(o harness.Outcome) (modes []string) {
	for _, run := range o.Runs {
		modes = append(modes, run.Pipeline+" "+run.Mode)
	}
	return modes
}

func overwrittenInJSON(t *testing.T, o harness.Outcome) string {
	t.Helper()
	text, err := json.Marshal(o.Summary)
	require.NoError(t, err)
	var fields map[string]json.RawMessage
	require.NoError(t, json.Unmarshal(text, &fields))
	return string(fields["overwritten"])
}

func TestDownstreamRunsEveryReaderAndNothingElse(t *testing.T) {
	l := chainedLake(t)
	require.Equal(t, []string{"head cdc"}, modesRun(l.Run("head")))
	require.Equal(t, []string{"11"}, l.Rows("tail"))

	outcome := l.Must(schedule.Options{Downstream: true}, "head")
	require.Equal(t, []string{"head cdc", "middle cdc", "tail cdc"}, modesRun(outcome))
	require.Equal(t, "[]", overwrittenInJSON(t, outcome))
	require.Equal(t, []string{"11", "21"}, l.Rows("tail"))
	require.Equal(t, []string{"middle cdc", "tail cdc"}, modesRun(l.Must(schedule.Options{Downstream: true}, "middle")))
}

func TestReadersOfABatchRunTakeOnlyItsRealChanges(t *testing.T) {
	l := chainedLake(t)
	outcome := l.Must(schedule.Options{Batch: true, Downstream: true}, "head")
	require.Equal(t, []string{"head batch", "middle cdc", "tail cdc"}, modesRun(outcome))
	require.Equal(t, `["head"]`, overwrittenInJSON(t, outcome))
	require.Equal(t, schedule.Counts{Inserted: 1}, outcome.Block("middle").Counts)
}

func TestBatchDownstreamReachesAsFarAsItIsDeclared(t *testing.T) {
	l := chainedLake(t)
	l.Pipelines[2].BatchDownstream = true
	require.Equal(t, []string{"head cdc"}, modesRun(l.Run("head")))
	outcome := l.Batch("head")
	require.Equal(t, []string{"head batch", "middle batch"}, modesRun(outcome))
	require.Equal(t, `["head","middle"]`, overwrittenInJSON(t, outcome))
	require.Equal(t, []string{"head batch", "middle batch", "tail cdc"}, modesRun(l.Must(schedule.Options{Batch: true, Downstream: true}, "head")))

	l.Pipelines[1].BatchDownstream = true
	require.Equal(t, []string{"head batch", "middle batch", "tail batch"}, modesRun(l.Batch("head")))
	require.Equal(t, []string{"11", "21"}, l.Rows("tail"))
}

func TestAFailureSkipsThePipelinesDownstream(t *testing.T) {
	l := chainedLake(t)
	l.Deliver("n.csv", "n\nmany\n")
	outcome, err := l.Try(schedule.Options{})
	require.ErrorContains(t, err, "many")
	var statuses []schedule.Status
	for _, run := range outcome.Runs {
		statuses = append(statuses, run.Status)
	}
	require.Equal(t, []schedule.Status{schedule.Failed, schedule.Skipped, schedule.Skipped, schedule.Succeeded}, statuses)
}
