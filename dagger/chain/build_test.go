package chain_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheBuildersOwnSettingsWin(t *testing.T) {
	script, err := filepath.Abs("go.sh")
	require.NoError(t, err)
	project := t.TempDir()
	run := func(env []string, args ...string) string {
		cmd := exec.Command("sh", append([]string{script}, args...)...)
		cmd.Dir, cmd.Env = project, append(append(os.Environ(), "GOENV=off", "GOFLAGS=", "CGO_CFLAGS="), env...)
		output, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", output)
		return string(output)
	}
	tags := []string{"list", "-f", "{{context.BuildTags}}", "unsafe"}
	assert.Equal(t, "[disable_grpc_modules]\n", run(nil, tags...))
	assert.Equal(t, "[mine]\n", run([]string{"GOFLAGS=-tags=mine"}, tags...))
	assert.Equal(t, "-O2\n", run(nil, "env", "CGO_CFLAGS"))
	assert.Equal(t, "-O3\n", run([]string{"CGO_CFLAGS=-O3"}, "env", "CGO_CFLAGS"))

	assert.Contains(t, run(nil, "env", "GOFLAGS"), "arrow/compute")
	require.NoError(t, os.WriteFile(filepath.Join(project, "a.go"), []byte(`import "github.com/apache/arrow/go/v17/arrow/`+`compute"`), 0o666))
	assert.NotContains(t, run(nil, "env", "GOFLAGS"), "arrow/compute")
}
