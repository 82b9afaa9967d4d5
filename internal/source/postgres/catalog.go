package postgres

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/atlas/atlas/internal/base/fault"
)

// table is a followed table, as the catalog has it.
type table struct {
	OID uint32
	// Name is qualified and quoted.
	Name string
	Kind string
	// Shape is a hash of the columns and of the types that they are made of.
	Shape     string
	Generated []string
	// Unique lists the sets of columns that no two rows share at any time, starting with the primary key.
	Unique []key
	// Leaves are the tables that hold its rows.
	Leaves []leaf
}

// key is a unique index. Rows may have shared its values before it was made, so one that is made again is another.
type key struct {
	Index   uint32
	Primary bool
	Columns []string
}

type leaf struct {
	OID  uint32
	Name string
	// Storage changes when the rows may have, without a word in the log.
	Storage string
	// Logged is unset for a foreign, unlogged or temporary table, and Inherits set for a child that is no partition.
	Logged, Inherits bool
	// Full is set if the log has a changed row's old values, and otherwise Identity names those that it has.
	Full     bool
	Identity []string
}

const (
	indexColumns = `SELECT a.attname::text FROM pg_attribute a WHERE a.attrelid = x.indrelid AND a.attnum = ANY ((x.indkey::int2[])[0:x.indnkeyatts - 1])`

	tableQuery = `WITH RECURSIVE used(oid) AS (
			SELECT reltype FROM pg_class WHERE oid = $1::text::regclass
			UNION SELECT part FROM used JOIN pg_type t USING (oid), LATERAL (
				SELECT t.typelem UNION SELECT t.typbasetype UNION SELECT rngsubtype FROM pg_range WHERE rngtypid = t.oid
				UNION SELECT atttypid FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0) p(part)
		), facts(fact) AS (
			SELECT ROW(attrelid, attnum, attname, atttypid, atttypmod, attgenerated)::text
			FROM used JOIN pg_type USING (oid) JOIN pg_attribute ON attrelid = typrelid AND attnum > 0
			UNION ALL SELECT ROW(e.oid, e.xmin, enumlabel)::text FROM used JOIN pg_enum e ON enumtypid = used.oid)
		SELECT c.oid, format('%I.%I', nspname, relname), relkind::text,
			(SELECT coalesce(string_agg(fact, '' ORDER BY fact COLLATE "C"), '') FROM facts),
			ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = c.oid AND attgenerated <> '' AND NOT attisdropped)
		FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = $1::text::regclass`

	uniqueQuery = `SELECT indexrelid, indisprimary, ARRAY(` + indexColumns + ` ORDER BY attnum) FROM pg_index x
		WHERE indrelid = $1::oid AND indisunique AND indisvalid AND indimmediate AND indpred IS NULL AND indexprs IS NULL
		AND NOT EXISTS (` + indexColumns + ` AND NOT attnotnull) ORDER BY NOT indisprimary, indexrelid`

	leavesQuery = `WITH RECURSIVE tree(oid, links) AS (
			SELECT $1::oid, '' UNION ALL SELECT inhrelid, links || ' ' || i.xmin FROM tree JOIN pg_inherits i ON inhparent = tree.oid)
		SELECT c.oid, format('%I.%I', nspname, relname), relfilenode || links, relkind = 'r' AND relpersistence = 'p',
			links <> '' AND NOT relispartition, relreplident = 'f',
			ARRAY(SELECT name FROM pg_index x, LATERAL (` + indexColumns + `) a(name) WHERE indrelid = c.oid AND indisvalid AND indimmediate
				AND CASE relreplident WHEN 'd' THEN indisprimary WHEN 'i' THEN indisreplident END)
		FROM tree JOIN pg_class c USING (oid) JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind <> 'p' ORDER BY c.oid`
)

// inspect reads the catalog, as the transaction's snapshot shows it.
func inspect(ctx context.Context, conn *pgx.Conn, name string) (t table, err error) {
	err = conn.QueryRow(ctx, tableQuery, name).Scan(&t.OID, &t.Name, &t.Kind, &t.Shape, &t.Generated)
	switch {
	case err == pgx.ErrNoRows: //nolint:errorlint // it is never wrapped
		return t, fault.Overtaken.Errorf("overtaken: the table was made after the run's snapshot; run again")
	case err != nil:
		return t, err
	case t.Kind != "r" && t.Kind != "p":
		return t, fault.Usage.Errorf("%s is a view or a foreign table, whose changes PostgreSQL does not keep: follow the tables behind it, or leave out Log and Cursor", t.Name)
	}
	t.Shape = fmt.Sprintf("%.16x", sha256.Sum256([]byte(t.Shape)))
	rows, _ := conn.Query(ctx, uniqueQuery, t.OID)
	if t.Unique, err = pgx.CollectRows(rows, pgx.RowToStructByPos[key]); err != nil {
		return t, err
	}
	rows, _ = conn.Query(ctx, leavesQuery, t.OID)
	t.Leaves, err = pgx.CollectRows(rows, pgx.RowToStructByPos[leaf])
	return t, err
}

func within(names, others []string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(others, name) })
}

// logKey returns the key whose old values the log has, or the zero one if finding a row takes all its values.
// lacking are the leaves for which the log has too little.
func (t table) logKey() (_ key, lacking []leaf) {
	without := func(columns []string) []leaf {
		return slices.DeleteFunc(slices.Clone(t.Leaves), func(l leaf) bool { return l.Full || columns != nil && within(columns, l.Identity) })
	}
	lacking = without(nil)
	for _, k := range t.Unique {
		if slices.ContainsFunc(k.Columns, func(name string) bool { return slices.Contains(t.Generated, name) }) {
			continue
		}
		others := without(k.Columns)
		if len(others) == 0 {
			return k, nil
		}
		if len(others) < len(lacking) {
			lacking = others
		}
	}
	return key{}, lacking
}
