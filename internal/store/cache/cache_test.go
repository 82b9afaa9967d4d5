package cache_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/internal/store/cache"
	"github.com/atlas/atlas/internal/store/storetest"
)

// tenObjects returns a bucket whose objects "0" to "9" hold 100 of their digit, and a count of its downloads.
func tenObjects(t *testing.T) (store.Store, *atomic.Int64) {
	s, gets := storetest.NewGCS(t), new(atomic.Int64)
	for i := range 10 {
		storetest.Write(t, s, strconv.Itoa(i), strings.Repeat(strconv.Itoa(i), 100), store.Absent)
	}
	return storetest.Hook(s, func(op, _ string, call func() error) error {
		if op == storetest.Get {
			gets.Add(1)
		}
		return call()
	}), gets
}

func use(t *testing.T, c *cache.Cache, s store.Store, objects ...string) {
	t.Helper()
	for _, name := range objects {
		paths, release, err := c.Fetch(t.Context(), s, []string{name})
		require.NoError(t, err)
		require.Equal(t, strings.Repeat(name, 100), storetest.ReadFile(t, paths[0]))
		release()
	}
}

func TestCacheEvictsTheLeastRecentlyUsed(t *testing.T) {
	s, gets := tenObjects(t)
	dir := t.TempDir()
	use(t, cache.New(dir, 350), s, "0", "1", "2", "0", "3")
	require.EqualValues(t, 4, gets.Load())
	another := cache.New(dir, 350)
	use(t, another, s, "0", "2", "3")
	require.EqualValues(t, 4, gets.Load())
	use(t, another, s, "1")
	require.EqualValues(t, 5, gets.Load())
	require.Len(t, storetest.Names(t, storetest.Open(t, dir), store.Range{}), 3)
}

func TestFilesInUseOutliveEviction(t *testing.T) {
	s, _ := tenObjects(t)
	dir := t.TempDir()
	var group errgroup.Group
	held := make([][]string, 3)
	for i := range held {
		group.Go(func() error {
			paths, release, err := cache.New(dir, 150).Fetch(t.Context(), s, strings.Split("0123456789", ""))
			held[i] = paths
			t.Cleanup(release)
			return err
		})
	}
	require.NoError(t, group.Wait())
	crashed := filepath.Join(dir, "held", "atlas-scratch-crashed")
	require.NoError(t, os.Mkdir(crashed, 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(crashed, ".lock"), nil, 0o600))
	use(t, cache.New(dir, 150), s, "0", "1")
	require.NoDirExists(t, crashed)
	for _, paths := range held {
		for i, path := range paths {
			require.Equal(t, strings.Repeat(strconv.Itoa(i), 100), storetest.ReadFile(t, path))
		}
	}
}

func TestKeepSavesADownloadForThatStoreAlone(t *testing.T) {
	s, gets := tenObjects(t)
	c, file := cache.New(t.TempDir(), 1000), storetest.TempFile(t, strings.Repeat("x", 100))
	require.NoError(t, store.Upload(t.Context(), s, "x", file))
	c.Keep(s, "x", file)
	require.NoError(t, os.Remove(file))
	use(t, c, s, "x")
	require.Zero(t, gets.Load())
	_, _, err := c.Fetch(t.Context(), storetest.NewGCS(t), []string{"x"})
	require.ErrorIs(t, err, store.ErrNotFound)
}
