package upgrade

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/internal/testkit/testenv"
)

var writeLog = flag.String("write-log", "", "write a fixture lake that follows PostgreSQL into this new folder")

// following returns a lake with both kinds of mark, on a new server. A release wrote testdata from it, so it may not change.
func following(t *testing.T) *harness.Lake {
	t.Helper()
	l := harness.Of(t,
		blocks.Ingest{From: source.Postgres{URLSecret: "DB", Table: "t", Log: true}, Into: keyed("logged")},
		blocks.Ingest{From: source.Postgres{URLSecret: "DB", Table: "t", Cursor: "id"}, Into: keyed("scanned")})
	l.Env["DB"] = testenv.OwnPostgres(t, "wal_level=logical").Database(t)
	db, err := pgx.Connect(t.Context(), l.Env["DB"])
	require.NoError(t, err)
	defer db.Close(t.Context())
	require.NoError(t, db.PgConn().Exec(t.Context(), "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)").Close())
	return l
}

// The server that a fixture followed is gone, so its marks can only be seen to be read, and to lead to a snapshot.
func TestMarksOfAFollowedDatabaseOpen(t *testing.T) {
	if *writeLog != "" {
		l := following(t)
		l.Run()
		require.NoError(t, os.RemoveAll(filepath.Join(l.URI, "pipelines", harness.Name, "runs")))
		moveLake(t, l.URI, *writeLog, filepath.Dir(l.URI), root)
		return
	}
	fixtures, err := filepath.Glob("testdata/log-*")
	require.NoError(t, err)
	require.NotEmpty(t, fixtures)
	for _, dir := range fixtures {
		l := following(t)
		moveLake(t, dir, l.URI, root, filepath.Dir(l.URI))
		outcome := l.Run()
		for _, table := range []string{"logged", "scanned"} {
			require.Regexp(t, "^the (source|server|slot) ", outcome.Block(table).Reason)
			require.Equal(t, schedule.Counts{}, outcome.Block(table).Counts)
			pinned(t, "log "+table, storedFingerprint(t, l, table))
		}
	}
}
