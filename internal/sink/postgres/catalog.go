package postgres

import (
	"context"
	"errors"
	"hash/fnv"

	"github.com/jackc/pgx/v5"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/pg"
	"github.com/atlas/atlas/internal/sink"
	"github.com/atlas/atlas/internal/sink/positions"
)

// session is one transaction on a target.
type session struct {
	ctx  context.Context
	conn *pgx.Conn
	Table
}

func (s session) qualified(name string) string {
	return positions.Quote(s.Schema) + "." + positions.Quote(name)
}

// name is the target as SQL spells it.
func (s session) name() string { return s.qualified(s.Name) }

// exec sends statements as they are, without looking for parameters in users' names.
func (s session) exec(statements ...string) error {
	for _, statement := range statements {
		if err := s.conn.PgConn().Exec(s.ctx, statement).Close(); err != nil {
			return err
		}
	}
	return nil
}

// try reports whether the table's present rows allow a statement, and undoes it if it fails.
func (s session) try(statement string) (bool, error) {
	err := s.exec("SAVEPOINT attempt", statement)
	if pg.Code(err) == "" {
		return err == nil, err
	}
	undone := s.exec("ROLLBACK TO attempt")
	if unfit(err) || pg.Code(err) == "XX000" { // PostGIS reports text that it cannot parse as an internal error.
		return false, undone
	}
	return false, err
}

// first scans a query's first row, if it has one.
func (s session) first(query string, into ...any) (bool, error) {
	return scan(s.conn.QueryRow(s.ctx, query+" LIMIT 1"), into)
}

func (s session) query(statement, argument string, into ...any) (bool, error) {
	return scan(s.conn.QueryRow(s.ctx, statement, argument), into)
}

func scan(row pgx.Row, into []any) (bool, error) {
	err := row.Scan(into...)
	if errors.Is(err, pgx.ErrNoRows) {
		return false, nil
	}
	return err == nil, err
}

// lock waits for the lock of a name in the target's schema, and holds it until the transaction ends.
func (s session) lock(name string) error {
	hash := fnv.New64a()
	hash.Write([]byte("atlas:" + s.qualified(name)))
	_, err := s.conn.Exec(s.ctx, "SELECT pg_advisory_xact_lock($1)", int64(hash.Sum64()))
	return err
}

// relation returns the OID of a table in the target's schema, or "".
func (s session) relation(name string) (string, error) {
	var oid, kind string
	var filtered bool
	err := s.conn.QueryRow(s.ctx, `SELECT c.oid::text, relkind::text, row_security_active(c.oid) FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
		WHERE nspname = $1 AND relname = $2`, s.Schema, name).Scan(&oid, &kind, &filtered)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return "", nil
	case err == nil && kind != "r" && kind != "p":
		return "", fault.Usage.Errorf("%s exists and is not a table: choose another name", s.qualified(name))
	case filtered && !s.AllowRowSecurity:
		return "", fault.Usage.Errorf("row-level security applies to this role on %s, so rows could stay behind unseen: use the table's owner "+
			"or a role with BYPASSRLS, or set AllowRowSecurity on sink.Database to keep only the visible rows equal", s.qualified(name))
	default:
		return oid, err
	}
}

// createPositions takes a lock, because racing CREATE ... IF NOT EXISTS statements fail.
func (s session) createPositions() error {
	if oid, err := s.relation(positions.Table); err != nil || oid != "" {
		return err
	}
	if err := s.lock(positions.Table); err != nil {
		return err
	}
	// Even with IF NOT EXISTS, creating a schema needs a privilege that the role may lack.
	found, err := s.query("SELECT FROM pg_namespace WHERE nspname = $1", s.Schema)
	if err == nil && !found {
		err = s.exec("CREATE SCHEMA " + positions.Quote(s.Schema))
	}
	if err != nil {
		return err
	}
	return s.exec(positions.Create(s.qualified(positions.Table)))
}

func (s session) position() (*positions.Row, error) {
	if oid, err := s.relation(positions.Table); err != nil || oid == "" {
		return nil, err
	}
	return positions.Read(s.query, s.qualified(positions.Table), s.Name)
}

