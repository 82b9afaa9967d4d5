package crash

import (
	"context"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/store/storetest"
	"github.com/atlas/atlas/internal/testkit/testenv"
	"github.com/atlas/atlas/pipeline"
)

// interleave makes a slow run that stalls at a call, before or after making it, while meanwhile happens.
func (w *world) interleave(o schedule.Options, at call, after bool, meanwhile func()) error {
	w.t.Helper()
	var tr tracer
	stalled, resumed, ended := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	slow := w.fork()
	slow.hook(func(op, name string, do func() error) error {
		if tr.name(op, name) != at {
			return do()
		}
		var err error
		if after {
			err = do()
		}
		close(stalled)
		<-resumed
		if after {
			return err
		}
		return do()
	})
	go func() {
		_, err := slow.Try(o)
		ended <- err
	}()
	select {
	case <-stalled:
	case err := <-ended:
		w.t.Fatalf("the run ended without the call %s: %v", at, err)
	}
	func() {
		defer close(resumed)
		meanwhile()
	}()
	return <-ended
}

// overtake stalls a run on delivery 2 at each chosen call, while another gets all the way through delivery 3.
func overtake(t *testing.T, p pipeline.Pipeline, o schedule.Options, chosen func(call) bool) {
	w := started(t, p)
	w.Env["ATLAS_LEASE"] = "off"
	base, reset := w.state(nil).versions, w.backUp()
	w.step(3)
	leapt := w.state(base)
	reset()
	w.deliver(2)
	calls := w.trace(o)
	w.step(3)
	third := w.state(base)
	races := 0
	for _, at := range calls {
		if !chosen(at) {
			continue
		}
		reset()
		w.deliver(2)
		var fastErr error
		slowErr := w.interleave(o, at, false, func() {
			w.deliver(3)
			_, fastErr = w.Try(cdc)
		})
		what := "after a run that stalled at " + at.String()
		if strings.HasPrefix(at.name, "erasures/") && fault.Of(slowErr) == fault.Failed {
			// That call lies between listing the delivery and reading it, so the slow run may find its file replaced.
			require.ErrorContains(t, slowErr, "changed after it was listed", what)
			slowErr = nil
		}
		for _, err := range []error{slowErr, fastErr} {
			if err != nil {
				require.Equal(t, fault.Overtaken, fault.Of(err), "%s: %v", what, err)
			}
		}
		// The slow run's other calls of that moment may have got in the fast one's way. Otherwise no run comes to the rescue.
		if fastErr != nil {
			require.Contains(t, at.name, "/bookmarks/", "%s: %v", what, fastErr)
			w.Must(cdc)
		}
		w.matches(w.state(base), !o.Batch, what, third, leapt)
		races++
	}
	require.NotZero(t, races)
	t.Logf("%d races", races)
}

func TestSlowRunIsOvertakenAtEveryCall(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	for _, p := range []pipeline.Pipeline{items, stock} {
		for _, o := range modesOf(p) {
			t.Run(p.Name+"/"+o.Mode(), func(t *testing.T) {
				t.Parallel()
				// A table's files never change, so to stall at reading one is to stall at the call after it.
				// A batch run reads its own state as a CDC run does, so it stalls only where it writes.
				overtake(t, p, o, func(c call) bool {
					return c.writes() || !o.Batch && (c.op != storetest.Get || !strings.HasPrefix(c.name, "tables/"))
				})
			})
		}
	}
}

func TestSlowRunCannotLowerCommitsOrBookmarks(t *testing.T) {
	t.Parallel()
	overtake(t, items, cdc, func(c call) bool {
		return c.writes() && (strings.Contains(c.name, "bronze/items/_delta_log/") || strings.Contains(c.name, "bookmarks/silver"))
	})
}

func TestTwoRunsRaceWithoutTheLease(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	w, clean := started(t, items, stock), started(t, items, stock)
	w.Env["ATLAS_LEASE"], w.Env[replicaURL] = "off", testenv.Postgres(t)
	w.Run()
	for n := 2; n <= 12; n++ {
		w.deliver(n)
		var group sync.WaitGroup
		errs := make([]error, 2)
		for i := range errs {
			group.Go(func() { _, errs[i] = w.fork().Try(schedule.Options{}) })
		}
		group.Wait()
		for _, err := range errs {
			if err != nil {
				require.Equal(t, fault.Overtaken, fault.Of(err), "%v", err)
			}
		}
		w.Run()
		clean.step(n)
	}
	w.matches(w.state(nil), true, "after the races", clean.state(nil))
}

