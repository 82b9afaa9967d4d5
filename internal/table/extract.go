package table

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/internal/store/cache"
)

// The embedded engine reads only whole files of this machine. So it is given extracts: files of one row group,
// with only the columns that are wanted.

const (
	// maxPieceSize bounds the memory that an extract takes while it is made.
	maxPieceSize = 32 << 20
	// maxExtracts is how many a file may be read as.
	maxExtracts = 256
)

// extract is a row group of a file, or with no spans, all of it.
type extract struct {
	cache.Piece
	of          member
	first, rows int64
}

// divide returns the parts in which to read some columns of a file: extracts if they cost at most half of what the file does.
func (t *Table) divide(snap *delta.Snapshot, columns schema.Schema, m member) ([]extract, error) {
	rows, _ := snap.Rows([]delta.File{m.File})
	whole, f := []extract{{of: m, rows: rows}}, t.footers[m.Path]
	if f == nil || m.groups == nil || len(m.groups) > maxExtracts {
		return whole, nil
	}
	leaves, near := f.leaves(snap, columns), t.ws.Cache.Has(t.Log.Store(), m.Path)
	// In a file of this machine, the engine skips columns by itself.
	if len(leaves) == 0 || near && 2*len(m.groups) > len(f.RowGroups) {
		return whole, nil
	}
	var parts []extract
	var first, total int64
	for group := range f.RowGroups {
		e := extract{Piece: cache.Piece{Name: m.Path, Size: m.Size}, of: m, first: first, rows: f.RowGroups[group].NumRows}
		if first += e.rows; e.rows == 0 || !slices.Contains(m.groups, group) {
			continue
		}
		for _, c := range f.Chunks(group, leaves) {
			if e.Spans = append(e.Spans, store.Span{Offset: c.Offset, Length: c.Length}); f.sums != nil {
				e.Sums = append(e.Sums, f.sums.chunks[c.Index])
			}
		}
		cost := cache.Cost(e.Spans)
		if total += cost; cost > maxPieceSize || !near && 2*total > m.Size {
			return whole, nil
		}
		var err error
		if e.Head, e.Tail, err = f.Extract(group, leaves); err != nil {
			return nil, fmt.Errorf("table %s: %s: %w", t.Name, m.Path, err)
		}
		parts = append(parts, e)
	}
	return parts, nil
}

// scanFiles fetches what it takes to read some columns of some files.
func (t *Table) scanFiles(ctx context.Context, snap *delta.Snapshot, columns schema.Schema, files []member) ([]engine.ScanFile, error) {
	var whole, cut []extract
	var names []string
	var pieces []cache.Piece
	for _, m := range files {
		parts, err := t.divide(snap, columns, m)
		if err != nil {
			return nil, err
		}
		var rows int64
		for _, e := range parts {
			if rows += e.rows; e.Spans == nil {
				whole, names = append(whole, e), append(names, m.Path)
			} else {
				cut, pieces = append(cut, e), append(pieces, e.Piece)
			}
		}
		t.read += max(0, rows-t.scanned[m.Path])
		t.scanned[m.Path] = max(rows, t.scanned[m.Path])
	}
	var cutPaths []string
	var cutErr error
	release, done := func() {}, make(chan struct{})
	go func() {
		defer close(done)
		if len(pieces) > 0 {
			cutPaths, release, cutErr = t.ws.Cache.Assemble(ctx, t.Log.Store(), pieces, t.ws.Scratch)
		}
	}()
	paths, err := t.fetch(ctx, names)
	if err == nil {
		err = t.loadVectors(ctx, files)
	}
	<-done
	if t.ws.hold(release); err == nil && cutErr != nil {
		err = fmt.Errorf("table %s: %w", t.Name, cutErr)
	}
	if err != nil {
		return nil, t.unreadable(snap, err)
	}
	var found []engine.ScanFile
	paths = append(paths, cutPaths...)
	for i, e := range append(whole, cut...) {
		hidden := e.of.hidden
		if hidden == nil {
			hidden = t.deleted(e.of.File)
		}
		found = append(found, engine.ScanFile{
			Path: paths[i], ID: e.of.id, First: e.first, Rows: e.rows, Constants: constantsOf(snap, columns, e.of.File), Except: hidden,
		})
	}
	return found, nil
}

// unreadable adds the remedy to an error in reading a snapshot's file.
func (t *Table) unreadable(snap *delta.Snapshot, err error) error {
	const rebuild = "put it back, or rebuild the table by running its pipeline with --batch"
	switch {
	case errors.Is(err, store.ErrNotFound):
		return fmt.Errorf("%w; version %d needs that file, and it was deleted or vacuumed: %s", err, snap.Version, rebuild)
	case errors.Is(err, cache.ErrDamaged):
		return fmt.Errorf("%w; run again, and if that fails too, the file is damaged: %s", err, rebuild)
	}
	return err
}
