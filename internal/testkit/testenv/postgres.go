package testenv

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

// keeper runs a server until its own input ends, which it does when the test process does, however that dies.
// Its arguments are the folder of the programs, the folder to work in, and the server's options.
const keeper = `
"$1/initdb" -D "$2/data" -U atlas -A scram-sha-256 --pwfile "$2/password" -E UTF8 --locale C --no-sync &&
	"$1/pg_ctl" -D "$2/data" -w start -o "$3" ||
	touch "$2/failed"
read -r _
"$1/pg_ctl" -D "$2/data" -w stop -m immediate
rm -rf "$2"
`

var errNoPostgres = errors.New("PostgreSQL is not installed (on Debian: apt-get install postgresql)")

const serverOptions = "-h 127.0.0.1 -F -c unix_socket_directories= -c full_page_writes=off -c shared_buffers=32MB -c max_connections=200 -c max_wal_size=128MB"

// Server is a PostgreSQL server that belongs to the test process.
type Server struct {
	// root is the server's URL without a database.
	root string
	// leash is the keeper's input. It is held so that no finalizer closes it.
	leash             io.Closer
	bin, dir, options string
	owner             *syscall.Credential
}

func launchPostgres(settings ...string) (server *Server, err error) {
	bin, ok := postgresPrograms()
	if !ok {
		return nil, errNoPostgres
	}
	for range 3 { // Another process can take the port between its choice and its use.
		if server, err = startPostgres(bin, settings); err == nil {
			break
		}
	}
	return server, err
}

var (
	sharedPostgres = sync.OnceValues(func() (*Server, error) { return launchPostgres() })
	// Making a slot waits for the transactions in all of a server's databases, so these are kept apart from the others.
	logicalPostgres = sync.OnceValues(func() (*Server, error) {
		return launchPostgres("wal_level=logical", "max_replication_slots=200", "max_wal_senders=100", "wal_writer_delay=10ms")
	})
)

func started(tb testing.TB, launch func() (*Server, error)) *Server {
	tb.Helper()
	server, err := launch()
	if errors.Is(err, errNoPostgres) {
		Missing(tb, err.Error())
	} else if err != nil {
		tb.Fatalf("starting PostgreSQL: %v", err)
	}
	return server
}

// Postgres returns the URL, with a password, of a new database on a server that the tests share.
func Postgres(tb testing.TB) string {
	tb.Helper()
	return started(tb, sharedPostgres).Database(tb)
}

// LogicalPostgres is Postgres on a server that gives its log.
func LogicalPostgres(tb testing.TB) string {
	tb.Helper()
	return started(tb, logicalPostgres).Database(tb)
}

// OwnPostgres starts a server for one test, with settings such as "wal_level=logical".
func OwnPostgres(tb testing.TB, settings ...string) *Server {
	tb.Helper()
	server := started(tb, func() (*Server, error) { return launchPostgres(settings...) })
	tb.Cleanup(func() { _ = server.leash.Close() })
	return server
}

// Database returns the URL of a new one.
func (s *Server) Database(tb testing.TB) string {
	tb.Helper()
	name := "test_" + strings.ToLower(rand.Text()[:12])
	if _, err := execute(s.url("postgres"), "CREATE DATABASE "+name); err != nil {
		tb.Fatalf("creating a database: %v", err)
	}
	return s.url(name)
}

// Restart stops the server, runs a shell script in the folder that holds its folder "data", and starts it again.
func (s *Server) Restart(tb testing.TB, script string) {
	tb.Helper()
	cmd := exec.Command("/bin/sh", "-ec", `"$1/pg_ctl" -D data -w stop -m fast; `+script+`
		"$1/pg_ctl" -D "$PWD/data" -l restarted -w start -o "$2"`, "restart", s.bin, s.options)
	cmd.Dir, cmd.SysProcAttr = s.dir, &syscall.SysProcAttr{Setsid: true, Credential: s.owner}
	if output, err := cmd.CombinedOutput(); err != nil {
		tb.Fatalf("restarting PostgreSQL: %v: %s", err, output)
	}
}

