package gcs

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"

	"cloud.google.com/go/storage"

	"github.com/atlas/atlas/internal/base/retry"
	"github.com/atlas/atlas/internal/store"
)

var errReplaced = errors.New("the object was replaced during its download: run again")

// Get decompresses an object with Content-Encoding gzip, whose Info describes the stored bytes, as in a listing.
func (g *gcs) Get(ctx context.Context, name string, at store.Generation) (_ io.ReadCloser, _ store.Info, err error) {
	defer func() { err = store.Describe(err, "reading", g, name) }()
	if err := store.CheckName(name); err != nil {
		return nil, store.Info{}, err
	}
	client, err := sharedClient()
	if err != nil {
		return nil, store.Info{}, err
	}
	d := &download{ctx: ctx, bucket: g, object: client.Bucket(g.bucket).Object(name)}
	if at != store.Current {
		if numberOf(at) == 0 {
			return nil, store.Info{}, store.ErrNotFound
		}
		d.object = d.object.Generation(numberOf(at))
	}
	if err := g.note(retry.Do(ctx, transient, d.connect)); statusOf(err) == http.StatusNotFound {
		return nil, store.Info{}, g.notFound(ctx, name)
	} else if err != nil {
		return nil, store.Info{}, err
	}
	attrs := d.body.Attrs
	d.object, d.size, d.want = d.object.Generation(attrs.Generation), attrs.Size, attrs.CRC32C
	if attrs.Decompressed {
		d.size, d.want = -1, 0
		stored, err := g.attrs(ctx, name)
		if err == nil && stored.Generation != attrs.Generation {
			err = errReplaced
		}
		if err != nil {
			d.Close()
			return nil, store.Info{}, err
		}
		return d, objectInfo(stored), nil
	}
	info := store.Info{Name: name, Size: attrs.Size, Modified: attrs.LastModified.UTC(), Generation: generationOf(attrs.Generation)}
	if attrs.CRC32C != 0 || attrs.Size == 0 {
		info.Checksum = fmt.Sprintf("%08x", attrs.CRC32C)
	}
	return d, info, nil
}

// download reads one generation of an object, and goes on from where a broken connection left it.
type download struct {
	ctx          context.Context
	bucket       *gcs
	object       *storage.ObjectHandle
	body         *storage.Reader
	dog          *watchdog
	offset, size int64
	// sum covers all connections, whereas the library checks only an unbroken download. want is 0 if unknown.
	sum, want uint32
}

func (d *download) connect(ctx context.Context) error {
	dog := watch(ctx, d.bucket.patience)
	body, err := d.object.NewRangeReader(dog.ctx, d.offset, -1)
	if err != nil {
		defer dog.stop()
		return dog.explain(err)
	}
	dog.pause()
	d.body, d.dog = body, dog
	return nil
}

func (d *download) Read(p []byte) (int, error) {
	if d.offset == d.size {
		return 0, d.finish()
	}
	var n int
	var ended bool
	err := retry.Do(d.ctx, transient, func(ctx context.Context) (err error) {
		if d.body == nil {
			if err := d.connect(ctx); err != nil {
				return err
			}
		}
		d.dog.progress()
		n, err = d.body.Read(p)
		d.dog.pause()
		if ended = err == io.EOF; err == nil || ended { //nolint:errorlint // A wrapped EOF is a cut connection.
			return nil
		}
		err = d.dog.explain(err)
		d.Close()
		if n > 0 && transient(err) {
			return nil
		}
		return err
	})
	if statusOf(err) == http.StatusNotFound {
		return 0, errReplaced
	} else if err != nil {
		return 0, d.bucket.note(err)
	}
	d.offset, d.sum = d.offset+int64(n), crc32.Update(d.sum, castagnoli, p[:n])
	if ended {
		return n, d.finish()
	}
	return n, nil
}

func (d *download) finish() error {
	if d.offset < d.size || d.want != 0 && d.sum != d.want {
		return errors.New("the download does not match the object's size and checksum: run again")
	}
	return io.EOF
}

func (d *download) Close() error {
	if d.body != nil {
		_ = d.body.Close() // Nothing that was read depends on it.
		d.dog.stop()
		d.body = nil
	}
	return nil
}

func (g *gcs) Tail(ctx context.Context, name string, length int64) (data []byte, size int64, err error) {
	if err = store.CheckName(name); err == nil {
		err = g.call(ctx, func(dog *watchdog, bucket *storage.BucketHandle) error {
			body, err := bucket.Object(name).NewRangeReader(dog.ctx, -length, -1)
			if err != nil {
				return err
			}
			defer body.Close()
			size = body.Attrs.Size
			data, err = io.ReadAll(body)
			return err
		})
	}
	if errors.Is(err, storage.ErrObjectNotExist) {
		err = g.notFound(ctx, name)
	}
	return data, size, store.Describe(err, "reading", g, name)
}
