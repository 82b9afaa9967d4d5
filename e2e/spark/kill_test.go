package spark_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/internal/engine/spark/sparktest"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/internal/testkit/testenv"
	"github.com/atlas/atlas/pipeline"
)

// writing returns a file below the folder that a task of the process is writing, or "".
func writing(pid int, folder string) string {
	descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	for _, descriptor := range descriptors {
		if path, _ := os.Readlink(descriptor); strings.HasPrefix(path, folder) && strings.Contains(path, "/_temporary/") {
			return path
		}
	}
	return ""
}

// killWriter kills the first executor that is caught with a half-written file below the folder, and returns that file.
func killWriter(server *sparktest.Server, folder string, done <-chan struct{}) (string, error) {
	for {
		executors, err := server.Executors()
		if err != nil {
			return "", err
		}
		for range 100 {
			select {
			case <-done:
				return "", nil
			case <-time.After(5 * time.Millisecond):
			}
			for _, pid := range executors {
				if writing(pid, folder) == "" {
					continue
				}
				if err := syscall.Kill(pid, syscall.SIGSTOP); err != nil {
					return "", err
				}
				if path := writing(pid, folder); path != "" {
					return path, syscall.Kill(pid, syscall.SIGKILL)
				}
				if err := syscall.Kill(pid, syscall.SIGCONT); err != nil {
					return "", err
				}
			}
		}
	}
}

func TestKillingAnExecutorLosesAndDoublesNothing(t *testing.T) {
	if _, err := os.Stat("/proc/self/fd"); err != nil {
		testenv.Missing(t, "there is no /proc to tell which executor is writing")
	}
	server := sparktest.Own(t)
	// Without a key, nothing but the comparison would notice a doubled row.
	duck := harness.Of(t, blocks.Transform{SQL: "SELECT id, md5(text) AS digest FROM src", Into: pipeline.Table{Name: "out"}})
	spark := duck.Twin()
	// The first run writes data files, and the later ones also change files and intermediate results.
	targets := []string{"tables/out/atlas-"}
	if full {
		targets = append(targets, "tables/out/_change_data/", "scratch/", "tables/out/atlas-")
	}
	for i, target := range targets {
		for _, l := range []*harness.Lake{duck, spark} {
			l.Put(keyed("src"), fmt.Sprintf("SELECT range AS id, concat(range, if(range %% 10 = 0, %d, 0)) AS text FROM range(%[1]d, 100000)", i))
		}
		done, killed := make(chan struct{}), make(chan string)
		go func() {
			path, err := killWriter(server, filepath.Join(spark.URI, target), done)
			assert.NoError(t, err)
			killed <- path
		}()
		got, err := spark.Try(on(server.Address))
		close(done)
		require.NotEmpty(t, <-killed, "no executor was caught writing to %s", target)
		require.NoError(t, err)

		want := duck.Run().Block("out")
		assert.Equal(t, want.Strategy, got.Block("out").Strategy)
		assert.Equal(t, want.Counts, got.Block("out").Counts)
		sameTables(t, duck, spark, "out")
		for name := range spark.Files("") {
			assert.NotContains(t, name, "_temporary")
		}
	}
}
