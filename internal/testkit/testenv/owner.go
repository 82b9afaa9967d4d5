package testenv

import (
	"crypto/rand"
	"net/url"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
)

// Role makes a role without rights on the server of a database from Postgres, and returns its name and its URL for that database.
func Role(tb testing.TB, database string) (name, address string) {
	tb.Helper()
	name, password := "role_"+strings.ToLower(rand.Text()[:12]), rand.Text()
	_, err := execute(database, "CREATE ROLE "+name+" LOGIN PASSWORD '"+password+"'")
	require.NoError(tb, err)
	u, err := url.Parse(database)
	require.NoError(tb, err)
	u.User = url.UserPassword(name, password)
	return name, u.String()
}

// Freeze waits until a backend of a database from Postgres is in pg_sleep, and stops its process.
// It goes on when thaw is called, or the test ends.
func Freeze(tb testing.TB, database string) (thaw func()) {
	tb.Helper()
	conn, err := pgx.Connect(tb.Context(), database)
	require.NoError(tb, err)
	defer conn.Close(tb.Context())
	var pid int
	require.Eventually(tb, func() bool {
		return conn.QueryRow(tb.Context(), "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'").Scan(&pid) == nil
	}, time.Minute, 10*time.Millisecond)
	require.NoError(tb, syscall.Kill(pid, syscall.SIGSTOP))
	thaw = sync.OnceFunc(func() { require.NoError(tb, syscall.Kill(pid, syscall.SIGCONT)) })
	tb.Cleanup(thaw)
	return thaw
}
