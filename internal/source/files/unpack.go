package files

import (
	"archive/zip"
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/uuid"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/source"
)

// File is a delivered file, or a member of a delivered archive, with its compression taken off.
type File struct {
	Name string
	// MayBeEmpty is set in a delivery of changes, which can be none.
	MayBeEmpty bool
	// Limit is the most bytes that the file may be unpacked to.
	Limit int64

	object *object
	// packed opens the bytes as they are stored. It is nil when those are the content.
	packed func(ctx context.Context) (io.ReadCloser, error)
	local  string
	// sidecars are by extension, in lower case.
	sidecars map[string]*File
}

// Open reads the content from its start.
func (f *File) Open(ctx context.Context) (io.ReadCloser, error) {
	if f.packed == nil {
		return f.object.open(ctx)
	}
	r, err := f.packed(ctx)
	if err != nil {
		return nil, Blame(err, f.Name, 0)
	}
	u := &unpacker{Reader: r, closers: []io.Closer{r}, left: f.Limit}
	if err := u.peel(); err != nil {
		u.Close()
		return nil, Blame(damaged(err), f.Name, 0)
	}
	return u, nil
}

// Local returns the path of a file that holds the content, for formats that are not read in order.
func (f *File) Local(ctx context.Context) (string, error) {
	if f.packed == nil {
		return f.object.local(ctx)
	}
	if f.local == "" {
		r, err := f.Open(ctx)
		if err != nil {
			return "", err
		}
		defer r.Close()
		to := f.object.newPath()
		if err := save(to, r); err != nil {
			return "", Blame(err, f.Name, 0)
		}
		f.local = to
	}
	return f.local, nil
}

// object is a listed object while it is being staged.
type object struct {
	source.Object
	at     place
	dir    string
	pinned source.Link
	// archives are open if the object is one.
	archives []*zip.ReadCloser
	// streams is set if only its start will be read.
	streams bool
}

func (o *object) close() {
	for _, archive := range o.archives {
		archive.Close()
	}
}

// newPath returns a name that means nothing, since engines read meaning into names.
func (o *object) newPath() string { return filepath.Join(o.dir, uuid.NewString()+".parquet") }

func (o *object) local(ctx context.Context) (string, error) {
	if o.pinned.Path == "" {
		to := o.newPath()
		if err := o.at.pin(ctx, o.Object, to); err != nil {
			return "", err
		}
		info, err := os.Stat(to)
		if err != nil {
			return "", err
		}
		o.pinned = source.Link{Name: o.Name, Path: to, Found: info}
	}
	return o.pinned.Path, nil
}

// open reads the object. One in a bucket is downloaded once, however often it is read.
func (o *object) open(ctx context.Context) (io.ReadCloser, error) {
	if _, remote := o.at.(*bucket); !remote || o.streams {
		return o.at.open(ctx, o.Object)
	}
	path, err := o.local(ctx)
	if err != nil {
		return nil, err
	}
	return openPinned(path)
}

func openPinned(path string) (io.ReadCloser, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, accessError{err}
	}
	return fetched{f}, nil
}

const headSize = 262

func isGzip(head []byte) bool { return bytes.HasPrefix(head, []byte("\x1f\x8b")) }

func isZstd(head []byte) bool {
	return bytes.HasPrefix(head, []byte("\x28\xb5\x2f\xfd")) || len(head) > 4 && head[0]&0xf0 == 0x50 && string(head[1:4]) == "\x2a\x4d\x18"
}

func isZip(head []byte) bool {
	return bytes.HasPrefix(head, []byte("PK\x03\x04")) || bytes.HasPrefix(head, []byte("PK\x05\x06"))
}

