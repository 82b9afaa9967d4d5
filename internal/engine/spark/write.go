package spark

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"path"
	"strings"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/engine/spark/sparksql"
)

func (s *session) Write(ctx context.Context, query string, layout engine.Layout) ([]engine.File, error) {
	partitions, err := layout.Columns.Select(layout.PartitionBy)
	if err != nil {
		return nil, err
	}
	stored := layout.Columns.Without(layout.PartitionBy...)
	items := sqltext.Map(stored.Names(), sqltext.Name)
	for _, f := range partitions {
		items = append(items, engine.PartitionText(f))
	}
	q, err := s.translate(ctx, fmt.Sprintf("SELECT %s FROM (%s) AS t", sqltext.List(items), query))
	if err != nil {
		return nil, err
	}
	folder, err := s.open(ctx, layout.Dir)
	if err != nil {
		return nil, err
	}
	saved, err := s.save(ctx, folder, arrange(q, stored, len(partitions), layout))
	if err != nil {
		return nil, err
	}
	files := make([]engine.File, len(saved))
	for i, f := range saved {
		files[i] = engine.File{Path: strings.TrimSuffix(layout.Dir, "/") + "/" + f.Name, Rows: f.rows}
		if files[i].Partition, err = partitionOf(f.Name, partitions); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// arrange lays out a query of the stored columns followed by the texts of the partition values.
func arrange(q *sparksql.Query, stored schema.Schema, partitions int, layout engine.Layout) output {
	var out output
	fileSize := layout.FileSize
	names := positional(len(stored) + partitions)
	var items []string
	for i, f := range stored {
		items = append(items, names[i]+" AS "+sparksql.Name(f.Name))
	}
	var leading []int
	for i := len(stored); i < len(names); i++ {
		column := fmt.Sprintf("p%d", i-len(stored))
		for stored.Index(column) >= 0 {
			column += "_"
		}
		// The folder's name is in ASCII, which every locale can write. The v keeps Spark from taking any text for NULL.
		folder := fmt.Sprintf("concat('v', replace(url_encode(coalesce(%s, '')), '%%', '~'))", names[i])
		refusal := fmt.Sprintf("a value of the partition column %q is too long for the name of a folder: "+
			"partition by a shorter value, such as its md5(), or run the block on DuckDB", layout.PartitionBy[i-len(stored)])
		items = append(items, fmt.Sprintf("CASE WHEN length(%[1]s) < %[2]d THEN %[1]s ELSE raise_error(%[3]s) END AS %[4]s",
			folder, longestName(layout.Dir)-len(column), sparksql.Text(refusal), column))
		out.partitionBy, leading = append(out.partitionBy, column), append(leading, i)
	}
	// Each task writes a file for each partition of which it has rows.
	var hint string
	switch by := sqltext.List(out.partitionBy); {
	case fileSize == 0 && (partitions == 0 || q.Ordered()):
		hint = onePartition
	case fileSize == 0:
		hint = "/*+ REPARTITION(" + by + ") */"
	case partitions > 0 && !q.Ordered():
		hint = "/*+ REBALANCE(" + by + ") */"
	}
	out.query = fmt.Sprintf("SELECT %s %s FROM (%s) AS t", hint, sqltext.List(items), q.SQL(names, leading...))
	if fileSize > 0 {
		out.kept, out.rowsPerFile = true, cmp.Or(layout.FileRows, max(1, fileSize/storedBytes(schema.StructOf(stored...))))
	}
	return out
}

// longestName is the limit on a name in a file system's folder, or else on an object's whole name.
func longestName(dir string) int {
	if path.IsAbs(dir) {
		return 255
	}
	return 1024
}

// storedBytes guesses at the size of a compressed value, as Spark can only bound a file's rows.
func storedBytes(t schema.Type) int64 {
	const elements = 4
	switch t.Kind {
	case schema.Struct:
		var size int64
		for _, f := range t.Fields {
			size += storedBytes(f.Type)
		}
		return max(size, 1)
	case schema.Array:
		return elements * storedBytes(*t.Elem)
	case schema.Map:
		return elements * (storedBytes(*t.Key) + storedBytes(*t.Elem))
	case schema.Boolean, schema.Byte, schema.Short:
		return 1
	case schema.Integer, schema.Date, schema.Float:
		return 2
	case schema.String, schema.Binary:
		return 8
	default:
		return 4
	}
}

// partitionOf reads the values from the folders in a file's name. An empty value is NULL, as in Delta.
func partitionOf(name string, partitions schema.Schema) (map[string]*string, error) {
	folders := strings.Split(name, "/")
	if len(folders) != len(partitions)+1 {
		return nil, fmt.Errorf("the cluster wrote %s, which is not in a partition's folder", name)
	}
	values := map[string]*string{}
	for i, f := range partitions {
		_, escaped, _ := strings.Cut(folders[i], "=v")
		value, err := url.QueryUnescape(strings.ReplaceAll(escaped, "~", "%"))
		if err != nil {
			return nil, fmt.Errorf("partition column %q: %w", f.Name, err)
		}
		if values[f.Name] = nil; value != "" {
			values[f.Name] = &value
		}
	}
	return values, nil
}
