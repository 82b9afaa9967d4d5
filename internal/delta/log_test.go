package delta_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/base/parquet"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/internal/store/storetest"
)

func TestNoTable(t *testing.T) {
	eachStore(t, func(t *testing.T, uri string) {
		_, err := open(t, uri).Latest(t.Context())
		assert.ErrorIs(t, err, delta.ErrNoTable)
		_, err = open(t, uri).At(t.Context(), 500)
		assert.ErrorIs(t, err, delta.ErrNoTable)
		_, err = open(t, uri).History(t.Context(), 1)
		assert.ErrorIs(t, err, delta.ErrNoTable)
	})
}

func TestRequestsDoNotGrowWithHistory(t *testing.T) {
	f := create(t)
	for i := range 53 {
		f.append(i)
	}
	var requests atomic.Int64
	table := f.hooked(func(_, _ string, call func() error) error {
		requests.Add(1)
		return call()
	})
	s, err := table.Latest(t.Context())
	require.NoError(t, err)
	assert.Equal(t, f.head.Files, s.Files, "the order of files survives a checkpoint")
	assert.EqualValues(t, 6, requests.Swap(0), "the hint, a listing, the checkpoint and three commits")

	_, err = table.At(t.Context(), 51)
	require.NoError(t, err)
	_, err = table.Changes(t.Context(), 52, 53)
	require.NoError(t, err)
	assert.Zero(t, requests.Swap(0))

	_, err = table.Latest(t.Context())
	require.NoError(t, err)
	assert.EqualValues(t, 1, requests.Swap(0))
	_, err = table.Commit(t.Context(), s, delta.Change{})
	require.NoError(t, err)
	assert.EqualValues(t, 2, requests.Swap(0))
}

// A reader that goes by version alone takes a re-created table for the old one.
func TestTableIDTellsARecreatedTable(t *testing.T) {
	f := create(t)
	id := f.head.Metadata.ID
	f.overwrite(1)
	d := definition()
	d.Schema[0].Name = "renamed"
	old := f.commit(delta.Change{Define: d, Remove: f.head.Files})
	assert.Equal(t, id, old.Metadata.ID)

	writer := open(t, f.uri)
	removeAll(t, f.uri, "*")
	_, err := writer.Commit(t.Context(), old, delta.Change{})
	assert.Contains(t, conflictOf(t, err).Reason, "deleted")
	again := createAt(t, f.uri)
	for i := range 4 {
		again.append(i)
	}
	s, err := f.Latest(t.Context())
	require.NoError(t, err)
	assert.NotEqual(t, id, s.Metadata.ID)
	s, err = f.At(t.Context(), 2)
	require.NoError(t, err)
	assert.Equal(t, again.head.Metadata.ID, s.Metadata.ID, "nothing cached outlives the old table")
	_, err = writer.Commit(t.Context(), old, delta.Change{})
	assert.Contains(t, conflictOf(t, err).Reason, "replaced")
}

// Paths are escaped twice, and a reader that decodes them once too often or too seldom finds no file.
func TestPartitionValuesAreEscapedOnDiskAndAgainInTheLog(t *testing.T) {
	eachStore(t, func(t *testing.T, uri string) {
		f := createAt(t, uri)
		values := []string{"a:b", "A/A", "B B", "a?", "é", "a%b", "a+b", "..", "a%2Fb", "__HIVE_DEFAULT_PARTITION__", strings.Repeat("é", 500)}
		var files []delta.File
		for i, value := range values {
			files = append(files, f.file(value, i)...)
		}
		f.commit(delta.Change{Add: files})
		assert.True(t, strings.HasPrefix(files[0].Path, "p=a%3Ab/"))
		log, _, err := store.Read(t.Context(), f.Store(), "_delta_log/00000000000000000001.json")
		require.NoError(t, err)
		assert.Contains(t, string(log), `"path":"p=a%253Ab/`)

		s := f.reopened()
		require.Len(t, s.Files, len(values))
		for i, file := range s.Files {
			value, _ := s.Partition(file, "P")
			assert.Equal(t, values[i], value)
			assert.Equal(t, []int{i}, f.read(file, nil, nil))
		}
	})
}

