package deploy

import (
	"context"
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/protocol/launch"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/internal/testkit/testenv"
	"github.com/atlas/atlas/pipeline"
)

func TestStepsInSeparateProcessesMakeTheLakeOfOneRun(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	stepped := h.lake(t)
	whole := stepped.Twin()
	whole.URI = h.root + launch.VolumesDir + "/whole/lake"
	s := h.session(t, true)
	graph, err := s.Graph(t.Context())
	require.NoError(t, err)
	p := graph.Pipelines[0]

	for _, batch := range []bool{true, false} {
		h.started = nil
		outcome := s.Run(t.Context(), nil, schedule.Options{Batch: batch})
		require.NoError(t, outcome.Err())
		assert.Equal(t, batch, len(h.started) == len(p.Blocks)+2)
		assert.Equal(t, "finish aviation", h.started[len(h.started)-1].Title)

		args := launch.RunLine(schedule.Options{Batch: batch}).Text("lake", whole.URI).Text("source", whole.Source)
		exit, err := h.Run(t.Context(), launch.Process{Args: args, Trials: true})
		require.NoError(t, err)
		require.NoError(t, exit.Err())

		for _, table := range p.Writes() {
			assert.Equal(t, whole.Rows(table), stepped.Rows(table), table)
			assert.Equal(t, whole.Version(table), stepped.Version(table), table)
		}
		assert.Len(t, stepped.Bookmarks(p.Name), len(p.Reads()))
		assert.Equal(t, whole.Bookmarks(p.Name), stepped.Bookmarks(p.Name))
		stepped.Deliver("runways.csv", longerRunway(t))
	}
	assert.Contains(t, stepped.Rows("gold.airfields", "airport_ident", "longest_ft"), "XA01|9900")
	assert.Equal(t, whole.Feed("gold.airfields", 0, 1), stepped.Feed("gold.airfields", 0, 1))
	// This compares the replicas too.
	exit, err := s.Command(t.Context(), launch.Command{Line: launch.Line{"verify"}, Reach: launch.Everything})
	require.NoError(t, err)
	require.NoError(t, exit.Err())
}

func TestFailedBlockLeavesTheBookmarksAndPrintsTheReplayCommand(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	l := h.lake(t)
	l.Run()
	before := l.Bookmarks("aviation")
	l.Deliver("runways.csv", longerRunway(t))
	l.Deliver("countries.csv", duplicateCountry(t))

	outcome := h.session(t, true).Run(t.Context(), nil, schedule.Options{})
	assert.Equal(t, 3, outcome.Code)
	assert.Equal(t, before, l.Bookmarks("aviation"))
	var summary schedule.Summary
	require.NoError(t, json.Unmarshal([]byte(outcome.JSON), &summary))
	id := summary.Runs[0].ID
	for _, text := range []string{outcome.Text, outcome.Markdown, outcome.Err().Error()} {
		assert.Contains(t, text, "bronze.countries failed")
		assert.Contains(t, text, "dagger call replay --run "+id+" --lake cache://default")
	}

	// The run's report can be had although it failed, and that of the run before is left out.
	require.Equal(t, []string{id}, outcome.Runs)
	exit, err := h.session(t, true).Reports(t.Context(), launch.Line{}.List("run", outcome.Runs))
	require.NoError(t, err)
	require.NoError(t, exit.Err())
	reports, err := filepath.Glob(exit.Files + "/pipelines/aviation/reports/*/*.json")
	require.NoError(t, err)
	require.Len(t, reports, 1)
	assert.Contains(t, reports[0], id)
}

func TestExportedLakeIsALake(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	l := h.lake(t)
	export := func(dir string) launch.Exit {
		exit, err := h.session(t, false).Command(t.Context(), launch.Command{Line: launch.Line{"export", "lake", dir}, Files: true})
		require.NoError(t, err)
		return exit
	}
	assert.ErrorContains(t, export(".").Err(), "is empty")
	l.Run()
	assert.ErrorContains(t, export(h.root+launch.VolumesDir).Err(), "is not empty")
	exit := export(".")
	require.NoError(t, exit.Err())
	copied := l.Twin()
	copied.URI = exit.Files
	assert.Equal(t, l.Files(""), copied.Files(""))
}

func TestDryRunTakesOneProcessAndCommitsNothing(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	outcome := h.session(t, false).Run(t.Context(), []string{"aviation"}, schedule.Options{DryRun: true})
	require.NoError(t, outcome.Err())
	assert.Contains(t, outcome.Text, "nothing was committed")
	assert.Len(t, h.started, 1)
	assert.Empty(t, h.lake(t).Files(""))
}

