package enginetest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
)

func read[T any](t *testing.T, files []engine.File) []T {
	t.Helper()
	var all []T
	for _, f := range files {
		rows, err := parquet.ReadFile[T](f.Path)
		require.NoError(t, err)
		require.EqualValues(t, len(rows), f.Rows)
		all = append(all, rows...)
	}
	return all
}

// storedTypes returns the Parquet type of each top-level column.
func storedTypes(t *testing.T, path string) map[string]string {
	t.Helper()
	f, err := os.Open(path)
	require.NoError(t, err)
	defer f.Close()
	stat, err := f.Stat()
	require.NoError(t, err)
	opened, err := parquet.OpenFile(f, stat.Size())
	require.NoError(t, err)
	types := map[string]string{}
	for _, field := range opened.Schema().Fields() {
		types[field.Name()] = field.Type().String()
	}
	return types
}

func writeStoresDeltaTypes(t *testing.T, p probe) {
	for _, c := range []struct{ sql, value, stored string }{
		{"BOOLEAN", "true", "BOOLEAN"},
		{"TINYINT", "-128", `INT\(8,true\)`},
		{"SMALLINT", "32767", `INT\(16,true\)`},
		{"INTEGER", "-2147483648", `INT32|INT\(32,true\)`},
		{"BIGINT", "9223372036854775807", `INT64|INT\(64,true\)`},
		{"FLOAT", "1.5", "FLOAT"},
		{"DOUBLE", "0.1", "DOUBLE"},
		{"DECIMAL(38,1)", "9999999999999999999999999999999999999.9", `DECIMAL\(38,1\)`},
		{"VARCHAR", "é\n'", "STRING"},
		{"BLOB", "ab", "BYTE_ARRAY"},
		{"DATE", "0001-01-01", "DATE"},
		{"TIMESTAMPTZ", "1969-12-31 23:59:59.999999", `TIMESTAMP\(isAdjustedToUTC=true,unit=MICROS\)`},
		{"TIMESTAMP", "9999-12-31 23:59:59.999999", `TIMESTAMP\(isAdjustedToUTC=false,unit=MICROS\)`},
	} {
		s := columns(t, "v", c.sql)
		query := sqltext.UnionAll("SELECT "+p.cast(c.value, s[0]), "SELECT "+engine.Null(p, s[0]))
		files := p.write(query, engine.Layout{Columns: s})
		require.Len(t, files, 1)
		assert.Regexp(t, "^("+c.stored+")$", storedTypes(t, files[0].Path)["v"])
		assert.Equal(t, p.lines(query), p.lines(p.scan(engine.Plain(s, files[0].Path))), c.sql)
	}
}

func writeSpellsPartitionValues(t *testing.T, p probe) {
	for sql, spellings := range map[string]map[string]string{
		"VARCHAR": {
			"A/A": "A/A", "B B": "B B", "a?": "a?", "é": "é", "a%b": "a%b", "a+b": "a+b", "a=b": "a=b", "..": "..", "": "<null>",
			"NULL": "NULL", "null": "null", "__HIVE_DEFAULT_PARTITION__": "__HIVE_DEFAULT_PARTITION__",
		},
		"BIGINT":        {"-7": "-7"},
		"BOOLEAN":       {"true": "true"},
		"DATE":          {"0987-01-02": "0987-01-02"},
		"DECIMAL(20,2)": {"0.5": "0.50", "-999999999999999999.99": "-999999999999999999.99"},
		"DECIMAL(2,2)":  {"0.5": "0.50"},
		"DOUBLE":        {"1.5": "1.5", "NaN": "NaN", "-Infinity": "-Infinity"},
		"TIMESTAMPTZ":   {"2024-01-02 03:04:05.000006+02:00": "2024-01-02T01:04:05.000006Z"},
		"TIMESTAMP":     {"2024-01-02 03:04:05": "2024-01-02 03:04:05.000000"},
		"BLOB":          {"ab": "ab"},
	} {
		s := columns(t, "part", sql, "id", "BIGINT")
		row := func(part string, id int) string { return "SELECT " + part + ", " + p.cast(fmt.Sprint(id), s[1]) }
		queries, want := []string{row(engine.Null(p, s[0]), 0)}, map[int64]string{0: "<null>"}
		for value, spelled := range spellings {
			want[int64(len(queries))] = spelled
			queries = append(queries, row(p.cast(value, s[0]), len(queries)))
		}
		got := map[int64]string{}
		for _, f := range p.write(sqltext.UnionAll(queries...), engine.Layout{Columns: s, PartitionBy: []string{"part"}}) {
			assert.Len(t, storedTypes(t, f.Path), 1, "a partition column is not in the files")
			for _, r := range read[numbered](t, []engine.File{f}) {
				got[r.ID] = text(f.Partition["part"])
			}
		}
		assert.Equal(t, want, got, sql)
	}
}

func writeMakesNoEmptyFile(t *testing.T, p probe) {
	s := columns(t, "part", "VARCHAR", "id", "BIGINT")
	for _, layout := range []engine.Layout{{Columns: s}, {Columns: s, FileSize: 1 << 20}, {Columns: s, PartitionBy: []string{"part"}}} {
		assert.Empty(t, p.write(engine.Empty(p, s), layout))
	}
}

func writeSplitsLargeFiles(t *testing.T, p probe) {
	random := rand.New(rand.NewPCG(1, 1))
	rows := make([]numbered, 400_000)
	for i := range rows {
		rows[i].ID = random.Int64()
	}
	path := filepath.Join(t.TempDir(), "large.parquet")
	require.NoError(t, parquet.WriteFile(path, rows))
	s := columns(t, "id", "BIGINT", "part", "VARCHAR")
	query := p.scan(engine.Plain(s, path))
	for _, partitionBy := range [][]string{nil, {"part"}} {
		files := p.write(query, engine.Layout{Columns: s, PartitionBy: partitionBy, FileSize: 100 << 10})
		assert.Greater(t, len(files), 1)
		assert.Len(t, read[numbered](t, files), len(rows))
		assert.Len(t, p.write(query, engine.Layout{Columns: s, PartitionBy: partitionBy}), 1)
	}
}

// An engine whose sum of integers has 128 bits may write it as a double, which loses the last digits.
func sumsOfIntegersAreExact(t *testing.T, p probe) {
	query := "SELECT sum(id) AS id FROM (" + p.scan(engine.Plain(columns(t, "id", "BIGINT"), numbers(t, math.MaxInt64-2, 1))) + ") AS t"
	described, err := p.Describe(t.Context(), query)
	require.NoError(t, err)
	s, err := engine.SchemaOf(described)
	require.NoError(t, err)
	stored := func(f schema.Field) string {
		return "SELECT " + p.Stored(described[0], f) + " AS id FROM (" + query + ") AS t"
	}
	files := p.write(stored(s[0]), engine.Layout{Columns: s})
	assert.Equal(t, []string{fmt.Sprint(int64(math.MaxInt64 - 1))}, p.lines(p.scan(engine.Plain(s, files[0].Path))))

	_, err = p.Materialize(t.Context(), stored(columns(t, "id", "INTEGER")[0]))
	assert.Error(t, err, "a value that does not fit")
}
