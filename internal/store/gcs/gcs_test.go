package gcs_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"cloud.google.com/go/storage"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/internal/store/gcs"
	"github.com/atlas/atlas/internal/store/storetest"
)

// mishap answers one request in place of the emulator, to which forward passes it on.
type mishap func(w http.ResponseWriter, r *http.Request, forward http.Handler)

// proxy stands before the emulator, and lets the next requests meet the planned mishaps.
type proxy struct {
	mu       sync.Mutex
	planned  []mishap
	requests []string
}

func faultyGCS(t *testing.T) (store.Store, *proxy) { return faulty(t, storetest.GCS(t)) }

// faulty returns the whole bucket of a URI, behind a proxy.
func faulty(t *testing.T, uri string) (store.Store, *proxy) {
	emulator, err := url.Parse(os.Getenv("STORAGE_EMULATOR_HOST"))
	require.NoError(t, err)
	p, forward := new(proxy), httputil.NewSingleHostReverseProxy(emulator)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		if r.Method != http.MethodGet {
			assert.NotEmpty(t, r.URL.Query().Get("ifGenerationMatch"), "a write without a precondition")
		}
		assert.Empty(t, r.Header.Get("Authorization"))
		p.next(r)(w, r, forward)
	}))
	server.Config.SetKeepAlivesEnabled(false) // Or net/http would hide some mishaps with retries of its own.
	server.Start()
	t.Cleanup(server.Close)
	t.Setenv("STORAGE_EMULATOR_HOST", server.URL)
	bucket, _, _ := strings.Cut(strings.TrimPrefix(uri, "gs://"), "/")
	return gcs.Impatient(bucket, time.Second), p
}

func (p *proxy) next(r *http.Request) (m mishap) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.requests = append(p.requests, r.Method)
	if len(p.planned) == 0 {
		return pass
	}
	m, p.planned = p.planned[0], p.planned[1:]
	return m
}

func (p *proxy) plan(mishaps ...mishap) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.planned, p.requests = mishaps, nil
}

func (p *proxy) seen() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return strings.Join(p.requests, " ")
}

func pass(w http.ResponseWriter, r *http.Request, forward http.Handler) { forward.ServeHTTP(w, r) }

func stall(_ http.ResponseWriter, r *http.Request, _ http.Handler) { <-r.Context().Done() }

func status(code int) mishap {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.WriteHeader(code)
		fmt.Fprintf(w, `{"error":{"code":%d,"message":"planned"}}`, code)
	}
}

// loseReply lets the request take effect, runs meanwhile, and cuts the connection.
func loseReply(meanwhile func()) mishap {
	return func(_ http.ResponseWriter, r *http.Request, forward http.Handler) {
		forward.ServeHTTP(httptest.NewRecorder(), r)
		meanwhile()
		panic(http.ErrAbortHandler)
	}
}

// halfReply sends the first half of the reply, and then meets the other mishap.
func halfReply(then mishap) mishap {
	return func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		reply := httptest.NewRecorder()
		forward.ServeHTTP(reply, r)
		maps.Copy(w.Header(), reply.Header())
		w.WriteHeader(reply.Code)
		_, _ = w.Write(reply.Body.Next(reply.Body.Len() / 2))
		_ = http.NewResponseController(w).Flush()
		then(w, r, forward)
	}
}

func cut(http.ResponseWriter, *http.Request, http.Handler) { panic(http.ErrAbortHandler) }

// The retry of a write whose reply was lost is refused because of the write itself. Reporting a conflict
// would make the caller commit the same rows again.
func TestALostReplyIsRecognised(t *testing.T) {
	s, p := faultyGCS(t)
	expect := store.Absent
	for _, text := range []string{"created", "replaced"} {
		p.plan(loseReply(func() {}))
		expect = storetest.Write(t, s, "x", text, expect).Generation
		require.Equal(t, "POST POST GET", p.seen())
		data, info, err := store.Read(t.Context(), s, "x")
		require.NoError(t, err)
		require.Equal(t, text, string(data))
		require.Equal(t, info.Generation, expect)
	}
	p.plan(loseReply(func() {}))
	require.NoError(t, s.Delete(t.Context(), "x", expect))
	require.Empty(t, storetest.Names(t, s, store.Range{}))
}

func TestAnotherWritersEqualBytesAreNotOurs(t *testing.T) {
	s, p := faultyGCS(t)
	storetest.Write(t, s, "x", "same", store.Absent)
	p.plan(loseReply(func() {}))
	_, err := store.Write(t.Context(), s, "x", []byte("same"), store.Absent)
	require.ErrorIs(t, err, store.ErrPrecondition)
}

