package incremental

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/engine/duckdb"
	"github.com/atlas/atlas/internal/sql/tree"
)

func open(t *testing.T) *duckdb.Engine {
	t.Helper()
	e, err := duckdb.Open(duckdb.Options{SpillDir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, e.Close()) })
	return e
}

// A function that a new DuckDB brings must be put in the right list, or queries with it would go wrong in silence.
func TestTheFunctionListsCoverTheCatalog(t *testing.T) {
	e := open(t)
	session, err := e.Session(t.Context())
	require.NoError(t, err)
	defer session.Close()
	rows, err := engine.Sample(t.Context(), session, `SELECT DISTINCT lower(function_name), coalesce(stability, 'CONSISTENT'), macro_definition
		FROM duckdb_functions() WHERE function_type IN ('scalar', 'aggregate', 'macro')`, 100_000)
	require.NoError(t, err)
	require.Greater(t, len(rows), 500)
	for _, row := range rows {
		name, volatile := *row[0], *row[1] != "CONSISTENT"
		if row[2] != nil {
			body, err := tree.Parse(t.Context(), e, "SELECT "+*row[2])
			require.NoError(t, err, name)
			volatile = volatility(body) != "" || clockUse(body).Reason != ""
		}
		// error() is volatile only so that it is not evaluated early.
		assert.True(t, !volatile || volatileFunctions[name] || name == "error", "%s is volatile", name)
	}
}

func TestVolatility(t *testing.T) {
	e := open(t)
	for _, expression := range []string{
		"now()", "current_timestamp", "CURRENT_DATE", "localtimestamp", "current_localtimestamp()", "age(born)", "ago(INTERVAL 1 DAY)",
		"uuid()", "(SELECT max(x) FROM read_parquet('f'))", "(SELECT max(x) FROM t USING SAMPLE 5)", "born.age()",
	} {
		q, err := Parse(t.Context(), e, "SELECT "+expression+" FROM t", nil)
		require.NoError(t, err)
		assert.NotEmpty(t, q.Unrepeatable(), expression)
	}
	for _, expression := range []string{"age", "t.now", "age(born, died)", "born.age(died)", "'now()'", "(SELECT max(x) FROM range(3) r(x))"} {
		q, err := Parse(t.Context(), e, "SELECT "+expression+" FROM t", nil)
		require.NoError(t, err)
		assert.Empty(t, q.Unrepeatable(), expression)
	}
}

func TestCTEsAreNotTables(t *testing.T) {
	q, err := Parse(t.Context(), open(t), `WITH a AS (FROM a), b AS (FROM a, Bronze.B)
		SELECT (WITH c AS (FROM d) FROM c), * FROM b, c WHERE EXISTS (FROM gold.a)`, nil)
	require.NoError(t, err)
	assert.Equal(t, []string{"a", "bronze.b", "c", "d", "gold.a"}, q.Tables)
}
