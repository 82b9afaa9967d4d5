package duckdb_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/engine/duckdb"
	"github.com/atlas/atlas/internal/engine/enginetest"
)

func TestConformance(t *testing.T) {
	t.Setenv("TZ", "Asia/Kathmandu")
	e, err := duckdb.Open(duckdb.Options{SpillDir: t.TempDir()})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, e.Close()) })
	enginetest.Run(t, e)
}
