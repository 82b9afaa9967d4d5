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
	store    store.Store
	previous []source.Object
}

func newBucket(ctx context.Context, root string, want selection, previous []source.Object) (place, error) {
	s, err := backend.Open(ctx, root)
	if err != nil {
		return nil, err
	}
	return &bucket{selection: want, store: s, previous: previous}, nil
}

func (b *bucket) list(ctx context.Context) ([]source.Object, error) {
	r := store.Range{Prefix: b.pattern.folder()}
	if r.Prefix != "" {
		r.Prefix += "/"
	}
	r.Shallow = strings.Count(r.Prefix, "/") == len(b.pattern)-1
	if last := b.pattern[len(b.pattern)-1]; r.Shallow && b.marker == "" && b.sidecars.Read == nil {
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
	if err != nil {
		return nil, err
	}
	previous := byName(b.previous)
	return objects, each(ctx, objects, func(ctx context.Context, o *source.Object) (err error) {
		if o.Checksum == "" {
			o.Checksum, err = b.checksum(ctx, *o, previous[o.Name])
		}
		return err
	})
}

// checksum finds what a listing has left out. The generation that was last loaded keeps its recorded checksum, even
// the 00000000 that the first release took a missing one for: so it counts as unchanged, and no other generation does.
func (b *bucket) checksum(ctx context.Context, o, previous source.Object) (string, error) {
	if o.Generation == previous.Generation && o.Size == previous.Size {
		return previous.Checksum, nil
	}
	if info, err := b.stat(ctx, o); err != nil || info.Checksum != "" {
		return info.Checksum, err
	}
	r, err := b.open(ctx, o)
	if err != nil {
		return "", err
	}
	defer r.Close()
	return checksumOf(ctx, r)
}

// stat fails if the object is no longer as listed.
func (b *bucket) stat(ctx context.Context, o source.Object) (store.Info, error) {
	info, err := store.Stat(ctx, b.store, o.Name)
	if errors.Is(err, store.ErrNotFound) || err == nil && string(info.Generation) != o.Generation {
		return store.Info{}, changed(o.Name)
	}
	return info, err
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
	// The store unpacks an object that was stored with a content encoding.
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
