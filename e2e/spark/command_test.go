package spark_test

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/atlas/atlas/internal/engine/spark/sparktest"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/testkit/testenv"
)

const token = "s3cr3t-t0ken"

// atlas runs the command line in a folder, with the token, and returns its exit code and all that it printed.
func atlas(t *testing.T, dir string, args ...string) (int, string) {
	t.Helper()
	self, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), self, args...)
	cmd.Dir, cmd.Env = dir, []string{asAtlas + "=1", "ATLAS_CACHE=" + t.TempDir(), schedule.TokenVariable + "=" + token + "\n"}
	output, _ := cmd.CombinedOutput()
	assert.NotContains(t, string(output), token)
	return cmd.ProcessState.ExitCode(), string(output)
}

func TestTokenIsSentAndNeverShown(t *testing.T) {
	var sent atomic.Pointer[string]
	server := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		sent.Store(new(strings.Join(metadata.ValueFromIncomingContext(stream.Context(), "authorization"), ",")))
		return status.Error(codes.Unauthenticated, "unknown: "+*sent.Load())
	}))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	go func() { assert.NoError(t, server.Serve(listener)) }()
	defer server.Stop()
	address, dir := "sc://"+listener.Addr().String(), t.TempDir()

	code, output := atlas(t, dir, "run", "--json", "--engine", address)
	assert.Equal(t, 1, code)
	assert.Contains(t, output, "check the token")
	assert.Equal(t, new("Bearer "+token), sent.Load())

	code, output = atlas(t, dir, "run", "--engine", address+"/;token="+token)
	assert.Equal(t, 2, code)
	assert.Contains(t, output, "put the token in ATLAS_SPARK_TOKEN")
	assert.NoDirExists(t, filepath.Join(dir, "lake"))
}

func TestDoctorAndOneBlockFromTheCommandLine(t *testing.T) {
	dir, choice := t.TempDir(), "--engine=gold.navaids="+sparktest.Address(t)
	for _, c := range [][2]string{{"doctor", "runs SQL, and writes and reads the lake"}, {"run", "gold.navaids=" + sparktest.Address(t)}} {
		code, output := atlas(t, dir, c[0], choice)
		require.Zero(t, code, output)
		assert.Contains(t, output, c[1])
	}
	written, err := filepath.Glob(filepath.Join(dir, "lake/tables/*/*/atlas-*/part-*"))
	require.NoError(t, err)
	require.Len(t, written, 1)
	assert.Contains(t, written[0], "/gold/navaids/")
	records, err := filepath.Glob(filepath.Join(dir, "lake/pipelines/aviation/runs/*.json"))
	require.NoError(t, err)
	require.NotEmpty(t, records)
	for _, path := range records {
		record, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.NotContains(t, string(record), token)
	}
}

func TestOnlyThisPackageLinksSpark(t *testing.T) {
	dependencies := func(packages ...string) string {
		cmd := exec.CommandContext(t.Context(), "go", append([]string{"list", "-deps"}, packages...)...)
		cmd.Dir = testenv.Root()
		output, err := cmd.Output()
		require.NoError(t, err)
		return string(output)
	}
	assert.NotContains(t, dependencies("./cli", "./pipeline", "./pipelinetest", "./bookmarks", "./blocks/...", "./modules/..."), "spark")
	for _, binary := range []string{"./cmd/atlas", "./bench/orders", "./bench/whole"} {
		assert.Contains(t, dependencies(binary), "github.com/apache/spark-connect-go", binary)
	}
}
