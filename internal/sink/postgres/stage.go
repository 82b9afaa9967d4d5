package postgres

import (
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/sink/positions"
)

const (
	stagedRows = "pg_temp.atlas_upserts"
	stagedKeys = "pg_temp.atlas_deletes"
)

// stage copies rows into a temporary table with the target's types. A column that may round or cut its values
// gets a second one for their text, to compare with.
func (l *loader) stage(table string, paths []string, s schema.Schema) error {
	r := rows{paths: paths, schema: s, key: l.key, converted: l.converted}
	definitions := l.definitions(s)
	for i, f := range s {
		if l.converted[f.Name].lost("", "") != "" {
			r.twice = append(r.twice, i)
			definitions += ", " + textColumn(i) + " text"
		}
	}
	if err := l.exec("CREATE TEMPORARY TABLE " + table + " (" + definitions + ") ON COMMIT DROP"); err != nil {
		return err
	}
	var err error
	if len(l.converted) == 0 {
		err = l.copy(table, r)
	} else {
		err = l.inUTC(func() error { return l.copyConverted(table, r) })
	}
	if err != nil || len(l.key) == 0 {
		return err
	}
	return l.exec(fmt.Sprintf("ANALYZE %s (%s)", table, positions.Names(l.key.Names())))
}

func textColumn(i int) string { return fmt.Sprint(schema.Reserved, "text_", i) }

func (l *loader) copyConverted(table string, r rows) error {
	if err := l.copy(table, r); err != nil {
		return err
	}
	for _, i := range r.twice {
		name := r.schema[i].Name
		column, c := positions.Quote(name), l.converted[name]
		var row, text, stored string
		found, err := l.first(fmt.Sprintf("SELECT %s, %s, %s::text FROM %s WHERE %s", l.label(), textColumn(i), column, table,
			c.lost(column, textColumn(i))), &row, &text, &stored)
		if err != nil {
			return fmt.Errorf("column %q, of type %s: %w", name, c.sqlType, err)
		} else if found {
			return positions.Altered(name, row, c.sqlType, text, stored)
		}
	}
	return nil
}

// label is an expression that names a row in a message.
func (l *loader) label() string {
	if len(l.key) == 0 {
		return fmt.Sprintf("'the row ' || left(ROW(%s)::text, 200)", positions.Names(l.Schema.Names()))
	}
	return fmt.Sprintf("'the row with key ' || left(ROW(%s)::text, 200)", positions.Names(l.key.Names()))
}

func (l *loader) checkUnique(table string) error {
	var shared string
	found, err := l.first(fmt.Sprintf("SELECT ROW(%[1]s)::text FROM %[2]s GROUP BY %[1]s HAVING count(*) > 1", positions.Names(l.key.Names()), table), &shared)
	if !found {
		return err
	}
	return positions.Duplicate(l.key.Names(), shared)
}

// checkConvertedKeys deals with keys that differ in the source and are equal in the target's types, as two spellings
// of a UUID are. One that takes the other's place is an update. One that joins the other is refused.
func (l *loader) checkConvertedKeys() (err error) {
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
		err = fault.Rejected.Errorf("a new row's key (%s) equals that of another row in the target's types: "+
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
				pattern, match = append(pattern, "t."+column+" IS NOT NULL"), append(match, "s."+column+" = t."+column)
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
