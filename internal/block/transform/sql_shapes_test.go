package transform_test

// shape is a template of queries. Each has one right answer, whatever the order of its inputs' rows.
//
// {a;b} is a random choice, $x, $y and $z are random sources, $keyed is a base table in which id is unique,
// and any other $name is one of the phrases.
type shape struct {
	sql string
	// key lists the columns that are unique in the result, if any are.
	key string
}

var phrases = map[string]string{
	"$join": "{INNER;INNER;LEFT;LEFT;RIGHT;FULL} JOIN",
	"$on": "{x.k = y.k;y.k = x.k;x.k = y.id;x.id = y.id;x.s = y.s;x.k = y.k AND x.s = y.s;x.k = y.k AND x.v < y.v;x.k + 1 = y.k;" +
		"x.id % 3 = y.k;x.k IS NOT DISTINCT FROM y.k;x.k = y.k AND y.v > 1;x.k = y.k AND x.v > 1;coalesce(x.k, 0) = coalesce(y.k, 0);" +
		"x.k = y.s;x.s = y.k;x.f = y.f;x.d = y.d;$near}",
	"$near": "{ST_Intersects(ST_MakeEnvelope(x.k, x.id, x.k + 1, x.id + 2), ST_Point(y.k, y.id));ST_Covers(ST_MakeEnvelope(y.id, 0, y.id + 2, y.k + 2), ST_Point(x.id, x.k));" +
		"ST_DWithin(ST_Point(x.k, x.id), ST_Point(y.id, y.k), {1.5;abs(x.k) + 0.5;abs(y.k) + 0.5;abs(x.k - y.k) + 0.5});" +
		"ST_Intersects(ST_MakeEnvelope(y.k, y.k, y.k + 1, y.k + 1), ST_MakeEnvelope(x.id, 1, x.id + 1, 3))}{;; AND x.s = y.s; AND x.v < y.v}",
	"$third": "{{x;y}.k = z.k;{x;y}.id = z.id;{x;y}.k = z.id;{x;y}.s = z.k;{x;y}.k = z.k AND z.v > 1;{x;y}.k IS NOT DISTINCT FROM z.k}",
	"$where": "{x.v > 1;x.k <> 2;x.s IS NOT NULL;(x.v % 2 = 0 OR x.s = '1');(x.k IS NULL OR x.id < 6);x.f <= 0.5;TRUE}",
	"$recent": "{x.d >= current_date - 3;x.d < today();x.d BETWEEN current_date - 4 AND current_date;x.d = current_date - 1;" +
		"x.d > now() - INTERVAL 60 HOUR;x.d <= current_timestamp;x.d >= ago(INTERVAL 2 DAY);(x.d > current_date - 2 OR x.v = 1)}",
	"$mixed": "{x.id, y.k, x.s, y.v, x.f, y.d;y.id, x.k, y.s, x.v, y.f, x.d;" +
		"coalesce(x.id, y.id) AS id, x.k, x.s, coalesce(x.v, 0) + coalesce(y.v, 0) AS v, y.f, x.d}",
	// Rows that tie in this order are the same in every column.
	"$order":  "x.v {ASC;DESC;DESC NULLS FIRST}, x.id, x.k, x.s, x.d, x.f::VARCHAR",
	"$filter": "{;;; FILTER (WHERE x.s = '1'); FILTER (WHERE x.v > 1)}",
	"$adds":   "({sum(x.v);sum(x.v - 2);count(*);count(x.v);count_if(x.v > 2)}$filter)::BIGINT",
	"$whole": "{$adds;$adds;$adds + $adds;({min(x.v);max(x.v);arg_min(x.v % 3, x.v);arg_max(x.v + 1, x.v);" +
		"count(DISTINCT x.v);sum(DISTINCT x.v);bit_or(x.v);quantile_disc(x.v, 0.5)}$filter)::BIGINT}",
	// Sums of quarters are exact, so other operators can read them.
	"$rest": "sum(x.v / 4) AS f, {min;max}(x.d) AS d",
	"$rounded": "{sum(x.f);avg(x.f);sum(x.v / 3);avg(x.v);avg(x.v::DECIMAL(9, 2));sum(x.v * 0.01);" +
		"{var_pop;var_samp;stddev_pop;stddev_samp}({x.v;x.v / 3;x.f})}$filter",
	"$having": "{;; HAVING count(*) > 1; HAVING max(x.v) > 2; HAVING sum(x.v) > 3; HAVING avg(x.v) >= 2}",
	"$scalar": "(SELECT {max(y.v);min(y.v);count(*);count(DISTINCT y.k);sum(y.v)::BIGINT // 8} FROM $y y{; WHERE y.k = 1})",
}

