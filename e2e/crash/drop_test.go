package crash

import (
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/check"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/run/operate"
)

func (w *world) drop(name string, o operate.DropOptions) (d operate.Dropped, err error) {
	w.t.Helper()
	err = w.With(cdc, func(r *run.Runner) (err error) {
		d, err = operate.Drop(w.t.Context(), r, name, o)
		return err
	})
	return d, err
}

var remove = operate.DropOptions{Remove: true}

func TestADropSurvivesAKillAtEachCall(t *testing.T) {
	t.Parallel()
	w := started(t, stockWithPast(named("a"), named("past")))
	w.step(2)
	w.Write("erasures/a/keys.json", "{}")
	w.use(query("stock", "SELECT 1 AS id", named("other")))
	rows, restore := w.Rows("a"), w.backUp()

	// killed drops the table, and fails every call from the nth on.
	killed := func(nth int, after bool) (hit call, _ error) {
		var mutex sync.Mutex
		calls, faulty := 0, w.fork()
		faulty.hook(func(op, name string, do func() error) error {
			mutex.Lock()
			defer mutex.Unlock()
			if calls++; calls < nth {
				return do()
			}
			if calls == nth {
				if hit = (call{op: op, name: name}); after {
					_ = do()
				}
			}
			return errInjected
		})
		_, err := faulty.drop("a", remove)
		return hit, err
	}
	_, err := w.drop("a", remove)
	require.NoError(t, err)
	want := w.Files("")
	require.Contains(t, want, "erasures/a/keys.json")
	require.Empty(t, w.Files("tables/a/"))
	require.Empty(t, w.Files("pipelines/stock/deliveries/"))
	require.Empty(t, w.Bookmarks("stock"))

	halves := 0
	restore()
	for nth, after := 1, false; ; {
		hit, err := killed(nth, after)
		if hit.op == "" {
			require.NoError(t, err)
			break
		}
		if after = hit.writes() && !after; !after {
			nth++
		}
		// A kill at a read leaves what one at the next write does.
		if !hit.writes() {
			if _, statErr := os.Stat(filepath.Join(w.URI, "names.json")); statErr == nil {
				restore()
			}
			continue
		}
		require.NoError(t, w.With(cdc, func(r *run.Runner) error {
			if _, snap, err := r.Lake.Latest(t.Context(), "a"); err != nil {
				halves++
				require.ErrorContains(t, err, "half dropped")
			} else if snap != nil {
				require.Equal(t, rows, w.Rows("a"))
			}
			_, err := operate.Drop(t.Context(), r, "a", remove)
			return err
		}), hit)
		require.Equal(t, want, w.Files(""), hit)
		restore()
	}
	require.Greater(t, halves, 10)
	require.Equal(t, "first run", w.use(query("stock", "SELECT 1 AS id", named("a"))).Run().Block("a").Reason)
}

func TestWhatADropRefuses(t *testing.T) {
	t.Parallel()
	other := query("other", "SELECT 1 AS id", named("other"))
	w := newWorld(t, query("writer", "SELECT 1 AS id", named("gold.a")), query("reader", "FROM gold.a", named("gold.b")))
	w.Run()
	require.NoError(t, os.Symlink(filepath.Join(w.URI, "tables/gold/b"), filepath.Join(w.URI, "tables/link")))
	before := w.Files("")
	refused := func(w *world, name, message string, retired ...string) {
		t.Helper()
		_, err := w.drop(name, operate.DropOptions{Remove: true, Retired: retired})
		require.ErrorContains(t, err, message)
	}
	refused(w, "gold.b", "the pipeline reader uses gold.b")
	refused(w.use(one("watch", blocks.Sidecar{From: "gold.b", Checks: []check.Check{check.MinRows(1)}}), other), "gold.b", "the pipeline watch uses")
	refused(w.use(other), "gold.a", "the pipeline reader, which this program lacks")
	refused(w, "gold.a", "the pipeline writer, which this program lacks", "reader")
	refused(w, "link", "symbolic link", "reader")
	refused(w, filepath.Join(w.URI, "tables/gold/a"), "takes no path")

	layer, err := w.drop("gold", remove)
	require.NoError(t, err)
	require.Empty(t, layer.Parts)
	shown, err := w.drop("gold.a", operate.DropOptions{Retired: []string{"reader", "writer"}})
	require.NoError(t, err)
	require.Equal(t, "tables/gold/a", shown.Parts[0].Path)
	require.Equal(t, "pipelines/reader/bookmarks/gold.a", shown.Parts[1].Path)

	branch := w.fork()
	branch.URI = filepath.Join(t.TempDir(), "branch")
	branch.Must(schedule.Options{Base: w.URI})
	refused(branch, "gold.a", "changes nothing in its base")
	require.Equal(t, before, w.Files(""))

	w.use(query("reader", "SELECT 1 AS id", named("other"))).begin("reader")
	refused(w, "gold.b", "is busy")
}
