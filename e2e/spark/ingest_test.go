package spark_test

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/engine/spark/sparktest"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/run/erase"
	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/internal/store/backend"
	"github.com/atlas/atlas/internal/store/storetest"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/pipeline"
)

func TestChangesKeepTheirOrderAcrossPlainAndStagedFiles(t *testing.T) {
	address := sparktest.Address(t)
	l := harness.Of(t, blocks.Ingest{
		From: source.JSON{Path: "*.jsonl"}, Into: keyed("t"), Quarantine: true,
		Changes: &blocks.Changes{OrderBy: "seq", DeleteColumn: "op", DeleteValues: []string{"D"}},
	})
	l.Deliver("1.jsonl", `{"id":1,"seq":1,"op":"I","v":"first"}
{"id":1,"seq":1,"v":"later line"}
{"id":2,"seq":1,"v":"first"}
{"id":4,"seq":1,"v":"first"}`)
	l.Deliver("2.jsonl", `{"id":2,"seq":1,"v":"later file"} {"id":3,"seq":1,"v":"first"} {"id":5,"seq":"soon"}`)
	l.Deliver("3.jsonl", `{"v":"last file","seq":1,"id":3}
{"id":4,"seq":2,"op":"D"}`)
	notes := strings.Join(l.Must(on(address)).Block("t").Notes, "\n")
	assert.Equal(t, []string{"1|later line", "2|later file", "3|last file"}, l.Rows("t"))
	assert.Equal(t, []string{"2.jsonl"}, l.Rows("t_quarantine", "file"))
	assert.Contains(t, notes, "2.jsonl was read by Atlas, not by the cluster: it has a line that is not one object")
	assert.Equal(t, 1, strings.Count(notes, "read by Atlas"))
}

func TestDebeziumMessagesAndTimesOfDeletion(t *testing.T) {
	address := sparktest.Address(t)
	l := harness.Of(t,
		blocks.Ingest{
			From: source.JSON{Path: "*.json"}, Into: keyed("t"), Changes: &blocks.Changes{Envelope: "debezium"},
			Columns: []source.Column{{Name: "b", Type: "BLOB"}, {Name: "g", Type: "GEOMETRY(4326)"}, {Name: "m", Type: "MAP(VARCHAR, VARCHAR)"}, {Name: "ns", Type: "INT[]"}},
		},
		blocks.Ingest{From: source.CSV{Path: "*.csv"}, Into: keyed("u"), Changes: &blocks.Changes{OrderBy: "seq", ThenBy: []string{"n"}, DeleteColumn: "gone"}})
	l.Deliver("1.json", `{"op":"c","after":{"id":1,"v":"long","tags":["a"],"n":1},"source":{"lsn":1}}`)
	l.Deliver("1.csv", "id,seq,n,gone\n1,1,1,\n2,1,1,\n1,1,2,2026-01-01\n")
	l.Must(on(address))
	l.Deliver("2.json", `{"op":"u","after":{"id":1,"v":"__debezium_unavailable_value","tags":["__debezium_unavailable_value"],"n":2},"source":{"lsn":2}}`)
	assert.Equal(t, "changes", l.Must(on(address)).Block("t").Strategy)
	assert.Equal(t, []string{"long|[a]|2"}, l.Rows("t", "v", "tags", "n"))
	assert.Equal(t, []string{"2"}, l.Rows("u"))
}

func TestErasedKeysStayOutOnTheCluster(t *testing.T) {
	address := sparktest.Address(t)
	l := harness.Of(t, blocks.Ingest{
		From: source.CSV{Path: "*.csv"}, Into: pipeline.Table{Name: "t", Key: []string{"id", "name", "day"}}, Quarantine: true,
		Columns: []source.Column{{Name: "n", Type: "BIGINT"}},
	})
	l.Deliver("1.csv", "id,name,day,n\n1,é😀,2026-01-31,1\n1,é😀,2026-01-31,unfit\n2,b,2026-01-31,2\n")
	l.Run()
	require.NoError(t, l.With(on(), func(r *run.Runner) error {
		_, err := erase.Erase(t.Context(), r, erase.Request{Table: "t", Where: "n = 1"})
		return err
	}))
	l.Deliver("2.csv", "id,name,day,n\n1,é😀,2026-01-31,3\n1,c,2026-01-31,4\n")
	l.Must(on(address))
	assert.Equal(t, []string{"2", "4"}, l.Rows("t", "n"))
	assert.Empty(t, l.Rows("t_quarantine"))
}

type note struct {
	ID   int32    `parquet:"id"`
	Text string   `parquet:"text,plain"`
	Tags []string `parquet:"tags,list"`
}

func parquetOf(t *testing.T, rows ...note) string { return parquetWith(t, rows) }

func parquetWith[T note | moments](t *testing.T, rows []T, options ...parquet.WriterOption) string {
	t.Helper()
	var b bytes.Buffer
	require.NoError(t, parquet.Write(&b, rows, options...))
	return b.String()
}

