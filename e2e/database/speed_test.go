package database

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/internal/testkit/testenv"
	"github.com/atlas/atlas/pipeline"
)

// childOrders makes the test binary an Atlas binary that reads the table "orders": through the "log", or "whole".
const childOrders = "DATABASETEST_ORDERS"

var orderRows = flag.Int("orders", 100_000, "the rows of the table in TestWhatFollowingCosts")

func orders(log bool) pipeline.Pipeline {
	return pipeline.Pipeline{Name: "orders", Blocks: []pipeline.Block{blocks.Ingest{
		From: source.Postgres{URLSecret: "DB", Table: "orders", Log: log},
		Into: pipeline.Table{Name: "orders", Key: []string{"id"}, DeletionVectors: true},
	}}}
}

// cost is that of a whole process.
type cost struct {
	time time.Duration
	peak int64
}

func (c cost) String() string {
	return fmt.Sprintf("%.2f s, %.2f GB", c.time.Seconds(), float64(c.peak)/1e9)
}

func measure(t *testing.T, cmd *exec.Cmd, want string) cost {
	t.Helper()
	syscall.Sync()
	started := time.Now()
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.Contains(t, string(output), want)
	return cost{time.Since(started), cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss << 10}
}

// docs/performance.md has its figures with -orders 10000000, from which size on it also checks the speed.
func TestWhatFollowingCosts(t *testing.T) {
	testenv.Slow(t)
	rows, dir := *orderRows, t.TempDir()
	url := testenv.OwnPostgres(t, "wal_level=logical", "max_wal_size=8GB", fmt.Sprintf("logical_decoding_work_mem=%dkB", min(rows/100, 64<<10))).Database(t)
	db, err := pgx.Connect(t.Context(), url)
	require.NoError(t, err)
	defer db.Close(t.Context())
	sql := func(format string, args ...any) {
		require.NoError(t, db.PgConn().Exec(t.Context(), fmt.Sprintf(format, args...)).Close())
	}
	self, err := os.Executable()
	require.NoError(t, err)
	atlas := func(how, command, want string, flags ...string) cost {
		cmd := exec.CommandContext(t.Context(), self, append([]string{command, "--json", "--lake", filepath.Join(dir, how)}, flags...)...)
		cmd.Env = []string{childOrders + "=" + how, "DB=" + url, "ATLAS_SCRATCH=" + dir, "ATLAS_CACHE=" + dir}
		return measure(t, cmd, want)
	}
	// It takes the same changes from a slot of its own, and discards them.
	recvlogical := func() time.Duration {
		var end, publication string
		sql("SELECT txid_current()")
		require.NoError(t, db.QueryRow(t.Context(), "SELECT pg_current_wal_lsn()::text, pubname FROM pg_publication").Scan(&end, &publication))
		return measure(t, exec.CommandContext(t.Context(), "pg_recvlogical", "-d", url, "-S", "peer", "--start", "--no-loop", "--endpos", end,
			"-o", "proto_version=1", "-o", "publication_names="+publication, "-f", os.DevNull, "--fsync-interval", "0"), "").time.Round(time.Millisecond)
	}
	const insert = `INSERT INTO orders SELECT id, (random() * 1e6)::int, (ARRAY['new', 'paid', 'shipped'])[1 + id %% 3], 1 + id %% 9, (random() * 1000)::numeric(10, 2),
		'2024-01-01'::timestamptz + id * interval '1 s', md5(id::text) FROM generate_series(%d, %d) id`
	sql(`CREATE TABLE orders (id bigint, customer int, status text, quantity int, price numeric(10, 2), at timestamptz, note text) WITH (autovacuum_enabled = false);
		SELECT setseed(0.5);`+insert+"; ALTER TABLE orders ADD PRIMARY KEY (id)", 1, rows)
	sql("VACUUM ANALYZE orders")
	t.Log("first run of the log:", atlas("log", "run", "first run"))
	t.Log("first run of the whole table:", atlas("whole", "run", "first run"))
	sql("SELECT pg_create_logical_replication_slot('peer', 'pgoutput')")

	var ratios []float64
	changed, last := rows/1000, rows
	for round := range 3 {
		// One in a thousand rows changes, anywhere in the table: 70% are updated, 10% deleted and 20% new.
		sql("UPDATE orders SET quantity = quantity + 1 WHERE id IN (SELECT %d + i * 1400 FROM generate_series(0, %d) i)", 2+2*round, changed*7/10-1)
		sql("DELETE FROM orders WHERE id IN (SELECT %d + i * 10000 FROM generate_series(0, %d) i)", 1+2*round, changed/10-1)
		sql(insert, last+1, last+changed/5)
		last += changed / 5
		updated := fmt.Sprintf(`"updated": %d,`, changed*7/10)
		log, whole := atlas("log", "run", updated), atlas("whole", "run", updated)
		t.Logf("%d changes: log %s; whole table %s; pg_recvlogical %s", changed, log, whole, recvlogical())
		ratios = append(ratios, whole.time.Seconds()/log.time.Seconds())
	}
	if slices.Sort(ratios); rows >= 10_000_000 {
		require.GreaterOrEqual(t, ratios[1], 10.0)
	}
	for _, large := range []struct{ name, statement, want string }{
		{"inserts", fmt.Sprintf(insert, last+1, last+rows/2), "inserted"},
		{"updates", fmt.Sprintf("UPDATE orders SET status = 'lost' WHERE id > %d", last), "updated"},
	} {
		sql("%s", large.statement)
		log := atlas("log", "run", fmt.Sprintf(`"%s": %d,`, large.want, rows/2), "--memory", "600MB")
		t.Logf("one transaction of %d %s: log %s; pg_recvlogical %s", rows/2, large.name, log, recvlogical())
		require.Less(t, log.peak, int64(1e9))
	}
	atlas("log", "verify", `"verdict": "equal"`)
}
