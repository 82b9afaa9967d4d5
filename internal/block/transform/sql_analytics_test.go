package transform_test

import (
	"fmt"
	"strings"
	"testing"
)

// shopTables has 40 days of events, which end at firstClock. No two events have the same time.
const shopTables = `
	CREATE TABLE events AS
		SELECT range AS id, range * 7 % 41 AS person, ['view', 'view', 'cart', 'view', 'buy'][1 + range % 5] AS kind,
			TIMESTAMP '2024-01-30' + INTERVAL (range * 96) MINUTE AS time, time::DATE AS day,
			CASE WHEN range % 23 > 0 THEN (range * 37 % 1009 * 0.01)::DECIMAL(12, 2) END AS amount, (range % 11) / 10 AS score
		FROM range(600);
	CREATE TABLE people AS
		SELECT range AS id, CASE WHEN range < 2 THEN 'staff' ELSE ['home', 'work', 'school'][1 + range % 3] END AS segment,
			DATE '2024-01-01' + range::INTEGER AS joined
		FROM range(40);
	CREATE TABLE rates AS
		SELECT kind, DATE '2024-02-01' + 9 * range::INTEGER AS since, 1 + range AS rate FROM range(4), (VALUES ('cart'), ('buy')) t(kind)`

// shopChange changes every table, but not who is staff. @ stands for the round's number.
const shopChange = `
	DELETE FROM events WHERE id % 53 = @ OR person = 30 + @ OR amount = (SELECT max(amount) FROM events);
	UPDATE events SET amount = amount + 1.25, kind = 'buy' WHERE id % 59 = @;
	UPDATE events SET person = person + 1, day = day - 3 WHERE id % 61 = @;
	INSERT INTO events SELECT * REPLACE (id + @000 AS id, time + INTERVAL @ MINUTE AS time, day + @ AS day) FROM events WHERE id BETWEEN 590 AND 599;
	UPDATE people SET segment = 'work', joined = joined + 7 WHERE id = 3 * @;
	DELETE FROM people WHERE id = 20 + @;
	INSERT INTO people VALUES (39 + @, 'home', DATE '2024-02-20');
	UPDATE rates SET rate = rate + 10 WHERE rate = @;
	INSERT INTO rates VALUES ('buy', DATE '2024-03-01' + @, 7)`

