package crash

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/sink"
	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/store/storetest"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/pipeline"
)

var (
	input  = pipeline.Table{Name: "input", Key: byID}
	output = pipeline.Table{Name: "output", Key: byID}
)

const (
	copySQL      = "SELECT id, size FROM input"
	inputMark    = "pipelines/test/bookmarks/input"
	replicaBlock = "database:items"
)

// reader is a pipeline that copies another tool's table into a table and into a database.
type reader struct{ *world }

func newReader(t *testing.T) reader {
	t.Helper()
	r := reader{newWorld(t)}
	r.define(copySQL)
	r.grow(0)
	r.grow(1)
	return r
}

// caughtUp returns a reader that has run on version 1, and has version 2 to read.
func caughtUp(t *testing.T) reader {
	t.Helper()
	r := newReader(t)
	r.Run()
	r.grow(2)
	return r
}

func (r reader) define(sql string) {
	r.Use(blocks.Transform{SQL: sql, Into: output}, blocks.Replicate{From: "input", To: sink.Database{Table: "items"}})
}

// rowsAt is the input at a version. Each version adds one row and changes another.
func rowsAt(version int) string {
	return fmt.Sprintf("SELECT i AS id, CASE WHEN i = 0 THEN %d ELSE i END AS size FROM range(%d) AS t(i)", version, version+5)
}

func (r reader) grow(version int) { r.Put(input, rowsAt(version)) }

func (r reader) remove(pattern string) {
	found, err := filepath.Glob(filepath.Join(r.URI, pattern))
	require.NoError(r.t, err)
	require.NotEmpty(r.t, found)
	for _, path := range found {
		require.NoError(r.t, os.RemoveAll(path))
	}
}

// current requires the table, the replica and the bookmark to be where the input is.
func (r reader) current() {
	r.t.Helper()
	want := r.Rows("input", "id", "size")
	require.Equal(r.t, want, r.Rows("output"))
	require.Equal(r.t, want, r.target(replicaBlock))
	require.Equal(r.t, map[string]string{"input": fmt.Sprint(r.Version("input"))}, r.Bookmarks("test"))
}

// reconciles requires both blocks of a run to start afresh for the reason, and the run after it to have nothing to do.
func (r reader) reconciles(reason string) schedule.Result {
	r.t.Helper()
	run := r.Run()
	require.Equal(r.t, []string{"reconcile", "replace"}, []string{run.Block("output").Strategy, run.Block(replicaBlock).Strategy})
	require.Contains(r.t, run.Block("output").Reason, reason)
	r.current()
	for _, block := range r.Run().Runs[0].Blocks {
		require.Equal(r.t, "unchanged", block.Strategy)
	}
	return run.Block("output")
}

// needsBatch requires a run to fail and change nothing, and a batch run to mend that.
func (r reader) needsBatch(o schedule.Options) {
	r.t.Helper()
	version := r.Version("output")
	run, err := r.Try(cdc)
	require.Error(r.t, err)
	require.Regexp(r.t, "input.*--batch", run.Block("output").Error.Message)
	require.Equal(r.t, version, r.Version("output"))
	r.Must(o)
	r.current()
	r.grow(9)
	require.Equal(r.t, "upsert", r.Run().Block(replicaBlock).Strategy)
	r.current()
}

var oneVersion = schedule.Counts{Inserted: 1, Updated: 1}

func TestFirstRunReadsTheSnapshotAndNotTheFeed(t *testing.T) {
	t.Parallel()
	r := newReader(t)
	r.remove("tables/input/_change_data")
	require.EqualValues(t, 6, r.reconciles("first run").Inserted)
}

func TestNewBlockReconcilesAlthoughBookmarksExist(t *testing.T) {
	t.Parallel()
	r := newReader(t)
	r.Use(blocks.Transform{SQL: copySQL, Into: pipeline.Table{Name: "other"}})
	r.Run()
	r.Put(output, "SELECT 77::BIGINT AS id, 7::BIGINT AS size")
	r.define(copySQL)
	r.reconciles("first run")
}