func refsIn(t *testing.T, text string) []pipeline.Ref {
	t.Helper()
	var refs []pipeline.Ref
	require.NoError(t, json.Unmarshal([]byte(text), &refs))
	return refs
}

// chainByHand runs the blocks behind the airfields replica. The runways change after their reference was taken,
// so the result shows whether the later blocks go by it.
func chainByHand(t *testing.T, l *harness.Lake, changeRunways func(), block func(kind, id, inputs string) string) {
	t.Helper()
	runways := block(launch.Ingest, "bronze.runways", "")
	changeRunways()
	newer := block(launch.Ingest, "bronze.runways", "")
	require.Greater(t, refsIn(t, newer)[0].Version, refsIn(t, runways)[0].Version)
	frequencies := block(launch.Ingest, "bronze.frequencies", "")
	silver := block(launch.Validate, "silver.runways", newer+runways)
	gold := block(launch.Transform, "gold.airfields", silver+frequencies)
	assert.Equal(t, "gold.airfields", refsIn(t, gold)[0].Name)
	assert.Equal(t, refsIn(t, gold), refsIn(t, block(launch.Replicate, "database:airfields", gold)))
	assert.Contains(t, l.Rows("gold.airfields", "airport_ident", "longest_ft"), "XA01|9800")
	assert.Empty(t, l.Bookmarks("aviation"))
}

func TestBlocksChainThroughTheirReferences(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	h := newHost(t)
	l, s := h.lake(t), h.session(t, true)
	chainByHand(t, l, func() { l.Deliver("runways.csv", longerRunway(t)) }, func(kind, id, inputs string) string {
		refs, err := s.Block(t.Context(), kind, "", id, inputs, schedule.Options{})
		require.NoError(t, err)
		return refs
	})

	_, err := s.Block(t.Context(), launch.Ingest, "", "gold.airfields", "", schedule.Options{})
	require.ErrorContains(t, err, `no ingest block "gold.airfields" (the ingest blocks are: bronze.runways,`)
	_, err = s.Block(t.Context(), launch.Transform, "", "gold.airfields", "silver.runways", schedule.Options{})
	require.ErrorContains(t, err, "--inputs must be")
}

// A connection that fails is described in the error, and its URL holds the password.
func TestSecretReachesOnlyItsBlocksAndNoOutput(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	h := newHost(t)
	h.secrets["ATLAS_REPLICA_URL"] = "postgres://atlas:s3cr3t-word@/db?host=" + t.TempDir() + "&sslmode=nonsense"
	outcome := h.session(t, false).Run(t.Context(), nil, schedule.Options{})
	require.ErrorContains(t, outcome.Err(), "database:airfields failed")
	all := outcome.Text + outcome.Markdown + outcome.JSON
	for _, p := range h.started {
		assert.Equal(t, strings.HasPrefix(p.Title, "replicate ") || p.Title == "probe aviation", len(p.Secrets) > 0, p.Title)
		all += p.Stdin + strings.Join(p.Args, " ")
	}
	all += strings.Join(slices.Collect(maps.Values(h.lake(t).Files("pipelines/"))), "")
	assert.NotContains(t, all, "s3cr3t-word")

	h.secrets["ATLAS_REPLICA_UR"] = "x"
	assert.ErrorContains(t, h.session(t, false).Run(t.Context(), nil, schedule.Options{}).Err(), "no block names the secret ATLAS_REPLICA_UR")
}

// scripted is a launch.Host with a fixed graph, whose blocks end as told.
type scripted struct {
	launch.Host
	graph     schedule.Graph
	crash     string
	processes map[string]launch.Process
}

func (s *scripted) Run(_ context.Context, p launch.Process) (launch.Exit, error) {
	s.processes[p.Title] = p
	if p.Title == s.crash {
		return launch.Exit{Code: 2, Stderr: "fatal error: out of memory"}, nil
	}
	data, err := json.Marshal(s.graph)
	var request schedule.Request
	if json.Unmarshal([]byte(p.Stdin), &request) == nil {
		header := schedule.Header{ID: "20260131T060000000Z-k3x7qa", Pipeline: request.Pipeline, Revision: strings.Repeat("a", 40)}
		response := schedule.Response{Run: &schedule.Run{Header: header}, Result: &schedule.Result{Block: request.Block, Status: schedule.Succeeded}}
		if request.Step == schedule.Finish {
			response.Record = &schedule.Record{Header: header, Status: schedule.Succeeded, Blocks: request.Results}
			if failed := request.Results[0].Error; failed != nil {
				response.Record.Status, response.Record.Error = schedule.Failed, failed
			}
		}
		data, err = json.Marshal(response)
	}
	return launch.Exit{Stdout: string(data)}, err
}

