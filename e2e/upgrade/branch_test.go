package upgrade

import (
	"flag"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/testkit/harness"
)

var writeBranch = flag.String("write-branch", "", "write a fixture lake and a branch of it into this new folder")

// modelled has a parameter of each kind and a macro. A release wrote testdata from it, so it may not change.
func modelled(least int) blocks.Models {
	return blocks.Models{
		Files: fstest.MapFS{
			"models/macros/less.sql": {Data: []byte("/*---\narguments: [a, b]\n---*/\n$a - $b\n")},
			"models/big.sql":         {Data: []byte("/*---\nkey: id\n---*/\nSELECT id, $less(v, 1 + $half) AS v FROM facts WHERE v >= $least AND $text IN $texts AND g NOT IN $none\n")},
			"models/all_facts.sql":   {Data: []byte("SELECT count(*) AS n FROM facts")},
		},
		Params: []blocks.Parameter{
			blocks.Param("least", least), blocks.Param("half", 0.5), blocks.Param("text", "a"), blocks.Param("texts", []string{"a", "b"}), blocks.Param("none", []int{-1}),
		},
	}
}

func TestBranchGoesOn(t *testing.T) {
	if *writeBranch != "" {
		base := harness.Of(t, modelled(0))
		putFacts(base, 1)
		base.Run()
		branch := base.Twin()
		branch.URI = base.URI + "-branch"
		branch.Use(modelled(120))
		branch.Must(schedule.Options{Base: base.URI})
		for _, l := range []*harness.Lake{base, branch} {
			moveLake(t, l.URI, filepath.Join(*writeBranch, filepath.Base(l.URI)), filepath.Dir(l.URI), root)
		}
		return
	}
	fixtures, err := filepath.Glob("testdata/branch-*")
	require.NoError(t, err)
	require.NotEmpty(t, fixtures)
	for _, dir := range fixtures {
		l := harness.Of(t, modelled(120))
		moveLake(t, dir, l.URI, root, l.URI)
		l.URI = filepath.Join(l.URI, "lake-branch")
		for _, block := range l.Run().Runs[0].Blocks {
			require.Equal(t, "unchanged", block.Strategy, "%s: %s", block.Block, block.Reason)
		}
		require.Equal(t, []string{"101|301.5", "120|118.5", "51|151.5"}, l.Rows("big"))
		require.Equal(t, []string{"121"}, l.Rows("all_facts"))
		pinned(t, "model big", storedFingerprint(t, l, "big"))
	}
}
