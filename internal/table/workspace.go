package table

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"golang.org/x/sync/errgroup"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/internal/store/cache"
)

// Workspace is what one step works with. It is for one goroutine, and the work that this has done Ahead.
type Workspace struct {
	Session engine.Session
	Cache   *cache.Cache
	// Scratch is a folder that the owner removes after Close.
	Scratch string
	// Shared is a scratch place that a remote engine reaches too, and that the owner empties after Close.
	// It is nil unless the session is remote.
	Shared store.Store
	// Largest, if the owner sets it, counts the rows of the largest table that a query may join to others.
	Largest int64

	drafts []draft
	paths  atomic.Int64
	ahead  sync.WaitGroup

	mutex    sync.Mutex
	releases []func()
}

// discardTime bounds the removal of files that will not be committed.
const discardTime = 10 * time.Second

// Close lets the cache evict the files that the workspace read, closes its session, and discards uncommitted files.
func (w *Workspace) Close() error {
	w.ahead.Wait()
	for _, release := range w.releases {
		release()
	}
	err := w.Session.Close()
	ctx, cancel := context.WithTimeout(context.Background(), discardTime)
	defer cancel()
	for _, d := range w.drafts {
		_ = store.RemoveFolder(ctx, d.table, d.folder) // Vacuum removes what stays.
	}
	return err
}

// hold keeps files in use until Close.
func (w *Workspace) hold(release func()) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.releases = append(w.releases, release)
}

// NewPath returns an unused path in the scratch folder.
func (w *Workspace) NewPath() string {
	return filepath.Join(w.Scratch, fmt.Sprintf("out-%d", w.paths.Add(1)))
}

// NewFolder returns an unused scratch folder that the session can write.
func (w *Workspace) NewFolder() string {
	if w.Shared == nil {
		return w.NewPath()
	}
	return store.URIOf(w.Shared, filepath.Base(w.NewPath()))
}

// Share returns the paths under which the session can read finished files of this machine.
func (w *Workspace) Share(ctx context.Context, paths ...string) ([]string, error) {
	if w.Shared == nil {
		return paths, nil
	}
	uris := make([]string, len(paths))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(transfers)
	for i, path := range paths {
		name := filepath.Base(w.NewPath()) + ".parquet"
		uris[i] = store.URIOf(w.Shared, name)
		group.Go(func() error { return store.Upload(ctx, w.Shared, name, path) })
	}
	return uris, group.Wait()
}

// ScanLocal returns a query for the rows of Parquet files of this machine, which have the schema's columns.
func (w *Workspace) ScanLocal(ctx context.Context, s schema.Schema, paths ...string) (string, error) {
	paths, err := w.Share(ctx, paths...)
	if err != nil {
		return "", err
	}
	return w.Session.Scan(ctx, engine.Plain(s, paths...))
}

// Spool writes a query's rows, which have the schema's types, to scratch files and returns their paths on this machine.
func (w *Workspace) Spool(ctx context.Context, query string, s schema.Schema) ([]string, error) {
	files, err := w.Session.Write(ctx, query, engine.Layout{Dir: w.NewFolder(), Columns: s})
	if err != nil {
		return nil, err
	}
	paths := make([]string, len(files))
	for i, f := range files {
		if paths[i] = f.Path; w.Shared == nil {
			continue
		}
		name, err := nameIn(w.Shared, f.Path)
		if err != nil {
			return nil, err
		}
		if paths[i], err = store.Download(ctx, w.Shared, name, w.NewPath()+".parquet"); err != nil {
			return nil, err
		}
	}
	return paths, nil
}

// Table is a Delta table opened in a workspace.
type Table struct {
	Name string
	Log  *delta.Table
	// Indexes, if the caller sets it, is the folder for the indexes of the table's files.
	Indexes store.Store
	// UserMetadata, if the caller sets it, goes into each commit.
	UserMetadata string

	ws      *Workspace
	vectors map[vectorOf]*roaring64.Bitmap
	// footers has nil for a file that cannot be read in parts.
	footers map[string]*footer
	// scanned holds how many rows of each file were read.
	scanned map[string]int64
	// present holds the files that were seen to exist, for a remote engine.
	present map[string]bool
	// expected holds the checksums that files have yet to be compared with.
	expected map[string]uint32
	read     int64
}

type vectorOf struct {
	path   string
	vector delta.DeletionVector
}

// Open returns the table whose log is given. The name is for messages.
func (w *Workspace) Open(name string, log *delta.Table) *Table {
	return &Table{
		Name: name, Log: log, ws: w,
		vectors: map[vectorOf]*roaring64.Bitmap{}, footers: map[string]*footer{}, scanned: map[string]int64{}, present: map[string]bool{},
	}
}

// RowsRead counts the change rows read, and the rows of the data files or row groups scanned, each file once.
func (t *Table) RowsRead() int64 { return t.read }

// fetch returns the paths under which the session can read the table's files.
func (t *Table) fetch(ctx context.Context, names []string) ([]string, error) {
	if t.ws.Shared != nil {
		return t.address(ctx, names)
	}
	paths, release, err := t.ws.Cache.Fetch(ctx, t.Log.Store(), names)
	if err != nil {
		return nil, fmt.Errorf("table %s: %w", t.Name, err)
	}
	t.ws.hold(release)
	return paths, t.check(names, paths)
}
