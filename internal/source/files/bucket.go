package files

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/atlas/atlas/internal/source"
	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/internal/store/backend"
)

// bucket is a place in GCS.
type bucket struct {
	selection
	store store.Store
}

func newBucket(ctx context.Context, root string, want selection) (place, error) {
	s, err := backend.Open(ctx, root)
	if err != nil {
		return nil, err
	}
	return &bucket{selection: want, store: s}, nil
}

func (b *bucket) list(ctx context.Context) ([]source.Object, error) {
	r := store.Range{Prefix: b.pattern.folder()}
	if r.Prefix != "" {
		r.Prefix += "/"
	}
	r.Shallow = strings.Count(r.Prefix, "/") == len(b.pattern)-1
	if last := b.pattern[len(b.pattern)-1]; r.Shallow && b.marker == "" {
		r.Prefix += last[:strings.IndexAny(last+".", wildcards+".")]
	}
	infos, err := b.store.List(ctx, r)
	if err != nil {
		return nil, err
	}
	var entries []source.Object
	for _, info := range infos {
		if !strings.HasSuffix(info.Name, "/") {
			entries = append(entries, source.Object{
				Name: info.Name, Size: info.Size, Generation: string(info.Generation), Checksum: info.Checksum, Modified: info.Modified.UTC(),
			})
		}
	}
	objects, err := b.pick(entries)
	for i := 0; i < len(objects) && err == nil; i++ {
		if objects[i].Checksum == "" {
			objects[i].Checksum, err = b.checksum(ctx, objects[i])
		}
	}
	return objects, err
}

func (b *bucket) checksum(ctx context.Context, o source.Object) (string, error) {
	r, err := b.open(ctx, o)
	if err != nil {
		return "", err
	}
	defer r.Close()
	return checksumOf(ctx, r)
}

func (b *bucket) open(ctx context.Context, o source.Object) (io.ReadCloser, error) {
	r, _, err := b.store.Get(ctx, o.Name, store.Generation(o.Generation))
	if errors.Is(err, store.ErrNotFound) {
		return nil, changed(o.Name)
	} else if err != nil {
		return nil, accessError{err}
	}
	return fetched{r}, nil
}

func (b *bucket) pin(ctx context.Context, o source.Object, path string) error {
	r, err := b.open(ctx, o)
	if err != nil {
		return err
	}
	defer r.Close()
	// GCS unpacks an object that was stored with a content encoding.
	limited := &io.LimitedReader{R: r, N: source.MaxUnpacked(o.Size) + 1}
	if err := save(path, limited); err != nil || limited.N > 0 {
		return err
	}
	return Blame(errExpansion, o.Name, 0)
}

// fetched marks the errors of a download as not the content's fault.
type fetched struct{ io.ReadCloser }

func (f fetched) Read(p []byte) (int, error) {
	n, err := f.ReadCloser.Read(p)
	if err != nil && err != io.EOF {
		err = accessError{err}
	}
	return n, err
}
