package store_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/internal/store/cache"
	"github.com/atlas/atlas/internal/store/local"
	"github.com/atlas/atlas/internal/store/storetest"
)

func passThrough(_, _ string, call func() error) error { return call() }

func eachStore(t *testing.T, test func(t *testing.T, s store.Store)) {
	for name, build := range map[string]func(*testing.T) store.Store{
		"local":         storetest.NewLocal,
		"gcs":           storetest.NewGCS,
		"strict gcs":    func(t *testing.T) store.Store { return storetest.Open(t, storetest.StrictGCS(t).URI) },
		"sub":           func(t *testing.T) store.Store { return store.Sub(storetest.NewLocal(t), "a/b") },
		"hook":          func(t *testing.T) store.Store { return storetest.Hook(storetest.NewLocal(t), passThrough) },
		"plain wrapper": func(t *testing.T) store.Store { return struct{ store.Store }{storetest.NewLocal(t)} },
		"local overlay": func(t *testing.T) store.Store { return local.Overlay(storetest.NewLocal(t), t.TempDir()) },
		"gcs overlay":   func(t *testing.T) store.Store { return local.Overlay(storetest.NewGCS(t), t.TempDir()) },
	} {
		t.Run(name, func(t *testing.T) { test(t, build(t)) })
	}
}

func TestPutGetAndListAgree(t *testing.T) {
	eachStore(t, func(t *testing.T, s store.Store) {
		for name, text := range map[string]string{
			"empty": "", "p=a%3Ab/x y+é?#.parquet": "odd", "large": string(bytes.Repeat([]byte("0123456789"), 100_000)),
		} {
			written := storetest.Write(t, s, name, text, store.Absent)
			data, read, err := store.Read(t.Context(), s, name)
			require.NoError(t, err)
			require.Equal(t, text, string(data))
			listed, err := s.List(t.Context(), store.Range{Prefix: name})
			require.NoError(t, err)
			require.Len(t, listed, 1)
			for _, info := range []store.Info{written, read, listed[0]} {
				require.Equal(t, name, info.Name)
				require.EqualValues(t, len(text), info.Size)
				require.Equal(t, written.Generation, info.Generation)
				require.Contains(t, []string{written.Checksum, ""}, info.Checksum)
			}
			require.WithinDuration(t, time.Now(), written.Modified, time.Minute)
			require.Equal(t, written.Modified, listed[0].Modified)
			require.Zero(t, read.Modified)
			stat, err := store.Stat(t.Context(), s, name)
			require.NoError(t, err)
			require.Equal(t, written, stat)
			_, err = store.Stat(t.Context(), s, name[:len(name)-1])
			require.ErrorIs(t, err, store.ErrNotFound)
		}
	})
}

func TestPreconditions(t *testing.T) {
	eachStore(t, func(t *testing.T, s store.Store) {
		ctx := t.Context()
		write := func(name string, expect store.Generation) error {
			_, err := store.Write(ctx, s, name, []byte("refused"), expect)
			return err
		}
		first := storetest.Write(t, s, "d/x", "1", store.Absent)
		second := storetest.Write(t, s, "d/x", "2", first.Generation)
		for _, stale := range []store.Generation{store.Absent, first.Generation, "nonsense"} {
			require.ErrorIs(t, write("d/x", stale), store.ErrPrecondition)
			require.ErrorIs(t, s.Delete(ctx, "d/x", stale), store.ErrPrecondition)
			_, _, err := s.Get(ctx, "d/x", stale)
			require.ErrorIs(t, err, store.ErrNotFound)
		}
		require.Error(t, write("d/x", store.Current))
		r, _, err := s.Get(ctx, "d/x", second.Generation)
		require.NoError(t, err)
		data, err := io.ReadAll(r)
		require.NoError(t, errors.Join(err, r.Close()))
		require.Equal(t, "2", string(data))

		require.NoError(t, s.Delete(ctx, "d/x", second.Generation))
		for _, name := range []string{"d/x", "d", "never/there"} {
			_, _, err := s.Get(ctx, name, store.Current)
			require.ErrorIs(t, err, store.ErrNotFound)
			require.ErrorIs(t, write(name, second.Generation), store.ErrPrecondition)
			require.ErrorIs(t, s.Delete(ctx, name, second.Generation), store.ErrPrecondition)
			require.NoError(t, s.Delete(ctx, name, store.Current))
		}
		storetest.Write(t, s, "d/x", "3", store.Absent)
		require.NoError(t, s.Delete(ctx, "d/x", store.Current))
		require.Empty(t, storetest.Names(t, s, store.Range{}))
	})
}

// A generation made of a coarse time and a reused inode would repeat, and let a stale writer through.
func TestGenerationsNeverRepeat(t *testing.T) {
	eachStore(t, func(t *testing.T, s store.Store) {
		seen := map[store.Generation]bool{}
		expect := store.Absent
		for i := range 30 {
			expect = storetest.Write(t, s, "bookmark", strconv.Itoa(i%10), expect).Generation
			require.False(t, seen[expect])
			seen[expect] = true
			if i%3 == 0 {
				require.NoError(t, s.Delete(t.Context(), "bookmark", expect))
				expect = store.Absent
			}
		}
	})
}

