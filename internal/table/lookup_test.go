package table_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/base/parquet"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/internal/store/cache"
	"github.com/atlas/atlas/internal/store/storetest"
	"github.com/atlas/atlas/internal/table"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/pipeline"
)

const (
	groupRows  = 2048
	lookupRows = 24 * groupRows
)

// keyKinds compute the columns a and b, which are a table's key, from a row's number n.
var keyKinds = map[string]string{
	"rising":    "n AS a, 0 AS b",
	"text":      "md5(n::VARCHAR) AS a, 'b' AS b",
	"binary":    "unhex(md5(n::VARCHAR)) AS a, unhex('00') AS b",
	"composite": "(n * 7919 % 251)::INTEGER AS a, nullif(n * 7919 % 257, 3)::DECIMAL(9, 1) AS b",
	"nested":    "{'x': hash(n)::VARCHAR} AS a, TIMESTAMP '2020-01-01' AS b",
}

// numbered selects the rows with the numbers n and versions v that a query gives.
func numbered(kind, numbers string) string {
	return fmt.Sprintf("SELECT %s, n, v, md5(v || '/' || n) AS note, CASE WHEN n %% 5 > 0 THEN [n / 4, v] END AS list FROM (%s) AS t", keyKinds[kind], numbers)
}

// newGrouped returns a table of three files with many row groups, as another tool would write them.
func newGrouped(t *testing.T, uri, kind string, vectors bool) *fixture {
	f := newTableAt(t, uri+"/table", pipeline.Table{Key: []string{"a", "b"}, DeletionVectors: vectors})
	f.indexes = storetest.Open(t, uri+"/indexes")
	f.put(numbered(kind, "SELECT 0::BIGINT AS n, 0::BIGINT AS v WHERE FALSE"))
	f.with(func(ctx context.Context, tb harness.Table) error {
		var change delta.Change
		for i := range 3 {
			path := filepath.Join(t.TempDir(), "file.parquet")
			rows := numbered(kind, fmt.Sprintf("SELECT range AS n, 0::BIGINT AS v FROM range(%d, %d)", i*lookupRows/3, (i+1)*lookupRows/3))
			rawSQL(t, fmt.Sprintf("COPY (%s) TO %s (ROW_GROUP_SIZE %d)", rows, sqltext.Text(path), groupRows))
			footer, err := parquet.LocalFooter(path)
			require.NoError(t, err)
			require.Len(t, footer.RowGroups, 8)
			file := delta.File{Path: fmt.Sprint(i, ".parquet"), Size: footer.Size, Stats: delta.Describe(footer, tb.Latest.Schema)}
			require.NoError(t, store.Upload(ctx, f.store, file.Path, path))
			change.Add = append(change.Add, file)
		}
		_, err := tb.Log.Commit(ctx, tb.Latest, change)
		return err
	})
	return f
}

// lookUp returns the numbers of the stored rows that have the keys of some numbers, and how many rows that read.
func (f *fixture) lookUp(kind, numbers string) (lines []string, read int64) {
	f.t.Helper()
	f.with(func(ctx context.Context, t harness.Table) error {
		keys := numbered(kind, "SELECT unnest(["+numbers+"])::BIGINT AS n, 0 AS v")
		rows, err := t.Rows(ctx, t.Latest, table.Matching(f.decl.Key, keys))
		if err == nil {
			lines, err = harness.Lines(ctx, t.Workspace.Session, sqltext.Project(sqltext.Matching(rows, keys, f.decl.Key), []string{"n"}))
		}
		read = t.RowsRead()
		return err
	})
	return lines, read
}

func TestALookupReadsFewRowGroupsWhateverTheKey(t *testing.T) {
	for kind := range keyKinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			f := newGrouped(t, storetest.GCS(t), kind, true)
			f.lookUp(kind, "1")
			indexes := storetest.Names(t, f.indexes, store.Range{})
			if kind == "rising" {
				require.Empty(t, indexes, "statistics do")
			}
			lines, read := f.lookUp(kind, "10, 40000, 60000")
			require.Equal(t, []string{"10", "40000"}, lines)
			require.EqualValues(t, 2*groupRows, read)
			require.Equal(t, indexes, storetest.Names(t, f.indexes, store.Range{}))
		})
	}
}

