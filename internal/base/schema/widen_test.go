package schema_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/base/schema"
)

func TestWidening(t *testing.T) {
	const never = schema.ByProtocol + 1
	for pair, least := range map[[2]string]schema.Widening{
		{"TINYINT", "BIGINT"}:                schema.SameFamily,
		{"FLOAT", "DOUBLE"}:                  schema.SameFamily,
		{"DECIMAL(4,1)", "DECIMAL(5,2)"}:     schema.SameFamily,
		{"INTEGER[]", "INTEGER[]"}:           schema.SameFamily,
		{"GEOMETRY(4326)", "GEOMETRY(4326)"}: schema.SameFamily,
		{"INTEGER", "DOUBLE"}:                schema.ToDouble,
		{"SMALLINT", "DECIMAL(7,2)"}:         schema.ByProtocol,
		{"DATE", "TIMESTAMP"}:                schema.ByProtocol,
		{"BIGINT", "INTEGER"}:                never,
		{"BIGINT", "DOUBLE"}:                 never,
		{"BIGINT", "DECIMAL(19,0)"}:          never,
		{"DOUBLE", "FLOAT"}:                  never,
		{"DECIMAL(4,1)", "DECIMAL(4,2)"}:     never,
		{"DATE", "TIMESTAMPTZ"}:              never,
		{"INTEGER[]", "BIGINT[]"}:            never,
		{"GEOMETRY(4326)", "BLOB"}:           never,
	} {
		from, err := schema.ParseField("c", pair[0])
		require.NoError(t, err)
		to, err := schema.ParseField("c", pair[1])
		require.NoError(t, err)
		for level := range never {
			assert.Equal(t, level >= least, from.Widens(to, level), "%v at level %d", pair, level)
		}
	}
}