// shape spells types without their schema, which shows or not depending on the search path.
func (s session) shape() (shape positions.Shape, err error) {
	if shape.Identity, err = s.relation(s.Name); err != nil || shape.Identity == "" {
		return shape, err
	}
	rows, _ := s.conn.Query(s.ctx, `SELECT attname::text, regexp_replace(format_type(atttypid, atttypmod), '^("([^"]|"")*"|[^."]*)[.]', '')
		FROM pg_attribute WHERE attrelid = $1::oid AND attnum > 0 AND NOT attisdropped`, shape.Identity)
	shape.Columns = map[string]string{}
	var name, typ string
	if _, err := pgx.ForEachRow(rows, []any{&name, &typ}, func() error {
		shape.Columns[name] = typ
		return nil
	}); err != nil {
		return shape, err
	}
	err = s.conn.QueryRow(s.ctx, "SELECT EXISTS (SELECT FROM "+s.name()+")").Scan(&shape.HasRows)
	return shape, err
}

// uniqueIndex is an index that ON CONFLICT can use, under which NULL equals NULL, and which does not tell apart
// what its columns' own collations and types take for equal.
type uniqueIndex struct {
	Name    string
	Columns []string
}

func (s session) uniqueIndexes() ([]uniqueIndex, error) {
	rows, _ := s.conn.Query(s.ctx, `SELECT c.relname::text, array_agg(attname::text)
		FROM pg_index i JOIN pg_class c ON c.oid = indexrelid
		JOIN pg_attribute a ON attrelid = indrelid AND attnum = ANY ((indkey::int2[])[0:indnkeyatts - 1])
		WHERE indrelid = to_regclass($1) AND indisunique AND indisvalid AND indimmediate AND indpred IS NULL AND indexprs IS NULL AND NOT EXISTS (
			SELECT FROM unnest(indkey::int2[], indcollation::oid[], indclass::oid[]) AS k (number, collation_oid, class_oid)
			JOIN pg_attribute b ON b.attrelid = indrelid AND b.attnum = number
			JOIN pg_opclass o ON o.oid = class_oid LEFT JOIN pg_collation own ON own.oid = b.attcollation
			WHERE collation_oid <> own.oid AND NOT own.collisdeterministic
				OR o.opcintype <> b.atttypid AND b.atttypid IN (SELECT opcintype FROM pg_opclass WHERE opcdefault))
		GROUP BY c.relname, indnullsnotdistinct HAVING indnullsnotdistinct OR bool_and(attnotnull)`, s.name())
	return pgx.CollectRows(rows, pgx.RowToStructByPos[uniqueIndex])
}

// postGIS returns the quoted schema that holds the extension.
func (s session) postGIS(column string) (string, error) {
	var schema string
	found, err := s.query("SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = $1", "postgis", &schema)
	if err == nil && !found {
		err = fault.Usage.Errorf("the column %q holds geometry, and the database lacks PostGIS: "+
			"install it on the server, and run CREATE EXTENSION postgis in the database", column)
	}
	return schema, err
}

func (s session) inspect() (row *positions.Row, shape positions.Shape, err error) {
	if row, err = s.position(); err == nil {
		shape, err = s.shape()
	}
	return row, shape, err
}

func (t *target) State(ctx context.Context) (state sink.State, err error) {
	err = t.transact(ctx, readOnly, func(s session) error {
		row, shape, err := s.inspect()
		state = row.State(shape)
		return err
	})
	return state, err
}

// Count implements sink.Counter.
func (t *target) Count(ctx context.Context) (rows int64, err error) {
	err = t.transact(ctx, readOnly, func(s session) error {
		oid, err := s.relation(s.Name)
		if oid != "" {
			_, err = s.first("SELECT count(*) FROM "+s.name(), &rows)
		}
		return err
	})
	return rows, err
}

// Scrub implements sink.Scrubber. The planner's statistics hold values of rows.
func (t *target) Scrub(ctx context.Context) error {
	return t.transact(ctx, readWrite, func(s session) error {
		if oid, err := s.relation(s.Name); oid == "" {
			return err
		}
		return s.exec("ANALYZE " + s.name())
	})
}
