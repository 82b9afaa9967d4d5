package postgres

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/pg"
)

// A query takes its rows from the snapshot, but its tables, their files and their partitions from the catalog as it is now.
// The catalog's own tables show the snapshot, and its functions the present.
const (
	lockedTables = `FROM pg_locks l LEFT JOIN pg_class c ON c.oid = l.relation LEFT JOIN pg_namespace n ON n.oid = relnamespace,
		pg_identify_object('pg_class'::regclass, l.relation, 0) present
		WHERE l.pid = pg_backend_pid() AND l.locktype = 'relation' AND present.type IN ('table', 'materialized view')`

	replacedQuery = `SELECT coalesce(string_agg(present.identity, ', ') FILTER (WHERE c.oid IS NULL
			OR relfilenode NOT IN (0, pg_relation_filenode(c.oid)) OR quote_ident(nspname) || '.' || quote_ident(relname) <> present.identity), ''),
		count(*) FILTER (WHERE relkind = 'p') ` + lockedTables

	repartitionedQuery = `SELECT coalesce(string_agg(present.identity, ', '), '') ` + lockedTables + ` AND CASE WHEN relkind = 'p' THEN
		ARRAY(SELECT inhrelid FROM pg_inherits WHERE inhparent = c.oid ORDER BY 1) <> ARRAY(SELECT relid::oid FROM pg_partition_tree(c.oid) WHERE level = 1 ORDER BY 1) END`
)

// checkIntact fails if a table that the transaction has read is not the one that its snapshot had.
func checkIntact(ctx context.Context, conn *pgx.Conn) error {
	var isolation, names string
	var partitioned int
	// Otherwise each statement has a snapshot of its own, taken once it holds its tables.
	if err := conn.QueryRow(ctx, "SHOW transaction_isolation").Scan(&isolation); err != nil || isolation == "read committed" {
		return err
	}
	err := conn.QueryRow(ctx, replacedQuery).Scan(&names, &partitioned)
	if err == nil && names == "" && partitioned > 0 {
		err = conn.QueryRow(ctx, repartitionedQuery).Scan(&names)
	}
	switch {
	case pg.Code(err) == "42501":
		return fmt.Errorf("a snapshot cannot be checked (%s): GRANT SELECT ON pg_locks TO %s;", pg.Refusal(err).Message, roleOf(conn.Config()))
	case err == nil && names != "":
		return fault.Overtaken.Errorf("overtaken: %s was truncated, rewritten, replaced or partitioned anew after the run's snapshot; run again", names)
	}
	return err
}

func roleOf(config *pgx.ConnConfig) string { return pgx.Identifier{config.User}.Sanitize() }
