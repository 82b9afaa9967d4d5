package preview

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/run/operate"
	"github.com/atlas/atlas/internal/run/preview"
	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/internal/store/backend"
	"github.com/atlas/atlas/internal/store/storetest"
	"github.com/atlas/atlas/internal/testkit/harness"
)

func branchOf(t *testing.T, base *harness.Lake) *harness.Lake {
	branch := base.Twin()
	branch.Open = refusingWrites(t, base.URI)
	branch.Must(schedule.Options{Base: base.URI})
	return branch
}

func vacuum(t *testing.T, l *harness.Lake) {
	require.NoError(t, l.With(schedule.Options{}, func(r *run.Runner) error {
		none := time.Duration(0)
		_, err := operate.VacuumLake(t.Context(), r, operate.VacuumOptions{Retention: &none, LogRetention: &none, Force: true, Now: time.Now().Add(time.Hour)}, time.Hour)
		return err
	}))
}

func TestABranchCopiesATableWhenItFirstWritesIt(t *testing.T) {
	t.Parallel()
	s := newShop()
	s.ingest.Into.DeletionVectors = true
	base := s.built(t)
	base.Deliver("orders.csv", strings.Replace(orders, "3,globex,1", "3,globex,4", 1))
	base.Run()
	branch := branchOf(t, base)
	require.Empty(t, branch.Files("tables/"))

	// The base goes on without it.
	base.Deliver("orders.csv", orders+"5,hooli,7\n")
	base.Run()
	require.Equal(t, []string{"acme|5", "globex|4"}, branch.Rows("gold.totals"))
	vacuum(t, branch)

	branch.Deliver("orders.csv", orders+"6,wayne,1\n")
	outcome := branch.Run()
	require.Equal(t, "totals", outcome.Block("gold.totals").Strategy)
	require.NoError(t, branch.With(schedule.Options{}, func(r *run.Runner) error {
		replayed, err := preview.Replay(t.Context(), r, outcome.Runs[0].ID, preview.Options{})
		require.Equal(t, preview.Matches, replayed.Verdict)
		return err
	}))
	vacuum(t, branch)
	require.NoError(t, os.RemoveAll(base.URI))
	require.Equal(t, []string{"1", "2", "3", "4", "6"}, branch.Rows("bronze.orders", "id"))
	require.Equal(t, []string{"acme|5", "globex|1", "wayne|1"}, branch.Rows("gold.totals"))
}

func TestABranchOfABranch(t *testing.T) {
	t.Parallel()
	s := newShop()
	first := branchOf(t, s.built(t))
	s.double()
	s.use(first)
	first.Run()
	second := branchOf(t, first)
	second.Deliver("orders.csv", orders+"5,hooli,7\n")
	second.Run()
	require.Equal(t, []string{"acme|10", "globex|2", "hooli|14"}, second.Rows("gold.totals"))
	require.Equal(t, []string{"acme|10", "globex|2"}, first.Rows("gold.totals"))
}

func TestABranchKnowsWhichFilesWereAppliedOrSkipped(t *testing.T) {
	t.Parallel()
	base := harness.Of(t, blocks.Ingest{From: source.CSV{Path: "*.csv"}, Into: keyed("t", "id"), Changes: &blocks.Changes{OrderBy: "seq"}})
	base.Deliver("1.csv", "id,seq\n1,1\n")
	base.Deliver("2.csv", "id,seq\n2,2\n")
	base.Must(schedule.Options{SkipFiles: []string{"2.csv"}})
	branch := branchOf(t, base)
	base.Deliver("3.csv", "id,seq\n3,3\n")
	base.Run()
	require.EqualValues(t, 1, branch.Run().Block("t").RowsRead)
	require.Equal(t, []string{"1", "3"}, branch.Rows("t"))
}

func TestABranchHasTheVersionsThatAReaderLacksAndDoesWithoutAnUnreadableTable(t *testing.T) {
	t.Parallel()
	past := blocks.History{From: "a", Into: keyed("past")}
	base := harness.New(t)
	for v := range 3 {
		base.Use(transform("a", fmt.Sprintf("SELECT 1 AS id, %d AS v", v)), past)
		base.Must(schedule.Options{Select: []string{"a", []string{"past", "a", "a"}[v]}})
	}
	base.Write("tables/broken/_delta_log/00000000000000000000.json", "{")
	base.Use(transform("a", "SELECT 1 AS id, 3 AS v"), past)
	branch := branchOf(t, base)
	require.Equal(t, []string{"0", "1", "2", "3"}, branch.Rows("past", "v"))
	_, err := query(t, branch, "FROM broken")
	require.ErrorContains(t, err, "is corrupt")
}

