package spark

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/parquet-go/parquet-go"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/store"
)

const (
	// inlineRows is how many masked rows are listed in the query itself.
	inlineRows = 200
	// rowsPerMaskFile bounds the memory that storing masks takes.
	rowsPerMaskFile = 1 << 20
)

// mask is a bitmap that the session has scanned with. Its rows are numbered like row ids.
type mask struct {
	id int
	// paths are the files that hold its rows, among others, once it is stored.
	paths []string
}

// maskedRow is stored plainly, because Spark goes by the size of a file when it chooses to broadcast it.
type maskedRow struct {
	ID int64 `parquet:"masked,plain"`
}

func maskOf(f engine.ScanFile) *roaring64.Bitmap {
	if f.Only != nil {
		return f.Only
	}
	return f.Except
}

func inline(bitmaps []*roaring64.Bitmap) bool {
	var rows uint64
	for _, b := range bitmaps {
		rows += b.GetCardinality()
	}
	return rows <= inlineRows
}

// masking returns the join and the condition that apply the files' masks.
func (s *session) masking(ctx context.Context, facts *perFile) (join, condition string, err error) {
	if s.masks == nil {
		s.masks = map[*roaring64.Bitmap]*mask{nil: {}}
	}
	var bitmaps []*roaring64.Bitmap
	seen := map[*roaring64.Bitmap]bool{nil: true}
	id := facts.add(sqltext.Map(facts.files, func(f engine.ScanFile) string {
		b := maskOf(f)
		if s.masks[b] == nil {
			s.masks[b] = &mask{id: len(s.masks)}
		}
		if !seen[b] {
			seen[b], bitmaps = true, append(bitmaps, b)
		}
		return firstRow(s.masks[b].id)
	})) + " + position"
	kind, test := "ANTI", "NOT IN"
	if facts.files[0].Only != nil {
		kind, test = "SEMI", "IN"
	}
	if inline(bitmaps) {
		ids := []string{"-1L"}
		for _, b := range bitmaps {
			for row := range s.maskedRows(b) {
				ids = append(ids, fmt.Sprint(row, "L"))
			}
		}
		if len(ids) == 1 {
			return "", fmt.Sprint(kind == "ANTI"), nil
		}
		return "", fmt.Sprintf("%s %s (%s)", id, test, sqltext.List(ids[1:])), nil
	}
	paths, err := s.storeMasks(ctx, bitmaps)
	if err != nil {
		return "", "", err
	}
	view, err := s.files(ctx, "parquet", paths, "masked BIGINT", nil, "masked")
	return fmt.Sprintf(" LEFT %s JOIN %s ON masked = %s", kind, view, id), "TRUE", err
}

func (s *session) maskedRows(b *roaring64.Bitmap) iter.Seq[int64] {
	return func(yield func(int64) bool) {
		first := engine.FirstRowID(s.masks[b].id)
		for rows := b.Iterator(); rows.HasNext(); {
			if row := rows.Next(); row >= 1<<engine.RowBits || !yield(first+int64(row)) {
				return
			}
		}
	}
}

// storeMasks writes those bitmaps that are not stored yet, and returns the files that hold them all.
func (s *session) storeMasks(ctx context.Context, bitmaps []*roaring64.Bitmap) (paths []string, err error) {
	s.spilled = true
	var name string
	var rows []maskedRow
	flush := func() error {
		var file bytes.Buffer
		if err := parquet.Write(&file, rows); err != nil {
			return err
		}
		rows = rows[:0]
		_, err := store.Write(ctx, s.scratch, name, file.Bytes(), store.Absent)
		return err
	}
	begin := func() {
		name = fmt.Sprintf("%s/masks-%s.parquet", scratchFolder, strings.TrimPrefix(s.newName(), schema.Reserved))
	}
	begin()
	stored := map[*mask][]string{}
	for _, b := range bitmaps {
		m := s.masks[b]
		if paths = append(paths, m.paths...); m.paths != nil {
			continue
		}
		stored[m] = []string{store.URIOf(s.scratch, name)}
		for row := range s.maskedRows(b) {
			if len(rows) == rowsPerMaskFile {
				if err := flush(); err != nil {
					return nil, err
				}
				begin()
				stored[m] = append(stored[m], store.URIOf(s.scratch, name))
			}
			rows = append(rows, maskedRow{row})
		}
	}
	if len(stored) > 0 {
		if err := flush(); err != nil {
			return nil, err
		}
	}
	for m, own := range stored {
		m.paths, paths = own, append(paths, own...)
	}
	slices.Sort(paths)
	return slices.Compact(paths), nil
}
