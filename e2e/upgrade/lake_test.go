package upgrade

import (
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/testkit/harness"
)

var writeLake = flag.String("write-lake", "", "write a fixture lake into this new folder")

// root stands in a fixture for the folder that held its lake and its source.
const root = "/fixture"

func TestLakeWithEveryKindOfBlockGoesOn(t *testing.T) {
	emulatePubSub(t)
	if *writeLake != "" {
		l := harness.New(t, everyBlock(&loads{}))
		for n := 1; n <= 2; n++ {
			deliver(l, n)
			l.Run()
		}
		moveLake(t, l.URI, *writeLake, filepath.Dir(l.URI), root)
		return
	}
	lakes, err := filepath.Glob("testdata/lake-*")
	require.NoError(t, err)
	require.NotEmpty(t, lakes)
	for _, dir := range lakes {
		var receiver loads
		l := harness.New(t, everyBlock(&receiver))
		moveLake(t, dir, l.URI, root, filepath.Dir(l.URI))
		before := l.Files("tables/")

		deliver(l, 2)
		for _, block := range l.Run().Runs[0].Blocks {
			require.Equal(t, "unchanged", block.Strategy, "%s: %s", block.Block, block.Reason)
		}
		require.Equal(t, before, l.Files("tables/"))

		deliver(l, 3)
		for _, block := range l.Run().Runs[0].Blocks {
			require.NotContains(t, []string{"unchanged", "reconcile", "overwrite", "replace"}, block.Strategy, "%s: %s", block.Block, block.Reason)
		}
		require.Equal(t, []bool{false}, receiver.replaced)

		// Last good rows, stamps and histories depend on the past, so the twin gets the same one.
		twin := harness.New(t, everyBlock(&loads{}))
		for n := 1; n <= 3; n++ {
			deliver(twin, n)
			twin.Run()
		}
		for _, table := range []string{"bronze.items_quarantine", "silver.items", "silver.items_quarantine", "gold.totals", "gold.regions", "gold.ids", "gold.events"} {
			require.Equal(t, twin.Rows(table), l.Rows(table), table)
		}
		const states = "id, size, _from_version, _to_version"
		require.Equal(t, twin.Rows("gold.sizes", states), l.Rows("gold.sizes", states))
	}
}

// moveLake copies a lake, and replaces a folder's name in the documents beside its tables.
func moveLake(t *testing.T, from, to, oldFolder, newFolder string) {
	require.NoError(t, os.CopyFS(to, os.DirFS(from)))
	require.NoError(t, filepath.WalkDir(to, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".json" && filepath.Ext(path) != ".html" || strings.Contains(path, "_delta_log") {
			return err
		}
		text, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		return os.WriteFile(path, []byte(strings.ReplaceAll(string(text), oldFolder, newFolder)), 0o666)
	}))
}
