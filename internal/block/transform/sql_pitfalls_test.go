package transform_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestJoinsThatCast(t *testing.T) {
	example{
		tables:  "CREATE TABLE a AS SELECT 1 AS k; CREATE TABLE b AS FROM (VALUES ('1'), ('01')) t(k)",
		changes: []string{"DELETE FROM b WHERE k = '01'", "INSERT INTO b VALUES ('001'), ('2')", "DELETE FROM b WHERE k = '1'; INSERT INTO a VALUES (2)"},
		queries: map[string]string{
			"full_join": "SELECT a.k AS l, b.k AS r FROM a FULL JOIN b ON a.k = b.k",
			"left_join": "SELECT a.k AS l, b.k AS r FROM a LEFT JOIN b ON a.k = b.k",
			"counted":   "SELECT k, (SELECT count(*) FROM b WHERE b.k = a.k) AS n FROM a",
		},
	}.run(t)
}

func TestValuesThatCompareEqualAndDiffer(t *testing.T) {
	example{
		tables:  "CREATE TABLE a AS SELECT 1 AS id, -1 AS v",
		changes: []string{"UPDATE a SET v = 1", "UPDATE a SET v = -1"},
		queries: map[string]string{
			"zero_as_text": "WITH c AS (SELECT id, round(v / 100) AS x FROM a) SELECT id, x || '%' AS s FROM c",
			"zero_stored":  "SELECT id, round(v / 100) AS x FROM a",
			"zero_picked":  "SELECT id, arg_max(round(v / 100), v) AS x, max(round(v / 100)) AS y FROM a GROUP BY id",
			"gap_picked":   "SELECT id, DATE '2024-02-01' + arg_max(CASE WHEN v < 0 THEN INTERVAL 1 MONTH ELSE INTERVAL 30 DAY END, v) AS due FROM a GROUP BY id",
			"zero_in_list": "WITH c AS (SELECT id, [round(v / 100)] AS x FROM a) SELECT id, x::VARCHAR AS s FROM c",
			"interval": `WITH c AS (SELECT id, CASE WHEN v < 0 THEN INTERVAL 1 MONTH ELSE INTERVAL 30 DAY END AS gap FROM a)
				SELECT id, DATE '2024-02-01' + gap AS due FROM c`,
			"collation": "WITH c AS (SELECT id, (CASE WHEN v < 0 THEN 'a' ELSE 'A' END) COLLATE NOCASE AS x FROM a) SELECT id, ascii(x) AS code FROM c",
		},
		whole: []string{"collation"},
	}.run(t)
}

func TestNamesThatMeanAnotherColumn(t *testing.T) {
	example{
		tables:  "CREATE TABLE a AS SELECT 1 AS g; CREATE TABLE b AS SELECT 9 AS g",
		changes: []string{"INSERT INTO a VALUES (2)", "INSERT INTO a VALUES (9), (3)"},
		queries: map[string]string{
			"distinct_on": "SELECT DISTINCT ON (g) b.g, a.g AS own FROM a LEFT JOIN b USING (g) ORDER BY g, own",
			"group_by":    "SELECT g % 2 AS g, count(*) AS n FROM a GROUP BY g",
			"partition":   "SELECT g % 2 AS g, count(*) OVER (PARTITION BY g) AS n FROM a",
		},
		// Any row of a may be in the partition of those that match nothing.
		whole: []string{"distinct_on"},
	}.run(t)
}

func TestNamesFromAnOuterQuery(t *testing.T) {
	example{
		tables:  "CREATE TABLE a AS SELECT 1 AS v; CREATE TABLE b AS SELECT 100 AS v",
		changes: []string{"INSERT INTO a VALUES (2)", "DELETE FROM a WHERE v = 1"},
		queries: map[string]string{
			"cte_in_subquery":  "SELECT v, (WITH c AS (SELECT v AS w) SELECT (SELECT w FROM c) FROM b) AS w FROM a",
			"cte_hides_table":  "WITH b AS (SELECT v + 1 AS v FROM a) SELECT v, (WITH a AS (SELECT v * 2 AS w) SELECT w FROM a) AS w FROM b",
			"column_not_clock": "SELECT current_date + 1 AS w FROM (SELECT v AS current_date FROM a)",
		},
	}.run(t)
}

func TestOrderThatMultipliesRows(t *testing.T) {
	example{
		tables:  "CREATE TABLE a AS SELECT 1 AS id, [1, 2] AS l",
		changes: []string{"INSERT INTO a VALUES (2, [3, 4, 5])", "UPDATE a SET l = [] WHERE id = 1"},
		queries: map[string]string{
			"outermost": "SELECT id FROM a ORDER BY unnest(l)",
			"nested":    "SELECT id, count(*) AS n FROM (SELECT id FROM a ORDER BY unnest(l)) GROUP BY id",
		},
	}.run(t)
}

