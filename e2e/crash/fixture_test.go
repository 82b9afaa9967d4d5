package crash

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/pipeline"
)

// The lakes in testdata were written by these pipelines from the first deliveries, so neither may change.
// A release that stores something new adds a lake, and leaves the old ones as they are.
var (
	fixturePipelines = []pipeline.Pipeline{items, stock, regional("east"), regional("west")}
	writeFixture     = flag.String("write-lake", "", "write a fixture lake into this new folder")
)

// fixtureDeliveries takes the tables past their first checkpoint.
const fixtureDeliveries = 11

// regional owns a slice of a shared table.
func regional(region string) pipeline.Pipeline {
	return pipeline.Pipeline{Name: region, Blocks: []pipeline.Block{blocks.Transform{
		SQL: "SELECT '" + region + "' AS region, id, size FROM silver.items",
		Into: pipeline.Table{
			Name: "gold.regions", Key: []string{"region", "id"}, PartitionBy: []string{"region"},
			Slice: pipeline.Slice{Column: "region", Values: []string{region}},
		},
	}}}
}

func TestLakesOfEarlierReleasesOpenAndGoOn(t *testing.T) {
	t.Parallel()
	if *writeFixture != "" {
		buildFixture(t, *writeFixture)
		return
	}
	lakes, err := filepath.Glob("testdata/lake-*")
	require.NoError(t, err)
	require.NotEmpty(t, lakes)
	for _, dir := range lakes {
		w := newWorld(t, fixturePipelines...)
		require.NoError(t, os.CopyFS(w.URI, os.DirFS(dir)))
		require.Contains(t, w.Files("tables/bronze/items/_delta_log/"), "00000000000000000010.checkpoint.parquet")
		require.True(t, slices.ContainsFunc(w.Snapshot("bronze.items").Files, func(f delta.File) bool { return f.DeletionVector != nil }))
		require.Equal(t, schedule.Succeeded, w.status("stock").LastRun.Status)
		require.Contains(t, w.atlas(0, "run", "items"), "it is paused")
		w.atlas(0, "resume", "items")

		// The copy is another lake to the custom sink, whose receiver does not move with it. That target alone starts afresh.
		w.deliver(fixtureDeliveries)
		for _, run := range w.Must(takeover).Runs {
			for _, block := range run.Blocks {
				if block.Block != "custom:receiver" {
					require.Equal(t, "unchanged", block.Strategy, "%s: %s", block.Block, block.Reason)
				} else {
					require.Equal(t, "taking the target over", block.Reason)
				}
			}
		}
		var strategies []string
		for _, run := range w.step(fixtureDeliveries + 1).Runs {
			for _, block := range run.Blocks {
				strategies = append(strategies, block.Strategy)
			}
		}
		require.NotContains(t, strategies, "reconcile")
		require.Subset(t, strategies, []string{"diff", "changes", "upsert"})

		w.equalsFresh()
	}
}

func buildFixture(t *testing.T, dir string) {
	w := newWorld(t, fixturePipelines...)
	for n := 1; n <= fixtureDeliveries; n++ {
		w.deliver(n)
		// Only the table with deletion vectors needs every version.
		if n == 1 || n >= fixtureDeliveries-1 {
			w.Run()
		} else {
			require.Nil(t, w.execute(schedule.Request{Step: schedule.Block, Pipeline: "items", Block: "bronze.items"}).Error)
		}
	}
	// A pause, and the lease of a run that died.
	w.begin("east")
	w.editLease("east", func(l *lake.Lease) { l.Expires = time.Now().UTC() })
	w.atlas(0, "pause", "items", "--reason", "kept as a fixture")
	require.NoError(t, os.CopyFS(dir, os.DirFS(w.URI)))
}
