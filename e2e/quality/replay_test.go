package quality

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/check"
	"github.com/atlas/atlas/blocks/sink"
	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/run/preview"
	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/internal/store/backend"
	"github.com/atlas/atlas/internal/store/storetest"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/pipeline"
)

const total = "gold.total"

// chain ingests rows.csv, validates it, adds it up and replicates it.
func chain(c check.Check, sum string) []pipeline.Block {
	curated := gate(c)
	curated.Into.DeletionVectors = true
	return []pipeline.Block{
		blocks.Ingest{From: source.CSV{Path: "rows.csv"}, Into: raw, MaxLoss: 1}, curated,
		blocks.Transform{SQL: "SELECT " + sum + " AS n FROM good", Into: pipeline.Table{Name: total}},
		blocks.Replicate{From: good, To: sink.Database{Table: good}},
	}
}

// deliver delivers rows.csv, runs, and returns the run's id.
func deliver(l *harness.Lake, o schedule.Options, rows ...string) string {
	l.Deliver("rows.csv", "id,n\n"+strings.Join(rows, "\n"))
	outcome, _ := l.Try(o)
	return outcome.Runs[0].ID
}

// replayed replays a run with no right to write, and requires the blocks' verdicts.
func replayed(t *testing.T, l *harness.Lake, id string, o preview.Options, verdicts ...preview.Verdict) (result preview.Result) {
	t.Helper()
	before := l.Files("")
	l.Open = refusing("")
	require.NoError(t, l.With(schedule.Options{}, func(r *run.Runner) (err error) {
		result, err = preview.Replay(t.Context(), r, id, o)
		return err
	}))
	l.Open = nil
	require.Equal(t, before, l.Files(""))
	var found []preview.Verdict
	for _, b := range result.Blocks {
		found = append(found, b.Verdict)
	}
	require.Equal(t, verdicts, found, "%+v", result.Blocks)
	return result
}

func details(b preview.Block) string { return strings.Join(b.Details, "\n") }

func keptAt(l *harness.Lake, dir string) *harness.Lake {
	kept := l.Twin()
	kept.URI = dir
	return kept
}

func TestReplayRepeatsAnOldRunFromItsChanges(t *testing.T) {
	t.Parallel()
	for name, uri := range map[string]string{"folder": t.TempDir(), "bucket": storetest.GCS(t)} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := harness.Of(t, chain(positive.KeepLastGood(), "sum(n)")...)
			l.URI, l.Env["ATLAS_REPLICA_URL"] = uri, "sqlite:"+filepath.Join(t.TempDir(), "replica.db")
			many := "4,1\n5,1\n6,1\n7,1\n8,1\n9,1"
			deliver(l, schedule.Options{}, "1,1", "2,2", "3,3", many)
			id := deliver(l, schedule.Options{Revision: "abc"}, "1,10", "2,0", "3,3", many)
			archive := t.TempDir()
			require.NoError(t, os.CopyFS(archive, os.DirFS(l.Source)))
			deliver(l, modes["batch"], "1,100", "2,200", many)
			l.Env["ATLAS_REPLICA_URL"] = "a sink that would fail to open"

			keep := filepath.Join(t.TempDir(), "kept")
			result := replayed(t, l, id, preview.Options{Source: archive, Keep: keep, Revision: "abc"}, preview.Matches, preview.Matches, preview.Matches, preview.Skipped)
			require.NoError(t, result.Err())
			require.Empty(t, result.Warnings)
			require.Equal(t, "diff", result.Blocks[0].Result.Strategy)
			require.Equal(t, schedule.Counts{Updated: 1}, result.Blocks[1].Result.Counts)
			require.Empty(t, result.Blocks[1].Details, "the strategy is the run's")
			kept := keptAt(l, keep)
			require.Equal(t, []string{"1|10", "2|2", "3|3"}, kept.Rows(good)[:3])
			require.Equal(t, []string{"21"}, kept.Rows(total))
			require.Equal(t, []string{"update_postimage|1|10", "update_preimage|1|1"}, kept.Feed(good, 1, 1))
			require.EqualValues(t, 1, reportAt(t, kept, result.Blocks[1].Result.Report).Quarantined)

			// Without the archive the delivery is gone, and the other blocks go on from what the run made of it.
			result = replayed(t, l, id, preview.Options{Revision: "def"}, preview.Gone, preview.Matches, preview.Matches, preview.Skipped)
			requireFault(t, result.Err(), fault.Failed, "raw")
			require.Regexp(t, `rows.csv \(generation ".*", checksum [0-9a-f]{8}\)`, details(result.Blocks[0]))
			require.Equal(t, []string{"the run had the code of revision abc, and this is def"}, result.Warnings)
		})
	}
}

func TestReplayShowsWhereOtherCodeDiffers(t *testing.T) {
	t.Parallel()
	l := harness.Of(t, chain(positive, "sum(n)")...)
	id := deliver(l, modes["batch"], "1,1", "2,2")
	l.Use(chain(positive, "sum(n + 1)")[:3]...)
	result := replayed(t, l, id, preview.Options{}, preview.Matches, preview.Matches, preview.Differs, preview.Differs)
	requireFault(t, result.Err(), fault.Rejected, total)
	require.Contains(t, details(result.Blocks[2]), "1 only in the run, such as (n=3), and 1 only in the replay, such as (n=5)")
	require.Contains(t, details(result.Blocks[3]), "no such block")
}

