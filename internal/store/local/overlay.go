package local

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"sync"

	"github.com/atlas/atlas/internal/store"
)

// Overlay returns a store that reads through to base, and keeps every write and deletion in dir.
// It has base's URI. Unlike other stores it serves one process, which makes one overlay for a dir.
func Overlay(base store.Store, dir string) store.Store {
	if abs, err := filepath.Abs(dir); err == nil {
		dir = abs
	}
	return &overlay{base: base, top: &local{root: dir}, changed: map[string]bool{}}
}

type overlay struct {
	base store.Store
	top  *local

	mu sync.RWMutex
	// changed holds the names that were written or deleted, for which base no longer counts.
	changed map[string]bool
}

func (o *overlay) URI() string { return o.base.URI() }

// layer returns the store that answers for the name. The caller holds mu.
func (o *overlay) layer(name string) store.Store {
	if o.changed[name] {
		return o.top
	}
	return o.base
}

func (o *overlay) Get(ctx context.Context, name string, at store.Generation) (io.ReadCloser, store.Info, error) {
	o.mu.RLock()
	defer o.mu.RUnlock()
	return o.layer(name).Get(ctx, name, at)
}

func (o *overlay) ReadSpan(ctx context.Context, name string, span store.Span) ([]byte, int64, error) {
	o.mu.RLock()
	defer o.mu.RUnlock()
	return store.ReadSpan(ctx, o.layer(name), name, span)
}

func (o *overlay) Locate(ctx context.Context, name string) (string, error) {
	o.mu.RLock()
	defer o.mu.RUnlock()
	return store.Locate(ctx, o.layer(name), name)
}

func (o *overlay) List(ctx context.Context, r store.Range) ([]store.Info, error) {
	o.mu.RLock()
	defer o.mu.RUnlock()
	below, err := o.base.List(ctx, r)
	if err != nil {
		return nil, err
	}
	above, err := o.top.List(ctx, r)
	if err != nil {
		return nil, err
	}
	folders := slices.Clone(above)
	infos := slices.Concat(
		slices.DeleteFunc(below, func(i store.Info) bool { return o.changed[i.Name] }),
		slices.DeleteFunc(above, func(i store.Info) bool { return !o.changed[i.Name] }))
	if r.Folders {
		infos = slices.Concat(folders, infos)
	}
	sortByName(infos)
	return slices.Compact(infos), nil
}

func (o *overlay) Put(ctx context.Context, name string, content io.ReadSeeker, expect store.Generation) (info store.Info, err error) {
	if err := store.CheckPut(name, expect); err != nil {
		return store.Info{}, store.Describe(err, "writing", o, name)
	}
	err = o.change(ctx, name, expect, func(expect store.Generation) error {
		info, err = o.top.Put(ctx, name, content, expect)
		return err
	})
	return info, err
}

func (o *overlay) Upload(ctx context.Context, name, localPath string) error {
	return o.change(ctx, name, store.Absent, func(store.Generation) error { return o.top.Upload(ctx, name, localPath) })
}

func (o *overlay) Delete(ctx context.Context, name string, expect store.Generation) error {
	return o.change(ctx, name, expect, func(expect store.Generation) error { return o.top.Delete(ctx, name, expect) })
}

// change checks a name's first change against base, and hands apply the generation to expect in the top layer.
func (o *overlay) change(ctx context.Context, name string, expect store.Generation, apply func(store.Generation) error) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.changed[name] {
		return apply(expect)
	}
	found := store.Absent
	if r, info, err := o.base.Get(ctx, name, store.Current); err == nil {
		r.Close()
		found = info.Generation
	} else if !errors.Is(err, store.ErrNotFound) {
		return err
	}
	if expect != store.Current && expect != found {
		return store.Describe(store.ErrPrecondition, "changing", o, name)
	}
	if err := apply(store.Absent); err != nil {
		return err
	}
	o.changed[name] = true
	return nil
}
