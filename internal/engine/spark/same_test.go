package spark_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/engine/spark"
	"github.com/atlas/atlas/internal/engine/spark/sparktest"
)

// twins are a session of each engine, with the same tables.
type twins struct {
	t     *testing.T
	local engine.Session
	spark engine.Session
}

func newTwins(t *testing.T) twins {
	t.Helper()
	c := connect(t, spark.Options{Address: sparktest.Address(t)})
	return twins{t, sessionOf(t, c.local), sessionOf(t, c)}
}

// store has a session write a query's rows, and returns the scan of the files.
func (w twins) store(s engine.Session, query string) (engine.Scan, error) {
	described, err := s.Describe(w.t.Context(), query)
	if err != nil {
		return engine.Scan{}, err
	}
	columns, err := engine.SchemaOf(described)
	if err != nil {
		return engine.Scan{}, err
	}
	items := make([]string, len(columns))
	for i, f := range columns {
		items[i] = s.Stored(described[i], f) + " AS " + sqltext.Name(f.Name)
	}
	files, err := s.Write(w.t.Context(), fmt.Sprintf("SELECT %s FROM (%s) AS t", sqltext.List(items), query),
		engine.Layout{Dir: filepath.Join(w.t.TempDir(), "rows"), Columns: columns, FileSize: 1 << 30})
	return engine.Plain(columns, sqltext.Map(files, func(f engine.File) string { return f.Path })...), err
}

// define makes a table of a query that DuckDB evaluates.
func (w twins) define(name, query string) {
	w.t.Helper()
	scan, err := w.store(w.local, query)
	require.NoError(w.t, err)
	for _, s := range []engine.Session{w.local, w.spark} {
		rows, err := s.Scan(w.t.Context(), scan)
		require.NoError(w.t, err)
		require.NoError(w.t, s.Define(w.t.Context(), name, rows))
	}
}

// stored returns the rows that a session writes for a query, as DuckDB reads and spells them.
func (w twins) stored(s engine.Session, query string) ([][]string, error) {
	scan, err := w.store(s, query)
	if err != nil {
		return nil, err
	}
	rows, err := w.local.Scan(w.t.Context(), scan)
	if err != nil {
		return nil, err
	}
	return table(w.t.Context(), w.local, rows+" ORDER BY ALL")
}

// inBatches gives compare many cases at once, as a Spark job is slow to start. It splits a batch that fails to find the cause.
func inBatches(t *testing.T, cases []string, size int, compare func([]string) error) {
	t.Helper()
	require.NotEmpty(t, cases)
	for batch := range slices.Chunk(cases, size) {
		if err := compare(batch); err != nil && len(batch) == 1 {
			t.Errorf("%s\n\t%v", batch[0], err)
		} else if err != nil {
			t.Errorf("a batch failed: %.300v", err)
			inBatches(t, batch, (len(batch)+3)/4, compare)
		}
	}
}

// paragraphs returns the lines of a file, without comments, in groups that empty lines separate.
func paragraphs(t *testing.T, path string) (groups [][]string) {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	for group := range strings.SplitSeq(strings.TrimSpace(string(text)), "\n\n") {
		groups = append(groups, slices.DeleteFunc(strings.Split(group, "\n"), func(line string) bool { return strings.HasPrefix(line, "--") }))
	}
	return groups
}

