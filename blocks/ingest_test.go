package blocks_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/check"
	"github.com/atlas/atlas/blocks/sink"
	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/run/operate"
	"github.com/atlas/atlas/internal/table"
	"github.com/atlas/atlas/internal/testkit/harness"
)

func ingestCSV() blocks.Ingest {
	return blocks.Ingest{From: source.CSV{Path: "*.csv"}, Into: byID("raw")}
}

func ingestChanges() blocks.Ingest {
	b := ingestCSV()
	b.Changes = &blocks.Changes{OrderBy: "seq", DeleteColumn: "op", DeleteValues: []string{"D"}}
	return b
}

func requireRejected(t *testing.T, l *harness.Lake, message string) {
	t.Helper()
	before := l.Version("raw")
	for _, batch := range []bool{false, true} {
		_, err := l.Try(schedule.Options{Batch: batch})
		require.ErrorContains(t, err, message)
		require.Equal(t, fault.Rejected, fault.Of(err))
	}
	require.Equal(t, before, l.Version("raw"))
}

func verdicts(t *testing.T, l *harness.Lake) map[string]step.Verdict {
	t.Helper()
	found := map[string]step.Verdict{}
	require.NoError(t, l.With(schedule.Options{}, func(r *run.Runner) error {
		v, err := operate.Verify(t.Context(), r, nil, l.Options(schedule.Options{}), table.DefaultTolerance)
		for _, f := range v.Findings {
			found[f.Target] = f.Verdict
		}
		return err
	}))
	return found
}

func TestAllFilesAreTheDataset(t *testing.T) {
	l := harness.Of(t, ingestCSV())
	l.Deliver("a.csv", "id,name\n1,one\n2,\n,nobody\n")
	l.Deliver("b.csv", "id,name\n3,three\n4,four\n")
	l.Run()

	l.Deliver("a.csv", "id,name\n,nobody\n2,two\n5,five\n")
	assert.Equal(t, "diff", l.Run().Block("raw").Strategy)
	assert.Equal(t, []string{"delete|1|one", "insert|5|five", "update_postimage|2|two", "update_preimage|2|NULL"}, l.Feed("raw", 1, 1))

	// The same bytes are not parsed, and the same rows in other bytes only move the position.
	l.Deliver("b.csv", "id,name\n3,three\n4,four\n")
	assert.Zero(t, l.Run().Block("raw").RowsRead)
	assert.EqualValues(t, 1, l.Version("raw"))
	l.Deliver("b.csv", "id,name\r\n4,four\r\n3,three\r\n")
	l.Run()
	assert.EqualValues(t, 2, l.Version("raw"))
	assert.Empty(t, l.Feed("raw", 2, 2))
	assert.Len(t, l.Files("pipelines/test/deliveries/"), 1)

	l.Deliver("c.csv", "id,name\n4,again\n")
	requireRejected(t, l, "duplicate key: more than one row has (id=4)")
}

func TestAKeylessTableIsAMultiset(t *testing.T) {
	b := ingestCSV()
	b.Into.Key = nil
	l := harness.Of(t, b, blocks.Replicate{From: "raw", To: sink.Database{Table: "raw"}})
	l.Deliver("a.csv", "name\nx\nx\nx\ny\n")
	l.Run()
	l.Deliver("a.csv", "name\nx\ny\nx\ny\n")
	assert.Equal(t, "replace", l.Run().Block("database:raw").Strategy)
	assert.Equal(t, []string{"delete|x", "insert|y"}, l.Feed("raw", 1, 1))

	l.Deliver("a.csv", "name\nx\nx\ny\ny\n")
	assert.Equal(t, "unchanged", l.Run().Block("database:raw").Strategy)
	assert.Equal(t, map[string]step.Verdict{"raw": step.Equal, "database:raw": step.Equal}, verdicts(t, l))

	// A new column changes every row, and loses none.
	l.Deliver("a.csv", "name,n\nx,1\nx,1\ny,2\ny,2\n")
	assert.Equal(t, schedule.Counts{Inserted: 4, Deleted: 4}, l.Run().Block("raw").Counts)
}

