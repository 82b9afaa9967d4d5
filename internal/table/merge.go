package table

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/atlas/atlas/internal/engine"
)

// merge prepares a change that is not empty. near is as for match.
func (w *Writer) merge(ctx context.Context, near string, change engine.Delta) (*Pending, error) {
	p, err := w.pending(ctx)
	if err != nil {
		return nil, err
	}
	// Unless stored rows are written again with the added ones, those need not wait for the match.
	var rewritten rewrite
	stageAdded := func() ([]engine.File, error) { return w.stageRest(ctx, nil, change.Added) }
	if change.Removed.Rows == 0 || w.base != nil && w.masks() {
		stageAdded = Ahead(w.table.ws, change.Rows(), stageAdded)
	}
	m, err := w.match(ctx, near, change)
	if err == nil && change.Added.Rows > 0 {
		err = w.admit(ctx, change.Added.SQL)
	}
	if err != nil {
		return nil, err
	}
	p.Inserted, p.Updated, p.Deleted = change.Added.Rows-m.updated, m.updated, change.Removed.Rows-m.updated
	if len(m.victims) > 0 {
		rewritten = w.remove(p, m.victims)
		if err := w.checkRemoval(p); err != nil {
			return nil, err
		}
	}
	if p.data, err = w.stageMerged(ctx, rewritten, change.Added, stageAdded); err == nil && len(m.victims) > 0 {
		// Without removals, the added files are the commit's feed.
		p.changes, err = m.feed()
	}
	return p, err
}

// stageFeed writes a change's feed. With a key, its query is a join, which has to end first if memory is too small for it and the writer.
func (w *Writer) stageFeed(ctx context.Context, feed func(engine.Part) string) ([]engine.File, error) {
	columns := append(slices.Clone(w.Schema), FeedColumns[0])
	files, err := w.stage(ctx, feed(engine.Whole), columns)
	if !errors.Is(err, engine.ErrOutOfMemory) || len(w.key) == 0 {
		return files, err
	}
	rows, err := w.join(ctx, w.key, feed)
	if err != nil {
		return nil, err
	}
	return w.stage(ctx, rows.SQL, columns)
}

// remove takes the victims' files out of the table. It masks them with deletion vectors where the table
// allows that, and otherwise returns them, less the victims, to be written again.
func (w *Writer) remove(p *Pending, hidden victims) (rewritten rewrite) {
	for _, id := range slices.Sorted(maps.Keys(hidden)) {
		m := member{File: w.base.Files[id], id: id, hidden: hidden[id]}
		live, known := w.base.Rows(filesOf([]member{m}))
		rows := uint64(live)
		emptied := known && rows == m.hidden.GetCardinality()
		if before := w.table.deleted(m.File); before != nil {
			m.hidden = roaring64.Or(m.hidden, before)
			rows += before.GetCardinality()
		}
		p.removed = append(p.removed, m.File)
		switch {
		case emptied:
		case !known:
			rewritten.keep(m, 0, hidden[id])
		case w.masks():
			p.masked = append(p.masked, m)
		default:
			rewritten.keep(m, rows, hidden[id])
		}
	}
	return rewritten
}

// masks reports whether an existing table will have deletion vectors once the change is committed.
func (w *Writer) masks() bool {
	setting, changed := w.Configuration[vectorsProperty]
	return setting == "true" || !changed && w.base.DeletionVectorsEnabled()
}
