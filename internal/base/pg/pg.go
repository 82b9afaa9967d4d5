// Package pg runs transactions on PostgreSQL, for sources and sinks. It owns their settings, retries and deadline.
package pg

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/retry"
)

const connectTimeout = 15 * time.Second

// settings last for one transaction, so they also work through a connection pooler.
const settings = `SET LOCAL extra_float_digits = 3;
SELECT set_config('lock_timeout', '30s', true) WHERE current_setting('lock_timeout') = '0';
SELECT pg_backend_pid(), (extract(epoch FROM current_setting('statement_timeout')::interval) * 1000)::bigint`

// Client holds at most one connection, and is not for concurrent use.
type Client struct {
	config *pgx.ConnConfig
	conn   *pgx.Conn
}

// NewClient takes the configuration over. It does not connect.
func NewClient(config *pgx.ConnConfig) *Client {
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = connectTimeout
	}
	config.DialFunc = dial
	config.DefaultQueryExecMode = pgx.QueryExecModeExec // A prepared statement would not survive a change of schema.
	config.RuntimeParams["client_encoding"] = "UTF8"
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "atlas"
	}
	return &Client{config: config}
}

// Close ends the connection, which rolls back. The next transaction opens another.
func (c *Client) Close() {
	if c.conn != nil {
		Close(c.conn.PgConn())
		c.conn = nil
	}
}

// Close ends a connection. Whatever was committed stays so.
func Close(conn *pgconn.PgConn) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = conn.Close(ctx)
}

// Work is the body of a transaction. It may be called again, also after a commit that went unanswered.
type Work func(ctx context.Context, conn *pgx.Conn) error

// Transact runs the statements of begin, then work, and commits. After a fault that can pass it starts again
// on a new connection.
func (c *Client) Transact(ctx context.Context, begin string, work Work) error {
	patience := time.Duration(0)
	err := Retry(ctx, func(ctx context.Context) error {
		err := c.attempt(ctx, begin, &patience, work)
		if err != nil {
			c.Close()
		}
		return err
	})
	switch Code(err) {
	case "55P03":
		return fmt.Errorf("%w: another session holds the table, so look for it in pg_stat_activity, or set a longer lock_timeout", err)
	case "57014":
		return fmt.Errorf("%w: if statement_timeout ended it, set a longer one in the URL or for the role", err)
	default:
		return err
	}
}

func (c *Client) attempt(ctx context.Context, begin string, patience *time.Duration, work Work) (err error) {
	if c.conn == nil {
		if c.conn, err = pgx.ConnectConfig(ctx, c.config); err != nil {
			return err
		}
	}
	w, err := c.begin(ctx, begin)
	if err != nil {
		return err
	}
	w.patience = max(w.patience, *patience)
	err = w.guard(ctx, func(ctx context.Context) error {
		if err := work(ctx, c.conn); err != nil {
			return err
		}
		return c.conn.PgConn().Exec(ctx, "commit").Close()
	})
	if errors.Is(err, errSlow) {
		*patience = w.patience * growth
	}
	return err
}

// Refusal returns the server's error, or an empty one if err is of another kind.
func Refusal(err error) *pgconn.PgError {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusal
	}
	return new(pgconn.PgError)
}

// Code returns the SQLSTATE of an error, or "".
func Code(err error) string { return Refusal(err).Code }

// Retry calls work again after a fault that can pass.
func Retry(ctx context.Context, work func(context.Context) error) error {
	return retry.Do(ctx, transient, work)
}

func transient(err error) bool {
	if fault.Of(err) != fault.Failed {
		return false
	}
	switch code := Code(err); code {
	case "":
	// Serialization or a standby's conflict, deadlock, too many connections, idle and lock timeouts, a slot in use, shutdown and start-up.
	case "40001", "40P01", "53300", "25P03", "55P03", "55006", "57P01", "57P02", "57P03", "57P05":
		return true
	default:
		return strings.HasPrefix(code, "08")
	}
	if dnsErr, ok := errors.AsType[*net.DNSError](err); ok {
		return !dnsErr.IsNotFound
	}
	_, network := errors.AsType[*net.OpError](err)
	return network || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) || errors.Is(err, pgconn.ErrConnClosed) ||
		errors.Is(err, context.DeadlineExceeded) || pgconn.Timeout(err) || errors.Is(err, errSlow)
}
