package delta

import (
	"bytes"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/delta/dv"
)

// frugal fails the test if run allocates out of all proportion to its input.
func frugal(t *testing.T, input int, run func()) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	run()
	runtime.ReadMemStats(&after)
	require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(32<<20+input<<14))
}

const sampleLog = `{"commitInfo":{"inCommitTimestamp":1,"operationParameters":{"a":[1]}}}
{"protocol":{"minReaderVersion":3,"minWriterVersion":7,"readerFeatures":["deletionVectors"],"writerFeatures":["deletionVectors"]}}
{"metaData":{"id":"i","schemaString":"{\"type\":\"struct\",\"fields\":[{\"name\":\"p\",\"type\":\"date\"}]}","partitionColumns":["p"],"configuration":{"delta.deletedFileRetentionDuration":"interval 1 day"}}}
{"txn":{"appId":"a","version":1}}
{"domainMetadata":{"domain":"d","configuration":"{}"}}
{"add":{"path":"a%20b","partitionValues":{"p":null},"size":1,"stats":"{\"numRecords\":9}","tags":{"a":"b"},"deletionVector":{"storageType":"u","pathOrInlineDv":"ab00000000000000000000","offset":1}}}
{"remove":{"path":"file:///t/c","deletionTimestamp":1}}`

func replayed(data []byte) (*Snapshot, error) {
	c, err := parseCommit("/t", 0, data)
	if err != nil {
		return nil, err
	}
	return beforeCreation().with(c)
}

// Whatever log can be read has only names inside the table, and gives a checkpoint with the same files.
func FuzzLog(f *testing.F) {
	f.Add([]byte(sampleLog))
	f.Fuzz(func(t *testing.T, data []byte) {
		frugal(t, len(data), func() {
			s, err := replayed(data)
			if err != nil {
				return
			}
			s.Constraints()
			s.Rows(s.Files)
			for _, file := range s.Files {
				require.True(t, filepath.IsLocal(file.Path), file.Path)
			}
			if s.Writable() != nil {
				return
			}
			encoded, _, err := encodeCheckpoint("/t", s, time.UnixMilli(0))
			require.NoError(t, err)
			actions, err := parseCheckpoint(encoded)
			require.NoError(t, err)
			var c Commit
			require.NoError(t, c.absorb("/t", actions))
			require.Len(t, c.Adds, len(s.Files))
			for i, a := range c.Adds {
				require.Equal(t, s.Files[i].key(), a.key())
			}
		})
	})
}

func FuzzCheckpoint(f *testing.F) {
	s, err := replayed([]byte(sampleLog))
	require.NoError(f, err)
	data, _, err := encodeCheckpoint("/t", s, time.UnixMilli(0))
	require.NoError(f, err)
	f.Add(data)
	f.Add(structStatsCheckpoint(f))
	f.Fuzz(func(t *testing.T, data []byte) {
		frugal(t, len(data), func() {
			if actions, err := parseCheckpoint(data); err == nil {
				_ = new(Commit).absorb("/t", actions)
			}
		})
	})
}

// structStatsCheckpoint has a file whose statistics are only in stats_parsed.
func structStatsCheckpoint(tb testing.TB) []byte {
	type values struct {
		ID    int64  `parquet:"id"`
		Name  string `parquet:"name,dict"`
		Price int64  `parquet:"price,decimal(2:18)"`
		At    int64  `parquet:"at,timestamp(microsecond)"`
	}
	type row struct {
		Add struct {
			Stats struct {
				NumRecords int64  `parquet:"numRecords"`
				Max        values `parquet:"maxValues"`
				Tight      bool   `parquet:"tightBounds"`
			} `parquet:"stats_parsed"`
			Path string `parquet:"path"`
		} `parquet:"add"`
	}
	var r row
	r.Add.Path, r.Add.Stats.NumRecords, r.Add.Stats.Max = "a", 3, values{7, "z", 150, 1000}
	var buf bytes.Buffer
	require.NoError(tb, parquet.Write(&buf, []row{r}))
	return buf.Bytes()
}

