package quality

import (
	"context"
	"errors"
	"math"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/check"
	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/block/report"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/pipeline"
)

// notSeven is a Go check on the second column.
var notSeven = check.Func("not seven", "1", func(_ context.Context, rows arrow.Record) ([]bool, error) {
	n := rows.Column(1).(*array.Int32)
	passed := make([]bool, n.Len())
	for i := range passed {
		passed[i] = n.IsNull(i) || n.Value(i) != 7
	}
	return passed, nil
})

func TestEveryCheck(t *testing.T) {
	inBothModes(t, func(t *testing.T, o schedule.Options) {
		l := harness.Of(t, gate(
			check.SQL("sql", "n <> 1 -- a comment"), check.NotNull("the kind").Named("present"), check.Range("n", 0, 9).Named("range"),
			check.Range("n", math.Inf(-1), math.Inf(1)), check.In("the kind", "a", "it's").Named("in"),
			check.Pattern("code", "[A-Z]{2}|x").Named("pattern"), check.Unique("code", "the kind").Named("unique"),
			check.References("code", codes.Name, "code").Named("reference"), notSeven,
		))
		l.Put(codes, "SELECT unnest(['AA', 'BB', 'CC', 'AAx', NULL]) AS code")
		const columns = `) AS t(id, n, "the kind", code)`
		l.Put(raw, "SELECT * FROM (VALUES (1, 0, 'a', 'AA')"+columns)
		l.Run()
		l.Put(raw, `SELECT * FROM (VALUES (1, 0, 'a', 'AA'), (2, 9, 'it''s', NULL), (3, 2, 'it''s', NULL),
			(10, 1, 'a', NULL), (11, NULL, 'a', NULL), (12, 2, NULL, NULL), (13, 10, 'a', NULL), (14, 2, 'A', NULL), (15, 2, 'a', 'AAx'),
			(16, 2, 'a', 'BB'), (17, 3, 'a', 'BB'), (18, 2, 'a', 'ZZ'), (19, 7, 'a', NULL), (20, -1, 'b', 'CC')`+columns)
		result := l.Must(o).Block(good)
		require.NotEqual(t, step.Reconcile, result.Strategy, result.Reason)
		require.Equal(t, []string{"1", "2", "3"}, l.Rows(good, "id"))
		require.Equal(t, []string{
			"10|[sql]", "11|[sql]", "12|[present]", "13|[range]", "14|[in]", "15|[pattern]", "16|[unique]", "17|[unique]",
			"18|[reference]", "19|[not seven]", "20|[range, in]",
		}, l.Rows(held, "id", "_reasons"))
		require.Contains(t, result.Checks, schedule.Check{Name: "range", Action: "drop", Failed: 2})
	})
}

func TestValidGeometry(t *testing.T) {
	t.Parallel()
	l := harness.Of(t,
		blocks.Ingest{From: source.CSV{Path: "zones.csv"}, Into: raw, Columns: []source.Column{{Name: "Area", Type: "GEOMETRY('EPSG:4326')"}}},
		gate(check.ValidGeometry("area")))
	l.Deliver("zones.csv", `id,Area
1,"POLYGON((0 0,1 0,1 1,0 0))"
2,"POLYGON((0 0,2 2,2 0,0 2,0 0))"
3,
4,POINT(200 0)
`)
	r := reportAt(t, l, l.Run().Block(good).Report)
	require.Equal(t, []string{"1", "3"}, l.Rows(good, "id"))
	require.Equal(t, []string{"Area"}, r.Checks[0].Columns)
	require.Contains(t, *r.Checks[0].Samples[0][0], "POLYGON((0 0,2 2,2 0,0 2,0 0)) (invalid: ")
	require.Equal(t, "POINT(200 0) (invalid: (200 0) is no longitude and latitude)", *r.Checks[0].Samples[1][0])

	l.Use(gate(check.ValidGeometry("id")))
	_, err := l.Try(schedule.Options{})
	require.ErrorContains(t, err, "declare it as a geometry")
}

func TestWarnPublishesAndReports(t *testing.T) {
	inBothModes(t, func(t *testing.T, o schedule.Options) {
		l := harness.Of(t, gate(positive.Warn(), check.Range("n", -5, 5)))
		put(l, "(1, 1), (2, -1), (3, -9)")
		r := reportAt(t, l, l.Must(o).Block(good).Report)
		require.Equal(t, []string{"1|1", "2|-1"}, l.Rows(good))
		require.Equal(t, []string{"3|-9|[n is between -5 and 5]"}, l.Rows(held))
		require.Equal(t, report.Flagged, r.Outcome)
		require.Equal(t, []int64{3, 2, 1, 2}, []int64{r.Rows, r.Failing, r.Quarantined, r.Checks[0].Failed})
	})
}

