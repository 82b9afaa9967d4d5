package blocks_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/check"
	"github.com/atlas/atlas/blocks/sink"
	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/pipeline"
)

func byID(name string) pipeline.Table { return pipeline.Table{Name: name, Key: []string{"id"}} }

// The example of the decision records: another tool has read table_1 up to version 2 and table_2 up to 31.
func TestBookmarksOfAnotherToolAreTakenOver(t *testing.T) {
	l := harness.Of(t,
		blocks.Transform{SQL: "SELECT * FROM table_1 UNION ALL SELECT * FROM table_2", Into: byID("merged")},
		blocks.Validate{From: "merged", Into: byID("checked"), Checks: []check.Check{check.NotNull("note")}},
		blocks.Replicate{From: "checked", To: sink.Database{Table: "checked"}})
	// Version n adds the row with id n.
	grow := func(name string, offset, from, to int) {
		for n := from; n <= to; n++ {
			l.Put(byID(name), fmt.Sprintf("SELECT %d + range AS id, 'new' AS note FROM range(%d)", offset, n+1))
		}
	}
	grow("table_1", 0, 0, 4)
	grow("table_2", 100, 0, 32)
	// What the other tool wrote differs from what Atlas would, so any row that is processed again shows.
	l.Put(byID("merged"), "SELECT range AS id, 'old' AS note FROM range(132) WHERE id <= 2 OR id >= 100")
	l.Write("pipelines/test/bookmarks/table_1", "2")
	l.Write("pipelines/test/bookmarks/table_2", "31\n")

	first := l.Run().Block("merged")
	assert.Equal(t, schedule.Counts{Inserted: 3}, first.Counts)
	assert.EqualValues(t, 3, first.RowsRead)
	assert.Equal(t, []string{"new|[3, 4, 132]|3", "old|NULL|35"},
		l.Rows("merged", "DISTINCT note", "CASE WHEN note = 'new' THEN list_sort(list(id) OVER (PARTITION BY note)) END", "count(*) OVER (PARTITION BY note)"))
	assert.Equal(t, map[string]string{"table_1": "4", "table_2": "32", "merged": "1", "checked": "0"}, l.Bookmarks(harness.Name))

	grow("table_1", 0, 5, 6)
	second := l.Run()
	for _, block := range []string{"merged", "checked", "database:checked"} {
		assert.EqualValues(t, 2, second.Block(block).RowsRead, block)
		assert.Equal(t, schedule.Counts{Inserted: 2}, second.Block(block).Counts, block)
	}
	assert.Equal(t, "6", l.Bookmarks(harness.Name)["table_1"])
}

const (
	salesBefore = `SELECT * FROM (VALUES (1, 'a', 10, 1.5), (2, 'a', 20, 2.5), (3, 'b', 30, 0.5), (4, NULL, 5, 1.0), (6, '', 1, 1.0)) t(id, shop, n, price)`
	salesAfter  = `SELECT * FROM (VALUES (1, 'b', 10, 1.5), (2, 'a', 21, 2.5), (3, 'b', 30, 0.5), (5, 'c', 7, 4.0), (6, '', 1, 1.0)) t(id, shop, n, price)`
)

