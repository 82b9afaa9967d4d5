package plan_test

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/engine/duckdb"
	"github.com/atlas/atlas/internal/sql/incremental"
	"github.com/atlas/atlas/internal/sql/plan"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/internal/testkit/testenv"
)

const rows = `SELECT range AS id, nullif(range % 4, 3)::INTEGER AS k, 'a,' || range % 3 AS s, range / 4 AS v, DATE '2024-01-30' + range::INTEGER AS d,
	[k, 1, 2] AS l, (range * 1.25)::DECIMAL(9, 2) AS m, {'x': k, 'it''s ?': s} AS st FROM range(9)`

type fixture struct {
	*testing.T
	engine  *duckdb.Engine
	session engine.Session
}

func newFixture(t *testing.T) fixture {
	e, err := duckdb.Open(duckdb.Options{SpillDir: t.TempDir()})
	require.NoError(t, err)
	session, err := e.Session(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, cmp.Or(session.Close(), e.Close())) })
	require.NoError(t, session.Define(t.Context(), "a", rows))
	return fixture{t, e, session}
}

// rewritten returns the SQL of a query's plan.
func (f fixture) rewritten(query string) (string, error) {
	bound, err := f.engine.Bind(f.Context(), engine.Statement{SQL: query, Tables: map[string]string{"a": rows + " WHERE FALSE"}})
	if err != nil || bound.Root == nil {
		return "", cmp.Or(err, errors.New(bound.Refusal))
	}
	p, err := plan.New(bound.Root, bound.Tables, false)
	if err != nil {
		return "", err
	}
	queries := map[plan.Node]string{}
	for _, n := range plan.Walk(p.Root) {
		inputs := sqltext.Map(n.Inputs(), func(in plan.Node) string { return queries[in] })
		if _, scans := n.(*plan.Scan); scans {
			inputs = []string{"FROM a"}
		}
		queries[n] = n.SQL(inputs...)
	}
	return plan.Select(plan.Names(p.Columns), queries[p.Root]), nil
}

func (f fixture) lines(query string) ([]string, error) {
	return harness.Lines(f.Context(), f.session, query)
}

