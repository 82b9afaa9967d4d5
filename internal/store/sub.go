package store

import (
	"context"
	"io"
	"strings"
)

// Sub returns the part of s below a folder. If the prefix leads outside s, every call fails.
func Sub(s Store, prefix string) Store {
	if prefix = strings.TrimSuffix(prefix, "/"); prefix == "" {
		return s
	}
	return sub{base: s, prefix: prefix + "/"}
}

// sub joins names without cleaning them, so the base refuses the ones that would leave the folder.
type sub struct {
	base   Store
	prefix string
}

func (s sub) URI() string { return URIOf(s.base, strings.TrimSuffix(s.prefix, "/")) }

func (s sub) relative(info Info) Info {
	info.Name = strings.TrimPrefix(info.Name, s.prefix)
	return info
}

func (s sub) Get(ctx context.Context, name string, at Generation) (io.ReadCloser, Info, error) {
	r, info, err := s.base.Get(ctx, s.prefix+name, at)
	return r, s.relative(info), err
}

func (s sub) List(ctx context.Context, r Range) ([]Info, error) {
	r.Prefix = s.prefix + r.Prefix
	if r.From != "" {
		r.From = s.prefix + r.From
	}
	infos, err := s.base.List(ctx, r)
	for i := range infos {
		infos[i] = s.relative(infos[i])
	}
	return infos, err
}

func (s sub) Put(ctx context.Context, name string, content io.ReadSeeker, expect Generation) (Info, error) {
	info, err := s.base.Put(ctx, s.prefix+name, content, expect)
	return s.relative(info), err
}

func (s sub) Delete(ctx context.Context, name string, expect Generation) error {
	return s.base.Delete(ctx, s.prefix+name, expect)
}

func (s sub) Upload(ctx context.Context, name, localPath string) error {
	return Upload(ctx, s.base, s.prefix+name, localPath)
}

func (s sub) Locate(ctx context.Context, name string) (string, error) {
	return Locate(ctx, s.base, s.prefix+name)
}

func (s sub) ReadSpan(ctx context.Context, name string, span Span) ([]byte, int64, error) {
	return ReadSpan(ctx, s.base, s.prefix+name, span)
}

func (s sub) Stat(ctx context.Context, name string) (Info, error) {
	info, err := Stat(ctx, s.base, s.prefix+name)
	return s.relative(info), err
}
