package deploy

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/protocol/launch"
	"github.com/atlas/atlas/internal/protocol/schedule"
)

func TestOnlyBlocksWithWorkGetAProcess(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	l, s := h.lake(t), h.session(t, true)
	l.Run()
	graph, err := s.Graph(t.Context())
	require.NoError(t, err)
	run := func() []string {
		h.titles()
		outcome := s.Run(t.Context(), nil, schedule.Options{})
		require.NoError(t, outcome.Err())
		var summary schedule.Summary
		require.NoError(t, json.Unmarshal([]byte(outcome.JSON), &summary))
		assert.Len(t, summary.Runs[0].Blocks, len(graph.Pipelines[0].Blocks))
		assert.Len(t, outcome.Tables, len(graph.Pipelines[0].Writes()))
		assert.Contains(t, l.Files("pipelines/aviation/runs/"), summary.Runs[0].ID+".json")
		return h.titles()
	}
	assert.Equal(t, []string{"probe aviation"}, run())

	l.Deliver("runways.csv", longerRunway(t))
	started := run()
	assert.Subset(t, started, []string{"ingest bronze.runways", "validate silver.runways", "transform gold.airfields", "replicate database:airfields", "finish aviation"})
	assert.NotContains(t, started, "ingest bronze.countries")
	assert.Contains(t, l.Rows("gold.airfields", "airport_ident", "longest_ft"), "XA01|9900")

	require.NoError(t, os.Remove(l.URI+"/"+lake.DefaultReplica))
	started = run()
	assert.Contains(t, started, "replicate database:airfields")
	assert.NotContains(t, started, "transform gold.airfields")
	assert.Equal(t, []string{"probe aviation"}, run())
	exit, err := s.Command(t.Context(), launch.Command{Line: launch.Line{"verify"}, Reach: launch.Everything})
	require.NoError(t, err)
	require.NoError(t, exit.Err())
}

func TestNothingIsWrittenWhereItWouldBeLost(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	h.lake(t).Run()
	for _, url := range []string{"sqlite:replica.db", "sqlite://" + t.TempDir() + "/replica.db"} {
		h.secrets["ATLAS_REPLICA_URL"] = url
		outcome := h.session(t, true).Run(t.Context(), nil, schedule.Options{Select: []string{"database:airfields"}})
		assert.Equal(t, 2, outcome.Code)
		assert.Contains(t, outcome.Text, "would be thrown away")
	}
	h.secrets["ATLAS_REPLICA_URL"] = "sqlite:replica.db"
	exit, err := h.session(t, true).Command(t.Context(), launch.Command{Line: launch.Line{"run"}, Reach: launch.Everything, Files: true})
	require.NoError(t, err)
	require.ErrorContains(t, exit.Err(), "would be thrown away")
	for _, line := range []launch.Line{{"sql", "--out=rows.csv", "SELECT 1"}, {"export", "lake", "copy"}, {"diff", "--html=page.html"}} {
		exit, err := h.session(t, true).Command(t.Context(), launch.Command{Line: line})
		require.NoError(t, err)
		assert.ErrorContains(t, exit.Err(), "use the function try-exec")
	}
}

func TestSampleIsRefusedOnALakeOfRealData(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	l := h.lake(t)
	l.Deliver("runways.csv", longerRunway(t))
	l.Run()
	s := h.session(t, false)
	for _, o := range []schedule.Options{{}, {Batch: true}, {DryRun: true}} {
		outcome := s.Run(t.Context(), nil, o)
		assert.Equal(t, 2, outcome.Code)
		assert.Contains(t, outcome.Text, "the lake cache://default has data from")
		assert.NotContains(t, outcome.Text, "allow-shrink")
	}
	require.NoError(t, os.RemoveAll(l.URI+"/pipelines/aviation/runs"))
	require.ErrorContains(t, s.Run(t.Context(), nil, schedule.Options{}).Err(), "has data from")
	// Without any document, the table itself says so.
	require.NoError(t, os.RemoveAll(l.URI+"/pipelines"))
	_, err := s.Block(t.Context(), launch.Ingest, "", "bronze.runways", "", schedule.Options{})
	require.ErrorContains(t, err, "holds a real delivery")
	assert.Contains(t, l.Rows("gold.airfields", "airport_ident", "longest_ft"), "XA01|9900")
}

func TestMessagesAreInTheCallersTerms(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	l := h.lake(t)
	l.Deliver("countries.csv", duplicateCountry(t))
	s, err := launch.New(launch.Config{Host: h, Root: h.root, SourceDir: true, SourceName: "data/in"})
	require.NoError(t, err)
	outcome := s.Run(t.Context(), nil, schedule.Options{Select: []string{"bronze.countries"}})
	assert.Equal(t, 3, outcome.Code)
	assert.Regexp(t, `(?s)lake +cache://default\n.*source +data/in\n.*dagger call .*replay .* --source data/in`, outcome.Text)
	assert.NotContains(t, outcome.Text+outcome.Markdown, h.root)
}

func TestWaitIsAnnounced(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	l := h.lake(t)
	request, err := json.Marshal(schedule.Request{Format: schedule.Format, Step: schedule.Begin, Pipeline: "aviation", Options: l.Options(schedule.Options{})})
	require.NoError(t, err)
	exit, err := h.Run(t.Context(), launch.Process{Args: []string{"step"}, Stdin: string(request), Trials: true})
	require.NoError(t, err)
	require.NoError(t, exit.Err())

	var said []string
	s, err := launch.New(launch.Config{Host: h, Root: h.root, SourceDir: true, Notify: func(message string) { said = append(said, message) }})
	require.NoError(t, err)
	outcome := s.Run(t.Context(), nil, schedule.Options{Wait: "10ms"})
	assert.Equal(t, 4, outcome.Code)
	assert.Regexp(t, `^pipeline aviation is busy .*: waiting up to 10ms$`, strings.Join(said, "\n"))
	assert.Contains(t, outcome.Text, "exec --args=lease,break,aviation")
}

// announcing is an executor whose pipeline a fails. It notes which pipelines each first step is told will follow.
type announcing map[string][]string

func (a announcing) Execute(_ context.Context, request schedule.Request) (schedule.Response, error) {
	if a[request.Pipeline] = request.Later; request.Pipeline == "a" {
		return schedule.Response{}, errors.New("broken")
	}
	return schedule.Response{Record: &schedule.Record{Status: schedule.Succeeded}}, nil
}

func TestProbeIsNotToldOfPipelinesThatAFailureHoldsUp(t *testing.T) {
	var graph schedule.Graph
	for _, p := range [][2]string{{"a"}, {"b"}, {"c", "a"}, {"d"}, {"e", "c"}} {
		node := schedule.Node{ID: p[0], Writes: p[:1], Reads: strings.Fields(p[1])}
		graph.Pipelines = append(graph.Pipelines, schedule.Pipeline{Name: p[0], Blocks: []schedule.Node{node}})
	}
	told := announcing{}
	_, err := schedule.Walk(t.Context(), graph, nil, schedule.Options{}, told, schedule.Silent{})
	require.NoError(t, err)
	assert.Equal(t, announcing{"a": {"b", "c", "d", "e"}, "b": {"d"}, "d": nil}, told)
}
