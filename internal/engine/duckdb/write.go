package duckdb

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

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
	items := sqltext.Map(layout.Columns.Without(layout.PartitionBy...).Names(), sqltext.Name)
	options := append([]string{"FORMAT parquet", "WRITE_BLOOM_FILTER false", "RETURN_FILES"}, encoding(layout)...)
	var folders []string
	for i, f := range partitions {
		folders = append(folders, fmt.Sprintf("%s%d", schema.Reserved, i))
		items = append(items, fmt.Sprintf("coalesce('%s' || %s, '%s') AS %s", valueMark, engine.PartitionText(f), nullMark, folders[i]))
	}
	if err := os.MkdirAll(layout.Dir, 0o777); err != nil {
		return nil, err
	}
	target := layout.Dir
	if len(folders) > 0 {
		options = append(options, "PARTITION_BY ("+sqltext.List(folders)+")")
	} else if layout.FileSize == 0 {
		target = filepath.Join(target, "data_0.parquet")
	}
	if layout.FileSize > 0 {
		options = append(options, fmt.Sprintf("FILE_SIZE_BYTES %d", layout.FileSize))
	}
	files, err := s.copy(ctx, fmt.Sprintf("COPY (SELECT %s FROM (%s) AS t) TO %s (%s)",
		sqltext.List(items), query, sqltext.Text(target), sqltext.List(options)))
	if err != nil {
		return nil, err
	}
	for i := range files {
		if files[i].Partition, err = partitionOf(files[i].Path, partitions); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// encoding returns the options for how values are stored.
func encoding(layout engine.Layout) []string {
	// A column with more values than this gains little from a dictionary, and trying one takes time.
	const dictionary = "DICTIONARY_SIZE_LIMIT 4096"
	if layout.FileSize == 0 {
		return []string{dictionary, "COMPRESSION snappy"}
	}
	options := []string{dictionary, "COMPRESSION zstd", "COMPRESSION_LEVEL 1"}
	// The second version brings delta encodings, but for floats BYTE_STREAM_SPLIT, which Spark's vectorized reader has long lacked.
	if !slices.ContainsFunc(layout.Columns, func(f schema.Field) bool { return f.Type.Contains(schema.Float) || f.Type.Contains(schema.Double) }) {
		options = append(options, "PARQUET_VERSION V2")
	}
	return options
}

func (s *session) copy(ctx context.Context, statement string) ([]engine.File, error) {
	var rows int64
	var paths driver.Composite[[]string]
	if err := s.conn.QueryRowContext(ctx, statement).Scan(&rows, &paths); err != nil || rows == 0 {
		return nil, explain(ctx, err)
	}
	var files []engine.File
	for _, path := range paths.Get() {
		if footer, err := parquet.LocalFooter(path); err != nil {
			return nil, err
		} else if footer.NumRows > 0 {
			files = append(files, engine.File{Path: path, Rows: footer.NumRows})
		}
	}
	// Files are numbered in the order written, so a shorter name is an earlier one.
	slices.SortFunc(files, func(a, b engine.File) int {
		if len(a.Path) != len(b.Path) {
			return len(a.Path) - len(b.Path)
		}
		return strings.Compare(a.Path, b.Path)
	})
	return files, nil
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
		values[f.Name] = nil
		if value, ok := strings.CutPrefix(marked, valueMark); ok && value != "" {
			values[f.Name] = &value
		}
	}
	return values, nil
}
