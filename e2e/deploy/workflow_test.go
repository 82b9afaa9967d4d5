package deploy

import (
	"encoding/csv"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/protocol/launch"
)

// fakeDagger notes its arguments, and exports the outcome of a run that rejected its data.
const fakeDagger = `#!/bin/sh
printf '%s\n' "$@" >"$RUNNER_TEMP/args"
mkdir "$RUNNER_TEMP/atlas" && cd "$RUNNER_TEMP/atlas" || exit 9
echo 3 >exit-code; echo "::error::from data" >summary.txt; echo page >summary.md
`

// job runs the workflows' script as a runner would, in the checkout. It returns the runner's temporary folder.
func job(t *testing.T, env ...string) (launch.Exit, string) {
	t.Helper()
	dir := t.TempDir()
	cmd := exec.CommandContext(t.Context(), checkout(".github", "scripts", "call"))
	cmd.Dir = checkout()
	cmd.Env = slices.Concat(cmd.Environ(), []string{
		"RUNNER_TEMP=" + dir, "GITHUB_STEP_SUMMARY=" + dir + "/page", "GITHUB_SHA=" + strings.Repeat("a", 40),
		"GITHUB_SERVER_URL=https://github.example", "GITHUB_REPOSITORY=o/r", "GITHUB_RUN_ID=7",
		"CREDENTIALS_FILE=/credentials.json", "ATLAS_LAKE=gs://b/lake", "ATLAS_SOURCE=gs://b/source",
	}, env)
	exit, err := run(cmd)
	require.NoError(t, err)
	return exit, dir
}

func TestWorkflowScript(t *testing.T) {
	bin := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(bin, "dagger"), []byte(fakeDagger), 0o755))
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	call := func(t *testing.T, env ...string) []string {
		exit, dir := job(t, env...)
		require.Equal(t, 3, exit.Code, exit.Text())
		assert.Equal(t, "page\n", read(t, dir, "page"))
		assert.Regexp(t, `^::stop-commands::\w{32}\n::error::from data\n\n::\w{32}::\n$`, exit.Stdout)
		return strings.Split(read(t, dir, "args"), "\n")
	}
	list := func(t *testing.T, args []string, flag string) (items []string) {
		for _, arg := range args {
			if value, ok := strings.CutPrefix(arg, flag+"="); ok {
				record, err := csv.NewReader(strings.NewReader(value)).Read()
				require.NoError(t, err)
				items = append(items, record...)
			}
		}
		return items
	}

	// A tick box arrives as the text "false", which is not empty, and a schedule has no inputs at all.
	t.Run("only the text true means batch", func(t *testing.T) {
		for value, want := range map[string]bool{"true": true, "false": false, "": false} {
			args := call(t, "BATCH="+value, "PIPELINES=", "COMMAND=")
			assert.Equal(t, want, slices.Contains(args, "--batch"), value)
			assert.Subset(t, args, []string{"try-run", "--lake=gs://b/lake", "--source=gs://b/source"})
			assert.Empty(t, list(t, args, "--pipeline"))
		}
	})
	t.Run("inputs stay text", func(t *testing.T) {
		assert.Equal(t, []string{"a", "b", "*", "$(id)"}, list(t, call(t, "PIPELINES=a, b * $(id)"), "--pipeline"))
		args := call(t, `COMMAND=pause aviation --reason 'late, "again"; $(id)' *`)
		assert.Equal(t, []string{"pause", "aviation", "--reason", `late, "again"; $(id)`, "*"}, list(t, args, "--args"))
		assert.NotContains(t, args, "--source=gs://b/source")
	})
	t.Run("the engine is handed on", func(t *testing.T) {
		assert.Contains(t, strings.Join(call(t, "ATLAS_ENGINE=sc://h:1"), " "), "with-env --name=ATLAS_ENGINE --value=sc://h:1")
	})
	t.Run("a diff is of the checkout", func(t *testing.T) {
		assert.Contains(t, call(t, "ATLAS_IMAGE=released", "COMMAND=status"), "--image=released")
		args := call(t, "ATLAS_IMAGE=released", "COMMAND=diff --samples 0")
		assert.NotContains(t, args, "--image=released")
		assert.Contains(t, args, "--source=gs://b/source")
	})
	t.Run("secrets go by name", func(t *testing.T) {
		args := strings.Join(call(t, "SECRET_URL=s3cr3t", "SECRET_UNSET="), " ")
		assert.Contains(t, args, "with-secret --name=URL --value=env://SECRET_URL")
		assert.NotContains(t, args, "s3cr3t")
		assert.NotContains(t, args, "UNSET")
	})
	t.Run("refusals", func(t *testing.T) {
		for _, env := range []string{"ATLAS_LAKE=", "ATLAS_LAKE=./lake", "ATLAS_LAKE=cache://default", "COMMAND= ", "COMMAND=pause 'a"} {
			exit, dir := job(t, env)
			assert.Equal(t, 2, exit.Code, env)
			assert.NoFileExists(t, dir+"/args", env)
		}
	})
}

func TestWorkflowsPutNoExpressionIntoAScript(t *testing.T) {
	files, err := filepath.Glob(checkout(".github", "workflows", "*.yml"))
	require.NoError(t, err)
	script := regexp.MustCompile(`(?m)^ {6}[ -] run: .*(\n {10}.*)*`)
	var scripts []string
	for _, file := range files {
		for _, found := range script.FindAllString(read(t, file), -1) {
			scripts = append(scripts, found)
			assert.NotContains(t, found, "${{", file)
		}
	}
	assert.NotEmpty(t, scripts)
}

// In a concurrency group, a job that starts to wait cancels the one that was waiting, unless the group is a queue.
func TestScheduleCannotCancelAWaitingManualRun(t *testing.T) {
	assert.Regexp(t, `(?m)^    concurrency:\n(      .*\n)*      queue: max$`, read(t, checkout(".github", "workflows", "call.yml")))
	assert.Contains(t, read(t, checkout(".github", "workflows", "run.yml")), "github.event_name == 'schedule' && 'schedule' || github.run_id")
}

// A scheduled command that the binary does not know would first show in production.
func TestScheduledCommandsExist(t *testing.T) {
	t.Parallel()
	s := newHost(t).session(t, false)
	for _, name := range []string{"status", "vacuum", "sidecar"} {
		match := regexp.MustCompile(`(?m)^ +command: (.+)$`).FindStringSubmatch(read(t, checkout(".github", "workflows", name+".yml")))
		require.NotNil(t, match, name)
		_, flags := help(t, s, strings.Fields(match[1])...)
		for word := range strings.FieldsSeq(match[1]) {
			if flag, ok := strings.CutPrefix(word, "--"); ok {
				assert.Contains(t, flags, flag)
			}
		}
	}
}