// Each query is run before and after one change, and must then equal a batch run.
func TestSQLShapes(t *testing.T) {
	cases := []struct {
		sql, strategy, reason string
		from, partitionBy     []string
	}{
		{sql: "SELECT id, n FROM shop.sales; -- the end", strategy: "rows"},
		{sql: `FROM "Shop"."Sales" SELECT shop.sales.id, 1e3 * n AS big, 'it''s _atlas_leaf0_' AS "a ""b""" ORDER BY id`, strategy: "rows"},
		{sql: "SELECT id, n * 2 AS twice, twice + 1 AS more FROM shop.sales WHERE twice > 10", strategy: "rows"},
		{sql: "SELECT COLUMNS('id|n'), [x + n FOR x IN [1, 2]] AS list, {'p': price} AS s, MAP {id: shop} AS m FROM shop.sales", strategy: "rows"},
		{sql: "SELECT id, age(DATE '2020-01-01', DATE '2019-01-01')::VARCHAR AS span FROM shop.sales", strategy: "rows"},
		{sql: "WITH sales(a, b) AS (SELECT id, n FROM shop.sales) SELECT x.a, y.b FROM sales x, sales y(c) WHERE x.a = y.c", strategy: "join"},
		{sql: "SELECT s.id, v.label FROM shop.sales s JOIN (VALUES ('a', 'first'), ('b', 'second')) v(shop, label) USING (shop)", strategy: "join"},
		{sql: "SELECT * FROM shop.sales NATURAL LEFT JOIN (SELECT id + 1 AS id, n AS previous FROM shop.sales)", strategy: "keys"},
		{sql: "SELECT a.id, b.id AS other FROM (VALUES (7, 30), (8, 21)) a(id, n) FULL JOIN shop.sales b ON coalesce(a.n, 0) = coalesce(b.n, 0)", strategy: "keys"},
		{sql: "SELECT upper(shop) AS name, sum(n) AS total FROM shop.sales WHERE name <> 'Z' GROUP BY name", strategy: "totals"},
		{sql: "SELECT length(shop) AS shop, sum(n) AS total FROM shop.sales GROUP BY shop", strategy: "totals"},
		{sql: "SELECT shop, avg(price::DOUBLE) AS mean, arg_max(id, n) AS best FROM shop.sales GROUP BY 1", strategy: "totals"},
		{sql: "SELECT id, shop, lag(n) OVER w AS previous FROM shop.sales WINDOW w AS (PARTITION BY shop ORDER BY id)", strategy: "keys"},
		{sql: "SELECT shop, geomean(n)::INTEGER AS mean FROM shop.sales GROUP BY shop", strategy: "totals"},
		{sql: "SELECT id, (SELECT count(*) FROM shop.sales y WHERE y.n = x.id) AS c FROM (VALUES (7), (10)) x(id) WHERE c > 0", strategy: "keys"},
		{sql: "SELECT n, count(*) AS c FROM (SELECT unnest({'n': id % 2}) AS u, * FROM shop.sales) GROUP BY n", strategy: "totals"},
		{sql: "SELECT shop, count(*) AS c FROM (SELECT * FROM shop.sales a JOIN shop.sales b ON a.shop = b.shop) GROUP BY shop", strategy: "totals"},
		{
			sql:      "SELECT id FROM shop.sales WHERE NOT EXISTS (SELECT 1 FROM (SELECT 1 AS id) sales WHERE sales.id = shop.sales.id)",
			strategy: "join",
		},
		{sql: "SELECT shop, first(n) AS most FROM (SELECT DISTINCT shop, n FROM shop.sales ORDER BY n DESC) GROUP BY shop", strategy: "keys"},
		{
			sql:      "WITH o AS (FROM shop.sales ORDER BY n DESC) SELECT shop, len((SELECT list(n) FROM o WHERE o.shop = x.shop)) AS c FROM shop.sales x",
			strategy: "reconcile", reason: "ORDER BY",
		},
		{sql: "SELECT id, st.n FROM (SELECT *, {'n': -n} AS st FROM shop.sales) ORDER BY n LIMIT 4", strategy: "top"},
		{
			sql:      "SELECT v FROM (VALUES (1)) x(v) WHERE EXISTS (SELECT w.id + 2 AS v FROM shop.sales w WHERE w.n = v)",
			strategy: "top",
		},
		{
			sql:      "SELECT id, DATE '2024-01-31' + span AS day FROM (SELECT id, if(n = 20, INTERVAL 1 MONTH, INTERVAL 30 DAY) AS span FROM shop.sales)",
			strategy: "rows",
		},
		{sql: "SELECT geomean(n)::INTEGER AS mean FROM shop.sales", strategy: "totals"},
		{sql: "SELECT (SELECT sum(s.n)) AS total FROM shop.sales s", strategy: "totals"},
		{sql: "SELECT shop, list(id) AS ids FROM (FROM shop.sales ORDER BY id) GROUP BY shop", strategy: "keys"},
		{sql: "SELECT id FROM shop.sales WHERE n > (SELECT avg(n) FROM shop.sales)", strategy: "totals"},
		{sql: "SELECT a.id, b.id AS other FROM shop.sales a LEFT JOIN shop.sales b ON a.n < b.n", strategy: "reconcile", reason: "without an equality"},
		{sql: "SELECT a.id, b.id AS other FROM shop.sales a LEFT JOIN shop.sales b ON a.id + b.n.sign() = b.id", strategy: "reconcile", reason: "without an equality"},
		{sql: "SELECT a.id, b.id AS other FROM shop.sales a ASOF JOIN shop.sales b ON a.n > b.n", strategy: "reconcile", reason: "without an equality"},
		{sql: "SELECT a.id, b.m FROM shop.sales a, LATERAL (SELECT max(n) AS m FROM shop.sales WHERE shop = a.shop) b", strategy: "keys"},
		{sql: "SELECT id FROM shop.sales ORDER BY n LIMIT 2 OFFSET 1", strategy: "top"},
		{sql: "SELECT id FROM shop.sales UNION ALL BY NAME SELECT n FROM shop.sales", strategy: "rows"},
		{sql: "SELECT count(*) AS n FROM shop.sales GROUP BY shop COLLATE nocase", strategy: "reconcile", reason: "collation"},
		{sql: "WITH RECURSIVE r AS (SELECT id FROM shop.sales UNION ALL SELECT id - 2 FROM r WHERE id > 2) FROM r", strategy: "reconcile", reason: "recursive"},
		{sql: "PIVOT (FROM shop.sales WHERE shop > '') ON shop USING sum(n) GROUP BY id", from: []string{"shop.sales"}, strategy: "reconcile", reason: "PIVOT"},
		{sql: "SELECT shop, sum(price::DOUBLE) AS total FROM shop.sales GROUP BY shop", partitionBy: []string{"shop"}, strategy: "totals"},
		{sql: "SELECT id FROM shop.sales WHERE current_date > DATE '2000-01-01'", strategy: "join"},
	}
	var all []pipeline.Block
	name := func(i int) string { return fmt.Sprintf("out.q%d", i) }
	for i, c := range cases {
		all = append(all, blocks.Transform{SQL: c.sql, From: c.from, Into: pipeline.Table{Name: name(i), PartitionBy: c.partitionBy}})
	}
	l := harness.Of(t, all...)
	l.Put(byID("shop.sales"), salesBefore)
	l.Run()
	l.Put(byID("shop.sales"), salesAfter)
	outcome := l.Run()
	fresh := l.Twin()
	fresh.Put(byID("shop.sales"), salesAfter)
	fresh.Batch()
	for i, c := range cases {
		result := outcome.Block(name(i))
		assert.Equal(t, c.strategy, result.Strategy, "%s: %s", c.sql, result.Reason)
		assert.Contains(t, result.Reason, c.reason, c.sql)
		assert.Equal(t, fresh.Rows(name(i)), l.Rows(name(i)), c.sql)
	}
}

