package transform_test

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/run/operate"
	"github.com/atlas/atlas/internal/store/storetest"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/pipeline"
)

const (
	factRows    = 2000
	totalsQuery = "SELECT g, sum(v) AS total, max(v) AS most FROM facts GROUP BY g"
)

// sums is a lake with facts, of which each round changes one, and a query over them.
type sums struct {
	*harness.Lake
	t     *testing.T
	round int
}

func newSums(t *testing.T, uri string, block blocks.Transform) *sums {
	block.Into.Name = "totals"
	s := &sums{Lake: harness.Of(t, block), t: t}
	if uri != "" {
		s.URI = uri
	}
	s.put(false)
	s.Run()
	return s
}

func (s *sums) put(overwrite bool) {
	query := fmt.Sprintf("SELECT range AS id, range %% 200 AS g, CASE WHEN range < %d THEN -1 ELSE range END AS v FROM range(%d)", s.round, factRows)
	s.WithTable("facts", func(ctx context.Context, facts harness.Table) error {
		return facts.Put(ctx, pipeline.Table{Name: "facts", Key: []string{"id"}, DeletionVectors: true}, query, overwrite)
	})
}

// next changes a fact and runs. The run must be incremental and right, and build state or not.
func (s *sums) next(builds bool) schedule.Result {
	s.t.Helper()
	s.round++
	s.put(false)
	version := s.Version("totals")
	result := s.Run().Block("totals")
	require.True(s.t, incremental(result), "%s: %s", result.Strategy, result.Reason)
	require.Equal(s.t, builds, strings.Contains(strings.Join(result.Notes, " "), "state was built"), result.Notes)
	if !builds {
		require.EqualValues(s.t, 2, result.RowsRead, "it reads only the change")
	}
	require.Equal(s.t, version, result.Outputs[0].Before)
	s.verify()
	return result
}

func (s *sums) verify() {
	s.t.Helper()
	require.NoError(s.t, s.With(schedule.Options{}, func(r *run.Runner) error {
		found, err := operate.Verify(s.t.Context(), r, nil, schedule.Options{}, 0)
		require.NoError(s.t, err)
		return found.Err()
	}))
}

func (s *sums) stateFiles() []string { return slices.Sorted(maps.Keys(s.Files("state/"))) }

func (s *sums) vacuum(after time.Duration) (deleted []string) {
	require.NoError(s.t, s.With(schedule.Options{}, func(r *run.Runner) error {
		done, err := operate.VacuumLake(s.t.Context(), r, operate.VacuumOptions{Now: time.Now().Add(after)}, 1000*time.Hour)
		deleted = done.Pipelines[0].State
		return err
	}))
	return deleted
}

func TestStateIsBuiltOnceAndThenReadsOnlyChanges(t *testing.T) {
	for name, uri := range map[string]string{"folder": "", "bucket": storetest.GCS(t)} {
		t.Run(name, func(t *testing.T) {
			s := newSums(t, uri, blocks.Transform{SQL: totalsQuery})
			require.Empty(t, s.stateFiles(), "a full run stores none")
			s.next(true)
			require.EqualValues(t, 1, s.Version("totals"), "state costs the output no commit")
			s.next(false)

			s.put(true)
			require.Equal(t, "unchanged", s.Run().Block("totals").Strategy)
			s.next(false)

			s.Batch()
			s.next(true)
			s.next(false)
		})
	}
}

func TestStateIsAppendedToAndStaysSmall(t *testing.T) {
	s := newSums(t, "", blocks.Transform{SQL: totalsQuery})
	s.next(true)
	for range 14 {
		s.next(false)
	}
	s.vacuum(24 * time.Hour)
	data := slices.DeleteFunc(s.stateFiles(), func(name string) bool { return strings.Contains(name, "_delta_log") })
	require.Less(t, len(data), 8, "small files are merged, and those that they replace are vacuumed")
	s.next(false)
}

func TestStateHoldsInACopiedLake(t *testing.T) {
	s := newSums(t, "", blocks.Transform{SQL: totalsQuery})
	s.next(true)
	moved := filepath.Join(t.TempDir(), "moved")
	require.NoError(t, os.Rename(s.URI, moved))
	s.URI = moved
	s.next(false)
}

