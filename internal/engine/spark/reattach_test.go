package spark_test

import (
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/engine"
)

// cutter drops a stream once it has passed on some bytes.
type cutter struct {
	http.ResponseWriter
	left int
	cuts *atomic.Int32
}

func (c *cutter) Unwrap() http.ResponseWriter { return c.ResponseWriter }

func (c *cutter) Write(p []byte) (int, error) {
	if len(p) <= c.left {
		c.left -= len(p)
		return c.ResponseWriter.Write(p)
	}
	if c.left > 0 {
		_, _ = c.ResponseWriter.Write(p[:c.left])
		_ = http.NewResponseController(c.ResponseWriter).Flush()
	}
	c.cuts.Add(1)
	panic(http.ErrAbortHandler)
}

func reattaches(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/ReattachExecute") }

func TestADroppedStreamGoesOnWhereItWasCut(t *testing.T) {
	cluster := toSpark(t)
	var cuts, executions atomic.Int32
	s := sessionOf(t, connect(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		if executes(r) {
			executions.Add(1)
		}
		if executes(r) || reattaches(r) {
			w = &cutter{w, 40_000, &cuts}
		}
		cluster.ServeHTTP(w, r)
	})))
	// Each partition is a response of its own.
	const rows = 50_000
	query, err := s.AdoptNative(t.Context(), "SELECT id FROM range(0, "+strconv.Itoa(rows)+", 1, 25)")
	require.NoError(t, err)
	executions.Store(0)
	got := lines(t, s, query)
	require.Len(t, got, rows)
	for i, id := range got {
		require.Equal(t, strconv.Itoa(i), id)
	}
	assert.Greater(t, cuts.Load(), int32(8), "more cuts than one call has attempts")
	assert.EqualValues(t, 1, executions.Load())
}

func TestAJobRunsOnceWhetherItsRequestOrItsReplyIsLost(t *testing.T) {
	cluster := toSpark(t)
	for _, arrives := range []bool{false, true} {
		var cuts atomic.Int32
		s := sessionOf(t, connect(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
			if executes(r) && cuts.Load() == 0 {
				if w = (&cutter{w, 0, &cuts}); !arrives {
					_, _ = w.Write([]byte{0})
				}
			}
			cluster.ServeHTTP(w, r)
		})))
		dir := filepath.Join(t.TempDir(), "rows")
		files, err := s.Write(t.Context(), "SELECT * FROM range(5) t(id)", engine.Layout{Dir: dir, Columns: ids})
		require.NoError(t, err)
		require.Len(t, files, 1)
		assert.EqualValues(t, 5, files[0].Rows)
		assert.Equal(t, pathsOf(files), filesIn(dir))
		assert.EqualValues(t, 1, cuts.Load())
	}
}

func TestACallThatOnlyAsksIsMadeAgain(t *testing.T) {
	cluster := toSpark(t)
	var calls atomic.Int32
	s := sessionOf(t, connect(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/AnalyzePlan") && calls.Add(1) == 1 {
			http.Error(w, "no healthy upstream", http.StatusServiceUnavailable)
			return
		}
		cluster.ServeHTTP(w, r)
	})))
	_, err := s.AdoptNative(t.Context(), "SELECT 1 AS one")
	require.NoError(t, err)
	assert.Greater(t, calls.Load(), int32(1))
}
