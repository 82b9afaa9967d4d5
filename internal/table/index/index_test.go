package index_test

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/internal/table/index"
)

func reading(data []byte) index.Read {
	return func(spans []store.Span) ([][]byte, error) {
		return sqltext.Map(spans, func(s store.Span) []byte { return data[s.Offset:s.End()] }), nil
	}
}

// randomFile returns the hashes of each row group. Some are empty, and some hashes repeat.
func randomFile(r *rand.Rand, groups, rows int) (keys index.Keys, hashes [][]int64) {
	keys.Name = "a"
	common := r.Int64()
	for range groups {
		group := make([]int64, r.IntN(rows))
		for i := range group {
			if group[i] = r.Int64(); r.IntN(500) == 0 {
				group[i] = common
			}
		}
		hashes, keys.Groups = append(hashes, group), append(keys.Groups, int64(len(group)))
	}
	return keys, hashes
}

func TestKeysNameTheRowGroupsThatHoldThem(t *testing.T) {
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 0))
		keys, hashes := randomFile(r, 1+r.IntN(40), 1+r.IntN(800))
		all := slices.Concat(hashes...)
		data := keys.Build(all)
		require.EqualValues(t, keys.Size(), len(data))
		wanted := []int64{r.Int64()}
		for range min(len(all), r.IntN(5)) {
			wanted = append(wanted, all[r.IntN(len(all))])
		}
		found, err := keys.Find(reading(data), wanted)
		require.NoError(t, err)
		require.Equal(t, sqltext.Map(hashes, func(group []int64) bool {
			return slices.ContainsFunc(wanted, func(h int64) bool { return slices.Contains(group, h) })
		}), found, "seed %d", seed)
	}
}

func TestAnyDamageToKeysIsNoticed(t *testing.T) {
	keys, hashes := randomFile(rand.New(rand.NewPCG(1, 0)), 5, 200)
	all := slices.Concat(hashes...)
	data := keys.Build(all)
	for i := range data {
		data[i] ^= 1 << (i % 8)
		_, err := keys.Find(reading(data), all)
		require.ErrorIs(t, err, index.ErrDamaged, "byte %d", i)
		data[i] ^= 1 << (i % 8)
	}
	_, err := keys.Find(reading(make([]byte, len(data))), all[:1])
	require.ErrorIs(t, err, index.ErrDamaged, "zeros")
	keys.Name = "b"
	_, err = keys.Find(reading(data), all[:1])
	require.ErrorIs(t, err, index.ErrDamaged, "another file's")
}

func TestDigestsRecognizeRows(t *testing.T) {
	digests := index.Digests{Rows: 3}
	read := reading(digests.Build([]int64{10, 20, 30}))
	for want, rows := range map[bool][]index.Row{true: {{Index: 2, Hash: 30}, {Index: 0, Hash: 10}}, false: {{Index: 2, Hash: 30}, {Index: 0, Hash: 20}}} {
		got, err := digests.Match(read, rows)
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
}

// Lakes hold indexes in these formats. Another format needs another name.
func TestTheFormatsStayAsTheyAre(t *testing.T) {
	hashes := make([]int64, 300)
	for i := range hashes {
		hashes[i] = int64(uint64(i+1) * 0x9E3779B97F4A7C15 >> 1)
	}
	require.Equal(t, "4c3311f4db03a46f", fmt.Sprintf("%.8x", sha256.Sum256(index.Keys{Name: "a", Groups: []int64{100, 150, 50}}.Build(hashes))))
	require.Equal(t, []byte{4, 3, 2, 1}, index.Digests{Rows: 1}.Build([]int64{0x0501020304}))
}
