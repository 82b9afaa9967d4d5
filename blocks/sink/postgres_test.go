package sink_test

import (
	"bytes"
	"database/sql"
	"encoding/binary"
	"net"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks/sink"
	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/testkit/testenv"
)

func newPostgres(t *testing.T) *fixture { return openDatabase(t, testenv.Postgres(t), "t") }

const columnTypes = "SELECT format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = 't'::regclass AND attnum > 0 ORDER BY attnum"

func TestPostgresTypesAreExact(t *testing.T) {
	f := openDatabase(t, testenv.Postgres(t)+"&timezone=Asia/Tokyo&datestyle=German", "t")
	f.schema = schema.Schema{
		field("id", schema.DecimalOf(5, 3)), field("at", schema.Of(schema.Timestamp)), field("wall", schema.Of(schema.TimestampNTZ)),
		field("day", schema.Of(schema.Date)), field("s", schema.StructOf(field("n", long))),
	}
	const rows = "(20, '2025-01-02 03:04:05Z', '2025-01-02 03:04:05', '0044-03-15 (BC)', {'n': 1}), (17.685, 'infinity', '-infinity', 'infinity', NULL)"
	f.apply(f.whole(rows))
	f.shows("numeric(5,3) timestamp with time zone timestamp without time zone date jsonb", columnTypes)
	f.shows("17.685|infinity|-infinity|infinity|NULL 20.000|02.01.2025 12:04:05 JST|02.01.2025 03:04:05|15.03.0044 BC|1",
		"SELECT id, at::text, wall::text, day::text, s ->> 'n' FROM t ORDER BY id")
	f.holds(rows)
}

// A scale guessed from the first row would round the second.
func TestABareNumericColumnKeepsEveryDigit(t *testing.T) {
	f := newPostgres(t)
	f.exec("CREATE TABLE t (id bigint, amount numeric)")
	f.schema = schema.Schema{field("id", long), field("amount", schema.DecimalOf(10, 3))}
	f.apply(f.whole("(1, 20), (2, 17.685)"))
	f.shows("bigint numeric", columnTypes)
	f.shows("37.685", "SELECT sum(amount) FROM t")
	f.holds("(1, 20), (2, 17.685)")
}

func TestAValueThatDoesNotFitIsNamed(t *testing.T) {
	f := newPostgres(t)
	f.schema = schema.Schema{field("id", long), field("the day", schema.Of(schema.Date))}
	for range 2 {
		f.refuse(f.whole("SELECT i, if(i = 12345, '5000-01-01 (BC)', '2025-01-01') FROM range(20000) r(i)"),
			fault.Rejected, `column "the day" of the row with key id=12345`, "out of range")
		f.apply(f.whole("(1, NULL)"))
	}
}

func TestNULInTextNamesKeyColumnAndRemedy(t *testing.T) {
	f := newPostgres(t)
	f.schema = append(slices.Clone(idAndName), field("tags", schema.ArrayOf(text)))
	f.apply(f.whole("(1, 'a', NULL)"))
	f.refuse(f.changes("", "(2, 'b', NULL), (3, 'a' || chr(0), NULL)"), fault.Rejected, `column "name"`, "id=3", "replace(text, chr(0), '')")
	f.refuse(f.changes("", `(4, 'b', ['\' || chr(0)])`), fault.Rejected, `column "tags"`, "id=4")
	f.holds("(1, 'a', NULL)")
}

func TestNamesThatPostgresCannotHoldAreRefused(t *testing.T) {
	f := newPostgres(t)
	for _, name := range []string{strings.Repeat("é", 32), "xmin"} {
		f.schema = schema.Schema{field("id", long), field(name, long)}
		f.refuse(f.whole("(1, 1)"), fault.Usage, name, "rename it")
	}
	f.exec("CREATE VIEW t AS SELECT 1")
	_, err := f.target.State(t.Context())
	require.ErrorContains(t, err, "is not a table")
}

const (
	point  = "ST_AsWKB('POINT(8.5 47.4)'::GEOMETRY)"
	line   = "ST_AsWKB('LINESTRING(0 0, 1 1)'::GEOMETRY)"
	pointZ = "ST_AsWKB('POINT Z (1 2 3)'::GEOMETRY)"
)

