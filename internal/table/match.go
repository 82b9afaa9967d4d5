package table

import (
	"context"
	"fmt"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
)

// match is how a change meets the stored rows.
type match struct {
	victims victims
	updated int64
	// feed stages the change files, and is asked only if there are victims.
	feed func() ([]engine.File, error)
}

// match finds the rows that a change removes, and refuses a change that repeats a key. near is as for findByKey.
func (w *Writer) match(ctx context.Context, near string, change engine.Delta) (m match, err error) {
	p, err := w.pair(ctx, change)
	if p != nil {
		if m.updated = p.updated; change.Removed.Rows > 0 {
			m.feed = Ahead(w.table.ws, change.Rows(), func() ([]engine.File, error) { return w.stageFeed(ctx, p.feed) })
		}
		m.victims, err = w.findByKey(ctx, near, p)
	}
	if m.victims != nil || err != nil {
		return m, err
	}
	if identity, touching := w.identify(change); near == "" {
		if near, err = w.scanCandidates(ctx, identity, touching); err != nil {
			return m, err
		}
	}
	return w.matchByValue(ctx, near, change)
}

// findByKey is victimsByKey for all the owned rows. near, unless it is "", selects with their ids at least those that matter.
func (w *Writer) findByKey(ctx context.Context, near string, p *pairs) (_ victims, err error) {
	switch {
	case p.hashed && near == "":
		return w.findByHash(ctx, p)
	case p.hashed:
		return w.victimsByHash(ctx, w.hashed(near, hashOf(w.digesting().values)), p, nil)
	case near == "":
		if near, err = w.scanCandidates(ctx, w.key, p.keys.SQL); err != nil {
			return nil, err
		}
	}
	return w.victimsByKey(ctx, near, p)
}

// victimsByKey handles the usual change in few and narrow queries. It returns nil unless each key is removed exactly
// if it is stored, once and with the same values.
func (w *Writer) victimsByKey(ctx context.Context, near string, p *pairs) (victims, error) {
	const fits = schema.Reserved + "fits"
	met, err := w.join(ctx, w.key, func(part engine.Part) string {
		return fmt.Sprintf(
			"SELECT l.%[1]s, %[2]s, r.%[3]s < 0 AND %[4]s AS %[5]s FROM (%[6]s) AS l JOIN (SELECT * FROM (%[7]s) AS t WHERE %[3]s < 0 OR %[8]s = 0) AS r ON %[9]s",
			engine.RowID, sqltext.List(sqltext.Columns("l", w.key)), engine.Weight, w.identical("l", "r", w.Schema.Without(w.key...).Names()), fits,
			part(near), p.counted(part), removals, sqltext.SameIn("l", "r", w.key))
	})
	if err != nil {
		return nil, err
	}
	fitting, err := engine.Distinct(ctx, w.session, sqltext.Where(met.SQL, fits), w.key)
	if err != nil || fitting.Rows != met.Rows || met.Rows != p.Removed.Rows {
		return nil, err
	}
	met.SQL = sqltext.Project(met.SQL, []string{engine.RowID})
	return w.victimsOf(ctx, met)
}

// matchByValue handles any change, such as one to a table without a key, or one that an edit by hand has left with repeated keys.
func (w *Writer) matchByValue(ctx context.Context, rows string, change engine.Delta) (m match, err error) {
	identity, touching := w.identify(change)
	near, err := w.matching(ctx, rows, touching, identity)
	if err != nil {
		return m, err
	}
	ids, err := w.locate(ctx, near, change)
	if err == nil {
		m.victims, err = w.victimsOf(ctx, ids)
	}
	if err != nil {
		return m, err
	}
	m.feed = func() ([]engine.File, error) {
		return w.stageFeed(ctx, func(part engine.Part) string { return w.changeRows(part(change.Removed.SQL), part(change.Added.SQL)) })
	}
	if change.Added.Rows == 0 || len(w.key) == 0 {
		return m, nil
	}
	staying := sqltext.NotMatching(near.SQL, ids.SQL, []string{engine.RowID})
	if err := w.checkUnique(ctx, sqltext.UnionAll(sqltext.Project(change.Added.SQL, w.key), sqltext.Project(staying, w.key))); err != nil {
		return m, err
	}
	m.updated, err = engine.Count(ctx, w.session, sqltext.Matching(change.Added.SQL, change.Removed.SQL, w.key))
	return m, err
}