func TestTheGuard(t *testing.T) {
	l := harness.Of(t, ingestCSV())
	requireRejected(t, l, "nothing matches *.csv")
	l.Deliver("a.csv", "id\n")
	requireRejected(t, l, "would leave it with no rows")
	l.Deliver("a.csv", "id\n1\n2\n3\n4\n5\n")
	l.Run()
	l.Deliver("a.csv", "id\n1\n2\n")
	requireRejected(t, l, "would remove 3 of its 5 rows, more than the 50% allowed")

	// As many other rows are a loss to a diff, but not to a batch run, which counts.
	l.Deliver("a.csv", "id\n6\n7\n8\n9\n10\n")
	_, err := l.Try(schedule.Options{})
	assert.ErrorContains(t, err, "would remove 5 of its 5 rows")
	l.Batch()

	lenient := ingestCSV()
	lenient.MaxLoss = 0.8
	l.Use(lenient)
	l.Deliver("a.csv", "id\n6\n")
	l.Run()
	l.Deliver("a.csv", "id\n")
	requireRejected(t, l, "would empty it")
	_, err = l.Try(schedule.Options{AllowShrink: []string{"typo"}})
	assert.Equal(t, fault.Usage, fault.Of(err))
	l.Must(schedule.Options{AllowShrink: []string{"raw"}})
	assert.Empty(t, l.Rows("raw"))
}

func TestTheNewestFileIsTheDatasetAndABadOneCanBeSkipped(t *testing.T) {
	b := ingestCSV()
	b.Newest = true
	l := harness.Of(t, b)
	l.Deliver("2026-01-01.csv", "id,n\n1,1\n2,1\n")
	l.Deliver("2026-01-02.csv", "id,n\n1,2\n2,2\n")
	l.Run()
	l.Deliver("2026-01-03.csv", "id,n\n1,three\n2,3\n")
	requireRejected(t, l, "2026-01-03.csv")

	skipped := l.Must(schedule.Options{SkipFiles: []string{"2026-01-03.csv"}}).Block("raw").SkippedFiles
	require.Len(t, skipped, 1)
	assert.Equal(t, "2026-01-03.csv", skipped[0].Name)
	assert.Equal(t, "unchanged", l.Run().Block("raw").Strategy)
	assert.Equal(t, []string{"1|2", "2|2"}, l.Rows("raw"))

	l.Deliver("2026-01-03.csv", "id,n\n1,3\n2,3\n")
	assert.Equal(t, step.Equal, verdicts(t, l)["raw"])
	l.Run()
	assert.Equal(t, []string{"1|3", "2|3"}, l.Rows("raw"))
}

func TestChangeFiles(t *testing.T) {
	const header = "id,name,op,seq\n"
	l := harness.Of(t, ingestChanges())
	expect := func(strategy string, rows ...string) {
		t.Helper()
		result := l.Run().Block("raw")
		assert.Equal(t, strategy, result.Strategy, result.Reason)
		assert.Equal(t, rows, l.Rows("raw"))
		fresh := l.Twin()
		fresh.Batch()
		assert.Equal(t, rows, fresh.Rows("raw"))
	}
	l.Deliver("10.csv", header+"1,late,U,12\n1,early,I,10\n2,two,I,11\n3,three,I,13\n")
	expect("reconcile", "1|late", "2|two", "3|three")

	// Absence is no deletion, and deleting what never was is no error.
	l.Deliver("20.csv", header+"2,,D,20\n9,,D,21\n4,four,I,22\n")
	l.Deliver("30.csv", header+"4,first,U,30\n4,second,U,30\n")
	expect("changes", "1|late", "3|three", "4|second")
	expect("unchanged", "1|late", "3|three", "4|second")
	l.Deliver("35.csv", header)
	expect("changes", "1|late", "3|three", "4|second")

	// Late by its name, and late by its content: neither overwrites a newer change, a deletion included.
	l.Deliver("15.csv", header+"2,revived,U,15\n3,newer,U,16\n")
	expect("reconcile", "1|late", "3|newer", "4|second")
	l.Deliver("40.csv", header+"4,stale,U,25\n5,five,I,26\n")
	expect("reconcile", "1|late", "3|newer", "4|second", "5|five")

	l.Deliver("15.csv", header+"2,revived,U,15\n")
	expect("reconcile", "1|late", "3|three", "4|second", "5|five")
	assert.Equal(t, step.Equal, verdicts(t, l)["raw"])

	l.Deliver("50.csv", header+"6,six,I,\n")
	requireRejected(t, l, "have no seq")
	l.Deliver("50.csv", header+"6,six,I,50\n")
	expect("changes", "1|late", "3|three", "4|second", "5|five", "6|six")
}

func TestOnlyALaterChangeFileHasNewColumns(t *testing.T) {
	l := harness.Of(t, ingestChanges())
	l.Deliver("1.csv", "id,op,seq\n1,I,1\n")
	assert.Empty(t, l.Run().Block("raw").Notes)
	l.Deliver("2.csv", "id,colour,op,seq\n2,red,I,2\n")
	assert.Equal(t, []string{`Column "colour" of 2.csv is new, and is added as string.`}, l.Run().Block("raw").Notes)
}