func TestOnlyASelectiveColumnIsIndexed(t *testing.T) {
	t.Parallel()
	for column, want := range map[string]int{"note": 3, "a": 1} {
		f := newGrouped(t, t.TempDir(), "composite", true)
		wanted := numbered("composite", "SELECT 77 AS n, 0 AS v")
		lines := f.lines(func(ctx context.Context, t harness.Table) (string, error) {
			rows, err := t.Rows(ctx, t.Latest, table.Matching([]string{column}, wanted))
			return sqltext.Project(sqltext.Matching(rows, wanted, []string{column}), []string{"n"}), err
		})
		require.Contains(t, lines, "77")
		require.Len(t, storetest.Names(t, f.indexes, store.Range{}), want, column)
	}
}

// damageIndexes does one of several things to each index.
func (f *fixture) damageIndexes(r *rand.Rand) {
	names := storetest.Names(f.t, f.indexes, store.Range{})
	contents := sqltext.Map(names, func(name string) string { return storetest.Read(f.t, f.indexes, name) })
	for i, name := range names {
		content := []byte(contents[i])
		switch r.IntN(7) {
		case 0:
			content = nil
		case 1:
			content = content[:r.IntN(len(content)+1)]
		case 2:
			clear(content)
		case 3:
			content = []byte(contents[r.IntN(len(names))])
		case 4:
			for range len(content) / 20 {
				content[r.IntN(len(content))] ^= 1 << r.IntN(8)
			}
		default:
			continue
		}
		if require.NoError(f.t, f.indexes.Delete(f.t.Context(), name, store.Current)); content != nil {
			storetest.Write(f.t, f.indexes, name, string(content), store.Absent)
		}
	}
}

func TestChangesAreRightWhateverBecomesOfTheIndexes(t *testing.T) {
	for seed, kind := range []string{"rising", "text", "nested", "composite"} {
		t.Run(fmt.Sprint(seed, kind), func(t *testing.T) {
			t.Parallel()
			r, uri := rand.New(rand.NewPCG(uint64(seed), 0)), t.TempDir()
			if seed%2 == 1 {
				uri = storetest.GCS(t)
			}
			f := newGrouped(t, uri, kind, seed < 3)
			f.cache = cache.New(t.TempDir(), 1<<30)
			// versions has -1 for a number that has no row.
			versions := map[int]int{lookupRows: -1, lookupRows + 1: -1}
			for round := 1; round <= 4; round++ {
				var removed, added []string
				for n := range map[int]bool{r.IntN(lookupRows): true, r.IntN(lookupRows): true, r.IntN(4): true, lookupRows + r.IntN(2): true} {
					if versions[n] >= 0 {
						removed = append(removed, fmt.Sprintf("(%d, %d)", n, versions[n]))
					}
					if versions[n] = round; (n+round)%3 == 0 {
						versions[n] = -1
					} else {
						added = append(added, fmt.Sprintf("(%d, %d)", n, round))
					}
				}
				_, err := f.swap(kind, removed, added)
				require.NoError(t, err)
				changed := []string{"(-1, -1)"}
				for n, v := range versions {
					changed = append(changed, fmt.Sprintf("(%d, %d)", n, v))
				}
				want := numbered(kind, fmt.Sprintf("SELECT n, coalesce(v, 0)::BIGINT AS v FROM range(%d) AS r(n) LEFT JOIN (%s) USING (n) WHERE coalesce(v, -(n >= %d)::INTEGER) >= 0",
					lookupRows+2, values("n, v", sqltext.List(changed)), lookupRows))
				require.Empty(t, f.lines(func(ctx context.Context, t harness.Table) (string, error) {
					rows, err := t.Rows(ctx, t.Latest)
					return fmt.Sprintf("(FROM (%[1]s) EXCEPT ALL FROM (%[2]s)) UNION ALL (FROM (%[2]s) EXCEPT ALL FROM (%[1]s))", rows, want), err
				}), "round %d", round)
				if f.damageIndexes(r); round%2 == 0 {
					f.cache = cache.New(t.TempDir(), 1<<30)
				}
			}
		})
	}
}

