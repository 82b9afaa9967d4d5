package database

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/testkit/testenv"
	"github.com/atlas/atlas/pipeline"
)

const (
	changes = "changes"
	three   = "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c');"
)

func TestLogReadsOnlyTheChanges(t *testing.T) {
	f := follow(t, three, logOf("t", "id"))
	f.after("", "first run")
	result := f.after("INSERT INTO t VALUES (4, ''), (5, NULL); UPDATE t SET v = 'x' WHERE id = 1; DELETE FROM t WHERE id = 2", changes)
	assert.Equal(t, schedule.Counts{Inserted: 2, Updated: 1, Deleted: 1}, result.Counts)
	assert.EqualValues(t, 4, result.RowsRead)
	assert.Equal(t, []string{"1|x", "3|c", "4|", "5|NULL"}, f.Rows("t"))

	version := f.Version("t")
	f.after("BEGIN; DELETE FROM t; ROLLBACK", step.Unchanged)
	assert.Equal(t, version, f.Version("t"))
	f.after("BEGIN; UPDATE t SET v = 'kept'; SAVEPOINT s; DELETE FROM t; ROLLBACK TO s; COMMIT", changes)
	f.after("SET synchronous_commit = off; UPDATE t SET v = 'not yet flushed'", changes)
	f.exec("UPDATE t SET v = 'batch'")
	f.Batch()
	f.after("UPDATE t SET v = 'after' WHERE id = 1", changes)
	assert.Contains(t, f.Rows("t"), "3|batch")
}

func TestLogHasEveryTypeAsTheSnapshotDoes(t *testing.T) {
	values := []string{
		"1::int2", "9007199254740993", "0.1::float4", "0.1::float8 + 0.2", "'NaN'::float8", "1.50::numeric(5,2)", "17.685::numeric", "true", "'é\\\n\"'::text",
		"'a'::char(3)", `'\x00ff'::bytea`, "'0001-01-01'::date", "'2024-01-31 01:02:03.000004'::timestamp", "'2024-06-01 00:00+05:30'::timestamptz",
		"'01:02+03'::timetz", "'1 year -2 days 3 seconds'::interval", "'00000000-0000-0000-0000-000000000001'::uuid", `'{"b": 1,  "a": 2}'::json`,
		`'{"b": 1.0, "a": null}'::jsonb`, "ARRAY[1, NULL]", "ARRAY['a,b', 'NULL', '']", "ARRAY[now()]", "'::1/64'::inet", "'[1,5)'::int4range",
		"tstzrange('2024-01-01', NULL)", "B'101'", "12.5::money", "'sad'::mood", "ROW(1, '2024-01-01')::pair", "5::positive", "point(0.1, 2)",
		"to_tsvector('simple', 'a b')", "'SRID=4326;POINT(1 2)'::geometry(Point, 4326)", "'POINT(1 2)'::geography",
	}
	for i := range values {
		values[i] += " AS c" + strconv.Itoa(i)
	}
	testenv.PostGIS(t)
	f := follow(t, `CREATE EXTENSION postgis; CREATE TYPE mood AS ENUM ('sad'); CREATE TYPE pair AS (n int, at timestamptz); CREATE DOMAIN positive AS int;
		CREATE TABLE t AS SELECT 1 AS id, `+strings.Join(values, ", ")+`; ALTER TABLE t ADD PRIMARY KEY (id);
		DO $$ DECLARE s text; BEGIN FOREACH s IN ARRAY ARRAY['TimeZone = ''Asia/Kolkata''', 'DateStyle = German', 'IntervalStyle = sql_standard',
			'bytea_output = escape', 'extra_float_digits = -5', 'client_encoding = LATIN1'] LOOP
			EXECUTE format('ALTER DATABASE %I SET %s', current_database(), s); END LOOP; END $$`, logOf("t", "id"))
	f.Lake.Run()
	f.after("UPDATE t SET id = 2; INSERT INTO t (id) VALUES (3)", changes)
	f.after("ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'", "types changed")
	f.after("ALTER TYPE pair ADD ATTRIBUTE extra int", "types changed")
}