// Without this, a checkpoint written from such a one would take the statistics away from every engine.
func TestStructStatisticsBecomeJSON(t *testing.T) {
	actions, err := parseCheckpoint(structStatsCheckpoint(t))
	require.NoError(t, err)
	require.Equal(t, `{"numRecords":3,"maxValues":{"id":7,"name":"z","price":1.50,"at":"1970-01-01T00:00:00.001Z"},"tightBounds":false}`, actions[0].Add.Stats)
}

// A vector that can be read can also be combined and written again.
func FuzzVector(f *testing.F) {
	rows := roaring64.BitmapOf(1, 5, 1<<33)
	rows.AddRange(70000, 80000)
	data, err := dv.Marshal(rows)
	require.NoError(f, err)
	file, _ := dv.Append(nil, data)
	f.Add(data, int32(0), int32(0))
	f.Add(file, int32(1), int32(len(data)))
	f.Add([]byte(dv.EncodeZ85(data)), int32(0), int32(len(data)))
	f.Fuzz(func(t *testing.T, data []byte, offset, size int32) {
		frugal(t, len(data), func() {
			for _, kind := range []string{"i", "u", "p"} {
				v := &DeletionVector{StorageType: kind, PathOrInlineDv: string(data), Offset: &offset, SizeInBytes: size}
				if _, err := v.object("/t"); err == nil {
					_, _ = v.decode(data)
				}
				v.PathOrInlineDv = "00000000000000000000"
				if _, err := v.object("/t"); err == nil {
					_, _ = v.decode(data)
				}
			}
			read, err := dv.Unmarshal(data)
			if err != nil {
				return
			}
			require.Equal(t, read.GetCardinality(), minus(read, rows).GetCardinality()+read.AndCardinality(rows))
			encoded, err := dv.Marshal(read)
			require.NoError(t, err)
			again, err := dv.Unmarshal(encoded)
			require.NoError(t, err)
			require.Equal(t, read.GetCardinality(), again.GetCardinality())
		})
	})
}

// A file is never ruled out for a value that it holds, whether as its partition value or between its bounds.
func FuzzValues(f *testing.F) {
	f.Add("2024-01-02 03:04:05.123+00", `{"numRecords":1,"minValues":{"x":"2024-01-02T03:04:05.123Z"}}`)
	f.Add("-1.5e3", `{"maxValues":{"x":1e99},"nullCount":{"x":0}}`)
	f.Add(strings.Repeat("\U0010FFFF", 33), "")
	f.Fuzz(func(t *testing.T, value, stats string) {
		frugal(t, len(value)+len(stats), func() {
			values := map[string]*string{"x": &value}
			name := NewDataPath([]string{"x"}, values)
			decoded, err := decodePath("/t", encodePath(name))
			require.NoError(t, err)
			require.Equal(t, name, decoded)
			require.Equal(t, 1, strings.Count(name, "/"))

			for _, kind := range []string{"boolean", "long", "float", "decimal(38,2)", "date", "timestamp", "binary", "string"} {
				columnType, err := schema.ParsePrimitive(kind)
				require.NoError(t, err)
				s := &Snapshot{Schema: schema.Schema{{Name: "x", Type: columnType}}}
				keys := NewKeySet(s.Schema[0], []string{value}, false)
				s.MayContain(File{Stats: stats}, keys)
				if kind == "string" && strings.ToValidUTF8(value, "") == value {
					written := fmt.Sprintf(`{"minValues":{"x":%s},"maxValues":{"x":%s}}`, stringBound(value, false), stringBound(value, true))
					require.True(t, s.MayContain(File{Stats: written}, keys))
				}
				s.Metadata.PartitionColumns = []string{"x"}
				require.True(t, s.MayContain(File{PartitionValues: values}, keys))
			}
		})
	})
}
