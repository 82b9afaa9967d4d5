package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
)

// View is a store that only reads another, under the same URI.
type View struct {
	Base Store
	// Refusal is the error of every write.
	Refusal error
	// Hides, if set, selects the objects that the view lacks.
	Hides func(name string) bool
	// Remedy, if set, is added to the error of reading an object that Base lacks.
	Remedy string
}

// URI implements Store.
func (v View) URI() string { return v.Base.URI() }

func (v View) hides(name string) bool { return v.Hides != nil && v.Hides(name) }

func (v View) read(name string, call func() error) error {
	if v.hides(name) {
		return Describe(ErrNotFound, "reading", v, name)
	}
	err := call()
	if v.Remedy != "" && errors.Is(err, ErrNotFound) {
		return fmt.Errorf("%w; %s", err, v.Remedy)
	}
	return err
}

// Get implements Store.
func (v View) Get(ctx context.Context, name string, at Generation) (r io.ReadCloser, info Info, err error) {
	err = v.read(name, func() error {
		r, info, err = v.Base.Get(ctx, name, at)
		return err
	})
	return r, info, err
}

// ReadSpan implements Spans.
func (v View) ReadSpan(ctx context.Context, name string, span Span) (data []byte, size int64, err error) {
	err = v.read(name, func() error {
		data, size, err = ReadSpan(ctx, v.Base, name, span)
		return err
	})
	return data, size, err
}

// Stat implements Stats.
func (v View) Stat(ctx context.Context, name string) (info Info, err error) {
	err = v.read(name, func() error {
		info, err = Stat(ctx, v.Base, name)
		return err
	})
	return info, err
}

// Locate implements Files.
func (v View) Locate(ctx context.Context, name string) (path string, err error) {
	err = v.read(name, func() error {
		path, err = Locate(ctx, v.Base, name)
		return err
	})
	return path, err
}

// List implements Store.
func (v View) List(ctx context.Context, r Range) ([]Info, error) {
	infos, err := v.Base.List(ctx, r)
	return slices.DeleteFunc(infos, func(i Info) bool { return v.hides(i.Name) }), err
}

// Put implements Store.
func (v View) Put(context.Context, string, io.ReadSeeker, Generation) (Info, error) {
	return Info{}, v.Refusal
}

// Upload implements Files.
func (v View) Upload(context.Context, string, string) error { return v.Refusal }

// Delete implements Store.
func (v View) Delete(context.Context, string, Generation) error { return v.Refusal }
