package duckdb

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
)

// maxFooters bounds the files of a scan that is planned from their footers, which are read each time that it is bound.
const maxFooters = 64

// position has the virtual columns that say where a row is stored.
var position = schema.Schema{{Name: "file_index", Type: schema.Of(schema.Long)}, {Name: "file_row_number", Type: schema.Of(schema.Long)}}

var positionItems = []string{"CAST(file_index AS BIGINT) AS file_index", "file_row_number"}

// read returns a query of the position of the files' rows, and of the stored columns under the names that storedName gives.
func (s *session) read(ctx context.Context, scan engine.Scan, files []engine.ScanFile) string {
	paths := "[" + sqltext.List(sqltext.Map(files, func(f engine.ScanFile) string { return literalPath(f.Path) })) + "]"
	rows := rowsOf(files)
	if !scan.ByFieldID && !scan.Simple && len(files) <= maxFooters && max(rows, scan.Beside) >= fewRows {
		if query, ok := s.readAsFound(ctx, scan.Columns, paths); ok {
			return query
		}
	}
	query, columns := s.readAsDeclared(scan, paths)
	return s.estimated(query, columns, rows)
}

// storedName names a scan's column by its index, so that none hides a virtual column.
func storedName(i int) string { return fmt.Sprintf("c%d", i) }

// readAsFound lets DuckDB take the columns from the footers. Only then does it know the number of rows and the range of each
// column, by which it orders joins. It reports false unless the columns that it finds have the stored names and types.
func (s *session) readAsFound(ctx context.Context, columns []engine.ScanColumn, paths string) (string, bool) {
	source := "read_parquet(" + paths + ", hive_partitioning = false, union_by_name = true)"
	nulls := make([]string, len(columns))
	for i, c := range columns {
		nulls[i] = engine.Null(s, schema.Field{Name: schema.Reserved + storedName(i), Type: c.Stored.Type})
	}
	described, err := s.Describe(ctx, fmt.Sprintf("SELECT %s FROM %s", sqltext.List(append(nulls, "*")), source))
	if err != nil {
		// The files may disagree on a column that is not wanted. Any other fault is met again when they are read.
		return "", false
	}
	wanted, found := described[:len(columns)], described[len(columns):]
	if slices.ContainsFunc(found, func(c engine.Column) bool { return position.Index(c.Name) >= 0 }) {
		return "", false
	}
	items := slices.Clone(positionItems)
	for i, c := range columns {
		if c.Constant {
			continue
		}
		value := sqltext.Name(c.Stored.Name)
		switch at := slices.IndexFunc(found, func(f engine.Column) bool { return strings.EqualFold(f.Name, c.Stored.Name) }); {
		case at < 0:
			value = "CAST(NULL AS " + wanted[i].Type + ")"
		case found[at] != engine.Column{Name: c.Stored.Name, Type: wanted[i].Type}:
			return "", false
		}
		items = append(items, value+" AS "+storedName(i))
	}
	return fmt.Sprintf("SELECT %s FROM %s", sqltext.List(items), source), true
}

// readAsDeclared tells DuckDB the columns, to which it converts those of any file. It returns the query and its columns.
func (s *session) readAsDeclared(scan engine.Scan, paths string) (string, schema.Schema) {
	var mapping []string
	columns, items := slices.Clone(position), slices.Clone(positionItems)
	for i, c := range scan.Columns {
		if c.Constant {
			continue
		}
		key := sqltext.Text(c.Stored.Name)
		if scan.ByFieldID {
			key = fmt.Sprint(c.FieldID)
		}
		mapping = append(mapping, fmt.Sprintf("%s: {name: '%s', type: %s, default_value: NULL}", key, storedName(i), sqltext.Text(s.TypeName(c.Stored.Type))))
		columns = append(columns, schema.Field{Name: storedName(i), Type: c.Stored.Type})
		value := storedName(i)
		if c.Stored.Type.Kind == schema.Struct {
			// DuckDB would hand a condition on a field to the reader, which fails on a file that lacks the field.
			value = fmt.Sprintf("CASE WHEN file_row_number >= 0 THEN %[1]s END AS %[1]s", value)
		}
		items = append(items, value)
	}
	if len(mapping) == 0 {
		mapping = []string{"'" + schema.Reserved + "none': {name: 'none', type: 'BOOLEAN', default_value: NULL}"}
	}
	return fmt.Sprintf("SELECT %s FROM read_parquet(%s, hive_partitioning = false, schema = MAP {%s})",
		sqltext.List(items), paths, sqltext.List(mapping)), columns
}
