package harness

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/base/location"
)

// Traces names the files and folders of the lake and of the cache that hold a text: in their name, in their bytes or,
// if they are Parquet, in a value.
func (l *Lake) Traces(text string) (found []string) {
	l.tb.Helper()
	look := func(name string, data []byte) {
		if strings.Contains(name, text) || bytes.Contains(data, []byte(text)) || l.decodes(data, text) {
			found = append(found, name)
		}
	}
	roots := []string{l.Env["ATLAS_CACHE"]}
	if location.IsLocal(l.URI) {
		roots = append(roots, l.URI)
	} else {
		for name, content := range l.Files("") {
			look(name, []byte(content))
		}
	}
	for _, root := range roots {
		err := fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
			var data []byte
			if err == nil && !entry.IsDir() {
				data, err = os.ReadFile(filepath.Join(root, name))
			}
			look(name, data)
			return err
		})
		if !errors.Is(err, fs.ErrNotExist) {
			require.NoError(l.tb, err)
		}
	}
	return found
}

func (l *Lake) decodes(data []byte, text string) bool {
	magic := []byte("PAR1")
	if !bytes.HasPrefix(data, magic) || !bytes.HasSuffix(data, magic) {
		return false
	}
	file, err := parquet.OpenFile(bytes.NewReader(data), int64(len(data)))
	require.NoError(l.tb, err)
	reader, rows := parquet.NewReader(file), make([]parquet.Row, 64)
	for {
		n, err := reader.ReadRows(rows)
		for _, row := range rows[:n] {
			for _, value := range row {
				if strings.Contains(value.String(), text) {
					return true
				}
			}
		}
		if errors.Is(err, io.EOF) {
			return false
		}
		require.NoError(l.tb, err)
	}
}
