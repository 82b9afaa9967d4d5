package storetest

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/internal/store/backend"
)

// Open opens the store at a URI.
func Open(t *testing.T, uri string) store.Store {
	t.Helper()
	s, err := backend.Open(t.Context(), uri)
	require.NoError(t, err)
	return s
}

// NewLocal returns an empty store in a temporary folder.
func NewLocal(t *testing.T) store.Store { return Open(t, filepath.Join(t.TempDir(), "lake")) }

// NewGCS returns an empty store in the emulator.
func NewGCS(t *testing.T) store.Store { return Open(t, GCS(t)) }

// Write stores an object.
func Write(t *testing.T, s store.Store, name, content string, expect store.Generation) store.Info {
	t.Helper()
	info, err := store.Write(t.Context(), s, name, []byte(content), expect)
	require.NoError(t, err)
	return info
}

// Read returns the content of an object.
func Read(t *testing.T, s store.Store, name string) string {
	t.Helper()
	data, _, err := store.Read(t.Context(), s, name)
	require.NoError(t, err)
	return string(data)
}

// Names lists the names in a range.
func Names(t *testing.T, s store.Store, r store.Range) []string {
	t.Helper()
	infos, err := s.List(t.Context(), r)
	require.NoError(t, err)
	var found []string
	for _, info := range infos {
		found = append(found, info.Name)
	}
	return found
}

// TempFile returns the path of a new file.
func TempFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "scratch")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// ReadFile returns the content of a file.
func ReadFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}
