package postgres

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/pg"
	"github.com/atlas/atlas/internal/base/secret"
	"github.com/atlas/atlas/internal/source"
)

// printing makes values print the same on every server, in a snapshot and in the log.
var printing = []string{"TimeZone = 'UTC'", "DateStyle = 'ISO'", "IntervalStyle = 'iso_8601'", "bytea_output = 'hex'", "extra_float_digits = 3"}

// serverID is the SQL for a LogPosition's Server.
const serverID = `(SELECT extract(epoch FROM pg_postmaster_start_time()) || '/' || oid FROM pg_database WHERE datname = current_database())`

const deniedSchema = "permission denied for schema "

var snapshotName = regexp.MustCompile(`^[0-9A-F-]+$`)

// session is a source's way to its database.
type session struct {
	Source
	client *pg.Client
	masks  secret.Masks
	role   string
}

func (s Source) open(getenv func(string) string) (*session, error) {
	url := getenv(s.URLSecret)
	config, err := pgx.ParseConfig(url)
	if url == "" || err != nil { // the parser's error may quote the URL
		return nil, fault.Usage.Errorf("%s needs the environment variable %s to hold a postgres:// URL", s.label(), s.URLSecret)
	}
	return &session{Source: s, client: pg.NewClient(config), masks: secret.Mask("***", url, config.Password), role: roleOf(config)}, nil
}

// connect calls work with a session, and words its error.
func (s Source) connect(getenv func(string) string, work func(*session) error) error {
	c, err := s.open(getenv)
	if err != nil {
		return err
	}
	defer c.client.Close()
	return c.explain(work(c))
}

func (c *session) explain(err error) error {
	_, gap := errors.AsType[*source.Gap](err)
	switch refusal := pg.Refusal(err); {
	case err == nil || gap:
		return err
	case refusal.Routine == "check_enable_rls" && (c.Log || c.Cursor != ""):
		err = fault.Usage.Errorf("%w: hidden rows would count as deleted, so use a role with BYPASSRLS", err)
	case refusal.Routine == "check_enable_rls":
		err = fault.Usage.Errorf("%w: hidden rows would count as deleted, so use a role with BYPASSRLS, "+
			"or set AllowRowSecurity on source.Postgres to read only the visible ones", err)
	case refusal.Code == "42501" && strings.HasPrefix(refusal.Message, deniedSchema):
		err = fmt.Errorf("%w: GRANT USAGE ON SCHEMA %s TO %s; and SELECT on its tables", err, pgx.Identifier{strings.TrimPrefix(refusal.Message, deniedSchema)}.Sanitize(), c.role)
	case refusal.Code == "53300":
		err = fmt.Errorf("%w: each block needs a connection, or two with Log, and several in one database need another that holds their snapshot", err)
	case refusal.Routine == "aclcheck_error":
		err = fmt.Errorf("%w: grant the role SELECT and USAGE on the schema, or name the columns that it may read in a Query", err)
	case refusal.Routine == "ImportSnapshot":
		err = fmt.Errorf("%w: the connection that held the run's snapshot was lost, or the URL leads to more than one server", err)
	}
	return c.masks.Hide(fmt.Errorf("reading %s: %w", c.label(), err))
}

// read runs a read-only transaction, in the exported snapshot if one is named. Its settings last only for that, which suits a pooler.
func (c *session) read(ctx context.Context, snapshot string, work pg.Work) error {
	begin := "BEGIN READ ONLY"
	switch {
	case snapshotName.MatchString(snapshot):
		begin += ", ISOLATION LEVEL REPEATABLE READ; SET TRANSACTION SNAPSHOT '" + snapshot + "'"
	case snapshot != "":
		return fault.Usage.Errorf("%q is not the name of a snapshot", snapshot)
	case c.Log || c.Cursor != "":
		begin += ", ISOLATION LEVEL REPEATABLE READ"
	}
	begin += "; SET LOCAL synchronize_seqscans = off; SET LOCAL " + strings.Join(printing, "; SET LOCAL ")
	if !c.AllowRowSecurity {
		begin += "; SET LOCAL row_security = off" // A query that a policy would filter then fails.
	}
	return c.client.Transact(ctx, begin, work)
}