// The shapes that other queries can read have the columns of a base table: id, k, s, v, f and d.
// Every s spells an integer, so that it can be cast.

var rowShapes = []shape{
	{sql: "SELECT {*;x.*;* REPLACE (k + 1 AS k)} FROM $x x WHERE $where"},
	{sql: "SELECT k AS id, id AS k, s, v, f, d FROM $x x WHERE $where"},
	{sql: "SELECT id, v % 3 AS k, '0' || s AS s, v + 1 AS v, round((v - 2) / 100) AS f, d + 1 AS d FROM $x x WHERE $where"},
	{sql: "SELECT id, k, CASE WHEN f::VARCHAR LIKE '-%' THEN '01' ELSE '1' END AS s, v, f, d FROM $x x"},
}

var innerShapes = [][]shape{
	// Rows that multiply.
	{
		{sql: "SELECT id, k, s, unnest([v, v, k]) AS v, f, d FROM $x x WHERE $where"},
		{sql: "SELECT id, u.n AS k, s, v, f, d FROM $x x, unnest([x.k, 1]) u(n) WHERE $where"},
		{sql: `SELECT id, k, s, v, f, d FROM (SELECT id, k, s, f, d, v AS "1", id + 1 AS "02" FROM $x x) UNPIVOT {;INCLUDE NULLS }(v FOR name IN ("1", "02"))`},
	},
	// Shadowed names, and values that compare equal and yet differ.
	{
		{sql: "SELECT id, v AS k, s, k AS v, f, d FROM $x x WHERE k > 1 {;ORDER BY k}"},
		{sql: "SELECT id, k, s, v, f, current_date AS d FROM (SELECT *, d + 1 AS current_date FROM $x x) x WHERE current_date > DATE '2024-03-08'"},
		{sql: "SELECT count(*) AS id, x.k % 2 AS k, min(s) AS s, $whole AS v, $rest FROM $x x GROUP BY k"},
		{sql: "SELECT id, k, s, (WITH x AS (SELECT v AS w) SELECT max((SELECT w FROM x)) FROM $keyed y(i, j, l, m, n, o)) AS v, f, d FROM $x z"},
		{sql: "SELECT v.id, k.k, v.s, k.v, v.f, k.d FROM $x k $join $y v ON k.k = v.v"},
		{sql: "SELECT id, k, s, v, f, (d + gap)::DATE AS d FROM " +
			"(SELECT * REPLACE (0 AS v), CASE WHEN v % 2 = 0 THEN INTERVAL 1 MONTH ELSE INTERVAL 30 DAY END AS gap FROM $x x) x"},
	},
	// The clock.
	{
		{sql: "SELECT * FROM $x x WHERE $recent"},
		{sql: "SELECT count(*) AS id, k, min(s) AS s, $whole AS v, $rest FROM $x x WHERE $recent GROUP BY k", key: "k"},
		{sql: "SELECT $mixed FROM $x x $join $y y ON $on WHERE $recent"},
		{sql: "SELECT * REPLACE ({current_date - d;CASE WHEN $recent THEN v END} AS v) FROM $x x"},
	},
	// Joins of two.
	{
		{sql: "SELECT $mixed FROM $x x $join $y y ON $on"},
		{sql: "SELECT $mixed FROM $x x $join $y y ON $on WHERE {$where;y.v > 1;y.id IS NULL}"},
		{sql: "SELECT x.id, k, y.s, x.v, y.f, x.d FROM $x x $join $y y USING (k) WHERE $where"},
		{sql: "SELECT $mixed FROM $x x, $y y WHERE {$on;$on;x.id < y.k} AND $where"},
	},
	// Spatial joins.
	{
		{sql: "SELECT $mixed FROM $x x $join $y y ON $near"},
		{sql: "SELECT x.* FROM $x x {SEMI;ANTI} JOIN $y y ON $near"},
		{sql: "SELECT * FROM $x x WHERE {;NOT ;v > 3 OR NOT }EXISTS (SELECT 1 FROM $y y WHERE $near)"},
		{sql: "SELECT {x;z}.id, y.k, z.s, y.v, z.f, x.d FROM $x x $join $y y ON {$near;$on} $join $z z " +
			"ON {$third;ST_DWithin(ST_Point({x;y}.k, {x;y}.id), ST_Point(z.k, z.id), 1.2)}"},
	},
	// Joins of more.
	{
		{sql: "SELECT {x;z}.id, y.k, z.s, {y;z}.v, z.f, x.d FROM $x x $join $y y ON $on $join $z z ON $third"},
		{sql: "SELECT {x;z}.id, y.k, z.s, {y;z}.v, y.f, z.d FROM $z z $join ($x x $join $y y ON $on) ON $third"},
		{sql: "SELECT x.id, p.k, q.s, r.v, y.f, x.d FROM $x x {;LEFT }JOIN $keyed y ON x.k = y.id {;LEFT }JOIN $keyed p ON {x;y}.v = p.id " +
			"{;LEFT }JOIN $keyed q ON x.id = q.id {;LEFT }JOIN $keyed r ON {x;p;q}.k = r.id{; JOIN $keyed u ON u.id = x.id JOIN $keyed w ON w.id = u.id}"},
	},
	// Correlated subqueries.
	{
		{sql: "SELECT x.* FROM $x x {SEMI;ANTI} JOIN $y y ON $on"},
		{sql: "SELECT * FROM $x x WHERE {;NOT ;v > 3 OR NOT }EXISTS (SELECT 1 FROM $y y WHERE $on)"},
		{sql: "SELECT * FROM $x x WHERE {;NOT }EXISTS (SELECT 1 FROM $y y WHERE x.k = y.k AND {y.d > x.d;y.id <> x.id;y.v <= x.v})"},
		{sql: "SELECT * FROM $x x WHERE x.v {;NOT }IN (SELECT y.v FROM $y y WHERE $on)"},
		{sql: "SELECT id, k, s, (SELECT count(*) FROM $y y WHERE {$on;$on;y.v < x.v}) AS v, f, d FROM $x x"},
		{sql: "SELECT * FROM $x x WHERE v >= (SELECT {max;avg}(y.v) FROM $y y WHERE $on)"},
	},
	// Uncorrelated subqueries.
	{
		{sql: "SELECT * FROM $x x WHERE k {;NOT ;NOT }IN (SELECT k FROM $y y WHERE {v > 3;v > 1 AND k IS NOT NULL})"},
		{sql: "SELECT * FROM $x x WHERE v {>;<=;>=;=} {$scalar;(SELECT avg(y.v) FROM $y y)}"},
		{sql: "SELECT id, k, s, v - $scalar AS v, f, d FROM $x x"},
		{sql: "SELECT count(*) AS id, k, min(s) AS s, $adds AS v, $rest FROM $x x GROUP BY k HAVING sum(x.v) > $scalar", key: "k"},
	},
	// ASOF and lateral joins, and date spines.
	{
		{sql: "SELECT $mixed FROM $x x ASOF {;LEFT }JOIN $keyed y ON x.k = y.k AND x.id {>=;>;<=;<} y.id"},
		{sql: "SELECT x.id, y.k, x.s, x.v, x.f, y.d FROM $x x ASOF {;LEFT }JOIN $y y ON x.k = y.k AND x.d >= y.d"},
		{sql: "SELECT x.id, x.k, x.s, l.v, x.f, l.d FROM $x x, LATERAL (SELECT count(*) AS v, max(y.d) AS d FROM $y y WHERE $on) l"},
		{sql: "SELECT x.id, x.k, x.s, l.v, x.f, x.d FROM $x x LEFT JOIN LATERAL (SELECT y.v FROM $y y WHERE y.k = x.k ORDER BY y.v DESC LIMIT 2) l ON TRUE"},
		{sql: "SELECT count(x.id) AS id, min(x.k) AS k, min(x.s) AS s, $adds AS v, sum(x.v / 4) AS f, spine.d " +
			"FROM (SELECT DATE '2024-03-05' + n::INTEGER AS d FROM range(9) r(n)) spine LEFT JOIN $x x ON x.d = spine.d GROUP BY spine.d", key: "d"},
	},
	// Aggregates.
	{
		{sql: "SELECT min(id) AS id, k, max(s) AS s, $whole AS v, $rest FROM $x x GROUP BY k$having", key: "k"},
		{sql: "SELECT count(*) AS id, k, s, $whole AS v, $rest FROM $x x GROUP BY ALL$having", key: "k s"},
		{sql: "SELECT max(id) AS id, x.id % 3 AS k, min(s) AS s, $whole AS v, $rest FROM $x x GROUP BY 2$having", key: "k"},
		{sql: "SELECT 1 AS id, 2 AS k, '3' AS s, $whole AS v, $rest FROM $x x WHERE $where {GROUP BY x.k;GROUP BY x.f;}$having"},
		{sql: "SELECT count(DISTINCT id) AS id, k, min(s) AS s, count(DISTINCT s) + count(DISTINCT f)$filter AS v, $rest FROM $x x GROUP BY k", key: "k"},
	},
	// Aggregates over joins, and grouping sets.
	{
		{sql: "SELECT count(y.id) AS id, {x;y}.k, min(y.s) AS s, $whole AS v, $rest FROM $x x $join $y y ON $on GROUP BY 2", key: "k"},
		{sql: "SELECT {grouping(k, s);count(*)} AS id, k, s, $whole AS v, $rest FROM $x x " +
			"GROUP BY {ROLLUP (k, s);CUBE (k, s);GROUPING SETS ((k), (s), ());k, ROLLUP (s)}$having"},
	},
	// Windows, and rows that an order picks.
	{
		{sql: "SELECT id, k, s, rank() OVER (PARTITION BY k ORDER BY v) AS v, f, d FROM $x x"},
		{sql: "SELECT id, k, s, (sum(v) OVER (PARTITION BY s, k ORDER BY id))::BIGINT AS v, f, d FROM $x x"},
		{sql: "SELECT * FROM $x x QUALIFY dense_rank() OVER (PARTITION BY k ORDER BY v DESC) <= 2"},
		{sql: "SELECT count(*) OVER (PARTITION BY k, s) AS id, k, s, max(v) OVER (PARTITION BY {k;k;s}) AS v, f, d FROM $x x"},
		{sql: "SELECT * FROM $x x QUALIFY row_number() OVER (PARTITION BY k ORDER BY $order) = 1", key: "k"},
		{sql: "SELECT id, k, s, {row_number();lag(x.v);lead(x.id, 2)} OVER (PARTITION BY k ORDER BY $order) AS v, f, d FROM $x x"},
		{sql: "SELECT DISTINCT ON (s) * FROM $x x ORDER BY s, $order", key: "s"},
		{sql: "SELECT * FROM $x x ORDER BY $order LIMIT {1;3;6}{;; OFFSET 2}"},
	},
	// Windows and limits above aggregates.
	{
		{sql: "SELECT rank() OVER ({;PARTITION BY k }ORDER BY count(*)) AS id, k, s, min(v) AS v, $rest FROM $x x GROUP BY k, s", key: "k s"},
		{sql: "SELECT count(*) AS id, k, min(s) AS s, (sum(sum(x.v)) OVER ({;ORDER BY k}))::BIGINT AS v, $rest FROM $x x GROUP BY k", key: "k"},
		{sql: "SELECT count(*) AS id, k, s, $whole AS v, $rest FROM $x x GROUP BY k, s ORDER BY 4 DESC, k, s LIMIT 3{; OFFSET 1}", key: "k s"},
	},
	// Sets. They leave f out, since either of 0.0 and -0.0 may stand for both.
	{
		{sql: "SELECT DISTINCT {id;1} AS id, k, s, v % 2 AS v, 0.5::DOUBLE AS f, d FROM $x x"},
		{sql: "SELECT *, 0 AS v, 0.5::DOUBLE AS f, DATE '2024-03-09' AS d FROM (SELECT id % 2 AS id, k, s FROM $x x " +
			"{UNION;EXCEPT;EXCEPT ALL;INTERSECT;INTERSECT ALL} SELECT {id % 2;1::SMALLINT}, k, s FROM $y y) x"},
		{sql: "SELECT * FROM $x x UNION ALL {SELECT *;BY NAME SELECT d, f, v AS k, id} FROM $y y"},
	},
}