// swap removes and adds rows, each given as "(n, v)".
func (f *fixture) swap(kind string, removed, added []string) (*table.Pending, error) {
	side := func(rows []string, weight int) string {
		return engine.Weigh(numbered(kind, "SELECT n::BIGINT AS n, v::BIGINT AS v FROM ("+values("n, v", sqltext.List(append(rows, "(-1, 0)")))+") WHERE n >= 0"), weight)
	}
	return f.change(func(ctx context.Context, w *table.Writer) (*table.Pending, error) {
		return w.ApplyWeighted(ctx, w.ConformStored(sqltext.UnionAll(side(removed, -1), side(added, 1)), w.Columns(), engine.Weight))
	})
}

func TestARowThatIsNotReadIsStillCompared(t *testing.T) {
	t.Parallel()
	f := newGrouped(t, storetest.GCS(t), "rising", true)
	_, err := f.swap("rising", []string{"(5, 0)"}, []string{"(5, 1)"})
	require.NoError(t, err)
	require.Len(t, storetest.Names(t, f.indexes, store.Range{}), 1)
	_, err = f.swap("rising", []string{"(6, 0)"}, []string{"(6, 1)"})
	require.NoError(t, err)
	require.Less(t, f.bytes, f.latest().Files[0].Size/20, "a footer, and the keys of a row group")

	_, err = f.swap("rising", []string{"(7, 0)", "(8, 1)"}, []string{"(8, 2)"})
	require.ErrorIs(t, err, table.ErrMismatch)
	_, err = f.swap("rising", nil, []string{"(9, 1)"})
	require.ErrorContains(t, err, "duplicate key")
}

func TestRowsThatTheEngineHashesAlikeStillDiffer(t *testing.T) {
	t.Parallel()
	for stored, removed := range map[string]string{
		"NULL::INT[] AS a":             "[]::INT[] AS a",
		"NULL::DOUBLE[] AS a":          "[]::DOUBLE[] AS a",
		"[7] AS a, []::INT[] AS b":     "[]::INT[] AS a, [7] AS b",
		"['a, b'] AS a":                "['a', 'b'] AS a",
		"['NULL'] AS a":                "[NULL::VARCHAR] AS a",
		"NULL::STRUCT(x INT) AS a":     "{'x': NULL::INT} AS a",
		"NULL::MAP(VARCHAR, INT) AS a": "MAP {}::MAP(VARCHAR, INT) AS a",
		"0::DECIMAL(38, 2) AS a":       "(-0.01)::DECIMAL(38, 2) AS a",
		"7 AS a, NULL::INT AS b":       "NULL::INT AS a, 7 AS b",
		"'' AS a, NULL::VARCHAR AS b":  "NULL::VARCHAR AS a, '' AS b",
	} {
		f := newTable(t, keyed("id"))
		f.put("SELECT 1 AS id, " + stored)
		_, err := f.change(func(ctx context.Context, w *table.Writer) (*table.Pending, error) {
			return w.ApplyWeighted(ctx, engine.Weigh("SELECT 1 AS id, "+removed, -1))
		})
		require.ErrorIs(t, err, table.ErrMismatch, stored)
	}
}

func TestAFileThatIsStoredCompressedIsReadWhole(t *testing.T) {
	t.Parallel()
	bucket := storetest.StrictGCS(t)
	f := newGrouped(t, bucket.URI, "rising", true)
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := io.WriteString(w, storetest.Read(t, f.store, "0.parquet"))
	require.NoError(t, errors.Join(err, w.Close()))
	bucket.Put("table/0.parquet", packed.Bytes(), "gzip")
	lines, _ := f.lookUp("rising", "5")
	require.Equal(t, []string{"5"}, lines)
}

func TestAPanicInWorkAheadReachesTheCaller(t *testing.T) {
	t.Parallel()
	newTable(t, keyed()).with(func(_ context.Context, tb harness.Table) error {
		result := table.Ahead(tb.Workspace, 0, func() (int, error) { panic("a bug") })
		require.PanicsWithValue(t, "a bug", func() { _, _ = result() })
		return nil
	})
}