func TestAQueryOfChanceOrAFileReconcilesOnEveryRun(t *testing.T) {
	file := filepath.Join(t.TempDir(), "rate.csv")
	require.NoError(t, os.WriteFile(file, []byte("rate\n2\n"), 0o666))
	l := harness.Of(t,
		blocks.Transform{SQL: "SELECT id, random() AS r FROM shop.sales", Into: byID("out.random")},
		blocks.Transform{SQL: "SELECT id FROM shop.sales WHERE age(DATE '2000-01-01') > INTERVAL 1 DAY", Into: byID("out.clock")},
		blocks.Transform{SQL: fmt.Sprintf("SELECT sum(n * rate) AS total FROM shop.sales, read_csv('%s')", file), Into: pipeline.Table{Name: "out.file"}})
	l.Put(byID("shop.sales"), salesBefore)
	l.Run()
	require.NoError(t, os.WriteFile(file, []byte("rate\n3\n"), 0o666))
	outcome := l.Run()
	assert.Equal(t, schedule.Counts{Updated: 5}, outcome.Block("out.random").Counts)
	assert.Equal(t, "reconcile", outcome.Block("out.clock").Strategy)
	assert.False(t, outcome.Block("out.clock").Outputs[0].Committed)
	assert.Equal(t, []string{"198"}, l.Rows("out.file"))
}

