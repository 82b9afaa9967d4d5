package table_test

import (
	"context"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/store/storetest"
	"github.com/atlas/atlas/internal/table"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/pipeline"
)

func TestMergeTouchesOnlyTheFilesWithChangedRows(t *testing.T) {
	eachLayout(t, keyed("id"), func(t *testing.T, f *fixture) {
		f.put(values("id, v", "(1, 'a'), (3, 'c')"))
		untouched := f.latest().Files[0]
		f.apply("(2, 'b', 1), (4, 'd', 1), (5, 'e', 1)")
		assert.Empty(t, f.lastCommit().Removes)
		touched := f.lastCommit().Adds[0].File

		p := f.apply("(2, 'b', -1), (2, 'B', 1), (4, 'd', -1), (6, 'f', 1)")
		assert.Equal(t, []int64{1, 1, 1, 5}, []int64{p.Inserted, p.Updated, p.Deleted, p.After()})
		assert.Equal(t, []string{"1|a", "2|B", "3|c", "5|e", "6|f"}, f.rows())
		assert.Equal(t, []string{"delete|4|d", "insert|6|f", "update_postimage|2|B", "update_preimage|2|b"}, f.feed())
		commit, snap := f.lastCommit(), f.latest()
		require.Len(t, commit.Removes, 1)
		assert.Equal(t, touched.Path, commit.Removes[0].Path)
		assert.Contains(t, snap.Files, untouched)
		assert.NotEmpty(t, commit.CDC)

		if !f.decl.DeletionVectors {
			assert.Len(t, commit.Adds, 1)
			assert.Equal(t, delta.Protocol{MinReaderVersion: 1, MinWriterVersion: 4}, snap.Protocol)
			return
		}
		require.Len(t, commit.Adds, 2)
		assert.Equal(t, touched.Path, commit.Adds[0].Path)
		assert.EqualValues(t, 2, commit.Adds[0].DeletionVector.Cardinality)
		assert.Contains(t, commit.Adds[0].Stats, `"tightBounds":false`)
	})
}

func TestCrowdedChangesRewriteALargeFileOnlyOnce(t *testing.T) {
	t.Parallel()
	for _, first := range []int{0, 50_000, 99_000} {
		f := newTable(t, keyed("id"))
		rows := func(round int) string {
			return fmt.Sprintf("SELECT range AS id, sha256(range::VARCHAR) || md5(range::VARCHAR) AS pad, "+
				"CASE WHEN range BETWEEN %d AND %[1]d + 999 AND range %% 4 < %d THEN 1 ELSE 0 END AS v FROM range(100000)", first, round)
		}
		f.put(rows(0))
		require.Len(t, f.latest().Files, 1)
		f.put(rows(1))
		f.put(rows(2))
		removed := f.lastCommit().Removes
		require.Len(t, removed, 1)
		assert.Less(t, removed[0].Size, int64(200_000))
		assert.Equal(t, []string{"100000|100000|500"}, f.lines(func(ctx context.Context, t harness.Table) (string, error) {
			stored, err := t.Rows(ctx, t.Latest)
			return "SELECT count(*), count(DISTINCT id), sum(v) FROM (" + stored + ")", err
		}))
	}
}

func TestVectorsGrowUntilTheFileIsEmpty(t *testing.T) {
	t.Parallel()
	f := newTable(t, pipeline.Table{Key: []string{"id"}, DeletionVectors: true})
	f.put("SELECT range AS id FROM range(3)")
	for id := range 3 {
		f.apply(fmt.Sprintf("(%d, -1)", id))
		assert.Equal(t, []string{"0", "1", "2"}[id+1:], f.rows())
		assert.Equal(t, []string{fmt.Sprint("delete|", id)}, f.feed())
		assert.NotEmpty(t, f.lastCommit().CDC, "some readers cannot derive a feed from vectors")
	}
	assert.Empty(t, f.latest().Files)
}

func TestVectorsSwitchedOffAreRewrittenAway(t *testing.T) {
	t.Parallel()
	f := newTable(t, pipeline.Table{Key: []string{"id"}, DeletionVectors: true})
	f.put("SELECT range AS id FROM range(4)")
	f.apply("(0, -1)")
	f.decl.DeletionVectors = false
	f.apply("(1, -1)")
	assert.Equal(t, []string{"2", "3"}, f.rows())
	assert.Nil(t, f.latest().Files[0].DeletionVector)
}

