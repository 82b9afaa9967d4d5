package database

import (
	"io"
	"net"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/testkit/testenv"
)

// tunnel returns a URL at which the server never learns that a client has gone, as with Dagger's tunnel after a reset.
func tunnel(t *testing.T, database string) string {
	t.Helper()
	address, err := url.Parse(database)
	require.NoError(t, err)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	relay := func(client net.Conn, host string) {
		defer client.Close()
		server, err := new(net.Dialer).DialContext(t.Context(), "tcp", host)
		if err != nil {
			return
		}
		defer server.Close()
		go func() { _, _ = io.Copy(server, client) }()
		_, _ = io.Copy(client, server)
		client.Close()
		<-t.Context().Done()
	}
	go func(host string) {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client, host)
		}
	}(address.Host)
	address.Host = listener.Addr().String()
	return address.String()
}

func TestLogLeavesTheSlotFreeBehindATunnel(t *testing.T) {
	t.Parallel()
	f := followAt(t, tunnel(t, testenv.LogicalPostgres(t)), "CREATE TABLE t (id int PRIMARY KEY)", logOf("t", "id"))
	f.Lake.Run()
	start := time.Now()
	f.after("INSERT INTO t VALUES (1)", "changes")
	// The server ends a silent stream after a minute.
	require.Less(t, time.Since(start), 50*time.Second)
}
