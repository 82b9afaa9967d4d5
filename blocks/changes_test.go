package blocks_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/internal/testkit/testenv"
)

const changeHeader = "id,name,op,seq\n"

// deliverReported adds a file that was reported to some project.
func deliverReported(t *testing.T, l *harness.Lake, name string) {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(testenv.Shared(t, "reported"), name))
	require.NoError(t, err)
	l.Deliver(filepath.Base(name), string(content))
}

func expire(t *testing.T, l *harness.Lake, names ...string) {
	t.Helper()
	for _, name := range names {
		require.NoError(t, os.Remove(filepath.Join(l.Source, name)))
	}
}

func changesOf(from source.Source, c blocks.Changes, columns ...source.Column) blocks.Ingest {
	return blocks.Ingest{From: from, Into: byID("raw"), Changes: &c, Columns: columns}
}

var (
	everyCSV  = source.CSV{Path: "*"}
	everyJSON = source.JSON{Path: "*"}
)

// requireRows runs, and compares with the rows and with a batch run on another lake.
func requireRows(t *testing.T, l *harness.Lake, rows ...string) schedule.Result {
	t.Helper()
	result := l.Run().Block("raw")
	require.Equal(t, rows, l.Rows("raw"))
	fresh := l.Twin()
	fresh.Batch()
	require.Equal(t, rows, fresh.Rows("raw"))
	return result
}

func TestAppliedFilesMayExpire(t *testing.T) {
	t.Parallel()
	b := ingestChanges()
	l := harness.Of(t, b)
	l.Deliver("1.csv", changeHeader+"1,one,I,1\n2,two,I,2\n")
	l.Deliver("3.csv", changeHeader+"3,three,I,3\n")
	l.Run()
	expire(t, l, "1.csv")
	assert.Equal(t, "unchanged", l.Run().Block("raw").Strategy)
	assert.Equal(t, step.Unverified, verdicts(t, l)["raw"])

	// Late by its name alone.
	l.Deliver("2.csv", changeHeader+"2,,D,4\n4,four,I,5\n")
	assert.EqualValues(t, 2, l.Run().Block("raw").RowsRead)
	rows := []string{"1|one", "3|three", "4|four"}
	assert.Equal(t, rows, l.Rows("raw"))

	refused := func(o schedule.Options, why string) {
		t.Helper()
		_, err := l.Try(o)
		require.ErrorContains(t, err, why)
		require.ErrorContains(t, err, "gone or replaced: 1.csv;")
		require.Equal(t, rows, l.Rows("raw"))
	}
	refused(schedule.Options{Batch: true}, "batch run")
	refused(schedule.Options{SkipFiles: []string{"3.csv"}}, "3.csv was applied, and is skipped")
	l.Deliver("9.csv", changeHeader+"1,stale,U,0\n")
	refused(schedule.Options{}, "arrived late")
	expire(t, l, "9.csv")
	b.NewColumns = blocks.RefuseColumns
	l.Use(b)
	refused(schedule.Options{}, "definition changed")

	l.Must(schedule.Options{AllowShrink: []string{"raw"}})
	requireRows(t, l, "3|three", "4|four")
	assert.Equal(t, step.Equal, verdicts(t, l)["raw"])
}

func TestLostListOfChangeFilesLosesNoRows(t *testing.T) {
	t.Parallel()
	l := harness.Of(t, ingestChanges())
	l.Deliver("1.csv", changeHeader+"1,one,I,1\n")
	l.Deliver("2.csv", changeHeader+"2,two,I,2\n3,three,I,3\n")
	l.Run()
	require.NoError(t, os.RemoveAll(filepath.Join(l.URI, "pipelines/test/deliveries")))
	expire(t, l, "1.csv")
	l.Deliver("3.csv", changeHeader+"4,four,I,4\n")
	requireRejected(t, l, "list of its change files is missing")
}

func TestQuarantineThatIsAheadIsResumedWithoutTheExpiredFiles(t *testing.T) {
	t.Parallel()
	b := ingestChanges()
	b.Quarantine = true
	l := harness.Of(t, b)
	l.Deliver("1.csv", changeHeader+"1,one,I,1\nx\n")
	l.Run()
	expire(t, l, "1.csv")
	l.Deliver("2.csv", changeHeader+"2,two,I,2\ny\n")
	manifests := l.Files("pipelines/test/deliveries/")
	l.Run()
	// As if the run had ended between its two commits.
	require.NoError(t, os.Remove(filepath.Join(l.URI, "tables/raw/_delta_log/00000000000000000001.json")))
	for name, content := range manifests {
		l.Write("pipelines/test/deliveries/"+name, content)
	}
	require.NoError(t, os.RemoveAll(filepath.Join(l.URI, "pipelines/test/bookmarks")))
	l.Deliver("3.csv", changeHeader+"3,three,I,3\nz\n")
	l.Run()
	assert.Equal(t, []string{"1|one", "2|two", "3|three"}, l.Rows("raw"))
	assert.Equal(t, []string{"1.csv", "2.csv", "3.csv"}, l.Rows("raw_quarantine", "file"))
}

