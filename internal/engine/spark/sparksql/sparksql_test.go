package sparksql_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/engine/duckdb"
	"github.com/atlas/atlas/internal/engine/spark/sparksql"
)

// The tests of package spark compare the rows of what is translated. These need no cluster.

// oneTable knows the table of this name.
type oneTable string

func (o oneTable) Table(_ context.Context, name string) (string, error) {
	if name != string(o) {
		return "", nil
	}
	return "sample", nil
}

var errEvaluated = errors.New("evaluated beforehand")

func (oneTable) Evaluate(context.Context, *sparksql.Query) (string, error) { return "", errEvaluated }

func translator(t *testing.T) func(statement string) error {
	t.Helper()
	ctx := t.Context()
	local, err := duckdb.Open(duckdb.Options{SpillDir: t.TempDir()})
	require.NoError(t, err)
	shadow, err := local.Session(ctx)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, errors.Join(shadow.Close(), local.Close())) })
	rows, err := shadow.Materialize(ctx, "SELECT 1 AS i, 0.5::DOUBLE AS x, 'a' AS s, now() AS z, [1] AS l LIMIT 0")
	require.NoError(t, err)
	require.NoError(t, shadow.Define(ctx, "t", rows.SQL))
	name, err := sparksql.TableOf(ctx, shadow, rows.SQL)
	require.NoError(t, err)
	return func(statement string) error {
		query, err := shadow.Adopt(ctx, statement)
		require.NoError(t, err)
		_, err = sparksql.Translate(ctx, shadow, oneTable(name), query)
		return err
	}
}

func TestRefusalsNameTheConstruct(t *testing.T) {
	translate := translator(t)
	for statement, want := range map[string]string{
		"SELECT hash(s) FROM t":                                              "the type UBIGINT",
		"SELECT reverse(s) FROM t":                                           "the function reverse(string)",
		"SELECT strptime(s, '%d') FROM t":                                    "the function strptime",
		"SELECT z AT TIME ZONE 'Asia/Tokyo' FROM t":                          "the function timezone",
		"SELECT strftime(z, '%Z') FROM t":                                    "%Z in strftime",
		"SELECT z - now() FROM t":                                            "an INTERVAL",
		"SELECT z - now() > INTERVAL 1 MONTH FROM t":                         "an INTERVAL of months",
		"SELECT 'infinity'::DATE":                                            "an infinite date",
		"SELECT s::UUID FROM t":                                              "the type UUID",
		"SELECT s::JSON FROM t":                                              "the type JSON",
		"SELECT s::INTEGER[] FROM t":                                         "a cast from string",
		"SELECT TRY(i + 1) FROM t":                                           "TRY",
		"SELECT s FROM t ORDER BY s COLLATE nocase":                          "COLLATE nocase",
		"SELECT regexp_matches(s, s) FROM t":                                 "a regular expression that is not a constant",
		"SELECT regexp_extract(s, 'a', 0, 'i') FROM t":                       "the function regexp_extract",
		"SELECT regexp_extract(s, '(a)', ['x']) FROM t":                      "the function regexp_extract",
		"SELECT regexp_replace(s, 'a*', 'b', 'g') FROM t":                    "may be empty",
		"SELECT list_sort(l, 'DESC', 'NULLS FIRST') FROM t":                  "the function list_sort",
		"SELECT mode(i) FROM t":                                              "the aggregate mode(integer)",
		"SELECT max(i, i) FROM t":                                            "max with a count that is not a constant",
		"SELECT quantile_disc(i, 0.2 ORDER BY i DESC) FROM t":                "the aggregate quantile_disc",
		"SELECT percentile_cont(0.2) WITHIN GROUP (ORDER BY i DESC) FROM t":  "the aggregate quantile_cont",
		"SELECT count(DISTINCT i) OVER () FROM t":                            "DISTINCT in a window",
		"SELECT sum(i) OVER (ORDER BY i GROUPS 1 PRECEDING) FROM t":          "GROUPS",
		"SELECT sum(i) OVER (ROWS 1 PRECEDING EXCLUDE CURRENT ROW) FROM t":   "EXCLUDE",
		"SELECT * FROM t USING SAMPLE 5":                                     "SAMPLE",
		"SELECT * FROM t TABLESAMPLE 5%":                                     "SAMPLE",
		"SELECT median(i::DECIMAL) FROM t":                                   "the aggregate median",
		"SELECT MAP {1: i} FROM t EXCEPT SELECT NULL":                        "EXCEPT of maps",
		"SELECT * FROM range(3) WITH ORDINALITY":                             "WITH ORDINALITY",
		"SELECT * FROM t LIMIT 5%":                                           "a LIMIT that is not a constant",
		"SELECT a.i FROM t a ASOF JOIN t b ON a.z >= b.z":                    "ASOF JOIN",
		"SELECT a.i FROM t a POSITIONAL JOIN t b":                            "POSITIONAL JOIN",
		"SELECT * FROM duckdb_settings()":                                    "the table function duckdb_settings",
		"PIVOT t ON s USING sum(i)":                                          "list them with IN",
		"WITH RECURSIVE r(n) AS (SELECT 1 UNION SELECT n + 1 FROM r) FROM r": "WITH RECURSIVE",
	} {
		err := translate(statement)
		if assert.ErrorIs(t, err, engine.ErrUnsupported, statement) {
			assert.ErrorContains(t, err, want, statement)
		}
	}
}

func TestRowsThatMayVaryAreEvaluatedOnceIfReadTwice(t *testing.T) {
	translate := translator(t)
	const twice = ") SELECT * FROM c UNION ALL SELECT * FROM c"
	for _, varying := range []string{"SELECT random() FROM t", "SELECT i FROM t LIMIT 1", "SELECT sum(x) FROM t", "SELECT row_number() OVER () FROM t"} {
		assert.ErrorIs(t, translate("WITH c AS ("+varying+twice), errEvaluated, varying)
		assert.NoError(t, translate("WITH c AS ("+varying+") SELECT * FROM c"), varying)
	}
	assert.NoError(t, translate("WITH c AS (SELECT sum(i) FROM t"+twice))
}
