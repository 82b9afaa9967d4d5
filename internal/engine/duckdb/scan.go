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
		parts = append(parts, s.selectFiles(ctx, scan, part.files, maskJoin(part.files, ids, part.keep)))
	}
	if len(whole) > 0 {
		parts = append(parts, s.selectFiles(ctx, scan, whole, ""))
	}
	return sqltext.UnionAll(parts...), nil
}

// selectFiles selects the scan's columns from some of its files, whose rows it calls f. mask is a maskJoin, or "".
func (s *session) selectFiles(ctx context.Context, scan engine.Scan, files []engine.ScanFile, mask string) string {
	var items []string
	var among string
	constants := 0
	for i, c := range scan.Columns {
		var value string
		if c.Constant {
			value = s.constant(c.Field.Type, sqltext.Map(files, func(f engine.ScanFile) *string { return f.Constants[constants] }))
			constants++
		} else {
			value = rename("f."+storedName(i), c.Stored.Type, c.Field.Type, 0)
			if c.Field.Name == scan.Among.Column {
				// DuckDB skips row groups by a join's other side, but only for plain equality.
				among = fmt.Sprintf(" SEMI JOIN (%s) AS v(wanted) ON f.%s = v.wanted", scan.Among.Values, storedName(i))
			}
		}
		items = append(items, value+" AS "+sqltext.Name(c.Field.Name))
	}
	if scan.RowIDs {
		items = append(items, rowNumber(files, sqltext.Map(files, func(f engine.ScanFile) int { return f.ID }))+" AS "+engine.RowID)
	}
	rows := s.read(ctx, scan, files)
	if mask == "" {
		return fmt.Sprintf("SELECT %s FROM (%s) AS f%s", sqltext.List(items), rows, among)
	}
	// Among a query's own joins, the masks would double the tables to put in order, and beyond a dozen DuckDB does that badly.
	// It moves no join across a computed column. Filters still pass, and the column is dropped before it is computed.
	items = append(items, "f.file_row_number + 1 AS "+schema.Reserved+"fence")
	return sqltext.Project(fmt.Sprintf("SELECT %s FROM (%s) AS f%s%s", sqltext.List(items), rows, among, mask), scan.Fields().Names())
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

// rowNumber numbers the rows as RowID does, with those ids for the files.
func rowNumber(files []engine.ScanFile, ids []int) string {
	bases := make([]string, len(files))
	for i, f := range files {
		bases[i] = strconv.FormatInt(engine.FirstRowID(ids[i])+f.First, 10)
	}
	return "(" + perFile(bases) + " + f.file_row_number)"
}
