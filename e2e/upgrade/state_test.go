package upgrade

import (
	"flag"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/pipeline"
)

var writeState = flag.String("write-state", "", "write a fixture lake with operators' state into this new folder")

// remembering has each kind of state, and a position with a time. A release wrote testdata from it, so it may not change.
var remembering = map[string]string{
	"totals": "SELECT g, sum(v) AS total, avg(v / 4) AS mean, max(v) AS most, count(DISTINCT v % 3) AS kinds FROM facts GROUP BY g",
	"latest": "SELECT v FROM facts QUALIFY row_number() OVER (PARTITION BY g ORDER BY id DESC) = 1",
	"best":   "SELECT id, v FROM facts ORDER BY v DESC, id LIMIT 3",
	"due":    "SELECT id FROM facts WHERE day <= current_date",
}

func putFacts(l *harness.Lake, n int) {
	l.Put(keyed("facts"), fmt.Sprintf(`SELECT range AS id, range %% 40 AS g, range * CASE WHEN range %% 50 = %[1]d THEN 3 ELSE 1 END AS v,
		CASE WHEN range %% 50 = %[1]d THEN DATE '2999-01-01' ELSE DATE '2020-01-01' END AS day FROM range(120 + %[1]d)`, n))
}

func TestLakeWithStateGoesOn(t *testing.T) {
	var all []pipeline.Block
	for name, query := range remembering {
		all = append(all, blocks.Transform{SQL: query, Into: pipeline.Table{Name: name}})
	}
	if *writeState != "" {
		l := harness.Of(t, all...)
		for n := 1; n <= 3; n++ {
			putFacts(l, n)
			l.Run()
		}
		moveLake(t, l.URI, *writeState, filepath.Dir(l.URI), root)
		return
	}
	lakes, err := filepath.Glob("testdata/state-*")
	require.NoError(t, err)
	require.NotEmpty(t, lakes)
	for _, dir := range lakes {
		l := harness.Of(t, all...)
		moveLake(t, dir, l.URI, root, filepath.Dir(l.URI))
		putFacts(l, 4)
		for _, block := range l.Run().Runs[0].Blocks {
			require.NotContains(t, []string{"unchanged", "reconcile"}, block.Strategy, "%s: %s", block.Block, block.Reason)
		}
		twin := l.Twin()
		putFacts(twin, 4)
		twin.Batch()
		for name := range remembering {
			require.Equal(t, twin.Rows(name), l.Rows(name), name)
		}
	}
}