// The provider withdraws a delivery. The run that sees that has nothing to commit, so no commit stands in the slow one's way.
func TestWithdrawnDeliveryIsNotCommittedAfterALaterRun(t *testing.T) {
	t.Parallel()
	w := started(t, items)
	w.Env["ATLAS_LEASE"] = "off"
	before := w.state(nil)
	w.deliver(2)
	err := w.interleave(cdc, call{storetest.Get, firstDataRead(t, w), 1}, false, func() { w.step(1) })
	require.Equal(t, fault.Overtaken, fault.Of(err), "%v", err)
	require.Equal(t, before, w.state(nil))
}

// firstDataRead names the file that an Ingest reads to compare the delivery with, which is after it has listed the source.
func firstDataRead(t *testing.T, w *world) string {
	defer w.backUp()()
	for _, c := range w.trace(cdc) {
		if c.op == storetest.Get && strings.HasSuffix(c.name, ".parquet") {
			return c.name
		}
	}
	t.Fatal("the run read no data file")
	return ""
}

// The delivery matches the position that the step read, but by then another run has moved the table.
func TestStepWithNothingToCommitNoticesThatItsPositionMoved(t *testing.T) {
	t.Parallel()
	w := started(t, items)
	w.Env["ATLAS_LEASE"] = "off"
	var manifest call
	for _, c := range w.trace(cdc) {
		if strings.Contains(c.name, "/deliveries/") {
			manifest = c
		}
	}
	err := w.interleave(cdc, manifest, true, func() {
		w.deliver(2)
		require.Nil(t, w.execute(schedule.Request{Step: schedule.Block, Pipeline: "items", Block: "bronze.items"}).Error)
		w.deliver(1)
	})
	require.Equal(t, fault.Overtaken, fault.Of(err), "%v", err)
	w.Run()
	w.equalsFresh()
}

// A changed definition calls for reconciling, which for a run of older code would undo the newer code's work.
func TestSlowRunOfOlderCodeDoesNotUndoNewerCode(t *testing.T) {
	t.Parallel()
	version := func(sql string) pipeline.Pipeline {
		return pipeline.Pipeline{Name: "p", Blocks: []pipeline.Block{blocks.Transform{SQL: sql, Into: pipeline.Table{Name: "out"}}}}
	}
	w := newWorld(t, version("SELECT 'old' AS code FROM input"))
	w.Env["ATLAS_LEASE"] = "off"
	w.Put(pipeline.Table{Name: "input"}, "SELECT 1 AS id")
	run := w.begin("p")
	newer := w.fork()
	newer.Pipelines = []pipeline.Pipeline{version("SELECT 'new' AS code FROM input")}
	newer.Run()
	response := w.execute(schedule.Request{Step: schedule.Block, Pipeline: "p", Block: "out", Run: run, Inputs: run.Inputs})
	require.Equal(t, fault.Overtaken, fault.Of(response.Error.Err()))
	require.Equal(t, []string{"new"}, w.Rows("out"))
}

func TestStepPinnedBehindItsPositionIsOvertaken(t *testing.T) {
	t.Parallel()
	w := started(t, items)
	old := w.Run().Runs[0].Blocks
	w.step(2)
	before := w.state(nil)
	for _, o := range []schedule.Options{cdc, batch, {Takeover: true}, {Takeover: true, Batch: true}} {
		for _, block := range old[1:] {
			response := w.execute(schedule.Request{Step: schedule.Block, Pipeline: "items", Block: block.Block, Inputs: block.Inputs, Options: o})
			require.Equal(t, fault.Overtaken, fault.Of(response.Error.Err()), "%s with %+v", block.Block, o)
		}
	}
	require.Equal(t, before, w.state(nil))
}

func TestRunThatLostItsLeaseCannotFinishOverNewerWork(t *testing.T) {
	t.Parallel()
	w := started(t, items)
	w.deliver(2)
	begun := w.begin("items")
	var results []schedule.Result
	for _, id := range []string{"bronze.items", "silver.items", "database:items"} {
		results = append(results, *w.execute(schedule.Request{Step: schedule.Block, Pipeline: "items", Block: id, Run: begun}).Result)
	}
	w.with(func(ctx context.Context, r *run.Runner) error {
		folder, _ := r.Folder("items")
		_, err := folder.Break(ctx)
		return err
	})
	newer := w.step(3).Runs[0].ID
	before := w.state(nil)
	third := w.begin("items")

	response := w.execute(schedule.Request{Step: schedule.Finish, Pipeline: "items", Run: begun, Results: results})
	require.Equal(t, fault.Overtaken, fault.Of(response.Error.Err()))
	require.Equal(t, before, w.state(nil))
	status := w.status("items")
	require.Equal(t, newer, status.LastSuccess.ID)
	require.Equal(t, third.ID, status.Lease.Run, "it releases no lease but its own")
}
