package deploy

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/pipeline"
)

func TestReferenceStaysAtItsVersion(t *testing.T) {
	t.Parallel()
	h := newHost(t)
	l, s := h.lake(t), h.session(t, true)
	only := schedule.Options{Select: []string{"bronze.runways"}}
	l.Must(only)
	table, err := s.Table(t.Context(), pipeline.Ref{Name: "bronze.runways", Version: -1})
	require.NoError(t, err)
	assert.Equal(t, "cache://default/tables/bronze/runways", table.URI)
	assert.Len(t, l.Rows("bronze.runways"), int(table.Rows))

	l.Deliver("runways.csv", longerRunway(t))
	l.Must(only)
	files, name, err := s.Export(t.Context(), table.Ref, "csv")
	require.NoError(t, err)
	assert.Contains(t, read(t, files, name), "XA01,9800")
	inputs, err := json.Marshal([]pipeline.Ref{table.Ref})
	require.NoError(t, err)
	_, err = s.Block(t.Context(), "validate", "", "silver.runways", string(inputs), schedule.Options{})
	require.NoError(t, err)
	assert.Contains(t, l.Rows("silver.runways", "airport_ident", "length_ft"), "XA01|9800")

	require.NoError(t, os.RemoveAll(l.URI))
	l.Must(only)
	_, _, err = s.Export(t.Context(), table.Ref, "csv")
	require.ErrorContains(t, err, "has been replaced")
}
