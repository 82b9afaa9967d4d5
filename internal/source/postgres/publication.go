package postgres

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/pg"
)

// Each table has a publication of its own, so that a block gets only its table's rows. Lakes share it.

const (
	oldestVersion = 130000
	publishing    = "(publish = 'insert, update, delete, truncate', publish_via_partition_root = true)"
)

var unsafeInName = regexp.MustCompile(`[^a-z0-9]+`)

// nameFor returns a name that needs no quotes, shows its subject, and leaves room for a suffix.
func nameFor(subject, identity string) string {
	plain := strings.Trim(unsafeInName.ReplaceAllString(strings.ToLower(subject), "_"), "_")
	return fmt.Sprintf("atlas_%.32s_%.4x", plain, sha256.Sum256([]byte(identity)))
}

// setup is what following a table's log takes, and how much of it is there.
type setup struct {
	table
	server
	Publication string
	// Published changes whenever the publication does. It is empty unless that has all the table's changes and no others.
	Published string
	// Exists is set if there is a publication of the name.
	Exists, MayPublish, MayRead bool
}

// server is how a database is set up for logical replication.
type server struct {
	Cluster, Level, Role      string
	Version, Slots, UsedSlots int
	Standby, MayReplicate     bool
}

const (
	serverQuery = `SELECT (SELECT system_identifier || '/' || oid FROM pg_control_system(), pg_database WHERE datname = current_database()),
		current_setting('wal_level'), quote_ident(rolname), current_setting('server_version_num')::int, pg_is_in_recovery(),
		rolsuper OR rolreplication OR EXISTS (SELECT FROM pg_roles g WHERE g.rolname = 'rds_replication' AND pg_has_role(g.oid, 'USAGE')),
		current_setting('max_replication_slots')::int, (SELECT count(*) FROM pg_replication_slots)
		FROM pg_roles WHERE rolname = session_user`

	// Row filters and column lists have columns only from version 15.
	publicationQuery = `SELECT coalesce((SELECT concat_ws(' ', p.oid, p.xmin, r.oid, r.xmin) FROM pg_publication_rel r
			WHERE prpubid = p.oid AND prrelid = c.oid AND pubinsert AND pubupdate AND pubdelete AND pubtruncate AND pubviaroot
			AND to_jsonb(r) ->> 'prqual' IS NULL AND to_jsonb(r) ->> 'prattrs' IS NULL
			AND NOT EXISTS (SELECT FROM pg_publication_rel o WHERE o.prpubid = p.oid AND o.prrelid <> c.oid)), ''),
		p.oid IS NOT NULL,
		pg_has_role(relowner, 'USAGE') AND has_database_privilege(current_database(), 'CREATE') AND coalesce(pg_has_role(pubowner, 'USAGE'), true),
		NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT has_column_privilege(c.oid, attnum, 'SELECT'))
		FROM pg_class c LEFT JOIN pg_publication p ON pubname = $2 WHERE c.oid = $1::oid`
)

func inspectSetup(ctx context.Context, conn *pgx.Conn, name string) (s setup, err error) {
	if err := conn.QueryRow(ctx, serverQuery).Scan(&s.Cluster, &s.Level, &s.Role, &s.Version, &s.Standby, &s.MayReplicate, &s.Slots, &s.UsedSlots); err != nil {
		return s, err
	}
	if s.Version < oldestVersion || s.Standby {
		return s, fault.Usage.Errorf("Log needs a primary server of version 13 or later: name one in the URL, or use Cursor")
	}
	if s.table, err = inspect(ctx, conn, name); err != nil {
		return s, err
	}
	s.Publication = nameFor(s.Name, s.Name)
	err = conn.QueryRow(ctx, publicationQuery, s.OID, s.Publication).Scan(&s.Published, &s.Exists, &s.MayPublish, &s.MayRead)
	return s, err
}

func (s setup) publishSQL() string {
	create := fmt.Sprintf("CREATE PUBLICATION %s FOR TABLE %s WITH %s;", s.Publication, s.Name, publishing)
	if s.Exists {
		return "DROP PUBLICATION " + s.Publication + "; " + create
	}
	return create
}

// check lists all that only an administrator can mend, each with its SQL.
func (s setup) check() error {
	var problems []string
	add := func(format string, args ...any) { problems = append(problems, fmt.Sprintf(format, args...)) }
	if i := slices.IndexFunc(s.Leaves, func(l leaf) bool { return !l.Logged || l.Inherits }); i >= 0 {
		return fault.Usage.Errorf("%s is unlogged, foreign or an inheriting child, so the log does not have the rows of %s: leave out Log", s.Leaves[i].Name, s.Name)
	}
	if s.Kind == "p" && (len(s.Unique) == 0 || !s.Unique[0].Primary) {
		return fault.Usage.Errorf("%s is partitioned, and has no primary key that is not deferrable. Once it is published, the application's updates "+
			"would fail in each new partition, which inherits no other replica identity: add such a key, or leave out Log", s.Name)
	}
	if s.Level != "logical" {
		add("wal_level is %s: ALTER SYSTEM SET wal_level = logical; and restart the server (on Cloud SQL, set the flag cloudsql.logical_decoding)", s.Level)
	}
	if !s.MayReplicate {
		add("the role may not read the log: ALTER ROLE %s WITH REPLICATION;", s.Role)
	}
	if !s.MayRead {
		add("the role may not read the table: GRANT SELECT ON %s TO %s;", s.Name, s.Role)
	}
	if _, lacking := s.logKey(); len(lacking) > 0 {
		var statements []string
		for _, l := range lacking {
			statements = append(statements, "ALTER TABLE "+l.Name+" REPLICA IDENTITY FULL;")
		}
		add("%s has no usable replica identity, so the application's updates fail once it is published: "+
			"give it a primary key that is not deferrable, with the default identity, or %s", s.Name, strings.Join(statements, " "))
	} else if s.Published == "" && !s.MayPublish {
		add("the table is not published, and the role may not do that: %s", s.publishSQL())
	}
	if len(problems) == 0 {
		return nil
	}
	return fault.Usage.Errorf("an administrator must mend this first:\n  %s", strings.Join(problems, "\n  "))
}

// publish makes the table's publication, unless it is there.
func (c *session) publish(ctx context.Context) error {
	return c.client.Transact(ctx, "BEGIN READ WRITE, ISOLATION LEVEL READ COMMITTED", func(ctx context.Context, conn *pgx.Conn) error {
		// Blocks and lakes that start side by side take turns.
		if _, err := conn.Exec(ctx, "SELECT pg_advisory_xact_lock(hashtext('atlas publication'))"); err != nil {
			return err
		}
		s, err := inspectSetup(ctx, conn, c.Table)
		if err == nil {
			err = s.check()
		}
		if err != nil || s.Published != "" {
			return err
		}
		if err = conn.PgConn().Exec(ctx, s.publishSQL()).Close(); pg.Code(err) == "42501" {
			return errors.Join(err, fault.Usage.Errorf("an administrator must publish the table: %s", s.publishSQL()))
		}
		return err
	})
}
