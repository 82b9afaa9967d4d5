package cli

import (
	"context"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
)

// holdTimeout bounds the reading of a request, which has nothing but its header.
const holdTimeout = 10 * time.Second

// hold runs the step that keeps a database's snapshot open, until the process is told to end. A service has no output
// that its caller could read, so the response goes to whoever asks at an address, if one is set. It holds no secret.
func (a *app) hold(ctx context.Context, r *run.Runner, request schedule.Request) error {
	release := func() {}
	respond := sync.OnceValue(func() schedule.Response {
		response, held, err := r.Hold(ctx, request)
		if response.Error = r.PublicError(err); err == nil {
			release = held
		}
		return response
	})
	defer func() { release() }()
	if address := r.Getenv(schedule.ListenVariable); address != "" {
		listener, err := net.Listen("tcp", address)
		if err != nil {
			return fault.Usage.Errorf("%s: %w", schedule.ListenVariable, err)
		}
		server := http.Server{ReadHeaderTimeout: holdTimeout, Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_ = printJSON(w, respond()) // The caller sees a response that is cut short.
		})}
		defer server.Close()
		go func() { _ = server.Serve(listener) }()
	}
	if err := printJSON(a.stdout, respond()); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}
