package table

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/engine"
)

// Difference is how the rows of two versions of a table differ. A column that one of them lacks is NULL there.
type Difference struct {
	// Columns are those of both versions, each in a type that holds the values of both.
	Columns schema.Schema
	// Key is nil unless both have the same. Without one, a changed row is deleted and inserted.
	Key []string
	// Inserted and Deleted have the Columns. Old and New have them too, and hold the two sides of the updated rows.
	Inserted, Deleted, Old, New engine.Relation
	// Updates selects the key of each updated row, and for each of the Columns whether it differs, under the name Flag gives.
	Updates string
	// ByColumn counts, for each of the Columns, the updated rows in which it differs.
	ByColumn []int64
	// Rounded counts the rows that were left out because they differ only within the tolerance.
	Rounded int64
}

// Flag names a column of Difference.Updates.
func Flag(column int) string { return fmt.Sprintf("%sdiffers%d", schema.Reserved, column) }

// Difference compares two versions, of which the first is nil for a new table. The tolerance is that of Compare.
func (t *Table) Difference(ctx context.Context, before, after *delta.Snapshot, tolerance float64) (d Difference, err error) {
	d.Columns, d.Key = after.Schema.Bare(), Key(after)
	if before == nil {
		if d.Inserted.SQL, err = t.Rows(ctx, after); err == nil {
			d.Inserted.Rows, err = t.Count(ctx, after)
		}
		return d, err
	}
	if d.Columns = united(before.Schema.Bare(), d.Columns); !schema.Within(d.Key, Key(before)) || !schema.Within(Key(before), d.Key) {
		d.Key = nil
	}
	change, err := t.between(ctx, before, after, d.Columns)
	if err != nil || change.Rows() == 0 {
		return d, err
	}
	if len(d.Key) > 0 {
		if paired, err := d.pair(ctx, t.ws.Session, change, tolerance); paired || err != nil {
			return d, err
		}
		d.Key = nil
	}
	d.Inserted, d.Deleted, err = t.ws.unpaired(ctx, d.Columns, change, tolerance)
	d.Rounded = change.Added.Rows - d.Inserted.Rows
	return d, err
}

// between reads the change feed if it can, and otherwise both versions whole.
func (t *Table) between(ctx context.Context, before, after *delta.Snapshot, columns schema.Schema) (engine.Delta, error) {
	if Extends(after.Schema, before.Schema) {
		if change, err := t.Changes(ctx, before.Version, after); !errors.Is(err, delta.ErrFeedUnavailable) {
			return change, err
		}
	}
	var sides [2]string
	for i, snap := range []*delta.Snapshot{before, after} {
		rows, err := t.Rows(ctx, snap)
		if err != nil {
			return engine.Delta{}, err
		}
		sides[i] = fmt.Sprintf("SELECT %s FROM (%s) AS t", sqltext.List(sqltext.Map(columns, func(f schema.Field) string {
			if snap.Schema.Index(f.Name) < 0 {
				return engine.Null(t.ws.Session, f)
			}
			return fmt.Sprintf("CAST(%[1]s AS %[2]s) AS %[1]s", sqltext.Name(f.Name), t.ws.Session.TypeName(f.Type))
		})), rows)
	}
	rows, err := t.Count(ctx, before)
	if err != nil {
		return engine.Delta{}, err
	}
	return engine.TableDifference(ctx, t.ws.Session, columns.Names(), engine.Relation{SQL: sides[0], Rows: rows}, sides[1], true)
}

// united returns the later columns, followed by those that only the earlier have.
func united(earlier, later schema.Schema) schema.Schema {
	columns := slices.Concat(later, earlier.Without(later.Names()...))
	for i, f := range later {
		if was, ok := earlier.Find(f.Name); ok && !was.Type.Equal(f.Type) {
			columns[i] = schema.Field{Name: f.Name, Type: commonType(was.Type, f.Type)}
		}
	}
	return columns
}

// commonType compares numbers by their values, and anything else by its text.
func commonType(a, b schema.Type) schema.Type {
	const longDigits = 19
	float := func(t schema.Type) bool { return t.Kind == schema.Float || t.Kind == schema.Double }
	exact := func(t schema.Type) bool { return t.Integral() || t.Kind == schema.Decimal }
	whole := func(t schema.Type) int {
		if t.Integral() {
			return longDigits
		}
		return t.Precision - t.Scale
	}
	switch scale := max(a.Scale, b.Scale); {
	case exact(a) && exact(b) && max(whole(a), whole(b))+scale <= schema.MaxPrecision:
		return schema.DecimalOf(schema.MaxPrecision, scale)
	case float(a) && (float(b) || exact(b)), exact(a) && float(b):
		return schema.Of(schema.Double)
	}
	return schema.Of(schema.String)
}

// pair tells updates from inserts and deletes, by the key. It reports false if that repeats, as after another tool's write.
func (d *Difference) pair(ctx context.Context, session engine.Session, change engine.Delta, tolerance float64) (bool, error) {
	const was, is = schema.Reserved + "was", schema.Reserved + "is"
	key, err := d.Columns.Select(d.Key)
	if err != nil {
		return false, err
	}
	items := sqltext.Map(key.Names(), func(name string) string {
		return fmt.Sprintf("CASE WHEN b.%[2]s THEN b.%[1]s ELSE a.%[1]s END AS %[1]s", sqltext.Name(name), is)
	})
	flags := make([]string, len(d.Columns))
	for i, f := range d.Columns {
		name := sqltext.Name(f.Name)
		flags[i] = Flag(i)
		items = append(items, fmt.Sprintf("a.%s AND b.%s AND NOT (%s) AS %s", was, is, near("a."+name, "b."+name, f.Type, tolerance, 0), flags[i]))
	}
	pairs, err := engine.Join(ctx, session, key, func(part engine.Part) string {
		return fmt.Sprintf("SELECT %[1]s, a.%[2]s, b.%[3]s FROM (SELECT *, TRUE AS %[2]s FROM (%[4]s) AS t) AS a FULL JOIN (SELECT *, TRUE AS %[3]s FROM (%[5]s) AS t) AS b ON %[6]s",
			sqltext.List(items), was, is, part(change.Removed.SQL), part(change.Added.SQL), sqltext.SameIn("a", "b", d.Key))
	})
	if err != nil {
		return false, err
	}
	kinds := []string{was + " IS NULL", is + " IS NULL", strings.Join(flags, " OR ")}
	counts, err := engine.Integers(ctx, session, fmt.Sprintf("SELECT %s FROM (%s) AS t",
		sqltext.List(sqltext.Map(slices.Concat(kinds, flags), func(c string) string { return "count(*) FILTER (WHERE " + c + ")" })), pairs.SQL))
	if err != nil {
		return false, err
	}
	if pairs.Rows-counts[1] != change.Added.Rows || pairs.Rows-counts[0] != change.Removed.Rows {
		return false, nil
	}
	of := func(rows engine.Relation, kind int) engine.Relation {
		return engine.Relation{SQL: sqltext.Matching(rows.SQL, sqltext.Where(pairs.SQL, kinds[kind]), d.Key), Rows: counts[kind]}
	}
	d.Inserted, d.Deleted, d.Old, d.New = of(change.Added, 0), of(change.Removed, 1), of(change.Removed, 2), of(change.Added, 2)
	d.Updates, d.ByColumn = sqltext.Where(pairs.SQL, kinds[2]), counts[len(kinds):]
	d.Rounded = pairs.Rows - counts[0] - counts[1] - counts[2]
	return true, nil
}