func TestOrderOfASubquery(t *testing.T) {
	const best = "(SELECT w FROM b WHERE b.g = a.g ORDER BY w DESC LIMIT 3)"
	example{
		tables:  "CREATE TABLE a AS SELECT 1 AS g; CREATE TABLE b AS FROM (VALUES (1, 1), (1, 2)) t(g, w)",
		changes: []string{"INSERT INTO b VALUES (1, 3)", "INSERT INTO b VALUES (1, 4), (2, 5); INSERT INTO a VALUES (2)"},
		queries: map[string]string{
			"list":        "SELECT g, (SELECT list(w) FROM " + best + ") AS ws FROM a",
			"first":       "SELECT g, (SELECT first(w) FROM " + best + ") AS w FROM a",
			"lateral":     "SELECT g, w FROM a, LATERAL " + best,
			"numbered":    "SELECT g, w, n FROM a, LATERAL (SELECT w, row_number() OVER () AS n FROM " + best + ")",
			"limited":     "SELECT g, (SELECT w FROM " + best + " LIMIT 1) AS w FROM a",
			"distinct_on": "SELECT DISTINCT ON (g) g, w FROM (FROM b ORDER BY w DESC) WHERE g IN (SELECT g FROM a) ORDER BY g",
		},
		whole: []string{"numbered", "limited", "distinct_on"},
	}.run(t)
}

func TestUncommonTypesAndSpellings(t *testing.T) {
	example{
		tables:  "CREATE TABLE a AS SELECT range AS id, nullif(range * 7 % 11, 3) AS v FROM range(12); CREATE TABLE b AS SELECT range + 3 AS w FROM range(4)",
		changes: []string{"INSERT INTO a VALUES (-1, 1), (20, NULL); INSERT INTO b VALUES (8)", "DELETE FROM a WHERE id IN (0, 3); DELETE FROM b WHERE w = 3"},
		queries: map[string]string{
			"method_of_clock": "SELECT id, current_date.strftime('%Y-%m-%d') AS day FROM a",
			"variant":         "SELECT id, x.k::INT AS k FROM (SELECT id, {'k': v}::VARIANT AS x FROM a ORDER BY id LIMIT 3)",
			"array":           "SELECT id % 3 AS g, min(array_value(v, 1))::VARCHAR AS least, arg_max(array_value(v, 1), id)::VARCHAR AS last FROM a GROUP BY g",
			"two_bounds":      "SELECT id FROM a WHERE v BETWEEN (SELECT min(w) FROM b) AND (SELECT max(w) FROM b)",
			"wide_pivot": `PIVOT (SELECT id % 2 AS g, id, v FROM a) ON v IN (0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, NULL)
				USING count(*) AS n, sum(id) AS total GROUP BY g`,
		},
		whole: []string{"method_of_clock", "variant"},
	}.run(t)
}

func TestManyJoinedInputsThatAllChange(t *testing.T) {
	var tables, change, star, chain, outer strings.Builder
	total := "t0.v"
	for i := range 15 {
		fmt.Fprintf(&tables, "CREATE TABLE t%d AS SELECT range AS id, range * %[1]d AS v FROM range(200);", i)
		fmt.Fprintf(&change, "UPDATE t%d SET v = v + 1 WHERE id = %[1]d // 2;", i)
		if i > 0 {
			total += fmt.Sprintf(" + t%d.v", i)
			fmt.Fprintf(&star, " JOIN t%d USING (id)", i)
			fmt.Fprintf(&chain, " JOIN t%d ON t%[1]d.id = t%d.id", i, i-1)
			fmt.Fprintf(&outer, " LEFT JOIN t%d ON t%[1]d.id = t0.id", i)
		}
	}
	from := "SELECT t0.id, " + total + " AS total FROM t0"
	example{
		tables: tables.String(), changes: []string{change.String()},
		queries: map[string]string{"star": from + star.String(), "chain": from + chain.String(), "left_joins": from + outer.String()},
	}.run(t)
}

func TestLongChainsOfCTEs(t *testing.T) {
	// In a link, # stands for the CTE before.
	chain := func(length int, link string) string {
		ctes := []string{"c0 AS (SELECT id, v FROM a)"}
		for i := 1; i < length; i++ {
			ctes = append(ctes, fmt.Sprintf("c%d AS (%s)", i, strings.ReplaceAll(link, "#", fmt.Sprint("c", i-1))))
		}
		return fmt.Sprintf("WITH %s SELECT * FROM c%d", strings.Join(ctes, ", "), length-1)
	}
	example{
		tables:  "CREATE TABLE a AS SELECT range AS id, range AS v FROM range(20)",
		changes: []string{"UPDATE a SET v = 50 WHERE id = 3; INSERT INTO a VALUES (20, 1)"},
		queries: map[string]string{
			"read_once":  chain(20, "SELECT id, v + 1 AS v FROM #"),
			"joined":     chain(20, "SELECT id, p.v + a.v AS v FROM # p JOIN a USING (id)"),
			"read_twice": chain(8, "SELECT id, p.v + q.v AS v FROM # p JOIN # q USING (id)"),
		},
	}.run(t)
}