func TestKeylessTableIsAMultiset(t *testing.T) {
	eachLayout(t, keyed(), func(t *testing.T, f *fixture) {
		f.put(values("id, v", "(1, 'a'), (1, 'a'), (2, NULL), (2, NULL)"))
		f.apply("(1, 'a', 2)")
		f.apply("(1, 'a', -3), (2, NULL, -1)")
		assert.Equal(t, []string{"1|a", "2|NULL"}, f.rows())
		assert.Equal(t, []string{"delete|1|a", "delete|1|a", "delete|1|a", "delete|2|NULL"}, f.feed())
		err := f.refuses("1 of the rows to remove", func() error { _, err := f.tryApply("(1, 'a', -2)"); return err })
		assert.ErrorIs(t, err, table.ErrMismatch)
	})
}

// A merge that takes two rows with one key stores either, or both.
func TestDuplicateKeysAreRefusedBeforeWriting(t *testing.T) {
	t.Parallel()
	f := newTable(t, keyed("id", "k"))
	twice := values("id, k, v", "(1, NULL, 'a'), (1, NULL, 'b'), (2, 'x', 'c'), (2, 'x', 'c'), (3, 'x', 'c')")
	f.refusesRows("duplicate key: more than one row has (id=1, k=NULL), (id=2, k=x);", twice)
	f.put(values("id, k, v", "(1, NULL, 'a'), (3, 'x', 'c')"))
	f.refusesRows("(id=1, k=NULL), (id=2, k=x);", twice)
	for _, added := range []string{"(1, NULL, 'other', 1)", "(1, NULL, 'a', 1)", "(9, 'x', 'a', 2)"} {
		err := f.refuses("duplicate key", func() error { _, err := f.tryApply(added); return err })
		assert.Equal(t, fault.Rejected, fault.Of(err))
	}
}

// Integer keys are ticked off in words, and the same bit of two words must not be taken for one key.
func TestRepeatedIntegerKeysAreFoundAtEveryEdge(t *testing.T) {
	t.Parallel()
	for kind, lowest := range map[string]int64{"INTEGER": math.MinInt32, "BIGINT": math.MinInt64} {
		f := newTable(t, keyed("id"))
		ids := []string{"NULL", "0", "1", "31", "32", "63", "64", "-1", "-32", "-33", fmt.Sprint(lowest), fmt.Sprint(^lowest)}
		rows := func(ids ...string) string {
			return "SELECT CAST(unnest([" + sqltext.List(ids) + "]) AS " + kind + ") AS id"
		}
		for _, id := range ids {
			f.refusesRows("more than one row has (id="+id+");", rows(append(ids, id)...))
		}
		f.put(rows(ids...))
		assert.Len(t, f.rows(), len(ids))
	}
}

func TestARowToRemoveMustBeStoredAsItIs(t *testing.T) {
	eachLayout(t, keyed("id"), func(t *testing.T, f *fixture) {
		f.put(values("id, v", "(1, 'a'), (2, NULL)"))
		for _, change := range []string{
			"(1, 'other', -1)", "(2, 'other', -1), (2, 'new', 1)", "(3, 'a', -1)", "(1, 'a', -2)", "(3, 'a', -1), (1, 'new', 1)",
		} {
			_, err := f.tryApply(change)
			require.ErrorIs(t, err, table.ErrMismatch, change)
		}
		p := f.apply("(1, 'a', -1), (2, NULL, -1), (2, 'b', 1), (3, 'c', 1)")
		assert.Equal(t, []int64{1, 1, 1}, []int64{p.Inserted, p.Updated, p.Deleted})
		assert.Equal(t, []string{"delete|1|a", "insert|3|c", "update_postimage|2|b", "update_preimage|2|NULL"}, f.feed())
	})
}

// With plain equality, a key with a NULL is inserted again on every run, and a change from NULL is missed.
func TestKeysAndValuesCompareNullSafely(t *testing.T) {
	eachLayout(t, keyed("id", "k"), func(t *testing.T, f *fixture) {
		rows := "SELECT 1 AS id, NULL::VARCHAR AS k, %s::VARCHAR AS v"
		f.put(fmt.Sprintf(rows, "NULL"))
		f.put(fmt.Sprintf(rows, "NULL"))
		assert.Empty(t, f.feed())
		f.put(fmt.Sprintf(rows, "'x'"))
		assert.Equal(t, []string{"1|NULL|x"}, f.rows())
		assert.Equal(t, []string{"update_postimage|1|NULL|x", "update_preimage|1|NULL|NULL"}, f.feed())
	})
}