func TestLogKeepsUnchangedLargeValues(t *testing.T) {
	f := follow(t, "CREATE TABLE t (id int PRIMARY KEY, n int, a text, b bytea); INSERT INTO t SELECT id, 0, "+large("id")+", "+large("-id")+"::bytea FROM generate_series(1, 4) id",
		logOf("t", "id"))
	f.Lake.Run()
	f.after("UPDATE t SET n = 1", changes)
	f.after("UPDATE t SET a = "+large("9")+" WHERE id = 1; UPDATE t SET b = NULL WHERE id = 2; UPDATE t SET n = 2", changes)
	// Two rows swap their keys, and a new row takes one that another has left.
	f.after("UPDATE t SET id = 10 WHERE id = 1; UPDATE t SET id = 1 WHERE id = 2; UPDATE t SET id = 2 WHERE id = 10; UPDATE t SET id = 5 WHERE id = 3;"+
		"INSERT INTO t VALUES (3, 0, "+large("7")+"); UPDATE t SET n = 3", changes)
	f.after(strings.Repeat("UPDATE t SET id = id + 100;", 25), "another key more than")
}

// ATLAS_HISTORIES sets how many there are of each kind of table.
func TestLogEqualsSnapshotOverRandomHistories(t *testing.T) {
	const columns = "CREATE TABLE t (id int NOT NULL, code text NOT NULL, n int, doc text"
	const halves = "CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (6); CREATE TABLE high (doc text, n int, code text NOT NULL, id int NOT NULL);" +
		"ALTER TABLE t ATTACH PARTITION high DEFAULT;"
	tables := map[string]string{
		"primary key":      columns + ", PRIMARY KEY (id))",
		"index":            columns + ", PRIMARY KEY (id)); CREATE UNIQUE INDEX i ON t (code, id) INCLUDE (n); ALTER TABLE t REPLICA IDENTITY USING INDEX i",
		"full":             columns + ", PRIMARY KEY (id)); ALTER TABLE t REPLICA IDENTITY FULL",
		"full without key": columns + "); ALTER TABLE t REPLICA IDENTITY FULL",
		"deferrable key":   columns + ", PRIMARY KEY (id) DEFERRABLE); ALTER TABLE t REPLICA IDENTITY FULL",
		"partitions":       columns + ", PRIMARY KEY (id)) PARTITION BY RANGE (id);" + halves,
		"full partitions":  columns + ", PRIMARY KEY (id)) PARTITION BY RANGE (id);" + halves + "ALTER TABLE low REPLICA IDENTITY FULL",
	}
	histories, _ := strconv.Atoi(os.Getenv("ATLAS_HISTORIES"))
	for name, table := range tables {
		for seed := range uint64(max(histories, 1)) {
			t.Run(fmt.Sprint(name, " seed ", seed), func(t *testing.T) {
				ingest := logOf("t")
				if strings.Contains(table, "PRIMARY") && seed%2 == 0 {
					ingest.Into = pipeline.Table{Name: "t", Key: []string{"id"}, DeletionVectors: seed%4 == 0}
				}
				f := follow(t, table+"; INSERT INTO t SELECT id, 'c', 0, "+large("id")+" FROM generate_series(0, 12, 2) id", ingest)
				f.Lake.Run()
				random := rand.New(rand.NewPCG(seed, uint64(len(name))))
				for range 3 {
					for range 25 {
						// A statement that would repeat a key fails, and is rolled back.
						_, _ = f.db.Exec(randomStatement(random))
					}
					f.exec("UPDATE t SET n = n + 1 WHERE id = 12")
					require.Equal(t, step.Equal, f.verify().Verdict)
					f.after("", changes)
				}
			})
		}
	}
}