// identical is the condition that two relations' rows are equal in the named columns, and spelled alike in every column.
func (w *Writer) identical(left, right string, columns []string) string {
	values := func(alias string) []string {
		return append(sqltext.Columns(alias, columns), engine.Spellings(w.session, alias, w.Schema)...)
	}
	return sqltext.Same(values(left), values(right))
}

// join evaluates a query over others, which it joins on the named columns.
func (w *Writer) join(ctx context.Context, columns []string, query func(engine.Part) string) (engine.Relation, error) {
	on, err := w.Schema.Select(columns)
	if err != nil {
		return engine.Relation{}, err
	}
	return engine.Join(ctx, w.session, on, query)
}

// matching evaluates the rows that agree with some row of others on the columns.
func (w *Writer) matching(ctx context.Context, rows, others string, columns []string) (engine.Relation, error) {
	return w.join(ctx, columns, func(part engine.Part) string { return sqltext.Matching(part(rows), part(others), columns) })
}

// identify returns the columns by which stored rows are found, and a query for the changed rows to look for.
func (w *Writer) identify(change engine.Delta) (columns []string, rows string) {
	if len(w.key) == 0 {
		return w.Schema.Names(), change.Removed.SQL
	}
	return w.key, change.Weighted
}

// locate finds the ids of the rows to remove. Of identical rows, the earliest go.
func (w *Writer) locate(ctx context.Context, near engine.Relation, change engine.Delta) (engine.Relation, error) {
	if change.Removed.Rows == 0 {
		return engine.Relation{SQL: fmt.Sprintf("SELECT %s FROM (%s) AS t WHERE FALSE", engine.RowID, near.SQL)}, nil
	}
	columns := w.Schema.Names()
	victims, err := w.join(ctx, columns, func(part engine.Part) string {
		removed := fmt.Sprintf("SELECT %[1]s, -count(*) AS %[2]s FROM (%[3]s) AS t GROUP BY %[4]s",
			sqltext.Names(columns), engine.Weight, part(change.Removed.SQL), sqltext.List(engine.Identity(w.session, "t", w.Schema)))
		pairs := fmt.Sprintf("FROM (%s) AS s JOIN (SELECT *, row_number() OVER (ORDER BY 1) AS %sgroup FROM (%s) AS t) AS r ON %s",
			part(near.SQL), schema.Reserved, removed, w.identical("s", "r", columns))
		return fmt.Sprintf(
			"SELECT %[1]s FROM (SELECT s.%[1]s, r.%[2]s + row_number() OVER (PARTITION BY r.%[3]sgroup ORDER BY s.%[1]s) AS spare %[4]s) AS t WHERE spare <= 0",
			engine.RowID, engine.Weight, schema.Reserved, pairs)
	})
	if err == nil && victims.Rows != change.Removed.Rows {
		err = fmt.Errorf("%w: %d of the rows to remove are not in %s", ErrMismatch, change.Removed.Rows-victims.Rows, w.table.Name)
	}
	return victims, err
}

// changeRows labels a change for the feed. A removal and an addition with one key are an update.
func (w *Writer) changeRows(removed, added string) string {
	label := func(rows, other, alone, paired string) string {
		if len(w.key) == 0 {
			return fmt.Sprintf("SELECT t.*, '%s' AS %s FROM (%s) AS t", alone, ChangeType, rows)
		}
		return fmt.Sprintf("SELECT t.*, CASE WHEN o.%[1]spaired THEN '%[2]s' ELSE '%[3]s' END AS %[4]s FROM (%[5]s) AS t "+
			"LEFT JOIN (SELECT %[6]s, TRUE AS %[1]spaired FROM (%[7]s) AS t GROUP BY %[6]s HAVING count(*) = 1) AS o ON %[8]s",
			schema.Reserved, paired, alone, ChangeType, rows, sqltext.Names(w.key), other,
			sqltext.SameIn("t", "o", w.key))
	}
	// Rows that shared a key, as after an edit by hand, are plain deletions.
	single := added
	if len(w.key) > 0 {
		single = sqltext.Matching(single, fmt.Sprintf("SELECT %[1]s FROM (%[2]s) AS t GROUP BY %[1]s HAVING count(*) = 1", sqltext.Names(w.key), removed), w.key)
	}
	return sqltext.UnionAll(
		label(removed, single, "delete", "update_preimage"),
		label(added, removed, "insert", "update_postimage"))
}
