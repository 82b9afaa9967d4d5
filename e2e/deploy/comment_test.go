package deploy

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

// fakeGH lists the comments in $COMMENTS, and notes any other call with the comment that it would send.
const fakeGH = `#!/bin/sh
case "$*" in *--paginate*) printf "$COMMENTS" ;; *) echo "$*" >call; cp comment.md sent ;; esac
`

func TestPullRequestWorkflow(t *testing.T) {
	var workflow struct {
		On   string
		Jobs map[string]struct {
			If, Secrets string
			Permissions map[string]string
			With        map[string]string
			Steps       []struct{ Uses, Run string }
		}
	}
	require.NoError(t, yaml.Unmarshal([]byte(read(t, checkout(".github", "workflows", "diff.yml"))), &workflow))
	diff, comment := workflow.Jobs["diff"], workflow.Jobs["comment"]
	assert.Equal(t, "pull_request", workflow.On)
	assert.Contains(t, diff.If, "&& github.event.pull_request.head.repo.full_name == github.repository")
	assert.Empty(t, diff.Secrets)
	assert.Equal(t, "${{ vars.ATLAS_DIFF_ENVIRONMENT }}", diff.With["environment"])
	assert.NotContains(t, diff.Permissions, "pull-requests")
	assert.Equal(t, map[string]string{"pull-requests": "write"}, comment.Permissions)
	require.Len(t, comment.Steps, 2)
	assert.Contains(t, comment.Steps[0].Uses, "download-artifact")

	for comments, want := range map[string]string{"": "POST repos/o/r/issues/7/comments ", `12\n13\n`: "PATCH repos/o/r/issues/comments/12 "} {
		dir, page := t.TempDir(), "the diff could not be made"
		require.NoError(t, os.WriteFile(filepath.Join(dir, "gh"), []byte(fakeGH), 0o755))
		if comments != "" {
			page = "$(touch run) `touch run`"
			require.NoError(t, os.MkdirAll(filepath.Join(dir, "outcome", "files"), 0o777))
			require.NoError(t, os.WriteFile(filepath.Join(dir, "outcome", "files", "summary.md"), []byte(page), 0o666))
		}
		must(t, dir, []string{"PATH=" + dir + ":" + os.Getenv("PATH"), "COMMENTS=" + comments, "GITHUB_REPOSITORY=o/r", "NUMBER=7"}, "bash", "-e", "-c", comment.Steps[1].Run)
		assert.Contains(t, read(t, dir, "call"), want)
		assert.True(t, strings.HasPrefix(read(t, dir, "sent"), "<!-- atlas diff -->\n"))
		assert.Contains(t, read(t, dir, "sent"), page)
		assert.NoFileExists(t, filepath.Join(dir, "run"))
	}
}
