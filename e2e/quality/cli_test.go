package quality

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/check"
	"github.com/atlas/atlas/cli"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run/operate"
	"github.com/atlas/atlas/internal/run/preview"
	"github.com/atlas/atlas/modules/aviation"
	"github.com/atlas/atlas/pipeline"
)

const asCommand = "ATLAS_TEST_AS_COMMAND"

// asPublisher makes the test binary the command of a pipeline that writes a table at the URI that it holds.
const asPublisher = "ATLAS_TEST_PUBLISHER"

func TestMain(m *testing.M) {
	if uri := os.Getenv(asPublisher); uri != "" {
		cli.Main(pipeline.Pipeline{Name: "test", Blocks: []pipeline.Block{
			blocks.Transform{SQL: "SELECT * FROM raw", Into: pipeline.Table{Name: "published", Key: []string{"id"}, URI: uri}},
		}})
	}
	if os.Getenv(asCommand) != "" {
		cli.Main(aviation.Pipeline, pipeline.Pipeline{Name: "strict", Blocks: []pipeline.Block{
			blocks.Sidecar{From: "gold.airfields", Checks: []check.Check{check.MinRows(1000)}},
		}})
	}
	m.Run()
}

func TestCommands(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	self, err := os.Executable()
	require.NoError(t, err)
	atlas := func(exit int, args ...string) string {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), self, args...)
		var stderr strings.Builder
		cmd.Dir, cmd.Env, cmd.Stderr = dir, []string{asCommand + "=1", "ATLAS_CACHE=" + filepath.Join(dir, "cache")}, &stderr
		stdout, _ := cmd.Output()
		require.Equal(t, exit, cmd.ProcessState.ExitCode(), "%s\n%s", stdout, stderr.String())
		return string(stdout)
	}
	require.Regexp(t, `(?m)^fail +source of bronze.runways +nothing matches`, atlas(1, "doctor", "--source", "."))
	var ran schedule.Summary
	require.NoError(t, json.Unmarshal([]byte(atlas(0, "run", "--json")), &ran))
	require.Contains(t, atlas(0, "doctor", "--json"), `"status": "succeeded"`)

	require.Contains(t, atlas(0, "sidecar", "aviation"), "its country is known")
	require.Contains(t, atlas(3, "sidecar", "strict", "--markdown", "-"), "❌ `row count is at least 1000`")
	atlas(2, "sidecar", "unknown")
	summary := filepath.Join(dir, "summary.md")
	require.NoError(t, os.WriteFile(summary, []byte("earlier\n"), 0o666))
	var found operate.SidecarRun
	require.NoError(t, json.Unmarshal([]byte(atlas(3, "sidecar", "--json", "--markdown", summary)), &found))
	require.Len(t, found.Sidecars, 5)
	text, err := os.ReadFile(summary)
	require.NoError(t, err)
	require.Regexp(t, "^earlier\n## Sidecars failed", string(text))

	require.NotContains(t, atlas(0, "export", "reports", "week", "--since", "7d"), "copied 0 ")
	require.Contains(t, atlas(0, "export", "reports", "instant", "--since", "1ns"), "copied 0 ")
	atlas(2, "export", "reports", "never", "--since", "-1h")

	var result preview.Result
	require.NoError(t, json.Unmarshal([]byte(atlas(0, "replay", ran.Runs[0].ID, "--keep", "kept", "--json")), &result))
	require.Equal(t, preview.Matches, result.Verdict)
	require.ElementsMatch(t, strings.Fields(atlas(0, "table", "read", "gold.airfields")), strings.Fields(atlas(0, "table", "read", "gold.airfields", "--lake", "kept")))
	require.Contains(t, atlas(1, "replay", ran.Runs[0].ID, "--source", "."), "verdict: gone")
}
