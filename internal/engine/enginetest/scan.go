package enginetest

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
)

func scanMatchesColumnsByName(t *testing.T, p probe) {
	type older struct {
		Dropped string `parquet:"dropped"`
		ID      int32  `parquet:"id"`
	}
	type newer struct {
		Name string `parquet:"NAME"`
		ID   int64  `parquet:"id"`
	}
	scan := engine.Plain(columns(t, "id", "BIGINT", "name", "VARCHAR"), file(t, older{"x", 1}), file(t, newer{"b", 1 << 40}))
	assert.Equal(t, []string{"1099511627776|b", "1|<null>"}, p.lines(p.scan(scan)))
}

func scanMatchesColumnsByFieldID(t *testing.T, p probe) {
	type row struct {
		A int64 `parquet:"a,id(2)"`
		B int64 `parquet:"b,id(1)"`
	}
	scan := engine.Plain(columns(t, "a", "BIGINT", "b", "BIGINT", "c", "BIGINT"), file(t, row{A: 20, B: 10}))
	scan.ByFieldID = true
	for i := range scan.Columns {
		scan.Columns[i].FieldID = int32(i + 1)
	}
	assert.Equal(t, []string{"10|20|<null>"}, p.lines(p.scan(scan)))
}

func scanRenamesAndAddsMembers(t *testing.T, p probe) {
	type inner struct {
		Dropped int64 `parquet:"p0"`
		X       int32 `parquet:"p1"`
	}
	type row struct {
		S *inner           `parquet:"ps,optional"`
		L []inner          `parquet:"pl,list"`
		M map[string]inner `parquet:"pm"`
	}
	shape := func(s, l, m, member string) []string {
		return []string{s, member, l, member + "[]", m, "MAP(VARCHAR, " + member + ")"}
	}
	want := columns(t, shape("s", "l", "m", "STRUCT(added VARCHAR, x BIGINT)")...)
	stored := columns(t, shape("ps", "pl", "pm", "STRUCT(p2 VARCHAR, p1 BIGINT)")...)
	scan := engine.Plain(want, file(t, row{S: &inner{9, 1}, L: []inner{{9, 2}}, M: map[string]inner{"k": {9, 3}}}, row{}))
	for i := range scan.Columns {
		scan.Columns[i].Stored = stored[i]
	}
	type member struct {
		Added *string `parquet:"added,optional"`
		X     int64   `parquet:"x,optional"`
	}
	type result struct {
		S *member           `parquet:"s,optional"`
		L []member          `parquet:"l,list"`
		M map[string]member `parquet:"m"`
	}
	got := read[result](t, p.write(p.scan(scan), engine.Layout{Columns: want}))
	require.Len(t, got, 2)
	assert.Equal(t, result{S: &member{X: 1}, L: []member{{X: 2}}, M: map[string]member{"k": {X: 3}}}, got[0])
	assert.Nil(t, got[1].S)
}

func scanSelectsRowsByIndex(t *testing.T, p probe) {
	path := numbers(t, 0, 1, 2, 3, 4)
	scan := engine.Plain(columns(t, "id", "BIGINT"))
	scan.RowIDs = true
	shared := roaring64.BitmapOf(1, 4, 1<<50)
	// One file appears several times in a feed.
	scan.Files = []engine.ScanFile{
		{Path: path, ID: 1, Only: shared},
		{Path: path, ID: 2, Except: shared},
		{Path: path, ID: 3, Only: roaring64.BitmapOf(0, 1), Except: shared},
		{Path: path, ID: 4, Only: roaring64.New()},
		{Path: numbers(t, 0), ID: 5},
	}
	var want []string
	for id, rows := range map[int64][]int64{1: {1, 4}, 2: {0, 2, 3}, 3: {0}, 5: {0}} {
		for _, row := range rows {
			want = append(want, fmt.Sprintf("%d|%d", row, id<<engine.RowBits+row))
		}
	}
	rows := p.scan(scan)
	assert.ElementsMatch(t, want, p.lines(rows))
	assert.Len(t, p.lines("SELECT * FROM ("+rows+") AS t WHERE id = 4"), 1, "a filter must not renumber the rows")
}

