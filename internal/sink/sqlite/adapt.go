package sqlite

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/sink/positions"
)

func definition(f schema.Field) string { return positions.Quote(f.Name) + " " + columnType(f) }

// reset leaves an empty table with the load's columns, the target's own, and no index of Atlas's.
func (l *loader) reset() error {
	if l.before.Columns == nil {
		parts := make([]string, len(l.Schema))
		for i, f := range l.Schema {
			parts[i] = definition(f)
		}
		return l.exec(fmt.Sprintf("CREATE TABLE %s (%s)", l.name(), strings.Join(parts, ", ")))
	}
	if l.before.Identity != "" {
		if err := l.exec("DROP INDEX " + positions.Quote(l.before.Identity)); err != nil {
			return err
		}
	}
	if err := l.exec("DELETE FROM " + l.name()); err != nil {
		return err
	}
	for _, step := range []func() error{l.addColumns, l.retypeColumns, l.dropColumns} {
		if err := step(); err != nil {
			return fmt.Errorf("%w: the source's columns changed, so drop what depends on the column, run again and re-create it", err)
		}
	}
	return nil
}

func (l *loader) addColumns() error {
	for _, f := range l.Schema {
		if l.before.Columns[fold(f.Name)] == "" {
			if err := l.exec("ALTER TABLE " + l.name() + " ADD COLUMN " + definition(f)); err != nil {
				return err
			}
		}
	}
	return nil
}

// retyped returns the load's columns that Atlas made with a type that would convert their values.
func (l *loader) retyped() schema.Schema {
	return slices.DeleteFunc(slices.Clone(l.Schema), func(f schema.Field) bool {
		return !l.converts(f) || l.row.Keeps(fold(f.Name), l.before)
	})
}

func (l *loader) converts(f schema.Field) bool {
	has := l.before.Columns[fold(f.Name)]
	return has != "" && has != columnType(f) && (has != "NUMERIC" || columnType(f) != "INTEGER")
}

// retypeColumns swaps each column for a new one, since SQLite cannot change a type. It refuses to drop a column
// that is in use, so indexes, views and triggers step aside for the time.
func (l *loader) retypeColumns() error {
	changed := l.retyped()
	if len(changed) == 0 {
		return nil
	}
	dependents, err := l.pairs(`SELECT 'DROP ' || type || ' IF EXISTS "' || replace(name, '"', '""') || '"', sql FROM sqlite_schema
		WHERE type IN ('view', 'trigger') OR type = 'index' AND tbl_name = $1 COLLATE NOCASE AND sql IS NOT NULL
		ORDER BY type = 'trigger', rowid`)
	if err != nil {
		return err
	}
	var statements []string
	for _, dependent := range dependents {
		statements = append(statements, dependent[0])
	}
	alter, spare := "ALTER TABLE "+l.name(), schema.Reserved+"spare"
	for _, f := range changed {
		statements = append(statements, alter+" ADD COLUMN "+spare+" "+columnType(f), alter+" DROP COLUMN "+positions.Quote(f.Name),
			alter+" RENAME COLUMN "+spare+" TO "+positions.Quote(f.Name))
	}
	for _, dependent := range dependents {
		statements = append(statements, dependent[1])
	}
	return l.exec(statements...)
}

// dropColumns removes the columns that Atlas filled and the source no longer has, with their indexes.
func (l *loader) dropColumns() error {
	indexed, err := l.pairs(`SELECT i.name, c.name FROM pragma_index_list($1, 'main') i, pragma_index_info(i.name, 'main') c
		WHERE i.origin = 'c' AND c.name IS NOT NULL`)
	if err != nil {
		return err
	}
	var statements []string
	for _, name := range slices.Sorted(maps.Keys(l.before.Columns)) {
		if l.fills(name) || !l.row.Owns(name, l.before) {
			continue
		}
		for _, pair := range indexed {
			if fold(pair[1]) == name {
				statements = append(statements, "DROP INDEX IF EXISTS "+positions.Quote(pair[0]))
			}
		}
		statements = append(statements, "ALTER TABLE "+l.name()+" DROP COLUMN "+positions.Quote(name))
	}
	return l.exec(statements...)
}
