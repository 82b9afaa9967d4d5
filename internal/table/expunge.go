package table

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/engine"
)

// EraseOperation is what a table's history calls the commits of an erasure.
const EraseOperation = "ERASE"

// Past returns a query for the rows in the files of all versions, in the given columns, and often more than once. A column that a
// file lacks, or a value that its type no longer holds, is NULL. Files that lack one of the required columns are left out.
func (t *Table) Past(ctx context.Context, columns schema.Schema, required []string) (string, error) {
	remains, err := t.Log.Remains(ctx)
	if err != nil {
		return "", fmt.Errorf("table %s: %w", t.Name, err)
	}
	session := t.ws.Session
	parts := []string{engine.Empty(session, columns)}
	for _, snap := range remains {
		if !schema.Within(required, snap.Schema.Names()) {
			continue
		}
		rows, err := t.scan(ctx, snap, snap.Schema, everyFile(snap), false)
		if err != nil {
			return "", err
		}
		items := sqltext.Map(columns, func(f schema.Field) string {
			was, ok := snap.Schema.Find(f.Name)
			if !ok {
				return engine.Null(session, f)
			}
			return fmt.Sprintf("TRY_CAST(%s AS %s) AS %s", sqltext.Name(was.Name), session.TypeName(f.Type), sqltext.Name(f.Name))
		})
		parts = append(parts, fmt.Sprintf("SELECT %s FROM (%s) AS t", sqltext.List(items), rows))
	}
	return sqltext.UnionAll(parts...), nil
}

// Expunction is the removal of some rows from the very files of a table, whether or not a deletion vector hides them.
type Expunction struct {
	// Rows counts those that are not hidden.
	Rows int64

	table *Table
	base  *delta.Snapshot
	// files are to be written again without their hidden rows.
	files []member
}

// Files counts those that are to be written again.
func (e *Expunction) Files() int { return len(e.files) }

// Expunction finds the rows that pick selects from a query. With allHidden, every row behind a deletion vector goes too. pick may be nil.
func (t *Table) Expunction(ctx context.Context, snap *delta.Snapshot, pick func(rows string) (string, error), allHidden bool) (*Expunction, error) {
	found, err := t.picked(ctx, snap, pick)
	if err == nil {
		err = t.loadVectors(ctx, everyFile(snap))
	}
	if err != nil {
		return nil, err
	}
	e := &Expunction{table: t, base: snap}
	for _, m := range everyFile(snap) {
		before := t.deleted(m.File)
		if found[m.id] == nil && (before == nil || !allHidden) {
			continue
		}
		if m.hidden = roaring64.New(); found[m.id] != nil {
			m.hidden = found[m.id]
		}
		if before != nil {
			m.hidden.Or(before)
			e.Rows -= int64(before.GetCardinality())
		}
		e.Rows, e.files = e.Rows+int64(m.hidden.GetCardinality()), append(e.files, m)
	}
	return e, nil
}

func (t *Table) picked(ctx context.Context, snap *delta.Snapshot, pick func(rows string) (string, error)) (victims, error) {
	found := victims{}
	if pick == nil {
		return found, nil
	}
	files := everyFile(snap)
	for i := range files {
		files[i].DeletionVector = nil
	}
	rows, err := t.scan(ctx, snap, snap.Schema, files, true)
	if err == nil {
		rows, err = pick(rows)
	}
	if err != nil {
		return nil, err
	}
	return found, t.ws.Session.Query(ctx, sqltext.Project(rows, []string{engine.RowID}), func(row []*string) error {
		_, _, err := found.add(*row[0])
		return err
	})
}

// Commit writes the files again, one by one and without change files, and commits them with the transaction identifiers.
// It commits even if there are none.
func (e *Expunction) Commit(ctx context.Context, txns map[string]int64) (*delta.Snapshot, error) {
	t, base := e.table, e.base
	partitionBy := base.Metadata.PartitionColumns
	change := delta.Change{
		Operation: EraseOperation, Metrics: map[string]string{deletedMetric: strconv.FormatInt(e.Rows, 10)},
		Remove: filesOf(e.files), Rearrange: e.Rows == 0, Txns: txns, Reads: func(delta.File) bool { return true },
	}
	for _, m := range e.files {
		rows, err := t.scan(ctx, base, base.Schema, []member{m}, false)
		if err != nil {
			return nil, err
		}
		staged, err := stageSorted(ordering{run: runOf(m.File)}, func(string) ([]engine.File, error) {
			return t.stage(ctx, base, rows, engine.Layout{Columns: base.Schema, PartitionBy: partitionBy})
		})
		if err != nil {
			return nil, err
		}
		added, err := t.upload(ctx, slices.DeleteFunc(staged, func(f engine.File) bool { return f.Rows == 0 }), base.Schema, partitionBy, delta.NewDataPath)
		if err != nil {
			return nil, err
		}
		change.Add = append(change.Add, added...)
	}
	snap, err := t.Log.Commit(ctx, base, change)
	if err != nil {
		return nil, fmt.Errorf("table %s: %w", t.Name, err)
	}
	return snap, nil
}

// Seal commits the transaction identifiers alone. The version names no file, so it tells nothing of those before it.
func (t *Table) Seal(ctx context.Context, base *delta.Snapshot, txns map[string]int64) (*delta.Snapshot, error) {
	return (&Expunction{table: t, base: base}).Commit(ctx, txns)
}
