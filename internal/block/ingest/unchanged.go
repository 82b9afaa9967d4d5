package ingest

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/table"
)

// Finding the values that changes leave as they were.

const (
	// maxMoves is how many changes of its key a row is traced through.
	maxMoves = 20
	// untilColumn is the id of the last change that may tell a value.
	untilColumn = schema.Reserved + "until"
)

// filled returns the live changes with each placeholder replaced by its key's value before. w is nil unless that may be in the table.
func (r *run) filled(ctx context.Context, batch changeBatch, w *table.Writer) (string, error) {
	live, key := batch.live, batch.key
	for _, f := range batch.withPlaceholders {
		known, err := r.earlierValues(ctx, batch, f, w)
		if err != nil {
			return "", err
		}
		items := sqltext.Map(batch.columns.Names(), func(name string) string {
			column := sqltext.Name(name)
			if name != f.Name {
				return "l." + column
			}
			return fmt.Sprintf("CASE WHEN %s THEN r.%[2]s ELSE l.%[2]s END AS %[2]s", batch.unchanged(f, "l."), column)
		})
		live = fmt.Sprintf("SELECT %s FROM (%s) AS l LEFT JOIN (%s) AS r ON %s", sqltext.List(items), live, known, sqltext.SameIn("l", "r", key))
	}
	return live, nil
}

// earlierValues evaluates the key and the field's last value for each live change that leaves it unchanged.
func (r *run) earlierValues(ctx context.Context, batch changeBatch, f schema.Field, w *table.Writer) (string, error) {
	t := trace{run: r, batch: batch, field: f, unchanged: batch.unchanged(f, "")}
	for i := range batch.key {
		t.asker = append(t.asker, fmt.Sprintf("%sasker%d", schema.Reserved, i))
	}
	marked, err := r.env.Session.Materialize(ctx, fmt.Sprintf("SELECT %s, %s, %s AS %s FROM (%s) AS t WHERE %s",
		renamed("t", batch.key, t.asker), sqltext.Names(batch.key), engine.RowID, untilColumn, batch.live, t.unchanged))
	for asking, moves := marked, 0; err == nil && (moves == 0 || asking.Rows > 0); moves++ {
		if moves > maxMoves {
			return "", step.Fallbackf("a row with a large unchanged value got another key more than %d times", maxMoves)
		}
		asking, err = t.answer(ctx, asking.SQL, w)
	}
	if err != nil {
		return "", err
	}
	known, err := r.env.Session.Materialize(ctx, sqltext.UnionAll(t.values...))
	if err != nil || known.Rows == marked.Rows {
		return known.SQL, err
	}
	example, err := r.exampleOf(ctx, sqltext.NotMatching(marked.SQL, known.SQL, batch.key), batch.key)
	if r.Changes == nil {
		return "", cmp.Or(err, step.Fallbackf("the table lacks a row whose %s a change leaves as it was", f.Name))
	}
	return "", cmp.Or(err, fault.Rejected.Errorf("table %s: the last change of (%s) leaves %s unchanged, and no earlier one gives its value: "+
		`have the whole row delivered, or set Unchanged to "none" to store the placeholder`, r.Into.Name, example, f.Name))
}

func renamed(alias string, names, as []string) string {
	items := sqltext.Columns(alias, names)
	for i := range items {
		items[i] += " AS " + sqltext.Name(as[i])
	}
	return sqltext.List(items)
}

// trace looks for one field's values. A question has the key of the change that asks, and the key and the time to look at.
type trace struct {
	*run
	batch     changeBatch
	field     schema.Field
	unchanged string
	asker     []string
	// values select the answers so far, by the askers' keys.
	values []string
}

// answer adds what the changes and the table say. It returns the questions about rows that came from another key.
func (t *trace) answer(ctx context.Context, asking string, w *table.Writer) (further engine.Relation, _ error) {
	b, value := t.batch, sqltext.Name(t.field.Name)
	askers, answer := sqltext.List(sqltext.Columns("l", t.asker)), renamed("l", t.asker, b.key)
	// A deletion ends what is known of a key.
	telling, on := "NOT "+t.unchanged+" OR "+b.deletes, sqltext.SameIn("l", "r", b.key)
	earlier := on
	if b.moves != "" {
		telling, earlier = telling+" OR "+b.moves, fmt.Sprintf("%s AND r.%s <= l.%s", on, engine.RowID, untilColumn)
	}
	told := fmt.Sprintf("SELECT %s, r.* FROM (%s) AS l JOIN (%s) AS r ON %s", askers, asking, sqltext.Where(b.rows, telling), earlier)
	last := sqltext.Where(aged(told, t.asker, b.order), ageColumn+" = 1")
	t.values = append(t.values, fmt.Sprintf("SELECT %s, %s FROM (%s) AS l WHERE NOT %s AND NOT %s", answer, value, last, b.deletes, t.unchanged))
	if w != nil {
		stored, err := t.storedRows(ctx, w, b.key, sqltext.Project(asking, b.key))
		if err != nil {
			return further, err
		}
		t.values = append(t.values, fmt.Sprintf("SELECT %s, r.%s FROM (%s) AS l JOIN (%s) AS r ON %s",
			answer, value, sqltext.NotMatching(asking, last, t.asker), stored, on))
	}
	if b.moves == "" {
		return further, nil
	}
	return t.env.Session.Materialize(ctx, fmt.Sprintf("SELECT %s, r.%[2]s - 1 AS %[3]s FROM (%[4]s) AS l JOIN (%[5]s) AS r ON r.%[2]s = l.%[2]s - 1",
		sqltext.List(slices.Concat([]string{askers}, sqltext.Columns("r", b.key))), engine.RowID, untilColumn, sqltext.Where(last, t.unchanged), b.rows))
}