func randomStatement(r *rand.Rand) string {
	id, other, doc := r.IntN(12), r.IntN(12), []string{"NULL", "'small'", large("1"), large(strconv.Itoa(r.IntN(1000)))}[r.IntN(4)]
	return []string{
		fmt.Sprintf("INSERT INTO t VALUES (%d, 'c', 0, %s)", id, doc),
		fmt.Sprintf("UPDATE t SET n = n + 1 WHERE id BETWEEN %d AND %d", id, other),
		fmt.Sprintf("UPDATE t SET doc = %s WHERE id = %d", doc, id),
		fmt.Sprintf("UPDATE t SET id = %d WHERE id = %d", other, id),
		fmt.Sprintf("UPDATE t SET id = %d WHERE id IN (%d, %d) AND id <> %[1]d", other, id, r.IntN(12)),
		fmt.Sprintf("UPDATE t SET code = 'c%d' WHERE id = %d", other, id),
		"UPDATE t SET id = 11 - id WHERE id < 12",
		fmt.Sprintf("DELETE FROM t WHERE id = %d", id),
	}[r.IntN(8)]
}

func TestLogFollowsTruncateAndRewrites(t *testing.T) {
	f := follow(t, three, logOf("t", "id"))
	f.Lake.Run()
	f.after("TRUNCATE t; INSERT INTO t VALUES (1, 'x'), (7, 'y')", "truncated")
	f.after("ALTER TABLE t ALTER v TYPE text USING upper(v)", "rewritten")
	f.after("CREATE TABLE next (LIKE t INCLUDING ALL); INSERT INTO next VALUES (8, 'z'); ALTER TABLE t RENAME TO old; ALTER TABLE next RENAME TO t", "another table")
	f.after("UPDATE old SET v = 'no'; UPDATE t SET v = 'yes'", changes)
	f.exec("TRUNCATE t")
	f.fails(schedule.Options{}, "would empty it", "--allow-shrink t")
	f.Must(schedule.Options{AllowShrink: []string{"t"}})
	f.after("INSERT INTO t VALUES (1, 'again')", changes)
}

func TestLogFollowsPartitions(t *testing.T) {
	f := follow(t, `CREATE TABLE t (id int PRIMARY KEY, v text) PARTITION BY RANGE (id); CREATE TABLE a PARTITION OF t FOR VALUES FROM (0) TO (10);
		INSERT INTO t VALUES (1, 'a'), (2, 'b')`, logOf("t", "id"))
	f.Lake.Run()
	f.after("CREATE TABLE b PARTITION OF t FOR VALUES FROM (10) TO (20)", changes)
	f.after("", step.Unchanged)
	result := f.after(`CREATE TABLE c (LIKE t); INSERT INTO c VALUES (20, 'there'), (21, 'before'); ALTER TABLE t ATTACH PARTITION c FOR VALUES FROM (20) TO (30);
		DELETE FROM t WHERE id = 21; INSERT INTO t VALUES (10, 'b')`, changes)
	assert.EqualValues(t, 3, result.RowsRead)
	f.after("TRUNCATE b", "truncated")
	f.after("ALTER TABLE t DETACH PARTITION c", "lost a partition")
	f.exec("ALTER TABLE t ATTACH PARTITION c FOR VALUES FROM (20) TO (30); INSERT INTO t VALUES (22, 'for a while')")
	f.after("ALTER TABLE t DETACH PARTITION c", "no partition of the source now")
}

