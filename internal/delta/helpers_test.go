package delta_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/internal/store/backend"
	"github.com/atlas/atlas/internal/store/storetest"
)

func open(tb testing.TB, uri string) *delta.Table {
	tb.Helper()
	s, err := backend.Open(tb.Context(), uri)
	require.NoError(tb, err)
	return delta.Open(s)
}

func commitPath(dir string, version int64) string {
	return filepath.Join(dir, "_delta_log", fmt.Sprintf("%020d.json", version))
}

func writeFile(tb testing.TB, path, content string) {
	tb.Helper()
	require.NoError(tb, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(tb, os.WriteFile(path, []byte(content), 0o644))
}

func removeAll(tb testing.TB, dir, pattern string) {
	tb.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, pattern))
	require.NoError(tb, err)
	for _, path := range paths {
		require.NoError(tb, os.RemoveAll(path))
	}
}

var (
	idField   = schema.Field{Name: "id", Type: schema.Of(schema.Long)}
	partField = schema.Field{Name: "p", Type: schema.Of(schema.String)}
	errBroken = errors.New("the connection broke")
)

// definition is of a table of ids, partitioned by p.
func definition(properties ...string) *delta.Definition {
	d := &delta.Definition{Schema: schema.Schema{idField, partField}, PartitionColumns: []string{"p"}, Configuration: map[string]string{}}
	for pair := range slices.Chunk(properties, 2) {
		d.Configuration[pair[0]] = pair[1]
	}
	return d
}

// fixture is a table whose data files hold ids as JSON, which serves because the package never reads rows.
type fixture struct {
	*delta.Table
	tb   testing.TB
	uri  string
	head *delta.Snapshot
}

func create(tb testing.TB, properties ...string) *fixture {
	return createAt(tb, tb.TempDir(), properties...)
}

func createAt(tb testing.TB, uri string, properties ...string) *fixture {
	f := &fixture{Table: open(tb, uri), tb: tb, uri: uri}
	f.commit(delta.Change{Define: definition(properties...)})
	return f
}

func (f *fixture) commit(c delta.Change) *delta.Snapshot {
	f.tb.Helper()
	var err error
	f.head, err = f.Commit(f.tb.Context(), f.head, c)
	require.NoError(f.tb, err)
	return f.head
}

func (f *fixture) write(name, partition string, ids []int) []delta.File {
	data, err := json.Marshal(ids)
	require.NoError(f.tb, err)
	_, err = store.Write(f.tb.Context(), f.Store(), name, data, store.Absent)
	require.NoError(f.tb, err)
	return []delta.File{{
		Path: name, Size: int64(len(data)), PartitionValues: map[string]*string{"p": &partition},
		Stats: fmt.Sprintf(`{"numRecords":%d}`, len(ids)),
	}}
}

// file stores a data file, without committing it.
func (f *fixture) file(partition string, ids ...int) []delta.File {
	return f.write(delta.NewDataPath([]string{"p"}, map[string]*string{"p": &partition}), partition, ids)
}

func (f *fixture) changeFile(partition string, ids ...int) []delta.File {
	return f.write(delta.NewChangePath([]string{"p"}, map[string]*string{"p": &partition}), partition, ids)
}

func (f *fixture) append(ids ...int) *delta.Snapshot {
	return f.commit(delta.Change{Add: f.file("a", ids...)})
}

func (f *fixture) overwrite(ids ...int) *delta.Snapshot {
	return f.commit(delta.Change{Add: f.file("a", ids...), Remove: f.head.Files})
}

// mark commits a vector with the row indexes for the n-th file.
func (f *fixture) mark(n int, indexes ...uint64) *delta.Snapshot {
	old := f.head.Files[n : n+1]
	marked, err := f.WriteVectors(f.tb.Context(), old, []*roaring64.Bitmap{roaring64.BitmapOf(indexes...)})
	require.NoError(f.tb, err)
	return f.commit(delta.Change{Add: marked, Remove: old})
}