func TestAChangesOnlySourceMayDeliverNothing(t *testing.T) {
	b := ingestChanges()
	b.Columns = []source.Column{{Name: "id", Type: "BIGINT"}, {Name: "seq", Type: "TIMESTAMPTZ"}}
	l := harness.Of(t, b, blocks.Validate{From: "raw", Into: byID("good"), Checks: []check.Check{check.NotNull("id")}})
	l.Run()
	assert.Empty(t, l.Rows("good"))
	l.Deliver("1.csv", "id,op,seq\n1,I,2026-01-01T10:00:00+02:00\n1,D,2026-01-01T07:59:00Z\n")
	l.Run()
	assert.Equal(t, []string{"1"}, l.Rows("good"))
}

func TestANewColumnFlowsDownToTheReplica(t *testing.T) {
	l := harness.Of(t, ingestCSV(),
		blocks.Validate{From: "raw", Into: byID("good"), Checks: []check.Check{check.NotNull("id")}},
		blocks.Transform{SQL: "SELECT * FROM good", Into: byID("gold")},
		blocks.Replicate{From: "gold", To: sink.Database{Table: "gold"}})
	l.Deliver("a.csv", "id,code\n1,a\n2,b\n")
	l.Run()
	l.Deliver("a.csv", "code,id,colour\n7,1,red\nb,2,\n")

	before := l.Files("")
	rehearsal := l.Must(schedule.Options{DryRun: true})
	assert.Contains(t, strings.Join(rehearsal.Block("raw").Notes, " "), "colour")
	assert.Len(t, rehearsal.Block("good").Checks, 1)
	assert.Equal(t, before, l.Files(""))

	outcome := l.Run()
	for _, block := range []string{"raw", "good", "gold", "database:gold"} {
		assert.Equal(t, schedule.Counts{Updated: 1}, outcome.Block(block).Counts, block)
		assert.Equal(t, schedule.Counts{Updated: 1}, rehearsal.Block(block).Counts, block)
	}
	assert.Equal(t, `"id" long, "code" string, "colour" string`, l.Snapshot("gold").Schema.String())
	assert.Equal(t, []string{"1|7|red", "2|b|NULL"}, l.Rows("gold"))
	assert.Equal(t, step.Equal, verdicts(t, l)["database:gold"])

	l.Deliver("a.csv", "id,code\n1,a\n2,b\n")
	requireRejected(t, l, "colour")
}

func TestColumnPoliciesAndFormerNames(t *testing.T) {
	b := ingestCSV()
	b.NewColumns = blocks.RefuseColumns
	l := harness.Of(t, b)
	l.Deliver("a.csv", "id,colour\n1,red\n")
	l.Run()
	l.Deliver("a.csv", "id,colour,size\n1,red,3\n")
	requireRejected(t, l, "size")

	b.NewColumns = blocks.IgnoreColumns
	l.Use(b)
	l.Run()
	assert.Equal(t, []string{"1|red"}, l.Rows("raw"))

	b.NewColumns, b.Columns = blocks.AddColumns, []source.Column{{Name: "color", Type: "VARCHAR", Formerly: []string{"colour"}}}
	l.Use(b)
	l.Run()
	assert.Equal(t, []string{"1|red|3"}, l.Rows("raw", "id", "color", "size"))
	assert.Len(t, l.Snapshot("raw").Schema, 3)
}

func TestUnfitRowsAreQuarantinedOnRequest(t *testing.T) {
	b := ingestChanges()
	b.Quarantine, b.Columns = true, []source.Column{{Name: "id", Type: "BIGINT"}, {Name: "n", Type: "INTEGER"}}
	l := harness.Of(t, b)
	l.Deliver("1.csv", "id,n,op,seq\n1,1,I,1\n2,1.5,I,2\n")
	l.Run()
	l.Deliver("2.csv", "id,n,op,seq\n1,many,U,3\n3,3,I,4\n")
	assert.Equal(t, "changes", l.Run().Block("raw").Strategy)
	assert.Equal(t, []string{"1|1", "3|3"}, l.Rows("raw"))
	assert.Equal(t, []string{"1.csv|3|1.5", "2.csv|2|many"}, l.Rows("raw_quarantine", "file", "line", "record ->> 'n'"))
	assert.Equal(t, map[string]step.Verdict{"raw": step.Equal, "raw_quarantine": step.Equal}, verdicts(t, l))
}
