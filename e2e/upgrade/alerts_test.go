package upgrade

import (
	"flag"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/internal/block/provenance"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run/trace"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/internal/testkit/testenv"
	"github.com/atlas/atlas/pipeline"
)

var writeAlerts = flag.String("write-alerts", "", "write a fixture lake with an alert that waits, and commits that name their runs, into this new folder")

func alerted(t *testing.T, l *harness.Lake) *testenv.Webhook {
	hook := testenv.NewWebhook(t)
	l.Pipelines[0].Alerts, l.Env["HOOK"], l.Env["GITHUB_RUN_ID"] = pipeline.Alerts{WebhookSecret: "HOOK"}, hook.URL, "1"
	return hook
}

func lastProvenance(t *testing.T, l *harness.Lake, table, key string) *provenance.Provenance {
	t.Helper()
	found, err := l.Trace(table, trace.Request{Key: []string{key}})
	require.NoError(t, err)
	require.NotEmpty(t, found.Changes)
	return found.Changes[len(found.Changes)-1].Provenance
}

func TestStoredAlertsAndProvenanceAreRead(t *testing.T) {
	const rows = "id\n1\n"
	open := func() (*harness.Lake, *testenv.Webhook) {
		l := harness.Of(t, blocks.Ingest{From: source.CSV{Path: "a.csv"}, Into: keyed("a")}, blocks.Transform{SQL: "FROM a", Into: keyed("b")})
		l.Deliver("a.csv", rows)
		return l, alerted(t, l)
	}
	if *writeAlerts != "" {
		l, hook := open()
		l.Must(schedule.Options{Revision: "first"})
		hook.Answer(http.StatusBadGateway)
		l.Deliver("a.csv", rows+"1\n")
		_, err := l.Try(schedule.Options{})
		require.Error(t, err)
		require.NoError(t, os.RemoveAll(filepath.Join(l.URI, "pipelines", harness.Name, "runs")))
		moveLake(t, l.URI, *writeAlerts, filepath.Dir(l.URI), root)
		return
	}
	fixtures, err := filepath.Glob("testdata/alerts-*")
	require.NoError(t, err)
	require.NotEmpty(t, fixtures)
	for _, dir := range fixtures {
		l, hook := open()
		moveLake(t, dir, l.URI, root, filepath.Dir(l.URI))
		l.Run()
		sent := hook.Take()
		require.Len(t, sent, 2)
		require.Regexp(t, `"event":"failed".*"causes":\[\{"block":"a","class":"rejected"\}\]`, sent[0])
		require.Contains(t, sent[1], `"event":"recovered"`)
		require.Equal(t, "a.csv", lastProvenance(t, l, "a", "id=1").Files[0].Name)
		made := lastProvenance(t, l, "b", "id=1")
		require.Equal(t, &provenance.Provenance{Run: made.Run, Pipeline: harness.Name, Mode: "cdc", Revision: "first", Inputs: []provenance.Input{{Table: "a"}}}, made)
		require.NotEmpty(t, made.Run)
	}
}

func TestFirstReleasesLakeIsTracedAndAlerts(t *testing.T) {
	l := harness.New(t, pipeline.Pipeline{Name: harness.Name, Blocks: sources})
	moveLake(t, "testdata/lake-1", l.URI, root, filepath.Dir(l.URI))
	first, second := lastProvenance(t, l, "bronze.stock", "id=2"), lastProvenance(t, l, "bronze.stock", "id=0")
	require.NotEmpty(t, first.Run)
	require.Less(t, first.Run, second.Run)
	require.Equal(t, "stock-2.csv", second.Files[len(second.Files)-1].Name)
	require.NoError(t, os.RemoveAll(filepath.Join(l.URI, "pipelines", harness.Name, "runs")))
	require.Equal(t, &provenance.Provenance{Pipeline: harness.Name, Inputs: []provenance.Input{{Table: "bronze.stock", Version: 1}}}, lastProvenance(t, l, "gold.ids", "id=4"))

	hook := alerted(t, l)
	_, err := l.Try(schedule.Options{})
	require.Error(t, err)
	require.Len(t, hook.Take(), 1)
	deliver(l, 3)
	l.Run()
	require.Contains(t, hook.Take()[0], `"event":"recovered"`)
	third := lastProvenance(t, l, "bronze.stock", "id=0")
	require.Len(t, third.Files, 1, "of change files, only the new one was read")
	require.Equal(t, "stock-3.csv", third.Files[0].Name)
}
