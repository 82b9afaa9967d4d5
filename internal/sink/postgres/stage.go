package postgres

import (
	"fmt"
	"strings"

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
	r := rows{paths: paths, schema: s, key: l.key, converted: l.converted, advice: l.advice}
	var definitions, texts []string
	for i, f := range s {
		definitions = append(definitions, l.definition(f)+l.equalities[f.Name].collate)
		if l.converted[f.Name].lost("", "") != "" {
			r.twice = append(r.twice, i)
			texts = append(texts, textColumn(i)+" text")
		}
	}
	if err := l.exec("CREATE TEMPORARY TABLE " + table + " (" + strings.Join(append(definitions, texts...), ", ") + ") ON COMMIT DROP"); err != nil {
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
			return fmt.Errorf("%w%s", positions.Altered(name, row, c.sqlType, text, stored), l.advice(c.field))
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

// advice says how to give a converted column the type that Atlas would, for the end of a message.
func (l *loader) advice(f schema.Field) string {
	c, converted := l.converted[f.Name]
	if !converted || isGeometry(f) || f.Type.Kind == schema.Binary {
		return ""
	}
	column, own := positions.Quote(f.Name), columnType(f, "", false)
	using := column + "::text"
	switch {
	case f.Type.Nested() && c.array:
		using = "to_jsonb(" + column + ")"
	case f.Type.Integral():
		using += "::numeric::" + own
	case own != "text":
		using += "::" + own
	}
	return fmt.Sprintf("; to give the column the source's type, run ALTER TABLE %s ALTER COLUMN %s TYPE %s USING %s", l.name(), column, own, using)
}
