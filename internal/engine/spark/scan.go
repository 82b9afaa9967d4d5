package spark

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/engine/spark/sparksql"
)

const (
	// fewFiles is the number of files up to which their constants are listed in an expression, which saves the job of a join.
	fewFiles = 12
	// smallRows is the size up to which a scan is one partition, like evaluated rows of smallBytes.
	smallRows      = 10_000
	unexpectedPath = "raise_error('Spark read a file under an unexpected name: ' || path)"
)

func (s *session) Scan(ctx context.Context, scan engine.Scan) (string, error) {
	fields := scan.Fields()
	if len(scan.Files) == 0 {
		return engine.Empty(s, fields), nil
	}
	scan.Columns = slices.Clone(scan.Columns)
	whole, only, except := scan.ByMask()
	// Files without a mask are only kept apart to spare them a join.
	if inline(sqltext.Map(except, maskOf)) {
		whole, except = nil, append(whole, except...)
	}
	return s.register(ctx, engine.Empty(s, fields), &source{types: typesOf(fields), prepare: func(ctx context.Context) (string, error) {
		var parts []string
		for _, files := range [][]engine.ScanFile{only, except, whole} {
			if len(files) > 0 {
				part, err := s.selectFiles(ctx, scan, files)
				if err != nil {
					return "", err
				}
				parts = append(parts, part)
			}
		}
		return sqltext.UnionAll(parts...), nil
	}})
}

// selectFiles reads files whose masks, if any, are all of one kind.
func (s *session) selectFiles(ctx context.Context, scan engine.Scan, files []engine.ScanFile) (string, error) {
	paths := slices.Compact(slices.Sorted(slices.Values(sqltext.Map(files, func(f engine.ScanFile) string { return f.Path }))))
	view, err := s.storedColumns(ctx, scan, paths)
	if err != nil {
		return "", err
	}
	facts := perFile{files: files, repeats: len(paths) < len(files)}
	var items []string
	constants := 0
	for i, c := range scan.Columns {
		if !c.Constant {
			// Spark casts the members of a struct by position, which renames them.
			items = append(items, fmt.Sprintf("CAST(c%d AS %s)", i, sparksql.TypeName(c.Field.Type)))
			continue
		}
		text := facts.add(sqltext.Map(files, func(f engine.ScanFile) string {
			if v := f.Constants[constants]; v != nil {
				return fmt.Sprintf("X'%x'", *v)
			}
			return "CAST(NULL AS BINARY)"
		}))
		items = append(items, fmt.Sprintf("CAST(string(%s) AS %s)", text, sparksql.TypeName(c.Field.Type)))
		constants++
	}
	if scan.RowIDs {
		items = append(items, facts.add(sqltext.Map(files, func(f engine.ScanFile) string { return firstRow(f.ID) }))+" + position")
	}
	for i := range items {
		items[i] += fmt.Sprintf(" AS o%d", i)
	}
	join, condition, err := s.masking(ctx, &facts)
	if err != nil {
		return "", err
	}
	factsJoin, known := facts.join()
	hint := ""
	if small(files) {
		hint = onePartition
	}
	return fmt.Sprintf("SELECT %s %s FROM %s%s%s WHERE %s AND %s", hint, sqltext.List(items), view, factsJoin, join, known, condition), nil
}

func small(files []engine.ScanFile) bool {
	var rows int64
	for _, f := range files {
		if rows += f.Rows; f.Rows == 0 {
			return false
		}
	}
	return rows <= smallRows
}

