package delta_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/internal/store/storetest"
)

// A reader of change files alone misses overwrites, and one that reads both kinds of action doubles rows.
func TestFeedComesFromChangeFilesOrElseFromAddsAndRemoves(t *testing.T) {
	f := create(t)
	f.append(1, 2, 3)
	f.overwrite(8)
	assert.Equal(t, []string{"-1", "-2", "-3", "+8"}, f.changes(2, 2))
	f.commit(delta.Change{Remove: f.head.Files, Add: f.file("a", 8, 9), CDC: f.changeFile("a", 9)})
	assert.Equal(t, []string{"9"}, f.changes(3, 3))
}

// Applied in the log's order, an overwrite that keeps a key would delete it.
func TestRemovalsComeFirstAndGetTheirPartitions(t *testing.T) {
	f := create(t)
	old := f.append(1).Files[0]
	f.foreign(`{"add":{"path":"`+f.file("b", 1)[0].Path+`","partitionValues":{"p":"b"},"size":3,"dataChange":true}}`,
		`{"remove":{"path":"`+old.Path+`","dataChange":true}}`)
	assert.Equal(t, []string{"-1", "+1"}, f.changes(2, 2))
	for _, from := range []int64{1, 2} {
		feed, err := open(t, f.uri).Changes(t.Context(), from, 2)
		require.NoError(t, err)
		removal := feed.Parts[len(feed.Parts)-2].File
		assert.Equal(t, old.PartitionValues, removal.PartitionValues)
		assert.Equal(t, old.Size, removal.Size)
	}
}

// Skipping a vacuumed file would pass off part of the changes as all of them.
func TestVacuumedFilesAreNotSkipped(t *testing.T) {
	f := create(t, "delta.enableDeletionVectors", "true")
	gone := f.append(1, 2).Files[0]
	f.mark(0, 0)
	f.overwrite(3)
	assert.Len(t, f.vacuum(delta.VacuumOptions{Retention: new(time.Duration(0))}).Deleted, 2)
	feed, err := f.Changes(t.Context(), 1, 1)
	require.NoError(t, err)
	require.Len(t, feed.Parts, 1)
	assert.Equal(t, gone.Path, feed.Parts[0].File.Path, "the reader must meet the missing file")
	_, err = f.Changes(t.Context(), 2, 3)
	assert.ErrorIs(t, err, delta.ErrFeedUnavailable)
}

// A feed that takes whichever commits it finds loses a version for good.
func TestEveryVersionOfTheRangeIsRequired(t *testing.T) {
	f := create(t, "delta.checkpointInterval", "4")
	for i := range 5 {
		f.append(i)
	}
	for hidden := 3; hidden <= 5; hidden++ {
		table := f.hooked(func(op, name string, call func() error) error {
			if op == storetest.Get && strings.HasSuffix(name, fmt.Sprintf("%d.json", hidden)) {
				return store.ErrNotFound
			}
			return call()
		})
		_, err := table.Changes(t.Context(), 3, 5)
		assert.ErrorIs(t, err, delta.ErrFeedUnavailable)
		_, err = table.Commits(t.Context(), 3, 5)
		assert.ErrorIs(t, err, delta.ErrVersionGone)
	}
}

// A bookmark beyond the table must not pass for "nothing new".
func TestFeedAtTheEndOfTheLog(t *testing.T) {
	f := create(t)
	f.append(1)
	f.append(2)
	assert.Equal(t, []string{"+2"}, f.changes(2, 2))
	assert.Empty(t, f.changes(3, 2))
	_, err := f.Changes(t.Context(), 4, 2)
	assert.ErrorContains(t, err, "not a valid range")
	_, err = f.Changes(t.Context(), 3, 3)
	assert.ErrorIs(t, err, delta.ErrFutureVersion)
	assert.NotErrorIs(t, err, delta.ErrFeedUnavailable)
}