func TestTakingOverFromAnotherToolReadsAboveItsBookmarks(t *testing.T) {
	t.Parallel()
	r := newReader(t)
	r.Put(output, rowsAt(1))
	r.Write(inputMark, "1\n")
	r.grow(2)
	block := r.Run().Block("output")
	require.Equal(t, "taking over from the bookmarks", block.Reason)
	require.Equal(t, oneVersion, block.Counts)
	require.EqualValues(t, 3, block.RowsRead)
	r.current()
}

func TestBookmarkChangedByHandReconciles(t *testing.T) {
	t.Parallel()
	for name, edit := range map[string]func(reader){
		"lowered": func(r reader) { r.Write(inputMark, "0") },
		"raised":  func(r reader) { r.Write(inputMark, "2") },
		"deleted": func(r reader) { r.remove(inputMark) },
	} {
		t.Run(name, func(t *testing.T) {
			r := caughtUp(t)
			edit(r)
			require.Equal(t, oneVersion, r.reconciles("changed by hand").Counts)
		})
	}
}

// Bookmarks behind the positions are what a crash leaves, and no sign of a person.
func TestBookmarkLeftBehindByACrashCausesNoWork(t *testing.T) {
	t.Parallel()
	for _, how := range []failure{crashBefore, crashAfter} {
		r := caughtUp(t)
		_, err := r.inject(cdc, call{storetest.Put, inputMark, 1}, how)
		require.Error(t, err)
		for _, block := range r.Run().Runs[0].Blocks {
			require.Equal(t, "unchanged", block.Strategy)
		}
		r.current()
	}
}

func TestFeedThatWasVacuumedReconciles(t *testing.T) {
	t.Parallel()
	r := caughtUp(t)
	r.remove("tables/input/_change_data")
	require.Equal(t, oneVersion, r.reconciles("cannot be read").Counts)
}

func TestFeedThatWasSwitchedOffReconciles(t *testing.T) {
	t.Parallel()
	r := caughtUp(t)
	r.switchFeedOff()
	require.Equal(t, oneVersion, r.reconciles("cannot be read").Counts)
}

func TestIncompatibleSchemaChangeReconciles(t *testing.T) {
	t.Parallel()
	r := caughtUp(t)
	r.Put(input, "SELECT id, 'size ' || size AS size FROM this")
	r.reconciles("the columns of input changed")
}

func TestChangedDefinitionReconcilesAndCommitsOnlyTheDifference(t *testing.T) {
	t.Parallel()
	r := newReader(t)
	r.Run()
	r.define(copySQL + " WHERE id <> 3")
	block := r.Run().Block("output")
	require.Equal(t, "the block's definition changed", block.Reason)
	require.Equal(t, schedule.Counts{Deleted: 1}, block.Counts)
}