// foreign writes the next commit as another engine might.
func (f *fixture) foreign(lines ...string) {
	writeFile(f.tb, commitPath(f.uri, f.head.Version+1), strings.Join(lines, "\n"))
	f.head = f.reopened()
}

func (f *fixture) reopened() *delta.Snapshot {
	f.tb.Helper()
	s, err := open(f.tb, f.uri).Latest(f.tb.Context())
	require.NoError(f.tb, err)
	return s
}

// hooked opens the table afresh, with every request passing through around.
func (f *fixture) hooked(around func(op, name string, call func() error) error) *delta.Table {
	return delta.Open(storetest.Hook(f.Store(), around))
}

func (f *fixture) read(file delta.File, only, except *roaring64.Bitmap) []int {
	data, _, err := store.Read(f.tb.Context(), f.Store(), file.Path)
	require.NoError(f.tb, err)
	var all, ids []int
	require.NoError(f.tb, json.Unmarshal(data, &all))
	for i, id := range all {
		if (only == nil || only.ContainsInt(i)) && (except == nil || !except.ContainsInt(i)) {
			ids = append(ids, id)
		}
	}
	return ids
}

// ids reads a version from the store, past every cache.
func (f *fixture) ids(version int64) []int {
	table := open(f.tb, f.uri)
	s, err := table.At(f.tb.Context(), version)
	require.NoError(f.tb, err)
	ids := []int{}
	for _, file := range s.Files {
		deleted, err := table.Deleted(f.tb.Context(), file)
		require.NoError(f.tb, err)
		ids = append(ids, f.read(file, nil, deleted)...)
	}
	slices.Sort(ids)
	return ids
}

// changes reads a feed from the store, as "+id" for an insert, "-id" for a delete and "id" for a row of a change file.
func (f *fixture) changes(from, to int64) []string {
	f.tb.Helper()
	feed, err := open(f.tb, f.uri).Changes(f.tb.Context(), from, to)
	require.NoError(f.tb, err)
	var rows []string
	for _, p := range feed.Parts {
		for _, id := range f.read(p.File, p.Only, p.Except) {
			rows = append(rows, map[string]string{"insert": "+", "delete": "-"}[p.Type]+strconv.Itoa(id))
		}
	}
	return rows
}

func (f *fixture) vacuum(o delta.VacuumOptions) delta.VacuumResult {
	f.tb.Helper()
	result, err := f.Vacuum(f.tb.Context(), o)
	require.NoError(f.tb, err)
	return result
}

func (f *fixture) in(partition string) func(delta.File) bool {
	s := f.head
	return func(file delta.File) bool {
		value, _ := s.Partition(file, "p")
		return value == partition
	}
}

// metadataLine spells a metaData action.
func metadataLine(tb testing.TB, m delta.Metadata, fields schema.Schema) string {
	var err error
	m.SchemaString, err = fields.JSON()
	require.NoError(tb, err)
	line, err := json.Marshal(map[string]delta.Metadata{"metaData": m})
	require.NoError(tb, err)
	return string(line)
}

// handMade returns version 0 of a table with the protocol, schema and properties, or the refusal to read it.
func handMade(tb testing.TB, protocol string, fields schema.Schema, properties map[string]string, partitions ...string) (*fixture, error) {
	dir := tb.TempDir()
	m := delta.Metadata{ID: "id", Configuration: properties, PartitionColumns: partitions}
	writeFile(tb, commitPath(dir, 0), `{"protocol":`+protocol+"}\n"+metadataLine(tb, m, fields))
	f := &fixture{Table: open(tb, dir), tb: tb, uri: dir}
	var err error
	f.head, err = f.Latest(tb.Context())
	return f, err
}

func withFeatures(readers, writers string) string {
	return `{"minReaderVersion":3,"minWriterVersion":7,"readerFeatures":[` + readers + `],"writerFeatures":[` + writers + `]}`
}

func eachStore(t *testing.T, test func(t *testing.T, uri string)) {
	t.Run("local", func(t *testing.T) { test(t, t.TempDir()) })
	t.Run("gcs", func(t *testing.T) { test(t, storetest.GCS(t)) })
}