func TestAPinnedVersionThatIsGoneSaysToBranchAgain(t *testing.T) {
	t.Parallel()
	base := newShop().built(t)
	branch := branchOf(t, base)
	base.Batch()
	vacuum(t, base)
	_, err := query(t, branch, "FROM gold.totals")
	require.ErrorContains(t, err, "branch again")
	require.NoError(t, os.RemoveAll(base.URI))
	base.Run()
	_, err = branch.Try(schedule.Options{})
	require.ErrorContains(t, err, "no longer has version 0 of bronze.orders, which this branch reads: branch again")
}

func TestBaseIsRefusedWhereItDoesNotFit(t *testing.T) {
	t.Parallel()
	base, other := newShop().built(t), newShop().built(t)
	branch := branchOf(t, base)
	for want, o := range map[string]schedule.Options{
		"neither empty nor a branch":   {Lake: other.URI, Base: base.URI},
		"is a branch of":               {Lake: branch.URI, Base: other.URI},
		"must lie apart":               {Lake: filepath.Join(base.URI, "inside"), Base: base.URI},
		"lie apart from its base":      {Lake: base.URI, Base: base.URI},
		"lies in the lake " + base.URI: {Lake: filepath.Join(base.URI, "inside"), Base: branch.URI},
		"there is no lake at":          {Lake: base.Twin().URI, Base: base.URI + "-misspelt"},
	} {
		_, err := base.Try(o)
		require.ErrorContains(t, err, want)
		require.Equal(t, fault.Usage, fault.Of(err))
	}
	branch.Must(schedule.Options{Base: base.URI})
}

// Whichever write fails, before or after it takes effect, the same command then succeeds.
func TestABranchSurvivesTheFailureOfEachOfItsWrites(t *testing.T) {
	t.Parallel()
	base := harness.Of(t, blocks.Ingest{From: source.CSV{Path: "*.csv"}, Into: keyed("t", "id")})
	base.Env["ATLAS_LEASE"] = "off"
	base.Deliver("a.csv", "id\n1\n2\n")
	base.Run()
	base.Deliver("a.csv", "id\n1\n2\n3\n")
	base.Run()
	base.Deliver("a.csv", "id\n2\n3\n4\n")
	for n, reached := int64(2), true; reached; n++ {
		branch := base.Twin()
		var writes atomic.Int64
		branch.Open = func(ctx context.Context, uri string) (store.Store, error) {
			s, err := backend.Open(ctx, uri)
			return storetest.Hook(s, func(op, name string, call func() error) error {
				if op != storetest.Put || !strings.HasPrefix(name, "branch/") && !strings.HasPrefix(name, "tables/") {
					return call()
				}
				switch at := writes.Add(1); {
				case at < n/2:
					return call()
				case at == n/2 && n%2 == 1:
					return errors.Join(call(), errors.New("the reply was lost"))
				}
				return errors.New("the process has died")
			}), err
		}
		_, _ = branch.Try(schedule.Options{Base: base.URI})
		reached, branch.Open = writes.Load() >= n/2, nil
		branch.Must(schedule.Options{Base: base.URI})
		require.Equal(t, []string{"2", "3", "4"}, branch.Rows("t"), "failure %d", n)
		require.Equal(t, []string{"delete|1", "insert|4"}, branch.Feed("t", 2, 2), "failure %d", n)
	}
}

func TestASelectedRunMovesPositionsAndLeavesTheBookmarks(t *testing.T) {
	t.Parallel()
	l := newShop().built(t)
	marks := l.Bookmarks(harness.Name)
	l.Deliver("orders.csv", orders+"5,hooli,7\n")
	ran := func(selectors ...string) (blocks []string) {
		outcome := l.Must(schedule.Options{Select: selectors})
		for _, b := range outcome.Runs[0].Blocks {
			blocks = append(blocks, fmt.Sprint(b.Block, " ", b.Strategy))
		}
		return blocks
	}
	require.Equal(t, []string{"gold.totals unchanged"}, ran("gold.totals"))
	require.Equal(t, []string{"bronze.orders diff", "silver.orders rows"}, ran("+silver.orders_quarantine"))
	require.Equal(t, []string{"bronze.orders unchanged", "gold.totals totals", "custom:app upsert"}, ran("gold.totals+", "bronze.orders"))
	require.Equal(t, marks, l.Bookmarks(harness.Name))

	for _, b := range l.Run().Runs[0].Blocks {
		require.Equal(t, "unchanged", b.Strategy, b.Block)
	}
	require.Equal(t, []string{"1"}, slices.Compact(slices.Collect(maps.Values(l.Bookmarks(harness.Name)))))
	for _, selector := range []string{"gold.total", "+", "", "gold.totals++"} {
		_, err := l.Try(schedule.Options{Select: []string{selector}})
		require.ErrorContains(t, err, "matches no block")
	}
}
