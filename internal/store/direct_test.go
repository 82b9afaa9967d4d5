package store_test

import (
	"io"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/internal/store/storetest"
)

func TestAnObjectIsReadFromItsEnd(t *testing.T) {
	eachStore(t, func(t *testing.T, s store.Store) {
		for name, text := range map[string]string{"short": "abc", "long": "abc" + strings.Repeat("0123456789", 20_000)} {
			storetest.Write(t, s, name, text, store.Absent)
			ending, err := store.OpenEnding(t.Context(), s, name)
			require.NoError(t, err)
			for _, offset := range []int64{ending.Size - 2, 1} {
				read, err := io.ReadAll(io.NewSectionReader(ending, offset, ending.Size))
				require.NoError(t, err)
				assert.Equal(t, text[offset:], string(read))
			}
			path, err := store.Download(t.Context(), s, name, filepath.Join(t.TempDir(), "copy"))
			require.NoError(t, err)
			assert.Equal(t, text, storetest.ReadFile(t, path))
		}
		_, err := store.OpenEnding(t.Context(), s, "missing")
		assert.ErrorIs(t, err, store.ErrNotFound)
	})
}

func TestExistAndRemoveFolder(t *testing.T) {
	eachStore(t, func(t *testing.T, s store.Store) {
		var many []string
		for i := range 70 {
			many = append(many, storetest.Write(t, s, "a/b/"+strconv.Itoa(i), "x", store.Absent).Name)
		}
		storetest.Write(t, s, "ab", "x", store.Absent)
		for _, present := range [][]string{many[:2], many} {
			require.NoError(t, store.Exist(t.Context(), s, present))
			assert.ErrorIs(t, store.Exist(t.Context(), s, append([]string{"a/b/70"}, present...)), store.ErrNotFound)
		}
		require.NoError(t, store.RemoveFolder(t.Context(), s, "a"))
		assert.Equal(t, []string{"ab"}, storetest.Names(t, s, store.Range{}))
	})
}
