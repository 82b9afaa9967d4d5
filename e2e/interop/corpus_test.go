package interop_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/testkit/testenv"
)

type versions struct{ Start, End int64 }

// TestCorpus reads the Delta Lake project's own test tables with `atlas table read` and `atlas table changes`.
func TestCorpus(t *testing.T) {
	corpus, err := filepath.Abs(testenv.Shared(t, "delta-corpus"))
	require.NoError(t, err)
	data, err := os.ReadFile(filepath.Join(corpus, "manifest.json"))
	require.NoError(t, err)
	var manifest struct {
		Tables []struct {
			Name, Refuse  string
			Columns       []string
			ChangeRange   *versions  `json:"change_range"`
			RefuseChanges []versions `json:"refuse_changes"`
		}
	}
	require.NoError(t, json.Unmarshal(data, &manifest))
	refusals := map[string]string{
		"catalog-owned-preview":                          "reader feature catalogManaged",
		"deltalog-invalid-protocol-version":              "minReaderVersion 99",
		"deltalog-state-reconstruction-without-metadata": "no metaData action",
		"simple_table_features":                          "reader feature blahabl",
		"versions-not-contiguous":                        "00000000000000000001.json is missing",
	}
	var feeds, badRanges int
	for _, want := range manifest.Tables {
		if badRanges += len(want.RefuseChanges); want.ChangeRange != nil {
			feeds++
		}
		t.Run(want.Name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			require.NoError(t, exec.Command("tar", "-xzf", filepath.Join(corpus, "tables", want.Name+".tar.gz"), "-C", dir).Run())
			table, out := filepath.Join(dir, want.Name), filepath.Join(dir, "out.parquet")
			expected := func(kind string) string {
				return parquetFile(filepath.Join(corpus, "expected", want.Name+"."+kind+".parquet"))
			}
			changes := func(r versions) (string, error) {
				return tryAtlas(t, "table", "changes", table, "--from", fmt.Sprint(r.Start), "--to", fmt.Sprint(r.End), "--out", out)
			}
			for _, r := range want.RefuseChanges {
				_, err := changes(r)
				require.ErrorContains(t, err, "the change feed is unavailable", "%+v", r)
				require.NoFileExists(t, out)
			}
			_, err := tryAtlas(t, "table", "read", table, "--out", out)
			if want.Refuse != "" {
				require.Contains(t, refusals, want.Name)
				require.ErrorContains(t, err, refusals[want.Name])
				require.NoFileExists(t, out)
				return
			}
			require.NoError(t, err)
			j := newJudge(t)
			j.same(expected("snapshot"), parquetFile(out), "the snapshot")
			assert.Equal(t, want.Columns, j.columns(parquetFile(out)).Names())
			if want.ChangeRange != nil {
				_, err := changes(*want.ChangeRange)
				require.NoError(t, err)
				j.same(expected("changes"), "SELECT * EXCLUDE (_commit_timestamp) FROM ("+parquetFile(out)+")", "the changes")
			}
		})
	}
	assert.Equal(t, []int{52, 15, 5}, []int{len(manifest.Tables), feeds, badRanges})
}