// Plain WKB has no SRID, so a column that demands one refuses it, and retrying that never ends.
func TestGeometryArrivesWithItsSRID(t *testing.T) {
	url := testenv.PostGIS(t)
	f := openDatabase(t, url, "t")
	f.schema = schema.Schema{field("id", long), schema.Geometry("shape", 4326)}
	rows := "(1, " + point + "), (2, " + line + "), (3, NULL)"
	f.apply(f.whole(rows))
	f.shows("bigint geometry(Geometry,4326)", columnTypes)
	f.shows("1|SRID=4326;POINT(8.5 47.4)", "SELECT id, ST_AsEWKT(shape) FROM t WHERE shape && ST_MakeEnvelope(8, 47, 9, 48, 4326)")
	f.apply(f.whole(rows))
	f.holds(rows)
	f.refuse(f.changes("", `(4, '\x01\x01')`), fault.Rejected, `column "shape" of the row with key id=4`)

	f.apply(f.changes("", "(4, "+pointZ+")"))
	f.shows("SRID=4326;POINT(1 2 3)", "SELECT ST_AsEWKT(shape) FROM t WHERE id = 4")
	f.holds(rows + ", (4, " + pointZ + ")")

	f.exec("DROP TABLE t; CREATE TABLE t (id bigint, shape geometry(Point, 4326))")
	f.apply(f.whole("(1, " + point + ")"))
	f.shows("bigint geometry(Point,4326)", columnTypes)
	f.refuse(f.changes("", "(2, "+line+")"), fault.Rejected, `column "shape" of the row with key id=2`, "LineString")

	f.exec("CREATE SCHEMA elsewhere")
	hidden := openDatabase(t, url+"&search_path=elsewhere", "public.t")
	hidden.schema = schema.Schema{field("id", long), schema.Geometry("shape", 3857)}
	require.True(t, hidden.state().Exists)
	hidden.refuse(hidden.whole("(1, "+point+")"), fault.Rejected, "SRID")
	f.exec("DROP TABLE t")
	f.apply(f.whole("(1, " + point + ")"))
	hidden.apply(hidden.whole("(1, " + line + ")"))
	hidden.holds("(1, " + line + ")")
	f.shows("3857", "SELECT ST_SRID(shape) FROM t")
}

func TestGeometryNeedsPostGIS(t *testing.T) {
	f := newPostgres(t)
	f.schema = schema.Schema{field("id", long), schema.Geometry("shape", 4326)}
	f.refuse(f.whole(""), fault.Usage, `"shape"`, "CREATE EXTENSION postgis")
}

// After a TRUNCATE, a transaction that began earlier finds the table empty.
func TestAnOlderSnapshotKeepsTheOldRowsAndGrantsSurvive(t *testing.T) {
	f := newPostgres(t)
	for _, f.key = range [][]string{{"id"}, nil} {
		f.apply(f.whole("(1, 'old')"))
		f.exec("GRANT SELECT ON t TO pg_monitor")
		reader, err := f.db.BeginTx(t.Context(), &sql.TxOptions{Isolation: sql.LevelRepeatableRead})
		require.NoError(t, err)
		rowsOf(t, reader, "SELECT 1")
		f.apply(f.whole("(2, 'new')"))
		require.Equal(t, "1|old", rowsOf(t, reader, "SELECT * FROM t"))
		require.NoError(t, reader.Rollback())
		f.shows("true", "SELECT has_table_privilege('pg_monitor', 't', 'SELECT')")
	}
}

func TestAReplaceLeavesUnchangedRowsAndTheirReferencesAlone(t *testing.T) {
	f := newPostgres(t)
	f.apply(f.whole("(1, 'a'), (2, 'b')"))
	f.exec("CREATE TABLE notes (id bigint REFERENCES t (id) ON DELETE CASCADE); INSERT INTO notes VALUES (1), (2)")
	written := rowsOf(t, f.db, "SELECT xmin::text FROM t WHERE id = 1")
	f.apply(f.whole("(1, 'a'), (2, 'c')"))
	f.shows("2", "SELECT count(*) FROM notes")
	f.shows("1", "SELECT id FROM t WHERE xmin::text = '"+written+"'")
}

func TestChangesAreFoundByIndex(t *testing.T) {
	f := newPostgres(t)
	f.schema, f.key = schema.Schema{field("a", long), field("b", long), field("v", text)}, []string{"a", "b"}
	f.apply(f.whole("SELECT i, nullif(i % 2, 0), 'old' FROM range(50000) r(i)"))
	rowsRead := func() (n int64) {
		// A session reports its statistics when it ends.
		require.NoError(t, f.target.Close())
		require.Eventually(t, func() bool {
			return f.db.QueryRow(`SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_user_tables WHERE relname = 't' AND NOT EXISTS
				(SELECT FROM pg_stat_activity WHERE application_name = 'atlas' AND datname = current_database())`).Scan(&n) == nil
		}, 10*time.Second, 10*time.Millisecond)
		return n
	}
	before := rowsRead()
	f.apply(f.changes("(40000, NULL), (40001, 1)", "(40002, NULL, 'new'), (40003, 1, 'new'), (NULL, NULL, 'new')"))
	read := rowsRead() - before
	require.Positive(t, read)
	require.Less(t, read, int64(100))
	f.shows("49999|3", "SELECT count(*), count(*) FILTER (WHERE v = 'new') FROM t")
}

