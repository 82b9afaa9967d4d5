package testenv

import (
	"bufio"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
)

func TestPostgresDiesWithItsTestProcess(t *testing.T) {
	if os.Getenv("ATLAS_TEST_CHILD") != "" {
		database := Postgres(t)
		conn, err := pgx.Connect(t.Context(), database)
		require.NoError(t, err)
		var folder string
		require.NoError(t, conn.QueryRow(t.Context(), "SHOW data_directory").Scan(&folder))
		fmt.Println(database, folder)
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	if _, ok := postgresPrograms(); !ok {
		Missing(t, errNoPostgres.Error())
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), "ATLAS_TEST_CHILD=1")
	_, err := child.StdinPipe()
	require.NoError(t, err)
	output, err := child.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, child.Start())
	line, err := bufio.NewReader(output).ReadString('\n')
	require.NoError(t, err)
	database, folder, _ := strings.Cut(strings.TrimSpace(line), " ")
	require.DirExists(t, folder)

	wrong, err := url.Parse(database)
	require.NoError(t, err)
	wrong.User = url.UserPassword("atlas", "wrong")
	_, err = execute(wrong.String(), "SELECT")
	require.ErrorContains(t, err, "password authentication failed")

	require.NoError(t, child.Process.Kill())
	require.Error(t, child.Wait())
	require.Eventually(t, func() bool {
		_, err := os.Stat(folder)
		return os.IsNotExist(err)
	}, 30*time.Second, 20*time.Millisecond)
	_, err = execute(database, "SELECT")
	require.ErrorContains(t, err, "refused")
}