func TestFailChangesNothingAndLeavesAReport(t *testing.T) {
	inBothModes(t, func(t *testing.T, o schedule.Options) {
		l := harness.Of(t, gate(positive.Fail()))
		put(l, "(1, 1)")
		l.Run()
		put(l, "(1, 1), (2, 2), (3, NULL)")
		outcome, err := l.Try(o)
		name := outcome.Block(good).Report
		requireFault(t, err, fault.Rejected, `1 of 3 rows fail the check "positive"`, "see "+name)
		require.Equal(t, []int64{0, 0}, []int64{l.Version(good), l.Version(held)})
		r := reportAt(t, l, name)
		require.Equal(t, []report.Outcome{report.Failed, report.Failed}, []report.Outcome{r.Outcome, r.Checks[0].Outcome})
		require.Equal(t, [][]*string{{new("3"), nil}}, r.Checks[0].Samples)

		put(l, "(1, 1), (2, 2), (3, 3)")
		l.Must(o)
		require.Len(t, l.Rows(good), 3)
	})
}

// A share of the changed rows would fail a run that brings one bad row, and pass many that each bring a few.
func TestToleratedShareIsOfTheWholeTable(t *testing.T) {
	inBothModes(t, func(t *testing.T, o schedule.Options) {
		l := harness.Of(t, gate(positive.FailAbove(0.29)))
		deliver := func(bad, rows string) error {
			l.Put(raw, "SELECT id, CASE WHEN id < "+bad+" THEN 0 ELSE 1 END AS n FROM range("+rows+") AS t(id)")
			_, err := l.Try(o)
			return err
		}
		require.NoError(t, deliver("28", "100"))
		require.NoError(t, deliver("29", "100"), "exactly the share")
		requireFault(t, deliver("30", "100"), fault.Rejected, "30 of 100 rows")
		requireFault(t, deliver("29", "99"), fault.Rejected, "29 of 99 rows")
		require.NoError(t, deliver("20", "99"))
		require.Len(t, l.Rows(held), 20)
	})
}

// The quarantine of a table that is taken over starts empty, and would hide the rows that failed before.
func TestToleratedShareCountsRowsFromBeforeATakeover(t *testing.T) {
	t.Parallel()
	l := harness.Of(t, gate(positive.FailAbove(0.3)))
	put(l, "(1, 1), (2, 2), (3, 3), (4, 0)")
	l.Put(pipeline.Table{Name: good, Key: raw.Key}, "SELECT id, id AS n FROM (VALUES (1), (2), (3)) AS t(id)")
	l.Write("pipelines/test/bookmarks/raw", "0")
	put(l, "(1, 1), (2, 2), (3, 3), (4, 0), (5, 0)")
	_, err := l.Try(schedule.Options{})
	requireFault(t, err, fault.Rejected, "2 of 5 rows")
}

func TestUniqueFollowsTheOtherRow(t *testing.T) {
	t.Parallel()
	l := harness.Of(t, gate(check.Unique("n")))
	put(l, "(1, 1), (2, 2), (3, NULL)")
	l.Run()
	put(l, "(1, 1), (2, 2), (3, NULL), (4, 1), (5, NULL)")
	derived(t, l)
	require.Equal(t, []string{"1", "4"}, l.Rows(held, "id"))
	require.Equal(t, []string{"2", "3", "5"}, l.Rows(good, "id"))
	put(l, "(1, 1), (2, 2), (3, NULL), (4, 2), (5, NULL)")
	derived(t, l)
	require.Equal(t, []string{"2", "4"}, l.Rows(held, "id"))
	put(l, "(1, 1), (2, 2)")
	derived(t, l)
	require.Empty(t, l.Rows(held))
	require.Equal(t, []string{"1|1", "2|2"}, l.Rows(good))
}

func TestUniqueKeepsRepeatedKeysOutOfTheTable(t *testing.T) {
	t.Parallel()
	keyless := pipeline.Table{Name: raw.Name}
	l := harness.Of(t, gate(check.Unique("id")))
	l.Put(keyless, "SELECT unnest([1, 2]) AS id")
	l.Run()
	l.Put(keyless, "SELECT unnest([1, 2, 2]) AS id")
	derived(t, l)
	require.Equal(t, []string{"1"}, l.Rows(good))
	require.Equal(t, []string{"2", "2"}, l.Rows(held, "id"))

	l.Use(gate(check.NotNull("id")))
	outcome, err := l.Try(schedule.Options{})
	requireFault(t, err, fault.Rejected, "id=2")
	require.Equal(t, report.Failed, reportAt(t, l, outcome.Block(good).Report).Outcome)
}

