package crash

import (
	"bytes"
	"context"
	"errors"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/internal/store/storetest"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/internal/testkit/testenv"
	"github.com/atlas/atlas/pipeline"
)

var takeover = schedule.Options{Takeover: true}

func onPostgres(t *testing.T, pipelines ...pipeline.Pipeline) *world {
	t.Helper()
	w := newWorld(t, pipelines...)
	w.Env[replicaURL], w.Env[receiverURL] = testenv.Postgres(t), filepath.Join(t.TempDir(), "receiver.json")
	return w
}

// cutter is a proxy for PostgreSQL that cuts the connection at the first COMMIT of a load.
type cutter struct {
	server string
	// delivered is set if the server gets the COMMIT, so that only the reply is lost.
	delivered bool
	onCut     func()
	cut       atomic.Bool
}

func (c *cutter) listen(t *testing.T, database string) string {
	address, err := url.Parse(database)
	require.NoError(t, err)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	var group sync.WaitGroup
	t.Cleanup(func() {
		listener.Close()
		group.Wait()
	})
	c.server, address.Host = address.Host, listener.Addr().String()
	group.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			group.Go(func() { c.relay(t.Context(), client) })
		}
	})
	return address.String()
}

func (c *cutter) relay(ctx context.Context, client net.Conn) {
	defer client.Close()
	server, err := new(net.Dialer).DialContext(ctx, "tcp", c.server)
	if err != nil {
		return
	}
	defer server.Close()
	var muted atomic.Bool
	replied := make(chan struct{})
	go func() {
		defer close(replied)
		defer client.Close()
		for buffer := make([]byte, 1<<16); ; {
			n, err := server.Read(buffer)
			if err != nil || muted.Load() {
				return
			}
			_, _ = client.Write(buffer[:n])
		}
	}()
	loading := false
	for buffer := make([]byte, 1<<16); ; {
		n, err := client.Read(buffer)
		if err != nil {
			return
		}
		message := bytes.ToLower(buffer[:n])
		loading = loading || bytes.Contains(message, []byte("on conflict (target)"))
		if loading && bytes.HasSuffix(message, []byte("commit\x00")) && c.cut.CompareAndSwap(false, true) {
			muted.Store(true)
			if c.delivered {
				_, _ = server.Write(buffer[:n])
				<-replied
			}
			c.onCut()
			return
		}
		_, _ = server.Write(buffer[:n])
	}
}

func TestPostgresConnectionCutAtCommit(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	// A trigger shows a change that is applied twice, which the rows would not.
	audited := func(t *testing.T) *world {
		w := onPostgres(t, items)
		w.step(1)
		w.exec(`CREATE TABLE audit (line text);
			CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO audit VALUES (concat(TG_OP, OLD, NEW)); RETURN NULL; END';
			CREATE TRIGGER audit AFTER INSERT OR UPDATE OR DELETE ON items FOR EACH ROW EXECUTE FUNCTION audit()`)
		w.deliver(2)
		return w
	}
	clean := audited(t)
	clean.Run()
	require.NotEmpty(t, clean.column("SELECT line FROM audit"))
	for name, c := range map[string]struct{ delivered, stop bool }{
		"commit lost": {}, "reply lost": {delivered: true}, "commit lost and run stopped": {stop: true}, "reply lost and run stopped": {true, true},
	} {
		t.Run(name, func(t *testing.T) {
			w := audited(t)
			direct := w.Env[replicaURL]
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			proxy := &cutter{delivered: c.delivered, onCut: func() {
				if c.stop {
					stop()
				}
			}}
			w.Env[replicaURL] = proxy.listen(t, direct)
			err := w.With(cdc, func(r *run.Runner) error {
				summary, err := r.Run(ctx, nil, w.Options(cdc), schedule.Silent{})
				return errors.Join(err, summary.Err())
			})
			require.True(t, proxy.cut.Load())
			if w.Env[replicaURL] = direct; c.stop {
				w.Run()
			} else {
				require.NoError(t, err, "the run finds out by itself")
			}
			w.matches(w.state(nil), true, name, clean.state(nil))
			require.Equal(t, clean.column("SELECT line FROM audit"), w.column("SELECT line FROM audit"))
		})
	}
}

