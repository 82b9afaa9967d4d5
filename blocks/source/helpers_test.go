package source_test

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"encoding/hex"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/records"
	"github.com/atlas/atlas/internal/base/schema"
	delivery "github.com/atlas/atlas/internal/source"
)

// tree maps file names to contents.
type tree map[string]string

func (files tree) write(tb testing.TB, root string) {
	tb.Helper()
	for name, content := range files {
		path := filepath.Join(root, name)
		require.NoError(tb, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(tb, os.WriteFile(path, []byte(content), 0o644))
	}
}

func (files tree) env(tb testing.TB) delivery.Env {
	tb.Helper()
	env := delivery.Env{Root: tb.TempDir(), Scratch: tb.TempDir(), Getenv: func(string) string { return "" }}
	files.write(tb, env.Root)
	return env
}

// declared turns "id BIGINT" and the like into a request.
func declared(tb testing.TB, columns ...string) delivery.Request {
	tb.Helper()
	var want delivery.Request
	for _, c := range columns {
		name, sqlType, _ := strings.Cut(c, " ")
		f, err := schema.ParseField(name, sqlType)
		require.NoError(tb, err)
		want.Columns = append(want.Columns, delivery.Column{Field: f, Declared: true})
	}
	return want
}

// stored is declared for columns that an earlier delivery left in the table.
func stored(tb testing.TB, columns ...string) delivery.Request {
	tb.Helper()
	want := declared(tb, columns...)
	for i := range want.Columns {
		want.Columns[i].Declared = false
	}
	return want
}

// result is a staged delivery, read back.
type result struct {
	delivery.Staged
	// columns is as in "id long, name string", and each row as in "1|Ann".
	columns     string
	rows, unfit []string
}

func stageIn(tb testing.TB, env delivery.Env, from source.Source, want delivery.Request) (delivery.Staged, error) {
	tb.Helper()
	objects, err := from.Delivery().List(tb.Context(), env)
	if err != nil {
		return delivery.Staged{}, err
	}
	return from.Delivery().Stage(tb.Context(), env, objects, want)
}

func readIn(tb testing.TB, env delivery.Env, from source.Source, want delivery.Request) result {
	tb.Helper()
	staged, err := stageIn(tb, env, from, want)
	require.NoError(tb, err)
	r := result{Staged: staged, rows: rowsOf(tb, staged.Files, staged.Schema)}
	require.Len(tb, r.rows, int(staged.Rows))
	var columns []string
	for _, f := range staged.Schema {
		columns = append(columns, f.Name+" "+f.TypeName())
	}
	if r.columns = strings.Join(columns, ", "); staged.Unfit != "" {
		r.unfit = rowsOf(tb, []string{staged.Unfit}, delivery.UnfitSchema)
	}
	require.Len(tb, r.unfit, int(staged.UnfitRows))
	return r
}

func read(tb testing.TB, from source.Source, files tree, want delivery.Request) result {
	tb.Helper()
	return readIn(tb, files.env(tb), from, want)
}

// rejected requires an error of the class Rejected that has all the parts.
func rejected(tb testing.TB, from source.Source, files tree, want delivery.Request, parts ...string) {
	tb.Helper()
	_, err := stageIn(tb, files.env(tb), from, want)
	requireFault(tb, fault.Rejected, err, parts...)
}

func requireFault(tb testing.TB, class fault.Class, err error, parts ...string) {
	tb.Helper()
	require.Error(tb, err)
	require.Equal(tb, class, fault.Of(err), err.Error())
	for _, part := range parts {
		require.ErrorContains(tb, err, part)
	}
}

func rowsOf(tb testing.TB, paths []string, s schema.Schema) []string {
	tb.Helper()
	var rows []string
	require.NoError(tb, records.Read(tb.Context(), paths, s, func(rec arrow.Record) error {
		for i := range int(rec.NumRows()) {
			var cells []string
			for _, column := range rec.Columns() {
				cells = append(cells, show(column, i))
			}
			rows = append(rows, strings.Join(cells, "|"))
		}
		return nil
	}))
	return rows
}

func show(column arrow.Array, i int) string {
	if column.IsNull(i) {
		return "NULL"
	}
	switch c := column.(type) {
	case *array.Decimal128:
		digits, scale := c.Value(i).Abs().BigInt().String(), int(c.DataType().(*arrow.Decimal128Type).Scale)
		digits = strings.Repeat("0", max(0, scale+1-len(digits))) + digits
		text := strings.TrimSuffix(digits[:len(digits)-scale]+"."+digits[len(digits)-scale:], ".")
		return strings.Repeat("-", max(0, -c.Value(i).Sign())) + text
	case *array.Timestamp:
		return c.Value(i).ToTime(arrow.Microsecond).Format("2006-01-02 15:04:05.999999")
	case *array.Binary:
		return hex.EncodeToString(c.Value(i))
	}
	return strings.TrimSpace(column.ValueStr(i)) + spaces(column, i)
}

// spaces makes spaces at the ends of a text visible.
func spaces(column arrow.Array, i int) string {
	if c, ok := column.(*array.String); ok && c.Value(i) != strings.TrimSpace(c.Value(i)) {
		return " (spaced)"
	}
	return ""
}

func gzipped(tb testing.TB, content string) string {
	tb.Helper()
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, err := w.Write([]byte(content))
	require.NoError(tb, err)
	require.NoError(tb, w.Close())
	return b.String()
}

func zstdOf(tb testing.TB, content string) string {
	tb.Helper()
	w, err := zstd.NewWriter(nil)
	require.NoError(tb, err)
	return string(w.EncodeAll([]byte(content), nil))
}

func zipped(tb testing.TB, members tree) string {
	tb.Helper()
	var b bytes.Buffer
	w := zip.NewWriter(&b)
	for _, name := range slices.Sorted(maps.Keys(members)) {
		f, err := w.Create(name)
		require.NoError(tb, err)
		_, err = f.Write([]byte(members[name]))
		require.NoError(tb, err)
	}
	require.NoError(tb, w.Close())
	return b.String()
}
