// Package postgres replicates a table into PostgreSQL 15 or later.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/pg"
	"github.com/atlas/atlas/internal/sink"
	"github.com/atlas/atlas/internal/sink/positions"
)

// oldestServer brought unique indexes with NULLS NOT DISTINCT.
const oldestServer = 15

// The ways to begin a transaction.
const (
	// The idle timeout frees the locks of a client that vanished without closing its connection.
	settings = `; SET LOCAL jit = off; SELECT set_config('idle_in_transaction_session_timeout', '2min', true)
		WHERE current_setting('idle_in_transaction_session_timeout') = '0'`
	readOnly = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY" + settings
	readBack = readOnly + "; SET LOCAL TimeZone = 'UTC'"
	// A load must see what was committed while it waited for its lock, whatever the server's default.
	readWrite = "BEGIN ISOLATION LEVEL READ COMMITTED" + settings
)

// Table declares a target.
type Table struct {
	// An empty Schema means the search path's.
	Schema, Name     string
	AllowRowSecurity bool
}

type target struct {
	Table
	client *pg.Client
	host   string
}

// Open connects to the database at url, which comes from the named secret.
func Open(ctx context.Context, secret, url string, table Table) (sink.Target, error) {
	config, err := parseURL(url)
	if err != nil {
		return nil, fault.Usage.Errorf("%s is not a valid PostgreSQL URL: %w", secret, err)
	}
	host := strings.TrimSuffix(net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port)))+"/"+config.Database, "/")
	t := &target{Table: table, client: pg.NewClient(config), host: host}
	if err := t.transact(ctx, readOnly, t.resolve); err != nil {
		return nil, err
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
	return config, nil
}

func (t *target) resolve(s session) error {
	var version int
	var visible, current *string
	if _, err := s.query(`SELECT current_setting('server_version_num')::int / 10000, current_schema(),
		(SELECT nspname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = to_regclass($1))`,
		positions.Quote(t.Name), &version, &current, &visible); err != nil {
		return err
	}
	switch {
	case version < oldestServer:
		return fault.Usage.Errorf("the server is PostgreSQL %d, and Atlas needs %d or later", version, oldestServer)
	case t.Schema != "":
	case visible != nil:
		t.Schema = *visible
	case current != nil:
		t.Schema = *current
	default:
		return fault.Usage.Errorf("the search path has no schema to create the table in: write the table as schema.table")
	}
	return nil
}

func (t *target) Host() string { return t.host }
func (t *target) InLake() bool { return false }

func (*target) Ping(context.Context) error { return nil }

func (t *target) Close() error {
	t.client.Close()
	return nil
}

func (t *target) transact(ctx context.Context, begin string, work func(session) error) error {
	err := t.client.Transact(ctx, begin, func(ctx context.Context, conn *pgx.Conn) error {
		return work(session{ctx: ctx, conn: conn, Table: t.Table})
	})
	if err != nil {
		return fmt.Errorf("table %q in PostgreSQL at %s: %w", t.Name, t.host, explain(err))
	}
	return nil
}