func TestLakeCopiedToAnotherBucket(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	w := onPostgres(t, items, stock)
	w.URI = storetest.GCS(t)
	w.step(1)
	w.step(2)
	original := w.fork()
	w.URI = storetest.GCS(t)
	for name, content := range original.Files("") {
		_, err := store.Write(t.Context(), w.Store(), name, []byte(content), store.Absent)
		require.NoError(t, err)
	}

	w.deliver(3)
	run, err := w.Try(cdc)
	require.ErrorContains(t, err, "--takeover")
	require.Equal(t, "diff", run.Block("bronze.items").Strategy)
	require.Empty(t, run.Block("gold.bins").Reason, "the tables go on from their positions")
	require.Equal(t, original.Rows("silver.items"), w.target("database:items"))
	_, err = w.Try(batch)
	require.ErrorContains(t, err, "--takeover")

	w.Must(takeover)
	require.Equal(t, "upsert", w.step(4).Block("database:items").Strategy)
	w.equalsFresh()
	_, err = original.Try(cdc)
	require.ErrorContains(t, err, "was loaded from the lake "+w.URI, "the old lake can no longer write to the database")
}

// cloneDatabase is a physical backup: the copy's tables keep their identity.
func (w *world) cloneDatabase() string {
	address, err := url.Parse(w.Env[replicaURL])
	require.NoError(w.t, err)
	name := strings.TrimPrefix(address.Path, "/")
	w.exec("CREATE DATABASE " + name + "_copy TEMPLATE " + name)
	address.Path += "_copy"
	return address.String()
}

func TestPostgresRestoredToBeforeTheLake(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	w := onPostgres(t, items, stock)
	w.step(1)
	backup := w.cloneDatabase()
	w.step(2)
	w.step(3)
	w.Env[replicaURL] = backup
	require.Equal(t, "upsert", w.Run().Block("database:items").Strategy)
	w.equalsFresh()

	// A table restored from a dump is a new one, whose rows need not be those of the position.
	w.exec("CREATE TABLE dumped AS SELECT * FROM items WHERE id > 5; DROP TABLE items; ALTER TABLE dumped RENAME TO items")
	require.Equal(t, "replace", w.Run().Block("database:items").Strategy)
	w.equalsFresh()
}

func TestPostgresAheadOfARestoredLake(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	w := onPostgres(t, items, stock)
	w.step(1)
	restore := w.backUp()
	w.step(2)
	w.step(3)
	ahead := w.target("database:items")

	w.deliver(1)
	for _, o := range []schedule.Options{cdc, batch} {
		restore()
		_, err := w.Try(o)
		require.Equal(t, fault.Overtaken, fault.Of(err))
		require.ErrorContains(t, err, "--takeover")
		require.Equal(t, ahead, w.target("database:items"))
	}
	// The custom sink's position went back with the lake, so only a batch run reaches its receiver.
	w.Must(schedule.Options{Takeover: true, Batch: true})
	w.equalsFresh()
}

// The restored lake reaches the replica's version number with other rows.
func TestPostgresOnAnotherHistoryThanARestoredLake(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	w := onPostgres(t, items)
	w.step(1)
	restore := w.backUp()
	w.step(2)
	restore()
	require.Contains(t, w.step(3).Block("database:items").Reason, "another version 1 of silver.items")
	w.equalsFresh()
}

func TestBadDeliveryIsRolledBackThroughToTheReplica(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	w := onPostgres(t, items, stock)
	w.step(1)
	good := w.state(nil)
	w.Deliver("items.csv", "id,size\n1,666\n2,666\n70,666\n")
	w.Deliver("stock-0002.csv", "id,amount,seq,op\n0,666,2,U\n2,0,2,D\n70,666,2,I\n")
	w.Run()
	require.Contains(t, w.target("database:items"), "70|666")

	// Restoring the table is not enough: it follows its source.
	w.WithTable("bronze.items", func(ctx context.Context, t harness.Table) error {
		_, err := t.Log.Restore(ctx, 0)
		return err
	})
	w.Run()
	require.Contains(t, w.Rows("bronze.items"), "70|666")

	bad, err := os.ReadFile(filepath.Join(w.Source, "stock-0002.csv"))
	require.NoError(t, err)
	w.deliver(1)
	w.Deliver("stock-0002.csv", string(bad))
	run := w.Must(schedule.Options{SkipFiles: []string{"stock-0002.csv"}})
	require.Equal(t, "upsert", run.Block("database:items").Strategy)
	require.Equal(t, good.rows, w.state(nil).rows)
	w.Run()
	require.Equal(t, good.rows, w.state(nil).rows, "the file stays skipped")
}
