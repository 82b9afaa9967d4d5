package erase

import (
	"context"
	"errors"
	"os"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/sink"
	"github.com/atlas/atlas/internal/run/erase"
	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/internal/store/backend"
	"github.com/atlas/atlas/internal/store/storetest"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/internal/testkit/testenv"
)

var errFault = errors.New("the store is out of reach")

// ATLAS_STRIDE=1 fails every call. Each fails once by itself, and once as the last that takes effect before a crash.
func TestErasureIsCompletedAfterAFailureAtAStoreCall(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	ingest := people()
	ingest.Into.DeletionVectors = true
	original := harness.Of(t, ingest, history("people"), blocks.Replicate{From: "people", To: sink.Database{Table: "people"}},
		model("cities", "SELECT city, count(DISTINCT name) AS n, max(name) AS last FROM people GROUP BY city", "city"), history("cities"))
	live(t, original)
	past := others(original.Rows("people_history"))
	attempt := func(target int64, crash bool) (l *harness.Lake, calls, writes int64, err error) {
		l = original.Twin()
		require.NoError(t, os.CopyFS(l.URI, os.DirFS(original.URI)))
		var count, written atomic.Int64
		l.Open = func(ctx context.Context, uri string) (store.Store, error) {
			s, err := backend.Open(ctx, uri)
			return storetest.Hook(s, func(op, _ string, call func() error) error {
				n := count.Add(1)
				if n == target && !crash || n > target && crash {
					return errFault
				}
				if op == storetest.Put || op == storetest.Delete {
					written.Add(1)
				}
				if n == target {
					return errors.Join(call(), errFault)
				}
				return call()
			}), err
		}
		_, err = try(t, l, erase.Request{Where: byName})
		l.Open = nil
		return l, count.Load(), written.Load(), err
	}
	_, calls, _, err := attempt(0, false)
	require.NoError(t, err)
	stride, stoppedAfter := int64(testenv.Number(t, "ATLAS_STRIDE", 89)), map[bool]int64{}
	for target := int64(1); target <= calls; target += stride {
		for _, crash := range []bool{false, true} {
			l, _, writes, err := attempt(target, crash)
			if err != nil {
				if stoppedAfter[crash] == writes {
					// The failure at the call before left the same lake.
					continue
				}
				if stoppedAfter[crash] = writes; target%3 == 0 {
					// A scheduled run may come first.
					l.Run()
				}
				forget(t, l, byName)
			}
			require.Empty(t, l.Traces(marker), "call %d, crash %t: %v", target, crash, err)
			require.Equal(t, past, l.Rows("people_history"), "call %d, crash %t", target, crash)
			require.NotContains(t, l.Files("erasures/")["people/keys.json"], "unfinished")
			verify(t, l)
		}
	}
}
