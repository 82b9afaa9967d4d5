package gcs

import (
	"bytes"
	"compress/gzip"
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

const gzipEncoding = "gzip"

var errReplaced = errors.New("the object was replaced during its download: run again")

// Get downloads the bytes as they are stored, and unpacks an object with Content-Encoding gzip itself.
// What GCS unpacks has no checksum, and comes from its start whatever range is asked for.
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
	info := store.Info{
		Name: name, Size: attrs.Size, Generation: generationOf(attrs.Generation), Checksum: checksumOf(attrs.CRC32C, attrs.Size), Encoded: encoded(attrs),
	}
	if attrs.Decompressed {
		// Something on the way did not pass on the request for the stored bytes.
		d.size, d.want = -1, 0
	} else if info.Encoded && info.Size != 0 {
		content, err := unpack(d)
		return content, info, err
	}
	return d, info, nil
}

func encoded(attrs storage.ReaderObjectAttrs) bool {
	return attrs.ContentEncoding == gzipEncoding || attrs.Decompressed
}

func unpack(stored io.ReadCloser) (io.ReadCloser, error) {
	content, err := gzip.NewReader(stored)
	if err != nil {
		stored.Close()
		return nil, fmt.Errorf("its Content-Encoding is gzip, but it cannot be unpacked: %w", err)
	}
	return struct {
		io.Reader
		io.Closer
	}{content, stored}, nil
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
	if err == nil {
		// A reply that ignores the range starts with what has been read already.
		if err = pass(io.Discard, body, d.offset-body.Attrs.StartOffset, dog.progress); err != nil {
			body.Close()
		}
	}
	if err != nil {
		defer dog.stop()
		return dog.explain(err)
	}
	dog.pause()
	d.body, d.dog = body, dog
	return nil
}

// pass copies so many bytes, and reports its progress.
func pass(w io.Writer, r io.Reader, length int64, progress func()) error {
	for ; length > 0; length -= progressBytes {
		if _, err := io.CopyN(w, r, min(length, progressBytes)); err != nil {
			return err
		}
		progress()
	}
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

// ReadSpan has no checksum to compare with: GCS gives only that of the whole object.
func (g *gcs) ReadSpan(ctx context.Context, name string, span store.Span) (_ []byte, size int64, err error) {
	var data bytes.Buffer
	length := span.Length
	if span.Offset < 0 {
		length = -1
	}
	if err = store.CheckName(name); err == nil {
		err = g.call(ctx, func(dog *watchdog, bucket *storage.BucketHandle) error {
			body, err := bucket.Object(name).NewRangeReader(dog.ctx, span.Offset, length)
			if err != nil {
				return err
			}
			defer body.Close()
			if encoded(body.Attrs) {
				return store.ErrEncoded
			}
			size = body.Attrs.Size
			held := span.Within(size)
			data.Reset()
			data.Grow(int(held.Length) + bytes.MinRead)
			if err := pass(io.Discard, body, held.Offset-body.Attrs.StartOffset, dog.progress); err != nil {
				return err
			}
			return pass(&data, body, held.Length, dog.progress)
		})
	}
	if errors.Is(err, storage.ErrObjectNotExist) {
		err = g.notFound(ctx, name)
	} else if statusOf(err) == http.StatusRequestedRangeNotSatisfiable {
		err = store.ErrSize
	}
	return data.Bytes(), size, store.Describe(err, "reading", g, name)
}
