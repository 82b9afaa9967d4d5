package crash

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/check"
	"github.com/atlas/atlas/blocks/sink"
	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/testkit/testenv"
	"github.com/atlas/atlas/pipeline"
)

func TestEverythingStoredHasAFormatAndANewerOneIsRefused(t *testing.T) {
	t.Parallel()
	w := started(t, items, stock)
	w.begin("items")
	w.atlas(0, "pause", "stock")
	var kinds []string
	for name, content := range w.Files("") {
		if strings.HasPrefix(name, "tables/") || !strings.HasSuffix(name, ".json") || name == "receiver.json" {
			continue
		}
		require.Contains(t, content, `"format": 1`, name)
		kinds = append(kinds, name)
	}
	for _, kind := range []string{"lease.json", "paused.json", "last-success.json", "runs/", "reports/", "deliveries/", "replicas/"} {
		require.True(t, slices.ContainsFunc(kinds, func(name string) bool { return strings.Contains(name, kind) }), kind)
	}

	w.atlas(0, "resume", "stock")
	w.atlas(0, "lease", "break", "items")
	reset := w.backUp()
	newer := map[string]string{"pipelines/items/lease.json": `{"format": 2}`, "pipelines/items/paused.json": `{"format": 2, "since": 0}`}
	for name, content := range w.Files("") {
		if regexp.MustCompile(`last-success|deliveries/|replicas/`).MatchString(name) {
			newer[name] = strings.Replace(content, `"format": 1`, `"format": 2`, 1)
		}
	}
	// Another pipeline's position may claim a slice in a way that this release cannot see.
	for _, owner := range []string{"items", "other"} {
		table := map[string]string{"items": "silver", "other": "bronze"}[owner]
		newer["tables/"+table+"/items/_delta_log/00000000000000000001.json"] = `{"txn": {"appId": "atlas/2/` + owner + `/commit", "version": 1}}`
	}
	for name, content := range newer {
		reset()
		w.Write(name, content)
		_, err := w.Try(cdc)
		require.ErrorContains(t, err, "upgrade Atlas", name)
		require.Equal(t, content, w.Files("")[name])
	}

	reset()
	w.exec("UPDATE atlas_positions SET format = 2")
	_, err := w.Try(batch)
	require.ErrorContains(t, err, "upgrade Atlas")
	w.Write("pipelines/items/runs/29990101T000000000Z-aaaaaa.json", `{"format": 2}`)
	require.Contains(t, w.atlas(2, "status"), "upgrade Atlas")
	require.Contains(t, w.atlas(2, "step", `{"format": 2, "step": "begin", "pipeline": "items", "novelty": true}`), "upgrade Atlas")
}

func TestNamesCannotLeaveTheirPlace(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for _, name := range []string{"", "..", "../x", "a/b", "/x", "a..b", ".a", "a.b.c", `a\b`, "a\n", "a\x00", `a"; --`, "a'", "A", strings.Repeat("a", 300)} {
		query := blocks.Transform{SQL: "SELECT 1 AS id", Into: pipeline.Table{Name: "t"}}
		for _, p := range []pipeline.Pipeline{
			{Name: name, Blocks: []pipeline.Block{query}},
			{Name: "p", Blocks: []pipeline.Block{blocks.Transform{SQL: query.SQL, Into: pipeline.Table{Name: name}}}},
			{Name: "p", Blocks: []pipeline.Block{blocks.Replicate{From: name, To: sink.Database{Table: "t"}}}},
		} {
			w.Pipelines = []pipeline.Pipeline{p}
			_, err := w.Try(cdc)
			require.Equal(t, fault.Usage, fault.Of(err), "%q: %v", name, err)
		}
	}
	w.Pipelines = []pipeline.Pipeline{items}
	for _, step := range []schedule.Step{schedule.Block, schedule.Finish} {
		run := &schedule.Run{Header: schedule.Header{ID: "../../x"}}
		require.ErrorContains(t, w.execute(schedule.Request{Step: step, Pipeline: "items", Block: "bronze.items", Run: run}).Error.Err(), "not a run id")
	}
	require.NoDirExists(t, w.URI)
}