func newScripted() *scripted {
	return &scripted{processes: map[string]launch.Process{}, graph: schedule.Graph{Format: schedule.Format, Pipelines: []schedule.Pipeline{{
		Name: "p", Blocks: []schedule.Node{
			{ID: "files", Kind: "ingest", UsesSource: true},
			{ID: "api", Kind: "ingest", Secrets: []string{"TOKEN"}},
			{ID: "topic", Kind: "replicate", Google: true},
			{ID: "db", Kind: "replicate", Secrets: []string{"URL"}},
		},
	}}}}
}

func TestCredentialsAndSourceReachOnlyTheStepsThatUseThem(t *testing.T) {
	for name, c := range map[string]struct {
		config         launch.Config
		google, source []string
	}{
		"source folder": {launch.Config{SourceDir: true}, []string{"begin p", "replicate topic"}, []string{"begin p", "ingest files"}},
		"source bucket": {launch.Config{Source: "gs://b/s"}, []string{"begin p", "ingest files", "replicate topic"}, nil},
		"lake bucket": {
			launch.Config{Lake: "gs://b/l"},
			[]string{"begin p", "ingest files", "ingest api", "replicate topic", "replicate db", "finish p"}, nil,
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newScripted()
			c.config.Host, c.config.Google = h, true
			s, err := launch.New(c.config)
			require.NoError(t, err)
			require.NoError(t, s.Run(t.Context(), nil, schedule.Options{Parallel: 1}).Err())
			var google, source []string
			for title, p := range h.processes {
				if p.Google {
					google = append(google, title)
				}
				if p.Source {
					source = append(source, title)
				}
			}
			assert.ElementsMatch(t, c.google, google)
			assert.ElementsMatch(t, c.source, source)
		})
	}
}

func TestCommandsGetTheSecretsOfTheirReach(t *testing.T) {
	h := newScripted()
	s, err := launch.New(launch.Config{Host: h, Secrets: []string{"TOKEN", "URL"}})
	require.NoError(t, err)
	for reach, want := range map[launch.Reach][]string{launch.Lake: nil, launch.Sources: {"TOKEN"}, launch.Everything: {"TOKEN", "URL"}} {
		_, err := s.Command(t.Context(), launch.Command{Line: launch.Line{"replay"}.Names("--json"), Reach: reach, Keep: "cache://kept"})
		require.NoError(t, err)
		p := h.processes["atlas replay"]
		assert.Equal(t, want, p.Secrets)
		assert.True(t, p.Trials)
		assert.Equal(t, []string{"replay", "--lake=/volumes/default/lake", "--keep=/volumes/kept/lake", "--", "--json"}, p.Args)
	}
	for want, command := range map[string]launch.Command{
		"--args is empty":         {},
		"--lake cannot be part":   {Line: launch.Line{"status", "--lake", "elsewhere"}},
		"--source cannot be part": {Line: launch.Line{"run", "--source=x"}},
		"must be a new lake":      {Line: launch.Line{"replay"}, Keep: launch.TrialLake},
	} {
		_, err := s.Command(t.Context(), command)
		assert.ErrorContains(t, err, want)
	}
}

func TestStepThatCrashesFailsItsBlock(t *testing.T) {
	h := newScripted()
	h.crash = "ingest files"
	s, err := launch.New(launch.Config{Host: h, Lake: "gs://b/it's", Google: true})
	require.NoError(t, err)
	outcome := s.Run(t.Context(), nil, schedule.Options{Parallel: 1})
	assert.Equal(t, 1, outcome.Code)
	assert.Contains(t, outcome.Text, "ingest files gave no response: fatal error: out of memory")
	assert.Contains(t, outcome.Text, "git checkout "+strings.Repeat("a", 40)+"\ndagger call --revision ")
	assert.Contains(t, outcome.Text, "\natlas replay 20260131T060000000Z-k3x7qa --lake 'gs://b/it'\\''s'\n")
}

func TestPlacesThatAContainerCannotUseAreRefused(t *testing.T) {
	for want, config := range map[string]launch.Config{
		`--lake is "./lake"`:       {Lake: "./lake"},
		`--lake is "cache://../x"`: {Lake: "cache://../x"},
		"as --source-dir":          {Source: "/data"},
		"not both":                 {Source: "gs://b/s", SourceDir: true},
		"gs://b/l needs --google":  {Lake: "gs://b/l"},
		"gs://b/s needs --google":  {Source: "gs://b/s"},
	} {
		_, err := launch.New(config)
		require.ErrorContains(t, err, want)
		assert.Equal(t, 2, launch.AsFailure(err).Code)
	}
}
