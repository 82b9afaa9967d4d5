package delta_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/schema"
)

func TestCommitsSurviveCheckpoints(t *testing.T) {
	dir := t.TempDir()
	table := open(t, dir)
	var s *delta.Snapshot
	for i := range 12 {
		c := delta.Change{VersionTxn: "v", Add: []delta.File{{Path: delta.NewDataPath(nil, nil), Size: 1}}, Define: &delta.Definition{
			Schema: schema.Schema{{Name: "id", Type: schema.Of(schema.Long)}, {Name: "p", Type: schema.Of(schema.String)}}, PartitionColumns: []string{"p"},
		}}
		if i > 3 {
			c.Remove = s.Files[:1]
		}
		var err error
		s, err = table.Commit(t.Context(), s, c)
		require.NoError(t, err)
	}
	removeAll(t, dir, "_delta_log/*0?.json")
	got, err := open(t, dir).Latest(t.Context())
	require.NoError(t, err)
	require.Equal(t, s.Files, got.Files)
	require.Equal(t, map[string]int64{"v": 11}, got.Txns)
}
