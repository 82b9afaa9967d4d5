package crash

import (
	"context"
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/bookmarks"
	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/run/operate"
	"github.com/atlas/atlas/internal/store/storetest"
	"github.com/atlas/atlas/pipeline"
)

// sizes is downstream of items.
var sizes = pipeline.Pipeline{Name: "sizes", Blocks: []pipeline.Block{
	blocks.Transform{SQL: "SELECT id, size FROM silver.items", Into: pipeline.Table{Name: "gold.sizes", Key: byID}},
}}

func TestPausedPipelineSaysSoAndHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	w := newWorld(t, items, sizes)
	w.deliver(1)
	w.Run("items")
	w.atlas(0, "pause", "items", "--reason", "the provider is moving")
	w.deliver(2)
	output := w.atlas(0, "run")
	require.Contains(t, output, "items did not start: it is paused")
	require.Contains(t, output, "the provider is moving")
	require.Contains(t, output, "sizes succeeded")
	require.Zero(t, w.Version("bronze.items"))

	w.Pipelines[0].BatchDownstream = true
	runs := w.Must(schedule.Options{Batch: true, Downstream: true, Source: filepath.Join(w.Source, "gone")}, "items").Runs
	require.Len(t, runs, 1, "a run that does not happen sets off no other")
	require.Equal(t, schedule.Paused, runs[0].Status)
	require.NotZero(t, w.Must(schedule.Options{DryRun: true}).Block("bronze.items").Inserted, "a fix can be tried during the pause")

	w.atlas(0, "resume", "items")
	w.Run()
	w.equalsFresh()
	w.atlas(2, "pause", "../items")
}

func TestStatusShowsLagAndFailsWhenASuccessIsTooOld(t *testing.T) {
	t.Parallel()
	w := newWorld(t, items, sizes)
	w.deliver(1)
	w.Run("items")
	require.Contains(t, w.atlas(1, "status", "--max-age", "1d"), "sizes has never succeeded")
	w.Run("sizes")
	w.atlas(0, "status", "--max-age", "1d")
	for n := 2; n <= 3; n++ {
		w.deliver(n)
		w.Run("items")
	}
	in := w.status("sizes").Inputs[0]
	require.EqualValues(t, []int64{0, 2, 2}, []int64{*in.Bookmark, *in.Latest, *in.Behind})
	require.WithinDuration(t, time.Now(), *in.Since, 10*time.Minute)

	w.atlas(0, "pause", "items")
	p := w.start("status", "--max-age", "1ms", "--json")
	require.Equal(t, 1, p.exit())
	var status operate.LakeStatus
	require.NoError(t, json.Unmarshal(p.stdout.Bytes(), &status))
	require.False(t, status.Pipelines[0].Overdue, "a paused pipeline is not expected to run")
	require.True(t, status.Pipelines[1].Overdue)
}

func TestBookmarksCommands(t *testing.T) {
	t.Parallel()
	w := started(t, items)
	w.step(2)
	w.Write("pipelines/items/bookmarks/old", "x")
	shown := w.atlas(0, "bookmarks", "show", "items")
	require.Regexp(t, `bronze.items +1 +1 +0`, shown)
	require.Regexp(t, `old \(not read\) +unreadable`, shown)
	require.Contains(t, w.atlas(2, "bookmarks", "set", "items", "bronze.items", "2"), "its latest is 1")
	require.Contains(t, w.atlas(2, "bookmarks", "set", "items", "../x", "0"), "does not read")
	w.atlas(0, "bookmarks", "set", "items", "bronze.items", "0")
	w.atlas(0, "bookmarks", "reset", "items", "old")
	require.Equal(t, map[string]string{"bronze.items": "0", "silver.items": "1"}, w.Bookmarks("items"))
	w.atlas(0, "bookmarks", "reset", "items")
	require.Empty(t, w.Bookmarks("items"))
	require.Equal(t, "replace", w.Run().Block("database:items").Strategy)
	w.equalsFresh()
}

