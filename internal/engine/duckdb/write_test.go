package duckdb_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/engine/duckdb"
)

func TestWideRowsAreWrittenInBoundedMemory(t *testing.T) {
	columns := schema.Schema{{Name: "part", Type: schema.Of(schema.Long)}, {Name: "text", Type: schema.Of(schema.String)}}
	table, partitioned := engine.Layout{FileSize: 16 << 20}, engine.Layout{FileSize: 16 << 20, PartitionBy: []string{"part"}}
	for name, c := range map[string]struct {
		layout        engine.Layout
		width, memory int64
	}{
		"scratch":                      {engine.Layout{}, 5000, 256 << 20},
		"table":                        {table, 5000, 256 << 20},
		"partitions":                   {partitioned, 5000, 256 << 20},
		"partitions of very wide rows": {partitioned, 100_000, 1e9},
	} {
		t.Run(name, func(t *testing.T) {
			e, err := duckdb.Open(duckdb.Options{SpillDir: t.TempDir(), MemoryBytes: c.memory})
			require.NoError(t, err)
			defer e.Close()
			s, err := e.Session(t.Context())
			require.NoError(t, err)
			defer s.Close()
			count := c.memory * 11 / 10 / c.width
			c.layout.Dir, c.layout.Columns = filepath.Join(t.TempDir(), "out"), columns
			query := fmt.Sprintf("SELECT id %% 2 AS part, repeat(md5(id::VARCHAR), %d) AS text FROM range(%d) AS r(id)", c.width/32, count)
			files, err := s.Write(t.Context(), query, c.layout)
			require.NoError(t, err)
			for _, f := range files {
				count -= f.Rows
			}
			require.Zero(t, count)
		})
	}
}
