package table_test

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/check"
	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/internal/store/backend"
	"github.com/atlas/atlas/internal/store/storetest"
	"github.com/atlas/atlas/internal/table"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/pipeline"
)

var input = pipeline.Table{Name: "input", Key: []string{"id"}}

func regions(owned ...string) pipeline.Table {
	t := pipeline.Table{Name: "regions", Key: []string{"region", "id"}, PartitionBy: []string{"region"}}
	if len(owned) > 0 {
		t.Slice = pipeline.Slice{Column: "region", Values: owned}
	}
	return t
}

// owner is a pipeline that copies the input's rows that meet a condition to its slice.
func owner(name, condition string, owned ...string) pipeline.Pipeline {
	return pipeline.Pipeline{Name: name, Blocks: []pipeline.Block{blocks.Transform{SQL: "SELECT * FROM input WHERE " + condition, Into: regions(owned...)}}}
}

func setInput(l *harness.Lake, rows string) { l.Put(input, values("id, region, v", rows)) }

// interrupt makes the next run call other, once, between computing a change to regions and committing it.
func interrupt(l *harness.Lake, other func(*harness.Lake)) {
	quiet := *l
	quiet.Open = nil
	once := sync.OnceFunc(func() { other(&quiet) })
	l.Open = func(ctx context.Context, uri string) (store.Store, error) {
		s, err := backend.Open(ctx, uri)
		return storetest.Hook(s, func(op, name string, call func() error) error {
			if op == storetest.Put && strings.HasPrefix(name, "tables/regions/") {
				once()
			}
			return call()
		}), err
	}
}

func TestSlicesLeaveEachOtherAlone(t *testing.T) {
	t.Parallel()
	l := harness.New(t, owner("west", "region = 'eu'", "eu"), owner("east", "region <> 'eu'", "eu2", "jp"))
	setInput(l, "(1, 'eu', 'a'), (2, 'eu2', 'b'), (3, 'jp', 'c')")
	l.Run()
	setInput(l, "(1, 'eu', 'A'), (2, 'eu2', 'B')")
	l.Batch("west")
	assert.Equal(t, []string{"1|eu|A", "2|eu2|b", "3|jp|c"}, l.Rows("regions"))

	// Neither the other's overwrite nor a commit that lands first makes a block start again.
	setInput(l, "(1, 'eu', 'AA'), (2, 'eu2', 'B')")
	interrupt(l, func(l *harness.Lake) { l.Batch("west") })
	result := l.Run("east").Block("regions")
	assert.NotEqual(t, step.Reconcile, result.Strategy)
	assert.Empty(t, result.Notes)
	assert.Equal(t, []string{"1|eu|AA", "2|eu2|B"}, l.Rows("regions"))
	assert.Equal(t, step.Unchanged, l.Run("west").Block("regions").Strategy)
}

func TestARowOutsideTheSliceIsRefused(t *testing.T) {
	t.Parallel()
	l := harness.New(t, owner("west", "TRUE", "eu"))
	setInput(l, "(1, 'eu', 'a')")
	l.Run()
	for _, region := range []string{"'EU'", "NULL", "''"} {
		setInput(l, "(1, 'eu', 'a'), (2, "+region+", 'b')")
		for _, batch := range []bool{false, true} {
			_, err := l.Try(schedule.Options{Batch: batch})
			require.ErrorContains(t, err, "outside the block's slice")
			assert.Equal(t, fault.Rejected, fault.Of(err))
		}
	}
	assert.Zero(t, l.Version("regions"))
}

func TestAValueIsGivenUpOnlyWithoutRows(t *testing.T) {
	t.Parallel()
	l := harness.New(t, owner("west", "TRUE", "eu", "us"))
	setInput(l, "(1, 'eu', 'a'), (2, 'us', 'b')")
	l.Run()
	l.Pipelines[0] = owner("west", "region = 'eu'", "eu")
	for _, batch := range []bool{false, true} {
		_, err := l.Try(schedule.Options{Batch: batch})
		require.ErrorContains(t, err, `no longer lists "us", which still has rows`)
	}
	l.Pipelines[0] = owner("west", "region = 'eu'", "eu", "us")
	l.Run()
	l.Pipelines = []pipeline.Pipeline{owner("west", "region = 'eu'", "eu"), owner("east", "region = 'us'", "us")}
	l.Run("west")
	l.Run("east")
	assert.Equal(t, []string{"1|eu|a", "2|us|b"}, l.Rows("regions"))
}

