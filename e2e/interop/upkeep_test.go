package interop_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/pipeline"
)

func TestUpkeepFromTheCommandLine(t *testing.T) {
	t.Parallel()
	l, decl := harness.New(t), pipeline.Table{Name: "gold.things"}
	l.Put(decl, "SELECT 1 AS id")
	l.Put(decl, "FROM this UNION ALL SELECT 2")
	l.Write("pipelines/slow/bookmarks/gold.things", "0")
	table := func(args ...string) string { return atlas(t, append([]string{"--lake", l.URI, "table"}, args...)...) }

	assert.Equal(t, "rewrote 2 files of gold.things as 1, in version 2\n", table("optimize", decl.Name))
	assert.JSONEq(t, `{"version": 2, "files_removed": 0, "files_added": 0}`, table("optimize", decl.Name, "--json"))
	assert.Equal(t, "restored version 0 of gold.things as version 3\n", table("restore", decl.Name, "--version", "0"))
	assert.Equal(t, "id\n1\n", table("read", decl.Name))

	path := filepath.Join(l.URI, "tables", "gold", "things")
	assert.Contains(t, table("vacuum", path, "--retention", "0"), "kept 2 files and 0 log files for the pipeline slow, which has read up to version 0")
	assert.Contains(t, table("vacuum", path, "--retention", "1d", "--force"), "deleted 0 files")
	assert.Equal(t, 2, strings.Count(table("vacuum", path, "--retention", "0", "--force", "--dry-run"), ".parquet\n"))
	assert.Contains(t, table("vacuum", path, "--retention", "0", "--force"), "deleted 2 files")

	for args, message := range map[string]string{
		"restore --version 2":    "has been vacuumed",
		"restore --version 4":    "exit status 2",
		"restore":                "exit status 2",
		"vacuum --retention 7":   "exit status 2",
		"vacuum --retention -1h": "exit status 2",
	} {
		_, err := tryAtlas(t, append(strings.Fields("table "+args), path)...)
		require.ErrorContains(t, err, message, args)
	}
}
