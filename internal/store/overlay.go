package store

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"sync"
)

// Overlay returns a store that reads through to base, and keeps every write and deletion in dir.
// It has base's URI. Unlike other stores it serves one process, which makes one overlay for a dir.
func Overlay(base Store, dir string) Store {
	if abs, err := filepath.Abs(dir); err == nil {
		dir = abs
	}
	return &overlay{base: base, top: &local{root: dir}, changed: map[string]bool{}}
}

type overlay struct {
	base Store
	top  *local

	mu sync.RWMutex
	// changed holds the names that were written or deleted, for which base no longer counts.
	changed map[string]bool
}

func (o *overlay) URI() string { return o.base.URI() }

// layer returns the store that answers for the name. The caller holds mu.
func (o *overlay) layer(name string) Store {
	if o.changed[name] {
		return o.top
	}
	return o.base
}

func (o *overlay) Get(ctx context.Context, name string, at Generation) (io.ReadCloser, Info, error) {
	o.mu.RLock()
	defer o.mu.RUnlock()
	return o.layer(name).Get(ctx, name, at)
}

func (o *overlay) Locate(ctx context.Context, name string) (string, error) {
	o.mu.RLock()
	defer o.mu.RUnlock()
	return Locate(ctx, o.layer(name), name)
}

func (o *overlay) List(ctx context.Context, r Range) ([]Info, error) {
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
		slices.DeleteFunc(below, func(i Info) bool { return o.changed[i.Name] }),
		slices.DeleteFunc(above, func(i Info) bool { return !o.changed[i.Name] }))
	if r.Folders {
		infos = slices.Concat(folders, infos)
	}
	sortByName(infos)
	return slices.Compact(infos), nil
}

func (o *overlay) Put(ctx context.Context, name string, content io.ReadSeeker, expect Generation) (info Info, err error) {
	if err := checkPut(name, expect); err != nil {
		return Info{}, describe(err, "writing", o, name)
	}
	err = o.change(ctx, name, expect, func(expect Generation) error {
		info, err = o.top.Put(ctx, name, content, expect)
		return err
	})
	return info, err
}

func (o *overlay) Upload(ctx context.Context, name, localPath string) error {
	return o.change(ctx, name, Absent, func(Generation) error { return o.top.Upload(ctx, name, localPath) })
}

func (o *overlay) Delete(ctx context.Context, name string, expect Generation) error {
	return o.change(ctx, name, expect, func(expect Generation) error { return o.top.Delete(ctx, name, expect) })
}

// change checks a name's first change against base, and hands apply the generation to expect in the top layer.
func (o *overlay) change(ctx context.Context, name string, expect Generation, apply func(Generation) error) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.changed[name] {
		return apply(expect)
	}
	found := Absent
	if r, info, err := o.base.Get(ctx, name, Current); err == nil {
		r.Close()
		found = info.Generation
	} else if !errors.Is(err, ErrNotFound) {
		return err
	}
	if expect != Current && expect != found {
		return describe(ErrPrecondition, "changing", o, name)
	}
	if err := apply(Absent); err != nil {
		return err
	}
	o.changed[name] = true
	return nil
}
