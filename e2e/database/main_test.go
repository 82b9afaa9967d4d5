package database

import (
	"database/sql"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/sink"
	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/cli"
	"github.com/atlas/atlas/internal/testkit/testenv"
	"github.com/atlas/atlas/pipeline"
)

const (
	// childKey makes the test binary an Atlas binary that copies the table "origin" to "copy", by the key that it names.
	childKey = "DATABASETEST_KEY"
	// childAllows names the ends that accept row-level security.
	childAllows = "DATABASETEST_ALLOWS"
	// childUnprivileged has it give up root's rights, for which no file is read-only.
	childUnprivileged = "DATABASETEST_UNPRIVILEGED"
	nobody            = 65534
)

func TestMain(m *testing.M) {
	if os.Getenv(childBank) != "" {
		cli.Main(bank)
	}
	if how := os.Getenv(childOrders); how != "" {
		cli.Main(orders(how == "log"))
	}
	key, child := os.LookupEnv(childKey)
	if !child {
		os.Exit(m.Run())
	}
	if os.Getenv(childUnprivileged) != "" && os.Geteuid() == 0 {
		if err := syscall.Setuid(nobody); err != nil {
			panic(err)
		}
	}
	allows := os.Getenv(childAllows)
	cli.Main(pipeline.Pipeline{Name: "copy", Blocks: []pipeline.Block{
		blocks.Ingest{
			From: source.Postgres{URLSecret: "ORIGIN", Table: "origin", AllowRowSecurity: strings.Contains(allows, "source")},
			Into: pipeline.Table{Name: "rows", Key: strings.Fields(key)},
		},
		blocks.Replicate{From: "rows", To: sink.Database{Table: "copy", AllowRowSecurity: strings.Contains(allows, "target")}},
	}})
}

// world is a lake, and one database that is both source and target.
type world struct {
	*testing.T
	dir, url string
	db       *sql.DB
	env      map[string]string
}

func newWorld(t *testing.T, key, statements string) *world {
	t.Parallel()
	w := &world{T: t, dir: t.TempDir(), url: testenv.Postgres(t)}
	var err error
	w.db, err = sql.Open("pgx", w.url)
	require.NoError(t, err)
	t.Cleanup(func() { w.db.Close() })
	w.env = map[string]string{childKey: key, "ORIGIN": w.url, "ATLAS_REPLICA_URL": w.url, "ATLAS_CACHE": filepath.Join(w.dir, "cache")}
	w.exec(statements)
	return w
}

func (w *world) exec(statements string) {
	w.Helper()
	_, err := w.db.Exec(statements)
	require.NoError(w, err)
}

func (w *world) shows(want, query string) {
	w.Helper()
	var got string
	require.NoError(w, w.db.QueryRow("SELECT coalesce(string_agg(r::text, ' ' ORDER BY r::text), '') FROM ("+query+") r").Scan(&got))
	require.Equal(w, want, got)
}

// atlas runs a command, and checks its exit code and some words of its output.
func (w *world) atlas(command string, code int, words ...string) {
	w.Helper()
	self, err := os.Executable()
	require.NoError(w, err)
	cmd := exec.CommandContext(w.Context(), self, append(strings.Fields(command), "--lake", filepath.Join(w.dir, "lake"))...)
	cmd.Dir = w.dir
	for name, value := range w.env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	output, _ := cmd.CombinedOutput()
	require.Equal(w, code, cmd.ProcessState.ExitCode(), "%s: %s", command, output)
	for _, word := range words {
		require.Contains(w, string(output), word)
	}
}

// follows makes one change before a CDC run and one before a batch run, and has each verified.
func (w *world) follows(strategy, first, second string) {
	w.Helper()
	w.exec(first)
	w.atlas("run --json", 0, `"`+strategy+`"`)
	w.atlas("verify", 0)
	w.exec(second)
	w.atlas("run --batch", 0)
	w.atlas("verify", 0)
}
