package files

import (
	"context"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/source"
)

// folder is a place on this machine.
type folder struct {
	selection
	root     string
	previous []source.Object
}

func (f *folder) path(name string) string { return filepath.Join(f.root, filepath.FromSlash(name)) }

func (f *folder) list(ctx context.Context) ([]source.Object, error) {
	if info, err := os.Stat(f.root); err != nil || !info.IsDir() {
		return nil, fault.Usage.Errorf("--source %s is not a folder that can be read", f.root)
	}
	entries, err := f.walk(f.pattern.folder())
	if err != nil {
		return nil, err
	}
	objects, err := f.pick(entries)
	if err != nil {
		return nil, err
	}
	previous := byName(f.previous)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i := range objects {
		group.Go(func() error { return f.identify(ctx, &objects[i], previous[objects[i].Name]) })
	}
	return objects, group.Wait()
}

// walk lists the files that may be wanted. As in a shell, ** follows no link to a folder, which
// would find files twice.
func (f *folder) walk(dir string) ([]source.Object, error) {
	entries, err := os.ReadDir(f.path(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var found []source.Object
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		wanted, enter := entry.Name() == f.marker || f.pattern.matches(name), f.pattern.enters(name)
		wanted = wanted || f.sidecars.has(name)
		if !wanted && (!enter || entry.Type().IsRegular()) {
			continue
		}
		info, err := os.Stat(f.path(name))
		switch {
		case err != nil && (wanted || !errors.Is(err, fs.ErrNotExist)):
			return nil, err
		case err != nil:
		case info.Mode().IsRegular() && wanted:
			found = append(found, source.Object{Name: name, Modified: info.ModTime().UTC()})
		case info.IsDir() && enter && (entry.IsDir() || !slices.Contains(f.pattern, "**")):
			inside, err := f.walk(name)
			if err != nil {
				return nil, err
			}
			found = append(found, inside...)
		}
	}
	return found, nil
}

// stamp is what the file system says of a file. Every write moves its change time, which, unlike
// the modification time, no tool can put back.
type stamp struct {
	inode                   uint64
	size, modified, changed int64
}

func stampOf(file *os.File) (stamp, error) {
	var st unix.Stat_t
	if err := unix.Fstat(int(file.Fd()), &st); err != nil {
		return stamp{}, &fs.PathError{Op: "stat", Path: file.Name(), Err: err}
	}
	return stamp{inode: st.Ino, size: st.Size, modified: st.Mtim.Nano(), changed: st.Ctim.Nano()}, nil
}

func (s stamp) String() string {
	return fmt.Sprintf("%x-%x-%x-%x", s.inode, s.size, s.modified, s.changed)
}

// sameContent compares all but the change time, which a new owner or link moves too.
func (s stamp) sameContent(o stamp) bool {
	return s.inode == o.inode && s.size == o.size && s.modified == o.modified
}

// settled reports whether another write now would give the file another stamp.
func (s stamp) settled() bool {
	tick := 50 * time.Millisecond
	if s.changed%int64(10*time.Millisecond) == 0 { // a file system with coarse times
		tick = 2 * time.Second
	}
	return time.Since(time.Unix(0, s.changed)) > tick
}

// identify fills in the object's size, checksum and, unless it was only just written, its generation.
func (f *folder) identify(ctx context.Context, o *source.Object, previous source.Object) error {
	file, err := os.Open(f.path(o.Name))
	if err != nil {
		return err
	}
	defer file.Close()
	before, err := stampOf(file)
	if err != nil {
		return err
	}
	if o.Size = before.size; before.settled() {
		o.Generation = before.String()
	}
	if o.Generation != "" && o.Generation == previous.Generation {
		o.Checksum = previous.Checksum
		return nil
	}
	if o.Checksum, err = checksumOf(ctx, file); err != nil {
		return err
	}
	after, err := stampOf(file)
	if err == nil && !after.sameContent(before) {
		return changed(o.Name)
	}
	return err
}

func checksumOf(ctx context.Context, r io.Reader) (string, error) {
	sum, buffer := NewChecksum(), make([]byte, 256<<10)
	for ctx.Err() == nil {
		n, err := r.Read(buffer)
		if sum.Write(buffer[:n]); errors.Is(err, io.EOF) {
			return Checksum(sum), nil
		} else if err != nil {
			return "", err
		}
	}
	return "", ctx.Err()
}

// openListed opens the object's file, and reports whether its stamp proves it to be as listed.
func (f *folder) openListed(o source.Object) (file *os.File, s stamp, proven bool, err error) {
	file, err = os.Open(f.path(o.Name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, s, false, changed(o.Name)
	} else if err != nil {
		return nil, s, false, accessError{err}
	}
	if s, err = stampOf(file); err == nil && s.size != o.Size {
		err = changed(o.Name)
	}
	if err != nil {
		file.Close()
		return nil, s, false, accessError{err}
	}
	return file, s, s.String() == o.Generation, nil
}

func (f *folder) open(_ context.Context, o source.Object) (io.ReadCloser, error) {
	file, _, _, err := f.openListed(o)
	if err != nil {
		return nil, err
	}
	return &verified{ReadCloser: file, object: o, sum: NewChecksum()}, nil
}

// verified fails at the end of an object that does not have the listed checksum.
type verified struct {
	io.ReadCloser
	object source.Object
	sum    hash.Hash32
}

func (v *verified) Read(p []byte) (int, error) {
	n, err := v.ReadCloser.Read(p)
	v.sum.Write(p[:n])
	switch {
	case err == nil:
		return n, nil
	case !errors.Is(err, io.EOF):
		return n, accessError{err}
	case Checksum(v.sum) != v.object.Checksum:
		return 0, changed(v.object.Name)
	}
	return n, io.EOF
}

// pin makes a symbolic link to the file, or failing that a copy. A hard link would move the file's
// change time, and the next run would have to read it again.
func (f *folder) pin(ctx context.Context, o source.Object, to string) error {
	file, before, proven, err := f.openListed(o)
	if err != nil {
		return err
	}
	defer file.Close()
	if target, err := filepath.Abs(file.Name()); err != nil || os.Symlink(target, to) != nil {
		return save(to, &verified{ReadCloser: file, object: o, sum: NewChecksum()})
	}
	link, err := os.Open(to)
	if err != nil {
		return accessError{err}
	}
	defer link.Close()
	if after, err := stampOf(link); err == nil && proven && after.sameContent(before) {
		return nil
	}
	sum, err := checksumOf(ctx, link)
	if err != nil {
		return accessError{err}
	}
	if sum != o.Checksum {
		return changed(o.Name)
	}
	return nil
}
