package spark

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/engine/plain"
	"github.com/atlas/atlas/internal/engine/spark/sparksql"
)

// Spark's own readers of CSV and JSON guess where Atlas's refuse. So files are read as lines, and divided by
// patterns that match only what has one meaning.

// The kinds of line. Any other kind is a sentence that says why the file is not plain.
const (
	recordLine = "record"
	blankLine  = "blank"
	headerLine = "header"
)

// longestLine, in bytes, is well within the limits of both Atlas and Spark's JSON parser.
const longestLine = 8 << 20

// lines returns Spark SQL for the lines of files in one dialect. Its columns are id, size, bytes, kind, note, keys and cells.
// note is set for a line that could be one, if it ended the file.
// An id is like a row id, with the file's number from ids.
func (s *session) lines(ctx context.Context, files []plain.Lines, ids []int) (string, error) {
	var facts perFile
	for _, f := range files {
		facts.files = append(facts.files, engine.ScanFile{Path: f.URI})
	}
	view, err := s.files(ctx, "text", sqltext.Map(files, func(f plain.Lines) string { return f.URI }), "value STRING", nil,
		"value", "_metadata.file_path AS path", "_metadata.file_size AS size", "_metadata.file_block_start AS start",
		"_metadata.file_block_length AS span", "monotonically_increasing_id() & 8589934591L AS number")
	if err != nil {
		return "", err
	}
	first := facts.add(sqltext.Map(ids, firstRow))
	join, known := facts.join()
	// A part of a file has fewer lines than bytes, so start + number rises through the file. The exception would be
	// a part that shares its task with an earlier one, which Spark does by itself only with a file's last part.
	source := fmt.Sprintf(`SELECT %s + start + number AS id, size, value, CASE
		WHEN number >= span AND start + span < size THEN 'the cluster does not keep its lines in order'
		WHEN NOT is_valid_utf8(value) THEN 'it is not UTF-8'
		WHEN octet_length(value) > %d THEN 'it has a very long line'
		WHEN value RLIKE %s THEN 'it has control characters' END AS flaw
		FROM %s%s WHERE %s`, first, longestLine, sparksql.Text(`[\x00-\x08\x0A-\x1F\uFEFF]`), view, join, known)
	if d := files[0].Dialect; !d.JSON {
		return delimitedLines(source, d), nil
	}
	return jsonLines(source, files[0].NullTexts), nil
}

// with adds a column to a query. Unlike a projection, it keeps Spark from evaluating the expression for each use.
func with(query, name, expression string) string {
	return fmt.Sprintf("SELECT *, explode(array(%s)) AS %s FROM (%s) AS t", expression, name, query)
}

func finishLines(query, kind, note, keys, cells string, nullTexts []string) string {
	if len(nullTexts) > 0 {
		cells = fmt.Sprintf("transform(%s, c -> if(c IN (%s), NULL, c))", cells, sqltext.List(sqltext.Map(nullTexts, sparksql.Text)))
	}
	return fmt.Sprintf("SELECT id, size, octet_length(value) AS bytes, kind, %s AS note, keys, cells FROM (%s) AS t", note,
		with(with(with(query, "kind", "coalesce(flaw, "+kind+")"), "keys", keys), "cells", cells))
}

func delimitedLines(source string, d plain.Dialect) string {
	// No plain line has a line end in it, so that can stand for the delimiter of a file of one column.
	delimiter := "\n"
	if d.Delimiter != "" {
		delimiter = d.Delimiter
	}
	text, pattern := sparksql.Text(delimiter), fmt.Sprintf(`\x%02X`, delimiter[0])
	cell := sparksql.Text(`\G( *+"(?:[^"]++|"")*+" *+|(?! *+")[^` + pattern + `]*+)` + pattern)
	query := with(source, "pieces", fmt.Sprintf(`if(contains(value, '"'), regexp_extract_all(value || %s, %s, 1), split(value, %s, -1))`,
		text, cell, sparksql.Text(pattern)))
	bare := "btrim(c, " + sparksql.Text(" \t") + ")"
	if d.KeepSpaces {
		bare = "c"
	}
	query = with(query, "parsed", fmt.Sprintf(
		`transform(pieces, c -> nullif(if(startswith(ltrim(c), '"'), replace(substring(trim(c), 2, length(trim(c)) - 2), '""', '"'), %s), ''))`, bare))
	kind := fmt.Sprintf(`CASE WHEN array_join(pieces, %s) <> value THEN 'it has a line end inside quotes, or a stray quote'
		WHEN forall(parsed, c -> c IS NULL) THEN '%s'
		WHEN size(parsed) <> %d THEN 'its lines do not all have the same number of fields'`, text, blankLine, d.Width)
	if d.Header != nil {
		kind += fmt.Sprintf(" WHEN transform(parsed, c -> coalesce(c, '')) = array(%s) THEN '%s'", sqltext.List(sqltext.Map(d.Header, sparksql.Text)), headerLine)
	}
	if !d.KeepTotals {
		kind += fmt.Sprintf(" WHEN array_compact(parsed)[0] RLIKE %s AND size(filter(parsed, c -> c RLIKE '[A-DF-Za-df-z]')) = 1 THEN 'it has a row that may be a total'",
			sparksql.Text(`(?iu)\A(?:grand )?totals?:?\z`))
	}
	note := "FALSE"
	if !d.KeepNotes {
		note = fmt.Sprintf("size(array_compact(parsed)) <= %d AND get(array_compact(parsed), 0) RLIKE %s", min(2, d.Width/2), sparksql.Text(`[^-+0-9.]`))
	}
	return finishLines(query, kind+" ELSE '"+recordLine+"' END", note, "CAST(NULL AS ARRAY<STRING>)", "parsed", d.NullTexts)
}

