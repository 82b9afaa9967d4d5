package store_test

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

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/internal/store/storetest"
	"github.com/atlas/atlas/internal/testkit/testenv"
)

func TestOpen(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	for uri, want := range map[string]string{
		"lake": dir + "/lake", "file://" + dir + "/a%20b/": dir + "/a b", "gs://b": "gs://b", "gs://b/p/q/": "gs://b/p/q",
	} {
		require.Equal(t, want, open(t, uri).URI())
		require.Equal(t, strings.HasPrefix(want, "/"), store.IsLocal(uri))
	}
	require.Empty(t, names(t, open(t, "lake"), store.Range{}))
	require.NoDirExists(t, "lake")
	for _, uri := range []string{"", "s3://user:hunter2@b/p", "gs://", "gs://b/../p", "gs://B b", "file://host/p"} {
		_, err := store.Open(t.Context(), uri)
		require.Equal(t, fault.Usage, fault.Of(err), uri)
		require.NotContains(t, err.Error(), "hunter2")
	}
	_, err := open(t, scratch(t, "")).List(t.Context(), store.Range{})
	require.ErrorContains(t, err, "it is a file")
}

func TestListFollowsLinksButNotLoops(t *testing.T) {
	dir, elsewhere := t.TempDir(), scratch(t, "linked")
	for name, target := range map[string]string{"file": elsewhere, "folder": filepath.Dir(elsewhere), "loop": dir, "broken": "nothing"} {
		require.NoError(t, os.Symlink(target, filepath.Join(dir, name)))
	}
	s := open(t, dir)
	require.Equal(t, []string{"file", "folder/scratch"}, names(t, s, store.Range{}))
	require.Equal(t, "linked", content(t, s, "file"))
}

type spyReader struct {
	io.ReadSeeker
	spy func()
}

func (s spyReader) Read(p []byte) (int, error) { s.spy(); return s.ReadSeeker.Read(p) }

// What is on disk half way through a write is what a crash would leave.
func TestAnUnfinishedWriteIsInvisible(t *testing.T) {
	s := newLocal(t)
	old := put(t, s, "bookmarks/t", "1", store.Absent)
	_, err := s.Put(t.Context(), "bookmarks/t", spyReader{strings.NewReader("2"), func() {
		entries, err := os.ReadDir(filepath.Join(s.URI(), "bookmarks"))
		require.NoError(t, err)
		require.Len(t, entries, 1)
		require.Equal(t, []string{"bookmarks/t"}, names(t, s, store.Range{}))
		require.Equal(t, "1", content(t, s, "bookmarks/t"))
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
	put(t, open(t, dir), "x", "", store.Absent)
	require.NoFileExists(t, abandoned)
	require.FileExists(t, active)
}

func TestLocalFilesAreNotCopied(t *testing.T) {
	base, file := newLocal(t), scratch(t, "rows")
	var calls []string
	s := store.Sub(storetest.Hook(base, func(op, name string, call func() error) error {
		calls = append(calls, op+" "+name)
		return call()
	}), "t")
	require.NoError(t, store.Upload(t.Context(), s, "p", file))
	cacheDir := filepath.Join(t.TempDir(), "cache")
	paths, release, err := store.NewCache(cacheDir, 1<<20).Fetch(t.Context(), s, []string{"p"})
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
		s := open(t, uri)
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
	for _, s := range []store.Store{newLocal(t), newGCS(t)} {
		put(t, s, "n", "", store.Absent)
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
		require.Len(t, content(t, s, "n"), processes*increments)
	}
}

func TestOverlayLeavesItsBaseAlone(t *testing.T) {
	for _, base := range []store.Store{newLocal(t), newGCS(t)} {
		ctx := t.Context()
		put(t, base, "kept", "kept", store.Absent)
		replaced, deleted := put(t, base, "replaced", "old", store.Absent), put(t, base, "deleted", "old", store.Absent)
		before, err := base.List(ctx, store.Range{})
		require.NoError(t, err)

		s := store.Overlay(base, t.TempDir())
		require.ErrorIs(t, store.Upload(ctx, s, "kept", scratch(t, "")), store.ErrPrecondition)
		require.ErrorIs(t, s.Delete(ctx, "kept", "stale"), store.ErrPrecondition)
		require.NoError(t, store.Upload(ctx, s, "added", scratch(t, "added")))
		put(t, s, "replaced", "new", replaced.Generation)
		require.NoError(t, s.Delete(ctx, "deleted", deleted.Generation))
		require.Equal(t, []string{"added", "kept", "replaced"}, names(t, s, store.Range{}))
		cache := store.NewCache(t.TempDir(), 1<<20)
		paths, release, err := cache.Fetch(ctx, s, []string{"added", "kept", "replaced"})
		require.NoError(t, err)
		require.Equal(t, "added kept new", fileContent(t, paths[0])+" "+fileContent(t, paths[1])+" "+fileContent(t, paths[2]))
		release()
		_, _, err = cache.Fetch(ctx, s, []string{"deleted"})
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
	s, file := open(t, t.TempDir()), scratch(t, "rows")
	require.NoError(t, os.Symlink(elsewhere, filepath.Join(s.URI(), "t")))
	require.NoError(t, store.Upload(t.Context(), s, "t/uploaded", file))
	put(t, s, "t/x", "2", put(t, s, "t/x", "1", store.Absent).Generation)
	require.Equal(t, "rows2", content(t, s, "t/uploaded")+content(t, s, "t/x"))

	cache, bucket := store.NewCache(elsewhere, 1000), newGCS(t)
	cache.Keep(bucket, "kept", file)
	paths, release, err := cache.Fetch(t.Context(), bucket, []string{"kept"})
	require.NoError(t, err)
	defer release()
	require.Equal(t, "rows", fileContent(t, paths[0]))
}
