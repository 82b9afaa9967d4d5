package crash

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/store/storetest"
)

func (w *world) lease(name string) (lease lake.Lease) {
	w.t.Helper()
	data, err := os.ReadFile(filepath.Join(w.URI, "pipelines", name, "lease.json"))
	require.NoError(w.t, err)
	require.NoError(w.t, json.Unmarshal(data, &lease))
	return lease
}

func (w *world) editLease(name string, edit func(*lake.Lease)) {
	w.t.Helper()
	lease := w.lease(name)
	edit(&lease)
	data, err := json.Marshal(lease)
	require.NoError(w.t, err)
	w.Write("pipelines/"+name+"/lease.json", string(data))
}

func TestSecondRunExitsWithItsOwnCodeAndNamesTheHolder(t *testing.T) {
	t.Parallel()
	w := started(t, items)
	// The step's process ends, and its run lives on.
	request := fmt.Sprintf(`{"step": "begin", "pipeline": "items", "options": {"source": %q}}`, w.Source)
	var began schedule.Response
	require.NoError(t, json.Unmarshal([]byte(w.atlas(0, "step", request)), &began))
	id := began.Run.ID

	require.Contains(t, w.atlas(4, "run"), "busy with run "+id)
	require.Contains(t, w.atlas(4, "run", "--wait", "200ms"), "waiting up to 200ms for run "+id)
	require.Contains(t, w.atlas(4, "bookmarks", "reset", "items"), id)
	require.Contains(t, w.atlas(0, "lease", "show", "items"), "held by run "+id)
	require.Equal(t, schedule.Running, w.status("items").LastRun.Status)
	w.Must(schedule.Options{DryRun: true})
	require.Equal(t, id, w.lease("items").Run)

	require.Contains(t, w.atlas(0, "lease", "break", "items"), "broke the lease of run "+id)
	require.Equal(t, schedule.Failed, w.status("items").LastRun.Status)
	w.Run()
}

func TestWaitingRunStartsFromWhatTheHolderLeft(t *testing.T) {
	t.Parallel()
	w := started(t, items)
	w.deliver(2)
	var tr tracer
	waiting, ended := make(chan struct{}), make(chan error, 1)
	second := w.fork()
	second.hook(func(op, name string, do func() error) error {
		if tr.name(op, name) == (call{storetest.Get, "pipelines/items/paused.json", 2}) {
			close(waiting)
		}
		return do()
	})
	require.NoError(t, w.interleave(cdc, call{storetest.Put, "pipelines/items/runs/*.json", 1}, true, func() {
		go func() {
			_, err := second.Try(schedule.Options{Wait: "10m"})
			ended <- err
		}()
		select {
		case <-waiting:
		case err := <-ended:
			t.Fatalf("the second run did not wait: %v", err)
		}
	}))
	require.NoError(t, <-ended)
	w.equalsFresh()
}

func TestOneOfManyGetsTheLease(t *testing.T) {
	t.Parallel()
	for _, uri := range []string{t.TempDir(), storetest.GCS(t)} {
		w := newWorld(t, items)
		w.URI = uri
		for _, left := range []string{"", `{"format": 1, "run": "x", "expires": "2020-01-01T00:00:00Z"}`} {
			if left != "" {
				w.Write("pipelines/items/lease.json", left)
			}
			classes := make([]fault.Class, 4)
			var group sync.WaitGroup
			for i := range classes {
				group.Go(func() {
					if err := w.execute(schedule.Request{Step: schedule.Begin, Pipeline: "items"}).Error; err != nil {
						classes[i] = err.Class
					}
				})
			}
			group.Wait()
			require.ElementsMatch(t, []fault.Class{"", fault.Busy, fault.Busy, fault.Busy}, classes)
		}
	}
}

func TestLeaseOfAKilledProcessEndsAtOnceOnlyWhereThatIsKnown(t *testing.T) {
	t.Parallel()
	w := newWorld(t, endless)
	p := w.start("run")
	p.until(func() bool { return len(w.Files("pipelines/endless/runs/")) > 0 })
	_, err := w.Try(cdc)
	require.ErrorContains(t, err, fmt.Sprintf("process %d", p.Process.Pid))
	require.Len(t, w.scratchFolders(), 1, "a live process keeps its scratch folder")
	require.NoError(t, p.Process.Kill())
	p.exit()
	dead := w.lease("endless")

	w.editLease("endless", func(l *lake.Lease) { l.Process.Scope = "another host or container" })
	_, err = w.Try(cdc)
	require.Equal(t, fault.Busy, fault.Of(err))
	require.Empty(t, w.scratchFolders())

	w.editLease("endless", func(l *lake.Lease) { *l = dead })
	w.begin("endless")
	require.Contains(t, w.Files("pipelines/endless/runs/")[dead.Run+".json"], "the run was killed")
}

func TestStepsRenewTheLeaseAndAnExpiredOneIsTaken(t *testing.T) {
	t.Parallel()
	w := started(t, items)
	run := w.begin("items")
	age := func() {
		run.Lease.Expires = time.Now().Add(-time.Second)
		w.editLease("items", func(l *lake.Lease) { l.Expires = run.Lease.Expires })
	}
	block := schedule.Request{Step: schedule.Block, Pipeline: "items", Block: "bronze.items", Run: run}
	age()
	require.Nil(t, w.execute(block).Error)
	_, err := w.Try(cdc)
	require.Equal(t, fault.Busy, fault.Of(err))

	age()
	next := w.begin("items")
	w.deliver(2)
	require.ErrorContains(t, w.execute(block).Error.Err(), "lost its lease to run "+next.ID)
	require.Zero(t, w.Version("bronze.items"))

	require.NotNil(t, w.execute(schedule.Request{Step: schedule.Finish, Pipeline: "items", Run: next}).Error)
	w.Run()
}

func TestLongBlockKeepsItsLeaseAndStopsWhenItIsBroken(t *testing.T) {
	t.Parallel()
	w := newWorld(t, endless)
	w.Env["ATLAS_LEASE"] = "1s"
	p := w.start("run")
	p.until(w.holds(p, "endless"))
	first := w.lease("endless").Expires
	p.until(func() bool { return w.lease("endless").Expires.Sub(first) > 400*time.Millisecond })
	w.atlas(0, "lease", "break", "endless")
	require.Equal(t, 1, p.exit())
	require.Contains(t, p.stderr.String(), "lost its lease")
}

func TestDamagedLeaseCanBeBrokenAndBadSettingsAreRefused(t *testing.T) {
	t.Parallel()
	w := started(t, items)
	w.Write("pipelines/items/lease.json", "{")
	_, err := w.Try(cdc)
	require.ErrorContains(t, err, "lease.json is damaged")
	w.atlas(0, "lease", "break", "items")
	w.Run()
	for _, wait := range []string{"soon", "-1s", "1d-1h", "5", strings.Repeat("9", 30) + "d"} {
		_, err := w.Try(schedule.Options{Wait: wait})
		require.Equal(t, fault.Usage, fault.Of(err), wait)
	}
	w.Env["ATLAS_LEASE"] = "no"
	_, err = w.Try(cdc)
	require.ErrorContains(t, err, "ATLAS_LEASE")
}
