package postgres

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/sink/positions"
)

// equality is how the target compares a key column, where a plain = would not do.
type equality struct {
	// operator is set for an extension's type, whose own may lie off the search path.
	operator string
	// collate is a COLLATE clause, if the column or a unique index on the key takes different texts for equal.
	collate string
}

func (e equality) of(a, b string) string {
	return a + " " + cmp.Or(e.operator, "=") + " " + b + e.collate
}

func (l *loader) readEqualities() error {
	rows, _ := l.conn.Query(l.ctx, `SELECT DISTINCT ON (attname) attname::text, collnamespace::regnamespace || '.' || quote_ident(collname)
		FROM pg_attribute JOIN pg_collation c ON NOT collisdeterministic AND (c.oid = attcollation OR EXISTS (
			SELECT FROM pg_index, unnest(indkey::int2[], indcollation::oid[]) AS k (number, collation_oid)
			WHERE indrelid = attrelid AND indisunique AND indpred IS NULL AND indnkeyatts = cardinality($2::text[])
				AND (indkey::int2[])[0:indnkeyatts - 1] <@ ARRAY(SELECT a.attnum FROM pg_attribute a WHERE a.attrelid = indrelid AND a.attname = ANY ($2::text[]))
				AND number = attnum AND collation_oid = c.oid))
		WHERE attrelid = to_regclass($1) AND attname = ANY ($2::text[]) ORDER BY attname, c.oid = attcollation`, l.name(), l.key.Names())
	l.equalities = map[string]equality{}
	var name, collation string
	if _, err := pgx.ForEachRow(rows, []any{&name, &collation}, func() error {
		// A column that this load retypes may take no collation.
		if l.types[name] == l.before.Columns[name] {
			l.equalities[name] = equality{collate: " COLLATE " + collation}
		}
		return nil
	}); err != nil {
		return err
	}
	for _, f := range l.key {
		if c := l.converted[f.Name]; c.operator != "" && !c.array {
			l.equalities[f.Name] = equality{operator: c.operator, collate: l.equalities[f.Name].collate}
		}
	}
	return nil
}

// loose reports whether values of a key column that differ in the source may be equal in the target.
func (l *loader) loose(f schema.Field) bool {
	_, converted := l.converted[f.Name]
	return converted || l.equalities[f.Name].collate != ""
}

func (l *loader) checkUnique(table string) error {
	var shared string
	found, err := l.first(fmt.Sprintf("SELECT ROW(%[1]s)::text FROM %[2]s GROUP BY %[1]s HAVING count(*) > 1", positions.Names(l.key.Names()), table), &shared)
	if !found {
		return err
	}
	err = positions.Duplicate(l.key.Names(), shared)
	if slices.ContainsFunc(l.key, l.loose) {
		err = fmt.Errorf("%w in the target's types and collations", err)
	}
	return err
}

// checkLooseKeys deals with keys that differ in the source and are equal in the target, as two spellings
// of a UUID are. One that takes the other's place is an update. One that joins the other is refused.
func (l *loader) checkLooseKeys() (err error) {
	var replaced, fresh int64
	if len(l.Deletes) > 0 {
		replaced, err = l.perNullPattern(stagedKeys, func(pattern, match string) string {
			return fmt.Sprintf("DELETE FROM %s t USING %s s WHERE %s AND %s", stagedKeys, stagedRows, pattern, match)
		})
	}
	if err != nil || l.Inserted == 0 || l.From == nil {
		return err
	}
	fresh, err = l.perNullPattern(stagedRows, func(pattern, match string) string {
		return fmt.Sprintf("SELECT FROM %s t WHERE %s AND NOT EXISTS (SELECT FROM %s s WHERE %s)", stagedRows, pattern, l.name(), match)
	})
	if err == nil && fresh+replaced < l.Inserted {
		err = fault.Rejected.Errorf("a new row's key (%s) equals that of another row in the target's types and collations: "+
			"give the key one spelling in a Transform, or run with --batch to see which it is", strings.Join(l.key.Names(), ", "))
	}
	return err
}

// nullPatterns returns SQL for each combination of NULL key columns that occurs in a table.
// IS NOT DISTINCT FROM would do for all at once, but can use neither an index nor a hash join.
// pattern picks the rows of t that have the combination, and match the row of s with the same key.
func (l *loader) nullPatterns(table string, sql func(pattern, match string) string) ([]string, error) {
	found, _ := l.conn.Query(l.ctx, fmt.Sprintf("SELECT DISTINCT ARRAY[%s] FROM %s", positions.List(l.key.Names(), "%s IS NULL", ", "), table))
	return pgx.CollectRows(found, func(row pgx.CollectableRow) (string, error) {
		nulls, err := pgx.RowTo[[]bool](row)
		var pattern, match []string
		for i, null := range nulls {
			column := positions.Quote(l.key[i].Name)
			if null {
				pattern, match = append(pattern, "t."+column+" IS NULL"), append(match, "s."+column+" IS NULL")
			} else {
				pattern, match = append(pattern, "t."+column+" IS NOT NULL"), append(match, l.equalities[l.key[i].Name].of("s."+column, "t."+column))
			}
		}
		return sql(strings.Join(pattern, " AND "), strings.Join(match, " AND ")), err
	})
}

// perNullPattern runs the statements of nullPatterns, and returns the number of their rows.
func (l *loader) perNullPattern(table string, statement func(pattern, match string) string) (rows int64, err error) {
	statements, err := l.nullPatterns(table, statement)
	if err != nil {
		return 0, err
	}
	for _, statement := range statements {
		tag, err := l.conn.PgConn().ExecParams(l.ctx, statement, nil, nil, nil, nil).Close()
		if err != nil {
			return 0, err
		}
		rows += tag.RowsAffected()
	}
	return rows, nil
}
