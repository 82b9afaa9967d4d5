package source_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/internal/base/fault"
	delivery "github.com/atlas/atlas/internal/source"
)

func serve(t *testing.T, handler http.HandlerFunc) string {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func TestAnUnchangedURLIsNotDownloaded(t *testing.T) {
	for name, etag := range map[string]bool{"by ETag": true, "by time": false} {
		t.Run(name, func(t *testing.T) {
			var version, downloads atomic.Int64
			url := serve(t, func(w http.ResponseWriter, r *http.Request) {
				if etag {
					w.Header().Set("ETag", fmt.Sprintf(`"%d"`, version.Load()))
				}
				recorder := httptest.NewRecorder()
				recorder.Header().Set("ETag", w.Header().Get("ETag"))
				for _, to := range []http.ResponseWriter{recorder, w} {
					http.ServeContent(to, r, "", time.Unix(1e9+version.Load(), 0), strings.NewReader(fmt.Sprintln("id\n", version.Load())))
					if to == recorder && recorder.Code == http.StatusOK {
						downloads.Add(1)
					}
				}
			})
			from, env := source.CSV{Path: url + "/f.csv?day=1"}, delivery.Env{Scratch: t.TempDir()}
			require.Equal(t, []string{"0"}, readIn(t, env, from, inferred).rows)
			require.EqualValues(t, 1, downloads.Load())

			env = delivery.Env{Scratch: t.TempDir(), Previous: list(t, env, from)}
			require.Equal(t, env.Previous, list(t, env, from))
			require.EqualValues(t, 2, downloads.Load())
			require.Equal(t, []string{"0"}, readIn(t, env, from, inferred).rows, "a batch run stages what is unchanged")

			list(t, env, source.CSV{Path: url + "/f.csv?day=2"})
			require.EqualValues(t, 4, downloads.Load())

			version.Store(1)
			require.Equal(t, []string{"1"}, readIn(t, env, from, inferred).rows)
			_, err := from.Delivery().Stage(t.Context(), delivery.Env{Scratch: t.TempDir()}, env.Previous, inferred)
			requireFault(t, fault.Failed, err, "changed after it was listed")
		})
	}
}

func TestADownloadIsRetried(t *testing.T) {
	var calls atomic.Int64
	body := gzipped(t, gzipped(t, "id\n1\n2\n"))
	url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		switch calls.Add(1) {
		case 1:
			w.WriteHeader(http.StatusServiceUnavailable)
		case 2:
			w.Header().Set("Content-Length", "7")
			_, _ = io.WriteString(w, "id\n1\n")
		default:
			w.Header().Set("Content-Encoding", "gzip")
			_, _ = io.WriteString(w, body)
		}
	})
	require.Equal(t, []string{"1", "2"}, read(t, source.CSV{Path: url}, nil, inferred).rows)
	require.EqualValues(t, 3, calls.Load())
}

func TestCredentialsStayWithTheirHostAndOutOfMessages(t *testing.T) {
	external := serve(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "leaked\n%t\n", strings.Contains(fmt.Sprint(r.Header), "hunter2"))
	})
	var calls atomic.Int64
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch calls.Add(1); {
		case r.URL.Path == "/loop":
			http.Redirect(w, r, r.URL.String(), http.StatusFound)
		case r.Header.Get("X-Key") == "hunter2":
			http.Redirect(w, r, external, http.StatusFound)
		default:
			w.WriteHeader(http.StatusForbidden)
		}
	})
	private := strings.Replace(url, "://", "://user:hunter2@", 1)
	from := source.CSV{Path: private + "/f?token=hunter2", HeaderSecret: "KEY"}
	env := delivery.Env{Scratch: t.TempDir(), Getenv: func(string) string { return "X-Key: hunter2" }}
	require.Equal(t, []string{"false"}, readIn(t, env, from, inferred).rows)
	spec, err := from.Delivery().Spec()
	require.NoError(t, err)
	require.Equal(t, []string{"KEY"}, spec.Secrets)
	require.NotContains(t, fmt.Sprint(spec, list(t, env, from)), "hunter2")

	calls.Store(0)
	for _, c := range []struct{ path, secret, message string }{
		{"/f", "X-Key: not-hunter2", "403"}, {"/f", "hunter2", "one header"}, {"/loop", "X-Key: hunter2", "redirects"},
	} {
		env.Getenv = func(string) string { return c.secret }
		_, err := stageIn(t, env, source.CSV{Path: private + c.path + "?token=hunter2", HeaderSecret: "KEY"}, inferred)
		require.ErrorContains(t, err, c.message)
		require.NotContains(t, err.Error(), "hunter2")
	}
	require.EqualValues(t, 1+10, calls.Load(), "a refusal is not retried")
}