func TestTheTagOfChecksumsIsAsDocumented(t *testing.T) {
	t.Parallel()
	f := newTable(t, keyed())
	f.put("SELECT md5(range::VARCHAR) AS note FROM range(1000)")
	file := f.latest().Files[0]
	content := []byte(storetest.Read(t, f.store, file.Path))
	footer := len(content) - 8 - int(binary.LittleEndian.Uint32(content[len(content)-8:]))
	want := binary.LittleEndian.AppendUint32(nil, uint32(len(content)-footer))
	for _, part := range [][]byte{content[footer:], content[4:footer]} {
		want = binary.LittleEndian.AppendUint32(want, crc32.Checksum(part, crc32.MakeTable(crc32.Castagnoli)))
	}
	require.Equal(t, map[string]*string{"atlas.crc32c": new(base64.StdEncoding.EncodeToString(want))}, file.Tags)
}

func TestADamagedPartOfAFileIsAnError(t *testing.T) {
	t.Parallel()
	f := newTableAt(t, storetest.GCS(t), keyed("id"))
	f.put("SELECT range AS id, hash(range) % 1000 AS n, md5(range::VARCHAR) AS note FROM range(5000)")
	file := f.latest().Files[0]
	content := []byte(storetest.Read(t, f.store, file.Path))
	read := func() error {
		return f.try(func(ctx context.Context, t harness.Table) error {
			_, err := t.Select(ctx, t.Latest, t.Latest.Schema.Only("id", "n"))
			return err
		})
	}
	require.NoError(t, read())
	require.Less(t, f.bytes, file.Size/4)
	for _, at := range []int{1000, len(content) - 100} {
		content[at]++
		require.NoError(t, f.store.Delete(t.Context(), file.Path, store.Current))
		storetest.Write(t, f.store, file.Path, string(content), store.Absent)
		require.ErrorContains(t, read(), "does not match its checksum; run again")
		content[at]--
	}
	require.NoError(t, f.store.Delete(t.Context(), file.Path, store.Current))
	require.ErrorContains(t, read(), "it was deleted or vacuumed")
}

// An engine's own reading of each row group and column is the oracle.
func TestExtractsOfOtherWritersFilesHoldTheSameValues(t *testing.T) {
	t.Parallel()
	f, compared := newTable(t, keyed()), 0
	f.with(func(ctx context.Context, tb harness.Table) error {
		for _, content := range corpusFiles(t) {
			footer, err := parquet.ReadFooter(strings.NewReader(content), int64(len(content)))
			if err != nil || footer.NumRows == 0 {
				continue
			}
			original, last := storetest.TempFile(t, content), len(footer.RowGroups)-1
			var names []string
			for i, l := range footer.Leaves {
				if i%2 == compared%2 || len(footer.Leaves) == 1 {
					names = append(names, l.Path[0])
				}
			}
			leaves := footer.Top(names)
			head, tail, err := footer.Extract(last, leaves)
			require.NoError(t, err)
			for _, c := range footer.Chunks(last, leaves) {
				head = append(head, content[c.Offset:c.Offset+c.Length]...)
			}
			extract := filepath.Join(t.TempDir(), "extract")
			require.NoError(t, os.WriteFile(extract, append(head, tail...), 0o600))
			columns := sqltext.Names(names)
			want, err := harness.Lines(ctx, tb.Workspace.Session, fmt.Sprintf("SELECT %s FROM read_parquet(%s) OFFSET %d", columns, sqltext.Text(original), footer.NumRows-footer.RowGroups[last].NumRows))
			if err != nil {
				continue
			}
			got, err := harness.Lines(ctx, tb.Workspace.Session, fmt.Sprintf("SELECT %s FROM read_parquet(%s)", columns, sqltext.Text(extract)))
			require.NoError(t, err, footer.CreatedBy)
			require.Equal(t, want, got, footer.CreatedBy)
			compared++
		}
		return nil
	})
	require.Greater(t, compared, 100)
}
