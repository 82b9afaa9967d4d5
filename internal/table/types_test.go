package table_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/table"
	"github.com/atlas/atlas/pipeline"
)

// awkward lists, for each type, values that are easily lost or taken for one another.
var awkward = []struct {
	sql    string
	values []string
}{
	{"BOOLEAN", []string{"true", "false"}},
	{"TINYINT", []string{"-128", "127"}},
	{"SMALLINT", []string{"-32768", "32767"}},
	{"INTEGER", []string{"-2147483648", "0"}},
	{"BIGINT", []string{"9223372036854775807", "9223372036854775806"}},
	{"FLOAT", []string{"'nan'", "'inf'", "0.1"}},
	{"DOUBLE", []string{"'nan'", "'-inf'", "1e-320"}},
	{"DECIMAL(38,0)", []string{"'99999999999999999999999999999999999999'", "'99999999999999999999999999999999999998'"}},
	{"DECIMAL(2,2)", []string{"0.01", "-0.99"}},
	{"VARCHAR", []string{"'a'", "'A'", "'a '", "'NULL'", "repeat('x', 32) || '😀'"}},
	{"BLOB", []string{`'\x00'`, "'a'"}},
	{"DATE", []string{"'0001-01-01'", "'9999-12-31'", "'1582-10-10'"}},
	{"TIMESTAMPTZ", []string{"'1969-12-31 23:59:59.999999'", "'2024-03-31 01:30:00.000001+05:45'"}},
	{"TIMESTAMP", []string{"'0001-01-01 00:00:00'", "'2024-03-31 02:30:00.000001'"}},
	{"INTEGER[]", []string{"[]", "[NULL]", "[1, 2]", "[2, 1]"}},
	{"STRUCT(a INTEGER, b STRUCT(c VARCHAR))", []string{"{a: NULL, b: NULL}", "{a: NULL, b: {c: NULL}}", "{a: 1, b: {c: 'x'}}"}},
	{"MAP(VARCHAR, INTEGER)", []string{"MAP {}", "MAP {'a': NULL}", "MAP {'a': 1, 'b': 2}"}},
	{"MAP(INTEGER, STRUCT(t TIMESTAMPTZ)[])[]", []string{"[MAP {1: [{t: '2024-01-01'}, NULL]}]", "[NULL, MAP {1: []}]"}},
}

// Each type goes through a first load, a run without changes, a removal, an addition and compaction:
// as a key, in a keyless table, and as a partition column.
func TestEveryTypeSurvivesEveryOperation(t *testing.T) {
	t.Parallel()
	for i, c := range awkward {
		rows := sqltext.Map(append([]string{"NULL"}, c.values...), func(v string) string { return fmt.Sprintf("SELECT CAST(%s AS %s) AS v, 1 AS n", v, c.sql) })
		decls := []pipeline.Table{{Key: []string{"v"}, DeletionVectors: i%2 == 0}, {DeletionVectors: i%2 == 1}}
		if !columnsOf(t, "v", c.sql)[0].Type.Nested() {
			decls[1].PartitionBy = []string{"v"}
		}
		t.Run(c.sql, func(t *testing.T) {
			t.Parallel()
			for _, decl := range decls {
				f := newTable(t, decl)
				all := sqltext.UnionAll(rows...)
				f.put(all)
				f.put(all)
				require.Empty(t, f.feed())
				f.put(sqltext.UnionAll(rows[1 : len(rows)-1]...))
				require.Equal(t, f.eval("SELECT 'delete', * FROM ("+sqltext.UnionAll(rows[0], rows[len(rows)-1])+")"), f.feed())
				f.put(all)
				f.compact(table.Thorough)
				require.Equal(t, f.eval(all), f.rows())
			}
		})
	}
}

func TestTypesThatDeltaLacksAreConverted(t *testing.T) {
	t.Parallel()
	f := newTable(t, keyed())
	// Left to itself, DuckDB writes a sum of integers to Parquet as a double.
	f.put("SELECT sum(n) AS total, [sum(n)] AS totals, max(n)::UBIGINT * 2 AS unsigned, '00000000-0000-0000-0000-00000000000a'::UUID AS id " +
		"FROM (VALUES (9223372036854775807), (2)) AS v(n)")
	assert.Equal(t, []string{"9223372036854775809|[9223372036854775809]|18446744073709551614|00000000-0000-0000-0000-00000000000a"}, f.rows())
	f.refusesRows("170141183460469231731687303715884105727", "SELECT 170141183460469231731687303715884105727::HUGEINT AS total")
	f.refusesRows("INTERVAL", "SELECT INTERVAL 1 DAY AS span")
}

// Delta stores an empty partition value as NULL, so a writer that compares it with the empty text sees a change
// on every run. A timestamp that is spelled in the machine's zone moves when it is read.
func TestPartitionValuesDoNotLookChanged(t *testing.T) {
	t.Parallel()
	f := newTable(t, pipeline.Table{Key: []string{"id", "p"}, PartitionBy: []string{"p", "at"}})
	texts := []string{"", "A/A", "B B", "a?", "é", "a%b", "a+b", "a:b", "[a]", "__HIVE_DEFAULT_PARTITION__", `\'`}
	rows, want := []string{"(-1, NULL, NULL)"}, []string{"-1|NULL|NULL"}
	for id, text := range texts {
		rows = append(rows, fmt.Sprintf("(%d, %s, TIMESTAMPTZ '2024-01-02 03:04:05.678+02')", id, sqltext.Text(text)))
		want = append(want, fmt.Sprintf("%d|%s|2024-01-02 01:04:05.678+00", id, map[bool]string{true: "NULL", false: text}[text == ""]))
	}
	slices.Sort(want)
	query := values(`id, p, "at"`, sqltext.List(rows))
	f.put(query)
	require.NoError(t, delta.Open(f.store).Checkpoint(t.Context(), f.latest()))
	require.NoError(t, f.store.Delete(t.Context(), "_delta_log/00000000000000000000.json", ""))
	f.put(query)
	assert.Empty(t, f.feed())
	assert.Equal(t, want, f.rows())
	f.put("SELECT * FROM (" + query + ") WHERE id <> 0")
	assert.Equal(t, []string{"delete|0|NULL|2024-01-02 01:04:05.678+00"}, f.feed())
}

// DuckDB would take a folder named id=7 for the value of a column.
func TestFoldersAboveATableAreNoColumns(t *testing.T) {
	t.Parallel()
	f := newTableAt(t, filepath.Join(t.TempDir(), "id=7", "extra=[x]*"), keyed("id"))
	f.put(values("id", "(1), (2)"))
	f.apply("(1, -1)")
	assert.Equal(t, []string{"2"}, f.rows())
	assert.Equal(t, []string{"delete|1"}, f.feed())
}

// A connection in the machine's zone, which TestMain sets, would put this moment on the next day.
func TestRowsDoNotDependOnTheMachinesZone(t *testing.T) {
	t.Parallel()
	f := newTable(t, keyed())
	f.put("SELECT TIMESTAMPTZ '2024-06-30 23:30:00Z'::DATE AS day, TIMESTAMP '2024-06-30 23:30:00'::TIMESTAMPTZ AS moment")
	assert.Equal(t, []string{"2024-06-30|2024-06-30 23:30:00+00"}, f.rows())
}
