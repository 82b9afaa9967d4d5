package ingest

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/source"
	"github.com/atlas/atlas/internal/table"
)

// changeBatch is some change files, reduced to the last change of each key.
type changeBatch struct {
	standing
	// rows selects all the changes, and live the last ones that are not deletions.
	rows, live string
	columns    schema.Schema
	key        []string
	order      ordering
	// deletes is the condition that a change is a deletion, and moves, if set, that it follows its row's deletion under another key.
	deletes, moves string
	// unchanged returns the condition that a change leaves a column as it was. alias is empty, or ends in a dot.
	unchanged func(f schema.Field, alias string) string
	// withPlaceholders lists the columns in which some change leaves the value as it was.
	withPlaceholders schema.Schema
}

// resolve finds the superseded rows by their keys alone, so that the others stream through in their delivered order.
func (r *run) resolve(ctx context.Context, rows string, staged source.Staged, applied mark) (changeBatch, error) {
	batch := changeBatch{
		rows: rows, live: rows, columns: staged.Schema, standing: standing{highest: applied}, key: r.Into.Key, deletes: r.Changes.deletes(),
		unchanged: func(f schema.Field, alias string) string {
			return r.Changes.isPlaceholder(f, alias+sqltext.Name(f.Name))
		},
	}
	if staged.Rows == 0 {
		return batch, nil
	}
	session := r.env.Session
	batch.order = r.ordering(staged.Schema)
	findRepeated := table.Ahead(r.env.Workspace, staged.Rows, func() (engine.Relation, error) { return engine.Repeated(ctx, session, rows, r.Into.Key) })
	var q questions
	standing := r.rank(ctx, &q, rows, batch.order, applied)
	r.checkMarkers(ctx, &q, rows)
	r.findPlaceholders(&q, &batch)
	if err := q.answer(ctx, session, rows); err != nil {
		return batch, err
	}
	batch.standing = *standing
	repeated, err := findRepeated()
	if err == nil {
		err = r.findLive(ctx, &batch, repeated)
	}
	return batch, err
}

// findLive sets batch.live, given the keys that have several changes.
func (r *run) findLive(ctx context.Context, batch *changeBatch, repeated engine.Relation) error {
	if batch.live = batch.rows; repeated.Rows > 0 {
		superseded, err := r.env.Session.Materialize(ctx, sqltext.Project(
			sqltext.Where(aged(sqltext.Matching(batch.rows, repeated.SQL, batch.key), batch.key, batch.order), ageColumn+" > 1"), []string{engine.RowID}))
		if err != nil {
			return err
		}
		batch.live = sqltext.NotMatching(batch.rows, superseded.SQL, []string{engine.RowID})
	}
	batch.live = sqltext.Where(batch.live, "NOT "+batch.deletes)
	return nil
}

const ageColumn = schema.Reserved + "age"

// aged numbers each key's changes from the latest, which gets 1.
func aged(rows string, key []string, o ordering) string {
	return fmt.Sprintf("SELECT *, row_number() OVER (PARTITION BY %s ORDER BY %s) AS %s FROM (%s) AS t", sqltext.Names(key), o.latestFirst(), ageColumn, rows)
}

func (c *Changes) marker() string { return "CAST(" + sqltext.Name(c.DeleteColumn) + " AS STRING)" }

func among(expression string, values []string) string {
	return fmt.Sprintf("coalesce(%s IN (%s), FALSE)", expression, sqltext.List(sqltext.Map(values, sqltext.Text)))
}

// deletes is the condition that a change is a deletion.
func (c *Changes) deletes() string {
	switch {
	case c.DeleteColumn == "":
		return "FALSE"
	case len(c.DeleteValues) == 0:
		return "(" + sqltext.Name(c.DeleteColumn) + " IS NOT NULL)"
	}
	return among(c.marker(), c.DeleteValues)
}

// synonyms are the spellings with which feeds say the same thing.
var synonyms = [][]string{
	{"true", "t", "yes", "y", "on", "1", "1.0"}, {"false", "f", "no", "n", "off", "0", "0.0"},
	{"d", "del", "delete", "deleted", "remove", "removed"},
}

// doubtfulMarker returns the condition that a change may or may not be meant as a deletion, and what to do about one.
func (c *Changes) doubtfulMarker() (condition, advice string) {
	switch column := sqltext.Name(c.DeleteColumn); {
	case len(c.DeleteValues) == 0:
		return fmt.Sprintf("year(%[1]s) NOT BETWEEN 2 AND 9998 OR epoch_us(%[1]s) = 0", column),
			"a time that may stand for none: list it in the source's NullTexts"
	case len(c.UpsertValues) > 0:
		return "NOT " + c.deletes() + " AND NOT " + among("coalesce("+c.marker()+", '')", c.UpsertValues), "in neither DeleteValues nor UpsertValues: add it to one"
	}
	var alike []string
	for _, value := range c.DeleteValues {
		value = strings.ToLower(strings.TrimSpace(value))
		alike = append(alike, value)
		if i := slices.IndexFunc(synonyms, func(group []string) bool { return slices.Contains(group, value) }); i >= 0 {
			alike = append(alike, synonyms[i]...)
		}
	}
	return "NOT " + c.deletes() + " AND " + among("lower(trim("+c.marker()+"))", alike),
		"like one of the DeleteValues, but not the same: add it to them, or list the values that do not delete in UpsertValues"
}

func (r *run) checkMarkers(ctx context.Context, q *questions, rows string) {
	if r.Changes.DeleteColumn == "" || r.Changes.Envelope != "" {
		return
	}
	condition, advice := r.Changes.doubtfulMarker()
	q.count(condition, func(n int64) error {
		if n == 0 {
			return nil
		}
		example, err := r.example(ctx, sqltext.Where(rows, condition), r.Changes.DeleteColumn)
		if err != nil {
			return err
		}
		return fault.Rejected.Errorf("table %s: in %d changes, such as (%s), %s is %s", r.Into.Name, n, example, r.Changes.DeleteColumn, advice)
	})
}

// example shows the key, and any other columns, of one of the rows. It returns "" if there is none.
func (r *run) example(ctx context.Context, rows string, others ...string) (string, error) {
	return r.exampleOf(ctx, rows, slices.Concat(r.Into.Key, others))
}

func (r *run) exampleOf(ctx context.Context, rows string, names []string) (string, error) {
	found, err := engine.Sample(ctx, r.env.Session, sqltext.Project(rows, names), 1)
	if len(found) == 0 {
		return "", err
	}
	return engine.Show(names, found[0]), err
}
