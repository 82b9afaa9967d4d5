package local_test

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/internal/store/cache"
	"github.com/atlas/atlas/internal/store/local"
	"github.com/atlas/atlas/internal/store/storetest"
	"github.com/atlas/atlas/internal/testkit/testenv"
)

func TestListFollowsLinksButNotLoops(t *testing.T) {
	dir, elsewhere := t.TempDir(), storetest.TempFile(t, "linked")
	for name, target := range map[string]string{"file": elsewhere, "folder": filepath.Dir(elsewhere), "loop": dir, "broken": "nothing"} {
		require.NoError(t, os.Symlink(target, filepath.Join(dir, name)))
	}
	s := storetest.Open(t, dir)
	require.Equal(t, []string{"file", "folder/scratch"}, storetest.Names(t, s, store.Range{}))
	require.Equal(t, "linked", storetest.Read(t, s, "file"))
}

type spyReader struct {
	io.ReadSeeker
	spy func()
}

func (s spyReader) Read(p []byte) (int, error) { s.spy(); return s.ReadSeeker.Read(p) }

// What is on disk half way through a write is what a crash would leave.
func TestAnUnfinishedWriteIsInvisible(t *testing.T) {
	s := storetest.NewLocal(t)
	old := storetest.Write(t, s, "bookmarks/t", "1", store.Absent)
	_, err := s.Put(t.Context(), "bookmarks/t", spyReader{strings.NewReader("2"), func() {
		entries, err := os.ReadDir(filepath.Join(s.URI(), "bookmarks"))
		require.NoError(t, err)
		require.Len(t, entries, 1)
		require.Equal(t, []string{"bookmarks/t"}, storetest.Names(t, s, store.Range{}))
		require.Equal(t, "1", storetest.Read(t, s, "bookmarks/t"))
	}}, old.Generation)
	require.NoError(t, err)
	entries, err := os.ReadDir(s.URI())
	require.NoError(t, err)
	require.Len(t, entries, 1)
}

func TestOnlyAbandonedStagedFilesAreSwept(t *testing.T) {
	dir, long := t.TempDir(), time.Now().Add(-2*time.Hour)
	abandoned, active := filepath.Join(dir, ".atlas-staged-A"), filepath.Join(dir, ".atlas-staged-B")
	require.NoError(t, errors.Join(os.WriteFile(abandoned, nil, 0o600), os.WriteFile(active, nil, 0o600), os.Chtimes(abandoned, long, long)))
	storetest.Write(t, storetest.Open(t, dir), "x", "", store.Absent)
	require.NoFileExists(t, abandoned)
	require.FileExists(t, active)
}

func TestLocalFilesAreNotCopied(t *testing.T) {
	base, file := storetest.NewLocal(t), storetest.TempFile(t, "rows")
	var calls []string
	s := store.Sub(storetest.Hook(base, func(op, name string, call func() error) error {
		calls = append(calls, op+" "+name)
		return call()
	}), "t")
	require.NoError(t, store.Upload(t.Context(), s, "p", file))
	cacheDir := filepath.Join(t.TempDir(), "cache")
	paths, release, err := cache.New(cacheDir, 1<<20).Fetch(t.Context(), s, []string{"p"})
	require.NoError(t, err)
	release()
	require.Equal(t, []string{filepath.Join(base.URI(), "t", "p")}, paths)
	before, beforeErr := os.Stat(file)
	after, afterErr := os.Stat(paths[0])
	require.NoError(t, errors.Join(beforeErr, afterErr))
	require.True(t, os.SameFile(before, after))
	require.NoDirExists(t, cacheDir)
	require.Equal(t, []string{"put t/p", "get t/p"}, calls)
}

