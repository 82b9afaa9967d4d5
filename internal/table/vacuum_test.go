package table_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/run/operate"
	"github.com/atlas/atlas/internal/store/storetest"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/pipeline"
)

// vacuum runs in a binary that has no pipelines, on the table at a URI.
func vacuum(t *testing.T, l *harness.Lake, uri string, o operate.VacuumOptions) (v operate.Vacuumed) {
	t.Helper()
	stranger := *l
	stranger.Pipelines = nil
	require.NoError(t, stranger.With(schedule.Options{}, func(r *run.Runner) error {
		log, err := r.Lake.TableAt(t.Context(), uri)
		if err == nil {
			v, err = operate.Vacuum(t.Context(), r, log, o)
		}
		return err
	}))
	return v
}

func atOnce() operate.VacuumOptions {
	return operate.VacuumOptions{Retention: new(time.Duration), LogRetention: new(time.Duration), Now: time.Now().Add(time.Minute)}
}

// rewrite makes versions that each replace the input's one file, and have one change file.
func rewrite(l *harness.Lake, times int) {
	for range times {
		l.WithTable("input", func(ctx context.Context, t harness.Table) error {
			version := int64(0)
			if t.Latest != nil {
				version = t.Latest.Version + 1
			}
			return t.Put(ctx, input, values("id, region, v", fmt.Sprintf("(1, 'eu', %d)", version)), false)
		})
	}
}

func TestVacuumKeepsWhatPipelinesHaveYetToRead(t *testing.T) {
	t.Parallel()
	l := harness.New(t, owner("reader", "TRUE"))
	l.URI = storetest.GCS(t)
	uri := l.URI + "/tables/input"
	rewrite(l, 2)
	l.Run()
	rewrite(l, 10)
	assert.Empty(t, vacuum(t, l, uri, operate.VacuumOptions{}).Files, "nothing has expired")

	before, dry := l.Files("tables/"), atOnce()
	dry.DryRun = true
	planned := vacuum(t, l, uri, dry)
	assert.Equal(t, before, l.Files("tables/"))
	done := vacuum(t, l, uri, atOnce())
	assert.Equal(t, planned.Files, done.Files)
	assert.Len(t, done.Files, 2, "the data of version 0, and the changes of version 1")
	assert.Equal(t, []operate.Need{{Pipeline: "reader", Version: 1, Files: 20, LogFiles: 10}}, done.Kept)
	assert.NotEqual(t, step.Reconcile, l.Run().Block("regions").Strategy)

	done = vacuum(t, l, uri, atOnce())
	assert.Empty(t, done.Kept)
	assert.Equal(t, []int{20, 10}, []int{len(done.Files), len(done.LogFiles)})

	rewrite(l, 1)
	forced := atOnce()
	forced.Force = true
	assert.Equal(t, []operate.Need{{Pipeline: "reader", Version: 11, Files: 2}}, vacuum(t, l, uri, forced).Overridden)
	l.Env["ATLAS_CACHE"] = t.TempDir()
	assert.Equal(t, step.Reconcile, l.Run().Block("regions").Strategy)
	assert.Equal(t, []string{"1|eu|12"}, l.Rows("regions"))
}

func TestVacuumFindsEveryKindOfReader(t *testing.T) {
	t.Parallel()
	l := harness.New(t)
	rewrite(l, 2)
	uri, link := filepath.Join(l.URI, "tables", "input"), filepath.Join(t.TempDir(), "link")
	require.NoError(t, os.Symlink(uri, link))
	reader := func(name, from string) pipeline.Pipeline {
		return pipeline.Pipeline{Name: name, Blocks: []pipeline.Block{blocks.Transform{SQL: "SELECT * FROM " + from, Into: pipeline.Table{Name: name}}}}
	}
	alias, failing := reader("alias", "theirs"), reader("failing", "input")
	alias.Tables = []pipeline.Table{{Name: "theirs", URI: link}}
	failing.Blocks = append(failing.Blocks, blocks.Transform{SQL: "SELECT CAST('broken' || v AS INTEGER) AS v FROM failing", Into: pipeline.Table{Name: "never"}})
	l.Pipelines = []pipeline.Pipeline{alias, failing, reader("raised", "input"), reader("damaged", "input"), reader("retired", "input")}
	l.Run("alias", "raised", "damaged", "retired")
	_, err := l.Try(schedule.Options{}, "failing")
	require.ErrorContains(t, err, "broken")
	rewrite(l, 2)
	l.Write("pipelines/raised/bookmarks/input", "3")
	l.Write("pipelines/damaged/bookmarks/input", "latest")
	l.Write("pipelines/Other Tool/bookmarks/input", "2\n")
	l.Write("pipelines/unrelated/bookmarks/input2", "0")
	l.Write("pipelines/README", "not a pipeline")
	require.NoError(t, os.Remove(filepath.Join(l.URI, "pipelines", "retired", "bookmarks", "input")))

	want := []operate.Need{{Pipeline: "Other Tool", Version: 2, Files: 2}}
	for _, name := range []string{"alias", "damaged", "failing", "raised"} {
		want = append(want, operate.Need{Pipeline: name, Version: 1, Files: 4})
	}
	assert.Equal(t, want, vacuum(t, l, link, atOnce()).Kept)
	assert.Equal(t, want, vacuum(t, l, uri, atOnce()).Kept)
}

func TestVacuumSparesAWriterAtWorkUnlessForced(t *testing.T) {
	t.Parallel()
	l := harness.New(t)
	rewrite(l, 1)
	l.Write("tables/input/part-uncommitted.parquet", "")
	uri, o := filepath.Join(l.URI, "tables", "input"), atOnce()
	o.Now = o.Now.Add(time.Hour)
	assert.Empty(t, vacuum(t, l, uri, o).Files)
	o.Force = true
	assert.Equal(t, []string{"part-uncommitted.parquet"}, vacuum(t, l, uri, o).Files)
}
