package files

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/source"
)

func TestAServerThatFallsSilentIsAskedAgain(t *testing.T) {
	var calls atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		call := calls.Add(1)
		if call > 1 {
			_, _ = io.WriteString(w, "12345")
			w.(http.Flusher).Flush()
		}
		if call <= 2 {
			<-r.Context().Done()
			return
		}
		_, _ = io.WriteString(w, "6789")
	}))
	defer server.Close()
	w, err := newWeb(Source{Path: server.URL}, source.Env{Scratch: t.TempDir()})
	require.NoError(t, err)
	w.stall = 200 * time.Millisecond
	objects, err := w.list(t.Context())
	require.NoError(t, err)
	require.Equal(t, "e3069283", objects[0].Checksum)
}