// Other engines match a remove to its add by the path's spelling.
func TestRemoveRepeatsTheSpellingOfItsAdd(t *testing.T) {
	f := create(t)
	f.foreign(`{"add":{"path":"p=wrong/a%2bb","partitionValues":{"p":"right"},"size":1}}`, `{"add":{"path":"file://`+f.uri+`/c","size":1}}`)
	assert.Equal(t, "p=wrong/a+b", f.head.Files[0].Path)
	assert.Equal(t, "c", f.head.Files[1].Path)
	assert.True(t, f.in("right")(f.head.Files[0]), "values come from the log, not from folders")
	require.NoError(t, f.Checkpoint(t.Context(), f.head))
	f.head = f.reopened()
	f.commit(delta.Change{Remove: f.head.Files})
	log, err := os.ReadFile(commitPath(f.uri, 2))
	require.NoError(t, err)
	assert.Contains(t, string(log), `"path":"p=wrong/a%2bb"`)
	assert.Contains(t, string(log), `"path":"file://`+f.uri+`/c"`)
}

func TestPathsOutsideTheTableAreRefused(t *testing.T) {
	f := create(t)
	lines := []string{`{"add":{"path":"x","deletionVector":{"storageType":"u","pathOrInlineDv":"..vBn[lx{q8@P<9BNH/isA"}}}`}
	for _, path := range []string{"../x", "a/../../x", "%2E%2E/x", "%2Fx", "/x", f.uri + "2/x", f.uri + "/../x", "gs://other/x", "a%00"} {
		lines = append(lines, `{"add":{"path":"`+path+`"}}`, `{"add":{"path":"x","deletionVector":{"storageType":"p","pathOrInlineDv":"`+path+`"}}}`)
	}
	for _, line := range lines {
		writeFile(t, commitPath(f.uri, 1), line)
		_, err := open(t, f.uri).Latest(t.Context())
		assert.ErrorContains(t, err, "outside the table", line)
	}
}

func TestDamagedCommitIsAnError(t *testing.T) {
	f := create(t)
	for _, content := range []string{"", `{"add":{"path":"x"}}` + "\n" + `{"add":{"pa`, `{"add":{}}`, `[1]`} {
		writeFile(t, commitPath(f.uri, 1), content)
		_, err := open(t, f.uri).Latest(t.Context())
		assert.ErrorIs(t, err, delta.ErrCorrupt, content)
	}
	require.NoError(t, os.Rename(commitPath(f.uri, 1), commitPath(f.uri, 1<<60)))
	_, err := open(t, f.uri).Latest(t.Context())
	assert.ErrorIs(t, err, delta.ErrVersionGone)
}

// A checkpoint that drops transactions or tombstones doubles rows, or lets vacuum delete files too soon.
func TestCheckpointKeepsTheWholeState(t *testing.T) {
	eachStore(t, func(t *testing.T, uri string) {
		f := createAt(t, uri, "delta.enableDeletionVectors", "true")
		// NULL and empty partition values are the same, and must stay so.
		kept := slices.Concat(f.file("", 1, 2), f.file("", 3), f.file("2024-01-02 03:04:05.123456", 4))
		kept[1].PartitionValues["p"] = nil
		f.commit(delta.Change{Add: kept, Txns: map[string]int64{"early": 0}})
		f.mark(0, 1)
		for previous := []delta.File(nil); f.head.Version < 11; {
			next := f.file("a", 5)
			f.commit(delta.Change{Add: next, Remove: previous})
			previous = next
		}
		assert.Len(t, f.vacuum(delta.VacuumOptions{LogRetention: new(time.Duration(0))}).LogDeleted, 10)

		s := f.reopened()
		assert.Equal(t, f.head.Files, s.Files)
		assert.Equal(t, f.head.Metadata, s.Metadata)
		assert.Equal(t, f.head.Protocol, s.Protocol)
		assert.Equal(t, map[string]int64{"early": 0}, s.Txns)
		assert.Equal(t, []int{1, 3, 4, 5}, f.ids(11))
		assert.Len(t, slices.DeleteFunc(slices.Clone(s.Files), f.in("")), 2)
		assert.Equal(t, 8, checkpointColumn(t, f, 10, "remove.path"), "seven overwritten files, and the one that got a vector")

		_, err := open(t, uri).At(t.Context(), 9)
		assert.ErrorIs(t, err, delta.ErrVersionGone)
		history, err := open(t, uri).History(t.Context(), 5)
		require.NoError(t, err)
		require.Len(t, history, 2)
		assert.EqualValues(t, 11, history[0].Version)
	})
}

