package interop_test

import (
	"cmp"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/testkit/testenv"
)

// request is peer.py's Request.
type request struct {
	Op          string            `json:"op"`
	Table       string            `json:"table"`
	Rows        string            `json:"rows,omitempty"`
	Files       []string          `json:"files,omitempty"`
	Out         string            `json:"out,omitempty"`
	SQL         string            `json:"sql,omitempty"`
	Version     *int64            `json:"version,omitempty"`
	PartitionBy []string          `json:"partition_by,omitempty"`
	Properties  map[string]string `json:"properties,omitempty"`
}

// peer is another Delta engine, in a Python process that lasts for a test and its subtests.
type peer struct {
	requests *json.Encoder
	replies  *json.Decoder
	log      string
}

// installed returns a folder that .ci/interop has filled.
func installed(t *testing.T, folder string) string {
	home, _ := os.UserHomeDir()
	path := filepath.Join(cmp.Or(os.Getenv("ATLAS_INTEROP"), filepath.Join(home, ".cache", "atlas-interop")), folder)
	if _, err := os.Stat(filepath.Join(path, "installed")); err != nil {
		testenv.Missing(t, path+" is not there: run .ci/interop install")
	}
	return path
}

func startPeer(t *testing.T, args ...string) *peer {
	python := filepath.Join(installed(t, "venv"), "bin", "python")
	cmd := exec.Command(python, append([]string{"-B", filepath.Join(testenv.Root(), "e2e", "interop", "peer.py")}, args...)...)
	cmd.Dir = t.TempDir()
	log, err := os.Create(filepath.Join(cmd.Dir, "log"))
	require.NoError(t, err)
	defer log.Close()
	cmd.Stderr = log
	stdin, err := cmd.StdinPipe()
	require.NoError(t, err)
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		require.NoError(t, stdin.Close())
		require.NoError(t, cmd.Wait())
	})
	return &peer{requests: json.NewEncoder(stdin), replies: json.NewDecoder(stdout), log: log.Name()}
}

// try returns the peer's complaint, if any.
func (p *peer) try(t *testing.T, r request) string {
	t.Helper()
	var reply struct{ Error string }
	if err := cmp.Or(p.requests.Encode(r), p.replies.Decode(&reply)); err != nil {
		log, _ := os.ReadFile(p.log)
		t.Fatalf("the other engine is gone: %v\n%s", err, log)
	}
	return reply.Error
}

func (p *peer) do(t *testing.T, r request) {
	t.Helper()
	if complaint := p.try(t, r); complaint != "" {
		t.Fatalf("%s failed: %.4000s", r.Op, complaint)
	}
}

// read returns a query for the rows that the peer answers with.
func (p *peer) read(t *testing.T, r request) string {
	t.Helper()
	r.Out = t.TempDir()
	p.do(t, r)
	return parquetFile(filepath.Join(r.Out, "*.parquet"))
}

// save evaluates a query into a Parquet file.
func (j judge) save(query string) string {
	j.t.Helper()
	files, err := j.Write(j.t.Context(), query, engine.Layout{Dir: filepath.Join(j.t.TempDir(), "rows"), Columns: j.columns(query)})
	require.NoError(j.t, err)
	return files[0].Path
}

func TestDeltaRs(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	p := startPeer(t, "delta-rs")
	t.Run("ReadsCopyOnWrite", func(t *testing.T) { peerReadsAtlas(t, p, false) })
	t.Run("ReadsVectors", func(t *testing.T) { peerReadsAtlas(t, p, true) })
	t.Run("ReadsRandomTables", func(t *testing.T) { peerReadsRandomTables(t, p, 4, pyarrowReadsTheFiles) })
	t.Run("ReadsAMendedTable", func(t *testing.T) { peerReadsAMendedTable(t, p) })
	t.Run("ReadsWideIntegers", func(t *testing.T) { peerReadsWideIntegers(t, p) })
	t.Run("ReadsEveryPartitionType", func(t *testing.T) { peerReadsEveryPartitionType(t, p) })
	t.Run("UsesStatistics", func(t *testing.T) { peerUsesStatistics(t, p) })
	t.Run("FeedsAPipeline", func(t *testing.T) { peerFeedsAPipeline(t, p, nil) })
	t.Run("SharesATable", func(t *testing.T) { peerSharesATable(t, p, false) })
	t.Run("KeepsUpAnIndexedTable", func(t *testing.T) { peerKeepsUpAnIndexedTable(t, p, false) })
	t.Run("ReadsABranch", func(t *testing.T) { peerReadsABranch(t, p, false) })
}

func TestSpark(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	p := startPeer(t, "spark", installed(t, "jars"))
	t.Run("ReadsCopyOnWrite", func(t *testing.T) { peerReadsAtlas(t, p, false) })
	t.Run("ReadsVectors", func(t *testing.T) { peerReadsAtlas(t, p, true) })
	t.Run("ReadsEveryPartitionType", func(t *testing.T) { peerReadsEveryPartitionType(t, p) })
	t.Run("UsesStatistics", func(t *testing.T) { peerUsesStatistics(t, p) })
	t.Run("ReadsRandomTables", func(t *testing.T) { peerReadsRandomTables(t, p, 2) })
	t.Run("WritesVoid", func(t *testing.T) { peerWritesVoid(t, p) })
	t.Run("FeedsAPipeline", func(t *testing.T) {
		peerFeedsAPipeline(t, p, map[string]string{
			"delta.enableDeletionVectors": "true", "delta.columnMapping.mode": "name",
			"delta.checkpointPolicy": "v2", "delta.enableInCommitTimestamps": "true",
		})
	})
	t.Run("SharesATable", func(t *testing.T) { peerSharesATable(t, p, true) })
	t.Run("KeepsUpAnIndexedTable", func(t *testing.T) { peerKeepsUpAnIndexedTable(t, p, true) })
	t.Run("ReadsABranch", func(t *testing.T) { peerReadsABranch(t, p, true) })
}
