package preview

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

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
		p.stores[s.URI()] = tracked{local.Overlay(view{s, p}, filepath.Join(p.scratch, strconv.Itoa(len(p.stores)))), s, p}
	}
	return p.stores[s.URI()]
}

const logFolder = "_delta_log/"

// versioned matches the commits, checkpoints and checksums of a log. A compacted range has its end last.
var versioned = regexp.MustCompile(`^(?:\d{20}\.)?(\d{20})\.`)

func uriOf(s store.Store, name string) string { return strings.TrimSuffix(s.URI(), "/") + "/" + name }

func (p *Past) hides(uri string) bool {
	at := strings.LastIndex(uri, "/"+logFolder)
	if at < 0 {
		// A later success would make the replay count as overtaken.
		return lake.IsLastSuccess(uri)
	}
	p.mutex.Lock()
	end, ended := p.ends[uri[:at]]
	p.mutex.Unlock()
	name := uri[at+1+len(logFolder):]
	if match := versioned.FindStringSubmatch(name); match != nil {
		version, err := strconv.ParseInt(match[1], 10, 64)
		return ended && (err != nil || version > end)
	}
	return ended && name == "_last_checkpoint"
}

var errReadOnly = errors.New("a replay does not write to the lake")

// view is a store without the objects that a Past hides.
type view struct {
	base store.Store
	past *Past
}

func (v view) URI() string { return v.base.URI() }

func (v view) Get(ctx context.Context, name string, at store.Generation) (io.ReadCloser, store.Info, error) {
	if uri := uriOf(v, name); v.past.hides(uri) {
		return nil, store.Info{}, fmt.Errorf("reading %s: %w", uri, store.ErrNotFound)
	}
	return v.base.Get(ctx, name, at)
}

func (v view) ReadSpan(ctx context.Context, name string, span store.Span) ([]byte, int64, error) {
	if uri := uriOf(v, name); v.past.hides(uri) {
		return nil, 0, fmt.Errorf("reading %s: %w", uri, store.ErrNotFound)
	}
	return store.ReadSpan(ctx, v.base, name, span)
}

func (v view) List(ctx context.Context, r store.Range) ([]store.Info, error) {
	infos, err := v.base.List(ctx, r)
	return slices.DeleteFunc(infos, func(i store.Info) bool { return v.past.hides(uriOf(v, i.Name)) }), err
}

func (v view) Locate(ctx context.Context, name string) (string, error) {
	return store.Locate(ctx, v.base, name)
}

func (view) Put(context.Context, string, io.ReadSeeker, store.Generation) (store.Info, error) {
	return store.Info{}, errReadOnly
}

func (view) Upload(context.Context, string, string) error { return errReadOnly }

func (view) Delete(context.Context, string, store.Generation) error { return errReadOnly }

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
	t.past.used[uriOf(t, name)] = true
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
	if err != nil || !strings.Contains("/"+name, "/"+logFolder) {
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
