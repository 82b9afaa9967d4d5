package records_test

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	_ "github.com/duckdb/duckdb-go/v2"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/base/records"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/testkit/testenv"
)

func duckDB(t *testing.T) *sql.DB {
	db, err := sql.Open("duckdb", "?autoinstall_known_extensions=false")
	require.NoError(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

func save(t *testing.T, db *sql.DB, query, options string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "in.parquet")
	_, err := db.Exec(fmt.Sprintf("COPY (%s) TO '%s' (FORMAT parquet%s)", query, path, options))
	require.NoError(t, err)
	return path
}

func scalar(t *testing.T, db *sql.DB, format string, args ...any) (text string) {
	t.Helper()
	require.NoError(t, db.QueryRow(fmt.Sprintf(format, args...)).Scan(&text))
	return text
}

func field(name string, t schema.Type) schema.Field { return schema.Field{Name: name, Type: t} }

// Every type goes from DuckDB through Read and a Writer back to DuckDB, with NULLs at every level and
// enough rows for several batches.
func TestRoundTripWithDuckDB(t *testing.T) {
	db := duckDB(t)
	of, long, text := schema.Of, schema.Of(schema.Long), schema.Of(schema.String)
	pair := schema.StructOf(field("a", long), field("b c", text))
	const pairSQL = `CASE WHEN i % 5 > 0 THEN {'a': nullif(i % 3, 0), 'b c': nullif(i % 2, 0)::VARCHAR} END`
	for expression, typ := range map[string]schema.Type{
		"i % 3 = 0":                                   of(schema.Boolean),
		"(i % 256 - 128)::TINYINT":                    of(schema.Byte),
		"(i - 32768)::SMALLINT":                       of(schema.Short),
		"(-i)::INTEGER":                               of(schema.Integer),
		"9223372036854775807 - i":                     long,
		"(i / 7)::FLOAT":                              of(schema.Float),
		"['nan', '-inf'][i % 3 + 1]::DOUBLE":          of(schema.Double),
		"repeat('é', i % 4)":                          text,
		"'row ' || i":                                 text,
		"NULL::VARCHAR":                               text,
		`repeat('\xFF', i % 3)::BLOB`:                 of(schema.Binary),
		"['infinity', '1969-12-31'][i % 2 + 1]::DATE": of(schema.Date),
		"['-infinity', '1969-12-31 23:59:59.999999Z'][i % 2 + 1]::TIMESTAMPTZ": of(schema.Timestamp),
		"make_timestamp(i - 5)":                                                 of(schema.TimestampNTZ),
		"(i % 19 - 9)::DECIMAL(1,0)":                                            schema.DecimalOf(1, 0),
		"(50 - i / 100)::DECIMAL(9,2)":                                          schema.DecimalOf(9, 2),
		"(i - 999999999999999999)::DECIMAL(18,0)":                               schema.DecimalOf(18, 0),
		"(i - 9999)::DECIMAL(20,4)":                                             schema.DecimalOf(20, 4),
		"(['', '-'][i % 2 + 1] || repeat('9', 28) || '.' || i)::DECIMAL(38,10)": schema.DecimalOf(38, 10),
		"[i, NULL, 3][:i % 4]":                                                  schema.ArrayOf(long),
		"[true, NULL, i % 2 = 0][:i % 4]":                                       schema.ArrayOf(of(schema.Boolean)),
		"[[i::VARCHAR], NULL, [], [NULL]][:i % 5]":                              schema.ArrayOf(schema.ArrayOf(text)),
		"[(i / 4)::DECIMAL(9,2), NULL]":                                         schema.ArrayOf(schema.DecimalOf(9, 2)),
		"[make_timestamp(i)]":                                                   schema.ArrayOf(of(schema.TimestampNTZ)),
		pairSQL:                                                                 pair,
		"[" + pairSQL + ", NULL][:i % 3]":                                       schema.ArrayOf(pair),
		"{'p': " + pairSQL + ", 'l': [i][:i % 2]}":                              schema.StructOf(field("p", pair), field("l", schema.ArrayOf(long))),
		"{'l': CASE WHEN i % 3 > 0 THEN [i][:i % 2] END}":                       schema.StructOf(field("l", schema.ArrayOf(long))),
		"map(['a', 'b'][:i % 3], [i, NULL][:i % 3])":                            schema.MapOf(text, long),
		"map([i], [" + pairSQL + "])":                                           schema.MapOf(long, pair),
		"[map([i], [[i, NULL][:i % 3]]), NULL][:i % 3]":                         schema.ArrayOf(schema.MapOf(long, schema.ArrayOf(long))),
	} {
		for rows, options := range map[int]string{0: "", 1: "", 5000: ", ROW_GROUP_SIZE 2048", 20_000: ""} {
			t.Run(fmt.Sprint(typ, rows), func(t *testing.T) {
				s := schema.Schema{field("i", long), field("a.b", typ)}
				in := save(t, db, fmt.Sprintf(`SELECT i, CASE WHEN i %% 7 <> 1 THEN %s END AS "a.b" FROM range(%d) r(i)`, expression, rows), options)
				out := filepath.Join(t.TempDir(), "out.parquet")
				w, err := records.NewWriter(out, s)
				require.NoError(t, err)
				require.NoError(t, records.Read(t.Context(), []string{in}, s, func(rec arrow.Record) error {
					require.True(t, rec.Schema().Equal(records.ArrowSchema(s)))
					if rows == 5000 {
						require.EqualValues(t, rows, rec.NumRows(), "small row groups come as one record")
					}
					// Slices have offsets, which a writer can get wrong.
					half := rec.NumRows() / 3
					return errors.Join(w.Write(rec.NewSlice(0, half)), w.Write(rec.NewSlice(half, rec.NumRows())))
				}))
				require.NoError(t, w.Close())
				require.EqualValues(t, rows, w.Rows())
				const types = "SELECT string_agg(column_name || ' ' || column_type) FROM (DESCRIBE FROM '%s')"
				require.Equal(t, scalar(t, db, types, in), scalar(t, db, types, out))
				require.Equal(t, "0", scalar(t, db, "SELECT count(*) FROM (FROM '%s' EXCEPT ALL FROM '%s')", in, out))
				count, err := records.Count([]string{in, out})
				require.NoError(t, err)
				require.EqualValues(t, 2*rows, count)
				rows := int64(0)
				require.NoError(t, records.Read(t.Context(), []string{out}, s, func(rec arrow.Record) error {
					rows += rec.NumRows()
					return nil
				}))
				require.Equal(t, w.Rows(), rows)
			})
		}
	}
}

func TestReadRefusesOtherColumns(t *testing.T) {
	db, s := duckDB(t), schema.Schema{field("a", schema.Of(schema.Long))}
	for query, want := range map[string]string{
		"SELECT 1::BIGINT AS b":         `column "a" is missing`,
		"SELECT 'x' AS a":               `column "a" is utf8`,
		"SELECT 1::BIGINT AS a, 2 AS b": "2 columns where 1",
	} {
		require.ErrorContains(t, records.Read(t.Context(), []string{save(t, db, query, "")}, s, nil), want)
	}
}

func TestReadRefusesEncodingsThatItCannotDecode(t *testing.T) {
	path := save(t, duckDB(t), "SELECT i AS a FROM range(20000) r(i)", ", PARQUET_VERSION V2")
	err := records.Read(t.Context(), []string{path}, schema.Schema{field("a", schema.Of(schema.Long))}, nil)
	require.ErrorContains(t, err, "DELTA_BINARY_PACKED")
}

func TestWideRowsComeInSmallBatchesAndGroups(t *testing.T) {
	db, s := duckDB(t), schema.Schema{field("a", schema.Of(schema.String))}
	in := save(t, db, "SELECT i || repeat('x', 100_000) AS a FROM range(1000) r(i)", "")
	out := filepath.Join(t.TempDir(), "out.parquet")
	w, err := records.NewWriter(out, s)
	require.NoError(t, err)
	require.NoError(t, records.Read(t.Context(), []string{in}, s, func(rec arrow.Record) error {
		require.Less(t, rec.NumRows(), int64(200))
		return w.Write(rec)
	}))
	require.NoError(t, w.Close())
	require.Equal(t, "2 1000", scalar(t, db, "SELECT count(*) || ' ' || sum(row_group_num_rows) FROM parquet_metadata('%s')", out))
}

func TestAFullDiskIsAnError(t *testing.T) {
	if _, err := os.Stat("/dev/full"); err != nil {
		testenv.Missing(t, "this system has no /dev/full")
	}
	w, err := records.NewWriter("/dev/full", schema.Schema{field("a", schema.Of(schema.Long))})
	require.NoError(t, err)
	require.ErrorContains(t, w.Close(), "no space left")
}