func TestReplayOfAFailedRun(t *testing.T) {
	t.Parallel()
	l := harness.Of(t, chain(positive.Fail(), "sum(n)")...)
	deliver(l, schedule.Options{}, "1,1")
	id := deliver(l, schedule.Options{}, "1,1", "2,0")
	deliver(l, schedule.Options{}, "1,1", "2,5")
	l.Deliver("rows.csv", "id,n\n1,1\n2,0")

	keep := t.TempDir()
	result := replayed(t, l, id, preview.Options{Keep: keep}, preview.Matches, preview.FailsAgain, preview.Skipped, preview.Skipped)
	require.NoError(t, result.Err())
	require.Len(t, result.Blocks[1].Details, 1, "the error is the same")
	require.Equal(t, []string{"1|1", "2|0"}, keptAt(l, keep).Rows(raw.Name))
	require.Equal(t, []string{"1|1"}, keptAt(l, keep).Rows(good))

	l.Use(chain(positive.Warn(), "count(*)")...)
	keep = t.TempDir()
	result = replayed(t, l, id, preview.Options{Keep: keep}, preview.Matches, preview.Differs, preview.Unrecorded, preview.Skipped)
	require.Contains(t, details(result.Blocks[1]), "it succeeds")
	require.Equal(t, []string{"2"}, keptAt(l, keep).Rows(total))
}

func TestReplayOfAKilledRun(t *testing.T) {
	t.Parallel()
	l := harness.Of(t, chain(positive, "sum(n)")[:3]...)
	deliver(l, schedule.Options{}, "1,1")
	l.Open = refusing("tables/gold")
	id := deliver(l, schedule.Options{}, "1,1", "2,2")
	l.Open = nil
	// This is the record as the run's first step left it.
	name := "pipelines/test/runs/" + id + ".json"
	var record schedule.Record
	require.NoError(t, json.Unmarshal([]byte(stored(t, l, name)), &record))
	begun, err := json.Marshal(schedule.Record{Format: record.Format, Header: record.Header, Status: schedule.Running, Options: record.Options, Marks: record.Marks})
	require.NoError(t, err)
	l.Write(name, string(begun))
	l.Run()

	result := replayed(t, l, id, preview.Options{}, preview.Matches, preview.Matches, preview.Unrecorded)
	require.Contains(t, strings.Join(result.Warnings, "\n"), "killed")
	require.Equal(t, schedule.Counts{Inserted: 1}, result.Blocks[1].Result.Counts)

	deliver(l, schedule.Options{}, "1,1", "2,3")
	replayed(t, l, id, preview.Options{}, preview.Gone, preview.Matches, preview.Unrecorded)
}

func TestReplayAppliesOnlyTheRunsChangeFiles(t *testing.T) {
	t.Parallel()
	l := harness.Of(t, blocks.Ingest{From: source.CSV{Path: "*.csv"}, Into: raw, Changes: &blocks.Changes{OrderBy: "seq"}})
	l.Source = storetest.GCS(t)
	bucket, err := backend.Open(t.Context(), l.Source)
	require.NoError(t, err)
	var runs []string
	for i := range 13 {
		_, err := store.Write(t.Context(), bucket, fmt.Sprintf("%02d.csv", i), fmt.Appendf(nil, "id,n,seq\n%d,%d,%d\n", i%3, i, i), store.Absent)
		require.NoError(t, err)
		runs = append(runs, l.Must(schedule.Options{SkipFiles: []string{"01.csv"}}).Runs[0].ID)
	}
	require.Contains(t, l.Files("tables/raw/_delta_log/"), "_last_checkpoint")
	require.NoError(t, bucket.Delete(t.Context(), "00.csv", store.Current))
	result := replayed(t, l, runs[3], preview.Options{}, preview.Matches)
	require.Equal(t, "changes", result.Blocks[0].Result.Strategy)
	replayed(t, l, runs[12], preview.Options{}, preview.Matches)
	require.Contains(t, details(replayed(t, l, runs[0], preview.Options{}, preview.Gone).Blocks[0]), "00.csv")
}

func TestReplayReadsAnOverwrittenObjectAtItsGeneration(t *testing.T) {
	t.Parallel()
	name := strings.Split(storetest.GCS(t), "/")[2] + "-versioned"
	reply, err := http.Post(os.Getenv("STORAGE_EMULATOR_HOST")+"/storage/v1/b", "application/json",
		strings.NewReader(`{"name": "`+name+`", "versioning": {"enabled": true}}`))
	require.NoError(t, err)
	require.NoError(t, reply.Body.Close())
	l := harness.Of(t, chain(positive, "sum(n)")[:1]...)
	l.Source = "gs://" + name
	bucket, err := backend.Open(t.Context(), l.Source)
	require.NoError(t, err)
	first, err := store.Write(t.Context(), bucket, "rows.csv", []byte("id,n\n1,1\n"), store.Absent)
	require.NoError(t, err)
	id := l.Run().Runs[0].ID
	_, err = store.Write(t.Context(), bucket, "rows.csv", []byte("id,n\n1,2\n"), first.Generation)
	require.NoError(t, err)
	replayed(t, l, id, preview.Options{}, preview.Matches)
}