func TestEditedOutputReconcilesAlthoughNoInputChanged(t *testing.T) {
	t.Parallel()
	for name, edit := range map[string]func(reader){
		"edited": func(r reader) { r.Put(output, "SELECT * FROM this WHERE id <> 3") },
		"restored": func(r reader) {
			r.WithTable("output", func(ctx context.Context, t harness.Table) error {
				_, err := t.Log.Restore(ctx, 0)
				return err
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := caughtUp(t)
			r.Run()
			edit(r)
			require.Contains(t, r.Run().Block("output").Reason, "the output was edited at version 2")
			r.current()
			require.Equal(t, "unchanged", r.Run().Block("output").Strategy)
		})
	}
}

func TestLateOrChangedChangeFileReconcilesAndAMissingOneFailsInBatch(t *testing.T) {
	t.Parallel()
	w := newWorld(t, stock)
	w.step(2)
	for _, file := range [][2]string{
		{"stock-0001b.csv", "50,5,1,I"}, // Its name is before one that was applied.
		{"stock-0003.csv", "0,500,1,U"}, // Its order is.
		{"stock-0001b.csv", "50,6,1,I"},
	} {
		w.Deliver(file[0], "id,amount,seq,op\n"+file[1]+"\n")
		require.Equal(t, "reconcile", w.Run().Block("bronze.stock").Strategy, file)
	}
	require.Subset(t, w.Rows("bronze.stock"), []string{"0|2", "50|6"})
	w.equalsFresh()
	require.NoError(t, os.Remove(filepath.Join(w.Source, "stock-0001.csv")))
	require.Equal(t, "unchanged", w.Run().Block("bronze.stock").Strategy)
	_, err := w.Try(batch)
	require.ErrorContains(t, err, "gone or replaced: stock-0001.csv")
}

func TestReplacedInputOrBadBookmarkNeedsBatch(t *testing.T) {
	t.Parallel()
	for name, harm := range map[string]func(reader){
		"replaced": func(r reader) {
			r.remove("tables/input")
			for version := range 3 {
				r.grow(version + 4)
			}
		},
		"unreadable": func(r reader) { r.Write(inputMark, "two") },
		"too high":   func(r reader) { r.Write(inputMark, "3") },
	} {
		t.Run(name, func(t *testing.T) {
			r := caughtUp(t)
			harm(r)
			r.needsBatch(batch)
		})
	}
}

func TestReplacedInputStillNeedsBatchAfterOneThatFailedHalfWay(t *testing.T) {
	t.Parallel()
	r := caughtUp(t)
	r.remove("tables/input")
	r.grow(4)
	r.grow(5)
	_, err := r.inject(batch, call{storetest.Put, "tables/output/_delta_log/00000000000000000001.json", 1}, failsBefore)
	require.Error(t, err)
	require.Equal(t, r.Rows("input"), r.target(replicaBlock))
	r.needsBatch(batch)
}

// The table keeps its id, so it looks as if a newer run had been here. Running again would never help.
func TestInputPutBackToAnEarlierStateNeedsBatch(t *testing.T) {
	t.Parallel()
	r := caughtUp(t)
	r.Run()
	r.remove("tables/input/_delta_log/*2.json")
	r.needsBatch(schedule.Options{Batch: true, Takeover: true})
}

// The table has the id and the version that the position names, and other rows.
func TestInputWhoseHistoryWasRewrittenReconciles(t *testing.T) {
	t.Parallel()
	r := caughtUp(t)
	r.Run()
	r.remove("tables/input/_delta_log/*2.json")
	r.grow(7)
	r.reconciles("another version 2 of input")
}

func TestOverwrittenInputPassesOnOnlyWhatDiffers(t *testing.T) {
	t.Parallel()
	r := newReader(t)
	r.Run()
	r.WithTable("input", func(ctx context.Context, t harness.Table) error { return t.Put(ctx, input, rowsAt(2), true) })
	for _, block := range r.Run().Runs[0].Blocks {
		require.Equal(t, oneVersion, block.Counts, block.Block)
		require.Empty(t, block.Reason)
	}
	r.current()
}

func TestSinkPositionBelongsToTheTargetWhicheverPipelineLoadsIt(t *testing.T) {
	t.Parallel()
	w := started(t, stock)
	moved := pipeline.Pipeline{Name: "moved", Blocks: stock.Blocks[2:]}
	w.Pipelines = []pipeline.Pipeline{{Name: "stock", Blocks: stock.Blocks[:2]}, moved}
	require.Equal(t, "upsert", w.step(2).Block("custom:receiver").Strategy)
	w.Pipelines = []pipeline.Pipeline{stock}
	block := w.Run().Block("custom:receiver")
	require.Equal(t, "unchanged", block.Strategy, "what the other pipeline sent is not sent again")
	w.equalsFresh()

	// Two Writers under one name would each get the loads that the other did not.
	w.Pipelines = []pipeline.Pipeline{stock, moved}
	_, err := w.Try(cdc)
	require.Equal(t, fault.Usage, fault.Of(err))
	require.ErrorContains(t, err, "custom:receiver")
}

// switchFeedOff commits the input's metadata again without the feed, as another tool would.
func (r reader) switchFeedOff() {
	metadata := r.Snapshot("input").Metadata
	metadata.Configuration = maps.Clone(metadata.Configuration)
	metadata.Configuration["delta.enableChangeDataFeed"] = "false"
	action, err := json.Marshal(map[string]delta.Metadata{"metaData": metadata})
	require.NoError(r.t, err)
	// The version's change files go too: a table without a feed has none.
	name := "tables/input/_delta_log/00000000000000000002.json"
	lines := slices.DeleteFunc(strings.SplitAfter(r.Files("")[name], "\n"), func(line string) bool { return strings.HasPrefix(line, `{"cdc"`) })
	r.Write(name, strings.Join(lines, "")+string(action)+"\n")
}