var shopQueries = map[string]string{
	"projection": "SELECT id, upper(kind) AS kind, amount * 2 AS twice FROM events WHERE kind <> 'cart'",

	"accumulated": `SELECT kind, count(*) AS n, count(amount) AS priced, sum(amount) AS total, avg(amount) AS mean, sum(score) AS score,
		var_samp(score) AS variance, stddev_pop(amount) AS deviation FROM events GROUP BY kind`,
	"filter_and_having": `SELECT person, sum(amount) FILTER (kind = 'buy') / count(*) AS per_event FROM events GROUP BY person HAVING sum(amount) > 70`,
	"grand_total":       "SELECT count(*) AS n, sum(amount) AS total, avg(score) AS score, max(amount) AS most FROM events",
	"by_segment":        "SELECT segment, sum(amount) AS total FROM events JOIN people ON people.id = person GROUP BY segment",
	"extremes": `SELECT kind, min(amount) AS least, max(amount) AS most, arg_min(person, time) AS first, arg_max(person, time) AS last
		FROM events GROUP BY kind`,

	"distinct_counts": "SELECT kind, count(DISTINCT person) AS people, count(DISTINCT day) AS days, count(*) AS n FROM events GROUP BY kind",
	"distinct_rows":   "SELECT DISTINCT person, kind FROM events",
	"set_union":       "SELECT person FROM events UNION SELECT id FROM people",
	"set_except":      "SELECT person FROM events EXCEPT ALL SELECT id FROM people",
	"set_intersect":   "SELECT person FROM events WHERE kind = 'buy' INTERSECT SELECT id FROM people",

	"rollup":        "SELECT kind, day, sum(amount) AS total FROM events GROUP BY ROLLUP (kind, day)",
	"cube":          "SELECT kind, person, grouping(kind, person) AS level, count(*) AS n FROM events GROUP BY CUBE (kind, person)",
	"grouping_sets": "SELECT kind, day, max(amount) AS most FROM events GROUP BY GROUPING SETS ((kind), (day))",

	"latest_per_key": "SELECT * FROM events QUALIFY row_number() OVER (PARTITION BY person ORDER BY time DESC) = 1",
	"latest_joined": `SELECT segment, count(*) AS n, sum(amount) AS total
		FROM (SELECT DISTINCT ON (person) person, amount FROM events ORDER BY person, time DESC) JOIN people ON people.id = person GROUP BY segment`,
	"lag_aggregated": `SELECT kind, sum(amount - before) AS rise
		FROM (SELECT *, lag(amount) OVER (PARTITION BY person ORDER BY time) AS before FROM events) GROUP BY kind`,
	"float_sum_joined": "SELECT id, segment, score FROM people JOIN (SELECT person, sum(score) AS score FROM events GROUP BY person) ON id = person",

	"share_of_total": "SELECT day, sum(amount) / sum(sum(amount)) OVER () AS share FROM events GROUP BY day",
	"running_total":  "SELECT day, sum(sum(amount)) OVER (ORDER BY day) AS so_far FROM events GROUP BY day",
	"running_by_key": "SELECT id, sum(amount) OVER (PARTITION BY person ORDER BY time) AS so_far FROM events",
	"top_groups":     "SELECT person, sum(amount) AS total FROM events GROUP BY person ORDER BY total DESC, person LIMIT 5",
	"top_per_group":  "SELECT kind, person, sum(amount) AS total FROM events GROUP BY kind, person QUALIFY rank() OVER (PARTITION BY kind ORDER BY total DESC) <= 3",
	"top_rows":       "SELECT id, amount FROM events ORDER BY amount DESC, id LIMIT 10",
	"second_page":    "SELECT id, amount FROM events ORDER BY amount DESC, id LIMIT 10 OFFSET 10",
	"pivoted":        "PIVOT events ON kind IN ('view', 'cart', 'buy') USING sum(amount) GROUP BY day",
	"pivoted_groups": "PIVOT (SELECT day, kind, count(*) AS n FROM events GROUP BY ALL) ON kind IN ('view', 'buy') USING max(n)",

	"above_average":   "SELECT id, amount FROM events WHERE amount > (SELECT avg(amount) FROM events)",
	"scalar_stands":   "SELECT id, day - (SELECT min(joined) FROM people) AS age FROM events",
	"not_in":          "SELECT id FROM events WHERE person NOT IN (SELECT id FROM people WHERE segment = 'staff')",
	"no_later_buy":    "SELECT id FROM events e WHERE NOT EXISTS (SELECT 1 FROM events b WHERE b.person = e.person AND b.kind = 'buy' AND b.time > e.time)",
	"as_of":           "SELECT id, amount * rate AS worth FROM events e ASOF LEFT JOIN rates r ON e.kind = r.kind AND e.day >= r.since",
	"lateral_join":    "SELECT p.id, l.amount FROM people p, LATERAL (SELECT amount FROM events WHERE person = p.id ORDER BY time DESC LIMIT 2) l",
	"unpivoted":       "UNPIVOT (SELECT id, amount::DOUBLE AS amount, score FROM events) ON amount, score INTO NAME measure VALUE value",
	"union_by_name":   "SELECT id, day, kind FROM events UNION ALL BY NAME SELECT segment, joined AS day, id FROM people",
	"last_30_days":    "SELECT id, day FROM events WHERE day >= current_date - 30",
	"last_30_by_kind": "SELECT kind, sum(amount) AS total, count(DISTINCT person) AS people FROM events WHERE day >= current_date - 30 GROUP BY kind",
	"last_week":       "SELECT count(*) AS n FROM events WHERE time > now() - INTERVAL 7 DAY",
	"date_spine": `SELECT spine.day, count(id) AS n, coalesce(sum(amount), 0) AS total
		FROM (SELECT range::DATE AS day FROM range(DATE '2024-01-20', DATE '2024-03-20', INTERVAL 1 DAY)) spine
		LEFT JOIN events ON events.day = spine.day GROUP BY spine.day`,
	"five_inputs": `SELECT e.id, p.segment, r.rate, n.kind AS next_kind, q.segment AS next_segment FROM events e
		JOIN people p ON p.id = e.person JOIN rates r ON r.kind = e.kind JOIN events n ON n.id = e.id + 1 JOIN people q ON q.id = n.person`,

	"funnel": `WITH firsts AS (
			SELECT person, min(time) FILTER (kind = 'view') AS viewed, min(time) FILTER (kind = 'cart') AS carted, min(time) FILTER (kind = 'buy') AS bought
			FROM events GROUP BY person)
		SELECT count(viewed) AS viewed, count(*) FILTER (carted > viewed) AS carted, count(*) FILTER (carted > viewed AND bought > carted) AS bought FROM firsts`,
	"sessions": `WITH gaps AS (
			SELECT *, coalesce(time - lag(time) OVER (PARTITION BY person ORDER BY time) > INTERVAL 3 DAY, TRUE) AS starts FROM events),
		numbered AS (SELECT *, sum(starts::INTEGER) OVER (PARTITION BY person ORDER BY time) AS session FROM gaps)
		SELECT person, session, min(time) AS began, max(time) AS ended, count(*) AS n FROM numbered GROUP BY ALL`,
	"cohorts": `WITH firsts AS (SELECT person, date_trunc('week', min(day)) AS cohort FROM events GROUP BY person)
		SELECT cohort, date_diff('week', cohort, day) AS age, count(DISTINCT person) AS people FROM events JOIN firsts USING (person) GROUP BY ALL`,
}

func TestAnalyticsQueriesAreIncremental(t *testing.T) {
	e := example{tables: shopTables, queries: shopQueries}
	for round := 1; round <= 3; round++ {
		e.changes = append(e.changes, strings.ReplaceAll(shopChange, "@", fmt.Sprint(round)))
	}
	e.run(t)
}

func TestFloatsDoNotDrift(t *testing.T) {
	example{
		tables: "CREATE TABLE readings AS SELECT range AS id, range % 2 AS sensor, range / 10 AS value FROM range(10)",
		changes: []string{
			"INSERT INTO readings VALUES (10, 0, 1e20), (11, 1, -3e19)",
			"INSERT INTO readings VALUES (12, 0, 0.7)",
			"DELETE FROM readings WHERE id IN (10, 11)",
		},
		queries: map[string]string{
			"grouped": "SELECT sensor, sum(value) AS total, avg(value) AS mean, var_pop(value) AS variance FROM readings GROUP BY sensor",
			"whole":   "SELECT sum(value) AS total, stddev_samp(value) AS deviation FROM readings",
		},
	}.run(t)
}
