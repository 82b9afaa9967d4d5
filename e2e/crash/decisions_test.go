package crash

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/block/report"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/internal/testkit/testenv"
)

func TestCDCRules(t *testing.T) {
	t.Parallel()
	w := started(t, items)
	first := w.Files("pipelines/items/bookmarks/")
	w.Deliver("items.csv", strings.Replace(w.delivered("items.csv"), "1,10\n", "1,11\n", 1))
	w.Env[replicaURL] = "no database"
	failed, err := w.Try(schedule.Options{})
	require.Error(t, err)
	afterFailure := w.Bookmarks("items")
	delete(w.Env, replicaURL)
	run := w.command("run")

	t.Run("is the default", func(t *testing.T) {
		require.Equal(t, "cdc", run.Runs[0].Mode)
		require.Empty(t, run.Overwritten)
	})
	t.Run("new tables have a feed", func(t *testing.T) {
		for _, name := range []string{"bronze.items", "silver.items", "silver.items_quarantine"} {
			require.Equal(t, "true", w.Snapshot(name).Metadata.Configuration["delta.enableChangeDataFeed"], name)
		}
	})
	t.Run("changes have type version and time", func(t *testing.T) {
		w.WithTable("bronze.items", func(ctx context.Context, table harness.Table) error {
			commits, err := table.Log.Commits(ctx, 1, 1)
			require.NoError(t, err)
			feed, err := table.Feed(ctx, 1, 1)
			require.NoError(t, err)
			lines, err := harness.Lines(ctx, table.Workspace.Session, "SELECT _change_type, size, _commit_version, epoch_ms(_commit_timestamp) FROM ("+feed.SQL+")")
			at := commits[0].Timestamp.UnixMilli()
			require.Equal(t, []string{fmt.Sprint("update_postimage|11|1|", at), fmt.Sprint("update_preimage|10|1|", at)}, lines)
			return err
		})
	})
	t.Run("steps pass on changes", func(t *testing.T) {
		for _, block := range []schedule.Result{failed.Block("silver.items"), run.Runs[0].Blocks[2]} {
			require.EqualValues(t, 2, block.RowsRead, "the old row and the new")
			require.Equal(t, schedule.Counts{Updated: 1}, block.Counts)
		}
	})
	t.Run("bookmarks are files", func(t *testing.T) {
		require.Equal(t, map[string]string{"bronze.items": "0", "silver.items": "0"}, first)
	})
	t.Run("bookmarks wait for success", func(t *testing.T) {
		require.Equal(t, first, afterFailure)
		require.Equal(t, map[string]string{"bronze.items": "1", "silver.items": "1"}, w.Bookmarks("items"))
	})
}

func TestBatchRules(t *testing.T) {
	t.Parallel()
	w := started(t, items, sizes, regional("east"), regional("west"))
	w.Write("pipelines/items/bookmarks/retired", "3")
	w.Write("pipelines/items/bookmarks/bronze.items", "nonsense")
	w.exec("INSERT INTO items VALUES (77, 7)")
	// Nothing has changed, so whatever is read or written is so because of the mode.
	run := w.command("run", "--batch=True", "items", "sizes")
	overwrote := func(t *testing.T, block schedule.Result, read, rows int64) {
		require.Equal(t, "overwrite", block.Strategy)
		require.Equal(t, read, block.RowsRead)
		require.Equal(t, schedule.Counts{Inserted: rows, Deleted: rows}, block.Counts)
		require.Len(t, w.Feed(block.Block, 1, 1), int(2*rows))
	}

	t.Run("ingest overwrites", func(t *testing.T) { overwrote(t, run.Runs[0].Blocks[0], 8, 8) })
	t.Run("transform overwrites", func(t *testing.T) { overwrote(t, run.Runs[1].Blocks[0], 6, 6) })
	t.Run("validate overwrites and reports", func(t *testing.T) {
		block := run.Runs[0].Blocks[1]
		overwrote(t, block, 8, 6)
		var quality report.Report
		require.NoError(t, json.Unmarshal([]byte(w.Files("")[strings.TrimSuffix(block.Report, filepath.Ext(block.Report))+".json"]), &quality))
		require.Equal(t, report.Full, quality.Scope)
		require.EqualValues(t, 8, quality.Rows)
	})
	t.Run("replicate replaces", func(t *testing.T) { require.Equal(t, w.Rows("silver.items"), w.target("database:items")) })
	t.Run("bookmarks are overwritten and pruned", func(t *testing.T) {
		require.Equal(t, map[string]string{"bronze.items": "1", "silver.items": "1"}, w.Bookmarks("items"))
	})
	t.Run("slices are overwritten alone", func(t *testing.T) {
		w.Batch("east")
		feed := w.Feed("gold.regions", 2, 2)
		require.Len(t, feed, 12)
		require.NotContains(t, strings.Join(feed, " "), "west")
	})
}

func (w *world) delivered(name string) string {
	data, err := os.ReadFile(filepath.Join(w.Source, name))
	require.NoError(w.t, err)
	return string(data)
}

// command makes a run through the command line.
func (w *world) command(args ...string) (summary schedule.Summary) {
	w.t.Helper()
	require.NoError(w.t, json.Unmarshal([]byte(w.atlas(0, append(args, "--json")...)), &summary))
	return summary
}

func TestDocsNameTestsThatExist(t *testing.T) {
	t.Parallel()
	var code strings.Builder
	root := os.DirFS(testenv.Root())
	require.NoError(t, fs.WalkDir(root, ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, "_test.go") {
			return err
		}
		text, err := fs.ReadFile(root, path)
		code.Write(text)
		return err
	}))
	const page = "docs/test-coverage.md"
	text, err := fs.ReadFile(root, page)
	require.NoError(t, err)
	names := regexp.MustCompile("`(Test\\w+)/?(\\w*)`").FindAllStringSubmatch(string(text), -1)
	require.NotEmpty(t, names)
	for _, name := range names {
		require.True(t, strings.Contains(code.String(), "func "+name[1]+"("), "%s names %s", page, name[0])
		require.True(t, name[2] == "" || strings.Contains(code.String(), `t.Run("`+strings.ReplaceAll(name[2], "_", " ")+`"`), "%s names %s", page, name[0])
	}
}