// storedColumns returns a view of the files' columns as c0, c1..., with each row's path and position.
// Those two can only be had straight from the files.
func (s *session) storedColumns(ctx context.Context, scan engine.Scan, paths []string) (string, error) {
	var stored schema.Schema
	var items []string
	for i, c := range scan.Columns {
		if c.Constant {
			continue
		}
		f := schema.Field{Name: c.Stored.Name, Type: nullable(c.Stored.Type)}
		if scan.ByFieldID {
			f.Metadata = map[string]json.RawMessage{"parquet.field.id": json.RawMessage(fmt.Sprint(c.FieldID))}
		}
		stored, items = append(stored, f), append(items, fmt.Sprintf("%s AS c%d", sparksql.Name(f.Name), i))
	}
	if len(stored) == 0 {
		stored = schema.Schema{{Name: schema.Reserved + "none", Type: schema.Of(schema.Boolean)}}
	}
	// Spark's own column gives way to one of the same name.
	metadata := "_metadata"
	for stored.Index(metadata) >= 0 {
		metadata = "_" + metadata
	}
	columns, err := stored.JSON()
	if err != nil {
		return "", err
	}
	return s.files(ctx, "parquet", paths, columns, nil, append(items, metadata+".file_path AS path", metadata+".row_index AS position")...)
}

// nullable returns the type without constraints and metadata.
func nullable(t schema.Type) schema.Type {
	t.ElemRequired = false
	if t.Key != nil {
		t.Key = new(nullable(*t.Key))
	}
	if t.Elem != nil {
		t.Elem = new(nullable(*t.Elem))
	}
	t.Fields = sqltext.Map(t.Fields, func(f schema.Field) schema.Field { return schema.Field{Name: f.Name, Type: nullable(f.Type)} })
	return t
}

// firstRow is the id of the first row of a file or a mask.
func firstRow(id int) string { return strconv.FormatInt(engine.FirstRowID(id), 10) + "L" }

// perFile gathers the constants that differ between files into a table, to be joined by path.
type perFile struct {
	files []engine.ScanFile
	// repeats is set if a file is listed twice. The join then repeats its rows.
	repeats bool
	columns [][]string
}

// add returns an expression for the constant that belongs to a row's file.
func (p *perFile) add(values []string) string {
	if engine.SameForAll(values) {
		return values[0]
	}
	if !p.repeats && len(p.files) <= fewFiles {
		cases := "CASE"
		for i, f := range p.files {
			cases += fmt.Sprintf(" WHEN path IN (%s) THEN %s", spellings(f.Path), values[i])
		}
		return cases + " ELSE " + unexpectedPath + " END"
	}
	p.columns = append(p.columns, values)
	return fmt.Sprintf("fact%d", len(p.columns))
}

// join returns the join, if one is needed, and a condition that fails on a row that it has not matched.
func (p *perFile) join() (join, known string) {
	if len(p.columns) == 0 && !p.repeats {
		return "", "TRUE"
	}
	names, rows := []string{"file"}, sqltext.Map(p.files, func(f engine.ScanFile) string { return sparksql.Text(reportedPath(f.Path)) })
	for i, column := range p.columns {
		names = append(names, fmt.Sprintf("fact%d", i+1))
		for j, value := range column {
			rows[j] += ", " + value
		}
	}
	return fmt.Sprintf(" LEFT JOIN (VALUES (%s)) AS facts(%s) ON file = replace(path, 'file:///', 'file:/')", strings.Join(rows, "), ("), sqltext.List(names)),
		"if(file IS NULL, " + unexpectedPath + ", TRUE)"
}

// spellings lists the constants for what Spark may report as a file's path.
func spellings(path string) string {
	reported := reportedPath(path)
	return sparksql.Text(reported) + ", " + sparksql.Text(strings.Replace(reported, "file:/", "file:///", 1))
}

// reportedPath is a file's path as Spark reports it, which is escaped as by java.net.URI.
func reportedPath(path string) string {
	var escaped strings.Builder
	for _, r := range hadoopPath(path) {
		if unicode.IsControl(r) || unicode.In(r, unicode.Z) || strings.ContainsRune("\"#%<>?[\\]^`{|}", r) {
			for _, b := range []byte(string(r)) {
				fmt.Fprintf(&escaped, "%%%02X", b)
			}
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}
