package pg

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
)

// Patience is how long a transaction may show no progress, unless the session has a statement_timeout. Tests shorten it.
var Patience = 3 * time.Minute

// growth multiplies the patience of the attempt that follows errSlow.
const growth = 20

var errSlow = errors.New("a statement showed no progress, and was cancelled to see whether the server still answers")

// grace is how long a server may take over what needs no work.
func grace() time.Duration { return max(Patience/6, 3*time.Second) }

// meteredConn counts the reads and writes that moved bytes.
type meteredConn struct {
	net.Conn
	moves atomic.Int64
}

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := net.Dialer{KeepAliveConfig: net.KeepAliveConfig{Enable: true}}
	conn, err := dialer.DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return &meteredConn{Conn: conn}, nil
}

func (c *meteredConn) Read(p []byte) (int, error)  { return c.count(c.Conn.Read(p)) }
func (c *meteredConn) Write(p []byte) (int, error) { return c.count(c.Conn.Write(p)) }

func (c *meteredConn) count(n int, err error) (int, error) {
	if n > 0 {
		c.moves.Add(1)
	}
	return n, err
}

// watch is the deadline on one transaction's progress.
//
// Keep-alives do not notice a frozen backend, whose kernel still answers them. And nothing that the server shows
// tells one from a backend that computes: only a request to cancel does, which a live one obeys.
// So that is the last resort, and a live backend gets the work again, with more time.
type watch struct {
	config   *pgx.ConnConfig
	socket   *meteredConn
	cancel   func(context.Context) error
	backend  string
	patience time.Duration
}

func (c *Client) begin(ctx context.Context, begin string) (*watch, error) {
	ctx, cancel := context.WithTimeout(ctx, grace())
	defer cancel()
	conn := c.conn.PgConn()
	results, err := conn.Exec(ctx, begin+";"+settings).ReadAll()
	if err != nil {
		return nil, err
	}
	socket := conn.Conn()
	if encrypted, ok := socket.(*tls.Conn); ok {
		socket = encrypted.NetConn()
	}
	row := results[len(results)-1].Rows[0]
	w := &watch{config: c.config, socket: socket.(*meteredConn), cancel: conn.CancelRequest, backend: string(row[0]), patience: Patience}
	// A live server ends a statement by itself at this timeout.
	timeout, err := strconv.Atoi(string(row[1]))
	if timeout > 0 {
		w.patience = time.Duration(timeout)*time.Millisecond + grace()
	}
	return w, err
}

// guard runs work, and ends it if it stalls.
func (w *watch) guard(ctx context.Context, work func(context.Context) error) error {
	ctx, stop := context.WithCancelCause(ctx)
	frozen := fmt.Errorf("the server's process %s showed no progress for %s, and does not answer a request to cancel: "+
		"have the server's owner end that process or restart the server, and run again", w.backend, w.patience)
	stalled := make(chan bool, 1)
	go func() {
		cancelled := false
		for w.awaitStall(ctx) {
			cancelled = true
			moves := w.socket.moves.Load()
			waiting, cancel := context.WithTimeout(ctx, grace())
			_ = w.cancel(waiting) // Only the backend's answer counts.
			<-waiting.Done()
			cancel()
			if w.socket.moves.Load() == moves {
				stop(frozen)
			}
		}
		stalled <- cancelled
	}()
	err := work(ctx)
	stop(nil)
	switch {
	case !<-stalled || err == nil:
		return err
	case errors.Is(context.Cause(ctx), frozen):
		return frozen
	case Code(err) == "57014":
		return errSlow
	default:
		return err
	}
}

// awaitStall returns true once no byte has moved, and the backend has been seen at one thing, for all of the patience.
func (w *watch) awaitStall(ctx context.Context) bool {
	ticker := time.NewTicker(min(w.patience, Patience) / 30)
	defer ticker.Stop()
	moves, activity, since := w.socket.moves.Load(), "", time.Now()
	for time.Since(since) < w.patience {
		select {
		case <-ctx.Done():
			return false
		case <-ticker.C:
		}
		if w.socket.moves.Load() == moves {
			if now := w.activity(ctx); now != "" && now != activity {
				activity, since = now, time.Now()
			}
		}
		if now := w.socket.moves.Load(); now != moves {
			moves, since = now, time.Now()
		}
	}
	return ctx.Err() == nil
}

// activity says, through a connection of its own, what the backend and its workers wait for. It is "" if that is unknown.
func (w *watch) activity(ctx context.Context) (activity string) {
	ctx, cancel := context.WithTimeout(ctx, grace())
	defer cancel()
	if conn, err := pgx.ConnectConfig(ctx, w.config); err == nil {
		defer conn.Close(ctx)
		_ = conn.QueryRow(ctx, `SELECT coalesce(string_agg(ROW(pid, query_start, wait_event)::text, '' ORDER BY pid), '')
			FROM pg_stat_activity WHERE $1::int IN (pid, leader_pid)`, w.backend).Scan(&activity)
	}
	return activity
}
