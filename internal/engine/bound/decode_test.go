package bound_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/engine/bound"
)

func TestNumbersThatAreNotFiniteBecomeStrings(t *testing.T) {
	plan, err := bound.Decode(`{"plans":[{"type":"a \"NaN\" \\","parameters":[{"value":NaN},{"value":-Infinity},{"value":Infinity},{"value":"Infinity"}]}]}`)
	require.NoError(t, err)
	assert.Equal(t, `a "NaN" \`, plan.Type)
	require.Len(t, plan.Parameters, 4)
	for i, want := range []string{`"NaN"`, `"-Infinity"`, `"Infinity"`, `"Infinity"`} {
		assert.Equal(t, json.RawMessage(want), plan.Parameters[i].Value)
	}
}

func TestTextWithoutOnePlanIsAnError(t *testing.T) {
	_, err := bound.Decode(`{"error":true,"error_message":"no such column"}`)
	require.EqualError(t, err, "no such column")
	_, err = bound.Decode(`{"plans":[{},{}]}`)
	require.ErrorContains(t, err, "found 2")
}