func TestReplaceSwapsAGroup(t *testing.T) {
	t.Parallel()
	f := newTable(t, keyed("id"))
	f.put(values("id, g", "(1, 'a'), (2, 'a'), (3, 'b'), (4, NULL)"))
	replace := func(rows string) error {
		_, err := f.change(func(ctx context.Context, w *table.Writer) (*table.Pending, error) {
			return w.Replace(ctx, []string{"g"}, values("g", "('a'), (NULL)"), values("id, g", rows))
		})
		return err
	}
	_ = f.refuses("duplicate key", func() error { return replace("(3, 'a')") })
	require.NoError(t, replace("(1, 'a'), (5, 'a')"))
	assert.Equal(t, []string{"delete|2|a", "delete|4|NULL", "insert|5|a"}, f.feed())
}

func TestAnOverwriteIsDeletesAndInsertsThatCancel(t *testing.T) {
	t.Parallel()
	f := newTable(t, keyed("id"))
	f.put(values("id", "(1), (2), (3)"))
	require.NoError(t, f.tryOverwrite(values("id", "(1), (8)")))
	assert.Equal(t, []string{"delete|1", "delete|2", "delete|3", "insert|1", "insert|8"}, f.feed())
	assert.Equal(t, []string{"2|-1", "3|-1", "8|1"}, f.lines(func(ctx context.Context, t harness.Table) (string, error) {
		net, err := t.Changes(ctx, 0, t.Latest)
		return net.Weighted, err
	}))

	// A feed with a file missing must not pass for a shorter one.
	require.NoError(t, f.store.Delete(t.Context(), f.lastCommit().Removes[0].Path, ""))
	assert.ErrorIs(t, f.try(func(ctx context.Context, t harness.Table) error {
		_, err := t.Changes(ctx, 0, t.Latest)
		return err
	}), delta.ErrFeedUnavailable)
}

func TestAddedColumnsRewriteNothing(t *testing.T) {
	eachLayout(t, keyed("id"), func(t *testing.T, f *fixture) {
		f.put("SELECT 1 AS id")
		id := f.latest().Metadata.ID
		f.put("SELECT NULL AS note, id FROM this UNION ALL SELECT 'new', 2")
		assert.Empty(t, f.lastCommit().Removes)
		assert.Equal(t, []string{"NULL|1", "new|2"}, f.rows())
		f.put("SELECT coalesce(note, 'late') AS note, id FROM this")
		assert.Equal(t, []string{"update_postimage|late|1", "update_preimage|NULL|1"}, f.feed())

		f.put("SELECT id::BIGINT + 4e9::BIGINT AS id FROM this")
		assert.Equal(t, []string{"4000000001", "4000000002"}, f.rows(), "a dropped and a retyped column rebuild the table")
		f.decl.PartitionBy = []string{"p"}
		f.put("SELECT id, id % 2 AS p FROM this")
		assert.Len(t, f.latest().Files, 2)
		assert.Equal(t, id, f.latest().Metadata.ID)
	})
}

func TestAnotherToolsColumnsStay(t *testing.T) {
	t.Parallel()
	f := newTable(t, keyed("id"))
	f.define(columnsOf(t, "ID", "BIGINT", "theirs", "VARCHAR"), nil)
	f.put("SELECT 1::INTEGER AS id, 'x' AS mine")
	assert.Equal(t, []string{"ID", "theirs", "mine"}, f.latest().Schema.Names())
	assert.Equal(t, []string{"1|NULL|x"}, f.rows())
	f.refusesRows(`its column "ID" is long`, "SELECT 'one' AS id")
}

