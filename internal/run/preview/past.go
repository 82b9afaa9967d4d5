package preview

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"sync"

	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/internal/store/local"
)

// Past makes stores in which tables end at chosen versions, and whose writes stay in a scratch folder.
// It is safe for concurrent use.
type Past struct {
	scratch string

	mutex sync.Mutex
	// ends holds tables' last versions by their URIs.
	ends   map[string]int64
	stores map[string]store.Store
	// used holds the URIs of the objects that were read or written.
	used map[string]bool
}

// newPast returns a Past that writes under a folder.
func newPast(scratch string) *Past {
	return &Past{scratch: scratch, ends: map[string]int64{}, stores: map[string]store.Store{}, used: map[string]bool{}}
}

// End hides the versions above one, or with -1 the whole table. It can be raised until the table is written to.
func (p *Past) End(table store.Store, version int64) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.ends[table.URI()] = version
}

// Of returns the past of a store, which it only ever reads.
func (p *Past) Of(s store.Store) store.Store {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.stores[s.URI()] == nil {
		hides := func(name string) bool { return p.hides(store.URIOf(s, name)) }
		p.stores[s.URI()] = tracked{overlay(s, hides, filepath.Join(p.scratch, strconv.Itoa(len(p.stores)))), s, p}
	}
	return p.stores[s.URI()]
}

func (p *Past) hides(uri string) bool {
	table, name, inLog := delta.SplitLog(uri)
	if !inLog {
		// A later success would make the replay count as overtaken.
		return lake.IsLastSuccess(uri)
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	end, ended := p.ends[table]
	return ended && delta.Beyond(name, end)
}

// overlay returns a store that reads another, less what is hidden, and keeps its own writes in a folder.
func overlay(s store.Store, hides func(name string) bool, dir string) store.Store {
	return local.Overlay(store.View{Base: s, Hides: hides, Refusal: errors.New("a preview does not write to the lake")}, dir)
}

// tracked notes which objects are used, so that those can be kept.
type tracked struct {
	store.Store
	// present is the store as it is now.
	present store.Store
	past    *Past
}

func (t tracked) use(name string) {
	t.past.mutex.Lock()
	defer t.past.mutex.Unlock()
	t.past.used[store.URIOf(t, name)] = true
}

func (t tracked) Get(ctx context.Context, name string, at store.Generation) (io.ReadCloser, store.Info, error) {
	t.use(name)
	return t.Store.Get(ctx, name, at)
}

func (t tracked) ReadSpan(ctx context.Context, name string, span store.Span) ([]byte, int64, error) {
	t.use(name)
	return store.ReadSpan(ctx, t.Store, name, span)
}

func (t tracked) Put(ctx context.Context, name string, content io.ReadSeeker, expect store.Generation) (store.Info, error) {
	t.use(name)
	info, err := t.Store.Put(ctx, name, content, expect)
	if _, _, inLog := delta.SplitLog(name); err != nil || !inLog {
		return info, err
	}
	return t.backdate(ctx, name, info)
}

// backdate gives a replayed commit the time of the one that it repeats, which histories and stamps store in their rows.
func (t tracked) backdate(ctx context.Context, name string, written store.Info) (store.Info, error) {
	original, err := store.Stat(ctx, t.present, name)
	if errors.Is(err, store.ErrNotFound) {
		return written, nil
	}
	path, locateErr := store.Locate(ctx, t.Store, name)
	if err = cmp.Or(err, locateErr); err == nil {
		err = os.Chtimes(path, original.Modified, original.Modified)
	}
	if err != nil {
		return written, err
	}
	return store.Stat(ctx, t.Store, name)
}

func (t tracked) Locate(ctx context.Context, name string) (string, error) {
	t.use(name)
	return store.Locate(ctx, t.Store, name)
}

func (t tracked) Upload(ctx context.Context, name, localPath string) error {
	t.use(name)
	return store.Upload(ctx, t.Store, name, localPath)
}
