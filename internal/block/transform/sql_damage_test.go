package transform_test

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// stateFolder loses and damages the state of one output. Its methods say what they did, or "" if there was nothing to do it to.
type stateFolder struct {
	t      *testing.T
	random *rand.Rand
	path   string
	// copies holds the files of earlier moments, by their paths within the folder.
	copies []map[string][]byte
}

func (s *stateFolder) read() map[string][]byte {
	files := map[string][]byte{}
	folder := os.DirFS(s.path)
	err := fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[name], err = fs.ReadFile(folder, name)
		}
		return err
	})
	if !errors.Is(err, fs.ErrNotExist) {
		require.NoError(s.t, err)
	}
	return files
}

func (s *stateFolder) write(name string, content []byte) {
	path := filepath.Join(s.path, name)
	require.NoError(s.t, os.MkdirAll(filepath.Dir(path), 0o777))
	require.NoError(s.t, os.WriteFile(path, content, 0o666))
}

func (s *stateFolder) remember() { s.copies = append(s.copies, s.read()) }

func (s *stateFolder) remove() string {
	if len(s.read()) == 0 {
		return ""
	}
	require.NoError(s.t, os.RemoveAll(s.path))
	return "deleted the state"
}

// restore puts back an earlier copy. Put back whole, it is what a kill just after the output's commit leaves,
// and in part, what a later kill does.
func (s *stateFolder) restore() string {
	at, whole := s.random.IntN(len(s.copies)), s.random.IntN(2) == 0
	top := func(name string) string { return strings.Split(name, "/")[0] }
	entries := map[string]bool{}
	for _, files := range []map[string][]byte{s.read(), s.copies[at]} {
		for name := range files {
			entries[top(name)] = true
		}
	}
	restored := slices.DeleteFunc(slices.Sorted(maps.Keys(entries)), func(string) bool { return !whole && s.random.IntN(2) == 0 })
	if len(restored) == 0 {
		return ""
	}
	for _, entry := range restored {
		require.NoError(s.t, os.RemoveAll(filepath.Join(s.path, entry)))
	}
	for name, content := range s.copies[at] {
		if slices.Contains(restored, top(name)) {
			s.write(name, content)
		}
	}
	return fmt.Sprintf("put back %v of the state from before round %d", restored, at+1)
}

// damage removes, truncates or garbles a data file, a log file or the manifest.
func (s *stateFolder) damage() string {
	files, kind := s.read(), pick(s.random, []string{".parquet", "_delta_log/", "manifest.json"})
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(files)), func(name string) bool { return !strings.Contains(name, kind) || len(files[name]) == 0 })
	if len(names) == 0 {
		return ""
	}
	name := pick(s.random, names)
	content := files[name]
	// Offsets are fractions, so that a file's size has no effect on later draws.
	at := int(s.random.Float64() * float64(len(content)))
	switch s.random.IntN(3) {
	case 0:
		require.NoError(s.t, os.Remove(filepath.Join(s.path, name)))
		return "removed " + name
	case 1:
		s.write(name, content[:at])
		return fmt.Sprintf("truncated %s to %d of %d bytes", name, at, len(content))
	default:
		for i := at; i < min(at+16, len(content)); i++ {
			content[i] ^= 0xa5
		}
		s.write(name, content)
		return fmt.Sprintf("garbled %s at byte %d of %d", name, at, len(content))
	}
}
