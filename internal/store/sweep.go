package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// A folder of this machine can hold what no listing shows. A bucket cannot.

// RemoveStaged removes what killed writers left in a store's root before some time.
func RemoveStaged(s Store, before time.Time) error {
	if !isFolder(s) {
		return nil
	}
	entries, err := os.ReadDir(s.URI())
	for _, entry := range entries {
		if stat, gone := entry.Info(); gone == nil && strings.HasPrefix(entry.Name(), StagedPrefix) && stat.ModTime().Before(before) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(s.URI(), entry.Name())))
		}
	}
	return err
}

// RemoveEmptyFolders removes all the empty folders of a store that nobody is writing.
func RemoveEmptyFolders(s Store) error {
	if !isFolder(s) {
		return nil
	}
	var folders []string
	err := fs.WalkDir(os.DirFS(s.URI()), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && name != "." {
			folders = append(folders, name)
		}
		return err
	})
	for _, name := range slices.Backward(folders) {
		// One that is not empty exists, as the error has it.
		if failure := os.Remove(filepath.Join(s.URI(), name)); !errors.Is(failure, fs.ErrExist) {
			err = errors.Join(err, failure)
		}
	}
	return err
}
