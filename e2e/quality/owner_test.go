package quality

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/run/operate"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/pipeline"
)

// publishing copies raw to a table outside the lake.
func publishing(t *testing.T) (l *harness.Lake, published pipeline.Table) {
	published = pipeline.Table{Name: "published", Key: []string{"id"}, URI: filepath.Join(t.TempDir(), "published")}
	l = harness.Of(t, blocks.Transform{SQL: "SELECT * FROM raw", Into: published})
	put(l, "(1, 1), (2, 2)")
	l.Run()
	return l, published
}

func copyOf(t *testing.T, l *harness.Lake) *harness.Lake {
	twin := l.Twin()
	require.NoError(t, os.CopyFS(twin.URI, os.DirFS(l.URI)))
	return twin
}

// forgetOwner makes a table of one commit what the first release would have written.
func forgetOwner(t *testing.T, table pipeline.Table) {
	commit := filepath.Join(table.URI, "_delta_log", "00000000000000000000.json")
	text, err := os.ReadFile(commit)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(commit, regexp.MustCompile(`(?m)^.*"atlas/1/test/lake/.*\n`).ReplaceAll(text, nil), 0o666))
}

func TestACopiedLakeLeavesTheOriginalsTableAlone(t *testing.T) {
	t.Parallel()
	for name, released := range map[string]bool{"written now": false, "written by the first release": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			original, published := publishing(t)
			if released {
				forgetOwner(t, published)
			}
			copied, fresh := copyOf(t, original), original.Twin()
			put(fresh, "(7, 7)")
			// A run with nothing to do is refused too, or its record would make the copy pass for the owner.
			_, err := copied.Try(schedule.Options{})
			requireFault(t, err, fault.Usage, original.URI, "--takeover")
			put(copied, "(1, 100), (2, 2)")
			for _, o := range modes {
				for _, l := range []*harness.Lake{copied, fresh} {
					_, err := l.Try(o)
					requireFault(t, err, fault.Usage, "table published is written from", "--takeover")
				}
			}
			require.NoError(t, copied.With(schedule.Options{}, func(r *run.Runner) error {
				_, err := operate.VacuumLake(t.Context(), r, operate.VacuumOptions{}, time.Hour)
				requireFault(t, err, fault.Usage, "table published is written from")
				return nil
			}))
			require.Equal(t, step.Unchanged, original.Run().Block(published.Name).Strategy)
			require.EqualValues(t, 0, original.Version(published.Name))

			// The two lakes now have different versions 1 of raw.
			put(original, "(1, 1), (2, 2), (3, 3)")
			require.Equal(t, "rows", original.Run().Block(published.Name).Strategy)
			copied.Must(schedule.Options{Takeover: true})
			require.Equal(t, []string{"1|100", "2|2"}, copied.Rows(published.Name))
			require.Equal(t, step.Unchanged, copied.Run().Block(published.Name).Strategy)
			_, err = original.Try(schedule.Options{Batch: true})
			requireFault(t, err, fault.Usage, copied.URI, "--takeover")
		})
	}
}

func TestRenamingThePipelineOfACopyDoesNotMakeItTheOwner(t *testing.T) {
	t.Parallel()
	original, published := publishing(t)
	copied := copyOf(t, original)
	copied.Pipelines = []pipeline.Pipeline{{Name: "trial", Blocks: original.Pipelines[0].Blocks}}
	_, err := copied.Try(schedule.Options{})
	requireFault(t, err, fault.Usage, "--takeover")
	original.Pipelines = copied.Pipelines
	original.Run()
	require.Equal(t, []string{"1|1", "2|2"}, original.Rows(published.Name))
}

func TestTwoLakesCanWriteTheirOwnSlices(t *testing.T) {
	t.Parallel()
	uri := filepath.Join(t.TempDir(), "shared")
	var l *harness.Lake
	for _, region := range []string{"east", "west"} {
		l = harness.New(t, pipeline.Pipeline{Name: region, Blocks: []pipeline.Block{blocks.Transform{
			SQL:  "SELECT '" + region + "' AS region, id FROM raw",
			Into: pipeline.Table{Name: "shared", URI: uri, PartitionBy: []string{"region"}, Slice: pipeline.Slice{Column: "region", Values: []string{region}}},
		}}})
		put(l, "(1, 1)")
		l.Run()
	}
	require.Equal(t, []string{"east|1", "west|1"}, l.Rows("shared"))
}
