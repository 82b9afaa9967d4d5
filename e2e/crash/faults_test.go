package crash

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/store/storetest"
	"github.com/atlas/atlas/internal/testkit/testenv"
	"github.com/atlas/atlas/pipeline"
)

var (
	errInjected = errors.New("injected fault")
	// random matches the parts of names that differ from run to run.
	random = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9]{8}T[0-9]{9}Z-[a-z0-9]{6}|[0-9a-f]{16}-[a-z2-7]{8}`)
	// bookkeeping matches the files that say nothing of a lake's rows.
	bookkeeping = regexp.MustCompile(`/(runs/\*|lease|last-success)\.json$`)
)

// call identifies a store call in every run from the same state, in whatever order concurrent calls arrive.
type call struct {
	op, name string
	nth      int
}

func (c call) writes() bool   { return c.op == storetest.Put || c.op == storetest.Delete }
func (c call) String() string { return fmt.Sprintf("%s %s #%d", c.op, c.name, c.nth) }

// tracer names the calls of one run.
type tracer struct {
	mutex sync.Mutex
	seen  map[call]int
	calls []call
}

func (tr *tracer) name(op, name string) call {
	tr.mutex.Lock()
	defer tr.mutex.Unlock()
	if tr.seen == nil {
		tr.seen = map[call]int{}
	}
	c := call{op: op, name: random.ReplaceAllString(name, "*")}
	tr.seen[c]++
	c.nth = tr.seen[c]
	tr.calls = append(tr.calls, c)
	return c
}

// trace makes a run, and returns its calls.
func (w *world) trace(o schedule.Options) []call {
	w.t.Helper()
	var tr tracer
	traced := w.fork()
	traced.hook(func(op, name string, do func() error) error {
		tr.name(op, name)
		return do()
	})
	traced.Must(o)
	return tr.calls
}

// failure is a way in which a call fails.
type failure struct {
	name string
	// after is set if the call takes effect first.
	after bool
	// then is the error of each later call, or nil for one that works.
	then func(call) error
}

var (
	failsBefore = failure{name: "fails before"}
	failsAfter  = failure{name: "fails after", after: true}
	crashBefore = failure{name: "crashes before", then: func(call) error { return errInjected }}
	crashAfter  = failure{name: "crashes after", after: true, then: crashBefore.then}
	diskFull    = failure{name: "finds the disk full at", then: func(c call) error {
		if c.op == storetest.Put {
			return syscall.ENOSPC
		}
		return nil
	}}
)

// inject makes a run in which a call fails. It returns the writes that took effect, less the bookkeeping, and how each block ended.
func (w *world) inject(o schedule.Options, target call, how failure) (effects string, err error) {
	w.t.Helper()
	var tr tracer
	var mutex sync.Mutex
	var hit bool
	var done []string
	faulty := w.fork()
	faulty.hook(func(op, name string, do func() error) error {
		mutex.Lock()
		defer mutex.Unlock()
		c := tr.name(op, name)
		if hit && how.then != nil && how.then(c) != nil {
			return how.then(c)
		}
		var err error
		if c != target || how.after {
			if err = do(); err == nil && c.writes() && !bookkeeping.MatchString(c.name) {
				done = append(done, c.String())
			}
		}
		if c == target {
			hit, err = true, errInjected
		}
		return err
	})
	outcome, err := faulty.Try(o)
	require.True(w.t, hit, "the run never made the call %s", target)
	for _, run := range outcome.Runs {
		for _, block := range run.Blocks {
			done = append(done, block.Block+" "+string(block.Status)+" "+block.Strategy)
		}
	}
	slices.Sort(done)
	return strings.Join(done, "\n"), err
}

// enumerate fails calls of a run on the second delivery in turn, and then recovers in each way.
// Faults with the same effects are recovered from once. A crash is tried first, since it also leaves the lease behind.
func enumerate(t *testing.T, p pipeline.Pipeline, o schedule.Options, ways func(call) []failure) {
	w := started(t, p)
	w.Write("pipelines/"+p.Name+"/bookmarks/no.longer_read", "7")
	base := w.state(nil).versions
	bookmarks := slices.DeleteFunc(slices.Collect(maps.Keys(w.Bookmarks(p.Name))), func(name string) bool { return name == "no.longer_read" })
	reset := w.backUp()

	w.step(3)
	leapt := w.state(base)
	reset()
	w.deliver(2)
	calls := w.trace(o)
	second := w.state(base)
	w.step(3)
	third := w.state(base)

	faults, recovered := 0, map[string]bool{}
	for _, target := range calls {
		for _, how := range ways(target) {
			what := fmt.Sprintf("after a run that %s %s", how.name, target)
			reset()
			w.deliver(2)
			effects, err := w.inject(o, target, how)
			faults++
			require.Subset(t, slices.Collect(maps.Keys(w.Bookmarks(p.Name))), bookmarks, "the bookmarks, %s", what)
			if err == nil {
				w.matches(w.state(base), !o.Batch, what+" and reports success", second)
			}
			if recovered[effects] {
				continue
			}
			recovered[effects] = true
			again := w.backUp()
			recoverWith := func(mode schedule.Options, delivery int, clean ...state) {
				again()
				w.deliver(delivery)
				_, err := w.Try(mode)
				what := fmt.Sprintf("%s, and a %s run on delivery %d", what, mode.Mode(), delivery)
				require.NoError(t, err, what)
				w.matches(w.state(base), !o.Batch, what, clean...)
			}
			recoverWith(cdc, 2, second)
			recoverWith(cdc, 3, third, leapt)
			if o.Batch {
				recoverWith(batch, 2, second)
				require.ElementsMatch(t, bookmarks, slices.Collect(maps.Keys(w.Bookmarks(p.Name))), what)
			}
		}
	}
	require.NotEmpty(t, recovered)
	t.Logf("%d calls, %d faulty runs, %d different states recovered", len(calls), faults, len(recovered))
}

// modesOf leaves out the batch run of stock, whose calls are of kinds that the other three make.
func modesOf(p pipeline.Pipeline) []schedule.Options {
	if p.Name == stock.Name {
		return []schedule.Options{cdc}
	}
	return []schedule.Options{cdc, batch}
}

func TestEveryStoreCallFailsInTurn(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	for _, p := range []pipeline.Pipeline{items, stock} {
		for _, o := range modesOf(p) {
			t.Run(p.Name+"/"+o.Mode(), func(t *testing.T) {
				t.Parallel()
				enumerate(t, p, o, func(c call) []failure {
					switch {
					case !c.writes():
						// A read has no effect to fail after.
						return []failure{failsBefore}
					case o.Batch:
						// Both modes store and commit by the same calls.
						return []failure{crashAfter, failsBefore}
					case p.Name == stock.Name:
						return []failure{crashAfter, failsBefore, failsAfter}
					}
					return []failure{crashAfter, crashBefore, diskFull, failsBefore, failsAfter}
				})
			})
		}
	}
}

// The commit exists, and the run never learns of it.
func TestCrashAfterEachCommit(t *testing.T) {
	t.Parallel()
	enumerate(t, stock, cdc, func(c call) []failure {
		if c.writes() && strings.Contains(c.name, "_delta_log/") {
			return []failure{crashAfter}
		}
		return nil
	})
}

func TestEveryCallOnStateFailsInTurn(t *testing.T) {
	t.Parallel()
	sizes := blocks.Transform{SQL: "SELECT id % 3 AS bin, sum(size) AS total, max(size) AS most FROM bronze.items GROUP BY bin", Into: pipeline.Table{Name: "gold.sizes"}}
	enumerate(t, pipeline.Pipeline{Name: "sizes", Blocks: []pipeline.Block{items.Blocks[0], sizes}}, cdc, func(c call) []failure {
		if !strings.HasPrefix(c.name, "state/") {
			return nil
		}
		return []failure{crashAfter, crashBefore, failsBefore}
	})
}

// A first run has no positions, tables or bookmarks to go on from.
func TestFirstRunCrashesAtEveryWrite(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	for _, p := range []pipeline.Pipeline{items, stock} {
		w := newWorld(t, p)
		w.Write("notes.txt", "")
		reset := w.backUp()
		w.deliver(1)
		calls := w.trace(cdc)
		w.step(2)
		clean := w.state(nil)
		for _, target := range slices.DeleteFunc(calls, func(c call) bool { return !c.writes() }) {
			reset()
			w.deliver(1)
			_, _ = w.inject(cdc, target, crashAfter)
			w.step(2)
			w.matches(w.state(nil), false, "after a crash at "+target.String(), clean)
		}
	}
}

func TestRunWithNothingToDoIsCheap(t *testing.T) {
	t.Parallel()
	w := started(t, items)
	calls := w.trace(cdc)
	var written []string
	for _, c := range calls {
		require.NotContains(t, c.name, ".parquet")
		if c.writes() {
			written = append(written, c.op+" "+strings.TrimPrefix(c.name, "pipelines/items/"))
		}
	}
	require.Equal(t, []string{"put lease.json", "put runs/*.json", "put last-success.json", "put runs/*.json", "delete lease.json"}, written)
	require.LessOrEqual(t, len(calls), 30, "%v", calls)
	t.Logf("%d requests: %v", len(calls), calls)
}

func TestRunThatFailsInBeginIsRecordedAndFreesTheLease(t *testing.T) {
	t.Parallel()
	w := started(t, items)
	_, err := w.inject(cdc, call{storetest.List, "pipelines/items/bookmarks/", 1}, failsBefore)
	require.ErrorContains(t, err, errInjected.Error())
	status := w.status("items")
	require.Equal(t, schedule.Failed, status.LastRun.Status)
	require.Contains(t, status.LastRun.Error.Message, errInjected.Error())
	require.NotContains(t, w.Files("pipelines/items/"), "lease.json")
}