func scanAddsConstants(t *testing.T, p probe) {
	s := columns(t, "text", "VARCHAR", "id", "BIGINT", "amount", "DECIMAL(20,2)", "day", "DATE")
	scan := engine.Plain(s, numbers(t, 1), numbers(t, 2), numbers(t, 3))
	scan.Columns[0].Constant, scan.Columns[2].Constant, scan.Columns[3].Constant = true, true, true
	scan.Files[0].Constants = []*string{new(`it's \ "x"`), new("999999999999999999.99"), new("2024-02-29")}
	scan.Files[1].Constants = []*string{nil, nil, new("2024-02-29")}
	scan.Files[2].Constants = []*string{new("NULL"), new("1E+2"), new("2024-02-29")}
	rows := p.scan(scan)
	assert.Equal(t, []string{"<null>|2|<null>|2024-02-29", "NULL|3|100.00|2024-02-29", `it's \ "x"|1|999999999999999999.99|2024-02-29`}, p.lines(rows))
	assert.Equal(t, []string{"NULL"}, p.lines("SELECT text FROM ("+rows+") AS t WHERE id = 3"), "skipping files must not shift the constants")
}

// An engine may tell files apart by their paths, and in one way for a few and in another for many.
func scanTellsFilesApart(t *testing.T, p probe) {
	for _, count := range []int{2, 20} {
		scan := engine.Plain(columns(t, "id", "BIGINT", "part", "INTEGER"))
		scan.RowIDs, scan.Columns[1].Constant = true, true
		dir := filepath.Join(t.TempDir(), "a b%20#+;&=[c]")
		var want []string
		for i := range count {
			path := fileAt(t, filepath.Join(dir, fmt.Sprint(i), "rows.parquet"), numbered{-1}, numbered{int64(i)})
			scan.Files = append(scan.Files, engine.ScanFile{Path: path, ID: i, Rows: 2, Constants: []*string{new(fmt.Sprint(i))}, Except: roaring64.BitmapOf(0)})
			want = append(want, fmt.Sprintf("%[1]d|%[1]d|%d", i, i<<engine.RowBits+1))
		}
		assert.ElementsMatch(t, want, p.lines(p.scan(scan)))
	}
}

// Engines tend to turn a folder named id=7 into a column, and brackets in a path into a pattern.
func pathsAddNoColumnsAndAreNoPatterns(t *testing.T, p probe) {
	dir := t.TempDir()
	fileAt(t, filepath.Join(dir, "id=7", "extra=1", "a.parquet"), numbered{99})
	scan := engine.Plain(columns(t, "id", "BIGINT", "extra", "BIGINT"))
	for i, name := range []string{"[a].parquet", "*.parquet", "?.parquet", "{a,b}.parquet", "it's %41.parquet", `b\[a.parquet`} {
		scan.Files = append(scan.Files, engine.ScanFile{Path: fileAt(t, filepath.Join(dir, "id=7", "extra=1", name), numbered{int64(i)})})
	}
	assert.Equal(t, []string{"0|<null>", "1|<null>", "2|<null>", "3|<null>", "4|<null>", "5|<null>"}, p.lines(p.scan(scan)))
}

func noColumnNameIsSpecial(t *testing.T, p probe) {
	names := []string{"file_row_number", "file_index", "filename", "_metadata", "rowid", "f", "m", "t", "c0", "select", `a "b".c`, "é'`"}
	var pairs, items []string
	for _, name := range names {
		pairs, items = append(pairs, name, "BIGINT"), append(items, "id AS "+sqltext.Name(name))
	}
	s := columns(t, pairs...)
	source := p.scan(engine.Plain(columns(t, "id", "BIGINT"), numbers(t, 7, 8)))
	files := p.write("SELECT "+sqltext.List(items)+" FROM ("+source+") AS t", engine.Layout{Columns: s})
	scan := engine.Plain(s, files[0].Path)
	scan.RowIDs, scan.Files[0].Except = true, roaring64.BitmapOf(0)
	assert.Equal(t, []string{"8|8|8|8|8|8|8|8|8|8|8|8|1"}, p.lines(p.scan(scan)))
}

func scanOfNoFiles(t *testing.T, p probe) {
	s := columns(t, "id", "BIGINT", "tags", "MAP(VARCHAR, STRUCT(a DECIMAL(5,2))[])")
	rows := p.scan(engine.Plain(s))
	assert.Empty(t, p.lines(rows))
	described, err := p.Describe(t.Context(), rows)
	require.NoError(t, err)
	got, err := engine.SchemaOf(described)
	require.NoError(t, err)
	assert.True(t, s.Equal(got), "%v", described)
}
