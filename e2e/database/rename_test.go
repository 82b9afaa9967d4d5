package database

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/block/step"
)

// The slot moves past a quiet table's own position, so only what the pipeline remembers keeps it from a new snapshot.
func TestARenamedTableKeepsItsPlaceInTheLog(t *testing.T) {
	f := follow(t, two, logOf("u", "id"), logOf("t", "id"))
	f.Lake.Run()
	f.exec("UPDATE t SET v = 'x'")
	f.Lake.Run()

	renamed := logOf("u", "id")
	renamed.Into.Name, renamed.Into.Formerly = "bronze.u", []string{"u"}
	f.Use(renamed, logOf("t", "id"))
	f.exec("UPDATE t SET v = 'y'")
	require.Equal(t, step.Unchanged, f.Lake.Run().Block("bronze.u").Strategy)
	f.after("UPDATE u SET v = 'at last'", changes)
}
