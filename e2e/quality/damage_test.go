package quality

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/run/operate"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/pipeline"
)

func TestADeletedDataFileNamesARemedyThatWorks(t *testing.T) {
	t.Parallel()
	l := harness.Of(t, copying("raw", "out"))
	put(l, "(1, 1), (2, 2)")
	l.Run()
	require.NoError(t, os.Remove(filepath.Join(l.URI, "tables", "out", l.Snapshot("out").Files[0].Path)))
	put(l, "(1, 1), (2, 3)")
	_, err := l.Try(schedule.Options{})
	requireFault(t, err, fault.Failed, "table out", "deleted or vacuumed", "--batch")
	l.Batch()
	require.Equal(t, []string{"1|1", "2|3"}, l.Rows("out"))
}

func TestAnEmptyLastCommitNamesARemedyThatWorks(t *testing.T) {
	t.Parallel()
	const commit = "tables/out/_delta_log/00000000000000000001.json"
	l := harness.Of(t, copying("raw", "out"), copying("out", "reader"))
	put(l, "(1, 1), (2, 2)")
	l.Run()
	l.Write(commit, "")
	put(l, "(1, 1), (2, 3)")
	_, err := l.Try(schedule.Options{})
	requireFault(t, err, fault.Failed, path.Base(commit), "it is empty", "delete it and run again")
	require.NoError(t, os.Remove(filepath.Join(l.URI, commit)))
	l.Run()
	require.Equal(t, []string{"1|1", "2|3"}, l.Rows("reader"))
}

func TestAnInputWithoutStatisticsIsNotTakenForEmpty(t *testing.T) {
	t.Parallel()
	l := harness.Of(t, copying("raw", "out"))
	l.Put(raw, "SELECT range AS id FROM range(100000)")
	const commit = "tables/raw/_delta_log/00000000000000000000.json"
	bare := regexp.MustCompile(`,"stats":"(\\.|[^"\\])*"`).ReplaceAllString(stored(t, l, commit), "")
	require.NotContains(t, bare, "numRecords")
	l.Write(commit, bare)
	l.Run()
	l.Put(raw, "SELECT range AS id FROM range(125000)")
	result := l.Run().Block("out")
	require.Equal(t, "rows", result.Strategy, result.Reason)
	require.EqualValues(t, 25000, result.Inserted)
}

func TestVacuumIgnoresTheBookmarkOfATableThatIsNoLongerRead(t *testing.T) {
	t.Parallel()
	l := harness.Of(t, copying("raw", "out"))
	put(l, "(1, 1)")
	l.Run()
	l.Put(pipeline.Table{Name: "other"}, "SELECT 1 AS id")
	put(l, "(1, 2)")
	put(l, "(1, 3)")
	kept := func() (needs []operate.Need) {
		require.NoError(t, l.With(schedule.Options{}, func(r *run.Runner) error {
			log, err := r.Lake.Table(t.Context(), raw.Name)
			require.NoError(t, err)
			v, err := operate.Vacuum(t.Context(), r, log, operate.VacuumOptions{Retention: new(time.Duration), Now: time.Now().Add(time.Minute), DryRun: true})
			needs = v.Kept
			return err
		}))
		return needs
	}
	l.Use(copying("other", "out"))
	require.Len(t, kept(), 1)
	l.Run()
	require.Contains(t, l.Bookmarks(harness.Name), raw.Name)
	require.Empty(t, kept())
}

func TestAFileThatCannotBeReadIsNoMistakeInTheSQL(t *testing.T) {
	t.Parallel()
	l := harness.Of(t, copying("raw", "out"))
	put(l, "(1, 1)")
	l.Write("tables/raw/"+l.Snapshot(raw.Name).Files[0].Path, "not Parquet any longer")
	_, err := l.Try(schedule.Options{})
	requireFault(t, err, fault.Failed, ".parquet")
	require.NotContains(t, err.Error(), "does not fit")
}
