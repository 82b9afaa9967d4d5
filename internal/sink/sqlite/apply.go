package sqlite

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/mattn/go-sqlite3"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/records"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/sink"
	"github.com/atlas/atlas/internal/sink/positions"
	"github.com/atlas/atlas/internal/sink/values"
)

func (t *target) Apply(ctx context.Context, load sink.Load) error {
	key, err := load.KeySchema()
	if err != nil {
		return t.describe(err)
	}
	return t.transact(ctx, true, func(s session) error { return (&loader{session: s, Load: load, key: key}).run() })
}

// loader is one attempt at a load.
type loader struct {
	session
	sink.Load
	key    schema.Schema
	row    *positions.Row
	before positions.Shape
	// onConflict follows INSERT and UPDATE.
	onConflict string
}

func (l *loader) run() (err error) {
	if l.row, l.before, err = l.inspect(); err != nil {
		return err
	}
	if err := l.row.Admit(l.Load, l.before, fold); err != nil {
		return err
	}
	if err := l.checkConversions(); err != nil {
		return err
	}
	if err := l.refuseConflicts(); err != nil {
		return err
	}
	if l.Replace || l.before.Columns == nil {
		err = l.replace()
	} else if len(l.key) > 0 {
		err = l.merge()
	}
	if err != nil {
		return err
	}
	after, err := l.shape()
	if err != nil {
		return err
	}
	maps.DeleteFunc(after.Columns, func(name, _ string) bool { return !l.fills(name) })
	if err := l.exec(positions.Create(positions.Table)); err != nil {
		return err
	}
	row := positions.Row{Position: l.To, Left: after, Kept: map[string]bool{}, LoadID: rand.Text()}
	for name := range after.Columns {
		row.Kept[name] = l.row.Keeps(name, l.before)
	}
	statement, arguments := row.Write(positions.Table, fold(l.table))
	_, err = l.tx.ExecContext(l.ctx, statement, arguments...)
	return err
}

// fills reports whether the load has a column, given its folded name.
func (l *loader) fills(name string) bool {
	return slices.ContainsFunc(l.Schema, func(f schema.Field) bool { return fold(f.Name) == name })
}

var conflictClause = regexp.MustCompile(`(?i)\bON\s+CONFLICT\s+(REPLACE|IGNORE)\b`)

// refuseConflicts overrides a constraint that would drop a row. It does so only then, since that overrides the triggers' statements too.
func (l *loader) refuseConflicts() error {
	var definition string
	_, err := l.query("SELECT sql FROM sqlite_schema WHERE type = 'table' AND name = $1 COLLATE NOCASE", l.table, &definition)
	if conflictClause.MatchString(definition) {
		l.onConflict = "OR ABORT"
	}
	return err
}

// sameKey finds a row with IS, which treats NULL as a value. The first comparison uses the key's index, and the second
// tells apart what the column's collation does not.
const sameKey = "%[1]s IS ?%[2]d AND %[1]s IS ?%[2]d COLLATE BINARY"

func (l *loader) merge() error {
	if changed := l.retyped(); len(changed) > 0 {
		return fault.Usage.Errorf("the column %q is not %s, as the source needs: run with --batch to change it", changed[0].Name, columnType(changed[0]))
	}
	if err := l.addColumns(); err != nil {
		return err
	}
	if l.before.Identity == "" {
		if err := l.createIndex(); err != nil {
			return err
		}
	}
	remove := fmt.Sprintf("DELETE FROM %s WHERE %s", l.name(), bind(l.key, l.key, sameKey, " AND "))
	if err := l.eachRow(l.Deletes, l.key, remove); err != nil {
		return err
	}
	update := fmt.Sprintf("UPDATE %s %s SET %s WHERE %s", l.onConflict, l.name(), bind(l.Schema, l.Schema, "%s = ?%d", ", "), bind(l.key, l.Schema, sameKey, " AND "))
	return l.eachRow(l.Upserts, l.Schema, update, l.insert())
}

// bind pairs some columns with their parameters, which are numbered as the columns of all.
func bind(some, all schema.Schema, format, separator string) string {
	parts := make([]string, len(some))
	for i, f := range some {
		parts[i] = fmt.Sprintf(format, positions.Quote(f.Name), all.Index(f.Name)+1)
	}
	return strings.Join(parts, separator)
}

