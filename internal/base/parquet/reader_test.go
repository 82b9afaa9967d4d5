package parquet_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	columnar "github.com/atlas/atlas/internal/base/parquet"
)

type inner struct {
	Plain    string             `parquet:"plain,plain"`
	Lengths  string             `parquet:"lengths"`
	Prefixed string             `parquet:"prefixed,delta"`
	Listed   string             `parquet:"listed,dict"`
	Wide     int64              `parquet:"wide,delta"`
	Narrow   int32              `parquet:"narrow,delta"`
	Flag     bool               `parquet:"flag"`
	List     []string           `parquet:"list,list"`
	Map      map[string]*string `parquet:"map"`
}

type row struct {
	In *inner `parquet:"in"`
}

func sample(tb testing.TB, count int, options ...parquet.WriterOption) ([]row, []byte) {
	random := rand.New(rand.NewPCG(1, 2))
	rows := make([]row, count)
	for i := range rows {
		if random.IntN(4) == 0 {
			continue
		}
		text := fmt.Sprint("part-", random.IntN(1000))
		rows[i].In = &inner{text, text, text, text, int64(random.Uint64()), int32(random.Uint32()), i%3 == 0, nil, nil}
		if i%2 == 0 {
			rows[i].In.List, rows[i].In.Map = []string{text, ""}, map[string]*string{"a": &text, "b": nil}
		}
	}
	var buf bytes.Buffer
	require.NoError(tb, parquet.Write(&buf, rows, options...))
	return rows, buf.Bytes()
}

func read(data []byte) ([]row, error) {
	r, err := columnar.NewReader(data)
	if err != nil {
		return nil, err
	}
	rows := make([]row, r.NumRows)
	in := func(i int) *inner {
		if rows[i].In == nil {
			rows[i].In = &inner{}
		}
		return rows[i].In
	}
	r.Strings("in.plain", func(i int, s string) { in(i).Plain = s })
	r.Strings("in.lengths", func(i int, s string) { in(i).Lengths = s })
	r.Strings("in.prefixed", func(i int, s string) { in(i).Prefixed = s })
	r.Strings("in.listed", func(i int, s string) { in(i).Listed = s })
	r.Strings("in.absent", func(i int, s string) { in(i).Plain = s })
	r.Ints("in.wide", func(i int, n int64) { in(i).Wide = n })
	r.Ints("in.narrow", func(i int, n int64) { in(i).Narrow = int32(n) })
	r.Ints("in.flag", func(i int, n int64) { in(i).Flag = n == 1 })
	r.List("in.list", func(i int, s string) { in(i).List = append(in(i).List, s) })
	r.Map("in.map", func(i int, key string, value *string) {
		if in(i).Map == nil {
			in(i).Map = map[string]*string{}
		}
		in(i).Map[key] = value
	})
	return rows, r.Err()
}

func TestReadsEveryCodecAndEncoding(t *testing.T) {
	for _, codec := range []compress.Codec{&parquet.Uncompressed, &parquet.Snappy, &parquet.Gzip, &parquet.Zstd, &parquet.Lz4Raw} {
		for _, version := range []int{1, 2} {
			want, data := sample(t, 1500,
				parquet.Compression(codec), parquet.DataPageVersion(version), parquet.PageBufferSize(2048), parquet.MaxRowsPerRowGroup(700))
			got, err := read(data)
			require.NoError(t, err, "%s, version %d", codec, version)
			require.Equal(t, want, got, "%s, version %d", codec, version)
		}
	}
}

func TestWrongTypeIsAnError(t *testing.T) {
	_, data := sample(t, 5)
	r, err := columnar.NewReader(data)
	require.NoError(t, err)
	r.Strings("in.wide", func(int, string) { t.Error("a number was read as text") })
	assert.ErrorContains(t, r.Err(), "in.wide has an unexpected type")
}

func FuzzReader(f *testing.F) {
	for _, codec := range []compress.Codec{&parquet.Uncompressed, &parquet.Snappy, &parquet.Zstd} {
		for _, version := range []int{1, 2} {
			_, data := sample(f, 12, parquet.Compression(codec), parquet.DataPageVersion(version))
			f.Add(data)
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, _ = read(data)
		runtime.ReadMemStats(&after)
		require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(32<<20+len(data)<<14))
	})
}
