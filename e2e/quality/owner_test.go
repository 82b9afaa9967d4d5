package quality

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/sink"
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

// inBothReleases runs a test on a published table that names its lake, and on one that does not.
func inBothReleases(t *testing.T, test func(*testing.T, *harness.Lake, pipeline.Table)) {
	t.Parallel()
	for name, released := range map[string]bool{"written now": false, "written by the first release": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l, published := publishing(t)
			if released {
				forgetOwner(t, published)
			}
			test(t, l, published)
		})
	}
}

func TestACopiedLakeLeavesTheOriginalsTableAlone(t *testing.T) {
	inBothReleases(t, func(t *testing.T, original *harness.Lake, published pipeline.Table) {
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
		requireFault(t, vacuum(t, copied, time.Hour), fault.Usage, "table published is written from")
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

func TestRenamingThePipelineOfACopyDoesNotMakeItTheOwner(t *testing.T) {
	inBothReleases(t, func(t *testing.T, original *harness.Lake, published pipeline.Table) {
		copied, fresh := copyOf(t, original), original.Twin()
		renamed := []pipeline.Pipeline{{Name: "trial", Blocks: original.Pipelines[0].Blocks}}
		for _, l := range []*harness.Lake{copied, fresh} {
			l.Pipelines = renamed
			put(l, "(1, 100), (2, 2)")
			for _, o := range modes {
				_, err := l.Try(o)
				requireFault(t, err, fault.Usage, "table published is written from", "--takeover")
			}
			require.NoError(t, l.With(schedule.Options{}, func(r *run.Runner) error {
				plan, err := operate.Plan(t.Context(), r, nil, schedule.Options{}, false)
				require.ErrorContains(t, cmp.Or(err, plan.Err()), "table published is written from")
				return nil
			}))
			requireFault(t, vacuum(t, l, time.Hour), fault.Usage, "table published is written from")
		}
		original.Pipelines = renamed
		original.Run()
		require.Equal(t, []string{"1|1", "2|2"}, original.Rows(published.Name))
	})
}

func TestARenamedCopyTakesATableOverOnce(t *testing.T) {
	inBothReleases(t, func(t *testing.T, original *harness.Lake, published pipeline.Table) {
		copied := copyOf(t, original)
		copied.Pipelines = []pipeline.Pipeline{{Name: "trial", Blocks: original.Pipelines[0].Blocks}}
		copied.Must(schedule.Options{Takeover: true})
		put(copied, "(1, 100), (2, 2)")
		copied.Run()
		require.Equal(t, []string{"1|100", "2|2"}, copied.Rows(published.Name))
		_, err := original.Try(schedule.Options{})
		requireFault(t, err, fault.Usage, copied.URI, "--takeover")
	})
}

func TestTheOwnerMayLeaveABlockOutForARun(t *testing.T) {
	inBothReleases(t, func(t *testing.T, l *harness.Lake, published pipeline.Table) {
		whole := l.Pipelines
		l.Use(copying("raw", "other"))
		l.Run()
		l.Pipelines = whole
		put(l, "(1, 1), (2, 2), (3, 3)")
		l.Run()
		require.Equal(t, []string{"1|1", "2|2", "3|3"}, l.Rows(published.Name))
	})
}

func linkTo(t *testing.T, l *harness.Lake) *harness.Lake {
	linked := l.Twin()
	require.NoError(t, os.Symlink(l.URI, linked.URI))
	return linked
}

func TestALakeBehindASymbolicLinkIsTheSameLake(t *testing.T) {
	t.Parallel()
	l, published := publishing(t)
	forgetOwner(t, published)
	linked := linkTo(t, l)
	put(linked, "(1, 1), (2, 2), (3, 3)")
	require.Equal(t, "rows", linked.Run().Block(published.Name).Strategy)

	for _, inside := range []bool{false, true} {
		l, folder := harness.Of(t, blocks.Replicate{From: raw.Name, To: sink.Database{Table: "copy"}}), t.TempDir()
		if inside {
			folder = l.URI
		}
		l.Env["ATLAS_REPLICA_URL"] = "sqlite:" + filepath.Join(folder, "copy.sqlite")
		put(l, "(1, 1)")
		l.Run()
		put(l, "(1, 2)")
		require.Equal(t, "upsert", linkTo(t, l).Run().Block("database:copy").Strategy)
	}
}

func TestTableCommandsLeaveAnotherLakesTableAlone(t *testing.T) {
	inBothReleases(t, func(t *testing.T, original *harness.Lake, published pipeline.Table) {
		self, err := os.Executable()
		require.NoError(t, err)
		atlas := func(l *harness.Lake, exit int, command string, more ...string) string {
			t.Helper()
			cmd := exec.CommandContext(t.Context(), self, slices.Concat([]string{"table"}, strings.Fields(command), more, []string{"--lake", l.URI})...)
			cmd.Env = []string{asPublisher + "=" + published.URI, "ATLAS_CACHE=" + l.Env["ATLAS_CACHE"]}
			output, _ := cmd.CombinedOutput()
			require.Equal(t, exit, cmd.ProcessState.ExitCode(), "%s: %s", command, output)
			return string(output)
		}
		copied, link := copyOf(t, original), filepath.Join(t.TempDir(), "link")
		require.NoError(t, os.Symlink(published.URI, link))
		commands := []string{"restore --version 0", "vacuum", "optimize"}
		for _, command := range commands {
			for _, table := range []string{published.Name, published.URI, link} {
				require.Contains(t, atlas(copied, 2, command, table), "is written from the lake "+original.URI)
			}
		}
		require.EqualValues(t, 0, original.Version(published.Name))
		for _, command := range commands {
			atlas(linkTo(t, original), 0, command, published.Name)
			atlas(copied, 0, command, published.Name, "--takeover")
		}
		atlas(copied, 0, "optimize", raw.Name)
		original.Run()
	})
}

func TestTwoLakesCanWriteAndVacuumTheirOwnSlices(t *testing.T) {
	t.Parallel()
	uri := filepath.Join(t.TempDir(), "shared")
	var pipelines []pipeline.Pipeline
	for _, region := range []string{"east", "west"} {
		pipelines = append(pipelines, pipeline.Pipeline{Name: region, Blocks: []pipeline.Block{blocks.Transform{
			SQL:  "SELECT '" + region + "' AS region, id FROM raw",
			Into: pipeline.Table{Name: "shared", URI: uri, PartitionBy: []string{"region"}, Slice: pipeline.Slice{Column: "region", Values: []string{region}}},
		}}})
	}
	east, west := harness.New(t, pipelines...), harness.New(t, pipelines...)
	for name, l := range map[string]*harness.Lake{"east": east, "west": west} {
		put(l, "(1, 1)")
		l.Run(name)
	}
	require.Equal(t, []string{"east|1", "west|1"}, west.Rows("shared"))
	require.NoError(t, vacuum(t, east, time.Hour))
	require.NoError(t, vacuum(t, west, time.Hour))
	requireFault(t, vacuum(t, copyOf(t, east), time.Hour), fault.Usage, "--takeover")
}

func vacuum(t *testing.T, l *harness.Lake, keepRecords time.Duration) error {
	return l.With(schedule.Options{}, func(r *run.Runner) error {
		_, err := operate.VacuumLake(t.Context(), r, operate.VacuumOptions{}, keepRecords)
		return err
	})
}

func TestDeclaringASliceDoesNotMakeACopyTheOwner(t *testing.T) {
	t.Parallel()
	shared := pipeline.Table{Name: "shared", URI: filepath.Join(t.TempDir(), "shared"), PartitionBy: []string{"region"}}
	original := harness.Of(t, blocks.Transform{SQL: "SELECT 'east' AS region, id FROM raw", Into: shared})
	put(original, "(1, 1)")
	original.Run()
	copied := copyOf(t, original)
	shared.Slice = pipeline.Slice{Column: "region", Values: []string{"east"}}
	copied.Pipelines = []pipeline.Pipeline{{Name: "east", Blocks: []pipeline.Block{blocks.Transform{SQL: "SELECT 'east' AS region, id + 100 AS id FROM raw", Into: shared}}}}
	_, err := copied.Try(schedule.Options{})
	requireFault(t, err, fault.Usage, original.URI, "--takeover")
	require.Equal(t, []string{"east|1"}, original.Rows("shared"))
}

func TestTheOwnerMayMoveABlockTwice(t *testing.T) {
	t.Parallel()
	l, published := publishing(t)
	forgetOwner(t, published)
	other := blocks.Transform{SQL: "SELECT * FROM raw", Into: pipeline.Table{Name: "other"}}
	l.Pipelines = []pipeline.Pipeline{{Name: "test", Blocks: []pipeline.Block{other}}, {Name: "second", Blocks: l.Pipelines[0].Blocks}}
	l.Run()
	// Then no record says that the first pipeline wrote the table.
	time.Sleep(1100 * time.Millisecond)
	require.NoError(t, vacuum(t, l, 0))
	l.Pipelines[1].Name = "third"
	l.Run()
	require.Equal(t, []string{"1|1", "2|2"}, l.Rows(published.Name))
}
