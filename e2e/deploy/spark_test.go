package deploy

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/protocol/launch"
	"github.com/atlas/atlas/internal/protocol/schedule"
)

func TestSparksTokenReachesOnlyTheStepsThatMayUseIt(t *testing.T) {
	h := newScripted()
	s, err := launch.New(launch.Config{Host: h, Secrets: []string{schedule.TokenVariable}})
	require.NoError(t, err)
	require.NoError(t, s.Run(t.Context(), nil, schedule.Options{Parallel: 1, Engines: []string{"duckdb", "files=sc://spark:443"}}).Err())
	for _, c := range []launch.Command{{Line: launch.Line{"sidecar"}, Spark: true}, {Line: launch.Line{"status"}}} {
		_, err := s.Command(t.Context(), c)
		require.NoError(t, err)
	}
	var holders []string
	for title, p := range h.processes {
		if slices.Contains(p.Secrets, schedule.TokenVariable) {
			holders = append(holders, title)
		}
	}
	assert.ElementsMatch(t, []string{"begin p", "ingest files", "atlas sidecar"}, holders)
	assert.Contains(t, h.processes["ingest files"].Stdin, `"files=sc://spark:443"`)
}