func TestOneNewFileAmongManyIsAllThatIsRead(t *testing.T) {
	t.Parallel()
	l := harness.Of(t, ingestChanges())
	files := testenv.Number(t, "ATLAS_CHANGE_FILES", 50)
	for i := range files {
		l.Deliver(fmt.Sprint(i, ".csv"), fmt.Sprintf("%s%d,a,I,%[2]d\n", changeHeader, i))
	}
	l.Run()
	l.Deliver(fmt.Sprint(files, ".csv"), fmt.Sprintf("%s1,b,U,%d\n", changeHeader, files))
	result := l.Run().Block("raw")
	t.Logf("with %d applied files the block took %v", files, result.Seconds)
	assert.EqualValues(t, 1, result.RowsRead)
	assert.Len(t, result.Sources, 1)
	assert.Equal(t, schedule.Counts{Updated: 1}, result.Counts)
}

func TestChangeFileThatIsReplacedEachTime(t *testing.T) {
	t.Parallel()
	l := harness.Of(t, ingestChanges())
	l.Deliver("all.csv", changeHeader+"1,one,I,1\n2,two,I,2\n3,three,I,3\n")
	l.Deliver("changes.csv", changeHeader+"1,uno,U,4\n4,four,I,5\n")
	l.Run()
	l.Deliver("changes.csv", changeHeader+"1,uno,U,4\n5,five,I,6\n")
	requireRejected(t, l, "no file has the row (id=4) any more")

	redeclared := ingestChanges()
	redeclared.NewColumns = blocks.RefuseColumns
	l.Use(redeclared)
	requireRejected(t, l, "gone or replaced: changes.csv")
	l.Use(ingestChanges())

	for i, rows := range []string{"", "5,five,I,6\n", "2,,D,7\n"} {
		l.Deliver("changes.csv", changeHeader+rows)
		_, err := l.Try(schedule.Options{Batch: true})
		require.ErrorContains(t, err, "gone or replaced: changes.csv", i)
		l.Run()
	}
	assert.Equal(t, []string{"1|uno", "3|three", "4|four", "5|five"}, l.Rows("raw"))
}

func TestChangeFileThatIsAppendedTo(t *testing.T) {
	t.Parallel()
	l := harness.Of(t, ingestChanges())
	content := changeHeader
	l.Deliver("1.csv", changeHeader+"0,zero,I,0\n")
	for _, row := range []string{"", "1,one,I,1\n", "2,two,I,2\n"} {
		content += row
		l.Deliver("2.csv", content)
		l.Run()
	}
	l.Batch()
	assert.Equal(t, []string{"0|zero", "1|one", "2|two"}, l.Rows("raw"))
}

func TestDeleteMarkerInAnotherSpelling(t *testing.T) {
	t.Parallel()
	l := harness.Of(t, changesOf(everyCSV, blocks.Changes{OrderBy: "seq", DeleteColumn: "deleted", DeleteValues: []string{"true"}}))
	deliverReported(t, l, "delete-flag-spelling/run1/1.csv")
	l.Run()
	deliverReported(t, l, "delete-flag-spelling/run2/2.csv")
	requireRejected(t, l, "like one of the DeleteValues")
	l.Use(changesOf(everyCSV, blocks.Changes{OrderBy: "seq", DeleteColumn: "deleted", DeleteValues: []string{"true", "True"}}))
	requireRows(t, l, "2|b", "3|c")

	b := ingestChanges()
	l = harness.Of(t, b)
	l.Deliver("1.csv", changeHeader+"1,one,I,1\n2,two,,2\n1,,DELETE,3\n")
	requireRejected(t, l, "DELETE")
	b.Changes.UpsertValues = []string{"I", "U", ""}
	l.Use(b)
	l.Deliver("1.csv", changeHeader+"1,one,I,1\n2,two,,2\n1,,X,3\n")
	requireRejected(t, l, "in neither DeleteValues nor UpsertValues")
	l.Deliver("1.csv", changeHeader+"1,one,I,1\n2,two,,2\n1,,D,3\n")
	requireRows(t, l, "2|two")
}