// A file has a query, and then expressions over its columns, one a line.
func TestExpressionsGiveTheSameValues(t *testing.T) {
	paths, err := filepath.Glob("testdata/expressions/*.sql")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".sql"), func(t *testing.T) {
			w, groups := newTwins(t), paragraphs(t, path)
			w.define("sample", "SELECT row_number() OVER () AS n, * FROM ("+strings.Join(groups[0], "\n")+")")
			inputs, err := table(t.Context(), w.local, "SELECT t FROM sample AS t ORDER BY n")
			require.NoError(t, err)
			inBatches(t, slices.Concat(groups[1:]...), 80, func(expressions []string) error {
				query := "SELECT n"
				for i, e := range expressions {
					query += fmt.Sprintf(", %s AS e%d", e, i)
				}
				want, got, err := w.both(query + " FROM sample")
				if err != nil {
					return err
				}
				require.Len(t, got, len(inputs))
				for i, e := range expressions {
					var differences []string
					for row := range want {
						// A NaN's sign depends on the processor.
						if a, b := want[row][i+1], got[row][i+1]; strings.ReplaceAll(a, "-nan", "nan") != strings.ReplaceAll(b, "-nan", "nan") {
							differences = append(differences, fmt.Sprintf("DuckDB %q, Spark %q for %.200s", a, b, inputs[row][0]))
						}
					}
					if len(differences) > 0 {
						t.Errorf("%s differs in %d rows:\n%s", e, len(differences), strings.Join(differences[:min(3, len(differences))], "\n"))
					}
				}
				return nil
			})
		})
	}
}

func (w twins) both(query string) (want, got [][]string, err error) {
	if want, err = w.stored(w.local, query); err != nil {
		return nil, nil, fmt.Errorf("on DuckDB: %w", err)
	}
	got, err = w.stored(w.spark, query)
	return want, got, err
}

func (w twins) defineSamples() {
	for _, group := range paragraphs(w.t, "testdata/tables.sql") {
		w.define(group[0], strings.Join(group[1:], "\n"))
	}
}

func TestQueriesGiveTheSameRows(t *testing.T) {
	w := newTwins(t)
	w.defineSamples()
	inBatches(t, slices.Concat(paragraphs(t, "testdata/queries.sql")...), 12, func(queries []string) error {
		var parts []string
		for i, query := range queries {
			columns, err := w.local.Describe(t.Context(), query)
			if err != nil {
				return fmt.Errorf("on DuckDB: %w", err)
			}
			names := make([]string, len(columns))
			for j := range names {
				names[j] = fmt.Sprint(schema.Reserved, j)
			}
			parts = append(parts, fmt.Sprintf("SELECT %d AS query, concat_ws('|', %s) AS line FROM (%s) AS t(%s)", i,
				sqltext.List(sqltext.Map(names, func(name string) string { return "coalesce(" + name + "::VARCHAR, '~')" })), query, sqltext.List(names)))
		}
		want, got, err := w.both(sqltext.UnionAll(parts...))
		if err != nil {
			return err
		}
		for i, query := range queries {
			of := func(rows [][]string) (lines []string) {
				for _, row := range rows {
					if row[0] == fmt.Sprint(i) {
						lines = append(lines, row[1])
					}
				}
				return lines
			}
			assert.NotEmpty(t, of(want), "this shows nothing: %s", query)
			assert.Equal(t, strings.Join(of(want), " "), strings.Join(of(got), " "), query)
		}
		return nil
	})
}

func TestWhatFailsOnDuckDBFailsOnSpark(t *testing.T) {
	w := newTwins(t)
	for _, query := range slices.Concat(paragraphs(t, "testdata/failures.sql")...) {
		require.NoError(t, w.spark.Check(t.Context(), query), query)
		rows, err := table(t.Context(), w.local, query)
		assert.Error(t, err, "DuckDB gives %v for %s", rows, query)
		rows, err = table(t.Context(), w.spark, query)
		assert.Error(t, err, "Spark gives %v for %s", rows, query)
	}
}

func TestRowsComeInOrder(t *testing.T) {
	w := newTwins(t)
	w.defineSamples()
	for _, query := range []string{
		"SELECT id, s FROM a ORDER BY s, k DESC, id",
		"SELECT id FROM a ORDER BY v DESC NULLS FIRST, [k, v], -id LIMIT 6 OFFSET 1",
		"SELECT k AS id, count(*) FROM a GROUP BY k ORDER BY 2 DESC, max(a.id)",
	} {
		assert.Equal(t, lines(t, w.local, query), lines(t, w.spark, query), query)
	}
}
