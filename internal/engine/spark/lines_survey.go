package spark

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/engine/plain"
	"github.com/atlas/atlas/internal/engine/spark/sparksql"
)

const (
	trueWords    = "true|t|yes|y|on"
	falseWords   = "false|f|no|n|off"
	dayPattern   = `(?!0000)[0-9]{4}-[0-9]{2}-[0-9]{2}`
	clockPattern = `[T ](?:[01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](?:\.[0-9]{1,6})?`
	realDay      = " AND try_cast(left(text, 10) AS DATE) IS NOT NULL"
)

var forms = []struct {
	form               plain.Form
	pattern, condition string
}{
	{plain.Whole, `-?[0-9]{1,38}`, ""},
	{plain.Fraction, `-?[0-9]{1,38}\.[0-9]{1,38}`, ""},
	{plain.Exponent, `-?[0-9](?:\.[0-9]{1,20}[eE][-+]?|[eE][-+])[0-9]{1,2}`, ""},
	{plain.Day, dayPattern, realDay},
	{plain.Wall, dayPattern + clockPattern, realDay},
	{plain.Instant, dayPattern + clockPattern + `(?:Z|[-+](?:0[0-9]|1[0-4])(?::[0-5][0-9])?)`, realDay},
	{plain.Truth, `(?i)` + trueWords + "|" + falseWords, ""},
	{plain.Empty, ``, ""},
}

// Survey implements plain.Cluster. Files that the cluster fails to read are not plain.
func (s *session) Survey(ctx context.Context, files []plain.Lines) ([]plain.Survey, error) {
	surveys := make([]plain.Survey, len(files))
	for _, group := range alike(len(files), func(i int) string { return fmt.Sprintf("%#v", files[i].Dialect) }) {
		tallies, failure := s.tally(ctx, sqltext.Map(group, func(i int) plain.Lines { return files[i] }))
		if failure != nil {
			if err := s.Check(ctx, "SELECT 1"); err != nil {
				return nil, err
			}
		}
		for at, i := range group {
			if failure != nil {
				surveys[i].Obstacle = fmt.Sprintf("the cluster could not read it (%v)", failure)
			} else {
				surveys[i] = tallies[at].survey(files[i])
			}
		}
	}
	return surveys, nil
}

// tally is what the cluster has counted in a file.
type tally struct {
	// lines counts the lines of each kind.
	lines       map[string]int64
	size, bytes int64
	// columns has each position or key, in the order of first sight.
	columns []string
	samples map[string][]plain.Sample
}

// surveyQuery groups the lines by kind, under a NULL name, and the cells of the records by name and spelling.
func surveyQuery(lines string, d plain.Dialect) string {
	name, quoted := "string(nullif(place, 0) - 1)", "FALSE"
	if d.JSON {
		name, quoted = "substring(get(keys, place - 1), 2)", `startswith(cell, '"')`
	}
	cells := fmt.Sprintf("SELECT *, posexplode(array_prepend(if(kind = '%s', cells, array()), CAST(NULL AS STRING))) AS (place, cell) FROM (%s) AS t", recordLine, lines)
	cells = fmt.Sprintf("SELECT id, size, bytes, kind, note, place, %s AS name, %s AS quoted, %s AS text FROM (%s) AS t", name, quoted, textOf("cell", d), cells)
	form := "CASE WHEN text IS NULL THEN NULL"
	for _, f := range forms {
		form += fmt.Sprintf(" WHEN text RLIKE %s%s THEN '%s'", sparksql.Text(`\A(?:`+f.pattern+`)\z`), f.condition, f.form)
	}
	cells = with(cells, "form", fmt.Sprintf("%s ELSE '%s' END", form, plain.Other))
	spelling := fmt.Sprintf("CASE form WHEN '%s' THEN '' WHEN '%s' THEN rpad(translate(trim(TRAILING '0' FROM text), '012345678', '999999999'), length(text), '0') "+
		"ELSE translate(lower(text), '012345678', '999999999') END", plain.Other, plain.Fraction)
	return fmt.Sprintf(`SELECT file, kind, name, form, quoted, least, greatest, lines, size, bytes, ends_in_note FROM (
		SELECT shiftright(id, %d) AS file, kind, name, form, quoted, min(text) AS least, max(text) AS greatest,
			count(*) AS lines, max(size) AS size, sum(bytes) AS bytes, min(struct(id, place)) AS first, max_by(note, id) AS ends_in_note
		FROM (%s) AS t GROUP BY 1, 2, 3, 4, 5, %s) AS t ORDER BY first LIMIT %d`, engine.RowBits, cells, spelling, mostSamples+1)
}

