// Package local is the store in a folder of this machine.
package local

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/store"
)

// local keeps each object as a file below root.
type local struct {
	root  string
	swept sync.Once
}

// Open returns the store at a path. It reads nothing and creates nothing.
func Open(path string) (store.Store, error) {
	if path == "" {
		return nil, fault.Usage.Errorf("the location is empty: give a folder or gs://bucket/prefix")
	}
	root, err := filepath.Abs(path)
	if err != nil {
		return nil, fmt.Errorf("resolving %s: %w", path, err)
	}
	return &local{root: root}, nil
}

func (l *local) URI() string { return l.root }

func (*local) IsFolder() {}

func (l *local) path(name string) string { return filepath.Join(l.root, filepath.FromSlash(name)) }

// fileInfo derives the generation from the file's identity, time and size.
// Inode numbers are reused, which is why a write makes sure that the time moves on.
func fileInfo(name string, stat fs.FileInfo) store.Info {
	var inode uint64
	if sys, ok := stat.Sys().(*syscall.Stat_t); ok {
		inode = sys.Ino
	}
	return store.Info{
		Name: name, Size: stat.Size(), Modified: stat.ModTime().UTC(),
		Generation: store.Generation(fmt.Sprintf("%x-%x-%x", stat.ModTime().UnixNano(), inode, stat.Size())),
	}
}

func missing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// stat fails with ErrNotFound for anything but a file, or a link to one.
func (l *local) stat(ctx context.Context, name string) (store.Info, error) {
	if err := errors.Join(ctx.Err(), store.CheckName(name)); err != nil {
		return store.Info{}, err
	}
	stat, err := os.Stat(l.path(name))
	switch {
	case missing(err), err == nil && !stat.Mode().IsRegular():
		return store.Info{}, store.ErrNotFound
	case err != nil:
		return store.Info{}, err
	}
	return fileInfo(name, stat), nil
}

func (l *local) Stat(ctx context.Context, name string) (store.Info, error) {
	info, err := l.stat(ctx, name)
	return info, store.Describe(err, "reading", l, name)
}

func (l *local) Locate(ctx context.Context, name string) (string, error) {
	if _, err := l.stat(ctx, name); err != nil {
		return "", store.Describe(err, "reading", l, name)
	}
	return l.path(name), nil
}

func (l *local) Get(ctx context.Context, name string, at store.Generation) (_ io.ReadCloser, _ store.Info, err error) {
	defer func() { err = store.Describe(err, "reading", l, name) }()
	// Opening a named pipe would block, so look first.
	if _, err := l.stat(ctx, name); err != nil {
		return nil, store.Info{}, err
	}
	f, err := os.Open(l.path(name))
	if missing(err) {
		return nil, store.Info{}, store.ErrNotFound
	} else if err != nil {
		return nil, store.Info{}, err
	}
	stat, err := f.Stat()
	if err != nil {
		f.Close()
		return nil, store.Info{}, err
	}
	info := fileInfo(name, stat)
	if at != store.Current && at != info.Generation {
		f.Close()
		return nil, store.Info{}, fmt.Errorf("generation %s has been replaced: %w", at, store.ErrNotFound)
	}
	info.Modified = time.Time{} // Code that works on a folder must work on a bucket.
	return f, info, nil
}

func (l *local) List(ctx context.Context, r store.Range) ([]store.Info, error) {
	if err := store.CheckPrefix(r.Prefix); err != nil {
		return nil, store.Describe(err, "listing", l, "")
	}
	if stat, err := os.Stat(l.root); err == nil && !stat.IsDir() {
		return nil, fmt.Errorf("listing %s: it is a file, where a folder is needed", l.root)
	}
	folder, _ := path.Split(r.Prefix)
	infos, err := l.walk(ctx, r, folder, nil, nil)
	if err != nil {
		return nil, store.Describe(err, "listing", l, r.Prefix)
	}
	sortByName(infos)
	return infos, nil
}

func sortByName(infos []store.Info) {
	slices.SortFunc(infos, func(a, b store.Info) int { return strings.Compare(a.Name, b.Name) })
}

// walk appends the files in range below folder, which is empty or ends in a slash.
// It follows symbolic links, except back to one of the folders above.
func (l *local) walk(ctx context.Context, r store.Range, folder string, above []fs.FileInfo, found []store.Info) ([]store.Info, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	self, names, err := readFolder(l.path(folder))
	if missing(err) {
		return found, nil
	} else if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(above, func(a fs.FileInfo) bool { return os.SameFile(a, self) }) {
		return found, nil
	}
	for _, base := range names {
		name := folder + base
		// Everything inside a folder sorts below its name followed by "0", the character after the slash.
		if !strings.HasPrefix(name, r.Prefix) || name+"0" <= r.From || strings.HasPrefix(base, store.StagedPrefix) {
			continue
		}
		stat, err := os.Stat(l.path(name))
		switch {
		case missing(err), errors.Is(err, syscall.ELOOP): // Deleted meanwhile, or a link to nothing.
		case err != nil:
			return nil, err
		case stat.IsDir() && !r.Shallow:
			if found, err = l.walk(ctx, r, name+"/", append(above, self), found); err != nil {
				return nil, err
			}
		case r.Folders:
			if stat.IsDir() {
				found = append(found, store.Info{Name: name + "/"})
			}
		case stat.Mode().IsRegular() && name >= r.From:
			found = append(found, fileInfo(name, stat))
		}
	}
	return found, nil
}

func readFolder(path string) (fs.FileInfo, []string, error) {
	dir, err := openFolder(path)
	if err != nil {
		return nil, nil, err
	}
	defer dir.Close()
	stat, err := dir.Stat()
	if err != nil {
		return nil, nil, err
	}
	names, err := dir.Readdirnames(0)
	return stat, names, err
}
