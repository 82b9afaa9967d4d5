package postgres

import (
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/pg"
	"github.com/atlas/atlas/internal/sink/positions"
)

// withTree starts a query with the OIDs of the table $1 and of its partitions.
const withTree = "WITH tree (oid) AS (SELECT to_regclass($1) UNION SELECT relid FROM pg_partition_tree(to_regclass($1))) "

// setup is what an owner has put on the table that bears on a load.
type setup struct {
	// intercepted is set if a statement may do other than it says: by a trigger, a rule, a policy or a child table.
	intercepted bool
	// selfReferring is set if the load's columns hold a foreign key to the table itself.
	selfReferring bool
}

func (l *loader) readSetup() error {
	return l.conn.QueryRow(l.ctx, withTree+`SELECT
		EXISTS (SELECT FROM pg_trigger JOIN tree ON tgrelid = tree.oid WHERE NOT tgisinternal AND tgenabled <> 'D')
			OR relhasrules OR relhassubclass AND relkind = 'r' OR row_security_active(c.oid),
		EXISTS (SELECT FROM pg_constraint JOIN pg_attribute ON attrelid = conrelid AND attnum = ANY (conkey)
			WHERE conrelid = c.oid AND confrelid = c.oid AND attname = ANY ($2::text[]))
		FROM pg_class c WHERE c.oid = to_regclass($1)`, l.name(), l.Schema.Names()).Scan(&l.intercepted, &l.selfReferring)
}

// identify gives the table a replica identity if it is published without one, since it would refuse updates and deletes.
// The key's index cannot serve, because a key may hold NULL.
func (l *loader) identify() error {
	found, _ := l.conn.Query(l.ctx, withTree+`SELECT oid::regclass::text FROM tree JOIN pg_class c USING (oid)
		WHERE relkind IN ('r', 'p') AND relreplident IN ('d', 'i') AND pg_get_replica_identity_index(c.oid) IS NULL
		AND EXISTS (SELECT FROM pg_publication_tables JOIN pg_publication USING (pubname) WHERE (pubupdate OR pubdelete)
			AND (schemaname, tablename) IN (SELECT nspname, relname FROM pg_class p JOIN pg_namespace n ON n.oid = p.relnamespace
				WHERE p.oid = c.oid OR p.oid IN (SELECT pg_partition_ancestors(c.oid))))`, l.name())
	tables, err := pgx.CollectRows(found, pgx.RowTo[string])
	if err != nil {
		return err
	}
	for _, table := range tables {
		statement := "ALTER TABLE " + table + " REPLICA IDENTITY FULL"
		if err := l.exec(statement); pg.Code(err) == "42501" {
			return fault.Usage.Errorf("it is in a publication and has no replica identity: have its owner add a primary key, or run %s", statement)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// empty deletes every row, also those that come back, so no foreign key may act on it.
// It never uses TRUNCATE, after which a reader with an older snapshot would find the table empty.
func (l *loader) empty() error {
	var constraint string
	found, err := l.query(`SELECT conname || ' of ' || conrelid::regclass FROM pg_constraint
		WHERE confrelid = to_regclass($1) AND conrelid <> confrelid AND confdeltype NOT IN ('a', 'r')`, l.name(), &constraint)
	if err != nil {
		return err
	} else if found && l.before.HasRows {
		return fault.Usage.Errorf("this load deletes every row and writes it again, since the key is missing or has changed, and the "+
			"foreign key %s would delete or change the rows that refer to them: give Replicate a lasting key, or drop the foreign key", constraint)
	}
	if err := l.identify(); err != nil {
		return err
	}
	return l.exec("DELETE FROM " + l.name())
}

// removeAlone is remove, and fails if a foreign key of the table to itself acts on rows that should stay.
func (l *loader) removeAlone() error {
	const touched = withTree + "SELECT sum(pg_stat_get_xact_tuples_deleted(oid) + pg_stat_get_xact_tuples_updated(oid))::bigint FROM tree"
	var before, after int64
	if _, err := l.query(touched, l.name(), &before); err != nil {
		return err
	}
	removed, err := l.remove()
	if err != nil {
		return err
	}
	if _, err := l.query(touched, l.name(), &after); err != nil || after-before <= removed {
		return err
	}
	return fault.Rejected.Errorf("the table's foreign key to itself would delete or change rows that the source still has: " +
		"mend the rows that refer to deleted ones, or drop the foreign key")
}

// checkStored reads back the rows that the load has touched, and fails unless they are the staged ones.
func (l *loader) checkStored() error {
	stored := []string{"SELECT * FROM " + l.name()}
	if !l.Replace {
		stored = nil
		for staged, used := range map[string]bool{stagedRows: true, stagedKeys: len(l.Deletes) > 0} {
			if !used {
				continue
			}
			queries, err := l.nullPatterns(staged, func(pattern, match string) string {
				return fmt.Sprintf("SELECT * FROM %s t WHERE %s AND EXISTS (SELECT FROM %s s WHERE %s)", l.name(), pattern, staged, match)
			})
			if err != nil {
				return err
			}
			stored = append(stored, queries...)
		}
	}
	tally := fmt.Sprintf("SELECT %s, ROW(%s)::text, ", l.label(), positions.Names(l.Schema.Names()))
	parts := []string{tally + "1 FROM " + stagedRows}
	for _, query := range stored {
		parts = append(parts, tally+"-1 FROM ("+query+") t")
	}
	var row string
	found, err := l.first("SELECT label FROM ("+strings.Join(parts, " UNION ALL ")+") r (label, content, n) GROUP BY label, content HAVING sum(n) <> 0", &row)
	if !found {
		return err
	}
	return fault.Rejected.Errorf("a trigger, rule, policy, foreign key or child table kept %s from being written or deleted as the source has it: "+
		"make it leave Atlas's rows and columns alone", row)
}

// partitionedOtherwise is the error for a key that lacks a column by which the table is partitioned.
func (l *loader) partitionedOtherwise() error {
	var by string
	if _, err := l.query(withTree+"SELECT string_agg(DISTINCT pg_get_partkeydef(oid), ' and ') FROM tree", l.name(), &by); err != nil {
		return err
	}
	return fault.Usage.Errorf("it is partitioned by %s, so PostgreSQL cannot keep the key (%s) unique: "+
		"add the partitioning columns to Replicate.Key, or partition it by plain columns of the key", by, strings.Join(l.key.Names(), ", "))
}