// outerShapes have other columns, or numbers that depend on rounding, so nothing reads them.
var outerShapes = []shape{
	{sql: "SELECT k, $rounded AS a, $rounded AS b, $adds AS n FROM $x x GROUP BY k$having", key: "k"},
	{sql: "SELECT $rounded AS a, $adds AS n, $whole AS m FROM $x x WHERE $where"},
	{sql: "SELECT count(*) AS n, count(s) AS named, sum(v - 2) AS total FROM $x x WHERE {$where;$recent}"},
	{sql: "SELECT k, sum(v / 4) AS total, list(s ORDER BY s) AS names FROM $x x GROUP BY k", key: "k"},
	{sql: "SELECT t.k, t.total, y.s FROM (SELECT k, $rounded AS total FROM $x x GROUP BY k) t $join $y y ON t.k = y.k"},
	{sql: "SELECT k, sum(v) / nullif(sum(sum(v)) OVER (), 0) + 1 AS share FROM $x x GROUP BY k", key: "k"},
	{sql: "SELECT id, f || '%' AS text FROM $x x"},
	{sql: "SELECT id, count(*) OVER () AS n FROM $x x"},
	{sql: "PIVOT (SELECT k, s, $adds AS v FROM $x x GROUP BY k, s) ON s IN ('1', '01', '2') USING sum(v) GROUP BY k", key: "k"},
	{sql: "SELECT DISTINCT ON (k) y.k, x.k AS own FROM $x x LEFT JOIN $y y USING (k) ORDER BY k, own"},
}

// extremeShapes keep a few rows of many, and are given tables that are large enough to use up their spare rows.
var extremeShapes = []shape{
	{sql: "SELECT k % 2 AS k, min(v) AS low, max(v)$filter AS high, max(id) AS last FROM $z x GROUP BY 1", key: "k"},
	{sql: "SELECT min(v) AS low, max(v) AS high, min(id) AS first FROM $z x"},
	{sql: "SELECT {1;k % 2} AS k, arg_min({f;s;v}, id) AS first, arg_max({f;s;d}, id) AS last FROM $keyed x GROUP BY 1", key: "k"},
	{sql: "SELECT * FROM $z x ORDER BY $order LIMIT {1;4}{; OFFSET 3}"},
}
