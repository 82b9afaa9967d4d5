package table

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/schema"
	"github.com/atlas/atlas/internal/sqltext"
)

// merge prepares a change. near holds, with ids, every stored row that it removes or whose key it may repeat.
func (w *Writer) merge(ctx context.Context, near engine.Relation, change engine.Delta) (*Pending, error) {
	p, err := w.pending(ctx)
	if err != nil || change.Rows() == 0 {
		return p, err
	}
	victims, err := w.locate(ctx, near, change)
	if err != nil {
		return nil, err
	}
	if change.Added.Rows > 0 {
		if err := w.admit(ctx, change.Added.SQL); err != nil {
			return nil, err
		}
		keys := sqltext.Project(change.Added.SQL, w.key)
		if near.Rows > victims.Rows {
			keys = sqltext.UnionAll(keys, sqltext.Project(sqltext.NotMatching(near.SQL, victims.SQL, []string{engine.RowID}), w.key))
		}
		if err := w.checkUnique(ctx, keys); err != nil {
			return nil, err
		}
	}
	if len(w.key) > 0 && change.Added.Rows > 0 && victims.Rows > 0 {
		if p.Updated, err = engine.Count(ctx, w.session, sqltext.Matching(change.Added.SQL, change.Removed.SQL, w.key)); err != nil {
			return nil, err
		}
	}
	p.Inserted, p.Deleted = change.Added.Rows-p.Updated, change.Removed.Rows-p.Updated
	var rewritten []member
	if victims.Rows > 0 {
		// Without removals, the added files are the commit's feed.
		if p.changes, err = w.stage(ctx, w.changeRows(change), append(slices.Clone(w.Schema), FeedColumns[0])); err != nil {
			return nil, err
		}
		if rewritten, err = w.remove(ctx, p, victims); err != nil {
			return nil, err
		}
		if err := w.checkRemoval(p); err != nil {
			return nil, err
		}
	}
	p.data, err = w.stageMerged(ctx, rewritten, change.Added)
	return p, err
}

// locate finds the ids of the rows to remove. Of equal rows, the earliest go.
func (w *Writer) locate(ctx context.Context, near engine.Relation, change engine.Delta) (engine.Relation, error) {
	if change.Removed.Rows == 0 {
		return engine.Relation{SQL: fmt.Sprintf("SELECT %s FROM (%s) AS t WHERE FALSE", engine.RowID, near.SQL)}, nil
	}
	columns := w.Schema.Names()
	stored := sqltext.Columns("s", columns)
	pairs := fmt.Sprintf("FROM (%s) AS s JOIN (SELECT *, row_number() OVER (ORDER BY 1) AS %sgroup FROM (%s) AS t WHERE %s < 0) AS r ON %s",
		near.SQL, schema.Reserved, change.Weighted, engine.Weight, sqltext.Same(stored, sqltext.Columns("r", columns)))
	victims, err := w.session.Materialize(ctx, fmt.Sprintf(
		"SELECT %[1]s FROM (SELECT s.%[1]s, r.%[2]s + row_number() OVER (PARTITION BY r.%[3]sgroup ORDER BY s.%[1]s) AS spare %[4]s) AS t WHERE spare <= 0",
		engine.RowID, engine.Weight, schema.Reserved, pairs))
	if err == nil && victims.Rows != change.Removed.Rows {
		err = fmt.Errorf("%w: %d of the rows to remove are not in %s", ErrMismatch, change.Removed.Rows-victims.Rows, w.table.Name)
	}
	return victims, err
}