// Old and new rows are combined while a change is derived. An error that only such a pair causes is not the user's.
func TestAnErrorInACombinationThatNeverExistedReconciles(t *testing.T) {
	l := harness.Of(t, blocks.Transform{SQL: "SELECT a.id, (a.text || b.text)::INTEGER AS n FROM a JOIN b USING (id) WHERE n <> 0", Into: byID("joined")})
	l.Put(byID("a"), "SELECT 1 AS id, '' AS text")
	l.Put(byID("b"), "SELECT 1 AS id, '-1' AS text")
	l.Run()
	l.Put(byID("a"), "SELECT 1 AS id, '2' AS text")
	l.Put(byID("b"), "SELECT 1 AS id, '3' AS text")
	assert.Equal(t, "reconcile", l.Run().Block("joined").Strategy)
	assert.Equal(t, []string{"1|23"}, l.Rows("joined"))
}

func TestAffectedKeysPruneFiles(t *testing.T) {
	l := harness.Of(t,
		blocks.Transform{SQL: "SELECT shop, list_sum(list(n)) AS total FROM sales GROUP BY shop", Into: pipeline.Table{Name: "totals", Key: []string{"shop"}}},
		blocks.Transform{SQL: "SELECT s.id, s.n, notes.note FROM notes JOIN (FROM sales WHERE n > 0) s USING (id)", Into: byID("noted")})
	// Ten files of 100 rows, in which shop follows id.
	for file := 1; file <= 10; file++ {
		l.Put(byID("sales"), fmt.Sprintf("SELECT range AS id, range // 10 AS shop, 1 AS n FROM range(%d)", 100*file))
	}
	l.Put(byID("notes"), "SELECT 5::BIGINT AS id, 'x' AS note")
	l.Run()

	l.Put(byID("notes"), "FROM this UNION ALL SELECT 777, 'y'")
	assert.EqualValues(t, 1+100, l.Run().Block("noted").RowsRead)
	assert.Equal(t, []string{"5|1|x", "777|1|y"}, l.Rows("noted"))

	l.Put(byID("sales"), "SELECT id, shop, CASE WHEN id = 250 THEN 9 ELSE n END AS n FROM this")
	result := l.Run().Block("totals")
	assert.EqualValues(t, 2+100, result.RowsRead)
	assert.EqualValues(t, 1, result.Keys)
	assert.Contains(t, l.Rows("totals"), "25|18")
}

func TestAddingAKeyThatExistsIsRefusedInBothModes(t *testing.T) {
	l := harness.Of(t, blocks.Transform{SQL: "SELECT shop, n FROM sales", Into: pipeline.Table{Name: "shops", Key: []string{"shop"}}})
	l.Put(byID("sales"), "SELECT * FROM (VALUES (1, 'a', 1), (2, NULL, 2)) t(id, shop, n)")
	l.Run()
	l.Put(byID("sales"), "FROM this UNION ALL SELECT 3, NULL, 3")
	for _, batch := range []bool{false, true} {
		_, err := l.Try(schedule.Options{Batch: batch})
		assert.Equal(t, fault.Rejected, fault.Of(err))
		assert.ErrorContains(t, err, "duplicate key: more than one row has (shop=NULL)")
	}
	assert.Equal(t, []string{"NULL|2", "a|1"}, l.Rows("shops"))
}