func TestListRanges(t *testing.T) {
	eachStore(t, func(t *testing.T, s store.Store) {
		require.Empty(t, storetest.Names(t, s, store.Range{}))
		all := []string{".hidden", "a-b", "a.b", "a/1", "a/2", "a/3/x", "a/4", "a0", "b/c/d"}
		for _, name := range all {
			storetest.Write(t, s, name, "", store.Absent)
		}
		assert.Equal(t, []string{"a/", "b/"}, storetest.Names(t, s, store.Range{Shallow: true, Folders: true}))
		assert.Equal(t, []string{"a/3/"}, storetest.Names(t, s, store.Range{Prefix: "a/", Shallow: true, Folders: true}))
		for r, want := range map[store.Range][]string{
			{}:                            all,
			{Shallow: true}:               {".hidden", "a-b", "a.b", "a0"},
			{Prefix: "."}:                 {".hidden"},
			{Prefix: "a"}:                 all[1:8],
			{Prefix: "a", Shallow: true}:  {"a-b", "a.b", "a0"},
			{Prefix: "a/"}:                all[3:7],
			{Prefix: "a/", Shallow: true}: {"a/1", "a/2", "a/4"},
			{Prefix: "a/", From: "a/2"}:   all[4:7],
			{From: "a/3/x"}:               all[5:],
			{Prefix: "a0/"}:               nil,
			{Prefix: "missing/"}:          nil,
		} {
			assert.Equal(t, want, storetest.Names(t, s, r), "%+v", r)
		}
	})
}

func TestNamesCannotLeaveTheTree(t *testing.T) {
	eachStore(t, func(t *testing.T, s store.Store) {
		ctx := t.Context()
		for _, name := range []string{"", "..", "../x", "a/../../x", "/x", "a//b", "a/", "./x", "a\x00b"} {
			_, _, getErr := s.Get(ctx, name, store.Current)
			_, putErr := store.Write(ctx, s, name, nil, store.Absent)
			_, _, fetchErr := cache.New(t.TempDir(), 1).Fetch(ctx, s, []string{name})
			for _, err := range []error{getErr, putErr, fetchErr, s.Delete(ctx, name, store.Current), store.Upload(ctx, s, name, storetest.TempFile(t, ""))} {
				require.ErrorContains(t, err, "not a valid object name", "%q", name)
			}
		}
		_, err := s.List(ctx, store.Range{Prefix: "../"})
		require.ErrorContains(t, err, "not a valid prefix")
		_, err = store.Sub(s, "..").List(ctx, store.Range{})
		require.ErrorContains(t, err, "not a valid prefix")
	})
}

// race returns the one contender that succeeded, having checked that the others were refused.
func race(t *testing.T, attempt func(contender string) error) string {
	t.Helper()
	errs := make([]error, 8)
	start := make(chan struct{})
	var wg sync.WaitGroup
	for i := range errs {
		wg.Go(func() {
			<-start
			errs[i] = attempt(strconv.Itoa(i))
		})
	}
	close(start)
	wg.Wait()
	var winners []string
	for i, err := range errs {
		if err == nil {
			winners = append(winners, strconv.Itoa(i))
		} else {
			require.ErrorIs(t, err, store.ErrPrecondition)
		}
	}
	require.Len(t, winners, 1)
	return winners[0]
}

// Looking first and renaming afterwards lets two writers both believe that they made one commit.
func TestExactlyOneRacingWriterWins(t *testing.T) {
	eachStore(t, func(t *testing.T, s store.Store) {
		for round := range 3 {
			name := "log/" + strconv.Itoa(round)
			expect := store.Absent
			for range 2 {
				winner := race(t, func(contender string) error {
					_, err := store.Write(t.Context(), s, name, []byte(contender), expect)
					return err
				})
				data, info, err := store.Read(t.Context(), s, name)
				require.NoError(t, err)
				require.Equal(t, winner, string(data))
				expect = info.Generation
			}
			race(t, func(contender string) error {
				if contender < "4" {
					return s.Delete(t.Context(), name, expect)
				}
				_, err := store.Write(t.Context(), s, name, nil, expect)
				return err
			})
		}
	})
}

func TestUploadThenFetch(t *testing.T) {
	eachStore(t, func(t *testing.T, s store.Store) {
		ctx, file := t.Context(), storetest.TempFile(t, "rows")
		require.NoError(t, store.Upload(ctx, s, "t/part.parquet", file))
		require.ErrorIs(t, store.Upload(ctx, s, "t/part.parquet", storetest.TempFile(t, "other")), store.ErrPrecondition)
		require.Equal(t, "rows", storetest.ReadFile(t, file))
		require.NoError(t, os.Remove(file))

		c := cache.New(t.TempDir(), 1<<20)
		paths, release, err := c.Fetch(ctx, store.Sub(s, "t"), []string{"part.parquet", "part.parquet"})
		require.NoError(t, err)
		defer release()
		require.Equal(t, "rows", storetest.ReadFile(t, paths[0]))
		require.Equal(t, paths[0], paths[1])
		_, _, err = c.Fetch(ctx, s, []string{"t/part.parquet", "t/gone.parquet"})
		require.ErrorIs(t, err, store.ErrNotFound)
		require.ErrorContains(t, err, "gone.parquet")
	})
}

func TestCancelledCallsChangeNothing(t *testing.T) {
	eachStore(t, func(t *testing.T, s store.Store) {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		_, err := store.Write(ctx, s, "x", []byte("x"), store.Absent)
		require.ErrorIs(t, err, context.Canceled)
		require.Empty(t, storetest.Names(t, s, store.Range{}))
	})
}