// unsupported names a container that is not read, or returns "".
func unsupported(head []byte) string {
	text := string(head)
	switch {
	case strings.HasPrefix(text, "\xfd7zXZ\x00"):
		return "an xz file"
	case strings.HasPrefix(text, "7z\xbc\xaf"), strings.HasPrefix(text, "Rar!\x1a"):
		return "a 7z or RAR archive"
	case strings.HasPrefix(text, "BZh") && strings.Index(text, "1AY&SY") == 4:
		return "a bzip2 file"
	case strings.HasPrefix(text, "\xd0\xcf\x11\xe0"):
		return "an old .xls workbook, or one with a password"
	case len(text) == headSize && strings.HasSuffix(text, "\x00ustar"):
		return "a tar archive"
	}
	return ""
}

func (f *File) head(ctx context.Context) ([]byte, error) {
	r, err := f.Open(ctx)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	head, err := io.ReadAll(io.LimitReader(r, headSize))
	if err != nil {
		return nil, Blame(err, f.Name, 0)
	}
	return head, nil
}

// unpack returns the files that an object holds, going by its content and not by its name.
func (s Source) unpack(ctx context.Context, o *object, sidecars []source.Object, mayBeEmpty bool) ([]*File, error) {
	file := &File{Name: o.Name, MayBeEmpty: mayBeEmpty, Limit: source.MaxUnpacked(o.Size), object: o, sidecars: map[string]*File{}}
	for _, part := range sidecars {
		file.sidecars[extensionOf(part.Name)] = &File{Name: part.Name, object: &object{Object: part, at: o.at, dir: o.dir}}
	}
	return s.contents(ctx, file, s.Member, 0)
}

// contents is unpack for a file that lies inside so many archives.
func (s Source) contents(ctx context.Context, file *File, member string, depth int) ([]*File, error) {
	head, err := file.head(ctx)
	if err == nil && file.packed == nil && (isGzip(head) || isZstd(head)) {
		file.packed = file.object.open
		head, err = file.head(ctx)
	}
	switch {
	case err != nil:
		return nil, err
	case isZip(head):
		return s.members(ctx, file, member, depth)
	case unsupported(head) != "":
		return nil, fault.Rejected.Errorf("%s is %s, which Atlas does not read: have it delivered plain, or as gzip, zstd, zip or xlsx", file.Name, unsupported(head))
	}
	return []*File{file}, nil
}

var errExpansion = fmt.Errorf("it unpacks to more than the limit of %d MiB or %d times its size: have it delivered without compression",
	source.FreeExpansion>>20, source.MaxExpansion)

func damaged(err error) error {
	if _, ok := errors.AsType[accessError](err); ok {
		return err
	}
	return fmt.Errorf("the compressed data is damaged or cut short (%s)", err.Error())
}

// unpacker takes gzip and zstd off a stream, and bounds what comes out.
type unpacker struct {
	io.Reader
	closers []io.Closer
	left    int64
}

// peel takes off two layers at most, since a web server may compress a compressed file again.
func (u *unpacker) peel() error {
	for range 2 {
		buffered := bufio.NewReaderSize(u.Reader, 64<<10)
		head, err := buffered.Peek(8)
		switch {
		case err != nil && err != io.EOF: //nolint:errorlint // a wrapped EOF is a file cut short
			return err
		case isGzip(head):
			if u.Reader, err = gzip.NewReader(buffered); err != nil {
				return err
			}
		case isZstd(head):
			z, err := zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1))
			if err != nil {
				return err
			}
			u.Reader, u.closers = z, append(u.closers, z.IOReadCloser())
		default:
			u.Reader = buffered
			return nil
		}
	}
	return nil
}

func (u *unpacker) Read(p []byte) (int, error) {
	n, err := u.Reader.Read(p)
	if u.left -= int64(n); u.left < 0 {
		return 0, errExpansion
	}
	if err != nil && err != io.EOF { //nolint:errorlint // a wrapped EOF is a file cut short
		err = damaged(err)
	}
	return n, err
}

func (u *unpacker) Close() error {
	var err error
	for _, c := range slices.Backward(u.closers) {
		err = errors.Join(err, c.Close())
	}
	return err
}
