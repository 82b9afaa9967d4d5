package store

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/parallel"
)

// This file serves objects that other machines read and write directly, under their URIs.

// listAbove is the number of objects from which one listing is cheaper than a request for each.
const listAbove = 64

// Exist fails with ErrNotFound unless all the objects are there. It reads none of them.
func Exist(ctx context.Context, s Store, names []string) error {
	if len(names) <= listAbove {
		return parallel.Each(ctx, parallel.Requests, names, func(ctx context.Context, name string) error {
			_, err := Stat(ctx, s, name)
			return err
		})
	}
	infos, err := s.List(ctx, Range{From: slices.Min(names)})
	if err != nil {
		return err
	}
	found := map[string]bool{}
	for _, info := range infos {
		found[info.Name] = true
	}
	if at := slices.IndexFunc(names, func(name string) bool { return !found[name] }); at >= 0 {
		return Describe(ErrNotFound, "reading", s, names[at])
	}
	return nil
}

// RemoveFolder deletes a folder and all in it.
func RemoveFolder(ctx context.Context, s Store, folder string) error {
	if err := CheckName(folder); err != nil {
		return err
	}
	infos, err := s.List(ctx, Range{Prefix: folder + "/"})
	if err != nil {
		return err
	}
	if isFolder(s) {
		return Describe(os.RemoveAll(filepath.Join(s.URI(), folder)), "deleting", s, folder)
	}
	return parallel.Each(ctx, parallel.Requests, infos, func(ctx context.Context, o Info) error { return s.Delete(ctx, o.Name, Current) })
}

// Folder marks a store that is just what its path holds. A wrapper is none, since it may keep writes from that folder.
type Folder interface{ IsFolder() }

func isFolder(s Store) bool {
	if part, ok := s.(sub); ok {
		return isFolder(part.base)
	}
	_, ok := s.(Folder)
	return ok
}

// Download returns the path of an object's own file if that is on this machine, and otherwise copies it to localPath.
func Download(ctx context.Context, s Store, name, localPath string) (string, error) {
	if own, err := Locate(ctx, s, name); own != "" || err != nil {
		return own, err
	}
	return localPath, Copy(ctx, s, name, localPath)
}

// Copy writes an object to a file, making its folder. The file gets the object's time, which may be that of a commit.
func Copy(ctx context.Context, s Store, name, localPath string) error {
	info, err := Stat(ctx, s, name)
	if err != nil {
		return err
	}
	r, _, err := s.Get(ctx, name, Current)
	if err != nil {
		return err
	}
	defer r.Close()
	if err := os.MkdirAll(filepath.Dir(localPath), 0o777); err != nil {
		return err
	}
	f, err := os.Create(localPath)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, r)
	return Describe(errors.Join(err, f.Close(), os.Chtimes(localPath, info.Modified, info.Modified)), "downloading", s, name)
}

// RemoveEmpty removes the empty folders above a deleted object, up to and including top, which ends in a slash.
// It is for folders that nobody will write to again. A bucket has none.
func RemoveEmpty(s Store, top, name string) {
	if !isFolder(s) || CheckName(name) != nil {
		return
	}
	for folder := path.Dir(name); strings.HasPrefix(folder+"/", top); folder = path.Dir(folder) {
		if os.Remove(filepath.Join(s.URI(), folder)) != nil {
			return
		}
	}
}

// Transfer gives another store an immutable object under the same name, unless it has one. Two folders of one disk share its bytes.
func Transfer(ctx context.Context, from, to Store, name, scratch string) error {
	spare := filepath.Join(scratch, "transfer-"+rand.Text())
	defer os.Remove(spare)
	path, err := Download(ctx, from, name, spare)
	if err == nil {
		err = Upload(ctx, to, name, path)
	}
	if errors.Is(err, ErrPrecondition) {
		return nil
	}
	return err
}
