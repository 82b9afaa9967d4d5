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
for last; do :; done
case " $* " in
*" build export "*) echo "$*" >"${last#--path=}"; exit ;;
*" save-cache "*) mkdir "${last#--path=}" && echo private rows >"${last#--path=}/part"; exit ;;
*" restore-cache "*) cp "${last#--from=}/part" "$RUNNER_TEMP/restored"; exit ;;
esac
printf '%s\n' "$@" >"$RUNNER_TEMP/args"
env >"$RUNNER_TEMP/env"
mkdir "$RUNNER_TEMP/atlas" && cd "$RUNNER_TEMP/atlas" || exit 9
echo 3 >exit-code; echo "::error::from data" >summary.txt; echo page >summary.md
printf outcome
`

// job runs the workflows' script as a runner would, in the checkout. It returns the runner's temporary folder.
func job(t *testing.T, env ...string) (launch.Exit, string) {
	t.Helper()
	dir := t.TempDir()
	return jobStep(t, dir, env), dir
}

func jobStep(t *testing.T, dir string, env []string, args ...string) launch.Exit {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), checkout(".github", "scripts", "call"), args...)
	cmd.Dir = checkout()
	cmd.Env = slices.Concat(cmd.Environ(), []string{
		"RUNNER_TEMP=" + dir, "GNUPGHOME=" + dir, "GITHUB_STEP_SUMMARY=" + dir + "/page", "GITHUB_SHA=" + strings.Repeat("a", 40),
		"GITHUB_SERVER_URL=https://github.example", "GITHUB_REPOSITORY=o/r", "GITHUB_RUN_ID=7",
		"CREDENTIALS_FILE=/credentials.json", "ATLAS_LAKE=gs://b/lake", "ATLAS_SOURCE=gs://b/source",
	}, env)
	exit, err := run(cmd)
	require.NoError(t, err)
	return exit
}

// unsealed is a data cache in gpg's format that was made without any key.
func unsealed(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	return must(t, dir, []string{"GNUPGHOME=" + dir}, "sh", "-c", "echo forged >part; tar -c part | gpg --batch --store")
}

func TestWorkflowScript(t *testing.T) {
	bin := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(bin, "dagger"), []byte(fakeDagger), 0o755))
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	call := func(t *testing.T, env ...string) []string {
		exit, dir := job(t, env...)
		require.Equal(t, 3, exit.Code, exit.Text())
		assert.Equal(t, "page\n", read(t, dir, "page"))
		assert.Regexp(t, `^::stop-commands::\w{32}\noutcome\n::error::from data\n\n::\w{32}::\n$`, exit.Stdout)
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
	})
	t.Run("the engine is handed on", func(t *testing.T) {
		assert.Contains(t, strings.Join(call(t, "ATLAS_ENGINE=sc://h:1"), " "), "with-env --name=ATLAS_ENGINE --value=sc://h:1")
	})
	t.Run("a binary is built once", func(t *testing.T) {
		dir := t.TempDir()
		require.NoError(t, jobStep(t, dir, []string{"ATLAS_MAIN=./cmd/team"}, "--build").Err())
		assert.Contains(t, read(t, dir, "atlas-binary"), "--main=./cmd/team build")
		assert.Equal(t, 3, jobStep(t, dir, nil).Code)
		assert.Contains(t, read(t, dir, "args"), "--binary="+dir+"/atlas-binary\n--revision="+strings.Repeat("a", 40))
		assert.Contains(t, call(t, "ATLAS_IMAGE=released"), "--image=released")
	})
	t.Run("only the named secrets go on", func(t *testing.T) {
		exit, dir := job(t, "ATLAS_SECRETS=Token, KEY", `ALL_SECRETS={"TOKEN": "a \"$(id)", "KEY": "x\ny\n", "OTHER": "not-for-atlas"}`)
		require.Equal(t, 3, exit.Code, exit.Text())
		assert.Contains(t, read(t, dir, "args"), "--name=Token\n--value=env://SECRET_Token\n")
		assert.Contains(t, read(t, dir, "env"), "SECRET_Token=a \"$(id)\n")
		assert.Contains(t, read(t, dir, "env"), "SECRET_KEY=x\ny\n\n")
		assert.NotContains(t, read(t, dir, "env"), "not-for-atlas")
	})
	t.Run("a private CA and Cloud SQL", func(t *testing.T) {
		args := strings.Join(call(t, "ATLAS_CA_CERTIFICATES=pem", "ATLAS_CLOUD_SQL=p:r:i private-ip"), " ")
		assert.Regexp(t, `--ca-certificates=\S+/ca.pem .*with-cloud-sql --instance=p:r:i --private-ip try-run`, args)
	})
	t.Run("the data cache is sealed", func(t *testing.T) {
		_, dir := job(t, "CACHE_KEY=key")
		sealed := read(t, dir, "atlas-data.gpg")
		assert.NotContains(t, sealed, "private rows")
		assert.NotContains(t, read(t, dir, "env"), "CACHE_KEY")
		for _, c := range []struct {
			key, content string
			restored     bool
		}{{"key", sealed, true}, {"other", sealed, false}, {"key", sealed[:99] + "changed" + sealed[106:], false}, {"key", unsealed(t), false}} {
			dir := t.TempDir()
			require.NoError(t, os.WriteFile(dir+"/atlas-data.gpg", []byte(c.content), 0o600))
			exit := jobStep(t, dir, []string{"CACHE_KEY=" + c.key})
			assert.Equal(t, 3, exit.Code)
			assert.Equal(t, !c.restored, strings.Contains(exit.Stdout, "::warning::The data cache could not be restored"))
			_, err := os.Stat(dir + "/restored")
			assert.Equal(t, c.restored, err == nil)
		}
	})
	t.Run("secrets go by name", func(t *testing.T) {
		args := strings.Join(call(t, "SECRET_URL=s3cr3t", "SECRET_UNSET="), " ")
		assert.Contains(t, args, "with-secret --name=URL --value=env://SECRET_URL")
		assert.NotContains(t, args, "s3cr3t")
		assert.NotContains(t, args, "UNSET")
	})
	t.Run("refusals", func(t *testing.T) {
		for _, env := range []string{"ATLAS_LAKE=", "ATLAS_LAKE=./lake", "ATLAS_LAKE=cache://default", "COMMAND= ", "COMMAND=pause 'a", "ATLAS_SECRETS=MISSING", "ATLAS_SECRETS=$(id)", "ATLAS_CLOUD_SQL=p:r:i --other"} {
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
