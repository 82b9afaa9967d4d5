package local

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/atlas/atlas/internal/base/location"
	"github.com/atlas/atlas/internal/store"
)

// abandonedAfter is how long a staged file lies untouched before it counts as left by a crash.
const abandonedAfter = time.Hour

// Put stages the content in the root, so that a crash leaves nothing in the object's own folder.
func (l *local) Put(ctx context.Context, name string, content io.ReadSeeker, expect store.Generation) (_ store.Info, err error) {
	defer func() { err = store.Describe(err, "writing", l, name) }()
	if err := errors.Join(ctx.Err(), store.CheckPut(name, expect)); err != nil {
		return store.Info{}, err
	}
	folder := filepath.Dir(l.path(name))
	if expect == store.Absent {
		err = makeFolder(folder)
	} else {
		_, err = l.expect(ctx, name, expect)
	}
	if err != nil {
		return store.Info{}, err
	}
	l.swept.Do(func() { sweepStaged(l.root) })
	info, err := l.putVia(ctx, l.root, name, content, expect)
	if errors.Is(err, syscall.EXDEV) || errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) {
		// The folder is on another disk than the root, or the root is not ours to write.
		sweepStaged(folder)
		return l.putVia(ctx, folder, name, content, expect)
	}
	return info, err
}

func (l *local) putVia(ctx context.Context, staging, name string, content io.ReadSeeker, expect store.Generation) (store.Info, error) {
	if _, err := content.Seek(0, io.SeekStart); err != nil {
		return store.Info{}, err
	}
	staged := filepath.Join(staging, store.StagedPrefix+rand.Text())
	defer os.Remove(staged)
	var previous store.Info
	if expect != store.Absent {
		var err error
		if previous, err = l.expect(ctx, name, expect); err != nil {
			return store.Info{}, err
		}
	}
	stat, err := WriteNew(ctx, staged, content, previous.Modified)
	if err != nil {
		return store.Info{}, err
	}
	if expect == store.Absent {
		err = l.create(staged, name)
	} else {
		err = l.change(ctx, name, expect, func(path string) error { return os.Rename(staged, path) })
	}
	if err != nil {
		return store.Info{}, err
	}
	return fileInfo(name, stat), nil
}

// WriteNew writes a durable file whose time is later than after, however coarse the file system's clock.
func WriteNew(ctx context.Context, path string, content io.Reader, after time.Time) (fs.FileInfo, error) {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if _, err := io.Copy(f, interruptible{ctx, content}); err != nil {
		return nil, err
	}
	var stat fs.FileInfo
	for _, stamp := range []time.Time{time.Now(), after.Add(time.Microsecond), after.Add(2 * time.Second)} {
		if err := os.Chtimes(path, stamp, stamp); err != nil {
			return nil, err
		}
		if stat, err = f.Stat(); err != nil {
			return nil, err
		}
		if stat.ModTime().After(after) {
			break
		}
	}
	return stat, errors.Join(f.Sync(), f.Close())
}

type interruptible struct {
	ctx context.Context
	r   io.Reader
}

func (i interruptible) Read(p []byte) (int, error) {
	if err := i.ctx.Err(); err != nil {
		return 0, err
	}
	return i.r.Read(p)
}

// create gives a durable file the object's name. A link never replaces anything, so one writer wins without a lock.
func (l *local) create(file, name string) error {
	path := l.path(name)
	if err := os.Link(file, path); errors.Is(err, fs.ErrExist) {
		if stat, err := os.Stat(path); err == nil && stat.IsDir() {
			return errors.New("a folder has that name")
		} else if _, linkErr := os.Readlink(path); err != nil && linkErr == nil {
			return errors.New("a broken symbolic link has that name")
		}
		return fmt.Errorf("it already exists: %w", store.ErrPrecondition)
	} else if err != nil {
		return err
	}
	return syncPath(filepath.Dir(path))
}

// expect returns the object if it is at the generation. Current matches any, but not a missing object.
func (l *local) expect(ctx context.Context, name string, expect store.Generation) (store.Info, error) {
	info, err := l.stat(ctx, name)
	if errors.Is(err, store.ErrNotFound) || err == nil && expect != store.Current && info.Generation != expect {
		return store.Info{}, store.ErrPrecondition
	}
	return info, err
}

// change compares and then replaces or removes, under a lock on the folder that dies with its process.
func (l *local) change(ctx context.Context, name string, expect store.Generation, apply func(path string) error) error {
	path := l.path(name)
	folder, err := lockFolder(ctx, filepath.Dir(path))
	if missing(err) {
		return store.ErrPrecondition
	} else if err != nil {
		return err
	}
	defer folder.Close()
	if _, err := l.expect(ctx, name, expect); err != nil {
		return err
	}
	if err := apply(path); err != nil {
		return err
	}
	return folder.Sync()
}

func (l *local) Delete(ctx context.Context, name string, expect store.Generation) error {
	_, err := l.stat(ctx, name)
	switch {
	case errors.Is(err, store.ErrNotFound) && (expect == store.Current || expect == store.Absent):
		return nil
	case errors.Is(err, store.ErrNotFound):
		err = store.ErrPrecondition
	case err == nil:
		if err = l.change(ctx, name, expect, os.Remove); expect == store.Current && errors.Is(err, store.ErrPrecondition) {
			return nil
		}
	}
	return store.Describe(err, "deleting", l, name)
}

func (l *local) Upload(ctx context.Context, name, localPath string) error {
	if err := errors.Join(ctx.Err(), store.CheckName(name)); err != nil {
		return store.Describe(err, "writing", l, name)
	}
	if stat, err := os.Lstat(localPath); err != nil || !stat.Mode().IsRegular() {
		return store.PutFile(ctx, l, name, localPath)
	}
	if err := errors.Join(makeFolder(filepath.Dir(l.path(name))), syncPath(localPath)); err != nil {
		return store.Describe(err, "writing", l, name)
	}
	err := l.create(localPath, name)
	if _, unlinkable := errors.AsType[*os.LinkError](err); unlinkable {
		return store.PutFile(ctx, l, name, localPath)
	}
	return store.Describe(err, "writing", l, name)
}

// sweepStaged removes what crashed writers left. It is housekeeping, and fails no write.
func sweepStaged(folder string) {
	_, names, _ := readFolder(folder)
	for _, name := range names {
		if path := filepath.Join(folder, name); strings.HasPrefix(name, store.StagedPrefix) && untouchedFor(path, abandonedAfter) {
			_ = os.Remove(path)
		}
	}
}

func untouchedFor(path string, age time.Duration) bool {
	stat, err := os.Lstat(path)
	return err == nil && time.Since(stat.ModTime()) > age
}

// Settle makes an object that another process wrote as durable as Put would have.
func Settle(s store.Store, name string) error {
	if !location.IsLocal(s.URI()) {
		return nil
	}
	for at := name; ; at = path.Dir(at) {
		if err := syncPath(filepath.Join(s.URI(), at)); err != nil || at == "." {
			return store.Describe(err, "writing", s, name)
		}
	}
}
