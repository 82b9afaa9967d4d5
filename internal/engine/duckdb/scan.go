package duckdb

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
)

var globEscaper = strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]")

// literalPath keeps DuckDB from reading a path as a pattern.
func literalPath(path string) string {
	// No pattern matches a backslash, and a path that matches nothing is taken as it is.
	if !strings.Contains(path, `\`) {
		path = globEscaper.Replace(path)
	}
	return sqltext.Text(path)
}

func (s *session) Scan(ctx context.Context, scan engine.Scan) (string, error) {
	if len(scan.Files) == 0 {
		return engine.Empty(s, scan.Fields()), nil
	}
	whole, only, except := scan.ByMask()
	var parts []string
	for _, part := range []struct {
		keep  bool
		files []engine.ScanFile
		mask  func(engine.ScanFile) *roaring64.Bitmap
	}{
		{true, only, func(f engine.ScanFile) *roaring64.Bitmap { return f.Only }},
		{false, except, func(f engine.ScanFile) *roaring64.Bitmap { return f.Except }},
	} {
		if len(part.files) == 0 {
			continue
		}
		ids, err := s.loadMasks(ctx, sqltext.Map(part.files, part.mask))
		if err != nil {
			return "", err
		}
		parts = append(parts, masked(s.selectFiles(scan, part.files), ids, part.keep))
	}
	if len(whole) > 0 {
		parts = append(parts, s.selectFiles(scan, whole))
	}
	return sqltext.UnionAll(parts...), nil
}

// selectFiles reads the stored columns under generated names, so that none hides DuckDB's virtual columns.
func (s *session) selectFiles(scan engine.Scan, files []engine.ScanFile) string {
	var mapping, items []string
	read := schema.Schema{{Name: "file_index", Type: schema.Of(schema.Long)}, {Name: "file_row_number", Type: schema.Of(schema.Long)}}
	var among string
	constants := 0
	for i, c := range scan.Columns {
		var value string
		if c.Constant {
			value = s.constant(c.Field.Type, sqltext.Map(files, func(f engine.ScanFile) *string { return f.Constants[constants] }))
			constants++
		} else {
			key := sqltext.Text(c.Stored.Name)
			if scan.ByFieldID {
				key = fmt.Sprint(c.FieldID)
			}
			mapping = append(mapping, fmt.Sprintf("%s: {name: 'c%d', type: %s, default_value: NULL}", key, i, sqltext.Text(s.TypeName(c.Stored.Type))))
			read = append(read, schema.Field{Name: fmt.Sprintf("c%d", i), Type: c.Stored.Type})
			value = rename(fmt.Sprintf("f.c%d", i), c.Stored.Type, c.Field.Type, 0)
			if c.Field.Name == scan.Among.Column {
				// DuckDB skips row groups by a join's other side, but only for plain equality.
				among = fmt.Sprintf(" SEMI JOIN (%s) AS v(wanted) ON f.c%d = v.wanted", scan.Among.Values, i)
			}
		}
		items = append(items, value+" AS "+sqltext.Name(c.Field.Name))
	}
	if len(mapping) == 0 {
		mapping = []string{"'" + schema.Reserved + "none': {name: 'none', type: 'BOOLEAN', default_value: NULL}"}
	}
	if scan.RowIDs {
		items = append(items, rowNumber(sqltext.Map(files, func(f engine.ScanFile) int { return f.ID }))+" AS "+engine.RowID)
	}
	paths := sqltext.Map(files, func(f engine.ScanFile) string { return f.Path })
	rows := fmt.Sprintf("SELECT CAST(file_index AS BIGINT) AS file_index, %s FROM read_parquet(%s, hive_partitioning = false, schema = MAP {%s})",
		sqltext.List(read.Names()[1:]), pathList(paths), sqltext.List(mapping))
	return fmt.Sprintf("SELECT %s FROM (%s) AS f%s", sqltext.List(items), s.estimated(rows, read, files), among)
}

func pathList(paths []string) string {
	return "[" + sqltext.List(sqltext.Map(paths, literalPath)) + "]"
}

func (s *session) constant(t schema.Type, values []*string) string {
	return perFile(sqltext.Map(values, func(v *string) string {
		switch {
		case v == nil:
			return "CAST(NULL AS " + s.TypeName(t) + ")"
		case t.Kind == schema.Binary:
			return fmt.Sprintf("unhex('%x')", *v)
		default:
			return fmt.Sprintf("CAST(%s AS %s)", sqltext.Text(*v), s.TypeName(t))
		}
	}))
}

// perFile picks the constant that belongs to a row's file.
func perFile(values []string) string {
	if engine.SameForAll(values) {
		return values[0]
	}
	return "([" + sqltext.List(values) + "])[f.file_index + 1]"
}

func rowNumber(ids []int) string {
	bases := sqltext.Map(ids, func(id int) string { return strconv.FormatInt(engine.FirstRowID(id), 10) })
	return "(" + perFile(bases) + " + f.file_row_number)"
}
