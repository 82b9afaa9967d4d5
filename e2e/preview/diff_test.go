package preview

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/check"
	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run/preview"
	"github.com/atlas/atlas/internal/run/preview/diff"
	"github.com/atlas/atlas/internal/store/storetest"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/pipeline"
)

var sampled = preview.DiffOptions{Samples: 5}

func TestNothingIsWrittenToTheLakeOrASink(t *testing.T) {
	t.Parallel()
	for name, uri := range map[string]string{"local": filepath.Join(t.TempDir(), "lake"), "GCS": storetest.GCS(t)} {
		t.Run(name, func(t *testing.T) {
			s := newShop()
			outside := uri + "-outside"
			s.totals.Into.URI = outside
			l := s.built(t, uri)
			before, loads := l.Files(""), s.loads.n
			s.double()
			s.use(l)
			l.Open = refusingWrites(t, uri, outside)

			result := mustDiff(t, l, sampled)
			require.Len(t, result.Tables, 1)
			require.Equal(t, 3, result.Untouched)
			require.Equal(t, []diff.Update{
				{Before: []*string{new("acme"), new("5")}, After: []*string{new("acme"), new("10")}, Changed: []string{"items"}},
				{Before: []*string{new("globex"), new("1")}, After: []*string{new("globex"), new("2")}, Changed: []string{"items"}},
			}, result.Tables[0].Samples.Updated)
			require.Equal(t, "0 inserted, 2 updated, 0 deleted", result.Replicas[0].Receives())

			rows, err := query(t, l, "SELECT sum(items) FROM gold.totals")
			require.NoError(t, err)
			require.Equal(t, []string{"6"}, rows)

			branch := l.Twin()
			branch.URI, branch.Open = uri+"-branch", l.Open
			l.Deliver("orders.csv", orders+"5,hooli,7\n")
			require.Equal(t, "skipped", branch.Must(schedule.Options{Base: uri}).Block("custom:app").Strategy)
			require.Equal(t, []string{"acme|10", "globex|2", "hooli|14"}, branch.Rows("gold.totals"))

			require.Equal(t, []string{"acme|5", "globex|1"}, l.Rows("gold.totals"))
			require.Equal(t, before, l.Files(""))
			require.Equal(t, loads, s.loads.n)
		})
	}
}

func TestUneditedCodeComputesNothing(t *testing.T) {
	t.Parallel()
	s := newShop()
	l := harness.New(t)
	s.use(l, blocks.Transform{SQL: "SELECT random() AS r, now() AS at FROM gold.totals", Into: keyed("volatile")},
		blocks.Transform{SQL: "SELECT customer, now() AS at FROM gold.totals", Into: keyed("dated", "customer")}, blocks.History{From: "gold.totals", Into: keyed("past")})
	l.Deliver("orders.csv", orders)
	l.Run()
	l.Deliver("orders.csv", orders+"5,hooli,7\n")
	result := mustDiff(t, l, sampled)
	require.Empty(t, result.Tables)
	require.NoError(t, result.ErrIfDifferent())

	// An edit that changes no row goes no further, and a reader sees the time of its last run.
	s.totals.SQL += " -- a comment"
	l.Pipelines[0].Blocks[5] = s.totals
	result = mustDiff(t, l, sampled)
	require.Len(t, result.Tables, 1)
	require.NoError(t, result.ErrIfDifferent())
	s.double()
	l.Pipelines[0].Blocks[5] = s.totals
	result = mustDiff(t, l, sampled)
	require.Equal(t, diff.Unchanged, find(result, "dated").Status)
	require.Equal(t, schedule.Counts{Inserted: 2, Updated: 2}, find(result, "past").Counts)
	require.Equal(t, fault.Rejected, fault.Of(result.ErrIfDifferent()))
	require.Len(t, mustDiff(t, l, preview.DiffOptions{Select: []string{"gold.totals"}}).Tables, 1)
}

