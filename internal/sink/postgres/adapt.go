package postgres

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/pg"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/sink/positions"
)

// adapt gives an existing table the load's columns and key. Columns that Atlas never filled stay.
func (l *loader) adapt() error {
	alter := "ALTER TABLE " + l.name()
	if _, err := l.pruneIndexes(); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(l.before.Columns)) {
		if l.Replace && l.types[name] == "" && l.row.Owns(name, l.before) {
			if err := l.exec(alter + " DROP COLUMN " + positions.Quote(name)); err != nil {
				return inUse(err)
			}
		}
	}
	for _, f := range l.Schema {
		var err error
		if has := l.before.Columns[f.Name]; has == "" {
			err = l.exec(alter + " ADD COLUMN " + l.definition(f))
		} else if has != l.types[f.Name] {
			err = inUse(l.retype(f))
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

// inUse adds the remedy if a view, a policy, a trigger or the partitioning keeps a column from being changed.
func inUse(err error) error {
	if code := pg.Code(err); code == "2BP01" || code == "0A000" || code == "42P16" {
		return remedy{err, "the source's columns changed, so drop what depends on the column, run again and re-create it"}
	}
	return err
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
	if err := l.empty(); err != nil {
		return err
	}
	return l.exec(alter + "NULL")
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
	done, err := l.try(create)
	if pg.Code(err) == "0A000" && pg.Refusal(err).Routine == "DefineIndex" {
		return l.partitionedOtherwise()
	} else if done || err != nil {
		return err
	}
	if l.Replace && l.before.Columns != nil {
		// The old rows are not unique under the new key, and none of them has to stay.
		err = l.empty()
	} else {
		err = l.checkUnique(l.name())
	}
	if err != nil {
		return err
	}
	return l.exec(create) // If it fails again, it says why.
}