func TestColumnNamesAndValuesStayText(t *testing.T) {
	t.Parallel()
	const key, part = `id"); DROP TABLE keep; --`, `../../p'/*`
	for _, database := range []string{"", testenv.Postgres(t)} {
		layout := func(name string) pipeline.Table {
			return pipeline.Table{Name: name, Key: []string{key}, PartitionBy: []string{part}}
		}
		w := newWorld(t)
		w.Env[replicaURL] = database
		w.Use(
			blocks.Transform{SQL: "SELECT * FROM input", Into: layout("copied")},
			blocks.Validate{From: "copied", Into: layout("checked"), Checks: []check.Check{check.NotNull(part), check.Unique(key)}},
			blocks.Replicate{From: "checked", To: sink.Database{Table: `t"; DROP TABLE keep; --`}},
		)
		put := func(values string) {
			w.Put(pipeline.Table{Name: "input"}, fmt.Sprintf(`SELECT * FROM (VALUES %s) AS t("%s", "%s")`, values, strings.ReplaceAll(key, `"`, `""`), part))
		}
		put(`(1, '../../../up'), (2, '..'), (3, '''); --')`)
		w.exec("CREATE TABLE keep (n integer)")
		w.Run()
		put(`(1, '/up'), (2, '..'), (3, '''); --'), (4, '*')`)
		require.Equal(t, oneVersion, w.Run().Block("checked").Counts)
		require.Equal(t, w.Rows("input"), w.Rows("checked"))
		require.Equal(t, []string{"'); --", "*", "..", "/up"}, w.column(`SELECT "`+part+`" FROM "t""; DROP TABLE keep; --"`))
		require.Empty(t, w.column("SELECT n FROM keep"))
		for name := range w.Files("") {
			require.Regexp(t, `^(tables/(input|copied|checked|checked_quarantine)/|pipelines/test/|replica.sqlite)`, name)
		}
	}
}

func TestPathsInALogCannotLeaveTheTable(t *testing.T) {
	t.Parallel()
	r := newReader(t)
	r.Put(pipeline.Table{Name: "private"}, "SELECT 666::BIGINT AS id, 6::BIGINT AS size")
	file := r.Snapshot("private").Files[0]
	absolute := filepath.Join(r.URI, "tables/private", file.Path)
	for _, path := range []string{
		"../private/" + file.Path, "%2E%2E/private/" + file.Path, "a/../../private/" + file.Path, "..%2Fprivate%2F" + file.Path,
		absolute, "file://" + absolute, "file://" + r.URI + "/tables/input/../private/" + file.Path, "*/../../private/*.parquet",
	} {
		r.Write("tables/input/_delta_log/00000000000000000002.json",
			fmt.Sprintf(`{"add": {"path": %q, "size": %d, "partitionValues": {}, "modificationTime": 1, "dataChange": true}}`, path, file.Size))
		_, err := r.Try(cdc)
		require.Error(t, err, path)
		require.EqualValues(t, -1, r.Version("output"), path)
	}
	require.FileExists(t, absolute)
}

func TestSecretsAppearInNoErrorRecordOrReport(t *testing.T) {
	t.Parallel()
	const password = `s3cr3t"p@ss/w0rd +`
	server, err := url.Parse(testenv.Postgres(t))
	require.NoError(t, err)
	server.User = url.UserPassword(server.User.Username(), password)
	_, written, _ := strings.Cut(server.User.String(), ":")
	secrets := []string{
		server.String(), strings.Replace(server.String(), "sslmode=disable", "sslmode=wrong", 1),
		"postgres://u:" + written + "@" + server.Host + "x/db", "host=" + server.Hostname() + " password='" + password + "'",
	}
	for _, secret := range secrets {
		// A careless check spills the secret in several spellings.
		spill := check.Func("careless", "1", func(context.Context, arrow.Record) ([]bool, error) {
			return nil, fmt.Errorf("%s %q %s %s %q %s", secret, secret, url.QueryEscape(secret), password, password, written)
		})
		w := newWorld(t)
		w.Use(append(slices.Clone(items.Blocks),
			blocks.Validate{From: "bronze.items", Into: pipeline.Table{Name: "spilled"}, Checks: []check.Check{spill}},
			blocks.Replicate{From: "bronze.items", To: sink.Custom{Name: "panics", Secrets: []string{replicaURL}, Writer: panicker{}}},
		)...)
		w.Env[replicaURL] = secret
		w.deliver(1)
		run, err := w.Try(cdc)
		for _, id := range []string{"database:items", "spilled", "custom:panics"} {
			require.NotNil(t, run.Block(id).Error, id)
		}
		printed, jsonErr := json.Marshal(run.Summary)
		require.NoError(t, jsonErr)
		for _, text := range append(slices.Collect(maps.Values(w.Files(""))), err.Error(), string(printed)) {
			require.NotContains(t, text, "s3cr3t")
			require.NotContains(t, text, "w0rd")
		}
	}
}

type panicker struct{}

func (panicker) Write(_ context.Context, load sink.Load) error {
	panic(fmt.Sprintf("%q", load.Secrets))
}
