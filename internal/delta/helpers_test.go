package delta_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/store"
)

func open(tb testing.TB, uri string) *delta.Table {
	tb.Helper()
	s, err := store.Open(tb.Context(), uri)
	require.NoError(tb, err)
	return delta.Open(s)
}

func commitPath(dir string, version int64) string {
	return filepath.Join(dir, "_delta_log", fmt.Sprintf("%020d.json", version))
}

func writeFile(tb testing.TB, path, content string) {
	tb.Helper()
	require.NoError(tb, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(tb, os.WriteFile(path, []byte(content), 0o644))
}

func removeAll(tb testing.TB, dir, pattern string) {
	tb.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, pattern))
	require.NoError(tb, err)
	for _, path := range paths {
		require.NoError(tb, os.RemoveAll(path))
	}
}