func TestProcessesLoseNoUpdate(t *testing.T) {
	const processes, increments = 3, 25
	if uri := os.Getenv("ATLAS_TEST_COUNTER"); uri != "" {
		s := storetest.Open(t, uri)
		for done := 0; done < increments; {
			data, info, err := store.Read(t.Context(), s, "n")
			require.NoError(t, err)
			if _, err = store.Write(t.Context(), s, "n", append(data, '+'), info.Generation); !errors.Is(err, store.ErrPrecondition) {
				require.NoError(t, err)
				done++
			}
		}
		return
	}
	for _, s := range []store.Store{storetest.NewLocal(t), storetest.NewGCS(t)} {
		storetest.Write(t, s, "n", "", store.Absent)
		var children []*exec.Cmd
		for range processes {
			child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
			child.Env, child.Stderr = append(os.Environ(), "ATLAS_TEST_COUNTER="+s.URI()), os.Stderr
			require.NoError(t, child.Start())
			children = append(children, child)
		}
		for i, child := range children {
			require.NoError(t, child.Wait(), strconv.Itoa(i))
		}
		require.Len(t, storetest.Read(t, s, "n"), processes*increments)
	}
}

func TestOverlayLeavesItsBaseAlone(t *testing.T) {
	for _, base := range []store.Store{storetest.NewLocal(t), storetest.NewGCS(t)} {
		ctx := t.Context()
		storetest.Write(t, base, "kept", "kept", store.Absent)
		replaced, deleted := storetest.Write(t, base, "replaced", "old", store.Absent), storetest.Write(t, base, "deleted", "old", store.Absent)
		before, err := base.List(ctx, store.Range{})
		require.NoError(t, err)

		s := local.Overlay(base, t.TempDir())
		require.ErrorIs(t, store.Upload(ctx, s, "kept", storetest.TempFile(t, "")), store.ErrPrecondition)
		require.ErrorIs(t, s.Delete(ctx, "kept", "stale"), store.ErrPrecondition)
		require.NoError(t, store.Upload(ctx, s, "added", storetest.TempFile(t, "added")))
		storetest.Write(t, s, "replaced", "new", replaced.Generation)
		require.NoError(t, s.Delete(ctx, "deleted", deleted.Generation))
		require.Equal(t, []string{"added", "kept", "replaced"}, storetest.Names(t, s, store.Range{}))
		c := cache.New(t.TempDir(), 1<<20)
		paths, release, err := c.Fetch(ctx, s, []string{"added", "kept", "replaced"})
		require.NoError(t, err)
		require.Equal(t, "added kept new", storetest.ReadFile(t, paths[0])+" "+storetest.ReadFile(t, paths[1])+" "+storetest.ReadFile(t, paths[2]))
		release()
		_, _, err = c.Fetch(ctx, s, []string{"deleted"})
		require.ErrorIs(t, err, store.ErrNotFound)

		after, err := base.List(ctx, store.Range{})
		require.NoError(t, err)
		require.Equal(t, before, after)
	}
}

// Neither a link nor a rename crosses file systems.
func TestFoldersOnAnotherFileSystem(t *testing.T) {
	elsewhere, err := os.MkdirTemp("/dev/shm", "atlas-") //nolint:usetesting // The point is to leave TMPDIR's file system.
	if err != nil {
		testenv.Missing(t, "there is no /dev/shm to serve as a second file system")
	}
	t.Cleanup(func() { os.RemoveAll(elsewhere) })
	s, file := storetest.Open(t, t.TempDir()), storetest.TempFile(t, "rows")
	require.NoError(t, os.Symlink(elsewhere, filepath.Join(s.URI(), "t")))
	require.NoError(t, store.Upload(t.Context(), s, "t/uploaded", file))
	storetest.Write(t, s, "t/x", "2", storetest.Write(t, s, "t/x", "1", store.Absent).Generation)
	require.Equal(t, "rows2", storetest.Read(t, s, "t/uploaded")+storetest.Read(t, s, "t/x"))

	c, bucket := cache.New(elsewhere, 1000), storetest.NewGCS(t)
	c.Keep(bucket, "kept", file)
	paths, release, err := c.Fetch(t.Context(), bucket, []string{"kept"})
	require.NoError(t, err)
	defer release()
	require.Equal(t, "rows", storetest.ReadFile(t, paths[0]))
}
