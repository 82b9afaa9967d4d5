package database

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestALakeWithSQLiteIsReadWithoutTheRightToWrite(t *testing.T) {
	w := newWorld(t, "id", origin)
	w.env["ATLAS_REPLICA_URL"] = ""
	w.atlas("run", 0)
	w.exec(first)

	lake, own := filepath.Join(w.dir, "lake"), filepath.Join(w.dir, "own")
	chmod := func(args ...string) { require.NoError(t, exec.Command("chmod", args...).Run()) }
	require.NoError(t, os.Mkdir(own, 0o777))
	chmod("a+rwx", own, w.dir, filepath.Dir(w.dir))
	chmod("-R", "a+rX,a-w", lake)
	t.Cleanup(func() { chmod("-R", "u+w", lake) })
	w.env[childUnprivileged], w.env["ATLAS_CACHE"], w.env["TMPDIR"] = "1", own, own

	w.atlas("run", 1, "permission denied")
	w.atlas("verify", 0, "database:copy")
	w.atlas("run --dry-run", 0, "database:copy")
}