// PostGIS is Postgres, with the extension postgis created in the database.
func PostGIS(tb testing.TB) string {
	tb.Helper()
	url := Postgres(tb)
	found, err := execute(url, "SELECT FROM pg_available_extensions WHERE name = 'postgis'")
	if err == nil && found == 0 {
		Missing(tb, "PostGIS is not installed (on Debian: apt-get install postgis postgresql-postgis)")
	}
	if _, err := execute(url, "CREATE EXTENSION postgis"); err != nil {
		tb.Fatalf("creating the extension postgis: %v", err)
	}
	return url
}

func (s *Server) url(database string) string {
	return s.root + "/" + database + "?sslmode=disable"
}

func execute(url, statement string) (rows int64, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return 0, err
	}
	defer conn.Close(ctx)
	tag, err := conn.Exec(ctx, statement)
	return tag.RowsAffected(), err
}

// postgresPrograms finds the newest of Debian's installations, or else the one on PATH.
func postgresPrograms() (string, bool) {
	if found, _ := filepath.Glob("/usr/lib/postgresql/[1-9][0-9]/bin/initdb"); len(found) > 0 {
		return filepath.Dir(slices.Max(found)), true
	}
	path, err := exec.LookPath("initdb")
	return filepath.Dir(path), err == nil
}

func startPostgres(bin string, settings []string) (_ *Server, err error) {
	owner, err := serverOwner()
	if err != nil {
		return nil, err
	}
	port, err := freePort()
	if err != nil {
		return nil, err
	}
	password := rand.Text()
	dir, err := serverFolder(owner, password)
	if err != nil {
		return nil, err
	}
	log, err := os.Create(filepath.Join(dir, "log"))
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	defer log.Close()
	options := strings.Join(append([]string{"-p " + port + " " + serverOptions}, settings...), " -c ")
	cmd := exec.Command("/bin/sh", "-c", keeper, "keeper", bin, dir, options)
	cmd.Dir, cmd.Stdout, cmd.Stderr = "/", log, log
	// In a session of its own, the keeper outlives a Ctrl-C and cleans up.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Credential: owner}
	leash, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	server := &Server{root: "postgres://atlas:" + password + "@127.0.0.1:" + port, leash: leash, bin: bin, dir: dir, options: options, owner: owner}
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		// Only the server's own word shows that the port is its own.
		if pid, _ := os.ReadFile(filepath.Join(dir, "data", "postmaster.pid")); strings.Contains(string(pid), "\nready") &&
			strings.Contains(string(pid), "\n"+port+"\n") {
			return server, nil
		}
		if _, err := os.Stat(filepath.Join(dir, "failed")); err == nil {
			break
		}
	}
	output, _ := os.ReadFile(log.Name())
	return nil, errors.Join(fmt.Errorf("the server did not come up:\n%s", output), leash.Close(), cmd.Wait())
}

// serverOwner returns the account to run the server as, or nil for the current one. PostgreSQL refuses to run as root.
func serverOwner() (*syscall.Credential, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	account, err := user.Lookup("postgres")
	if err != nil {
		if account, err = user.Lookup("nobody"); err != nil {
			return nil, err
		}
	}
	uid, uidErr := strconv.ParseUint(account.Uid, 10, 32)
	gid, gidErr := strconv.ParseUint(account.Gid, 10, 32)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, errors.Join(uidErr, gidErr)
}

func serverFolder(owner *syscall.Credential, password string) (string, error) {
	parent := os.TempDir()
	if owner != nil {
		parent = "/tmp" // Root's own TMPDIR may be closed to other accounts.
	}
	dir, err := os.MkdirTemp(parent, "atlas-postgres-")
	if err != nil {
		return "", err
	}
	err = os.WriteFile(filepath.Join(dir, "password"), []byte(password), 0o600)
	if err == nil && owner != nil {
		err = errors.Join(os.Chown(dir, int(owner.Uid), int(owner.Gid)), os.Chown(filepath.Join(dir, "password"), int(owner.Uid), int(owner.Gid)))
	}
	if err != nil {
		return "", errors.Join(err, os.RemoveAll(dir))
	}
	return dir, nil
}

func freePort() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer listener.Close()
	_, port, err := net.SplitHostPort(listener.Addr().String())
	return port, err
}
