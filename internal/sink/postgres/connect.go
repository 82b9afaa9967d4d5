// Package postgres replicates a table into PostgreSQL 15 or later.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/retry"
	"github.com/atlas/atlas/internal/sink"
	"github.com/atlas/atlas/internal/sink/positions"
)

const (
	connectTimeout = 15 * time.Second
	// shortTimeout bounds the calls whose time does not depend on the number of rows.
	shortTimeout = time.Minute
	// oldestServer brought unique indexes with NULLS NOT DISTINCT.
	oldestServer = 15
)

// settings last for one transaction, so they also work through a connection pooler.
// The idle timeout frees the locks of a client that vanished without closing its connection.
const settings = `SET LOCAL extra_float_digits = 3; SET LOCAL jit = off;
SELECT set_config(name, value, true)
FROM (VALUES ('lock_timeout', '30s'), ('idle_in_transaction_session_timeout', '2min')) AS s (name, value)
WHERE current_setting(name) = '0'`

type target struct {
	config *pgx.ConnConfig
	conn   *pgx.Conn
	// schema is filled in by Open if the declaration names none.
	schema, table string
}

// Open connects to the database at url, which comes from the named secret. An empty schema means the search path's.
func Open(ctx context.Context, secret, url, schema, table string) (sink.Target, error) {
	config, err := parseURL(url)
	if err != nil {
		return nil, fault.Usage.Errorf("%s is not a valid PostgreSQL URL: %w", secret, err)
	}
	t := &target{config: config, schema: schema, table: table}
	if err := t.transact(ctx, readOnly, shortTimeout, t.resolve); err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return t, nil
}

// parseURL repeats nothing of a URL that it refuses: where the password of a malformed one ends is anybody's guess.
func parseURL(url string) (*pgx.ConnConfig, error) {
	const advice = "write postgres://user:password@host:port/database, with @ / ? # % and spaces in a value percent-encoded"
	_, rest, _ := strings.Cut(url, "://")
	if at := strings.LastIndex(rest, "@"); at >= 0 && strings.ContainsAny(rest[:at], "@/?#") {
		return nil, errors.New(advice)
	}
	config, err := pgx.ParseConfig(url)
	if err != nil {
		return nil, errors.New(advice + ", and check its parameters and the files that they name")
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = connectTimeout
	}
	config.DialFunc = (&net.Dialer{KeepAliveConfig: net.KeepAliveConfig{Enable: true}}).DialContext
	config.DefaultQueryExecMode = pgx.QueryExecModeExec // A prepared statement would not survive a change of schema.
	config.RuntimeParams["client_encoding"] = "UTF8"
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "atlas"
	}
	return config, nil
}

func (t *target) resolve(s session) error {
	var version int
	var visible, current *string
	if _, err := s.query(`SELECT current_setting('server_version_num')::int / 10000, current_schema(),
		(SELECT nspname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = to_regclass($1))`,
		positions.Quote(t.table), &version, &current, &visible); err != nil {
		return err
	}
	switch {
	case version < oldestServer:
		return fault.Usage.Errorf("the server is PostgreSQL %d, and Atlas needs %d or later", version, oldestServer)
	case t.schema != "":
	case visible != nil:
		t.schema = *visible
	case current != nil:
		t.schema = *current
	default:
		return fault.Usage.Errorf("the search path has no schema to create the table in: write the table as schema.table")
	}
	return nil
}

func (t *target) Host() string {
	return strings.TrimSuffix(net.JoinHostPort(t.config.Host, strconv.Itoa(int(t.config.Port)))+"/"+t.config.Database, "/")
}

func (t *target) InLake() bool { return false }

func (*target) Ping(context.Context) error { return nil }

func (t *target) Close() error {
	if t.conn != nil {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = t.conn.Close(ctx) // Whatever was committed stays so.
		t.conn = nil
	}
	return nil
}

var (
	readOnly = pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}
	// A load must see what was committed while it waited for its lock, whatever the server's default.
	readWrite = pgx.TxOptions{IsoLevel: pgx.ReadCommitted}
)

// transact runs work in a transaction, again on a new connection after a fault that can pass.
// A timeout of 0 leaves it to TCP keep-alives to notice a dead server.
func (t *target) transact(ctx context.Context, options pgx.TxOptions, timeout time.Duration, work func(session) error) error {
	err := retry.Do(ctx, transient, func(ctx context.Context) error {
		if timeout > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, timeout)
			defer cancel()
		}
		err := t.attempt(ctx, options, work)
		if err != nil {
			t.Close() // This also rolls back.
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("table %q in PostgreSQL at %s: %w", t.table, t.Host(), explain(err))
	}
	return nil
}

func (t *target) attempt(ctx context.Context, options pgx.TxOptions, work func(session) error) (err error) {
	if t.conn == nil {
		if t.conn, err = pgx.ConnectConfig(ctx, t.config); err != nil {
			return err
		}
	}
	short, cancel := context.WithTimeout(ctx, shortTimeout)
	defer cancel()
	tx, err := t.conn.BeginTx(short, options)
	if err != nil {
		return err
	}
	if _, err := tx.Exec(short, settings); err != nil {
		return err
	}
	if err := work(session{ctx: ctx, tx: tx, schema: t.schema, table: t.table}); err != nil {
		return err
	}
	return tx.Commit(ctx)
}

func sqlState(err error) string {
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		return pgErr.Code
	}
	return ""
}

func transient(err error) bool {
	if fault.Of(err) != fault.Failed {
		return false
	}
	switch state := sqlState(err); state {
	case "":
	// Serialization, deadlock, too many connections, idle and lock timeouts, shutdown and start-up.
	case "40001", "40P01", "53300", "25P03", "55P03", "57P01", "57P02", "57P03", "57P05":
		return true
	default:
		return strings.HasPrefix(state, "08")
	}
	if dnsErr, ok := errors.AsType[*net.DNSError](err); ok {
		return !dnsErr.IsNotFound
	}
	_, network := errors.AsType[*net.OpError](err)
	return network || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) || errors.Is(err, pgconn.ErrConnClosed) ||
		errors.Is(err, context.DeadlineExceeded) || pgconn.Timeout(err)
}

// unfit reports whether the server refused a value or a row, as opposed to a statement.
func unfit(err error) bool {
	state := sqlState(err)
	return strings.HasPrefix(state, "22") || strings.HasPrefix(state, "23") || state == "54000"
}

// explain adds the server's detail, the class and the remedy.
func explain(err error) error {
	pgErr, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || fault.Of(err) != fault.Failed {
		return err
	}
	if pgErr.Detail != "" {
		err = fmt.Errorf("%w: %.500s", err, strings.TrimSuffix(pgErr.Detail, "."))
	}
	switch {
	case pgErr.Code == "23505":
		return fault.Rejected.Errorf("%w: mend the rows or, if they only swap values, make the constraint DEFERRABLE INITIALLY DEFERRED", err)
	case unfit(err):
		return fault.Rejected.Errorf("%w: mend the rows upstream, or loosen the target's constraint", err)
	case pgErr.Code == "2BP01", pgErr.Code == "0A000" && pgErr.Detail != "":
		return fmt.Errorf("%w: the source's columns changed, so drop what depends on the column, run again and re-create it", err)
	case pgErr.Code == "42501":
		return fmt.Errorf("%w: the role must own the table, and have CREATE on its schema and TEMPORARY on the database", err)
	case pgErr.Code == "55P03":
		return fmt.Errorf("%w: another session holds the table, so look for it in pg_stat_activity", err)
	default:
		return err
	}
}