func TestLogFollowsColumnsByTheBlocksRules(t *testing.T) {
	ingest := logOf("t", "id")
	f := follow(t, three, ingest)
	f.Lake.Run()
	f.after("ALTER TABLE t ADD n int DEFAULT 7", "columns")
	assert.Contains(t, f.Rows("t"), "1|a|7")
	f.after("ALTER TABLE t ALTER n SET DEFAULT 8, ALTER v SET NOT NULL; CREATE INDEX ON t (n); ANALYZE t", step.Unchanged)
	f.after("ALTER TABLE t ALTER n TYPE bigint", "columns")
	f.after("UPDATE t SET n = 1e12 WHERE id = 1", changes)

	f.exec("ALTER TABLE t RENAME v TO w; ALTER TABLE t RENAME id TO number")
	f.fails(schedule.Options{}, "lacks the column", "Formerly")
	ingest.Columns = []source.Column{{Name: "id", Type: "INTEGER", Formerly: []string{"number"}}, {Name: "v", Type: "VARCHAR", Formerly: []string{"w"}}}
	f.Use(ingest)
	f.Lake.Run()
	f.after("UPDATE t SET w = "+large("1")+" WHERE number = 1; DELETE FROM t WHERE number = 2", changes)
	f.after("UPDATE t SET number = 9 WHERE number = 1", changes)

	f.exec("ALTER TABLE t DROP n")
	f.fails(schedule.Options{}, `lacks the column "n"`, "Optional")
	ingest.Columns, ingest.NewColumns = append(ingest.Columns, source.Column{Name: "n", Type: "BIGINT", Optional: true}), blocks.RefuseColumns
	f.Use(ingest)
	f.Lake.Run()
	f.after("UPDATE t SET w = 'z'", changes)
	f.exec("ALTER TABLE t ADD twice int GENERATED ALWAYS AS (number * 2) STORED")
	f.fails(schedule.Options{}, "refuses new columns")
	ingest.NewColumns = blocks.AddColumns
	f.Use(ingest)
	f.fails(schedule.Options{}, `"twice" is generated`, "IgnoreColumns")
	ingest.NewColumns = blocks.IgnoreColumns
	f.Use(ingest)
	f.Lake.Run()
	f.after("INSERT INTO t VALUES (4, 'd')", changes)
}

func TestLogFindsWhatWasChangedAndChangedBack(t *testing.T) {
	f := follow(t, three+"CREATE UNIQUE INDEX other ON t (v); ALTER TABLE t ALTER v SET NOT NULL", logOf("t", "id"))
	f.Lake.Run()
	f.after("ALTER TABLE t REPLICA IDENTITY USING INDEX other; DELETE FROM t WHERE id = 1; ALTER TABLE t REPLICA IDENTITY DEFAULT", "another replica identity")
	f.after("ALTER TABLE t REPLICA IDENTITY FULL", step.Unchanged)
	f.after(`ALTER TABLE t DROP CONSTRAINT t_pkey; INSERT INTO t VALUES (2, 'twin'); DELETE FROM t WHERE v = 'twin'; ALTER TABLE t ADD PRIMARY KEY (id)`, "key changed")
	publication := f.value("SELECT pubname FROM pg_publication")
	f.exec("ALTER PUBLICATION " + publication + " SET (publish = 'insert')")
	f.exec("UPDATE t SET v = v || 'x'")
	f.after("ALTER PUBLICATION "+publication+" SET (publish = 'insert, update, delete, truncate')", "publication changed")
	f.exec("DROP PUBLICATION " + publication)
	f.after("UPDATE t SET v = v || 'y'", "publication changed")
	f.after("UPDATE t SET v = v || 'z'", changes)
}

func TestLogAndRowsThatDoNotFit(t *testing.T) {
	ingest := logOf("t", "id")
	f := follow(t, "CREATE TABLE t (id int PRIMARY KEY, day date); INSERT INTO t VALUES (1, '2024-01-01'), (2, '2024-01-02')", ingest)
	f.Lake.Run()
	f.exec("UPDATE t SET day = 'infinity' WHERE id = 1")
	f.fails(schedule.Options{}, "infinity", `id = "1"`)
	f.after("UPDATE t SET day = '2024-01-03' WHERE id = 1", "does not fit")

	ingest.Quarantine = true
	f.Use(ingest)
	f.Lake.Run()
	f.after("UPDATE t SET day = day + 1", changes)
	f.after("UPDATE t SET day = 'infinity' WHERE id = 1", "does not fit")
	assert.Len(t, f.Rows("t_quarantine"), 1)
	f.after("", step.Unchanged)
	f.after("DELETE FROM t WHERE id = 1", "t_quarantine")
	assert.Empty(t, f.Rows("t_quarantine"))
}

