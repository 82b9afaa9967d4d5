package ingest

import (
	"context"
	"errors"
	"fmt"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/source"
	"github.com/atlas/atlas/internal/table"
)

// The rows of a source.Follower's changes.

var followControls = []source.Column{
	{Field: schema.Field{Name: source.ChangeColumn, Type: schema.Of(schema.String)}, Declared: true},
	{Field: schema.Field{Name: source.UnchangedColumn, Type: schema.Of(schema.String)}, Declared: true},
}

func changeIs(kind string) string {
	return "(" + sqltext.Name(source.ChangeColumn) + " = " + sqltext.Text(kind) + ")"
}

// stageChanges returns a *step.Fallback for changes that do not fit, since later ones may have mended their rows.
func (r *run) stageChanges(ctx context.Context, changes source.Changes) (staged source.Staged, w *table.Writer, rows string, err error) {
	if staged, w, rows, err = r.stageWithErased(ctx, []source.Object{changes.Object}, true); err == nil {
		err = r.out.SameColumns(w)
	}
	if err == nil && changes.Key == nil {
		rows, err = r.withoutErased(ctx, &staged, rows)
	} else if err == nil {
		rows, err = r.deletingErased(ctx, staged, rows)
	}
	if fault.Of(err) == fault.Rejected {
		err = step.Fallbackf("a change does not fit the table's columns")
	}
	return staged, w, rows, err
}

// byWholeRows divides changes that have no key into the rows that went and those that came.
func byWholeRows(w *table.Writer, rows string, columns schema.Schema) (deleted, written string) {
	return w.ConformStored(sqltext.Where(rows, changeIs(source.Deleted)), columns), w.ConformStored(sqltext.Where(rows, "NOT "+changeIs(source.Deleted)), columns)
}

func (r *run) quarantines() bool {
	return r.unfit != nil && r.unfit.Base != nil && len(r.unfit.Base.Files) > 0
}

func (r *run) loadChanges(ctx context.Context, changes source.Changes) (l load, err error) {
	if r.quarantines() {
		return l, step.Fallbackf("a change may concern a row in %s", r.Quarantine.Name)
	}
	r.offer(changes.Object, changes.Mark)
	staged, w, rows, err := r.stageChanges(ctx, changes)
	if err != nil {
		return l, err
	}
	l.staged, l.appends = staged, true
	r.env.Chose(changesStrategy, "")
	columns := r.stored(staged.Schema)
	if changes.Key == nil {
		deleted, written := byWholeRows(w, rows, columns)
		l.pending, err = w.ApplyWeighted(ctx, engine.Opposed(w.Columns().Names(), deleted, written))
		return l, err
	}
	batch := changeBatch{
		rows: rows, columns: staged.Schema, key: changes.Key, deletes: changeIs(source.Deleted), moves: changeIs(source.Moved),
		unchanged: func(f schema.Field, alias string) string {
			return fmt.Sprintf("coalesce(contains(%s%s, %s), FALSE)", alias, sqltext.Name(source.UnchangedColumn), sqltext.Text(changes.Unchanged[f.Name]))
		},
	}
	for _, f := range columns {
		if changes.Unchanged[f.Name] != "" {
			batch.withPlaceholders = append(batch.withPlaceholders, f)
		}
	}
	repeated, err := engine.Repeated(ctx, r.env.Session, rows, batch.key)
	if err == nil {
		err = r.findLive(ctx, &batch, repeated)
	}
	if err != nil {
		return l, err
	}
	live, err := r.filled(ctx, batch, w)
	if err != nil {
		return l, err
	}
	l.pending, err = w.Replace(ctx, batch.key, sqltext.Project(w.ConformStored(rows, columns), batch.key), w.ConformStored(live, columns))
	if fault.Of(err) == fault.Rejected && !r.task.source.Log {
		err = step.Fallbackf("a changed row conflicts with one that may have been deleted")
	}
	return l, err
}

// expected returns the source's rows as they were at the table's mark, for verifying. Rows that have changed since are taken
// from the table, and later says how many changes there were.
func (r *run) expected(ctx context.Context, reader source.Reader) (l load, w *table.Writer, rows string, later int64, err error) {
	reader.Passive, reader.WantsSnapshot = true, true
	f := &following{run: r, reader: reader}
	err = f.take(ctx)
	defer f.release()
	var changes source.Changes
	if err == nil {
		changes, err = f.follower().Changes(ctx, r.source, reader, r.request(true), false)
	}
	if gap, ok := errors.AsType[*source.Gap](err); ok {
		err = step.Fallbackf("%s, so the next run takes a new snapshot", gap.Reason)
	}
	if err == nil {
		err = r.offerSnapshot(ctx)
	}
	if f.release(); err == nil {
		l, w, rows, err = r.dataset(ctx)
	}
	if err != nil || changes.Rows == 0 {
		return l, w, rows, 0, err
	}
	staged, _, changed, err := r.stageChanges(ctx, changes)
	if err != nil {
		return l, nil, "", 0, err
	}
	columns := r.stored(staged.Schema)
	if changes.Key == nil {
		deleted, written := byWholeRows(w, changed, columns)
		return l, w, fmt.Sprintf("(%s) EXCEPT ALL (%s)", sqltext.UnionAll(rows, deleted), written), changes.Rows, nil
	}
	keys := sqltext.Project(w.ConformStored(changed, columns), changes.Key)
	stored, err := w.StoredMatching(ctx, changes.Key, keys)
	return l, w, sqltext.UnionAll(sqltext.NotMatching(rows, keys, changes.Key), stored), changes.Rows, err
}
