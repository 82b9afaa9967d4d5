package duckdb_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/engine/duckdb"
)

var idAndText = schema.Schema{{Name: "id", Type: schema.Of(schema.Long)}, {Name: "text", Type: schema.Of(schema.String)}}

func sessionOf(t *testing.T, o duckdb.Options) engine.Session {
	e, err := duckdb.Open(o)
	require.NoError(t, err)
	s, err := e.Session(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, errors.Join(s.Close(), e.Close())) })
	return s
}

// numbered writes a file whose ids are its rows' indexes, each with 64 characters.
func numbered(t *testing.T, s engine.Session, rows int64) engine.ScanFile {
	query := fmt.Sprintf("SELECT range AS id, repeat(CAST(range %% 10 AS VARCHAR), 64) AS text FROM range(%d)", rows)
	files, err := s.Write(t.Context(), query, engine.Layout{Dir: t.TempDir(), Columns: idAndText})
	require.NoError(t, err)
	return engine.ScanFile{Path: files[0].Path, Rows: rows}
}

func scanOf(t *testing.T, s engine.Session, columns schema.Schema, file engine.ScanFile) string {
	scan := engine.Plain(columns)
	scan.Files = append(scan.Files, file)
	rows, err := s.Scan(t.Context(), scan)
	require.NoError(t, err)
	return rows
}

// The large table does not fit in memory, and there is nowhere to spill it.
func TestAJoinHoldsItsSmallerSideWhicheverComesFirst(t *testing.T) {
	s := sessionOf(t, duckdb.Options{MemoryBytes: 100 << 20})
	file := numbered(t, s, 3_000_000)
	large, small := scanOf(t, s, idAndText, file), scanOf(t, s, idAndText, numbered(t, s, 5000))
	// A column that the footer names otherwise has to be declared, and the rows estimated.
	declared := scanOf(t, s, schema.Schema{{Name: "ID", Type: idAndText[0].Type}, idAndText[1]}, file)
	for _, sides := range [][2]string{{large, small}, {small, large}, {declared, small}, {small, declared}} {
		got, err := engine.Integers(t.Context(), s, fmt.Sprintf(
			"SELECT count(*), sum(length(l.text || r.text)) FROM (%s) AS l JOIN (%s) AS r ON l.id %% 5000 = r.id %% 5000", sides[0], sides[1]))
		require.NoError(t, err)
		require.Equal(t, []int64{3_000_000, 3_000_000 * 128}, got)
	}
}

func TestMasksHoldAcrossWordsAndRowGroups(t *testing.T) {
	const rows = 300_000
	s := sessionOf(t, duckdb.Options{})
	only, except := numbered(t, s, rows), numbered(t, s, rows)
	mask, random := roaring64.BitmapOf(0, 63, 64, 127, rows-1), rand.New(rand.NewPCG(1, 2))
	mask.AddRange(122_000, 124_000)
	for range 5000 {
		mask.Add(random.Uint64N(rows))
	}
	only.Only, except.Except = mask, mask
	ids := func(file engine.ScanFile) *roaring64.Bitmap {
		found := roaring64.New()
		require.NoError(t, s.Query(t.Context(), "SELECT id FROM ("+scanOf(t, s, idAndText, file)+") AS t", func(row []*string) error {
			id, err := strconv.ParseUint(*row[0], 10, 64)
			require.True(t, found.CheckedAdd(id))
			return err
		}))
		return found
	}
	require.True(t, mask.Equals(ids(only)))
	require.True(t, roaring64.Flip(mask, 0, rows).Equals(ids(except)))
}
