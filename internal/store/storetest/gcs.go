// Package storetest gives tests an emulated GCS, and a way to watch and break a store's calls.
package storetest

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/fsouza/fake-gcs-server/fakestorage"
)

var sharedEmulator = sync.OnceValues(func() (*emulator, error) {
	fake, err := fakestorage.NewServerWithOptions(fakestorage.Options{NoListener: true})
	if err != nil {
		return nil, err
	}
	e := &emulator{fake: fake}
	// The server and the variable last as long as the process: t.Setenv would rule out t.Parallel.
	return e, os.Setenv("STORAGE_EMULATOR_HOST", httptest.NewServer(e).URL)
})

// GCS returns gs://bucket/prefix in a new bucket of an emulator that runs on loopback inside the test process.
// STORAGE_EMULATOR_HOST points to it from the first call on, for child processes too.
func GCS(tb testing.TB) string {
	tb.Helper()
	e, err := sharedEmulator()
	if err != nil {
		tb.Fatalf("starting the GCS emulator: %v", err)
	}
	bucket := "atlas-" + strings.ToLower(rand.Text()[:12])
	e.fake.CreateBucketWithOpts(fakestorage.CreateBucketOpts{Name: bucket})
	return "gs://" + bucket + "/lake"
}

// emulator adds what fake-gcs-server leaves out: it ignores the preconditions of a delete, and creates the
// bucket of an upload. Writes take turns, so that a check and its change are atomic.
type emulator struct {
	fake *fakestorage.Server
	mu   sync.RWMutex
	// strict holds each *StrictBucket by its name.
	strict sync.Map
}

func (e *emulator) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// A slow or dead client must not hold the lock, so the request and the reply are buffered.
	body, err := io.ReadAll(r.Body)
	if err != nil {
		refuse(w, http.StatusBadRequest)
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	reply := httptest.NewRecorder()
	var cut bool
	bucket, name := target(r)
	if b, ok := e.strict.Load(bucket); ok {
		cut = b.(*StrictBucket).serve(reply, r, name, e.serve)
	} else {
		e.serve(reply, r)
	}
	for key, values := range reply.Header() {
		w.Header()[key] = values
	}
	w.WriteHeader(reply.Code)
	if cut {
		_, _ = w.Write(reply.Body.Next(reply.Body.Len() * 3 / 5))
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	}
	_, _ = reply.Body.WriteTo(w)
}

// target returns the bucket of a request, and the object if the path names one.
func target(r *http.Request) (bucket, name string) {
	_, rest, _ := strings.Cut(r.URL.Path, "/storage/v1/b/")
	bucket, rest, _ = strings.Cut(rest, "/")
	_, name, _ = strings.Cut(rest, "/")
	return bucket, name
}

func (e *emulator) serve(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodGet || r.Method == http.MethodHead {
		e.mu.RLock()
		defer e.mu.RUnlock()
	} else {
		e.mu.Lock()
		defer e.mu.Unlock()
	}
	if status := e.check(r); status != http.StatusOK {
		refuse(w, status)
		return
	}
	e.fake.HTTPHandler().ServeHTTP(w, r)
}

func (e *emulator) check(r *http.Request) int {
	bucket, name := target(r)
	if strings.HasPrefix(r.URL.Path, "/upload/storage/v1/b/") {
		reply := httptest.NewRecorder()
		e.fake.HTTPHandler().ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/storage/v1/b/"+bucket, nil))
		return reply.Code
	}
	if want := r.URL.Query().Get("ifGenerationMatch"); r.Method == http.MethodDelete && want != "" {
		if object, err := e.fake.GetObjectStreaming(bucket, name); err == nil {
			defer object.Close()
			if strconv.FormatInt(object.Generation, 10) != want {
				return http.StatusPreconditionFailed
			}
		}
	}
	return http.StatusOK
}

func refuse(w http.ResponseWriter, status int) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"error":{"code":%d,"message":%q}}`, status, http.StatusText(status))
}
