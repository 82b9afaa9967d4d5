package duckdb

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	driver "github.com/duckdb/duckdb-go/v2"

	"github.com/atlas/atlas/internal/base/parquet"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
)

// A partition's folder carries its value behind one of these letters, which tell NULL from any text.
const (
	nullMark  = "n"
	valueMark = "v"
)

func (s *session) Write(ctx context.Context, query string, layout engine.Layout) ([]engine.File, error) {
	partitions, err := layout.Columns.Select(layout.PartitionBy)
	if err != nil {
		return nil, err
	}
	layout.PartitionBy = partitions.Names()
	layout.Columns = layout.Columns.Without(layout.PartitionBy...)
	if len(partitions) == 0 {
		return s.copy(ctx, sqltext.Project(query, layout.Columns.Names()), layout, nil)
	}
	items := sqltext.Map(layout.Columns.Names(), sqltext.Name)
	var folders []string
	for i, f := range partitions {
		folders = append(folders, fmt.Sprintf("%s%d", schema.Reserved, i))
		items = append(items, fmt.Sprintf("coalesce('%s' || %s, '%s') AS %s", valueMark, partitionText(f), nullMark, folders[i]))
	}
	query = fmt.Sprintf("SELECT %s FROM (%s) AS t", sqltext.List(items), query)
	files, err := s.copy(ctx, query, layout, folders)
	if err != nil {
		// DuckDB names a folder by its value, and sorts the rows into folders in memory that grows with their width.
		long := strings.Contains(strings.ToLower(err.Error()), syscall.ENAMETOOLONG.Error())
		if long || errors.Is(err, engine.ErrOutOfMemory) {
			return s.copyEachPartition(ctx, query, layout, folders, long)
		}
		return nil, err
	}
	for i := range files {
		if files[i].Partition, err = partitionOf(files[i].Path, partitions); err != nil {
			return nil, err
		}
	}
	return files, nil
}

func partitionText(f schema.Field) string {
	if f.Type.Kind != schema.Binary {
		return engine.PartitionText(f)
	}
	refusal := fmt.Sprintf("the partition column %q has bytes that are not UTF-8, which Delta cannot spell: partition by its hex() instead", f.Name)
	return fmt.Sprintf("CASE WHEN %s IS NOT NULL THEN coalesce(try(%s), error(%s)) END", sqltext.Name(f.Name), engine.PartitionText(f), sqltext.Text(refusal))
}

// copyEachPartition writes one partition at a time, into numbered folders. If the rows are sorted first, each is read once.
func (s *session) copyEachPartition(ctx context.Context, query string, layout engine.Layout, folders []string, sort bool) ([]engine.File, error) {
	const digest = schema.Reserved + "partition"
	if err := os.RemoveAll(layout.Dir); err != nil {
		return nil, err
	}
	query = fmt.Sprintf("SELECT *, sha256(CAST([%s] AS VARCHAR)) AS %s FROM (%s) AS t", sqltext.List(folders), digest, query)
	if sort {
		query += " ORDER BY " + digest
	}
	rows, err := s.Materialize(ctx, query)
	if err != nil {
		return nil, err
	}
	var partitions [][]*string
	err = s.Query(ctx, fmt.Sprintf("SELECT DISTINCT %s, %s FROM (%s) AS t", digest, sqltext.List(folders), rows.SQL), func(row []*string) error {
		partitions = append(partitions, row)
		return nil
	})
	if err != nil {
		return nil, err
	}
	var all []engine.File
	for i, partition := range partitions {
		one, values := layout, map[string]*string{}
		one.Dir = filepath.Join(layout.Dir, strconv.Itoa(i))
		for j, name := range layout.PartitionBy {
			values[name] = unmarked(*partition[1+j])
		}
		files, err := s.copy(ctx, sqltext.Project(rows.SQL, layout.Columns.Names())+" WHERE "+digest+" = "+sqltext.Text(*partition[0]), one, nil)
		if err != nil {
			return nil, err
		}
		for _, f := range files {
			all = append(all, engine.File{Path: f.Path, Rows: f.Rows, Partition: values})
		}
	}
	return all, nil
}

