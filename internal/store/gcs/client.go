package gcs

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"cloud.google.com/go/auth/credentials"
	"cloud.google.com/go/storage"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/option"
	transport "google.golang.org/api/transport/http"

	"github.com/atlas/atlas/internal/base/googleauth"
)

const (
	// defaultPatience is how long a call may make no progress, and progressBytes how much of a transfer counts as some.
	defaultPatience = time.Minute
	progressBytes   = 256 << 10
)

var errStalled = errors.New("GCS stopped answering")

// clients holds one client for each value of STORAGE_EMULATOR_HOST, the empty one included.
var clients struct {
	sync.Mutex
	byEmulator map[string]*storage.Client
}

func sharedClient() (*storage.Client, error) {
	clients.Lock()
	defer clients.Unlock()
	emulator := os.Getenv("STORAGE_EMULATOR_HOST")
	if client := clients.byEmulator[emulator]; client != nil {
		return client, nil
	}
	client, err := newClient(emulator != "")
	if err != nil {
		return nil, fmt.Errorf("connecting to GCS: %w", err)
	}
	if clients.byEmulator == nil {
		clients.byEmulator = map[string]*storage.Client{}
	}
	clients.byEmulator[emulator] = client
	return client, nil
}

// newClient leaves retries to its callers, who must know whether an earlier attempt may have taken effect.
// The library finds an emulator's address by itself.
func newClient(emulated bool) (*storage.Client, error) {
	ctx, signIn := context.Background(), option.WithoutAuthentication()
	if !emulated {
		found, err := googleauth.Credentials(credentials.DetectOptions{Scopes: []string{storage.ScopeFullControl, "https://www.googleapis.com/auth/cloud-platform"}})
		if err != nil {
			return nil, err
		}
		signIn = option.WithAuthCredentials(found)
	}
	signed, _, err := transport.NewClient(ctx, signIn)
	if err != nil {
		return nil, err
	}
	client, err := storage.NewClient(ctx, signIn, storage.WithJSONReads(), option.WithHTTPClient(&http.Client{Transport: asStored{signed.Transport}}))
	if err == nil {
		client.SetRetry(storage.WithPolicy(storage.RetryNever))
	}
	return client, err
}

// asStored asks for objects as they are stored, so that neither GCS nor net/http unpacks one. The library's
// ReadCompressed does not work with the JSON API.
type asStored struct{ http.RoundTripper }

func (t asStored) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Query().Get("alt") == "media" {
		r = r.Clone(r.Context())
		r.Header.Set("Accept-Encoding", gzipEncoding)
	}
	return t.RoundTripper.RoundTrip(r)
}

func statusOf(err error) int {
	if apiErr, ok := errors.AsType[*googleapi.Error](err); ok {
		return apiErr.Code
	}
	if errors.Is(err, storage.ErrObjectNotExist) || errors.Is(err, storage.ErrBucketNotExist) {
		return http.StatusNotFound
	}
	return 0
}

func transient(err error) bool {
	if errors.Is(err, googleauth.ErrNoToken) {
		return false
	}
	if statusOf(err) != 0 {
		return storage.ShouldRetry(err)
	}
	if dnsErr, ok := errors.AsType[*net.DNSError](err); ok && dnsErr.IsNotFound {
		return false
	}
	_, network := errors.AsType[*net.OpError](err)
	// net/http does not export its HTTP/2 errors.
	reset := strings.Contains(err.Error(), "http2: ") || strings.Contains(err.Error(), "stream error: ")
	return network || reset || errors.Is(err, errStalled) || storage.ShouldRetry(err)
}

// mayHaveApplied reports whether a write that failed with err can have taken effect all the same.
func mayHaveApplied(err error) bool {
	status := statusOf(err)
	return err != nil && (status == 0 || status == http.StatusRequestTimeout || status >= http.StatusInternalServerError)
}

// watchdog cancels a request that makes no progress. A fixed deadline would also end large, healthy transfers.
type watchdog struct {
	ctx      context.Context
	cancel   context.CancelCauseFunc
	timer    *time.Timer
	patience time.Duration
}

func watch(ctx context.Context, patience time.Duration) *watchdog {
	ctx, cancel := context.WithCancelCause(ctx)
	return &watchdog{ctx: ctx, cancel: cancel, patience: patience, timer: time.AfterFunc(patience, func() { cancel(errStalled) })}
}

func (w *watchdog) progress() { w.timer.Reset(w.patience) }
func (w *watchdog) pause()    { w.timer.Stop() }
func (w *watchdog) stop()     { w.pause(); w.cancel(nil) }

// explain tells a stall apart from the cancellation that it caused.
func (w *watchdog) explain(err error) error {
	if err != nil && errors.Is(context.Cause(w.ctx), errStalled) {
		return fmt.Errorf("%w for %s", errStalled, w.patience)
	}
	return err
}
