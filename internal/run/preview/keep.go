package preview

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/location"
	"github.com/atlas/atlas/internal/base/parallel"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/internal/store/backend"
)

// checkKeep refuses a place to keep a lake in, unless it is a local folder, new or empty, outside the given lake.
// It returns the absolute path.
func checkKeep(ctx context.Context, dir string, l *lake.Lake) (string, error) {
	if !location.IsLocal(dir) {
		return "", fault.Usage.Errorf("--keep takes a local folder")
	}
	s, err := backend.Open(ctx, dir)
	if err != nil {
		return "", err
	}
	dir = s.URI()
	if err := l.CheckApart(ctx, dir); err != nil {
		return "", fmt.Errorf("--keep: %w", err)
	}
	if entries, err := os.ReadDir(dir); len(entries) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", fault.Usage.Errorf("--keep: %s is in use: name a new or empty folder", dir)
	}
	return dir, nil
}

// keepTable copies a table's log, the files of its latest version, and every other file of it that was used.
// The store comes from Of. A table that does not exist, or whose latest version is gone, gives an error.
func (p *Past) keepTable(ctx context.Context, table store.Store, dir string) error {
	// A log of its own has no vector cached, so it reads each one, which marks it as used.
	log := delta.Open(table)
	snap, err := log.Latest(ctx)
	if err != nil {
		return err
	}
	needed := map[string]bool{}
	for _, f := range snap.Files {
		if needed[f.Path] = true; f.DeletionVector != nil {
			if _, err := log.Deleted(ctx, f); err != nil {
				return err
			}
		}
	}
	entries, err := table.List(ctx, store.Range{Prefix: "_delta_log/"})
	if err != nil {
		return err
	}
	for _, entry := range entries {
		needed[entry.Name] = true
	}
	return p.keep(ctx, table, dir, needed)
}

// keepUsed copies the objects of a store that were used and still exist.
func (p *Past) keepUsed(ctx context.Context, s store.Store, dir string) error {
	return p.keep(ctx, s, dir, map[string]bool{})
}

// keep copies the named objects and the used ones. Only those that are named as true must exist.
func (p *Past) keep(ctx context.Context, s store.Store, dir string, names map[string]bool) error {
	p.mutex.Lock()
	for uri := range p.used {
		if name, ok := strings.CutPrefix(uri, store.URIOf(s, "")); ok && !names[name] {
			names[name] = false
		}
	}
	p.mutex.Unlock()
	// A store reads no name that would lead outside dir.
	return parallel.Each(ctx, parallel.Requests, slices.Collect(maps.Keys(names)), func(ctx context.Context, name string) error {
		if err := store.Copy(ctx, s, name, filepath.Join(dir, name)); names[name] || !errors.Is(err, store.ErrNotFound) {
			return err
		}
		return nil
	})
}
