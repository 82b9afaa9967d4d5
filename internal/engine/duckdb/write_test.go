package duckdb_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/engine/duckdb"
)

func TestWideRowsAreWrittenInBoundedMemory(t *testing.T) {
	e, err := duckdb.Open(duckdb.Options{SpillDir: t.TempDir(), MemoryBytes: 256 << 20})
	require.NoError(t, err)
	defer e.Close()
	s, err := e.Session(t.Context())
	require.NoError(t, err)
	defer s.Close()
	columns := schema.Schema{{Name: "part", Type: schema.Of(schema.Long)}, {Name: "text", Type: schema.Of(schema.String)}}
	partitioned := engine.Layout{FileSize: 16 << 20, PartitionBy: []string{"part"}}
	for name, c := range map[string]struct {
		layout engine.Layout
		width  int
	}{
		"scratch": {engine.Layout{}, 5000}, "table": {engine.Layout{FileSize: 16 << 20}, 5000},
		"partitions": {partitioned, 5000}, "partitions of very wide rows": {partitioned, 25_000},
	} {
		count := 300_000_000 / c.width
		c.layout.Dir, c.layout.Columns = filepath.Join(t.TempDir(), "out"), columns
		query := fmt.Sprintf("SELECT id %% 2 AS part, repeat(md5(id::VARCHAR), %d) AS text FROM range(%d) AS r(id)", c.width/32, count)
		files, err := s.Write(t.Context(), query, c.layout)
		var rows int64
		for _, f := range files {
			rows += f.Rows
		}
		assert.NoError(t, err, name)
		assert.EqualValues(t, count, rows, name)
	}
}