func TestVerifyComparesAFollowedTableWithItsSource(t *testing.T) {
	f := follow(t, three, logOf("t", "id"))
	f.Lake.Run()
	f.exec("UPDATE t SET v = 'later' WHERE id = 1")
	found := f.verify()
	assert.Equal(t, step.Equal, found.Verdict)
	assert.Contains(t, found.Reason, "1 change since the last run")

	f.Put(pipeline.Table{Name: "t", Key: []string{"id"}}, "SELECT * FROM (VALUES (1, 'a'), (2, 'wrong')) AS t(id, v)")
	found = f.verify()
	assert.Equal(t, step.Different, found.Verdict)
	assert.EqualValues(t, 2, found.Missing)
	f.after("", "was edited")
	f.exec("ALTER TABLE t ADD n int")
	assert.Equal(t, step.Unverified, f.verify().Verdict)
}

func TestDeclarationsThatCannotBeFollowed(t *testing.T) {
	f := follow(t, three+`CREATE VIEW v AS TABLE t; CREATE UNLOGGED TABLE u (id int PRIMARY KEY); CREATE TABLE parent (id int PRIMARY KEY);
		CREATE TABLE child () INHERITS (parent); CREATE TABLE bare (id int); CREATE TABLE coded (code text PRIMARY KEY);
		CREATE TABLE parted (id int) PARTITION BY RANGE (id)`)
	from := func(p source.Postgres) blocks.Ingest {
		p.URLSecret = "DB"
		return blocks.Ingest{From: p, Into: pipeline.Table{Name: "t"}}
	}
	changesToo, keyless, merged := logOf("t", "id"), logOf("t"), logOf("coded")
	merged.Columns = []source.Column{{Name: "code", Type: "INTEGER"}}
	changesToo.Changes = &blocks.Changes{OrderBy: "v"}
	keyless.Columns, keyless.NewColumns = []source.Column{{Name: "v", Type: "VARCHAR"}}, blocks.IgnoreColumns
	for want, ingest := range map[string]blocks.Ingest{
		"both Log and Cursor":         from(source.Postgres{Table: "t", Log: true, Cursor: "v"}),
		"move the Query":              from(source.Postgres{Query: "TABLE t", Log: true}),
		"leave out AllowRowSecurity":  from(source.Postgres{Table: "t", Log: true, AllowRowSecurity: true}),
		"cannot have Changes":         changesToo,
		"so it must be stored":        keyless,
		"may be one integer":          merged,
		"in each new partition":       logOf("parted"),
		"is a view":                   logOf("v"),
		"public.u is unlogged":        logOf("u"),
		"public.child is unlogged":    logOf("parent"),
		`"missing" does not exist`:    logOf("missing"),
		"Cursor needs a primary key":  cursorOf("bare", "id"),
		`the columns of public.t are`: cursorOf("t", "updated"),
	} {
		f.Use(ingest)
		f.fails(schedule.Options{}, want)
	}
	assert.Empty(t, f.slots(), "a refused table keeps no log")
}

func TestTextThatIsNotUnicodeHoldsNothingUpOnceItIsMended(t *testing.T) {
	admin := follow(t, "")
	name := admin.value("SELECT current_database()")
	admin.exec("CREATE DATABASE " + name + "_raw ENCODING SQL_ASCII TEMPLATE template0")
	f := followAt(t, strings.Replace(admin.Env["DB"], name, name+"_raw", 1), three, logOf("t", "id"))
	f.Lake.Run()
	f.after(`UPDATE t SET v = E'\xe9'; UPDATE t SET v = 'e'`, "the log cannot be read")
}
