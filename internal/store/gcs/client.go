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

	"cloud.google.com/go/storage"
	"google.golang.org/api/googleapi"
)

// defaultPatience is how long a call may make no progress.
const defaultPatience = time.Minute

var errStalled = errors.New("GCS stopped answering")

// clients holds one client for each value of STORAGE_EMULATOR_HOST, the empty one included.
var clients struct {
	sync.Mutex
	byEmulator map[string]*storage.Client
}

// sharedClient leaves retries to its callers, who must know whether an earlier attempt may have taken effect.
func sharedClient() (*storage.Client, error) {
	clients.Lock()
	defer clients.Unlock()
	emulator := os.Getenv("STORAGE_EMULATOR_HOST")
	if client := clients.byEmulator[emulator]; client != nil {
		return client, nil
	}
	// The library reads the variable too, and then looks for no credentials.
	client, err := storage.NewClient(context.Background(), storage.WithJSONReads())
	if err != nil {
		return nil, fmt.Errorf("connecting to GCS (sign in with `gcloud auth application-default login`, "+
			"or set GOOGLE_APPLICATION_CREDENTIALS): %w", err)
	}
	client.SetRetry(storage.WithPolicy(storage.RetryNever))
	if clients.byEmulator == nil {
		clients.byEmulator = map[string]*storage.Client{}
	}
	clients.byEmulator[emulator] = client
	return client, nil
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