const (
	jsonSpace  = `[ \t]*+`
	jsonString = `"(?:[^"\\\t]++|\\["\\/bfnrt]|\\u(?![dD][89a-fA-F])\p{XDigit}{4}|\\u[dD][89abAB]\p{XDigit}{2}\\u[dD][c-fC-F]\p{XDigit}{2})*+"`
	jsonScalar = jsonString + `|-?(?:0|[1-9][0-9]*+)(?:\.[0-9]++)?(?:[eE][-+]?[0-9]{1,3})?|true|false|null`
	jsonMember = jsonSpace + jsonString + jsonSpace + `:` + jsonSpace + `(?:` + jsonScalar + `)` + jsonSpace
	jsonRecord = `\A` + jsonSpace + `\{(?:` + jsonMember + `(?:,` + jsonMember + `)*+|` + jsonSpace + `)\}` + jsonSpace + `\z`
)

// jsonLines leaves its opening quote on a string, be it a key or a cell.
func jsonLines(source string, nullTexts []string) string {
	query := with(source, "flat", "value RLIKE "+sparksql.Text(jsonRecord))
	query = with(query, "tokens", fmt.Sprintf(`transform(regexp_extract_all(if(flat, value, ''), %s, 0), c -> CASE
		WHEN NOT startswith(c, '"') THEN nullif(c, 'null')
		WHEN contains(c, %s) THEN '"' || from_json('[' || c || ']', 'ARRAY<STRING>', map('mode', 'FAILFAST'))[0]
		ELSE left(c, length(c) - 1) END)`, sparksql.Text(jsonScalar), sparksql.Text(`\`)))
	const keys = "filter(tokens, (c, i) -> i % 2 = 0)"
	kind := fmt.Sprintf(`CASE WHEN btrim(value, %s) = '' THEN '%s' WHEN NOT flat THEN 'it has a line that is not one object without nested values'
		WHEN size(array_distinct(%s)) * 2 <> size(tokens) THEN 'it has a record with a key twice' ELSE '%s' END`, sparksql.Text(" \t"), blankLine, keys, recordLine)
	return finishLines(query, kind, "FALSE", keys, "filter(tokens, (c, i) -> i % 2 = 1)", sqltext.Map(nullTexts, func(text string) string { return `"` + text }))
}

// textOf is the text of a cell.
func textOf(cell string, d plain.Dialect) string {
	if d.JSON {
		return fmt.Sprintf(`regexp_replace(%s, '^"', '')`, cell)
	}
	return cell
}

// alike groups the numbers below count that have the same key.
func alike(count int, key func(i int) string) (groups [][]int) {
	places := map[string]int{}
	for i := range count {
		k := key(i)
		if _, ok := places[k]; !ok {
			places[k], groups = len(groups), append(groups, nil)
		}
		groups[places[k]] = append(groups[places[k]], i)
	}
	return groups
}

// ReadLines implements engine.LineReader.
func (s *session) ReadLines(ctx context.Context, files []plain.File, columns schema.Schema, rowIDs bool) (string, error) {
	selections := sqltext.Map(files, func(f plain.File) string {
		items := make([]string, len(columns))
		for i, c := range columns {
			items[i] = converted(cellOf(f, f.Sources[i]), c.Type)
		}
		if rowIDs {
			items = append(items, "id")
		}
		return sqltext.List(items)
	})
	var parts []string
	for _, group := range alike(len(files), func(i int) string { return fmt.Sprintf("%#v %s", files[i].Lines.Dialect, selections[i]) }) {
		lines, err := s.lines(ctx, sqltext.Map(group, func(i int) plain.Lines { return *files[i].Lines }), sqltext.Map(group, func(i int) int { return files[i].Place }))
		if err != nil {
			return "", err
		}
		parts = append(parts, fmt.Sprintf("SELECT %s FROM (%s) AS t WHERE kind = '%s'", selections[group[0]], lines, recordLine))
	}
	if rowIDs {
		columns = append(slices.Clone(columns), schema.Field{Name: engine.RowID, Type: schema.Of(schema.Long)})
	}
	return s.native(ctx, sqltext.UnionAll(parts...), columns)
}

// cellOf is the text of one of Direct.Sources, or "" for none.
func cellOf(f plain.File, source int) string {
	switch {
	case source < 0:
		return ""
	case f.Lines.JSON:
		return textOf(fmt.Sprintf("get(cells, int(array_position(keys, %s)) - 1)", sparksql.Text(`"`+f.Keys[source])), f.Lines.Dialect)
	default:
		return fmt.Sprintf("cells[%d]", source)
	}
}

func converted(text string, t schema.Type) string {
	switch name := sparksql.TypeName(t); {
	case text == "" || t.Nested() || t.Kind == schema.Binary:
		// A plain file has no values for the last two.
		return "CAST(NULL AS " + name + ")"
	case t.Kind == schema.String:
		return text
	case t.Kind == schema.Boolean:
		return fmt.Sprintf("lower(nullif(%s, '')) IN ('1', '%s')", text, strings.ReplaceAll(trueWords, "|", "', '"))
	case t.Integral():
		return fmt.Sprintf("CAST(CAST(nullif(%s, '') AS DECIMAL(38,0)) AS %s)", text, name)
	default:
		return fmt.Sprintf("CAST(nullif(%s, '') AS %s)", text, name)
	}
}