func TestTimeOfDeletionDeletes(t *testing.T) {
	t.Parallel()
	l := harness.Of(t, changesOf(everyJSON, blocks.Changes{OrderBy: "_ab_cdc_lsn", DeleteColumn: "_ab_cdc_deleted_at"}))
	deliverReported(t, l, "changes-deleted-at/1.jsonl")
	requireRows(t, l, "2|b")

	l = harness.Of(t, changesOf(everyCSV, blocks.Changes{OrderBy: "seq", DeleteColumn: "op"}))
	l.Deliver("1.csv", changeHeader+"1,one,,1\n2,two,,2\n1,,31 Jan 2024,3\n")
	requireRows(t, l, "2|two")
	l.Deliver("2.csv", changeHeader+"2,two,false,4\n")
	requireRejected(t, l, "without DeleteValues")
	l.Deliver("2.csv", changeHeader+"2,two,0001-01-01T00:00:00Z,4\n")
	requireRejected(t, l, "may stand for none")
}

func TestOrderOfAnyType(t *testing.T) {
	t.Parallel()
	l := harness.Of(t, ingestChanges())
	deliverReported(t, l, "changes-order-types/1.csv")
	requireRejected(t, l, "declare the type of this ordering column")
	l.Use(changesOf(everyCSV, *ingestChanges().Changes, source.Column{Name: "seq", Type: "DECIMAL(38,0)"}))
	requireRows(t, l, "1|b")
	l.Deliver("2.csv", "op,seq,id,v\nU,20240102101500000000000000000000008,1,c\n")
	assert.Equal(t, "reconcile", requireRows(t, l, "1|b").Strategy)

	l = harness.Of(t, changesOf(everyCSV, blocks.Changes{OrderBy: "lsn", ThenBy: []string{"n"}}, source.Column{Name: "lsn", Type: "VARCHAR"}))
	l.Deliver("1.csv", "id,v,lsn,n\n1,b,0x1A,10\n1,a,0x1A,9\n1,z,0x0F,11\n")
	requireRows(t, l, "1|b")
	l.Deliver("2.csv", "id,v,lsn,n\n1,c,0x1A,11\n")
	assert.Equal(t, "changes", requireRows(t, l, "1|c").Strategy)
	l.Deliver("3.csv", "id,v,lsn,n\n1,d,0x1A,2\n")
	assert.Equal(t, "reconcile", requireRows(t, l, "1|c").Strategy)
	l.Deliver("4.csv", "id,v,lsn,n\n1,e,0x100,1\n")
	requireRejected(t, l, "from 4 to 5 characters")
}

func TestPlaceholderKeepsTheValue(t *testing.T) {
	t.Parallel()
	l := harness.Of(t, changesOf(everyJSON, blocks.Changes{OrderBy: "__lsn", DeleteColumn: "__deleted", DeleteValues: []string{"true"}}))
	deliverReported(t, l, "changes-unchanged-marker/run1/1.jsonl")
	l.Run()
	deliverReported(t, l, "changes-unchanged-marker/run2/2.jsonl")
	requireRows(t, l, "1|2|long text")

	b := ingestChanges()
	b.Changes.Unchanged = "(same)"
	l = harness.Of(t, b)
	l.Deliver("1.csv", "id,a,b,op,seq\n1,x,y,I,1\n1,(same),,U,2\n2,p,q,I,3\n")
	requireRows(t, l, "1|x|NULL", "2|p|q")
	l.Deliver("2.csv", "id,a,b,op,seq\n1,new,(same),U,4\n1,(same),(same),U,5\n2,(same),r,U,6\n")
	requireRows(t, l, "1|new|NULL", "2|p|r")
	l.Deliver("3.csv", "id,a,b,op,seq\n2,,,D,7\n2,(same),s,I,8\n")
	requireRejected(t, l, "(id=2) leaves a unchanged")
}