// The pipelines are in different binaries, so only the table can tell them of each other.
func TestAnotherPipelinesSliceNeedsATakeover(t *testing.T) {
	t.Parallel()
	l := harness.New(t, owner("west", "TRUE", "eu", "us"))
	setInput(l, "(1, 'eu', 'a'), (2, 'us', 'b'), (3, 'us', 'c')")
	l.Run()
	for _, rival := range []pipeline.Pipeline{owner("whole", "TRUE"), owner("east", "id = 2", "us")} {
		l.Pipelines[0] = rival
		_, err := l.Try(schedule.Options{Batch: true})
		require.ErrorContains(t, err, "belongs to the pipeline west")
	}
	l.Must(schedule.Options{Takeover: true})
	assert.Equal(t, []string{"1|eu|a", "2|us|b"}, l.Rows("regions"))
	l.Run()

	l.Pipelines[0] = owner("west", "TRUE", "eu", "us")
	_, err := l.Try(schedule.Options{})
	require.ErrorContains(t, err, `the slice "us" belongs to the pipeline east`)
	l.Pipelines[0] = owner("west", "region = 'eu'", "eu")
	l.Run()
	assert.Equal(t, []string{"1|eu|a", "2|us|b"}, l.Rows("regions"))
}

// A claim that comes with no rows touches no file, so comparing files does not show the race.
func TestOfTwoRacingClaimsOneWins(t *testing.T) {
	t.Parallel()
	l := harness.New(t, owner("first", "region = 'jp'", "jp"))
	setInput(l, "(1, 'eu', 'a'), (2, 'jp', 'b')")
	l.Run()
	l.Pipelines = []pipeline.Pipeline{owner("west", "region = 'eu'", "eu")}
	interrupt(l, func(l *harness.Lake) {
		l.Pipelines = []pipeline.Pipeline{owner("east", "FALSE", "eu")}
		l.Run()
	})
	_, err := l.Try(schedule.Options{})
	require.ErrorContains(t, err, `the slice "eu" belongs to the pipeline east`)
}

func TestABlockRecomputesAfterAConflictingCommit(t *testing.T) {
	t.Parallel()
	for name, other := range map[string]func(*harness.Lake){
		"new row":    func(l *harness.Lake) { l.Put(regions(), "FROM this UNION ALL SELECT 9, 'us', 'stray'") },
		"same row":   func(l *harness.Lake) { l.Put(regions(), "SELECT id, region, 'edited' AS v FROM this") },
		"compaction": compactRegions,
	} {
		t.Run(name, func(t *testing.T) {
			l := harness.New(t, owner("all", "TRUE"))
			setInput(l, "(1, 'eu', 'a')")
			l.Run()
			setInput(l, "(1, 'eu', 'a'), (2, 'eu', 'b')")
			l.Run()
			setInput(l, "(1, 'eu', 'A'), (2, 'eu', 'b')")
			interrupt(l, other)
			assert.Contains(t, l.Run().Block("regions").Notes, "computed 2 times, because another writer changed the output")
			assert.Equal(t, l.Rows("input"), l.Rows("regions"))
		})
	}
}

func compactRegions(l *harness.Lake) {
	l.WithTable("regions", func(ctx context.Context, t harness.Table) error {
		_, err := t.Compact(ctx, t.Latest, table.Thorough, func(delta.File) bool { return true })
		return err
	})
}

func TestBackfillSkipsNoPendingChange(t *testing.T) {
	t.Parallel()
	raw, clean := regions(), regions()
	raw.Name, clean.Name = "raw", "clean"
	l := harness.Of(t,
		blocks.Ingest{From: source.CSV{Path: "rows.csv"}, Into: raw},
		blocks.Validate{From: "raw", Into: clean, Checks: []check.Check{check.NotNull("v")}},
		blocks.Transform{SQL: "SELECT * FROM clean", Into: regions()},
		blocks.Transform{SQL: "SELECT count(*) AS n FROM regions", Into: pipeline.Table{Name: "total"}})
	l.Deliver("rows.csv", "id,region,v\n1,eu,a\n2,us,b\n3,jp,c\n4,,d\n5,eu,\n6,us,\n")
	l.Run()
	l.Deliver("rows.csv", "id,region,v\n1,eu,a\n2,us,B\n3,jp,c\n4,,d\n5,eu,\n6,us,\n7,us,new\n")
	outcome := l.Must(schedule.Options{Batch: true, Where: "region = 'eu' OR region IS NULL -- and a remark"})
	for _, name := range []string{"raw", "clean", "regions"} {
		assert.Equal(t, step.Backfilled, outcome.Block(name).Strategy, name)
	}
	assert.Equal(t, []string{"1|eu|a", "2|us|B", "3|jp|c", "4|NULL|d", "7|us|new"}, l.Rows("regions"))
	assert.Equal(t, []string{"5", "6"}, l.Rows("clean_quarantine", "id"))
	assert.Equal(t, []string{"5"}, l.Rows("total"))
	version := l.Version("regions")
	assert.Equal(t, []string{"delete|1|eu|a", "delete|4|NULL|d", "insert|1|eu|a", "insert|4|NULL|d"}, l.Feed("regions", version, version))
	for _, result := range l.Run().Runs[0].Blocks {
		assert.Equal(t, step.Unchanged, result.Strategy, result.Block)
	}

	for _, predicate := range []string{"v = 'a'", "region =", "TRUE) OR (TRUE", "region IN (SELECT 'eu')", "region = 'eu'; SELECT 1", "region = 'eu' AND random() < 0.5"} {
		_, err := l.Try(schedule.Options{Batch: true, Where: predicate})
		require.Error(t, err, predicate)
		assert.Equal(t, fault.Usage, fault.Of(err), predicate)
	}
	assert.Equal(t, version, l.Version("regions"))
}