func TestNoPasswordInErrorsOrHost(t *testing.T) {
	f := newPostgres(t)
	u, err := url.Parse(f.url)
	require.NoError(t, err)
	require.Equal(t, u.Host+u.Path, f.target.Host())
	password, _ := u.User.Password()
	for want, wrong := range map[string]string{
		"password authentication failed": strings.Replace(f.url, password, password+"x", 1),
		"does not exist":                 strings.Replace(f.url, u.Path, "/missing", 1),
	} {
		_, err := sink.Database{Table: "t"}.Replica().Open(t.Context(), secretEnv(wrong))
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), password)
		require.NotContains(t, err.Error(), "gave up after")
	}
}

func TestAnOrdinaryRoleNeedsOnlyItsSchema(t *testing.T) {
	admin := newPostgres(t)
	u, err := url.Parse(admin.url)
	require.NoError(t, err)
	role := u.Path[1:]
	admin.exec("CREATE ROLE " + role + " LOGIN PASSWORD 'p'; CREATE SCHEMA gold; GRANT USAGE, CREATE ON SCHEMA gold TO " + role)
	u.User = url.UserPassword(role, "p")
	f := openDatabase(t, u.String(), "gold.t")
	f.apply(f.whole("(1, 'a')"))
	load := f.changes("(1)", "(2, 'b')")
	admin.shows("true", "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = '"+role+"'")
	f.apply(load)
	admin.shows("2|b|t|2", "SELECT id, name, target, version FROM gold.t, gold.atlas_positions")

	f = openDatabase(t, u.String(), "public.t")
	f.refuse(f.whole(""), fault.Failed, "permission denied", "CREATE on its schema")
}

const cancelRequest = 80877102

// cutter is a TCP proxy that, once armed, cuts the connection at the first message that holds at
// and follows a COPY.
type cutter struct {
	server, at string
	// deliver lets that message reach the server.
	deliver bool
	armed   atomic.Bool
}

func (c *cutter) serve(client net.Conn) {
	defer client.Close()
	server, err := net.Dial("tcp", c.server)
	if err != nil {
		return
	}
	defer server.Close()
	go relay(server, func(reply []byte) bool {
		_, err := client.Write(reply)
		return err == nil
	})
	copied := false
	relay(client, func(message []byte) bool {
		// The client's request to cancel, on a connection of its own, would abort the commit in doubt.
		if len(message) >= 8 && binary.BigEndian.Uint32(message[4:]) == cancelRequest {
			return false
		}
		copied = copied || bytes.Contains(message, []byte("COPY "))
		cut := copied && bytes.Contains(message, []byte(c.at)) && c.armed.CompareAndSwap(true, false)
		if cut {
			client.Close()
		}
		if !cut || c.deliver {
			_, err = server.Write(message)
		}
		return !cut && err == nil
	})
}

func relay(from net.Conn, pass func([]byte) bool) {
	buffer := make([]byte, 1<<16)
	for {
		if n, err := from.Read(buffer); err != nil || !pass(buffer[:n]) {
			return
		}
	}
}

func TestACutConnectionAppliesTheLoadExactlyOnce(t *testing.T) {
	for name, c := range map[string]*cutter{
		"before the commit": {at: "commit\x00"},
		"after the commit":  {at: "commit\x00", deliver: true},
		"during the copy":   {at: "new", deliver: true},
	} {
		t.Run(name, func(t *testing.T) {
			direct := newPostgres(t)
			direct.apply(direct.whole("(1, 'old')"))
			// The slow commit makes the next attempt arrive while the first is still in doubt.
			direct.exec(`CREATE TABLE log (id bigint);
				CREATE FUNCTION log() RETURNS trigger LANGUAGE plpgsql AS
					'BEGIN INSERT INTO log VALUES (NEW.id); PERFORM pg_sleep(0.3); RETURN NULL; END';
				CREATE CONSTRAINT TRIGGER log AFTER INSERT OR UPDATE ON t INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION log()`)
			u, err := url.Parse(direct.url)
			require.NoError(t, err)
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			require.NoError(t, err)
			t.Cleanup(func() { listener.Close() })
			c.server, u.Host = u.Host, listener.Addr().String()
			go func() {
				for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
					go c.serve(client)
				}
			}()

			f := openDatabase(t, u.String(), "t")
			f.version = direct.version
			load := f.changes("(1)", "(2, 'new')")
			c.armed.Store(true)
			f.apply(load)
			require.False(t, c.armed.Load(), "the connection was never cut")
			direct.shows("2|new", "SELECT * FROM t")
			direct.shows("2", "SELECT * FROM log")
		})
	}
}