func TestRowsStayRightWhenATableIsRestored(t *testing.T) {
	for _, name := range []string{"totals", "facts"} {
		s := newSums(t, "", blocks.Transform{SQL: totalsQuery})
		s.next(true)
		s.next(false)
		s.WithTable(name, func(ctx context.Context, restored harness.Table) error {
			_, err := restored.Log.Restore(ctx, 1)
			return err
		})
		s.Run()
		s.verify()
		s.round++
		s.put(false)
		require.Equal(t, "totals", s.Run().Block("totals").Strategy, name)
		s.verify()
		s.next(false)
	}
}

func TestEachDamagedFileOfStateIsNoticed(t *testing.T) {
	s := newSums(t, "", blocks.Transform{SQL: totalsQuery})
	s.next(true)
	for _, suffix := range []string{".parquet", "0.json", "manifest.json"} {
		for name, content := range s.Files("state/") {
			if strings.HasSuffix(name, suffix) {
				// A digit in a log or a manifest, or a bit of a value, leaves the file readable.
				damaged := []byte(strings.NewReplacer(`"appended": 0`, `"appended": 1`, `\"numRecords\":200`, `\"numRecords\":0`).Replace(content))
				if suffix == ".parquet" {
					damaged[len(damaged)/4] ^= 1
				}
				require.NotEqual(t, content, string(damaged), name)
				require.NoError(t, os.WriteFile(filepath.Join(s.URI, "state", name), damaged, 0o666))
			}
		}
		s.next(true)
		s.vacuum(24 * time.Hour)
	}
}

func TestVacuumCollectsStateThatNothingUses(t *testing.T) {
	s := newSums(t, "", blocks.Transform{SQL: totalsQuery})
	s.next(true)
	require.Empty(t, s.vacuum(24*time.Hour))
	s.next(false)

	s.Batch()
	stale := s.stateFiles()
	require.Empty(t, s.vacuum(0), "a run may be writing it")
	require.Len(t, s.vacuum(24*time.Hour), len(stale))
	require.Empty(t, s.stateFiles())

	s.next(true)
	s.Use(blocks.Transform{SQL: "FROM facts", Into: pipeline.Table{Name: "other"}})
	require.NotEmpty(t, s.vacuum(24*time.Hour))
	require.Empty(t, s.stateFiles())
}

func TestAnOutputThatHoldsAllItsTotalsIsTheState(t *testing.T) {
	s := newSums(t, "", blocks.Transform{SQL: "SELECT v % 3 AS g, count(*) AS n FROM facts GROUP BY ALL"})
	s.next(false)
	s.next(false)
	require.Empty(t, s.stateFiles())
}

func TestPipelinesThatShareATableHaveTheirOwnState(t *testing.T) {
	slice := func(name, condition string) pipeline.Pipeline {
		return pipeline.Pipeline{Name: name, Blocks: []pipeline.Block{blocks.Transform{
			SQL:  fmt.Sprintf("SELECT '%s' AS side, sum(v) AS total FROM facts WHERE %s", name, condition),
			Into: pipeline.Table{Name: "totals", PartitionBy: []string{"side"}, Slice: pipeline.Slice{Column: "side", Values: []string{name}}},
		}}}
	}
	s := &sums{Lake: harness.New(t, slice("low", "id < 3"), slice("all", "id < 5")), t: t}
	for ; s.round <= 3; s.round++ {
		s.put(false)
		for _, record := range s.Run().Runs {
			require.Equal(t, s.round == 1, len(record.Blocks[0].Notes) > 0, record.Blocks[0].Notes)
		}
	}
	require.Equal(t, []string{"all|4", "low|-3"}, s.Rows("totals"))
}

// The output was computed with one choice among the ties, and state that is built later may make another.
func TestStateThatBreaksTiesOtherwiseLeavesNoWrongRow(t *testing.T) {
	l := harness.Of(t, blocks.Transform{SQL: "SELECT any_value(v) AS v FROM facts GROUP BY g", Into: pipeline.Table{Name: "picked"}})
	put := func(rows string, overwrite bool) {
		l.WithTable("facts", func(ctx context.Context, facts harness.Table) error {
			return facts.Put(ctx, pipeline.Table{Name: "facts"}, "FROM (VALUES "+rows+") t(g, v)", overwrite)
		})
	}
	put("(1, 'x'), (1, 'y'), (2, 'y')", false)
	l.Run()
	require.Equal(t, []string{"x", "y"}, l.Rows("picked"))
	put("(1, 'y'), (1, 'x'), (2, 'y')", true)
	require.Equal(t, "unchanged", l.Run().Block("picked").Strategy)
	put("(2, 'y')", false)
	require.Equal(t, "keys", l.Run().Block("picked").Strategy)
	require.Equal(t, []string{"y"}, l.Rows("picked"))
}