func TestAnEditedIngestReadsTheDeliveryOfItsTable(t *testing.T) {
	t.Parallel()
	s := newShop()
	l := s.built(t)
	time.Sleep(10 * time.Millisecond)
	l.Deliver("orders2.csv", "id,customer,n\n9,hooli,1\n")
	s.ingest.From = source.CSV{Path: "orders*.csv", NullTexts: []string{"globex"}}
	s.use(l)
	result, err := tryDiff(t, l, sampled)
	require.NoError(t, err)
	require.ErrorContains(t, result.Err(), "--source")
	require.Equal(t, diff.Skipped, find(result, "gold.totals").Status)

	result = mustDiff(t, l, preview.DiffOptions{Source: l.Source})
	require.Equal(t, schedule.Counts{Updated: 1}, find(result, "bronze.orders").Counts)
	require.Equal(t, []string{"left out: 1 file that came after the last run"}, find(result, "bronze.orders").Notes)
	require.Equal(t, schedule.Counts{Inserted: 1, Deleted: 1}, find(result, "gold.totals").Counts)

	l.Deliver("orders.csv", orders+"5,hooli,7\n")
	require.Contains(t, fmt.Sprint(find(mustDiff(t, l, preview.DiffOptions{Source: l.Source}), "bronze.orders").Notes), "may include new data")
}

func changes(r diff.Result) []string {
	return sqltext.Map(r.Checks, func(c diff.Check) string {
		before, after := c.Figures()
		return fmt.Sprintf("%s %s: %s, %s", c.Check, c.Change(), before, after)
	})
}

func TestChecksThatStartOrStopFailing(t *testing.T) {
	t.Parallel()
	s := newShop()
	s.validate.Checks = append(s.validate.Checks, check.SQL("small", "n < 3").Warn())
	l := s.built(t)
	readers := []pipeline.Block{
		blocks.Validate{From: "gold.totals", Into: keyed("checked", "customer"), Checks: []check.Check{check.SQL("few", "items < 6").Fail(), check.SQL("many", "items > 1").Warn()}},
		blocks.Sidecar{From: "gold.totals", Checks: []check.Check{check.SQL("odd", "items % 2 = 1")}},
	}
	s.use(l, readers...)
	l.Run()

	edited := *s
	edited.double()
	edited.use(l, readers...)
	result := mustDiff(t, l, sampled)
	require.Equal(t, []string{"few starts failing: passed, 1 row, over its limit", "many stops failing: 1 row, passed", "odd starts failing: passed, 2 rows, over its limit"}, changes(result))
	require.Contains(t, find(result, "checked").Refusals[0], `1 of 2 rows fail the check "few"`)
	require.Contains(t, result.Headline(), "a run would be refused")

	edited = *s
	edited.validate.Checks = []check.Check{check.SQL("small", "n < 2").Warn(), check.SQL("named", "customer <> 'acme'")}
	edited.use(l)
	result = mustDiff(t, l, sampled)
	require.Equal(t, []string{"named starts failing: passed, 2 rows", "positive is removed: 1 row, -", "small fails more often: 1 row, 2 rows"}, changes(result))
	require.Contains(t, find(result, "silver.orders").Refusals[0], "--allow-shrink silver.orders")
	require.Equal(t, diff.Abandoned, find(result, "checked").Status)

	// After a run that checked only changes, the quarantine alone has counts.
	s.use(l)
	l.Deliver("orders.csv", orders+"5,hooli,-1\n")
	l.Run()
	edited.use(l)
	require.Equal(t, []string{"named starts failing: passed, 2 rows", "positive is removed: 2 rows, -", "small fails: not known, 2 rows"}, changes(mustDiff(t, l, sampled)))
}

func TestSchemaChangesAndRounding(t *testing.T) {
	t.Parallel()
	into := keyed("t", "id")
	l := harness.Of(t, blocks.Transform{SQL: "SELECT range AS id, range AS n, 'x' AS gone, CAST(0.3 AS DOUBLE) AS f, [range] AS list FROM range(3)", Into: into})
	l.Run()
	into.Description, into.ColumnDescriptions = "Things.", map[string]string{"n": "A number."}
	l.Use(blocks.Transform{Into: into, SQL: `SELECT range AS id, CAST(0.1 AS DOUBLE) + 0.2 AS f, CAST(least(range, 1) AS DECIMAL(9, 2)) AS "N", [range] AS list FROM range(3)`})
	got := find(mustDiff(t, l, sampled), "t")
	require.Equal(t, []diff.Column{{Name: "N", Rows: 1}, {Name: "gone", Rows: 3}}, got.Columns)
	require.Equal(t, []string{
		"column N: name changes from n to N", "column N: type changes from long to decimal(9,2)", "column N: description changes from none to A number.",
		"column gone removed (string)", "the table's order of columns changes from id, n, f, list to id, f, N, list", "the table's description changes from none to Things.",
	}, sqltext.Map(got.Schema, diff.SchemaChange.String))

	for _, key := range [][]string{{"id"}, nil} {
		l := harness.Of(t, blocks.Transform{SQL: "SELECT 1 AS id, CAST(0.3 AS DOUBLE) AS f", Into: keyed("t", key...)})
		l.Run()
		l.Use(blocks.Transform{SQL: "SELECT 1 AS id, CAST(0.1 AS DOUBLE) + 0.2 AS f", Into: keyed("t", key...)})
		got := find(mustDiff(t, l, sampled), "t")
		require.Equal(t, diff.Unchanged, got.Status)
		require.EqualValues(t, 1, got.Rounded)
	}
}