// options says how values are stored.
func options(layout engine.Layout) []string {
	// A column with more values than the limit gains little from a dictionary, and trying one takes time.
	// Each thread holds a row group in memory, so wide rows need a bound in bytes.
	all := []string{"FORMAT parquet", "WRITE_BLOOM_FILTER false", "DICTIONARY_SIZE_LIMIT 4096", "ROW_GROUP_SIZE 122880", "ROW_GROUP_SIZE_BYTES '32MB'"}
	if layout.FileSize == 0 {
		return append(all, "COMPRESSION snappy")
	}
	all = append(all, "COMPRESSION zstd", "COMPRESSION_LEVEL 1")
	// DuckDB's V2 keeps pages of version 1. It brings delta encodings, but for floats BYTE_STREAM_SPLIT, which Spark's vectorized reader has long lacked.
	if columns := schema.StructOf(layout.Columns...); !layout.Plain && !columns.Contains(schema.Float) && !columns.Contains(schema.Double) {
		all = append(all, "PARQUET_VERSION V2")
	}
	return all
}

// copy writes a query of the layout's columns, followed by those that name folders.
func (s *session) copy(ctx context.Context, query string, layout engine.Layout, folders []string) ([]engine.File, error) {
	if err := os.MkdirAll(layout.Dir, 0o777); err != nil {
		return nil, err
	}
	target, with := layout.Dir, append(options(layout), "RETURN_FILES")
	if len(folders) > 0 {
		with = append(with, "PARTITION_BY ("+sqltext.List(folders)+")")
		if len(layout.SortedBy) > 0 {
			with = append(with, "ORDER BY ("+sqltext.List(engine.SortKeys(layout.Columns, layout.SortedBy))+")")
		}
	} else if layout.FileSize == 0 {
		target = filepath.Join(target, "data_0.parquet")
	}
	if layout.FileSize > 0 {
		with = append(with, fmt.Sprintf("FILE_SIZE_BYTES %d", layout.FileSize))
	}
	var rows int64
	var paths driver.Composite[[]string]
	err := s.with(ctx, func(conn *sql.Conn) error {
		return explain(ctx, conn.QueryRowContext(ctx, copyStatement(given, target, with), query).Scan(&rows, &paths))
	})
	if err != nil || rows == 0 {
		return nil, s.economizeAfter(err)
	}
	var files []engine.File
	// Files are numbered in the order written, so a shorter name is an earlier one.
	for _, path := range slices.SortedFunc(slices.Values(paths.Get()), func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) }) {
		footer, err := parquet.LocalFooter(path)
		if err == nil && footer.MayOverflow() {
			err = s.makePlain(ctx, path, layout)
		}
		if err != nil {
			return nil, err
		}
		if footer.NumRows > 0 {
			files = append(files, engine.File{Path: path, Rows: footer.NumRows})
		}
	}
	return files, nil
}

func copyStatement(query, target string, options []string) string {
	return fmt.Sprintf("COPY (%s) TO %s (%s)", query, sqltext.Text(target), sqltext.List(options))
}

// makePlain replaces a file by one without delta encodings.
func (s *session) makePlain(ctx context.Context, path string, layout engine.Layout) error {
	layout.Plain = true
	rows := "SELECT * FROM read_parquet(" + literalPath(path) + ", hive_partitioning = false)"
	if err := s.exec(ctx, copyStatement(rows, path+".plain", options(layout))); err != nil {
		return err
	}
	return os.Rename(path+".plain", path)
}

func partitionOf(path string, partitions schema.Schema) (map[string]*string, error) {
	values := map[string]*string{}
	for _, f := range slices.Backward(partitions) {
		path = filepath.Dir(path)
		_, escaped, _ := strings.Cut(filepath.Base(path), "=")
		marked, err := url.PathUnescape(escaped)
		if err != nil {
			return nil, fmt.Errorf("partition column %q: %w", f.Name, err)
		}
		values[f.Name] = unmarked(marked)
	}
	return values, nil
}

// unmarked returns a partition's value. An empty one is NULL, as in Delta.
func unmarked(marked string) *string {
	if value, ok := strings.CutPrefix(marked, valueMark); ok && value != "" {
		return &value
	}
	return nil
}