func TestBookmarksPackageWritesOnlyOverWhatItRead(t *testing.T) {
	t.Parallel()
	w := started(t, items)
	stale, err := bookmarks.Read(t.Context(), w.URI, "items")
	require.NoError(t, err)
	require.Equal(t, map[string]int64{"bronze.items": 0, "silver.items": 0}, stale.Versions)
	w.step(2)
	require.Equal(t, fault.Overtaken, fault.Of(stale.Advance(t.Context(), map[string]int64{"bronze.items": 5})))
	require.NoError(t, stale.Prune(t.Context()))
	require.Equal(t, map[string]string{"bronze.items": "1", "silver.items": "1"}, w.Bookmarks("items"))
	require.Equal(t, fault.Usage, fault.Of(stale.Advance(t.Context(), map[string]int64{"../lease.json": 1})))
}

func TestVacuumCollectsWhatCrashesLeftAndOldRecords(t *testing.T) {
	t.Parallel()
	w := started(t, items, sizes)
	w.step(2)
	w.deliver(3)
	known := w.Files("")
	_, err := w.inject(cdc, call{storetest.Put, "tables/bronze/items/_delta_log/00000000000000000002.json", 1}, crashBefore)
	require.Error(t, err)
	orphans := slices.DeleteFunc(slices.Collect(maps.Keys(w.Files(""))), func(name string) bool {
		_, old := known[name]
		return old || !strings.HasPrefix(name, "tables/") && !strings.Contains(name, "/deliveries/")
	})
	require.GreaterOrEqual(t, len(orphans), 3, "a data file, a change file and a manifest")
	w.deliver(4)
	success := w.Run("items").Runs[0].ID
	w.Deliver("items.csv", "id,size\n")
	failed, _ := w.Try(cdc, "items")
	w.Write("pipelines/items/reports/silver.items/20200101T000000000Z-aaaaaa.html", "old")
	w.Write("pipelines/items/reports/silver.items/notes.txt", "mine")

	w.atlas(0, "vacuum", "--retention", "0")
	files := w.Files("")
	require.Subset(t, slices.Collect(maps.Keys(files)), orphans, "a young file may be about to be committed")
	require.NotContains(t, files, "pipelines/items/reports/silver.items/20200101T000000000Z-aaaaaa.html")
	require.Len(t, w.Files("pipelines/items/runs/"), 5)

	require.NoError(t, filepath.WalkDir(w.URI, func(path string, _ fs.DirEntry, _ error) error {
		return os.Chtimes(path, time.Time{}, time.Now().Add(-24*time.Hour))
	}))
	require.Contains(t, w.atlas(0, "vacuum", "--retention", "0", "--keep-runs", "0", "--dry-run"), "would delete 3 run records")
	require.Equal(t, files, w.Files(""))
	w.atlas(0, "vacuum", "--retention", "0", "--keep-runs", "0")
	for _, name := range orphans {
		require.NotContains(t, w.Files(""), name)
	}
	require.ElementsMatch(t, []string{success + ".json", failed.Runs[0].ID + ".json"}, slices.Collect(maps.Keys(w.Files("pipelines/items/runs/"))))
	require.Len(t, w.Files("pipelines/items/deliveries/"), 1)
	for name := range w.Files("pipelines/items/reports/silver.items/") {
		require.True(t, name == "notes.txt" || name == "validate-trend.json" || strings.HasPrefix(name, success), name)
	}
	require.Contains(t, w.Files("pipelines/items/reports/silver.items/"), success+".json")

	// The pipeline that lags still finds its changes.
	block := w.step(5).Block("gold.sizes")
	require.Empty(t, block.Reason)
	require.NotEqual(t, "reconcile", block.Strategy)
}

func TestVacuumGoesOnAfterATableFails(t *testing.T) {
	t.Parallel()
	w := started(t, items)
	w.Write("tables/bronze/items/_delta_log/00000000000000000001.json", "{")
	w.with(func(ctx context.Context, r *run.Runner) error {
		done, err := operate.VacuumLake(ctx, r, operate.VacuumOptions{}, time.Hour)
		require.ErrorContains(t, err, "bronze/items")
		require.Len(t, done.Tables, 2)
		return nil
	})
}