func TestABlockThatStopsBeingIncremental(t *testing.T) {
	t.Parallel()
	s := newShop()
	l := s.built(t)
	s.totals.SQL = "SELECT customer, count(*) AS items FROM silver.orders WHERE random() < 2 GROUP BY customer"
	s.use(l)
	require.Contains(t, find(mustDiff(t, l, sampled), "gold.totals").NotIncremental, "random()")
	l.Run()
	l.Run()
	s.totals.SQL += " HAVING count(*) > 1"
	s.use(l)
	require.Empty(t, find(mustDiff(t, l, sampled), "gold.totals").NotIncremental, "it was not before either")
}

func TestWithoutSamplesNoValueIsShown(t *testing.T) {
	t.Parallel()
	s := newShop()
	l := s.built(t)
	s.double()
	s.use(l, blocks.Transform{SQL: "SELECT customer FROM silver.orders", Into: keyed("twice", "customer")},
		blocks.Transform{SQL: "SELECT CAST(customer AS INTEGER) AS n FROM silver.orders", Into: keyed("cast")})
	for samples, shown := range map[int]bool{0: false, 1: true} {
		result, err := tryDiff(t, l, preview.DiffOptions{Samples: samples})
		require.NoError(t, err)
		require.Equal(t, "1 table would change, and 2 tables could not be computed", result.Headline())
		text, err := json.Marshal(result)
		require.NoError(t, err)
		if shown {
			require.Contains(t, string(text), "acme")
		} else {
			require.NotContains(t, string(text)+result.Err().Error(), "acme")
		}
	}
}

func TestSlicesOfOneTable(t *testing.T) {
	t.Parallel()
	slice := func(name, v string) pipeline.Pipeline {
		into := pipeline.Table{Name: "all", Key: []string{"src", "id"}, PartitionBy: []string{"src"}, Slice: pipeline.Slice{Column: "src", Values: []string{name}}}
		return pipeline.Pipeline{Name: name, Blocks: []pipeline.Block{blocks.Transform{SQL: fmt.Sprintf("SELECT '%s' AS src, range AS id, %s AS v FROM range(3)", name, v), Into: into}}}
	}
	sum := pipeline.Pipeline{Name: "sum", Blocks: []pipeline.Block{blocks.Transform{SQL: `SELECT src, sum(v) AS v FROM "all" GROUP BY src`, Into: keyed("sums", "src")}}}
	l := harness.New(t, slice("a", "range"), slice("b", "range"), slice("c", "range"), sum)
	l.Run()
	l.Pipelines = []pipeline.Pipeline{slice("a", "2 * range"), slice("b", "range"), slice("c", "range % 2"), sum}
	result := mustDiff(t, l, sampled)
	require.Equal(t, schedule.Counts{Updated: 3}, find(result, "all").Counts)
	require.Equal(t, schedule.Counts{Updated: 2}, find(result, "sums").Counts)
	require.Equal(t, schedule.Counts{Updated: 1}, find(mustDiff(t, l, sampled, "c"), "all").Counts)
}

func TestAKeptDiffIsABranch(t *testing.T) {
	t.Parallel()
	s := newShop()
	l := s.built(t)
	s.double()
	s.use(l)
	kept := l.Twin()
	mustDiff(t, l, preview.DiffOptions{Keep: kept.URI})
	rows, err := query(t, kept, "SELECT customer, was.items, totals.items FROM gold.totals was AT (VERSION => 0) JOIN gold.totals USING (customer)")
	require.NoError(t, err)
	require.Equal(t, []string{"acme|5|10", "globex|1|2"}, rows)
	require.Empty(t, mustDiff(t, kept, sampled).Tables)
	require.Equal(t, "unchanged", kept.Run().Block("gold.totals").Strategy)

	_, err = tryDiff(t, l, preview.DiffOptions{Keep: kept.URI})
	require.ErrorContains(t, err, "is in use")
	_, err = tryDiff(t, l.Twin(), sampled)
	require.ErrorContains(t, err, "there is no lake at")
}