func TestRewritingKeepsTheRows(t *testing.T) {
	f := newFixture(t)
	for query := range strings.SplitSeq(`SELECT st.x, st."it's ?", struct_insert(st, "a b" := 1), l[:2], s[2:], l[::-1], map{k + 1: s}[1] FROM a WHERE k IS NOT NULL
SELECT list_reduce(l, lambda x, y: x + y + k, 0), list_transform(l, lambda x, i: list_filter(l, lambda y: y > x + k - i)), [x * id FOR x IN l IF x > 1] FROM a
SELECT m * m * 2, m / 3, m % 2, round(m, 1), -m, m + 0.005, try(s::INTEGER), try_cast(s AS DATE), 'x'::ENUM('x', 'y'), '\xAA'::BLOB, 1e400, -0.0::DOUBLE FROM a
SELECT d + INTERVAL '1 month -2 days', d - 3, date_part(['year', 'day'], d), s::VARCHAR LIKE 'a!,%' ESCAPE '!', ('{"a": ' || id || '}')::JSON->>'a', NULL, [] FROM a
SELECT id, u, n FROM a, unnest(l) WITH ORDINALITY t(u, n)
SELECT id, u FROM a LEFT JOIN unnest(list_filter(l, lambda x: x < k)) t(u) ON TRUE
SELECT id, n FROM a, generate_series(1, k) t(n)
SELECT a.id, j.key FROM a, json_each(to_json(st)) j
SELECT id, x, y FROM a, LATERAL (VALUES (k, 'k'), (k + 1, s)) t(x, y)
SELECT id, (SELECT sum(x) FROM unnest(l) t(x)), (SELECT count(*) FROM a b WHERE b.l = a.l) FROM a
SELECT id, (SELECT max(b.v) FROM a b WHERE b.k = a.k AND b.d < a.d), (SELECT a.k FROM a b WHERE b.id = a.id + 7) FROM a
SELECT id FROM a WHERE EXISTS (FROM a b WHERE b.k = a.k AND b.id IN (SELECT id FROM a c WHERE c.s < a.s))
SELECT id, k IN (SELECT k FROM a b WHERE b.id < a.id), k > ANY (SELECT k FROM a b WHERE b.s = a.s), k NOT IN (SELECT k FROM a WHERE FALSE) FROM a
SELECT id FROM a WHERE (k, s) IN (SELECT k, s FROM a WHERE id > 5)
SELECT a.id, b.n FROM a LEFT JOIN LATERAL (SELECT a.k + id AS n FROM a c WHERE c.id < a.k) b ON TRUE
SELECT sum(v) OVER (ORDER BY d RANGE BETWEEN INTERVAL 2 DAY PRECEDING AND CURRENT ROW), sum(id) OVER (ORDER BY k DESC RANGE BETWEEN 1 PRECEDING AND 1 FOLLOWING) FROM a
SELECT sum(id) OVER (ORDER BY m RANGE 2.5 PRECEDING), sum(id) OVER (ORDER BY k GROUPS BETWEEN 1 PRECEDING AND UNBOUNDED FOLLOWING EXCLUDE TIES) FROM a
SELECT last_value(k IGNORE NULLS) OVER (ORDER BY id ROWS 2 PRECEDING), ntile(3) OVER (ORDER BY id), lag(s, 2, 'z') OVER (PARTITION BY k ORDER BY id), dense_rank() OVER (ORDER BY k) FROM a
SELECT count(DISTINCT k) FILTER (id > 1) OVER (), list(id ORDER BY id DESC) OVER (PARTITION BY s), count(*) OVER (ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING) FROM a
SELECT k, string_agg(s, '?' ORDER BY id), quantile_cont(m, [0.25, 0.5]), quantile_disc(v, 0.3 ORDER BY v DESC), mode(k), count(DISTINCT s) FROM a GROUP BY k
SELECT count(DISTINCT k) FILTER (id > 4), sum(DISTINCT k), count(DISTINCT s), max(id), count(*) FROM a
SELECT k, k AS again, s, grouping(k, s), count(*) FROM a GROUP BY GROUPING SETS ((k, s), (s), (), (s)) HAVING k IS NULL OR s > 'a,0'
SELECT list(id), first(id) FROM (FROM a ORDER BY id DESC)
FROM (FROM a ORDER BY id DESC) WHERE k > 0 LIMIT 2
SELECT 1 FROM a WHERE id < 0 HAVING TRUE
SELECT count(*) FROM a, a b WHERE a.k = b.k AND a.id < 3 OR b.k = a.k AND a.k = b.k AND b.id > 7
SELECT k FROM a EXCEPT ALL SELECT id FROM a INTERSECT SELECT 1
WITH RECURSIVE r(n, path) AS (SELECT 0::BIGINT, '' UNION SELECT id, path || k FROM r JOIN a ON id = n + 1) FROM r
SELECT * FROM range(DATE '2024-01-29', DATE '2024-02-03', INTERVAL 2 DAY) t(d) FULL JOIN (SELECT d, id FROM a) USING (d)`, "\n") {
		want, err := f.lines(query)
		require.NoError(t, err, query)
		rewritten, err := f.rewritten(query)
		if assert.NoError(t, err, query) {
			got, err := f.lines(rewritten)
			assert.NoError(t, err, query)
			assert.Equal(t, want, got, query)
		}
	}
}

// An expression is spelled from its bound form. A function whose binding loses an argument would give other values.
func TestEveryExampleOfTheCatalogKeepsItsValue(t *testing.T) {
	testenv.Slow(t)
	f := newFixture(t)
	examples, err := f.lines("SELECT DISTINCT unnest(examples) FROM duckdb_functions() WHERE function_type IN ('scalar', 'aggregate', 'macro')")
	require.NoError(t, err)
	var compared int
	var refused []string
	for _, example := range examples {
		// The examples of aggregates call their columns a, b, x and y.
		query := fmt.Sprintf("SELECT %s FROM (SELECT range AS a, range %% 3 AS b, a AS x, b AS y, b AS arg, a AS val FROM range(1, 6))", example)
		want, err := f.lines(query)
		if err != nil {
			continue
		}
		if parsed, err := incremental.Parse(t.Context(), f.engine, query, nil); err != nil || parsed.Unrepeatable() != "" {
			continue
		}
		rewritten, err := f.rewritten(query)
		var got []string
		if err == nil {
			got, err = f.lines(rewritten)
		}
		if compared++; err != nil {
			refused = append(refused, fmt.Sprintf("%s: %.150v", example, err))
		} else {
			assert.Equal(t, want, got, example)
		}
	}
	require.Greater(t, compared, 400)
	// A query with one of these reconciles. Most have a constant of the type BIT.
	assert.LessOrEqual(t, len(refused), compared/25, strings.Join(refused, "\n"))
}
