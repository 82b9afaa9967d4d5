package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/sink"
	"github.com/atlas/atlas/internal/sink/positions"
)

// Apply tries a load again after a cut connection. Its lock makes the new attempt wait for the old one's outcome,
// and the load's id in the position then says whether the commit got through.
func (t *target) Apply(ctx context.Context, load sink.Load) error {
	key, err := load.KeySchema()
	if err = errors.Join(err, checkNames(load.Schema)); err != nil {
		return fmt.Errorf("table %q in PostgreSQL: %w", t.Name, err)
	}
	beyond, err := beyondXY(ctx, load)
	if err != nil {
		return err
	}
	if err := t.transact(ctx, readWrite, session.createPositions); err != nil {
		return err
	}
	id := rand.Text()
	return t.transact(ctx, readWrite, func(s session) error {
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
	setup
	// types holds each column's type after the load, as in a Shape, and gis the schema of the geometry types.
	types map[string]string
	gis   string
	// kept holds the columns whose types the table's owner chose, and converted those of them that Atlas would not have.
	kept      map[string]bool
	converted map[string]conversion
	// equalities holds those of the key's columns.
	equalities map[string]equality
}

func (l *loader) run() (err error) {
	if err := l.lock(l.Name); err != nil {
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
	case l.before.Columns == nil:
		err = l.create()
	case len(l.key) > 0:
		err = l.merge()
	case l.Replace:
		err = l.refill()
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
	row := positions.Row{Position: l.To, Left: after, Kept: l.kept, LoadID: l.id}
	statement, arguments := row.Write(l.qualified(positions.Table), l.Name)
	_, err = l.conn.Exec(l.ctx, statement, arguments...)
	return err
}

func (l *loader) chooseTypes() (err error) {
	if l.converted, err = l.conversions(l.Schema, l.row, l.before); err != nil {
		return err
	}
	l.types, l.kept = map[string]string{}, map[string]bool{}
	for _, f := range l.Schema {
		has := l.before.Columns[f.Name]
		if l.kept[f.Name] = l.row.Keeps(f.Name, l.before); l.kept[f.Name] {
			l.types[f.Name] = has
		} else {
			l.types[f.Name] = columnType(f, has, l.beyondXY[f.Name])
		}
		if _, converted := l.converted[f.Name]; converted {
			continue
		}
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
	if c, converted := l.converted[f.Name]; converted {
		return c.sqlType
	}
	if isGeometry(f) {
		return l.gis + "." + l.types[f.Name]
	}
	return l.types[f.Name]
}

func (l *loader) definition(f schema.Field) string {
	return positions.Quote(f.Name) + " " + l.sqlType(f)
}

func (l *loader) copyStraight() error {
	return l.copy(l.name(), rows{paths: l.Upserts, schema: l.Schema, key: l.key})
}

func (l *loader) insertStaged() string {
	return fmt.Sprintf("INSERT INTO %s AS t (%[2]s) OVERRIDING SYSTEM VALUE SELECT %[2]s FROM %[3]s", l.name(), positions.Names(l.Schema.Names()), stagedRows)
}

func (l *loader) create() error {
	var definitions []string
	for _, f := range l.Schema {
		definitions = append(definitions, l.definition(f))
	}
	if err := l.exec("CREATE TABLE " + l.name() + " (" + strings.Join(definitions, ", ") + ")"); err != nil {
		return err
	}
	if err := l.identify(); err != nil {
		return err
	}
	if err := l.copyStraight(); err != nil || len(l.key) == 0 {
		return err
	}
	return l.createIndex()
}

// refill replaces the rows of a table that has no key.
func (l *loader) refill() error {
	if err := inOrder(l.adapt, l.readSetup, l.deferConstraints, l.empty); err != nil {
		return err
	}
	if len(l.converted) == 0 && !l.intercepted {
		return l.copyStraight()
	}
	if err := l.stage(stagedRows, l.Upserts, l.Schema); err != nil {
		return err
	}
	if err := l.exec(l.insertStaged()); err != nil || !l.intercepted {
		return err
	}
	return l.checkStored()
}

// merge changes only the rows that differ, in a Replace too. So the target's own columns keep their values,
// and foreign keys to the rows that stay are undisturbed. Rows are staged before anything takes a lock that readers wait for.
func (l *loader) merge() error {
	err := l.readEqualities()
	if err == nil {
		err = l.stage(stagedRows, l.Upserts, l.Schema)
	}
	if err == nil {
		err = l.checkUnique(stagedRows)
	}
	if err == nil && !l.Replace && len(l.Deletes) > 0 {
		err = l.stage(stagedKeys, l.Deletes, l.key)
	}
	if err == nil {
		err = inOrder(l.adapt, l.identify, l.readSetup, l.deferConstraints)
	}
	if err == nil && !l.Replace && slices.ContainsFunc(l.key, l.loose) {
		err = l.checkLooseKeys()
	}
	if err != nil {
		return err
	}
	if err := l.write(); err != nil || !l.intercepted {
		return err
	}
	return l.checkStored()
}

func inOrder(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// deferConstraints has the rows judged as the whole load leaves them, wherever the owner allows that.
func (l *loader) deferConstraints() error { return l.exec("SET CONSTRAINTS ALL DEFERRED") }

// write deletes first, which frees unique values for other rows. But where rows refer to each other,
// they must let go of a row before it is deleted.
func (l *loader) write() error {
	if !l.selfReferring {
		if _, err := l.remove(); err != nil {
			return err
		}
		return l.exec(l.upsert())
	}
	done, err := l.try(l.upsert())
	if err == nil {
		err = l.removeAlone()
	}
	if done || err != nil {
		return err
	}
	return l.exec(l.upsert())
}

func (l *loader) upsert() string {
	set := l.Schema.Without(l.key.Names()...).Names()
	for _, f := range l.key {
		// Equal keys of the owner's type may yet differ, as in the letter case of a citext.
		if c := l.converted[f.Name]; l.loose(f) && !c.integral() && c.base != "uuid" {
			set = append(set, f.Name)
		}
	}
	action := "NOTHING"
	if len(set) > 0 {
		action = fmt.Sprintf("UPDATE SET %s WHERE record_image_ne(ROW(%s), ROW(%s))", positions.List(set, "%[1]s = excluded.%[1]s", ", "),
			positions.List(set, "t.%s", ", "), positions.List(set, "excluded.%s", ", "))
	}
	return fmt.Sprintf("%s ON CONFLICT (%s) DO %s", l.insertStaged(), positions.Names(l.key.Names()), action)
}

// remove deletes the load's keys or, for a Replace, the rows that the load lacks. It returns their number.
func (l *loader) remove() (int64, error) {
	if l.Replace {
		return l.perNullPattern(l.name(), func(pattern, match string) string {
			return fmt.Sprintf("DELETE FROM %s t WHERE %s AND NOT EXISTS (SELECT FROM %s s WHERE %s)", l.name(), pattern, stagedRows, match)
		})
	}
	if len(l.Deletes) == 0 {
		return 0, nil
	}
	return l.perNullPattern(stagedKeys, func(pattern, match string) string {
		return fmt.Sprintf("DELETE FROM %s t USING %s s WHERE %s AND %s", l.name(), stagedKeys, pattern, match)
	})
}