func TestReferenceFollowsTheOtherTable(t *testing.T) {
	t.Parallel()
	l := harness.Of(t, gate(check.References("n", codes.Name, "n")))
	put(l, "(1, 1), (2, 2), (3, 3), (4, NULL)")
	l.Put(codes, "SELECT unnest([1, 2, 2]) AS n")
	l.Run()
	require.Equal(t, []string{"3"}, l.Rows(held, "id"))
	l.Put(codes, "SELECT unnest([2, 3, NULL]) AS n")
	result := derived(t, l)
	require.Equal(t, schedule.Counts{Inserted: 1, Deleted: 1}, result.Counts)
	require.Equal(t, []string{"1"}, l.Rows(held, "id"))
	require.Equal(t, []string{"2", "3", "4"}, l.Rows(good, "id"))
}

func TestReferenceToItsOwnTable(t *testing.T) {
	t.Parallel()
	l := harness.Of(t, gate(check.References("n", raw.Name, "id")))
	put(l, "(1, NULL), (2, 1), (3, 4)")
	l.Run()
	put(l, "(2, 1), (3, 4), (4, NULL)")
	derived(t, l)
	require.Equal(t, []string{"2"}, l.Rows(held, "id"))
}

func TestRepairedRowLeavesTheQuarantine(t *testing.T) {
	t.Parallel()
	l := harness.Of(t, gate(positive))
	put(l, "(1, 1), (2, 0), (3, 0), (4, 0)")
	l.Run()
	put(l, "(1, 1), (2, 2), (3, -1)")
	r := reportAt(t, l, derived(t, l).Report)
	require.Equal(t, []string{"1|1", "2|2"}, l.Rows(good))
	require.Equal(t, []string{"3|-1|[positive]"}, l.Rows(held))
	require.Equal(t, report.Changes, r.Scope)
	require.Equal(t, []int64{3, 2, 1}, []int64{r.Total, r.Rows, r.Quarantined})
	require.Empty(t, r.Profiles)

	idle := l.Run().Block(good)
	require.Equal(t, step.Unchanged, idle.Strategy)
	require.Empty(t, idle.Report)
}

func TestKeepLastGood(t *testing.T) {
	inBothModes(t, func(t *testing.T, o schedule.Options) {
		l := harness.Of(t, gate(positive.KeepLastGood(), check.Range("n", -9, 9)))
		deliver := func(rows string, want ...string) {
			t.Helper()
			put(l, rows)
			if result := l.Must(o).Block(good); result.Reason != "first run" {
				require.NotEqual(t, step.Reconcile, result.Strategy, result.Reason)
			}
			require.Equal(t, want, l.Rows(good))
		}
		deliver("(1, 1), (2, 2), (3, 3), (4, 4)", "1|1", "2|2", "3|3", "4|4")
		deliver("(1, -1), (2, 0), (3, 0), (4, 4), (5, 0)", "1|1", "2|2", "3|3", "4|4")
		require.Equal(t, []string{"1", "2", "3", "5"}, l.Rows(held, "id"))
		// Row 1 fails again, 2 is repaired, 3 is deleted, and 4 fails only a check that drops.
		deliver("(1, -2), (2, 5), (4, 10)", "1|1", "2|5")
		require.Equal(t, []string{"1|-2", "4|10"}, l.Rows(held, "id", "n"))

		l.Put(raw, "SELECT *, 'new' AS extra FROM this")
		l.Must(o)
		require.Equal(t, []string{"1|1|NULL", "2|5|new"}, l.Rows(good))
	})
}

func TestKeepLastGoodRefusesToLoseRowsToARetypedColumn(t *testing.T) {
	t.Parallel()
	l := harness.Of(t, gate(check.SQL("positive", "CAST(n AS INTEGER) > 0").KeepLastGood()))
	put(l, "(1, 1), (2, 2)")
	l.Run()
	l.Put(raw, "SELECT * FROM (VALUES (1, '0'), (2, '2')) AS t(id, n)")
	_, err := l.Try(schedule.Options{Batch: true})
	requireFault(t, err, fault.Rejected, "cannot be kept", "--allow-shrink good")
	l.Must(schedule.Options{Batch: true, AllowShrink: []string{good}})
	require.Equal(t, []string{"2|2"}, l.Rows(good))
}

func TestGuard(t *testing.T) {
	inBothModes(t, func(t *testing.T, o schedule.Options) {
		block := gate(positive)
		block.MaxLoss = 0
		l := harness.Of(t, block)
		put(l, "(1, 0)")
		_, err := l.Try(o)
		requireFault(t, err, fault.Rejected, "no rows")
		put(l, "(1, 1), (2, 1), (3, 1), (4, 1)")
		l.Run()
		put(l, "(1, 1), (2, 0), (3, 0), (4, 0)")
		_, err = l.Try(o)
		requireFault(t, err, fault.Rejected, "3 of its 4 rows", "--allow-shrink good")
		require.Empty(t, l.Rows(held))
		require.Len(t, l.Rows(good), 4)
		o.AllowShrink = []string{good}
		l.Must(o)
		require.Equal(t, []string{"1|1"}, l.Rows(good))
	})
}

