package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/sink"
	"github.com/atlas/atlas/internal/sink/positions"
)

const (
	stagedRows = "pg_temp.atlas_upserts"
	stagedKeys = "pg_temp.atlas_deletes"
)

// Apply tries a load again after a cut connection. Its lock makes the new attempt wait for the old one's outcome,
// and the load's id in the position then says whether the commit got through.
func (t *target) Apply(ctx context.Context, load sink.Load) error {
	key, err := load.KeySchema()
	if err = errors.Join(err, checkNames(load.Schema)); err != nil {
		return fmt.Errorf("table %q in PostgreSQL: %w", t.table, err)
	}
	beyond, err := beyondXY(ctx, load)
	if err != nil {
		return err
	}
	if err := t.transact(ctx, readWrite, shortTimeout, session.createPositions); err != nil {
		return err
	}
	id := rand.Text()
	return t.transact(ctx, readWrite, 0, func(s session) error {
		return (&loader{session: s, Load: load, id: id, key: key, beyondXY: beyond}).run()
	})
}

// loader is one attempt at a load.
type loader struct {
	session
	sink.Load
	id       string
	key      schema.Schema
	beyondXY map[string]bool

	row    *positions.Row
	before positions.Shape
	// types holds each column's type after the load, as in a Shape, and gis the schema of the geometry types.
	types map[string]string
	gis   string
}

func (l *loader) run() (err error) {
	if err := l.lock(l.table); err != nil {
		return err
	}
	if l.row, err = l.position(); err != nil || l.row != nil && l.row.LoadID == l.id {
		return err
	}
	if l.before, err = l.shape(); err != nil {
		return err
	}
	if err := l.row.Admit(l.Load, l.before, func(name string) string { return name }); err != nil {
		return err
	}
	if err := l.chooseTypes(); err != nil {
		return err
	}
	switch {
	case l.before.Columns == nil || len(l.key) == 0 && l.Replace:
		err = l.fill()
	case len(l.key) > 0:
		err = l.merge()
	}
	if err == nil && l.Replace {
		err = l.exec("ANALYZE " + l.name())
	}
	if err != nil {
		return err
	}
	after, err := l.shape()
	if err != nil {
		return err
	}
	maps.DeleteFunc(after.Columns, func(name, _ string) bool { return l.types[name] == "" })
	row := positions.Row{Position: l.To, Left: after, LoadID: l.id}
	statement, arguments := row.Write(l.qualified(positions.Table), l.table)
	_, err = l.tx.Exec(l.ctx, statement, arguments...)
	return err
}

func (l *loader) chooseTypes() (err error) {
	l.types = map[string]string{}
	for _, f := range l.Schema {
		has := l.before.Columns[f.Name]
		l.types[f.Name] = columnType(f, has, l.beyondXY[f.Name])
		if isGeometry(f) && l.gis == "" {
			if l.gis, err = l.postGIS(f.Name); err != nil {
				return err
			}
		}
		if !l.Replace && has != "" && has != columnType(f, has, false) {
			return fault.Usage.Errorf("the column %q is %s, and the source needs %s: run with --batch to change it", f.Name, has, l.types[f.Name])
		}
	}
	return nil
}

func (l *loader) sqlType(f schema.Field) string {
	if isGeometry(f) {
		return l.gis + "." + l.types[f.Name]
	}
	return l.types[f.Name]
}

func (l *loader) definitions(s schema.Schema) string {
	parts := make([]string, len(s))
	for i, f := range s {
		parts[i] = positions.Quote(f.Name) + " " + l.sqlType(f)
	}
	return "(" + strings.Join(parts, ", ") + ")"
}

// fill copies straight into a table that is new or has no key.
// It never uses TRUNCATE, after which a reader with an older snapshot would find the table empty.
func (l *loader) fill() (err error) {
	if l.before.Columns == nil {
		err = l.exec("CREATE TABLE " + l.name() + " " + l.definitions(l.Schema))
	} else if err = l.adapt(); err == nil {
		err = l.exec("DELETE FROM " + l.name())
	}
	if err != nil {
		return err
	}
	if err := l.copy(l.name(), rows{l.Upserts, l.Schema, l.key}); err != nil || len(l.key) == 0 || l.before.Columns != nil {
		return err
	}
	return l.createIndex()
}

// merge changes only the rows that differ, in a Replace too. So the target's own columns keep their values,
// and foreign keys to the rows that stay are undisturbed. Rows are staged before anything takes a lock that readers wait for.
func (l *loader) merge() error {
	if err := l.stage(stagedRows, l.Upserts, l.Schema); err != nil {
		return err
	}
	if err := l.checkUnique(stagedRows); err != nil {
		return err
	}
	if err := l.adapt(); err != nil {
		return err
	}
	if err := l.remove(); err != nil {
		return err
	}
	action := "NOTHING"
	if others := l.Schema.Without(l.key.Names()...).Names(); len(others) > 0 {
		action = fmt.Sprintf("UPDATE SET %s WHERE record_image_ne(ROW(%s), ROW(%s))", positions.List(others, "%[1]s = excluded.%[1]s", ", "),
			positions.List(others, "t.%s", ", "), positions.List(others, "excluded.%s", ", "))
	}
	return l.exec(fmt.Sprintf("INSERT INTO %s AS t (%s) OVERRIDING SYSTEM VALUE SELECT * FROM %s ON CONFLICT (%s) DO %s",
		l.name(), positions.Names(l.Schema.Names()), stagedRows, positions.Names(l.key.Names()), action))
}