func (l *loader) insert() string {
	return fmt.Sprintf("INSERT %s INTO %s (%s) VALUES (?%s)", l.onConflict, l.name(), positions.Names(l.Schema.Names()), strings.Repeat(", ?", len(l.Schema)-1))
}

// eachRow gives each row to the statements in turn, until one of them changes something.
func (l *loader) eachRow(paths []string, s schema.Schema, statements ...string) error {
	prepared := make([]*sql.Stmt, len(statements))
	for i, statement := range statements {
		var err error
		if prepared[i], err = l.tx.PrepareContext(l.ctx, statement); err != nil {
			return err
		}
		defer prepared[i].Close()
	}
	// With a context that can end, the driver starts a goroutine for every row. Read checks it between batches.
	uninterrupted := context.WithoutCancel(l.ctx)
	arguments := make([]any, len(s))
	return records.Read(l.ctx, paths, s, func(rec arrow.Record) error {
		for row := range int(rec.NumRows()) {
			for i, column := range rec.Columns() {
				arguments[i] = argument(column, row)
			}
			var changed int64
			for _, statement := range prepared {
				result, err := statement.ExecContext(uninterrupted, arguments...)
				if code := codeOf(err); code == sqlite3.ErrConstraint || code == sqlite3.ErrMismatch || code == sqlite3.ErrTooBig {
					return fault.Rejected.Errorf("%s does not fit (%w): mend it in a Transform, or hold it back with a check",
						values.Pick(s, l.key).Describe(rec, row), err)
				} else if err != nil {
					return err
				}
				if changed, _ = result.RowsAffected(); changed > 0 {
					break
				}
			}
			if changed == 0 && strings.HasPrefix(statements[len(statements)-1], "INSERT") {
				return fault.Rejected.Errorf("a trigger or a conflict clause kept %s from being written: make it leave Atlas's rows alone",
					values.Pick(s, l.key).Describe(rec, row))
			}
		}
		return nil
	})
}

// replace empties the table and fills it again. The values of the target's own columns return to the keys that stay.
func (l *loader) replace() error {
	own, err := l.saveOwnColumns()
	if err != nil {
		return err
	}
	if err := l.reset(); err != nil {
		return err
	}
	if err := l.eachRow(l.Upserts, l.Schema, l.insert()); err != nil {
		return err
	}
	if err := l.createIndex(); err != nil || len(own) == 0 {
		return err
	}
	return l.exec(fmt.Sprintf("UPDATE %s AS t SET %s FROM temp.atlas_kept k WHERE %s", l.name(),
		positions.List(own, "%[1]s = k.%[1]s", ", "), positions.List(l.key.Names(), "t.%[1]s IS k.%[1]s", " AND ")))
}

func (l *loader) saveOwnColumns() (own []string, err error) {
	for name := range l.before.Columns {
		if !l.fills(name) && !l.row.Owns(name, l.before) {
			own = append(own, name)
		}
	}
	newKey := slices.ContainsFunc(l.key, func(f schema.Field) bool { return l.before.Columns[fold(f.Name)] == "" })
	if len(own) == 0 || len(l.key) == 0 || newKey {
		return nil, nil
	}
	return own, l.exec(fmt.Sprintf("CREATE TABLE temp.atlas_kept AS SELECT %s FROM %s", positions.Names(append(l.key.Names(), own...)), l.name()))
}

// createIndex gives a table without a key an empty index, for its name alone.
func (l *loader) createIndex() error {
	create := fmt.Sprintf("CREATE UNIQUE INDEX %s ON %s ", positions.NewIndexName(), positions.Quote(l.table))
	if len(l.key) == 0 {
		return l.exec(create + "(0 + 0) WHERE 0")
	}
	key := l.key.Names()
	createErr := l.exec(create + "(" + positions.Names(key) + ")")
	if createErr != nil && codeOf(createErr) != sqlite3.ErrConstraint {
		return createErr
	}
	// A unique index lets NULL repeat, and does not say which value did.
	var shared string
	err := l.tx.QueryRowContext(l.ctx, fmt.Sprintf("SELECT '(' || %s || ')' FROM %s GROUP BY %s HAVING count(*) > 1 LIMIT 1",
		positions.List(key, "quote(%s)", " || ',' || "), l.name(), positions.Names(key))).Scan(&shared)
	if errors.Is(err, sql.ErrNoRows) {
		return createErr
	} else if err != nil {
		return err
	}
	return positions.Duplicate(key, shared)
}
