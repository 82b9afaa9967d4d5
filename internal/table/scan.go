package table

import (
	"context"
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/atlas/atlas/internal/base/location"
	"github.com/atlas/atlas/internal/base/parallel"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/engine"
)

// transfers is how many objects are moved at once.
const transfers = 16

// Rows returns a query for a snapshot's rows. It leaves out the files and row groups that some restriction cannot match,
// before they are fetched. Of the other rows that do not match, some may stay.
func (t *Table) Rows(ctx context.Context, snap *delta.Snapshot, restrictions ...Restriction) (string, error) {
	return t.Select(ctx, snap, snap.Schema, restrictions...)
}

// Select is Rows for some of the snapshot's columns.
func (t *Table) Select(ctx context.Context, snap *delta.Snapshot, columns schema.Schema, restrictions ...Restriction) (string, error) {
	selected, err := t.prune(ctx, snap, everyFile(snap), columns, restrictions)
	if err != nil {
		return "", err
	}
	rows, err := t.scanSelection(ctx, snap, columns, selected, false)
	for _, r := range restrictions {
		if f := columns.Only(r.Columns...); r.Number != 0 && len(f) == 1 && f[0].Type.Kind == schema.Binary {
			rows = sqltext.Where(rows, fmt.Sprintf("%s(%d, %s)", engine.NearStoredFunction, r.Number, sqltext.Name(f[0].Name)))
		}
	}
	return rows, err
}

// Count returns the number of a snapshot's rows, from the log alone where it has statistics.
func (t *Table) Count(ctx context.Context, snap *delta.Snapshot) (int64, error) {
	return t.count(ctx, snap, everyFile(snap))
}

// member is a file of a snapshot.
type member struct {
	delta.File
	// id is the file's index in Snapshot.Files.
	id int
	// hidden, if set, stands in for the file's deletion vector.
	hidden *roaring64.Bitmap
	// groups, if set, are the only row groups that matter.
	groups []int
}

func everyFile(snap *delta.Snapshot) []member {
	members := make([]member, len(snap.Files))
	for i, f := range snap.Files {
		members[i] = member{File: f, id: i}
	}
	return members
}

func filesOf(members []member) []delta.File {
	return sqltext.Map(members, func(m member) delta.File { return m.File })
}

func (t *Table) count(ctx context.Context, snap *delta.Snapshot, files []member) (int64, error) {
	if len(files) == 0 {
		return 0, nil
	}
	if n, known := snap.Rows(filesOf(files)); known {
		return n, nil
	}
	rows, err := t.scan(ctx, snap, snap.Schema, files, false)
	if err != nil {
		return 0, err
	}
	return engine.Count(ctx, t.ws.Session, rows)
}

// scan reads files of a snapshot as the given columns. One that the snapshot lacks is NULL.
func (t *Table) scan(ctx context.Context, snap *delta.Snapshot, columns schema.Schema, files []member, rowIDs bool) (string, error) {
	return t.scanSelection(ctx, snap, columns, selection{files: files}, rowIDs)
}

func (t *Table) scanSelection(ctx context.Context, snap *delta.Snapshot, columns schema.Schema, s selection, rowIDs bool) (string, error) {
	files := s.files
	var err error
	if len(columns) < len(snap.Schema) && !location.IsLocal(t.Log.Store().URI()) {
		if files, err = t.loadFooters(ctx, snap, files); err != nil {
			return "", err
		}
	}
	scan := scanOf(snap, columns)
	scan.RowIDs, scan.Among, scan.Simple = rowIDs, s.among, s.restricted || rowIDs
	scan.Beside = t.ws.Largest
	if scan.Files, err = t.scanFiles(ctx, snap, columns, files); err != nil {
		return "", err
	}
	return t.ws.Session.Scan(ctx, scan)
}

// deleted returns a vector that loadVectors has read, or nil for a file without one.
func (t *Table) deleted(f delta.File) *roaring64.Bitmap {
	if f.DeletionVector == nil {
		return nil
	}
	return t.vectors[vectorOf{f.Path, *f.DeletionVector}]
}

func (t *Table) loadVectors(ctx context.Context, files []member) error {
	files = slices.DeleteFunc(slices.Clone(files), func(m member) bool { return m.DeletionVector == nil || t.deleted(m.File) != nil })
	loaded, err := parallel.Map(ctx, transfers, filesOf(files), t.Log.Deleted)
	if err != nil {
		return fmt.Errorf("table %s: %w", t.Name, err)
	}
	for i, m := range files {
		t.vectors[vectorOf{m.Path, *m.DeletionVector}] = loaded[i]
	}
	return nil
}

func scanOf(snap *delta.Snapshot, columns schema.Schema) engine.Scan {
	mapping := snap.ColumnMapping()
	scan := engine.Scan{ByFieldID: mapping == "id"}
	for _, f := range columns {
		c := engine.ScanColumn{Field: f, Stored: f, Constant: partitioned(snap, f)}
		if mapping != "none" {
			c.Stored = physical(f)
			c.FieldID, _ = delta.FieldID(f)
		}
		scan.Columns = append(scan.Columns, c)
	}
	return scan
}

func partitioned(snap *delta.Snapshot, f schema.Field) bool {
	return schema.HasName(snap.Metadata.PartitionColumns, f.Name)
}

func constantsOf(snap *delta.Snapshot, columns schema.Schema, f delta.File) []*string {
	var constants []*string
	for _, column := range columns {
		if !partitioned(snap, column) {
			continue
		}
		if value, null := snap.Partition(f, column.Name); null {
			constants = append(constants, nil)
		} else {
			constants = append(constants, &value)
		}
	}
	return constants
}

// physical returns a field under the names that column mapping gives it in the files.
func physical(f schema.Field) schema.Field {
	return schema.Field{Name: delta.PhysicalName(f), Type: physicalType(f.Type)}
}

func physicalType(t schema.Type) schema.Type {
	if t.Key != nil {
		t.Key = new(physicalType(*t.Key))
	}
	if t.Elem != nil {
		t.Elem = new(physicalType(*t.Elem))
	}
	t.Fields = sqltext.Map(t.Fields, physical)
	return t
}