func checkpointColumn(t *testing.T, f *fixture, version int, field string) (values int) {
	data, _, err := store.Read(t.Context(), f.Store(), fmt.Sprintf("_delta_log/%020d.checkpoint.parquet", version))
	require.NoError(t, err)
	r, err := parquet.NewReader(data)
	require.NoError(t, err)
	r.Strings(field, func(int, string) { values++ })
	require.NoError(t, r.Err())
	return values
}

func TestCheckpointKeepsDomainsAndDropsExpiredTombstones(t *testing.T) {
	f := create(t)
	f.foreign(`{"domainMetadata":{"domain":"a","configuration":"{}"}}`, `{"domainMetadata":{"domain":"b","configuration":"{}"}}`,
		`{"remove":{"path":"old","deletionTimestamp":1}}`)
	require.NoError(t, f.Checkpoint(t.Context(), f.head))
	require.NoError(t, f.Checkpoint(t.Context(), f.head), "a second one is no error")
	f.foreign(`{"domainMetadata":{"domain":"b","removed":true}}`)
	require.NoError(t, f.Checkpoint(t.Context(), f.head))
	assert.Equal(t, 1, checkpointColumn(t, f, 2, "domainMetadata.domain"))
	assert.Zero(t, checkpointColumn(t, f, 2, "remove.path"))
}

// _last_checkpoint is only a hint, and a checkpoint only a short cut.
func TestBadHintsAndCheckpointsAreReadAround(t *testing.T) {
	f := create(t, "delta.checkpointInterval", "3")
	for i := range 7 {
		f.append(i)
	}
	log := filepath.Join(f.uri, "_delta_log")
	check := func() {
		for _, hint := range []string{`{"version":6}`, `{"version":3}`, `{"version":7}`, `{"version":900}`, `{"version":-4}`, `{"vers`, ""} {
			writeFile(t, filepath.Join(log, "_last_checkpoint"), hint)
			assert.Equal(t, f.head.Files, f.reopened().Files, hint)
		}
	}
	check()
	writeFile(t, filepath.Join(log, "00000000000000000007.checkpoint.0000000001.0000000002.parquet"), "half")
	writeFile(t, filepath.Join(log, "00000000000000000006.checkpoint.parquet"), "damaged")
	check()
	removeAll(t, log, "*5.json")
	_, err := open(t, f.uri).Latest(t.Context())
	assert.ErrorContains(t, err, "6.checkpoint.parquet is corrupt")
}

// The commit is made by then, so an error would have the caller repeat it.
func TestFailedCheckpointDoesNotFailTheCommit(t *testing.T) {
	f := create(t, "delta.checkpointInterval", "1")
	failed := false
	f.Table = f.hooked(func(op, name string, call func() error) error {
		if op == storetest.Put && strings.Contains(name, "checkpoint") {
			failed = true
			return errBroken
		}
		return call()
	})
	f.append(1)
	assert.True(t, failed)
	assert.Equal(t, []int{1}, f.ids(1))
}

func TestHistory(t *testing.T) {
	f := create(t)
	f.commit(delta.Change{Operation: "MERGE", Parameters: map[string]string{"a": `"b"`}, Metrics: map[string]string{"n": "1"}})
	f.foreign(`{"commitInfo":{"operation":"ODD","operationParameters":{"list":[1],"flag":true},"operationMetrics":7}}`)
	history, err := open(t, f.uri).History(t.Context(), 2)
	require.NoError(t, err)
	require.Len(t, history, 2)
	assert.Equal(t, map[string]string{"list": "[1]", "flag": "true"}, history[0].Info.Parameters)
	assert.Equal(t, "MERGE", history[1].Operation)
	assert.Equal(t, delta.CommitInfo{
		Parameters: map[string]string{"a": `"b"`}, Metrics: map[string]string{"n": "1"}, Engine: "Atlas", TxnID: history[1].Info.TxnID, Written: history[1].Info.Written,
	}, history[1].Info)
	assert.WithinDuration(t, time.Now(), history[1].Timestamp, time.Minute)
	assert.NotEqual(t, history[0].Stamp, history[1].Stamp)
}
