package position_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/block/position"
)

// Tables hold these ids, so they never change.
func TestStoredOwnersAndClaimsAreRead(t *testing.T) {
	txns := map[string]int64{"atlas/1/shop/lake/gs://new/lake": 1, "atlas/1/shop/lake/gs://old": 0, "atlas/1/shop/slice/a/b": 1}
	owner, claim := position.Owner{Pipeline: "shop", Lake: "gs://new/lake"}, position.Claim{Pipeline: "shop", Value: "a/b"}
	require.Equal(t, []position.Owner{owner}, position.Owners(txns))
	require.Equal(t, []position.Claim{claim}, position.Claims(txns))
	require.EqualValues(t, 1, txns[owner.Txn()])
	require.EqualValues(t, 1, txns[claim.Txn()])
}