func transform(name, query string) blocks.Transform {
	return blocks.Transform{SQL: query, Into: keyed(name, "id")}
}

func TestAReaderThatIsBehindAChangeOfCode(t *testing.T) {
	t.Parallel()
	a, b := transform("a", "SELECT 1 AS id, 2 AS v"), transform("b", "FROM a")
	l := harness.Of(t, a, b)
	l.Run()
	a.SQL += ", 3 AS w"
	l.Use(a, b)
	l.Must(schedule.Options{Select: []string{"a"}})
	require.Empty(t, mustDiff(t, l, sampled).Tables)
	l.Use(a, transform("b", "SELECT id, w AS v FROM a"))
	got := find(mustDiff(t, l, sampled), "b")
	require.Equal(t, schedule.Counts{Updated: 1}, got.Counts)
	require.Contains(t, got.Notes[0], "has yet to read a change to the code of a")
}

func TestAReaderHearsOfTheEarlierVersionThatItRead(t *testing.T) {
	t.Parallel()
	s := newShop()
	l := s.built(t)
	l.Deliver("orders.csv", orders+"5,hooli,7\n")
	l.Must(schedule.Options{Select: []string{"bronze.orders"}})
	s.ingest.From = source.CSV{Path: "orders*.csv", NullTexts: []string{"none"}}
	s.use(l)
	require.Contains(t, fmt.Sprint(find(mustDiff(t, l, preview.DiffOptions{Source: l.Source}), "silver.orders").Notes), "may include new data")

	l = harness.Of(t, transform("a", "SELECT id FROM src"), transform("b", "FROM a"))
	l.Put(keyed("src", "id"), "SELECT 1 AS id")
	l.Run()
	l.Put(keyed("src", "id"), "SELECT 2 AS id, 3 AS w")
	l.Must(schedule.Options{Select: []string{"a"}})
	l.Use(transform("a", "SELECT id, w FROM src"), transform("b", "FROM a"))
	result, err := tryDiff(t, l, sampled)
	require.NoError(t, err)
	require.ErrorContains(t, result.Err(), "table b: an input, at the version that it was built from, cannot be computed")
}

func TestEditsThatNoFingerprintOrKeyShows(t *testing.T) {
	t.Parallel()
	volatile := transform("t", "SELECT 1 AS id WHERE random() < 2")
	l := harness.New(t, pipeline.Pipeline{Name: "p", Blocks: []pipeline.Block{volatile}}, pipeline.Pipeline{Name: "q", Blocks: []pipeline.Block{transform("u", "FROM t")}})
	l.Run()
	volatile.Incremental = true
	l.Pipelines = []pipeline.Pipeline{{Name: "p", Blocks: []pipeline.Block{volatile}}}
	result, err := tryDiff(t, l, sampled)
	require.NoError(t, err)
	require.ErrorContains(t, result.Err(), "it must be incremental")
	require.Equal(t, diff.Abandoned, find(result, "u").Status)

	// The two keys become one as DOUBLE.
	l = harness.Of(t, transform("t", "SELECT 9007199254740992 + range AS id, range AS v FROM range(2)"))
	l.Run()
	l.Use(transform("t", "SELECT CAST(9007199254740992 AS DOUBLE) AS id, CAST(5 AS BIGINT) AS v"))
	require.Equal(t, schedule.Counts{Inserted: 1, Deleted: 2}, find(mustDiff(t, l, sampled), "t").Counts)
}

func TestACollationHidesNoChange(t *testing.T) {
	t.Parallel()
	l := harness.Of(t, transform("t", "SELECT id, v COLLATE NOCASE AS v, [v COLLATE NOCASE] AS list FROM src"))
	l.Put(keyed("src", "id"), "SELECT 1 AS id, 'a' AS v")
	l.Run()
	l.Put(keyed("src", "id"), "SELECT 1 AS id, 'A' AS v")
	l.Run()
	require.Equal(t, []string{"1|A|[A]"}, l.Rows("t"))
	l.Use(transform("t", "SELECT id, lower(v) COLLATE NOCASE AS v, [v] AS list FROM src"))
	require.Equal(t, schedule.Counts{Updated: 1}, find(mustDiff(t, l, sampled), "t").Counts)
	l.Run()
	require.Equal(t, []string{"1|a|[A]"}, l.Rows("t"))
}