func TestTheTwoTablesCatchUpSeparately(t *testing.T) {
	t.Parallel()
	l := harness.Of(t, gate(positive))
	put(l, "(1, 1), (2, 0)")
	l.Run()
	stopAt := func(name, rows string) {
		t.Helper()
		put(l, rows)
		l.Open = refusing(name)
		_, err := l.Try(schedule.Options{})
		require.ErrorContains(t, err, errInjected.Error())
		l.Open = nil
	}
	stopAt("/reports/", "(1, 1), (2, 0), (3, 0)")
	require.Equal(t, []string{"2"}, l.Rows(held, "id"), "the report comes first")

	stopAt("tables/good/_delta_log", "(1, 1), (2, 2), (3, 0)")
	require.Equal(t, []string{"3"}, l.Rows(held, "id"))
	require.Equal(t, []string{"1"}, l.Rows(good, "id"))
	quarantined := l.Version(held)
	derived(t, l)
	require.Equal(t, quarantined, l.Version(held))
	require.Equal(t, []string{"1", "2"}, l.Rows(good, "id"))

	stopAt("tables/good/_delta_log", "(1, 0), (2, 2), (3, 3)")
	put(l, "(1, 0), (2, 2), (3, -3), (4, 4)")
	derived(t, l)
	require.Equal(t, []string{"1|0", "3|-3"}, l.Rows(held, "id", "n"))
	require.Equal(t, []string{"2|2", "4|4"}, l.Rows(good))

	l.Put(pipeline.Table{Name: held}, "SELECT * FROM this WHERE id = 1")
	curated := l.Version(good)
	l.Run()
	require.Equal(t, []string{"1", "3"}, l.Rows(held, "id"), "an edited quarantine is mended")
	require.Equal(t, curated, l.Version(good))
}

func TestChangedCheckJudgesOldRows(t *testing.T) {
	t.Parallel()
	l := harness.Of(t, gate(positive))
	put(l, "(1, 1), (2, 0), (3, 7)")
	l.Run()
	l.Use(gate(positive.Warn(), notSeven))
	require.Equal(t, step.Reconcile, l.Run().Block(good).Strategy)
	require.Equal(t, []string{"3|7|[not seven]"}, l.Rows(held))
	require.Equal(t, []string{"1|1", "2|0"}, l.Rows(good))
}

func TestBrokenChecksFailTheRun(t *testing.T) {
	t.Parallel()
	l := harness.New(t)
	put(l, "(1, 1)")
	broken := func(good func() ([]bool, error)) check.Check {
		return check.Func("mine", "1", func(context.Context, arrow.Record) ([]bool, error) { return good() })
	}
	for want, c := range map[string]check.Check{
		`"mine": no luck`:           broken(func() ([]bool, error) { return nil, errors.New("no luck") }),
		`"mine": panic: oops`:       broken(func() ([]bool, error) { panic("oops") }),
		"gave 0 answers for 1 rows": broken(func() ([]bool, error) { return nil, nil }),
		"nowhere":                   check.NotNull("nowhere"),
	} {
		l.Use(gate(c))
		_, err := l.Try(schedule.Options{})
		require.ErrorContains(t, err, want)
	}
	require.Nil(t, l.Snapshot(good))
}

func TestMistakesInDeclarations(t *testing.T) {
	t.Parallel()
	sidecar := func(checks ...check.Check) blocks.Sidecar { return blocks.Sidecar{From: raw.Name, Checks: checks} }
	for want, declared := range map[string][]pipeline.Block{
		"no Checks":              {gate()},
		"two checks are named":   {gate(positive, positive)},
		"one condition":          {gate(check.SQL("x", "TRUE FROM other"))},
		"both warn and fail":     {gate(positive.Warn().Fail())},
		"between 0 and 1":        {gate(positive.FailAbove(5))},
		"no number lies":         {gate(check.Range("n", 2, 1))},
		"missing closing":        {gate(check.Pattern("n", "("))},
		"needs a Key":            {blocks.Validate{From: raw.Name, Into: pipeline.Table{Name: good}, Checks: []check.Check{positive.KeepLastGood()}}},
		"belongs in a Sidecar":   {gate(check.MinRows(1))},
		"no last good row":       {sidecar(positive.KeepLastGood())},
		"no share of rows":       {sidecar(check.MinRows(1).FailAbove(0.1))},
		"time above zero":        {sidecar(check.Fresh(0))},
		"two sidecars check raw": {sidecar(positive), sidecar(check.MinRows(1))},
	} {
		requireFault(t, harness.Of(t, declared...).With(schedule.Options{}, func(*run.Runner) error { return nil }), fault.Usage, want)
	}
}
