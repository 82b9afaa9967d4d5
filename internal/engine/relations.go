package engine

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
)

// Plain returns the scan of files that hold the schema's columns under their own names.
func Plain(s schema.Schema, paths ...string) Scan {
	scan := Scan{Columns: sqltext.Map(s, func(f schema.Field) ScanColumn { return ScanColumn{Field: f, Stored: f} })}
	for i, path := range paths {
		scan.Files = append(scan.Files, ScanFile{Path: path, ID: i})
	}
	return scan
}

// Empty returns a query with the schema's columns and no rows.
func Empty(d Dialect, s schema.Schema) string {
	columns := sqltext.Map(s, func(f schema.Field) string { return Null(d, f) })
	return "SELECT " + sqltext.List(columns) + " WHERE FALSE"
}

// Null is a select-list item that gives the field the value NULL.
func Null(d Dialect, f schema.Field) string {
	return fmt.Sprintf("CAST(NULL AS %s) AS %s", d.TypeName(f.Type), sqltext.Name(f.Name))
}

// Exposed presents stored rows with the types that users' SQL sees. The columns named in keep follow them.
func Exposed(d Dialect, s schema.Schema, query string, keep ...string) string {
	if !slices.ContainsFunc(s, func(f schema.Field) bool { return d.Exposed(f) != sqltext.Name(f.Name) }) {
		return query
	}
	columns := sqltext.Map(s, func(f schema.Field) string { return d.Exposed(f) + " AS " + sqltext.Name(f.Name) })
	return fmt.Sprintf("SELECT %s FROM (%s) AS t", sqltext.List(append(columns, keep...)), query)
}

// Readable is a column as people read it. A geometry is WKT, or bytes if its WKB does not parse.
func Readable(f schema.Field) string {
	name := sqltext.Name(f.Name)
	if _, geometry := f.SRID(); geometry {
		return fmt.Sprintf("coalesce(try(st_astext(st_geomfromwkb(%[1]s))), CAST(%[1]s AS STRING)) AS %[1]s", name)
	}
	return name
}

// SchemaOf returns the Delta schema that holds the columns, or names the one that Delta cannot hold.
func SchemaOf(columns []Column) (schema.Schema, error) {
	s := make(schema.Schema, 0, len(columns))
	for _, c := range columns {
		if s.Index(c.Name) >= 0 {
			return nil, fmt.Errorf("two columns are named %q: rename one with AS", c.Name)
		}
		f, err := schema.ParseField(c.Name, c.Type)
		if err != nil {
			return nil, err
		}
		s = append(s, f)
	}
	return s, nil
}

// Integers returns the one row of a query of whole numbers, with 0 for NULL.
func Integers(ctx context.Context, s Session, query string) ([]int64, error) {
	var numbers []int64
	err := s.Query(ctx, query, func(row []*string) (err error) {
		numbers = make([]int64, len(row))
		for i, value := range row {
			if value != nil && err == nil {
				numbers[i], err = strconv.ParseInt(*value, 10, 64)
			}
		}
		return err
	})
	return numbers, err
}

// Count returns the number of a query's rows.
func Count(ctx context.Context, s Session, query string) (int64, error) {
	numbers, err := Integers(ctx, s, "SELECT count(*) FROM ("+query+") AS t")
	if err != nil {
		return 0, err
	}
	return numbers[0], nil
}

// Sample returns at most limit of a query's rows.
func Sample(ctx context.Context, s Session, query string, limit int) ([][]*string, error) {
	var rows [][]*string
	err := s.Query(ctx, fmt.Sprintf("SELECT * FROM (%s) AS t LIMIT %d", query, limit), func(row []*string) error {
		rows = append(rows, row)
		return nil
	})
	return rows, err
}

// Show spells a row for a message, such as `id=7, name=NULL`.
func Show(names []string, row []*string) string {
	const longest = 80
	parts := make([]string, len(names))
	for i, name := range names {
		value := "NULL"
		if row[i] != nil {
			value = *row[i]
			if runes := []rune(value); len(runes) > longest {
				value = string(runes[:longest]) + "…"
			}
			if quoted := strconv.Quote(value); value == "" || value == "NULL" || quoted != `"`+value+`"` {
				value = quoted
			}
		}
		parts[i] = name + "=" + value
	}
	return sqltext.List(parts)
}
