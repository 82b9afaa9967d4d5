package source_test

import (
	"bytes"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/internal/base/fault"
	delivery "github.com/atlas/atlas/internal/source"
)

var anyParquet = source.Parquet{Path: "**"}

func parquetOf[T any](t *testing.T, rows []T, options ...parquet.WriterOption) string {
	t.Helper()
	var b bytes.Buffer
	require.NoError(t, parquet.Write(&b, rows, options...))
	return b.String()
}

type order struct {
	ID   int32  `parquet:"id"`
	Note string `parquet:"note,plain"`
}

func TestMatchingParquetIsPassedThrough(t *testing.T) {
	content := parquetOf(t, []order{{1, "a"}, {2, "b"}})
	for _, want := range []delivery.Request{inferred, declared(t, "note VARCHAR", "id BIGINT")} {
		env := tree{"f.parquet": content}.env(t)
		staged, err := stageIn(t, env, anyParquet, want)
		require.NoError(t, err)
		require.EqualValues(t, 2, staged.Rows)
		delivered, err := os.Stat(filepath.Join(env.Root, "f.parquet"))
		require.NoError(t, err)
		handed, err := os.Stat(staged.Files[0])
		require.NoError(t, err)
		require.True(t, os.SameFile(delivered, handed))
		require.NoError(t, staged.Verify(t.Context()))
	}
}

// A generation that moved would have the next run read the whole file for its checksum.
func TestPassingAFileThroughKeepsItsGeneration(t *testing.T) {
	env := tree{"f.parquet": parquetOf(t, []order{{1, "a"}})}.env(t)
	settled := func() (generation string) {
		require.Eventually(t, func() bool {
			objects, err := anyParquet.Delivery().List(t.Context(), env)
			if err == nil {
				generation = objects[0].Generation
			}
			return generation != ""
		}, 10*time.Second, 20*time.Millisecond)
		return generation
	}
	before := settled()
	_, err := stageIn(t, env, anyParquet, inferred)
	require.NoError(t, err)
	require.Equal(t, before, settled())
}

func TestParquetThatChangesAfterListingIsNotRead(t *testing.T) {
	env := tree{"f.parquet": parquetOf(t, []order{{1, "a"}})}.env(t)
	objects, err := anyParquet.Delivery().List(t.Context(), env)
	require.NoError(t, err)
	tree{"f.parquet": parquetOf(t, []order{{2, "a"}})}.write(t, env.Root)
	_, err = anyParquet.Delivery().Stage(t.Context(), env, objects, inferred)
	requireFault(t, fault.Failed, err, "f.parquet changed after it was listed")
}

func TestAChangeToAPassedFileIsNoticed(t *testing.T) {
	for name, change := range map[string]func(path string) error{
		"written to": func(path string) error { return os.WriteFile(path, []byte("half of another"), 0o600) },
		"removed":    os.Remove,
		"replaced by one of its size and time": func(path string) error {
			was, err := os.Stat(path)
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(path+".next", make([]byte, was.Size()), 0o600))
			require.NoError(t, os.Chtimes(path+".next", was.ModTime(), was.ModTime()))
			return os.Rename(path+".next", path)
		},
	} {
		env := tree{"f.parquet": parquetOf(t, []order{{1, "a"}})}.env(t)
		staged, err := stageIn(t, env, anyParquet, inferred)
		require.NoError(t, err)
		require.NoError(t, change(filepath.Join(env.Root, "f.parquet")))
		require.ErrorContains(t, staged.Verify(t.Context()), "f.parquet changed while it was being read", name)
	}
}

// Engines take a folder named id=7 for a partition, and add or override the column id.
func TestPathsAddNoColumnsAndOverrideNone(t *testing.T) {
	got := read(t, anyParquet, tree{"id=7/day=1/f.parquet": parquetOf(t, []order{{1, "a"}})}, inferred)
	require.Equal(t, "id integer, note string", got.columns)
	require.Equal(t, []string{"1|a"}, got.rows)
	require.NotContains(t, got.Files[0], "=")
	require.Equal(t, []string{"1"}, read(t, source.CSV{Path: "*/*.csv"}, tree{"id=7/f.csv": "id\n1\n"}, inferred).rows)
}

func TestParquetIsConvertedAndChecked(t *testing.T) {
	content := parquetOf(t, []order{{1, "1.5"}, {300, "2"}}, parquet.Compression(&parquet.Lz4Raw))
	want := declared(t, "key VARCHAR", "NOTE DECIMAL(3,1)")
	want.Columns[0].Formerly = []string{"id"}
	for _, packed := range []string{content, gzipped(t, content), zipped(t, tree{"f.parquet": content})} {
		require.Equal(t, []string{"1|1.5", "300|2.0"}, read(t, anyParquet, tree{"f": packed}, want).rows)
	}
	want = declared(t, "id TINYINT")
	want.Key = []string{"note"}
	rejected(t, anyParquet, tree{"f": content}, want, `f, row 2 (note = "2")`, "out of range")
	want.Quarantine, want.New = true, delivery.IgnoreNew
	require.Equal(t, []string{"1"}, read(t, anyParquet, tree{"f": content}, want).rows)
}

