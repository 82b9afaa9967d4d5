package table

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/spatial"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/table/index"
)

// byBoxes keeps the files, and of each the row groups, whose geometries may meet a restriction's region.
// Delta has no statistics of geometries, so the boxes are an index. A small file costs no more to read than that would.
func (t *Table) byBoxes(ctx context.Context, snap *delta.Snapshot, files []member, r Restriction) ([]member, error) {
	column := snap.Schema.Only(r.Columns...)
	if len(column) == 0 || column[0].Type.Kind != schema.Binary {
		return files, nil
	}
	files, err := t.loadFooters(ctx, snap, files)
	if err != nil {
		return nil, err
	}
	ix := indexing{kind: "boxes", columns: column}
	if r.Region.Meters {
		ix.kind = "globe-boxes"
	}
	indexed := slices.DeleteFunc(slices.Clone(files), func(m member) bool { return !t.indexable(m) })
	names, found := t.indexNames(snap, ix, indexed), make([][]spatial.Box, len(indexed))
	asked := make([]consultation, len(indexed))
	for i, m := range indexed {
		boxes := index.Boxes{Name: names[i], Groups: len(t.footers[m.Path].RowGroups)}
		asked[i] = consultation{name: names[i], size: boxes.Size(), ask: func(read index.Read) (_ bool, err error) {
			found[i], err = boxes.Read(read)
			return true, err
		}, build: func() ([]byte, error) {
			measured, err := t.measure(ctx, snap, column, m, r.Region.Meters)
			if err != nil {
				return nil, err
			}
			return boxes.Build(measured)
		}}
	}
	if _, err := t.consult(ctx, asked); err != nil {
		return nil, err
	}
	kept := slices.DeleteFunc(slices.Clone(files), t.indexable)
	for i, m := range indexed {
		if m.groups = slices.DeleteFunc(slices.Clone(m.groups), func(group int) bool { return !r.Region.Meets(found[i][group]) }); len(m.groups) > 0 {
			kept = append(kept, m)
		}
	}
	return kept, nil
}

// measure returns the box of each row group of a file, deleted rows included.
func (t *Table) measure(ctx context.Context, snap *delta.Snapshot, column schema.Schema, m member, meters bool) ([]spatial.Box, error) {
	m = member{File: m.File}
	m.DeletionVector = nil
	rows, err := t.scan(ctx, snap, column, []member{m}, true)
	if err != nil {
		return nil, err
	}
	groups, group, end := t.footers[m.Path].RowGroups, "CASE", int64(0)
	for i, g := range groups {
		end += g.NumRows
		group += fmt.Sprintf(" WHEN %s < %d THEN %d", engine.RowID, end, i)
	}
	items := []string{group + " END"}
	for side, extreme := range []string{"min", "min", "max", "max"} {
		items = append(items, fmt.Sprintf("%s(%s(TRY(st_geomfromwkb(%s)), %t, %d))", extreme, engine.BoundFunction, sqltext.Name(column[0].Name), meters, side))
	}
	boxes := slices.Repeat([]spatial.Box{spatial.Nowhere}, len(groups))
	err = t.ws.Session.Query(ctx, fmt.Sprintf("SELECT %s FROM (%s) AS t GROUP BY 1", sqltext.List(items), rows), func(row []*string) (err error) {
		if row[0] == nil {
			return fmt.Errorf("table %s: the file %s has more rows than its footer says", t.Name, m.Path)
		}
		var numbers [5]float64
		for i := 0; err == nil && row[1] != nil && i < len(row); i++ {
			if numbers[i], err = strconv.ParseFloat(*row[i], 64); i == len(row)-1 {
				boxes[int(numbers[0])] = spatial.Box{MinX: numbers[1], MinY: numbers[2], MaxX: numbers[3], MaxY: numbers[4]}
			}
		}
		return err
	})
	return boxes, err
}
