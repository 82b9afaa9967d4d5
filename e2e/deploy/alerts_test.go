package deploy

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/protocol/launch"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/testkit/testenv"
)

func TestAlertsComeFromTheLastStepOrFromAnIdleProbe(t *testing.T) {
	t.Parallel()
	h, hook, ping := newHost(t), testenv.NewWebhook(t), testenv.NewWebhook(t)
	h.secrets["ATLAS_WEBHOOK_URL"], h.secrets["ATLAS_PING_URL"] = hook.URL, ping.URL
	l, s := h.lake(t), h.session(t, true)
	l.Run()
	l.Deliver("countries.csv", duplicateCountry(t))
	require.Error(t, s.Run(t.Context(), nil, schedule.Options{}).Err())
	assert.Len(t, hook.Take(), 1)
	for _, p := range h.started {
		assert.Equal(t, p.Title == "probe aviation" || p.Title == "finish aviation", len(p.Secrets) > 0, p.Title)
	}
	h.titles()
	l.Deliver("countries.csv", sample(t, "countries.csv"))
	require.NoError(t, s.Run(t.Context(), nil, schedule.Options{}).Err())
	assert.Equal(t, []string{"probe aviation"}, h.titles())
	assert.Contains(t, hook.Take()[0], `"event":"recovered"`)
	assert.Len(t, ping.Take(), 1)
}

func TestAddressesReachOnlyWhatSendsToThem(t *testing.T) {
	host := newScripted()
	host.graph.Probes, host.graph.Pipelines = true, append(host.graph.Pipelines, schedule.Pipeline{Name: "q", Blocks: []schedule.Node{{ID: "other"}}})
	host.graph.Alerts = map[string]schedule.AlertSecrets{"p": {Runs: []string{"P"}}, "q": {Runs: []string{"Q"}}, "checks": {Sidecars: []string{"S"}}}
	s, err := launch.New(launch.Config{Host: host, Secrets: []string{"P", "Q", "S"}})
	require.NoError(t, err)
	require.NoError(t, s.Run(t.Context(), nil, schedule.Options{}).Err())
	for title, want := range map[string][]string{"probe p": {"P", "Q"}, "finish p": {"P"}, "finish q": {"Q"}, "ingest api": nil} {
		require.Contains(t, host.processes, title)
		assert.ElementsMatch(t, want, host.processes[title].Secrets, title)
	}
	for command, want := range map[string][]string{"run": {"P", "Q"}, "sidecar": {"S"}, "doctor": {"P", "Q", "S"}, "verify": nil, "trace": nil} {
		_, err := s.Command(t.Context(), launch.Command{Line: launch.Line{command}, Reach: launch.Everything})
		require.NoError(t, err)
		assert.ElementsMatch(t, want, host.processes["atlas "+command].Secrets, command)
	}
	s.Run(t.Context(), nil, schedule.Options{DryRun: true})
	assert.Empty(t, host.processes["atlas run"].Secrets)
}