// changeRows labels a change for the feed. A removal and an addition with one key are an update.
func (w *Writer) changeRows(change engine.Delta) string {
	label := func(rows, other, alone, paired string) string {
		if len(w.key) == 0 {
			return fmt.Sprintf("SELECT t.*, '%s' AS %s FROM (%s) AS t", alone, ChangeType, rows)
		}
		return fmt.Sprintf("SELECT t.*, CASE WHEN o.%[1]spaired THEN '%[2]s' ELSE '%[3]s' END AS %[4]s FROM (%[5]s) AS t "+
			"LEFT JOIN (SELECT %[6]s, TRUE AS %[1]spaired FROM (%[7]s) AS t GROUP BY %[6]s HAVING count(*) = 1) AS o ON %[8]s",
			schema.Reserved, paired, alone, ChangeType, rows, sqltext.Names(w.key), other,
			sqltext.Same(sqltext.Columns("t", w.key), sqltext.Columns("o", w.key)))
	}
	// Rows that shared a key, as after an edit by hand, are plain deletions.
	single := change.Added.SQL
	if len(w.key) > 0 {
		single = sqltext.Matching(single, fmt.Sprintf("SELECT %[1]s FROM (%[2]s) AS t GROUP BY %[1]s HAVING count(*) = 1", sqltext.Names(w.key), change.Removed.SQL), w.key)
	}
	return sqltext.UnionAll(
		label(change.Removed.SQL, single, "delete", "update_preimage"),
		label(change.Added.SQL, change.Removed.SQL, "insert", "update_postimage"))
}

// remove takes the victims' files out of the table. It masks them with deletion vectors where the table
// allows that, and otherwise returns them, less the victims, to be written again.
func (w *Writer) remove(ctx context.Context, p *Pending, victims engine.Relation) (rewritten []member, err error) {
	hidden := map[int]*roaring64.Bitmap{}
	err = w.session.Query(ctx, victims.SQL, func(row []*string) error {
		id, err := strconv.ParseUint(*row[0], 10, 64)
		file := int(id >> engine.RowBits)
		if hidden[file] == nil {
			hidden[file] = roaring64.New()
		}
		hidden[file].Add(id & (1<<engine.RowBits - 1))
		return err
	})
	if err != nil {
		return nil, err
	}
	setting, changed := w.Configuration[vectorsProperty]
	vectors := setting == "true" || !changed && w.base.DeletionVectorsEnabled()
	for _, id := range slices.Sorted(maps.Keys(hidden)) {
		m := member{File: w.base.Files[id], id: id, hidden: hidden[id]}
		live, known := w.base.Rows(filesOf([]member{m}))
		emptied := known && uint64(live) == m.hidden.GetCardinality()
		if before := w.table.deleted(m.File); before != nil {
			m.hidden.Or(before)
		}
		p.removed = append(p.removed, m.File)
		switch {
		case emptied:
		case vectors && known:
			p.masked = append(p.masked, m)
		default:
			rewritten = append(rewritten, m)
		}
	}
	return rewritten, nil
}

// stageMerged writes what stays of the rewritten files, and the added rows.
func (w *Writer) stageMerged(ctx context.Context, rewritten []member, added engine.Relation) ([]engine.File, error) {
	var queries []string
	// Large files are written one by one, so that each keeps its range of keys.
	var small []member
	for _, m := range rewritten {
		if m.Size < smallFileSize {
			small = append(small, m)
			continue
		}
		kept, err := w.scan(ctx, []member{m}, false)
		if err != nil {
			return nil, err
		}
		queries = append(queries, kept)
	}
	var rest []string
	if len(small) > 0 {
		kept, err := w.scan(ctx, small, false)
		if err != nil {
			return nil, err
		}
		rest = append(rest, kept)
	}
	if added.Rows > 0 {
		rest = append(rest, "SELECT * FROM ("+added.SQL+") AS t"+orderBy(w.key))
	}
	if len(rest) > 0 {
		queries = append(queries, sqltext.UnionAll(rest...))
	}
	var files []engine.File
	for _, query := range queries {
		staged, err := w.stage(ctx, query, w.Schema)
		if err != nil {
			return nil, err
		}
		files = append(files, staged...)
	}
	return files, nil
}

func orderBy(key []string) string {
	if len(key) == 0 {
		return ""
	}
	return " ORDER BY " + sqltext.Names(key)
}