func TestBackfillKeepsToItsSlice(t *testing.T) {
	t.Parallel()
	l := harness.New(t, owner("west", "region <> 'jp'", "eu", "us"), owner("east", "region = 'jp'", "jp"))
	setInput(l, "(1, 'eu', 'a'), (2, 'us', 'b'), (3, 'jp', 'c')")
	l.Run()
	l.Must(schedule.Options{Batch: true, Where: "region > 'f'"}, "west")
	assert.Equal(t, []string{"delete|2|us|b", "insert|2|us|b"}, l.Feed("regions", 2, 2))
}

// The backfill's commit stores a position, which would hide an edit that it did not undo.
func TestBackfillNoticesAnEditOfOtherPartitions(t *testing.T) {
	t.Parallel()
	l := harness.New(t, owner("all", "TRUE"))
	setInput(l, "(1, 'eu', 'a'), (2, 'us', 'b')")
	l.Run()
	interrupt(l, func(l *harness.Lake) { l.Put(regions(), "FROM this WHERE region = 'eu'") })
	l.Must(schedule.Options{Batch: true, Where: "region = 'eu'"})
	assert.Equal(t, l.Rows("input"), l.Rows("regions"))
}

func TestSmallFilesAreCompactedAsTheyGather(t *testing.T) {
	t.Parallel()
	l := harness.Of(t,
		blocks.Ingest{From: source.CSV{Path: "rows.csv"}, Into: input},
		blocks.Transform{SQL: "SELECT id FROM input", Into: pipeline.Table{Name: "copy"}})
	rows, runs := "id\n", table.Routine.SmallFiles+2
	for id := range runs {
		rows += fmt.Sprintln(id)
		l.Deliver("rows.csv", rows)
		result := l.Run().Block("copy")
		require.Equal(t, schedule.Counts{Inserted: 1}, result.Counts)
		require.Equal(t, id == 0, result.Strategy == step.Reconcile, "compaction is no edit: %s", result.Reason)
	}
	assert.Len(t, l.Snapshot("copy").Files, 2)
	assert.Len(t, l.Rows("copy"), runs)
}

func TestLayersLiveInSeparatePlaces(t *testing.T) {
	t.Parallel()
	from, into := input, regions()
	from.URI, into.URI = storetest.GCS(t), "file://"+filepath.Join(t.TempDir(), "elsewhere")
	l := harness.New(t, pipeline.Pipeline{Name: "layers", Tables: []pipeline.Table{from}, Blocks: []pipeline.Block{
		blocks.Transform{SQL: "SELECT * FROM input", Into: into},
		blocks.Transform{SQL: "SELECT count(*) AS n FROM regions", Into: pipeline.Table{Name: "total", URI: storetest.GCS(t)}},
	}})
	l.URI = storetest.GCS(t)
	setInput(l, "(1, 'eu', 'a')")
	l.Run()
	setInput(l, "(1, 'eu', 'A'), (2, 'us', 'b')")
	assert.Equal(t, schedule.Counts{Inserted: 1, Updated: 1}, l.Run().Block("regions").Counts)
	assert.Equal(t, []string{"1|eu|A", "2|us|b"}, newTableAt(t, into.URI, into).rows())
	assert.Equal(t, []string{"2"}, l.Rows("total"))
	assert.Empty(t, l.Files("tables/"))
	assert.Equal(t, map[string]string{"input": "1", "regions": "1"}, l.Bookmarks("layers"))
}