// Compaction that counts as a change sends every row downstream again.
func TestCompactionIsNoChange(t *testing.T) {
	f := create(t)
	f.append(1)
	f.append(2)
	f.commit(delta.Change{Remove: f.head.Files, Add: f.file("a", 1, 2), Rearrange: true})
	assert.Empty(t, f.changes(3, 3))
	assert.Equal(t, []string{"+1", "+2"}, f.changes(0, 3))
}

// Old files read with a schema that does not fit them give NULLs or wrong values without any error.
func TestFeedAcrossSchemaChanges(t *testing.T) {
	list := func(fields ...schema.Field) schema.Field {
		return schema.Field{Name: "l", Type: schema.ArrayOf(schema.StructOf(fields...))}
	}
	extra := schema.Field{Name: "x", Type: schema.Of(schema.Date)}
	required := schema.Field{Name: "x", Type: extra.Type, Required: true}
	for name, c := range map[string]struct {
		before, after schema.Schema
		fits          bool
	}{
		"added":          {nil, schema.Schema{extra}, true},
		"added inside":   {schema.Schema{list(idField)}, schema.Schema{list(extra, idField)}, true},
		"widened":        {schema.Schema{extra}, schema.Schema{{Name: "x", Type: schema.Of(schema.TimestampNTZ)}}, true},
		"made nullable":  {schema.Schema{required}, schema.Schema{extra}, true},
		"added required": {nil, schema.Schema{required}, false},
		"made required":  {schema.Schema{extra}, schema.Schema{required}, false},
		"renamed":        {schema.Schema{extra}, schema.Schema{{Name: "y", Type: extra.Type}}, false},
		"dropped inside": {schema.Schema{list(extra, idField)}, schema.Schema{list(idField)}, false},
		"retyped":        {schema.Schema{extra}, schema.Schema{{Name: "x", Type: idField.Type}}, false},
		"other SRID":     {schema.Schema{schema.Geometry("g", 4326)}, schema.Schema{schema.Geometry("g", 3857)}, false},
	} {
		t.Run(name, func(t *testing.T) {
			f := create(t)
			for i, fields := range []schema.Schema{c.before, c.after} {
				d := definition()
				d.Schema = append(d.Schema, fields...)
				f.commit(delta.Change{Define: d, Remove: f.head.Files, Add: f.file("a", i)})
			}
			f.append(2)
			for _, from := range []int64{1, 2} {
				feed, err := open(t, f.uri).Changes(t.Context(), from, 3)
				if !c.fits {
					assert.ErrorIs(t, err, delta.ErrFeedUnavailable)
					continue
				}
				require.NoError(t, err)
				assert.Equal(t, f.head.Schema, feed.End.Schema)
			}
			assert.Equal(t, []string{"+2"}, f.changes(3, 3))
		})
	}
}

// With column mapping, a column that is dropped and added again has the same name and other data.
func TestFeedIsNotReadAcrossAReplacedMappedColumn(t *testing.T) {
	mapped := func(physical string) schema.Schema {
		return schema.Schema{idField.WithMetadata("delta.columnMapping.physicalName", []byte(strconv.Quote(physical)))}
	}
	f, err := handMade(t, `{"minReaderVersion":2,"minWriterVersion":5}`, mapped("c1"),
		map[string]string{"delta.columnMapping.mode": "name", "delta.enableChangeDataFeed": "true"})
	require.NoError(t, err)
	f.foreign(metadataLine(t, f.head.Metadata, mapped("c2")))
	_, err = f.Changes(t.Context(), 0, 1)
	assert.ErrorIs(t, err, delta.ErrFeedUnavailable)
}

// Going by path alone drops a file whose vector changes, and reading vectors one way misses restored rows.
func TestVectorsAreDiffedBothWays(t *testing.T) {
	f := create(t, "delta.enableDeletionVectors", "true")
	f.append(10, 11, 12, 13)
	f.mark(0, 1)
	f.mark(0, 1, 2)
	f.commit(delta.Change{Remove: f.head.Files, Add: f.file("a", 10, 13), Rearrange: true, Txns: map[string]int64{"job": 4}})
	for _, version := range []int64{3, 2, 1, 3} {
		s, err := f.Restore(t.Context(), version)
		require.NoError(t, err)
		assert.Equal(t, f.ids(version), f.ids(s.Version))
		assert.EqualValues(t, 4, s.Txns["job"])
	}
	assert.Equal(t, []string{"-11", "-12"}, f.changes(2, 4))
	assert.Equal(t, []string{"-10", "-13", "+10", "+13"}, f.changes(5, 5))
	assert.Equal(t, []string{"+12", "+11", "-11", "-12"}, f.changes(6, 8))
}