func TestTypesThatDeltaLacks(t *testing.T) {
	l := harness.Of(t,
		blocks.Transform{Into: pipeline.Table{Name: "typed"}, SQL: `SELECT sum(big) AS total, 255::UTINYINT AS u8, 18446744073709551615::UBIGINT AS u64,
			'0b5c1a3e-7d1f-4c58-9a77-2f0e8f6b1c11'::UUID AS id, st_setcrs('POINT(8 47)'::GEOMETRY, 'EPSG:4326') AS place,
			TIMESTAMPTZ '2024-03-31 01:30:00+00'::VARCHAR AS utc, NULL AS nothing
			FROM (VALUES (9223372036854775807), (9223372036854775807)) t(big)`},
		blocks.Transform{SQL: "SELECT place, st_astext(place) AS text FROM typed", Into: pipeline.Table{Name: "places"}})
	l.Run()
	assert.Equal(t, `"total" decimal(38,0), "u8" short, "u64" decimal(20,0), "id" string, "place" geometry(4326), "utc" string, "nothing" string`,
		l.Snapshot("typed").Schema.String())
	assert.Equal(t, []string{"18446744073709551614|255|18446744073709551615|0b5c1a3e-7d1f-4c58-9a77-2f0e8f6b1c11|2024-03-31 01:30:00+00"},
		l.Rows("typed", "total", "u8", "u64", "id", "utc"))
	assert.Equal(t, `"place" geometry(4326), "text" string`, l.Snapshot("places").Schema.String())
	assert.Equal(t, []string{"POINT (8 47)"}, l.Rows("places", "text"))

	for sql, message := range map[string]string{
		"SELECT INTERVAL 1 DAY AS span":                                "INTERVAL",
		"SELECT 170141183460469231731687303715884105727::HUGEINT AS n": "DECIMAL(38,0)",
		"SELECT 1 AS a, 2 AS A":                                        `two columns are named "A"`,
		"SELECT 1 AS _change_type":                                     "reserved",
		"SELECT missing FROM typed":                                    "missing",
	} {
		l.Use(blocks.Transform{SQL: sql, Into: pipeline.Table{Name: "refused"}})
		_, err := l.Try(schedule.Options{})
		assert.ErrorContains(t, err, message)
	}
	assert.Nil(t, l.Snapshot("refused"))
}

func TestMistakesAreReportedBeforeAnythingRuns(t *testing.T) {
	sql := func(text, into string) pipeline.Block {
		return blocks.Transform{SQL: text, Into: pipeline.Table{Name: into}}
	}
	good := sql("SELECT 1 AS n", "good")
	for message, mistaken := range map[string][]pipeline.Block{
		"form a cycle: a reads b reads a": {sql("FROM b", "a"), sql("FROM a", "b")},
		"unknown table bronze.typo":       {sql("FROM bronze.typo", "a")},
		"two blocks write good":           {good},
		"not a table name":                {sql("SELECT 1", "../up")},
		"one inside the other":            {sql("SELECT 1", "good.inner")},
		"on line 2":                       {sql("SELECT 1\nFROM FROM", "a")},
		"must be one SELECT":              {sql("SELECT 1; SELECT 2", "a")},
		"must be a SELECT":                {sql("DROP TABLE good", "a")},
		"list them in From":               {sql("PIVOT good ON n", "a")},
		"block 2 is not one of":           {nil},
	} {
		l := harness.Of(t, append([]pipeline.Block{good}, mistaken...)...)
		_, err := l.Try(schedule.Options{})
		assert.ErrorContains(t, err, message)
		assert.Equal(t, fault.Usage, fault.Of(err), message)
		assert.Empty(t, l.Files(""), message)
	}

	l := harness.New(t,
		pipeline.Pipeline{Name: "first", Blocks: []pipeline.Block{good}},
		pipeline.Pipeline{Name: "second", Blocks: []pipeline.Block{sql("FROM good, typo", "a")}})
	_, err := l.Try(schedule.Options{})
	assert.ErrorContains(t, err, "unknown table typo")
	assert.Empty(t, l.Files(""))
}

func TestAChangedDefinitionOrInputColumnReconciles(t *testing.T) {
	l := harness.Of(t, blocks.Transform{SQL: "SELECT id, to_json(s) AS whole FROM sales s", Into: byID("out")})
	l.Put(byID("sales"), "SELECT range AS id FROM range(2)")
	l.Run()
	l.Put(byID("sales"), "SELECT id, NULL::INTEGER AS extra FROM this")
	assert.Equal(t, "the columns of sales changed", l.Run().Block("out").Reason)
	assert.Equal(t, []string{`0|{"id":0,"extra":null}`, `1|{"id":1,"extra":null}`}, l.Rows("out"))

	l.Use(blocks.Transform{SQL: "SELECT id, id > 0 AS whole FROM sales", Into: byID("out")})
	result := l.Run().Block("out")
	assert.Equal(t, "the block's definition changed", result.Reason)
	assert.Contains(t, strings.Join(result.Notes, ""), `the column "whole" changed from string to boolean`)
	assert.Equal(t, []string{"0|false", "1|true"}, l.Rows("out"))
}
