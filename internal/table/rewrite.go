package table

import (
	"context"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
)

// rewrite is what a copy-on-write change keeps of the files that it removes.
type rewrite struct {
	// apart are written one by one, so that each keeps its range of keys. together are written with the added rows.
	apart, together []member
}

// keep adds a file of so many rows, or of 0 if that is not known. Its hidden rows include the victims.
func (r *rewrite) keep(m member, rows uint64, victims *roaring64.Bitmap) {
	if small(m) {
		r.together = append(r.together, m)
		return
	}
	// Where changes crowd, the next ones tend to follow. Those rows move to a small file, which is cheap to write again.
	const crowd, share = 100, 4
	margin := (victims.Maximum() - victims.Minimum()) / share
	from, to := victims.Minimum()-min(margin, victims.Minimum()), min(victims.Maximum()+margin+1, rows)
	if victims.GetCardinality() >= crowd && from < to && (to-from)*share <= rows {
		hot := m
		hot.hidden, m.hidden = m.hidden.Clone(), m.hidden.Clone()
		hot.hidden.AddRange(0, from)
		hot.hidden.AddRange(to, rows)
		m.hidden.AddRange(from, to)
		r.together = append(r.together, hot)
	}
	r.apart = append(r.apart, m)
}

// stageMerged writes the kept rows and the added ones. stageAdded writes the latter alone.
func (w *Writer) stageMerged(ctx context.Context, kept rewrite, added engine.Relation, stageAdded func() ([]engine.File, error)) ([]engine.File, error) {
	var files []engine.File
	for _, m := range kept.apart {
		rows, err := w.scan(ctx, []member{m}, false)
		if err != nil {
			return nil, err
		}
		staged, err := stageSorted(ordering{run: runOf(m.File)}, func(string) ([]engine.File, error) { return w.stage(ctx, rows, w.Schema) })
		if err != nil {
			return nil, err
		}
		files = append(files, staged...)
	}
	if len(kept.together) == 0 {
		staged, err := stageAdded()
		return append(files, staged...), err
	}
	rows, err := w.scan(ctx, kept.together, false)
	if err != nil {
		return nil, err
	}
	staged, err := w.stageRest(ctx, []string{rows}, added)
	return append(files, staged...), err
}

// fewestSorted is the number of added rows above which they may fill several row groups, and so gain from the order of their key.
const fewestSorted = 50_000

// stageRest writes the added rows after those of at most one query.
func (w *Writer) stageRest(ctx context.Context, rest []string, added engine.Relation) ([]engine.File, error) {
	if added.Rows == 0 && rest == nil {
		return nil, nil
	}
	key := w.key
	if added.Rows <= fewestSorted {
		key = nil
	}
	return stageSorted(orderingOf(w.Schema, w.clusterBy, key), func(order string) ([]engine.File, error) {
		switch {
		case len(w.clusterBy) > 0:
			return w.stage(ctx, ordered(sqltext.UnionAll(append(rest, added.SQL)...), order), w.Schema)
		case added.Rows == 0:
			return w.stage(ctx, rest[0], w.Schema)
		}
		return w.stage(ctx, sqltext.UnionAll(append(rest, ordered(added.SQL, order))...), w.Schema)
	})
}
