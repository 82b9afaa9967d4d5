package delta_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/store"
)

func names(objects []store.Info) []string {
	var list []string
	for _, o := range objects {
		list = append(list, o.Name)
	}
	return list
}

func inDays(n int) time.Time { return time.Now().Add(time.Duration(n) * 24 * time.Hour) }

func backdate(t *testing.T, days int, paths ...string) {
	for _, path := range paths {
		require.NoError(t, os.Chtimes(path, inDays(-days), inDays(-days)))
	}
}

func TestVacuumHonoursRetentionAndHolds(t *testing.T) {
	eachStore(t, func(t *testing.T, uri string) {
		f := createAt(t, uri, "delta.deletedFileRetentionDuration", "interval 1 week 2 days")
		first := f.append(1).Files[0].Path
		second := f.overwrite(2).Files[0].Path
		changes, orphan := f.changeFile("a", 2, 3), f.file("b", 4)[0].Path
		f.commit(delta.Change{Remove: f.head.Files, Add: f.file("a", 3), CDC: changes})

		assert.Empty(t, f.vacuum(delta.VacuumOptions{Now: inDays(8)}).Deleted)
		dry := f.vacuum(delta.VacuumOptions{Now: inDays(10), DryRun: true})
		assert.ElementsMatch(t, []string{first, second, changes[0].Path, orphan}, names(dry.Deleted))
		assert.Equal(t, []int{1}, f.ids(1))

		result := f.vacuum(delta.VacuumOptions{Now: inDays(10), Holds: []delta.Hold{{Version: 2, By: "slow"}, {Version: 3, By: "prompt"}}})
		assert.ElementsMatch(t, []string{first, orphan}, names(result.Deleted))
		assert.Equal(t, []delta.Held{{By: "slow", Version: 2, Files: 2}}, result.Held)
		assert.Equal(t, []int{2}, f.ids(2))
		assert.Equal(t, []string{"2", "3"}, f.changes(3, 3))

		_, err := f.Restore(t.Context(), 1)
		assert.ErrorContains(t, err, first+" has been vacuumed")
		assert.Len(t, f.vacuum(delta.VacuumOptions{Now: inDays(10)}).Deleted, 2)
		assert.Equal(t, []int{3}, f.ids(3))
	})
}

// Retention counts from a file's removal, even when a checkpoint has already dropped its tombstone.
func TestVacuumKeepsOldFilesRemovedLately(t *testing.T) {
	f := create(t)
	old := f.append(1).Files[0].Path
	backdate(t, 60, filepath.Join(f.uri, old), commitPath(f.uri, 0), commitPath(f.uri, 1))
	f.foreign(`{"remove":{"path":"` + old + `","dataChange":true}}`)
	require.NoError(t, f.Checkpoint(t.Context(), f.head))
	f.Table = open(t, f.uri)
	assert.Empty(t, f.vacuum(delta.VacuumOptions{}).Deleted)
	assert.Equal(t, []string{old}, names(f.vacuum(delta.VacuumOptions{Now: inDays(8)}).Deleted))
}

func TestGraceProtectsFilesNotYetCommitted(t *testing.T) {
	f := create(t)
	changes := f.changeFile("a", 1)
	f.commit(delta.Change{CDC: changes})
	staged := f.file("a", 2)
	result := f.vacuum(delta.VacuumOptions{Retention: new(time.Duration(0)), Grace: time.Hour})
	assert.Equal(t, []string{changes[0].Path}, names(result.Deleted))
	assert.Equal(t, []int{2}, f.ids(f.commit(delta.Change{Add: staged}).Version))
}

func TestVacuumLeavesWhatIsNotTheTables(t *testing.T) {
	f := create(t)
	orphans := []string{"x.parquet", "Ab/deletion_vector_1.bin", "_change_data/p=1/x.parquet", "old=1/x.parquet"}
	for _, name := range append(orphans,
		"README.md", "_x.parquet", ".tmp/x.parquet", "_q=1/x.parquet", "exports/x.parquet", "t/_delta_log/0.json", "t/p=1/x.parquet") {
		writeFile(t, filepath.Join(f.uri, name), "x")
	}
	assert.ElementsMatch(t, orphans, names(f.vacuum(delta.VacuumOptions{Now: inDays(90)}).Deleted))
}

// Commits deleted ahead of the only checkpoint leave versions that are in the log but cannot be read.
func TestLogIsCleanedOnlyUpToACheckpoint(t *testing.T) {
	f := create(t, "delta.checkpointInterval", "9")
	for i := range 9 {
		f.append(i)
	}
	for version := range int64(6) {
		backdate(t, 40, commitPath(f.uri, version))
	}
	assert.Empty(t, f.vacuum(delta.VacuumOptions{}).LogDeleted)

	writeFile(t, filepath.Join(f.uri, "_delta_log/00000000000000000005.checkpoint.parquet"), "damaged")
	assert.Empty(t, f.vacuum(delta.VacuumOptions{}).LogDeleted)

	s, err := f.At(t.Context(), 3)
	require.NoError(t, err)
	require.NoError(t, f.Checkpoint(t.Context(), s))
	result := f.vacuum(delta.VacuumOptions{Holds: []delta.Hold{{Version: 2, By: "slow"}}})
	assert.Empty(t, result.LogDeleted)
	require.Len(t, result.Held, 1)
	assert.Positive(t, result.Held[0].LogFiles)

	assert.Len(t, f.vacuum(delta.VacuumOptions{}).LogDeleted, 3)
	assert.FileExists(t, commitPath(f.uri, 3))
	assert.Equal(t, []int{0, 1, 2, 3}, f.ids(4))

	f.commit(delta.Change{Define: definition("delta.enableExpiredLogCleanup", "false")})
	assert.Empty(t, f.vacuum(delta.VacuumOptions{Now: inDays(90)}).LogDeleted)
}

func TestCleanupKeepsTheSidecarsInUse(t *testing.T) {
	dir := unpack(t, "v2-checkpoints-json-with-sidecars")
	before, err := open(t, dir).Latest(t.Context())
	require.NoError(t, err)
	_, err = open(t, dir).Vacuum(t.Context(), delta.VacuumOptions{Now: inDays(90)})
	require.NoError(t, err)
	sidecars, err := os.ReadDir(filepath.Join(dir, "_delta_log", "_sidecars"))
	require.NoError(t, err)
	assert.Len(t, sidecars, 2)
	after, err := open(t, dir).Latest(t.Context())
	require.NoError(t, err)
	assert.Equal(t, before.Files, after.Files)
}

func TestRestoreBringsBackTheDefinition(t *testing.T) {
	f := create(t)
	old := f.append(1)
	f.commit(delta.Change{Define: &delta.Definition{Schema: schema.Schema{partField}}, Remove: old.Files})
	s, err := f.Restore(t.Context(), 1)
	require.NoError(t, err)
	assert.Equal(t, old.Metadata, s.Metadata)
	assert.Equal(t, old.Files, f.reopened().Files)
}
