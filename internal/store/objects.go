package store

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
)

// Read returns the current content of a small object.
func Read(ctx context.Context, s Store, name string) ([]byte, Info, error) {
	r, info, err := s.Get(ctx, name, Current)
	if err != nil {
		return nil, Info{}, err
	}
	defer r.Close()
	data, err := io.ReadAll(r)
	if err != nil {
		return nil, Info{}, fmt.Errorf("reading %s: %w", URIOf(s, name), err)
	}
	return data, info, nil
}

// Write stores data if the object is at the expected generation.
func Write(ctx context.Context, s Store, name string, data []byte, expect Generation) (Info, error) {
	return s.Put(ctx, name, bytes.NewReader(data), expect)
}

// Stats is the part of a store that describes one object. A wrapper passes it on through Stat.
// One that does not is still correct, but lists.
type Stats interface {
	// Stat does what the function Stat promises.
	Stat(ctx context.Context, name string) (Info, error)
}

// Stat describes the current generation of an object without reading it, or fails with ErrNotFound.
func Stat(ctx context.Context, s Store, name string) (Info, error) {
	if err := CheckName(name); err != nil {
		return Info{}, Describe(err, "reading", s, name)
	}
	if stats, ok := s.(Stats); ok {
		return stats.Stat(ctx, name)
	}
	infos, err := s.List(ctx, Range{Prefix: name, Shallow: true})
	if err != nil {
		return Info{}, err
	}
	if len(infos) == 0 || infos[0].Name != name {
		return Info{}, Describe(ErrNotFound, "reading", s, name)
	}
	return infos[0], nil
}

// Files is the part of a store that works on files of this machine without copying them.
// A wrapper passes it on through Upload and Locate. One that does not is still correct, but copies.
type Files interface {
	// Upload does what the function Upload promises.
	Upload(ctx context.Context, name, localPath string) error
	// Locate does what the function Locate promises.
	Locate(ctx context.Context, name string) (string, error)
}

// Upload creates an object from a finished file, and fails with ErrPrecondition if the object exists.
// The two may share their bytes, so the caller may read or remove the file afterwards, but not write to it.
func Upload(ctx context.Context, s Store, name, localPath string) error {
	if files, ok := s.(Files); ok {
		return files.Upload(ctx, name, localPath)
	}
	return PutFile(ctx, s, name, localPath)
}

// Locate returns the path of the object's own file, or "" if the store does not keep it on this machine.
// It fails with ErrNotFound if the file should be here and is not.
func Locate(ctx context.Context, s Store, name string) (string, error) {
	if files, ok := s.(Files); ok {
		return files.Locate(ctx, name)
	}
	return "", CheckName(name)
}

// PutFile is Upload by way of a copy.
func PutFile(ctx context.Context, s Store, name, localPath string) error {
	f, err := os.Open(localPath)
	if err != nil {
		return fmt.Errorf("writing %s: %w", URIOf(s, name), err)
	}
	defer f.Close()
	_, err = s.Put(ctx, name, f, Absent)
	return err
}
