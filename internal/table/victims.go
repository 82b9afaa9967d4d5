package table

import (
	"context"
	"strconv"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/atlas/atlas/internal/engine"
)

// victims holds the places of rows to remove, by the ids of their files.
type victims map[int]*roaring64.Bitmap

// add takes an engine.RowID, and returns its parts.
func (v victims) add(rowID string) (file int, row int64, err error) {
	id, err := strconv.ParseInt(rowID, 10, 64)
	if file, row = int(id>>engine.RowBits), id&(1<<engine.RowBits-1); v[file] == nil {
		v[file] = roaring64.New()
	}
	v[file].Add(uint64(row))
	return file, row, err
}

// victimsOf reads a query whose first column is an engine.RowID.
func (w *Writer) victimsOf(ctx context.Context, ids engine.Relation) (victims, error) {
	found := victims{}
	if ids.Rows == 0 {
		return found, nil
	}
	return found, w.session.Query(ctx, ids.SQL, func(row []*string) error {
		_, _, err := found.add(*row[0])
		return err
	})
}
