package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestUpdateOfALongValueShowsWhereItDiffers(t *testing.T) {
	start := strings.Repeat("é", 500)
	require.Regexp(t, "^…é+1 -> …é+2$", showUpdate(new(start+"1"), new(start+"2")))
	require.Equal(t, "NULL -> a", showUpdate(nil, new("a")))
}
