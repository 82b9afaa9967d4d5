package storetest

import (
	"context"
	"errors"
	"io"

	"github.com/atlas/atlas/internal/store"
)

// The operations that a hook sees. An Upload is a Put, a ReadSpan is a Get, and a Cache.Fetch is a Get of each object that it
// finds in a local store or downloads.
const (
	Get    = "get"
	List   = "list"
	Put    = "put"
	Delete = "delete"
)

var errSkipped = errors.New("the hook returned no error without making the call")

// Hook sends every call to s through around, which may run concurrently. The name of a List is its prefix.
// To fail a call before it takes effect, return an error without running call; to fail it after, run call first.
func Hook(s store.Store, around func(op, name string, call func() error) error) store.Store {
	return hooked{base: s, around: around}
}

type hooked struct {
	base   store.Store
	around func(op, name string, call func() error) error
}

func (h hooked) URI() string { return h.base.URI() }

func (h hooked) Get(ctx context.Context, name string, at store.Generation) (r io.ReadCloser, info store.Info, err error) {
	err = h.around(Get, name, func() (err error) {
		r, info, err = h.base.Get(ctx, name, at)
		return err
	})
	switch {
	case err != nil && r != nil:
		r.Close()
	case err == nil && r == nil:
		err = errSkipped
	case err == nil:
		return r, info, nil
	}
	return nil, store.Info{}, err
}

func (h hooked) List(ctx context.Context, r store.Range) (infos []store.Info, err error) {
	if err := h.around(List, r.Prefix, func() (err error) {
		infos, err = h.base.List(ctx, r)
		return err
	}); err != nil {
		return nil, err
	}
	return infos, nil
}

func (h hooked) Put(ctx context.Context, name string, content io.ReadSeeker, expect store.Generation) (info store.Info, err error) {
	if err := h.around(Put, name, func() (err error) {
		info, err = h.base.Put(ctx, name, content, expect)
		return err
	}); err != nil {
		return store.Info{}, err
	}
	return info, nil
}

func (h hooked) Delete(ctx context.Context, name string, expect store.Generation) error {
	return h.around(Delete, name, func() error { return h.base.Delete(ctx, name, expect) })
}

func (h hooked) Upload(ctx context.Context, name, localPath string) error {
	return h.around(Put, name, func() error { return store.Upload(ctx, h.base, name, localPath) })
}

func (h hooked) Locate(ctx context.Context, name string) (path string, err error) {
	if path, err := store.Locate(ctx, h.base, name); path == "" && err == nil {
		return "", nil // The download will pass through Get.
	}
	if err := h.around(Get, name, func() (err error) {
		path, err = store.Locate(ctx, h.base, name)
		return err
	}); err != nil {
		return "", err
	}
	return path, nil
}

func (h hooked) ReadSpan(ctx context.Context, name string, span store.Span) (data []byte, size int64, err error) {
	if err := h.around(Get, name, func() (err error) {
		data, size, err = store.ReadSpan(ctx, h.base, name, span)
		return err
	}); err != nil {
		return nil, 0, err
	}
	return data, size, nil
}
