package engine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
)

// maxPasses is how often reading rows again costs less than writing them to files.
const maxPasses = 4

// division puts the rows of queries into parts, by a hash of some values. For more than a few parts it writes each query's
// rows to a file for each part, so that the time grows with the rows and not with their square.
type division struct {
	session Session
	parts   int64
	values  string

	// folder holds the files, and selected has a query for each part of each query that was asked for.
	folder   string
	selected map[string][]string
	err      error
}

// part returns the Part with that number. Its errors go to d.err.
func (d *division) part(ctx context.Context, i int64) Part {
	return func(rows string) string {
		if _, ok := d.selected[rows]; !ok && d.err == nil && d.parts > maxPasses && d.session.Traits().Scratch != "" {
			d.selected[rows], d.err = d.write(ctx, rows)
		}
		if parts := d.selected[rows]; parts != nil {
			return parts[i]
		}
		return sqltext.Where(rows, fmt.Sprintf("%s = %d", d.number(), i))
	}
}

func (d *division) number() string { return fmt.Sprintf("hash(%s) %% %d", d.values, d.parts) }

// write returns nil for rows that files would not give back as they are.
func (d *division) write(ctx context.Context, rows string) ([]string, error) {
	columns, ok, err := storedColumns(ctx, d.session, rows)
	if !ok || err != nil {
		return nil, err
	}
	if d.folder == "" {
		if err := os.MkdirAll(d.session.Traits().Scratch, 0o700); err != nil {
			return nil, err
		}
		if d.folder, err = os.MkdirTemp(d.session.Traits().Scratch, "parts-"); err != nil {
			return nil, err
		}
	}
	part := schema.Field{Name: schema.Reserved + "part", Type: schema.Of(schema.Long)}
	files, err := d.session.Write(ctx, fmt.Sprintf("SELECT *, CAST(%s AS BIGINT) AS %s FROM (%s) AS t", d.number(), part.Name, rows),
		Layout{Dir: filepath.Join(d.folder, strconv.Itoa(len(d.selected))), Columns: append(slices.Clone(columns), part), PartitionBy: []string{part.Name}})
	if errors.Is(err, ErrOutOfMemory) {
		return nil, nil
	}
	queries := make([]string, d.parts)
	for i := 0; err == nil && i < len(queries); i++ {
		scan := Plain(columns)
		for _, f := range files {
			if *f.Partition[part.Name] == strconv.Itoa(i) {
				scan.Files = append(scan.Files, ScanFile{Path: f.Path, Rows: f.Rows})
			}
		}
		queries[i], err = d.session.Scan(ctx, scan)
	}
	return queries, err
}

// storedColumns returns a query's columns, and reports whether they all have Delta's own types.
func storedColumns(ctx context.Context, s Session, rows string) (schema.Schema, bool, error) {
	described, err := s.Describe(ctx, rows)
	if err != nil {
		return nil, false, err
	}
	columns, _ := SchemaOf(described)
	if columns == nil {
		return nil, false, nil
	}
	stored, err := s.Describe(ctx, Empty(s, columns))
	return columns, slices.Equal(described, stored), err
}

func (d *division) close() {
	if d.folder != "" {
		_ = os.RemoveAll(d.folder) // What stays goes with the scratch folder.
	}
}
