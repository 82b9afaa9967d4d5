package cache

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/atlas/atlas/internal/base/location"
	"github.com/atlas/atlas/internal/base/parallel"
	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/internal/store/local"
)

// Bytes between two spans are read too if that costs less than another read.
const (
	requestGap = 128 << 10
	fileGap    = 8 << 10
)

// spanRequests is how many spans of one piece are fetched at once.
const spanRequests = 4

// ErrDamaged means that some bytes of an object do not have their checksum.
var ErrDamaged = errors.New("it does not match its checksum")

// Piece is some spans of an immutable object, one after another, between a head and a tail. It is held in memory while it is made.
type Piece struct {
	// Name and Size are the object's. Another size is a store.ErrSize.
	Name string
	Size int64

	Head, Tail []byte
	Spans      []store.Span
	// Sums, unless it is nil, has the CRC-32C of each span.
	Sums []uint32
}

// Has reports whether an object can be read without a download.
func (c *Cache) Has(s store.Store, name string) bool {
	if location.IsLocal(s.URI()) {
		return true
	}
	_, err := os.Stat(c.entry(s, name))
	return err == nil
}

// Assemble is Fetch for pieces, and downloads only their spans. It keeps those that it downloaded. The others,
// which it cuts from files of this machine, go to a new folder in scratch.
func (c *Cache) Assemble(ctx context.Context, s store.Store, pieces []Piece, scratch string) (paths []string, release func(), err error) {
	var folder *local.Scratch
	if location.IsLocal(s.URI()) {
		folder, err = local.NewScratch(scratch)
	} else {
		folder, err = c.hold()
	}
	if err != nil {
		return nil, func() {}, fmt.Errorf("preparing a folder for parts of files: %w", err)
	}
	release = sync.OnceFunc(func() { _ = folder.Remove() }) // What stays goes with the next scratch folder.
	places := make([]int, len(pieces))
	for i := range pieces {
		places[i], paths = i, append(paths, filepath.Join(folder.Path, fmt.Sprint(i, plainExtension.FindString(filepath.Ext(pieces[i].Name)))))
	}
	err = parallel.Each(ctx, parallel.Requests, places, func(ctx context.Context, i int) error { return c.assemble(ctx, s, pieces[i], paths[i]) })
	if err != nil {
		release()
		return nil, func() {}, err
	}
	return paths, release, nil
}

func (c *Cache) assemble(ctx context.Context, s store.Store, p Piece, file string) error {
	entry := c.pieceEntry(s, p)
	if !location.IsLocal(s.URI()) {
		// As in Fetch, the store learns of each use.
		if _, err := store.Locate(ctx, s, p.Name); err != nil {
			return err
		} else if os.Link(entry, file) == nil {
			touch(file)
			return nil
		}
	}
	spans, downloaded, err := c.gather(ctx, s, p)
	if err != nil {
		return err
	}
	content := bytes.Join(slices.Concat([][]byte{p.Head}, spans, [][]byte{p.Tail}), nil)
	if downloaded {
		return c.add(ctx, entry, file, bytes.NewReader(content))
	}
	return os.WriteFile(file, content, 0o600)
}

func (c *Cache) pieceEntry(s store.Store, p Piece) string {
	return c.entryOf(fmt.Sprintf("%q %d %x %v %x", store.URIOf(s, p.Name), p.Size, p.Head, p.Spans, p.Tail))
}

// Read returns the bytes of a piece's spans. If they are most of the object, it downloads and keeps all of that.
func (c *Cache) Read(ctx context.Context, s store.Store, p Piece) ([][]byte, error) {
	if c.Has(s, p.Name) {
		spans, _, err := c.gather(ctx, s, p)
		return spans, err
	}
	if 2*Cost(p.Spans) > p.Size {
		_, release, err := c.Fetch(ctx, s, []string{p.Name})
		defer release()
		if err != nil {
			return nil, err
		}
		spans, _, err := c.gather(ctx, s, p)
		return spans, err
	}
	paths, release, err := c.Assemble(ctx, s, []Piece{p}, "")
	defer release()
	if err != nil {
		return nil, err
	}
	content, err := os.ReadFile(paths[0])
	spans := make([][]byte, len(p.Spans))
	for i, span := range p.Spans {
		if err != nil || int64(len(content)) < span.Length {
			return nil, errors.Join(err, fmt.Errorf("the cached copy of a part of %s: %w", store.URIOf(s, p.Name), ErrDamaged), os.Remove(c.pieceEntry(s, p)))
		}
		spans[i], content = content[:span.Length], content[span.Length:]
	}
	return spans, nil
}

// Cost is how many bytes are downloaded to get some spans.
func Cost(spans []store.Span) (size int64) {
	for _, s := range store.Join(spans, requestGap) {
		size += s.Length
	}
	return size
}

// gather reads and checks a piece's spans, from a file of this machine if there is one.
func (c *Cache) gather(ctx context.Context, s store.Store, p Piece) (spans [][]byte, downloaded bool, err error) {
	if slices.ContainsFunc(p.Spans, func(span store.Span) bool { return span.Offset < 0 || span.Length < 0 || span.End() > p.Size }) {
		return nil, false, store.Describe(store.ErrSize, "reading", s, p.Name)
	}
	path, err := store.Locate(ctx, s, p.Name)
	if err != nil {
		return nil, false, err
	} else if path == "" {
		path = c.entry(s, p.Name)
		touch(path)
	}
	file, err := os.Open(path)
	if downloaded = err != nil; downloaded {
		spans, err = download(ctx, s, p)
	} else {
		defer file.Close()
		spans, err = cut(ctx, file, p)
		err = store.Describe(err, "reading", s, p.Name)
	}
	for i := 0; err == nil && i < len(p.Sums); i++ {
		if crc32.Checksum(spans[i], crc32.MakeTable(crc32.Castagnoli)) != p.Sums[i] {
			c.Forget(s, p.Name)
			err = store.Describe(ErrDamaged, "reading", s, p.Name)
		}
	}
	return spans, downloaded, err
}

func download(ctx context.Context, s store.Store, p Piece) ([][]byte, error) {
	return store.Gather(ctx, p.Spans, requestGap, spanRequests, func(ctx context.Context, span store.Span) ([]byte, error) {
		data, size, err := store.ReadSpan(ctx, s, p.Name, span)
		if err == nil && size != p.Size {
			err = store.Describe(store.ErrSize, "reading", s, p.Name)
		}
		return data, err
	})
}

func cut(ctx context.Context, file *os.File, p Piece) ([][]byte, error) {
	if info, err := file.Stat(); err != nil {
		return nil, err
	} else if info.Size() != p.Size {
		return nil, store.ErrSize
	}
	return store.Gather(ctx, p.Spans, fileGap, 1, func(_ context.Context, span store.Span) ([]byte, error) {
		data := make([]byte, span.Length)
		_, err := file.ReadAt(data, span.Offset)
		return data, err
	})
}