// mostSamples bounds the memory of a survey, here and on the driver.
const mostSamples = 2_000_000

func (s *session) tally(ctx context.Context, files []plain.Lines) ([]tally, error) {
	tallies, ids := make([]tally, len(files)), make([]int, len(files))
	for i := range files {
		tallies[i], ids[i] = tally{lines: map[string]int64{}, samples: map[string][]plain.Sample{}}, i
	}
	lines, err := s.lines(ctx, files, ids)
	if err != nil {
		return nil, err
	}
	samples := 0
	return tallies, s.rows(ctx, surveyQuery(lines, files[0].Dialect), func(row []*string) (err error) {
		number := func(i int) int64 {
			n, bad := strconv.ParseInt(*row[i], 10, 64)
			if bad != nil {
				err = bad
			}
			return n
		}
		if samples++; samples > mostSamples {
			return fmt.Errorf("the files' columns have more than %d spellings together", mostSamples)
		}
		t, name, form := &tallies[number(0)], row[2], row[3]
		if name == nil {
			t.lines[*row[1]], t.size, t.bytes = number(7), number(8), t.bytes+number(9)
			if *row[1] == recordLine && *row[10] == "true" {
				t.lines["its last row may be a note"] = 0
			}
			return err
		}
		if _, ok := t.samples[*name]; !ok {
			t.columns, t.samples[*name] = append(t.columns, *name), nil
		}
		if form != nil {
			t.samples[*name] = append(t.samples[*name], plain.Sample{Form: plain.Form(*form), Quoted: *row[4] == "true", Least: *row[5], Greatest: *row[6]})
		}
		return err
	})
}

func (t tally) survey(f plain.Lines) plain.Survey {
	if why := t.obstacle(f); why != "" {
		return plain.Survey{Obstacle: why}
	}
	survey := plain.Survey{Rows: t.lines[recordLine]}
	if f.JSON {
		survey.Keys, survey.Samples = t.columns, sqltext.Map(t.columns, func(key string) []plain.Sample { return t.samples[key] })
	}
	for i := range f.Width {
		survey.Samples = append(survey.Samples, t.samples[strconv.Itoa(i)])
	}
	return survey
}

func (t tally) obstacle(f plain.Lines) string {
	const longestEnd = int64(len("\r\n"))
	var flaws []string
	bytes := t.bytes + int64(len("\ufeff"))
	for kind, count := range t.lines {
		if bytes += count * longestEnd; kind != recordLine && kind != blankLine && kind != headerLine {
			flaws = append(flaws, kind)
		}
	}
	switch distinct := slices.Compact(slices.Sorted(slices.Values(sqltext.Map(t.columns, strings.ToLower)))); {
	case t.size != f.Size:
		return "the cluster sees another file under its name"
	case len(flaws) > 0:
		return slices.Min(flaws)
	case f.Header != nil && t.lines[headerLine] != 1:
		return "its header is repeated"
	case bytes > f.Limit:
		return "it unpacks to many times its size"
	case len(distinct) != len(t.columns):
		return "it has keys that differ only in case"
	case len(distinct) > plain.MaxColumns:
		return "it has very many keys"
	}
	return ""
}
