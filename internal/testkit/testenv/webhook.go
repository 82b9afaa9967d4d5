package testenv

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
)

// Webhook is a local server that keeps the bodies which it accepts.
type Webhook struct {
	// URL has a path, as a secret address does.
	URL string

	mutex  sync.Mutex
	status int
	bodies []string
}

// NewWebhook starts one that accepts everything.
func NewWebhook(tb testing.TB) *Webhook {
	w := &Webhook{status: http.StatusOK}
	server := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		w.mutex.Lock()
		defer w.mutex.Unlock()
		if w.status == http.StatusOK {
			w.bodies = append(w.bodies, string(body))
		}
		// Servers do repeat an address in their errors.
		reply.Header().Set("Location", w.URL)
		http.Error(reply, w.URL, w.status)
	}))
	tb.Cleanup(server.Close)
	w.URL = server.URL + "/hooks/s3cr3t-path"
	return w
}

// Answer sets the status of its replies.
func (w *Webhook) Answer(status int) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.status = status
}

// Take returns the bodies that it has accepted since the last call.
func (w *Webhook) Take() (bodies []string) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	bodies, w.bodies = w.bodies, nil
	return bodies
}
