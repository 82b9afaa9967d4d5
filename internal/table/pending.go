package table

import (
	"context"
	"fmt"
	"maps"
	"strconv"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"golang.org/x/sync/errgroup"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/parquet"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/store"
)

// fileSize is the size at which a data file is closed. It is small by Delta's standards, because
// a change under copy-on-write rewrites whole files.
const (
	fileSize      = 16 << 20
	smallFileSize = fileSize / 4
)

// Pending is a change whose files wait in the scratch folder, or if a remote engine wrote them, in the table's.
type Pending struct {
	// Before counts the owned rows as they are stored.
	Before                     int64
	Inserted, Updated, Deleted int64
	// Overwrites is set when stored rows are replaced wholesale, equal or not.
	Overwrites bool
	// ReadsTxn, if the caller sets it, selects the transaction ids whose writers conflict with the change.
	ReadsTxn func(id string) bool

	writer        *Writer
	data, changes []engine.File
	removed       []delta.File
	masked        []member
}

func (w *Writer) pending(ctx context.Context) (*Pending, error) {
	before, err := w.table.count(ctx, w.base, w.owned)
	return &Pending{writer: w, Before: before}, err
}

// After counts the owned rows once the change is committed.
func (p *Pending) After() int64 { return p.Before + p.Inserted - p.Deleted }

// Idle reports whether committing would change no file.
func (p *Pending) Idle() bool { return len(p.data)+len(p.removed) == 0 && !p.Overwrites }

// Commit stores the files and commits them together with the transaction identifiers.
// The one named versionTxn gets the commit's own version. A *delta.ConflictError means that nothing was committed.
func (p *Pending) Commit(ctx context.Context, txns map[string]int64, versionTxn string) (*delta.Snapshot, error) {
	w := p.writer
	change := delta.Change{
		Define: &w.Definition, Remove: p.removed, Txns: txns, VersionTxn: versionTxn, ReadsTxn: p.ReadsTxn, UserMetadata: w.table.UserMetadata,
		Reads: func(f delta.File) bool { return w.slice.holds(w.base, f) },
	}
	p.describe(&change)
	var err error
	if change.Add, err = w.table.upload(ctx, p.data, w.Schema, w.PartitionColumns, delta.NewDataPath); err != nil {
		return nil, err
	}
	if change.CDC, err = w.table.upload(ctx, p.changes, w.Schema, w.PartitionColumns, delta.NewChangePath); err != nil {
		return nil, err
	}
	if len(p.masked) > 0 {
		masked, err := w.table.Log.WriteVectors(ctx, filesOf(p.masked), sqltext.Map(p.masked, func(m member) *roaring64.Bitmap { return m.hidden }))
		if err != nil {
			return nil, fmt.Errorf("table %s: %w", w.table.Name, err)
		}
		change.Add = append(masked, change.Add...)
	}
	snap, err := w.table.Log.Commit(ctx, w.base, change)
	if err != nil {
		return nil, fmt.Errorf("table %s: %w", w.table.Name, err)
	}
	return snap, nil
}

// The names that other engines use in a table's history.
const (
	mergeOperation = "MERGE"
	insertedMetric = "numTargetRowsInserted"
	updatedMetric  = "numTargetRowsUpdated"
	deletedMetric  = "numTargetRowsDeleted"
)

// describe fills in what the table's history shows.
func (p *Pending) describe(change *delta.Change) {
	number := func(n int64) string { return strconv.FormatInt(n, 10) }
	change.Metrics = map[string]string{
		insertedMetric: number(p.Inserted), updatedMetric: number(p.Updated), deletedMetric: number(p.Deleted),
	}
	switch {
	case p.Overwrites:
		change.Operation, change.Parameters = "WRITE", map[string]string{"mode": "Overwrite"}
	case p.writer.base == nil:
		change.Operation = "CREATE TABLE AS SELECT"
	default:
		change.Operation = mergeOperation
	}
}

// stage writes rows to scratch files, laid out as the table's are.
func (w *Writer) stage(ctx context.Context, rows string, columns schema.Schema) ([]engine.File, error) {
	layout := engine.Layout{Columns: columns, PartitionBy: w.PartitionColumns}
	if columns.Index(ChangeType) >= 0 {
		// Change files are not checked, so that rows can leave a partition that should not be there.
		return w.table.stage(ctx, w.base, rows, layout)
	}
	layout.SortedBy = w.clusterBy
	files, err := w.table.stage(ctx, w.base, rows, layout)
	if err != nil {
		return nil, err
	}
	for _, f := range files {
		for name, value := range f.Partition {
			if column, _ := columns.Find(name); value != nil {
				if err := delta.CheckPartition(column, *value); err != nil {
					return nil, fault.Rejected.Errorf("table %s: %w", w.table.Name, err)
				}
			}
		}
	}
	return files, nil
}

// stage fills in the layout's folder, file size and encodings. base is nil for a new table.
func (t *Table) stage(ctx context.Context, base *delta.Snapshot, rows string, layout engine.Layout) (_ []engine.File, err error) {
	if base != nil {
		if layout.Plain, err = base.Metadata.PlainParquet(); err != nil {
			return nil, fmt.Errorf("table %s: %w", t.Name, err)
		}
	}
	layout.Dir, layout.FileSize = t.ws.NewPath(), fileSize
	if t.ws.Shared != nil {
		layout.Dir = t.newDraft(layout.Columns)
	}
	return t.ws.Session.Write(ctx, rows, layout)
}

func (w *Writer) scanStaged(ctx context.Context, files []engine.File) (string, error) {
	scan := engine.Plain(w.Schema, sqltext.Map(files, func(f engine.File) string { return f.Path })...)
	for i, f := range w.Schema {
		if !schema.HasName(w.PartitionColumns, f.Name) {
			continue
		}
		scan.Columns[i].Constant = true
		for j := range files {
			scan.Files[j].Constants = append(scan.Files[j].Constants, files[j].Partition[f.Name])
		}
	}
	return w.session.Scan(ctx, scan)
}

// upload moves staged files into the table's folder, where they are orphans until a commit names them.
func (t *Table) upload(ctx context.Context, staged []engine.File, columns schema.Schema, partitionBy []string,
	newPath func([]string, map[string]*string) string,
) ([]delta.File, error) {
	t.ws.keepDrafts(staged)
	files := make([]delta.File, len(staged))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(transfers)
	for i, f := range staged {
		group.Go(func() (err error) {
			if t.ws.Shared != nil {
				files[i], err = t.adopt(ctx, f, columns.Without(partitionBy...))
				return err
			}
			footer, err := parquet.LocalFooter(f.Path)
			if err != nil {
				return err
			}
			stats := delta.Describe(footer, columns.Without(partitionBy...))
			files[i] = delta.File{Path: newPath(partitionBy, f.Partition), PartitionValues: f.Partition, Size: footer.Size, Stats: stats}
			if files[i].Tags, err = sumsTag(f.Path, footer); err != nil {
				return err
			}
			if err := store.Upload(ctx, t.Log.Store(), files[i].Path, f.Path); err != nil {
				return err
			}
			t.ws.Cache.Keep(t.Log.Store(), files[i].Path, f.Path)
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, fmt.Errorf("table %s: %w", t.Name, err)
	}
	for i, f := range staged {
		if f.Run != "" {
			tags := map[string]*string{runKey: &f.Run}
			maps.Copy(tags, files[i].Tags)
			files[i].Tags = tags
		}
	}
	return files, nil
}
