package table

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"github.com/atlas/atlas/internal/base/parallel"
	"github.com/atlas/atlas/internal/base/parquet"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/internal/store/cache"
	"github.com/atlas/atlas/internal/table/index"
)

// dividedSize is that from which a file is worth reading in parts.
var dividedSize int64 = 512 << 10

// footer describes a data file that can be read in parts.
type footer struct {
	*parquet.Footer
	// sums is nil unless the log has the file's checksums.
	sums *sums
	// stats holds the statistics of each row group, by column.
	stats map[string][]string
}

// loadFooters finds the footers of those files that can be read in parts, and gives each of these all its row groups.
func (t *Table) loadFooters(ctx context.Context, snap *delta.Snapshot, files []member) ([]member, error) {
	if t.ws.Shared != nil || snap.ColumnMapping() == "id" {
		return files, nil
	}
	unseen := slices.DeleteFunc(slices.Clone(files), func(m member) bool {
		_, seen := t.footers[m.Path]
		return seen || m.Size < dividedSize
	})
	loaded, err := parallel.Map(ctx, transfers, filesOf(unseen), t.readFooter)
	if err != nil {
		return nil, t.unreadable(snap, fmt.Errorf("table %s: %w", t.Name, err))
	}
	for i, m := range unseen {
		t.footers[m.Path] = loaded[i]
	}
	return sqltext.Map(files, func(m member) member {
		if f := t.footers[m.Path]; f != nil && m.groups == nil {
			for group := range f.RowGroups {
				m.groups = append(m.groups, group)
			}
		}
		return m
	}), nil
}

// readFooter returns nil for a file that is to be read whole. Whatever is wrong with that shows then.
func (t *Table) readFooter(ctx context.Context, file delta.File) (*footer, error) {
	const usualLength = 16 << 10
	f := &footer{sums: sumsOf(file), stats: map[string][]string{}}
	piece, length := cache.Piece{Name: file.Path, Size: file.Size}, int64(usualLength)
	if f.sums != nil {
		piece.Sums, length = []uint32{f.sums.footer}, f.sums.footerLength
	} else if _, checked := t.expected[file.Path]; checked {
		return nil, nil
	}
	var tail []byte
	for length = min(length, file.Size); length > int64(len(tail)) && length <= min(file.Size, maxPieceSize); length = parquet.FooterLength(tail) {
		piece.Spans = []store.Span{store.Tail(length).Within(file.Size)}
		spans, err := t.ws.Cache.Read(ctx, t.Log.Store(), piece)
		if errors.Is(err, store.ErrEncoded) || errors.Is(err, store.ErrSize) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		tail = spans[0]
	}
	if f.Footer, _ = parquet.ReadFooter(ending{tail, file.Size}, file.Size); f.Footer == nil || f.NumRows == 0 ||
		f.sums != nil && len(f.sums.chunks) != len(f.Leaves)*len(f.RowGroups) {
		return nil, nil
	}
	return f, nil
}

// ending is the last bytes of a file.
type ending struct {
	tail []byte
	size int64
}

func (e ending) ReadAt(p []byte, offset int64) (int, error) {
	if offset -= e.size - int64(len(e.tail)); offset < 0 {
		return 0, io.ErrUnexpectedEOF
	}
	return copy(p, e.tail[offset:]), nil
}

// mayContain returns those of a file's row groups whose statistics allow a value of each set.
func (f *footer) mayContain(snap *delta.Snapshot, m member, sets []valueSet) []int {
	return slices.DeleteFunc(slices.Clone(m.groups), func(group int) bool {
		return slices.ContainsFunc(sets, func(s valueSet) bool {
			// A footer without a count of NULLs reads as one that counts none.
			if s.null {
				return false
			}
			m.Stats = f.statsOf(snap, s.field)[group]
			return !snap.MayContain(m.File, s.keys)
		})
	})
}

func (f *footer) statsOf(snap *delta.Snapshot, field schema.Field) []string {
	if f.stats[field.Name] == nil {
		stored := schema.Schema{scanOf(snap, schema.Schema{field}).Columns[0].Stored}
		for group := range f.RowGroups {
			f.stats[field.Name] = append(f.stats[field.Name], delta.Describe(f.Group(group), stored))
		}
	}
	return f.stats[field.Name]
}

// leaves returns those that hold some of a table's columns.
func (f *footer) leaves(snap *delta.Snapshot, columns schema.Schema) []parquet.Leaf {
	var names []string
	for _, c := range scanOf(snap, columns).Columns {
		names = append(names, c.Stored.Name)
	}
	return f.Top(names)
}

// cost is the size of some columns in some row groups.
func (f *footer) cost(snap *delta.Snapshot, groups []int, columns schema.Schema) (size int64) {
	leaves := f.leaves(snap, columns)
	for _, group := range groups {
		for _, c := range f.Chunks(group, leaves) {
			size += c.Length
		}
	}
	return size
}

func (f *footer) keys(name string) index.Keys {
	return index.Keys{Name: name, Groups: sqltext.Map(f.RowGroups, func(g format.RowGroup) int64 { return g.NumRows })}
}