// A seeded feed has placeholders, deletions, names in any order, and files that expire.
func TestChangesOfAFeedThatExpiresEqualTheirBatch(t *testing.T) {
	t.Parallel()
	for seed := range testenv.Number(t, "ATLAS_FEEDS", 1) {
		r := rand.New(rand.NewPCG(seed, 19))
		b := changesOf(everyCSV, blocks.Changes{OrderBy: "seq", ThenBy: []string{"n"}, DeleteColumn: "op", DeleteValues: []string{"D"}, Unchanged: "?"})
		b.MaxLoss = 1
		l, archive := harness.Of(t, b), harness.Of(t, b)
		alive := map[int]bool{}
		for seq := range 6 {
			name, content := fmt.Sprint(r.Uint32(), ".csv"), fmt.Sprintf("id,name,op,seq,n\n0,first,U,%d,0\n", seq)
			for n := range r.IntN(6) {
				id, op, text := 1+r.IntN(4), "UUD"[r.IntN(3)], fmt.Sprint("v", seq, n)
				if alive[id] && r.IntN(2) == 0 {
					text = "?"
				}
				alive[id], content = op == 'U', content+fmt.Sprintf("%d,%s,%c,%d,%d\n", id, text, op, seq, n)
			}
			l.Deliver(name, content)
			archive.Deliver(name, content)
			if r.IntN(3) > 0 {
				l.Run()
				expire(t, l, name)
			}
		}
		l.Run()
		archive.Batch()
		require.Equal(t, archive.Rows("raw"), l.Rows("raw"), "seed %d", seed)
	}
}

func TestColumnKeepsItsReading(t *testing.T) {
	t.Parallel()
	b := blocks.Ingest{From: everyCSV, Into: byID("raw"), Newest: true}
	l := harness.Of(t, b)
	deliverReported(t, l, "decimal-mark-flips/run1/1.tsv")
	l.Run()
	l.Deliver("1b.tsv", "id\tfee\n1\t\n2\t\n")
	l.Run()
	deliverReported(t, l, "decimal-mark-flips/run2/2.tsv")
	requireRejected(t, l, "set DecimalMark")
	b.From = source.CSV{Path: "*", DecimalMark: ","}
	l.Use(b)
	l.Run()
	assert.Equal(t, []string{"1|1234.0", "2|2000.0"}, l.Rows("raw"))

	l = harness.Of(t, ingestChanges())
	l.Deliver("1.csv", changeHeader+"1,01.02.2024,I,1\n")
	l.Run()
	l.Deliver("2.csv", changeHeader+"2,01.13.2024,I,2\n")
	requireRejected(t, l, "set DateOrder")
}

func TestNewFileThatIsPassedOverIsNamed(t *testing.T) {
	t.Parallel()
	b := blocks.Ingest{From: everyCSV, Into: byID("raw"), Newest: true}
	l := harness.Of(t, b)
	notes := func() string { return strings.Join(l.Run().Block("raw").Notes, "\n") }
	deliverReported(t, l, "newest-name-order/run1/export-9.csv")
	l.Run()
	deliverReported(t, l, "newest-name-order/run2/export-10.csv")
	assert.Contains(t, notes(), "export-10.csv is new, and is passed over")
	written := func(name string, ago time.Duration) {
		require.NoError(t, os.Chtimes(filepath.Join(l.Source, name), time.Time{}, time.Now().Add(-ago)))
	}
	written("export-9.csv", time.Hour)
	b.Newest, b.NewestByTime = false, true
	l.Use(b)
	requireRows(t, l, "1|new")
	assert.Empty(t, notes())

	l.Deliver("restored.csv", "id,v\n1,older\n")
	written("restored.csv", 2*time.Hour)
	assert.Contains(t, notes(), "restored.csv is new, and is passed over because export-10.csv was written later")
}

func typedFile[N int32 | int64, F float32 | float64](t *testing.T, id, n N, f F) string {
	t.Helper()
	var b bytes.Buffer
	require.NoError(t, parquet.Write(&b, []struct {
		ID  N     `parquet:"id"`
		N   N     `parquet:"n"`
		F   F     `parquet:"f"`
		Seq int64 `parquet:"seq"`
	}{{id, n, f, int64(id)}}))
	return b.String()
}

func TestUndeclaredColumnWidens(t *testing.T) {
	t.Parallel()
	for _, changes := range []*blocks.Changes{nil, {OrderBy: "seq"}} {
		l := harness.Of(t, blocks.Ingest{From: source.Parquet{Path: "*"}, Into: byID("raw"), Changes: changes},
			blocks.Transform{SQL: "SELECT id, n, f FROM raw", Into: byID("gold")})
		l.Deliver("1.parquet", typedFile[int32, float32](t, 1, 1, 0.5))
		l.Run()
		if changes != nil {
			expire(t, l, "1.parquet")
		}
		l.Deliver("2.parquet", typedFile[int64](t, 2, 1<<40, 0.1))
		assert.Contains(t, l.Run().Block("raw").Notes, `Column "n" is long in 2.parquet, and is widened from integer.`)
		assert.Equal(t, []string{"1|1|0.5", "2|1099511627776|0.1"}, l.Rows("gold"))
	}
}