func TestParquetTypesThatDeltaLacks(t *testing.T) {
	type row struct {
		Big   uint64           `parquet:"big"`
		ID    uuid.UUID        `parquet:"id,uuid"`
		Nanos time.Time        `parquet:"nanos,timestamp(nanosecond)"`
		Old   deprecated.Int96 `parquet:"old"`
		Kind  string           `parquet:"kind,enum,dict"`
		Tags  []uint32         `parquet:"tags,list"`
	}
	r := row{
		Big: 1<<64 - 1, ID: uuid.MustParse("00010203-0405-0607-0809-0a0b0c0d0e0f"), Nanos: time.Unix(1, 5000),
		Old: deprecated.Int96{1000, 0, 5373484}, Kind: "a", Tags: []uint32{1<<32 - 1},
	}
	got := read(t, anyParquet, tree{"f": parquetOf(t, []row{r})}, inferred)
	require.Equal(t, "big decimal(20,0), id string, nanos timestamp, old timestamp, kind string, tags array<long>", got.columns)
	require.Equal(t, []string{"18446744073709551615|" + r.ID.String() + "|1970-01-01 00:00:01.000005|9999-12-31 00:00:00.000001|a|[4294967295]"}, got.rows)

	r.Nanos = time.Unix(1, 1)
	rejected(t, anyParquet, tree{"f": parquetOf(t, []row{r})}, inferred, `column "nanos"`, "finer than a microsecond")

	type clock struct {
		At int32 `parquet:"at,time(millisecond)"`
	}
	files := tree{"f": parquetOf(t, []clock{{3_600_000}})}
	rejected(t, anyParquet, files, inferred, `column "at"`, "time32", "VARCHAR")
	require.Equal(t, []string{"01:00:00.000"}, read(t, anyParquet, files, declared(t, "at VARCHAR")).rows)
}

func TestParquetInTheNewerEncodings(t *testing.T) {
	type row struct {
		N    int64    `parquet:"n,delta"`
		F    float64  `parquet:"f,split"`
		Tags []string `parquet:"tags,list"`
	}
	var rows []row
	for i := range int64(1000) {
		rows = append(rows, row{N: i / 500 * math.MinInt64, F: float64(i) / 4, Tags: make([]string, i%2)})
	}
	got := read(t, anyParquet, tree{"f": parquetOf(t, rows, parquet.MaxRowsPerRowGroup(600))}, declared(t, "n VARCHAR"))
	require.Len(t, got.rows, 1000)
	require.Equal(t, []string{"0|0|[]", `-9223372036854775808|249.75|[""]`}, []string{got.rows[0], got.rows[999]})
}

func TestGeoParquetKeepsItsReferenceSystem(t *testing.T) {
	type row struct {
		Shape []byte `parquet:"shape"`
	}
	point := []row{{append([]byte{1, 1, 0, 0, 0}, make([]byte, 16)...)}}
	for crs, want := range map[string]string{
		"": "geometry(4326)", `,"crs":null`: "geometry(0)", `,"crs":{"id":{"authority":"EPSG","code":3857}}`: "geometry(3857)",
	} {
		files := tree{"f": parquetOf(t, point, parquet.KeyValueMetadata("geo", `{"columns":{"shape":{"encoding":"WKB"`+crs+`}}}`))}
		got := read(t, anyParquet, files, inferred)
		require.Equal(t, "shape "+want, got.columns)
		require.Equal(t, []string{"0101000000" + strings.Repeat("00", 16)}, got.rows)
		if want == "geometry(3857)" {
			rejected(t, anyParquet, files, declared(t, "shape GEOMETRY(4326)"), "SRID is 3857")
		}
	}
}

func TestParquetFilesMustAgreeOnANewColumn(t *testing.T) {
	type wide struct {
		ID int64 `parquet:"id"`
	}
	type text struct {
		ID string `parquet:"id"`
	}
	files := tree{"a": parquetOf(t, []order{{1, "a"}}), "b": parquetOf(t, []wide{{2}})}
	staged, err := stageIn(t, files.env(t), anyParquet, inferred)
	require.NoError(t, err)
	require.Equal(t, `"id" long, "note" string`, staged.Schema.String())
	files["c"] = parquetOf(t, []text{{"x"}})
	rejected(t, anyParquet, files, inferred, `"id" is long`, "string in c")
}

func TestDamagedParquetIsRejected(t *testing.T) {
	content := parquetOf(t, []order{{1, "a"}, {2, "b"}}, parquet.Compression(&parquet.Snappy))
	for _, damaged := range []string{"", "id\n1\n", content[:len(content)-1], content[len(content)/2:], "PAR1" + strings.Repeat("\xff", 30) + content[34:]} {
		rejected(t, anyParquet, tree{"f": damaged}, declared(t, "id VARCHAR"), "f: ")
	}
}

func TestAFooterThatClaimsAHugeListIsRejected(t *testing.T) {
	const footer = "\x15\x02\x19\xfc\xff\xff\xff\xff\x07"
	rejected(t, anyParquet, tree{"f": "PAR1" + footer + "\x09\x00\x00\x00PAR1"}, inferred, "f: its footer is damaged")
}
