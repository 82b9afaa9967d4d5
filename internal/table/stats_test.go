package table_test

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	_ "github.com/duckdb/duckdb-go/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/base/parquet"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/delta"
)

func connect(t *testing.T) *sql.DB {
	db, err := sql.Open("duckdb", "?autoinstall_known_extensions=false")
	require.NoError(t, err)
	t.Cleanup(func() { db.Close() })
	_, err = db.Exec("SET GLOBAL TimeZone = 'UTC'")
	require.NoError(t, err)
	return db
}

func describe(t *testing.T, db *sql.DB, query string, fields ...schema.Field) string {
	path := filepath.Join(t.TempDir(), "x.parquet")
	_, err := db.Exec(fmt.Sprintf("COPY (%s) TO '%s' (ROW_GROUP_SIZE 2048)", query, strings.ReplaceAll(path, "'", "''")))
	require.NoError(t, err)
	footer, err := parquet.LocalFooter(path)
	require.NoError(t, err)
	return delta.Describe(footer, fields)
}

// A bound that is too tight makes every engine skip rows: decimals rounded through a float,
// a maximum that ignores NaN, or one that is cut short and not rounded up.
func TestBoundsCoverEveryValue(t *testing.T) {
	db := connect(t)
	letters := strings.Repeat("a", 31)
	for _, c := range []struct{ delta, sql, values, low, high string }{
		{"decimal(1,0)", "DECIMAL(1,0)", "1", "1", "1"},
		{"decimal(18,0)", "DECIMAL(18,0)", "999999999999999999, -5", "-5", "999999999999999999"},
		{"decimal(38,2)", "DECIMAL(38,2)", "'-0.05', '123456789012345678901234567890123456.78'", "-0.05", "123456789012345678901234567890123456.78"},
		{"long", "BIGINT", "9007199254740993, NULL, -9223372036854775808", "-9223372036854775808", "9007199254740993"},
		{"byte", "TINYINT", "-128, 127", "-128", "127"},
		{"integer", "INTEGER", "NULL", "", ""},
		{"double", "DOUBLE", "'1', 'nan'", "", ""},
		{"double", "DOUBLE", "'1', 'inf'", "", ""},
		{"float", "FLOAT", "'1', '-inf'", "", ""},
		{"double", "DOUBLE", "'0', '1e300'", "-0.0", "1e+300"},
		{"float", "FLOAT", "'1.1', '2'", "1.100000023841858", "2.0"},
		{"date", "DATE", "'1969-12-31', '2024-02-29'", `"1969-12-31"`, `"2024-02-29"`},
		{"date", "DATE", "'2024-02-29', 'infinity'", "", ""},
		{"timestamp", "TIMESTAMPTZ", "'1969-12-31 23:59:59.999999', '2024-01-02 03:04:05.123001'", `"1969-12-31T23:59:59.999Z"`, `"2024-01-02T03:04:05.124Z"`},
		{"timestamp", "TIMESTAMPTZ", "'2024-01-02', 'infinity'", "", ""},
		{"timestamp", "TIMESTAMPTZ", "'9999-12-31 23:59:59.999999'", "", ""},
		{"timestamp_ntz", "TIMESTAMP", "'2024-01-02 03:04:05.123'", `"2024-01-02T03:04:05.123"`, `"2024-01-02T03:04:05.123"`},
		{"string", "VARCHAR", "'', 'é\"'", `""`, `"é\""`},
		{"string", "VARCHAR", "'" + letters + "a😀'", `"` + letters + `a"`, `"` + letters + `b"`},
		{"string", "VARCHAR", "'" + letters + "' || chr(1114111) || 'x'", `"` + letters + "\U0010FFFF\"", `"` + letters[1:] + `b"`},
		{"string", "VARCHAR", "repeat('z', 400)", `"` + strings.Repeat("z", 32) + `"`, `"` + strings.Repeat("z", 31) + `{"`},
		{"boolean", "BOOLEAN", "true", "", ""},
		{"binary", "BLOB", "'x'", "", ""},
	} {
		t.Run(c.delta+" "+c.values, func(t *testing.T) {
			kind, err := schema.ParsePrimitive(c.delta)
			require.NoError(t, err)
			field := schema.Field{Name: "x", Type: kind}
			query := fmt.Sprintf("SELECT unnest([%s])::%s AS x", c.values, c.sql)
			file := delta.File{Stats: describe(t, db, query, field)}
			var stats struct{ MinValues, MaxValues, NullCount map[string]json.RawMessage }
			require.NoError(t, json.Unmarshal([]byte(file.Stats), &stats))
			assert.Equal(t, c.low, string(stats.MinValues["x"]))
			assert.Equal(t, c.high, string(stats.MaxValues["x"]))
			assert.Equal(t, fmt.Sprint(strings.Count(c.values, "NULL")), string(stats.NullCount["x"]))

			rows, err := db.Query("SELECT x::VARCHAR FROM (" + query + ") WHERE x IS NOT NULL")
			require.NoError(t, err)
			defer rows.Close()
			s := &delta.Snapshot{Schema: schema.Schema{field}}
			for rows.Next() {
				var value string
				require.NoError(t, rows.Scan(&value))
				assert.True(t, s.MayContain(file, delta.NewKeySet(field, []string{value}, false)), value)
			}
			require.NoError(t, rows.Err())
		})
	}
}

func TestBoundsSpanRowGroups(t *testing.T) {
	double := schema.Of(schema.Double)
	stats := describe(t, connect(t), `SELECT if(i < 4096, NULL, 5000 - i)::DECIMAL(30,1) AS late,
		if(i = 7000, 'nan'::DOUBLE, i) AS plain, if(i = 7000, 'nan'::DOUBLE, i % 3) AS dictionary,
		{'nan': if(i = 1, 'nan'::DOUBLE, i), 'n': i} AS s, [i] AS l FROM range(10000) t(i)`,
		schema.Field{Name: "late", Type: schema.DecimalOf(30, 1)},
		schema.Field{Name: "plain", Type: double}, schema.Field{Name: "dictionary", Type: double},
		schema.Field{Name: "s", Type: schema.StructOf(schema.Field{Name: "nan", Type: double}, schema.Field{Name: "n", Type: schema.Of(schema.Long)})},
		schema.Field{Name: "l", Type: schema.ArrayOf(schema.Of(schema.Long))})
	assert.Equal(t, `{"numRecords":10000,"minValues":{"late":-4999.0,"s":{"n":0}},"maxValues":{"late":904.0,"s":{"n":9999}},`+
		`"nullCount":{"late":4096,"plain":0,"dictionary":0,"s":{"nan":0,"n":0}}}`, stats)
}

func TestOnlyTheFirstColumnsGetStatistics(t *testing.T) {
	var fields schema.Schema
	var columns []string
	for i := range 40 {
		fields = append(fields, schema.Field{Name: fmt.Sprint("c", i), Type: schema.Of(schema.Integer)})
		columns = append(columns, fmt.Sprint("1 AS c", i))
	}
	stats := describe(t, connect(t), "SELECT "+strings.Join(columns, ", "), fields...)
	assert.Contains(t, stats, `"c31"`)
	assert.NotContains(t, stats, `"c32"`)
}