func TestWriteVectors(t *testing.T) {
	f := create(t)
	files := slices.Concat(f.file("a", 1, 2, 3), f.file("a", 4, 5))
	files[0].Stats = `{"numRecords":3,"maxValues":{"id":999999999999999999},"tightBounds":true}`
	sets := []*roaring64.Bitmap{roaring64.BitmapOf(0, 2), roaring64.BitmapOf(1)}
	marked, err := f.WriteVectors(t.Context(), files, sets)
	require.NoError(t, err)
	assert.Equal(t, `{"maxValues":{"id":999999999999999999},"numRecords":3,"tightBounds":false}`, marked[0].Stats)
	rows, known := f.head.Rows(marked)
	assert.True(t, known)
	assert.EqualValues(t, 2, rows)

	var gets atomic.Int64
	table := f.hooked(func(_, _ string, call func() error) error {
		gets.Add(1)
		return call()
	})
	for i, file := range marked {
		deleted, err := table.Deleted(t.Context(), file)
		require.NoError(t, err)
		assert.Equal(t, sets[i].ToArray(), deleted.ToArray())
	}
	assert.EqualValues(t, 1, gets.Load())

	marked[0].DeletionVector.Cardinality++
	marked[1].DeletionVector.SizeInBytes--
	for _, file := range marked {
		_, err = table.Deleted(t.Context(), file)
		assert.ErrorIs(t, err, delta.ErrCorrupt)
	}
	_, err = f.WriteVectors(t.Context(), files[1:], sets[:1])
	assert.ErrorContains(t, err, "no row 2")
	_, err = f.WriteVectors(t.Context(), []delta.File{{Path: "x"}}, sets[:1])
	assert.ErrorContains(t, err, "numRecords")
}

// After any history, and a vacuum that honours a hold, each version's feed leads from the snapshot before it to its own.
func TestFeedAddsUpToTheSnapshots(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			f := create(t, "delta.enableDeletionVectors", "true", "delta.checkpointInterval", "4")
			for id := 0; f.head.Version < 30; id += 3 {
				switch n := random.IntN(8); {
				case n < 2 || len(f.head.Files) == 0:
					f.append(id, id+1, id+2)
				case n == 2:
					f.overwrite(id, id+1)
				case n == 3:
					f.commit(delta.Change{Remove: f.head.Files, Add: f.file("a", f.ids(f.head.Version)...), Rearrange: true})
				case n == 4:
					var err error
					f.head, err = f.Restore(t.Context(), random.Int64N(f.head.Version))
					require.NoError(t, err)
				default:
					i := random.IntN(len(f.head.Files))
					if rows, _ := f.head.Files[i].NumRecords(); rows > 0 {
						f.mark(i, random.Uint64N(uint64(rows)), random.Uint64N(uint64(rows)))
					}
				}
			}
			held := random.Int64N(25)
			ids := f.ids(held)
			f.vacuum(delta.VacuumOptions{Now: time.Now().AddDate(1, 0, 0), Holds: []delta.Hold{{Version: held}}})
			assert.Equal(t, ids, f.ids(held))
			for version := held + 1; version <= 30; version++ {
				for _, change := range f.changes(version, version) {
					id, err := strconv.Atoi(change[1:])
					require.NoError(t, err)
					at, found := slices.BinarySearch(ids, id)
					require.Equal(t, change[0] == '-', found, change)
					if found {
						ids = slices.Delete(ids, at, at+1)
					} else {
						ids = slices.Insert(ids, at, id)
					}
				}
				require.Equal(t, f.ids(version), ids, "version %d", version)
			}
		})
	}
}