func TestCompactionChangesNoRow(t *testing.T) {
	eachLayout(t, pipeline.Table{Key: []string{"id"}, PartitionBy: []string{"p"}}, func(t *testing.T, f *fixture) {
		f.put(values("id, p", "(0, 'a'), (1, 'a'), (2, NULL), (3, NULL), (4, 'c')"))
		f.apply("(5, 'a', 1), (2, NULL, -1)")
		assert.Zero(t, f.compact(table.Routine).Removed)
		rows := f.rows()

		done := f.compact(table.Thorough)
		assert.Equal(t, map[bool]int{false: 2, true: 3}[f.decl.DeletionVectors], done.Removed)
		assert.Equal(t, rows, f.rows())
		assert.Empty(t, f.feed())
		require.Len(t, done.Snapshot.Files, 3)
		for _, file := range done.Snapshot.Files {
			assert.Nil(t, file.DeletionVector)
		}
		assert.Equal(t, done.Snapshot.Version, f.compact(table.Thorough).Snapshot.Version)

		_, err := delta.Open(f.store).Restore(t.Context(), 0)
		require.NoError(t, err)
		assert.Equal(t, []string{"0|a", "1|a", "2|NULL", "3|NULL", "4|c"}, f.rows())
	})
}

func TestHeavyVectorsAreCompacted(t *testing.T) {
	t.Parallel()
	f := newTable(t, pipeline.Table{Key: []string{"id"}, DeletionVectors: true})
	f.put("SELECT range AS id FROM range(10000)")
	f.put("SELECT * FROM this WHERE id >= 1500")
	assert.Zero(t, f.compact(table.Routine).Removed)
	f.put("SELECT * FROM this WHERE id >= 3000")
	done := f.compact(table.Routine)
	require.Equal(t, 1, done.Removed)
	assert.Nil(t, done.Snapshot.Files[0].DeletionVector)
	assert.Len(t, f.rows(), 7000)
}

func TestRoutineCompactionSparesAFileThatDwarfsTheOthers(t *testing.T) {
	t.Parallel()
	f := newTable(t, keyed("id"))
	f.put("SELECT range AS id, md5(range::VARCHAR) AS v FROM range(5000)")
	large := f.latest().Files[0].Path
	for i := range table.Routine.SmallFiles {
		f.apply(fmt.Sprintf("(%d, 'a', 1)", 5000+i))
	}
	done := f.compact(table.Routine)
	assert.Equal(t, []int{table.Routine.SmallFiles, 1}, []int{done.Removed, done.Added})
	assert.Equal(t, large, done.Snapshot.Files[0].Path)
	assert.Len(t, f.compact(table.Thorough).Snapshot.Files, 1)
	assert.Len(t, f.rows(), 5000+table.Routine.SmallFiles)
}

func TestStatisticsSaveDownloads(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ name, key string }{
		{"integer", "%d"},
		{"text", "'" + strings.Repeat("k", 20) + "%03d'"},
		{"decimal", "%d.25"},
		{"date", "DATE '2024-01-01' + %d"},
		{"timestamp", "TIMESTAMPTZ '2024-01-01 00:00:00.000999' + INTERVAL %d SECOND"},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := newTableAt(t, storetest.GCS(t), keyed("id"))
			key := func(n int) string { return fmt.Sprintf(c.key, n) }
			f.put(values("id, v", fmt.Sprintf("(%s, 'a'), (%s, 'a')", key(100), key(109))))
			for n := 110; n < 140; n += 10 {
				f.apply(fmt.Sprintf("(%s, 'a', 1), (%s, 'a', 1)", key(n), key(n+9)))
				assert.Empty(t, f.fetched, "new keys lie beyond every file")
			}
			f.apply(fmt.Sprintf("(%[1]s, 'a', -1), (%[1]s, 'b', 1)", key(119)))
			assert.Len(t, f.fetched, 1)

			assert.Len(t, f.lines(func(ctx context.Context, t harness.Table) (string, error) {
				return t.Rows(ctx, t.Latest, table.Restriction{Columns: []string{"id"}, Values: values("id", "("+key(100)+"), ("+key(139)+"), (NULL)")})
			}), 4)
			assert.Len(t, f.fetched, 2)

			f.with(func(ctx context.Context, open harness.Table) error {
				n, err := open.Count(ctx, open.Latest)
				assert.EqualValues(t, 8, n)
				return err
			})
			assert.Empty(t, f.fetched)
			assert.Len(t, f.rows(), 8)
			assert.Len(t, f.fetched, 4)
		})
	}
}

func TestReservedColumnNamesAreRefused(t *testing.T) {
	t.Parallel()
	f := newTable(t, keyed())
	for _, name := range []string{"_change_type", "_Commit_Version", engine.Weight} {
		f.refusesRows("is reserved", "SELECT 1 AS "+name)
	}
}
