package deploy

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/testkit/testenv"
)

const modulePath = "github.com/atlas/atlas"

func runsTheSample(t *testing.T, binary string) {
	t.Helper()
	dir := t.TempDir()
	env := []string{"ATLAS_CACHE=" + dir + "/cache", "ATLAS_REPLICA_URL="}
	assert.Contains(t, must(t, dir, env, binary, "run"), "aviation succeeded")
	assert.Contains(t, must(t, dir, env, binary, "table", "read", "gold.airfields"), "XA01")
}

func TestPackageRunsTheSampleOutsideTheCheckout(t *testing.T) {
	testenv.Slow(t)
	dir := t.TempDir()
	// With the compilers' flags as the tests have them, little is compiled again.
	flags := strings.Split(must(t, dir, nil, "go", "env", "GOFLAGS", "CGO_CFLAGS"), "\n")
	cached := []string{"GOFLAGS=-gcflags=all= " + flags[0], "CGO_CFLAGS=" + flags[1]}
	archive := strings.TrimSpace(must(t, dir, cached, checkout(".ci", "package"), "v0.0.1", "dist"))
	assert.Equal(t, fmt.Sprintf("%x  %s\n", sha256.Sum256([]byte(read(t, archive))), filepath.Base(archive)), read(t, archive+".sha256"))
	must(t, dir, nil, "tar", "-xzf", archive, "--strip-components", "1")
	assert.FileExists(t, dir+"/LICENSE")
	assert.DirExists(t, dir+"/licenses/github.com/duckdb/duckdb-go/v2")
	runsTheSample(t, dir+"/atlas")
}

// go install sees only what git has, leaves nested modules out, and refuses a go.mod with a replace.
func TestGoInstallFromGitRunsTheSample(t *testing.T) {
	testenv.Slow(t)
	dir := t.TempDir()
	repository := dir + "/atlas.git"
	git := func(args ...string) string {
		env := []string{"GIT_DIR=" + repository, "GIT_WORK_TREE=" + checkout(), "GIT_INDEX_FILE=" + dir + "/index"}
		settings := []string{"-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"}
		return strings.TrimSpace(must(t, checkout(), env, "git", append(settings, args...)...))
	}
	must(t, dir, nil, "git", "init", "--quiet", "--bare", repository)
	git("add", "--all")
	git("commit", "--quiet", "--no-verify", "--message", "The checkout as it is")
	commit := git("rev-parse", "HEAD")

	// The usual module cache holds the dependencies, and its paths are part of the build cache's keys.
	must(t, checkout(), nil, "go", "mod", "download")
	cache := strings.TrimSpace(must(t, dir, nil, "go", "env", "GOMODCACHE"))
	t.Cleanup(func() { forget(t, cache, commit) })
	must(t, dir, []string{
		"GOBIN=" + dir, "GOPRIVATE=" + modulePath, "GOPROXY=file://" + cache + "/cache/download", "GOSUMDB=off", "GIT_ALLOW_PROTOCOL=file",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://" + repository + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + modulePath,
	}, "go", "install", modulePath+"/cmd/atlas@"+commit)
	runsTheSample(t, dir+"/atlas")
}

// forget takes the made-up commit out of the module cache.
func forget(t *testing.T, cache, commit string) {
	t.Helper()
	clone := fmt.Sprintf("/cache/vcs/%x*", sha256.Sum256([]byte("git3:https://"+modulePath)))
	for _, pattern := range []string{"/" + modulePath + "@*" + commit[:12], "/cache/download/" + modulePath + "/@v/*" + commit[:12] + "*", clone} {
		paths, err := filepath.Glob(cache + pattern)
		require.NoError(t, err)
		for _, path := range paths {
			require.NoError(t, filepath.WalkDir(path, func(path string, _ fs.DirEntry, _ error) error { return os.Chmod(path, 0o755) }))
			require.NoError(t, os.RemoveAll(path))
		}
	}
}