func TestParquetIsReadWhereItLiesUnlessItIsFaulty(t *testing.T) {
	address := sparktest.Address(t)
	l := harness.Of(t, blocks.Ingest{From: source.Parquet{Path: "**/*.parquet"}, Into: keyed("t")})
	for _, bad := range []note{{2, "Zo\xeb", nil}, {2, "", []string{"Zo\xeb"}}} {
		l.Deliver("id=7/a.parquet", parquetOf(t, bad))
		_, err := l.Try(on(address))
		assert.Equal(t, fault.Rejected, fault.Of(err))
		assert.ErrorContains(t, err, "it is not UTF-8 text")
	}

	l.Deliver("id=7/a.parquet", parquetOf(t, note{1, "Zoë", nil}))
	l.Open = func(ctx context.Context, uri string) (store.Store, error) {
		s, err := backend.Open(ctx, uri)
		return storetest.Hook(s, func(op, name string, call func() error) error {
			assert.False(t, op == storetest.Put && strings.HasSuffix(name, ".parquet"), "Atlas itself stores %s", name)
			return call()
		}), err
	}
	assert.Empty(t, l.Must(on(address)).Block("t").Notes)
	assert.Equal(t, []string{"1|Zoë|[]"}, l.Rows("t"))
}

type moments struct {
	ID     int32            `parquet:"ID"`
	Millis int64            `parquet:"millis,timestamp(millisecond)"`
	Old    deprecated.Int96 `parquet:"old"`
	Extra  string           `parquet:"extra"`
}

func TestParquetOfOtherWritersReadsAlike(t *testing.T) {
	address := sparktest.Address(t)
	duck := harness.Of(t, blocks.Ingest{
		From: source.Parquet{Path: "*.parquet"}, Into: keyed("t"), NewColumns: blocks.IgnoreColumns,
		Columns: []source.Column{{Name: "id", Type: "BIGINT"}, {Name: "millis", Type: "TIMESTAMPTZ"}, {Name: "old", Type: "TIMESTAMPTZ"}},
	})
	spark := duck.Twin()
	// Spark 2 counts the first of these Julian days in another calendar.
	year1000, year2000 := deprecated.Int96{1000, 0, 2086303}, deprecated.Int96{0, 0, 2451545}
	by := func(version string) parquet.WriterOption {
		return parquet.KeyValueMetadata("org.apache.spark.version", version)
	}
	duck.Deliver("new.parquet", parquetWith(t, []moments{{ID: 1, Millis: -1, Old: year1000}}, by("3.5.0")))
	duck.Deliver("old.parquet", parquetWith(t, []moments{{ID: 2, Old: year2000}}, by("2.4.8")))
	duck.Deliver("other.parquet", parquetWith(t, []moments{{ID: 3, Old: year1000}}))
	duck.Run()
	notes := strings.Join(spark.Must(on(address)).Block("t").Notes, "\n")
	sameTables(t, duck, spark, "t")
	assert.Contains(t, spark.Rows("t"), "1|1969-12-31 23:59:59.999+00|1000-01-01 00:00:00.000001+00")
	assert.Contains(t, notes, "old.parquet was read by Atlas")
	assert.Contains(t, notes, "other.parquet was read by Atlas")
	assert.Equal(t, 2, strings.Count(notes, "read by Atlas"))

	for name, content := range map[string]string{
		"far off":         parquetWith(t, []moments{{ID: 4, Millis: 1 << 50, Old: year1000}}, by("3.5.0")),
		"legacy calendar": parquetWith(t, []moments{{ID: 4, Old: year1000}}, by("2.4.8")),
	} {
		duck.Deliver("new.parquet", content)
		_, refusal := duck.Try(on())
		require.Error(t, refusal, name)
		_, err := spark.Try(on(address))
		assert.EqualError(t, err, refusal.Error())
	}
}

// In full, the file is larger than the 128 MiB at which Spark divides one among tasks.
func TestTheLastLineOfALongFileWins(t *testing.T) {
	address, lines := sparktest.Address(t), 30
	if full {
		lines = 15_000
	}
	l := harness.Of(t, blocks.Ingest{
		From: source.CSV{Path: "*.csv"}, Into: keyed("t"), Changes: &blocks.Changes{OrderBy: "seq"}, NewColumns: blocks.IgnoreColumns,
		Columns: []source.Column{{Name: "id", Type: "BIGINT"}, {Name: "line", Type: "BIGINT"}},
	})
	content := []byte("id,seq,line,padding\r\n")
	for i := range lines {
		content = fmt.Appendf(content, "%d,1,%d,%s\r\n", i%2, i, strings.Repeat("x", 10_000))
	}
	l.Deliver("1.csv", string(content))
	result := l.Must(on(address)).Block("t")
	assert.NotContains(t, strings.Join(result.Notes, " "), "read by Atlas")
	assert.EqualValues(t, lines, result.RowsRead)
	assert.Equal(t, []string{fmt.Sprint("0|", lines-2), fmt.Sprint("1|", lines-1)}, l.Rows("t"))
}