func (l *loader) stage(table string, paths []string, s schema.Schema) error {
	if err := l.exec("CREATE TEMPORARY TABLE " + table + " " + l.definitions(s) + " ON COMMIT DROP"); err != nil {
		return err
	}
	if err := l.copy(table, rows{paths, s, l.key}); err != nil {
		return err
	}
	return l.exec(fmt.Sprintf("ANALYZE %s (%s)", table, positions.Names(l.key.Names())))
}

func (l *loader) checkUnique(table string) error {
	key := positions.Names(l.key.Names())
	var shared string
	err := l.tx.QueryRow(l.ctx, fmt.Sprintf("SELECT ROW(%[1]s)::text FROM %[2]s GROUP BY %[1]s HAVING count(*) > 1 LIMIT 1", key, table)).Scan(&shared)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil
	} else if err != nil {
		return err
	}
	return positions.Duplicate(l.key.Names(), shared)
}

// remove deletes the load's keys or, for a Replace, the rows that the load lacks.
func (l *loader) remove() error {
	if l.Replace {
		return l.perNullPattern(l.name(), func(inTarget, match string) string {
			return fmt.Sprintf("DELETE FROM %s t WHERE %s AND NOT EXISTS (SELECT FROM %s s WHERE %s)", l.name(), inTarget, stagedRows, match)
		})
	}
	if len(l.Deletes) == 0 {
		return nil
	}
	if err := l.stage(stagedKeys, l.Deletes, l.key); err != nil {
		return err
	}
	return l.perNullPattern(stagedKeys, func(inTarget, match string) string {
		return fmt.Sprintf("DELETE FROM %s t USING %s s WHERE %s AND %s", l.name(), stagedKeys, inTarget, match)
	})
}

// perNullPattern runs a statement for each combination of NULL key columns that occurs in a table.
// IS NOT DISTINCT FROM would do in one, but can use neither an index nor a hash join.
// inTarget picks the rows of t that have the combination, and match the row of s with the same key.
func (l *loader) perNullPattern(table string, statement func(inTarget, match string) string) error {
	found, _ := l.tx.Query(l.ctx, fmt.Sprintf("SELECT DISTINCT ARRAY[%s] FROM %s", positions.List(l.key.Names(), "%s IS NULL", ", "), table))
	patterns, err := pgx.CollectRows(found, pgx.RowTo[[]bool])
	if err != nil {
		return err
	}
	for _, pattern := range patterns {
		var inTarget, match []string
		for i, null := range pattern {
			column := positions.Quote(l.key[i].Name)
			if null {
				inTarget, match = append(inTarget, "t."+column+" IS NULL"), append(match, "s."+column+" IS NULL")
			} else {
				inTarget, match = append(inTarget, "t."+column+" IS NOT NULL"), append(match, "s."+column+" = t."+column)
			}
		}
		if err := l.exec(statement(strings.Join(inTarget, " AND "), strings.Join(match, " AND "))); err != nil {
			return err
		}
	}
	return nil
}

// adapt gives an existing table the load's columns and key. Columns that Atlas never filled stay.
func (l *loader) adapt() error {
	alter := "ALTER TABLE " + l.name()
	if _, err := l.pruneIndexes(); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(l.before.Columns)) {
		if l.Replace && l.types[name] == "" && l.row.Owns(name, l.before) {
			if err := l.exec(alter + " DROP COLUMN " + positions.Quote(name)); err != nil {
				return err
			}
		}
	}
	for _, f := range l.Schema {
		var err error
		if has := l.before.Columns[f.Name]; has == "" {
			err = l.exec(alter + " ADD COLUMN " + positions.Quote(f.Name) + " " + l.sqlType(f))
		} else if has != l.types[f.Name] {
			err = l.retype(f)
		}
		if err != nil {
			return err
		}
	}
	if indexed, err := l.pruneIndexes(); err != nil || indexed || len(l.key) == 0 {
		return err
	}
	return l.createIndex()
}

// retype converts a column's values if it can, so that rows keep their identity. The load then overwrites them.
func (l *loader) retype(f schema.Field) error {
	column := positions.Quote(f.Name)
	alter := fmt.Sprintf("ALTER TABLE %s ALTER COLUMN %s TYPE %s USING ", l.name(), column, l.sqlType(f))
	if !l.Replace {
		return l.exec(alter + column)
	}
	if done, err := l.try(alter + column + "::text::" + l.sqlType(f)); done || err != nil {
		return err
	}
	if done, err := l.try(alter + "NULL"); done || err != nil {
		return err
	}
	return l.exec("DELETE FROM "+l.name(), alter+"NULL")
}

// pruneIndexes drops Atlas's indexes on other keys, and reports whether the key has one.
func (l *loader) pruneIndexes() (indexed bool, err error) {
	indexes, err := l.uniqueIndexes()
	if err != nil {
		return false, err
	}
	key := slices.Sorted(slices.Values(l.key.Names()))
	for _, index := range indexes {
		if slices.Sort(index.Columns); slices.Equal(index.Columns, key) {
			indexed = true
		} else if strings.HasPrefix(index.Name, positions.IndexPrefix) {
			if err := l.exec("DROP INDEX " + l.qualified(index.Name)); err != nil {
				return false, err
			}
		}
	}
	return indexed, nil
}

func (l *loader) createIndex() error {
	create := fmt.Sprintf("CREATE UNIQUE INDEX %s ON %s (%s) NULLS NOT DISTINCT", positions.NewIndexName(), l.name(), positions.Names(l.key.Names()))
	if done, err := l.try(create); done || err != nil {
		return err
	}
	if l.Replace && l.before.Columns != nil {
		// The old rows are not unique under the new key, and none of them has to stay.
		return l.exec("DELETE FROM "+l.name(), create)
	}
	if err := l.checkUnique(l.name()); err != nil {
		return err
	}
	return l.exec(create) // It fails again, and says why.
}
