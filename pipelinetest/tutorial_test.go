package pipelinetest_test

import (
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/cli"
	"github.com/atlas/atlas/internal/testkit/testenv"
)

// asAtlas makes this test binary behave as atlas, which saves linking one.
const asAtlas = "ATLAS_TEST_AS_ATLAS"

func init() {
	if os.Getenv(asAtlas) != "" {
		cli.Main()
	}
}

// fenced matches a block of code, and the file name that may end the paragraph before it.
var fenced = regexp.MustCompile("(?s)(?:`([^`\n]+)`:\n\n)?```(\\w+)\n(.*?)```")

func TestTutorial(t *testing.T) {
	testenv.Slow(t)
	followPage(t, "tutorial.md", nil, nil)
}

func TestGuideToPostgres(t *testing.T) {
	testenv.Slow(t)
	server := testenv.OwnPostgres(t)
	admin, err := url.Parse(server.Database(t))
	require.NoError(t, err)
	password, _ := admin.User.Password()
	followPage(t, "postgres.md",
		[]string{"PGHOST=" + admin.Hostname(), "PGPORT=" + admin.Port(), "PGUSER=" + admin.User.Username(), "PGPASSWORD=" + password, "PGDATABASE=postgres"},
		map[string]func(){"sudo systemctl restart postgresql": func() { server.Restart(t, "") }})
}

// followPage does what a page says: it saves the files, runs the commands, and looks for the output shown.
// instead has what stands in for some commands.
func followPage(t *testing.T, file string, settings []string, instead map[string]func()) {
	page, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", file))
	require.NoError(t, err)
	self, err := os.Executable()
	require.NoError(t, err)
	dir := t.TempDir()
	env := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "ATLAS_") || strings.HasPrefix(v, "PG") })
	env = append(append(env, settings...), "SELF="+self, "GOPROXY=off", "GOWORK=off", "ATLAS_CACHE="+t.TempDir())
	var output []byte
	checked := 0
	for _, block := range fenced.FindAllStringSubmatch(string(page), -1) {
		switch name, language, text := block[1], block[2], block[3]; language {
		case "sh":
			for line := range strings.Lines(text) {
				// The project builds as init wrote it, and tidying would need a network.
				if line == "go mod tidy\n" {
					continue
				}
				if do := instead[strings.TrimSpace(line)]; do != nil {
					do()
					continue
				}
				if setting, ok := strings.CutPrefix(strings.TrimSpace(line), "export "); ok {
					env = append(env, setting)
					continue
				}
				if folder, ok := strings.CutPrefix(strings.TrimSpace(line), "cd "); ok {
					dir = filepath.Join(dir, folder)
					continue
				}
				if args, ok := strings.CutPrefix(line, "atlas "); ok {
					line = asAtlas + `=1 "$SELF" ` + args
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
