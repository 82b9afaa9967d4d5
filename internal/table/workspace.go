// Package table reads and changes the rows of Delta tables: an engine scans and writes the files,
// and package delta commits them.
package table

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/schema"
	"github.com/atlas/atlas/internal/store"
)

// Workspace is what one step works with. It is for one goroutine.
type Workspace struct {
	Session engine.Session
	Cache   *store.Cache
	// Scratch is a folder that the owner removes after Close.
	Scratch string

	releases []func()
	paths    int
}

// Close lets the cache evict the files that the workspace read, and closes its session.
func (w *Workspace) Close() error {
	for _, release := range w.releases {
		release()
	}
	return w.Session.Close()
}

// NewPath returns an unused path in the scratch folder.
func (w *Workspace) NewPath() string {
	w.paths++
	return filepath.Join(w.Scratch, fmt.Sprintf("out-%d", w.paths))
}

// Spool writes a query's rows, which have the schema's types, to scratch files and returns their paths.
func (w *Workspace) Spool(ctx context.Context, query string, s schema.Schema) ([]string, error) {
	files, err := w.Session.Write(ctx, query, engine.Layout{Dir: w.NewPath(), Columns: s})
	paths := make([]string, len(files))
	for i, f := range files {
		paths[i] = f.Path
	}
	return paths, err
}

// Table is a Delta table opened in a workspace.
type Table struct {
	Name string
	Log  *delta.Table

	ws      *Workspace
	vectors map[vectorOf]*roaring64.Bitmap
	scanned map[string]bool
	read    int64
}

type vectorOf struct {
	path   string
	vector delta.DeletionVector
}

// Open returns the table whose log is given. The name is for messages.
func (w *Workspace) Open(name string, log *delta.Table) *Table {
	return &Table{Name: name, Log: log, ws: w, vectors: map[vectorOf]*roaring64.Bitmap{}, scanned: map[string]bool{}}
}

// RowsRead counts the change rows read, and the rows of the data files scanned, each file once.
func (t *Table) RowsRead() int64 { return t.read }

func (t *Table) fetch(ctx context.Context, names []string) ([]string, error) {
	paths, release, err := t.ws.Cache.Fetch(ctx, t.Log.Store(), names)
	if err != nil {
		return nil, fmt.Errorf("table %s: %w", t.Name, err)
	}
	t.ws.releases = append(t.ws.releases, release)
	return paths, nil
}