func TestAWriteThatWasBuiltUponIsNotCalledRefused(t *testing.T) {
	s, p := faultyGCS(t)
	first := storetest.Write(t, s, "x", "1", store.Absent)
	p.plan(loseReply(func() {
		_, info, _ := store.Read(t.Context(), s, "x")
		_, _ = store.Write(t.Context(), s, "x", []byte("3"), info.Generation)
	}))
	_, err := store.Write(t.Context(), s, "x", []byte("2"), first.Generation)
	require.ErrorContains(t, err, "outcome is unknown")
	require.NotErrorIs(t, err, store.ErrPrecondition)
	require.Equal(t, "3", storetest.Read(t, s, "x"))
}

// The retry of an unconditional delete would remove the bookmark that was written in the meantime.
func TestARetriedDeleteSparesANewerObject(t *testing.T) {
	s, p := faultyGCS(t)
	storetest.Write(t, s, "x", "old", store.Absent)
	p.plan(pass, loseReply(func() { _, _ = store.Write(t.Context(), s, "x", []byte("new"), store.Absent) }))
	require.NoError(t, s.Delete(t.Context(), "x", store.Current))
	require.Equal(t, "new", storetest.Read(t, s, "x"))
}

func TestPassingFaultsAreRetried(t *testing.T) {
	s, p := faultyGCS(t)
	text := strings.Repeat("0123456789", 100_000)
	p.plan(status(503), status(429), stall)
	start := time.Now()
	info := storetest.Write(t, s, "x", text, store.Absent)
	require.Equal(t, "POST POST POST POST", p.seen())
	require.Greater(t, time.Since(start), 1300*time.Millisecond, "the stall and three pauses")

	p.plan(status(500), halfReply(cut), status(503), halfReply(stall))
	require.Equal(t, text, storetest.Read(t, s, "x"))
	p.plan(status(429), halfReply(cut))
	require.Equal(t, []string{"x"}, storetest.Names(t, s, store.Range{}))
	p.plan(status(503))
	require.NoError(t, s.Delete(t.Context(), "x", info.Generation))
	require.Equal(t, "DELETE DELETE", p.seen())
}

func TestADamagedDownloadIsAnError(t *testing.T) {
	s, p := faultyGCS(t)
	storetest.Write(t, s, "x", "abcdef", store.Absent)
	p.plan(halfReply(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { fmt.Fprint(w, "XYZ") }))
	_, _, err := store.Read(t.Context(), s, "x")
	require.Regexp(t, "CRC|checksum", err)
}

// A bookmark that cannot be read must not pass for a first run.
func TestForbiddenIsNeverNotFound(t *testing.T) {
	s, p := faultyGCS(t)
	for _, call := range everyCall(t, s) {
		p.plan(status(403))
		err := call()
		require.ErrorContains(t, err, "permission denied")
		require.NotErrorIs(t, err, store.ErrNotFound)
		require.NotErrorIs(t, err, store.ErrPrecondition)
		require.NotContains(t, p.seen(), " ", "a refusal is not retried")
	}
}

func TestAMissingBucketIsNotAnEmptyLake(t *testing.T) {
	storetest.GCS(t)
	for _, call := range everyCall(t, storetest.Open(t, "gs://misspelt/lake")) {
		err := call()
		require.ErrorContains(t, err, "the bucket misspelt does not exist")
		require.NotErrorIs(t, err, store.ErrNotFound)
	}
}

func everyCall(t *testing.T, s store.Store) []func() error {
	ctx := t.Context()
	return []func() error{
		func() error { _, _, err := store.Read(ctx, s, "x"); return err },
		func() error { _, err := store.Write(ctx, s, "x", nil, store.Absent); return err },
		func() error { _, err := s.List(ctx, store.Range{}); return err },
		func() error { return s.Delete(ctx, "x", store.Current) },
		func() error { return s.Delete(ctx, "x", "1") },
	}
}

// "gcloud storage cp --gzip-local" stores a file compressed under its plain name.
func TestAnObjectWithContentEncodingReadsAsTheOriginal(t *testing.T) {
	s, text := storetest.NewGCS(t), strings.Repeat("a,b\n", 10_000)
	client, err := storage.NewClient(t.Context())
	require.NoError(t, err)
	defer client.Close()
	bucket, prefix, _ := strings.Cut(strings.TrimPrefix(s.URI(), "gs://"), "/")
	w := client.Bucket(bucket).Object(prefix + "/x.csv").NewWriter(t.Context())
	w.ContentEncoding = "gzip"
	zipped := gzip.NewWriter(w)
	_, err = io.WriteString(zipped, text)
	require.NoError(t, errors.Join(err, zipped.Close(), w.Close()))

	data, info, err := store.Read(t.Context(), s, "x.csv")
	require.NoError(t, err)
	require.Equal(t, text, string(data))
	listed, err := s.List(t.Context(), store.Range{})
	require.NoError(t, err)
	info.Modified = listed[0].Modified
	require.Equal(t, []store.Info{info}, listed)
}