func TestReplayNamesTheTableVersionsThatAreGone(t *testing.T) {
	t.Parallel()
	l := harness.Of(t, gate(positive))
	put(l, "(1, 1)")
	id := l.Run().Runs[0].ID
	first := l.Snapshot(raw.Name).Files[0].Path
	put(l, "(1, 2)")
	replayed(t, l, id, preview.Options{}, preview.Matches)

	require.NoError(t, os.Remove(filepath.Join(l.URI, "tables/raw", first)))
	result := replayed(t, l, id, preview.Options{Keep: t.TempDir()}, preview.Gone)
	require.Contains(t, details(result.Blocks[0]), first)

	require.NoError(t, os.RemoveAll(filepath.Join(l.URI, "tables/raw")))
	put(l, "(1, 1)")
	require.Contains(t, details(replayed(t, l, id, preview.Options{}, preview.Gone).Blocks[0]), "version 0 of raw is gone: another table")
}

func TestReplayKnowsOfABookmarkChangedByHand(t *testing.T) {
	t.Parallel()
	l := harness.Of(t, gate(positive))
	put(l, "(1, 1)")
	l.Run()
	l.Write("pipelines/test/bookmarks/raw", "99")
	outcome, err := l.Try(schedule.Options{})
	require.Error(t, err)
	l.Batch()
	require.Contains(t, details(replayed(t, l, outcome.Runs[0].ID, preview.Options{}, preview.FailsAgain).Blocks[0]), "is 99")
}

func TestReplayComparesOnlyItsSlice(t *testing.T) {
	t.Parallel()
	writer := func(kind string) pipeline.Pipeline {
		return pipeline.Pipeline{Name: kind, Blocks: []pipeline.Block{blocks.Transform{SQL: "SELECT *, '" + kind + "' AS kind FROM raw", Into: pipeline.Table{
			Name: "shared", Key: []string{"id", "kind"}, PartitionBy: []string{"kind"}, Slice: pipeline.Slice{Column: "kind", Values: []string{kind}},
		}}}}
	}
	l := harness.New(t, writer("a"), writer("b"))
	put(l, "(1, 1)")
	l.Run()
	put(l, "(1, 2)")
	// The other pipeline commits while this one is about to.
	other := *l
	raced := false
	l.Open = hooked(func(op, name string, call func() error) error {
		if op == storetest.Put && strings.HasPrefix(name, "tables/shared/_delta_log") && !raced {
			raced = true
			other.Run("b")
		}
		return call()
	})
	outcome := l.Run("a")
	out := outcome.Block("shared").Outputs[0]
	require.Equal(t, out.Before+2, out.Version)
	replayed(t, l, outcome.Runs[0].ID, preview.Options{}, preview.Matches)
}

func TestReplayRefusesBadArguments(t *testing.T) {
	t.Parallel()
	l := harness.Of(t, chain(positive, "sum(n)")[:1]...)
	id := deliver(l, schedule.Options{}, "1,1")
	require.NoError(t, l.With(schedule.Options{}, func(r *run.Runner) error {
		for _, c := range []struct{ run, keep, source, want string }{
			{run: "../x", want: "not a run id"},
			{run: "20200101T000000000Z-aaaaaa", want: "check --lake"},
			{run: id, keep: l.Source, want: "is in use"},
			{run: id, keep: filepath.Join(l.URI, "inside"), want: "lies in the lake"},
			{run: id, source: filepath.Join(l.Source, "nowhere"), want: "not a folder"},
		} {
			_, err := preview.Replay(t.Context(), r, c.run, preview.Options{Keep: c.keep, Source: c.source})
			requireFault(t, err, fault.Usage, c.want)
		}
		return nil
	}))
}

func TestAKeptReplayKnowsOfARename(t *testing.T) {
	t.Parallel()
	declare := func(name string, formerly ...string) []pipeline.Block {
		return []pipeline.Block{
			blocks.Ingest{From: source.CSV{Path: "rows.csv"}, Into: pipeline.Table{Name: name, Formerly: formerly}},
			blocks.Transform{SQL: "SELECT id FROM " + name, Into: pipeline.Table{Name: "ids"}},
		}
	}
	l := harness.Of(t, declare("a")...)
	deliver(l, schedule.Options{}, "1,1")
	l.Use(declare("b", "a")...)
	id, keep := deliver(l, schedule.Options{}, "1,1"), t.TempDir()
	replayed(t, l, id, preview.Options{Keep: keep}, preview.Matches, preview.Matches)
	kept := keptAt(l, keep)
	kept.Use(declare("b")...)
	require.Equal(t, "unchanged", kept.Run().Block("ids").Strategy)
}
