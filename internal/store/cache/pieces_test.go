package cache_test

import (
	"hash/crc32"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/internal/store/cache"
	"github.com/atlas/atlas/internal/store/storetest"
)

// alphabet returns a store whose object "abc" has 100,000 of each letter, a piece of that, and a count of the store's reads.
func alphabet(t *testing.T, s store.Store) (store.Store, cache.Piece, *atomic.Int64) {
	var content strings.Builder
	for letter := 'a'; letter <= 'z'; letter++ {
		content.WriteString(strings.Repeat(string(letter), 100_000))
	}
	storetest.Write(t, s, "abc", content.String(), store.Absent)
	p := cache.Piece{
		Name: "abc", Size: int64(content.Len()), Head: []byte("<"), Tail: []byte(">"),
		Spans: []store.Span{{Offset: 99_999, Length: 2}, {Offset: 200_000, Length: 1}, {Offset: 2_500_000, Length: 1}},
	}
	for _, text := range []string{"ab", "c", "z"} {
		p.Sums = append(p.Sums, crc32.Checksum([]byte(text), crc32.MakeTable(crc32.Castagnoli)))
	}
	gets := new(atomic.Int64)
	return storetest.Hook(s, func(op, _ string, call func() error) error {
		if op == storetest.Get {
			gets.Add(1)
		}
		return call()
	}), p, gets
}

func assemble(t *testing.T, c *cache.Cache, s store.Store, p cache.Piece) (string, error) {
	paths, release, err := c.Assemble(t.Context(), s, []cache.Piece{p}, t.TempDir())
	defer release()
	if err != nil {
		return "", err
	}
	return storetest.ReadFile(t, paths[0]), nil
}

func TestAPieceIsDownloadedOnceInJoinedSpans(t *testing.T) {
	s, p, gets := alphabet(t, storetest.NewGCS(t))
	dir := t.TempDir()
	for range 2 {
		content, err := assemble(t, cache.New(dir, 1<<30), s, p)
		require.NoError(t, err)
		require.Equal(t, "<abcz>", content)
		require.EqualValues(t, 2, gets.Load())
	}
	require.False(t, cache.New(dir, 1<<30).Has(s, p.Name))
}

func TestAPieceOfAnObjectAtHandNeedsNoDownload(t *testing.T) {
	s, p, gets := alphabet(t, storetest.NewGCS(t))
	c := cache.New(t.TempDir(), 1<<30)
	most, err := c.Read(t.Context(), s, cache.Piece{Name: p.Name, Size: p.Size, Spans: []store.Span{{Offset: 1, Length: 2_000_000}}})
	require.NoError(t, err)
	require.Len(t, most[0], 2_000_000)
	content, err := assemble(t, c, s, p)
	require.NoError(t, err)
	require.Equal(t, "<abcz>", content)
	require.EqualValues(t, 1, gets.Load())
}

func TestAPieceThatDoesNotCheckOutIsNotKept(t *testing.T) {
	for _, base := range []store.Store{storetest.NewGCS(t), storetest.NewLocal(t)} {
		s, p, _ := alphabet(t, base)
		c := cache.New(t.TempDir(), 1<<30)
		p.Sums[2]++
		for range 2 {
			_, err := assemble(t, c, s, p)
			require.ErrorIs(t, err, cache.ErrDamaged)
		}
		p.Sums, p.Size = nil, p.Size+1
		_, err := assemble(t, c, s, p)
		require.ErrorIs(t, err, store.ErrSize)
		p.Name = "missing"
		_, err = assemble(t, c, s, p)
		require.ErrorIs(t, err, store.ErrNotFound)
	}
}
