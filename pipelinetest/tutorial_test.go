package pipelinetest_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/testkit/testenv"
)

// fenced matches a block of code, and the file name that may end the paragraph before it.
var fenced = regexp.MustCompile("(?s)(?:`([^`\n]+)`:\n\n)?```(\\w+)\n(.*?)```")

// TestTutorial does what the page says: it saves the files, runs the commands, and looks for the output shown.
func TestTutorial(t *testing.T) {
	testenv.Slow(t)
	page, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", "tutorial.md"))
	require.NoError(t, err)
	dir := t.TempDir()
	env := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "ATLAS_") })
	env = append(env, "GOPROXY=off", "GOWORK=off", "ATLAS_CACHE="+t.TempDir())
	var output []byte
	checked := 0
	for _, block := range fenced.FindAllStringSubmatch(string(page), -1) {
		switch name, language, text := block[1], block[2], block[3]; language {
		case "sh":
			for line := range strings.Lines(text) {
				if line == "go mod tidy\n" {
					requireCheckout(t, dir)
					continue
				}
				cmd := exec.CommandContext(t.Context(), "sh", "-c", line)
				cmd.Dir, cmd.Env = dir, env
				output, err = cmd.CombinedOutput()
				require.NoError(t, err, "%s%s", line, output)
				t.Logf("%s%s", line, output)
			}
		case "text":
			for line := range strings.Lines(text) {
				require.Contains(t, string(output), strings.TrimRight(line, "…\n"))
				checked++
			}
		default:
			require.NotEmpty(t, name, "the page does not say where to save:\n%s", text)
			require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o777))
			require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o666))
		}
	}
	require.Positive(t, checked)
}

// requireCheckout stands in for "go mod tidy" without a network: the module gets this checkout and its requirements.
func requireCheckout(t *testing.T, dir string) {
	t.Helper()
	read := func(path ...string) string {
		content, err := os.ReadFile(filepath.Join(path...))
		require.NoError(t, err)
		return string(content)
	}
	own, _, _ := strings.Cut(read(dir, "go.mod"), "\n")
	atlas, requirements, _ := strings.Cut(strings.TrimPrefix(read(testenv.Root(), "go.mod"), "module "), "\n")
	mod := fmt.Sprintf("%[1]s\n%[2]s\nrequire %[3]s v0.0.0\n\nreplace %[3]s => %[4]q\n", own, requirements, atlas, testenv.Root())
	require.NoError(t, os.WriteFile(filepath.Join(dir, "go.mod"), []byte(mod), 0o666))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "go.sum"), []byte(read(testenv.Root(), "go.sum")), 0o666))
}
