package database

import (
	"testing"

	"github.com/atlas/atlas/internal/testkit/testenv"
)

const (
	origin = "CREATE TABLE origin (id bigint, name text); INSERT INTO origin VALUES (1, 'a'), (2, 'b'), (3, 'c'), (4, 'd');"
	first  = "DELETE FROM origin WHERE id = 1; UPDATE origin SET name = 'B' WHERE id = 2"
	second = "DELETE FROM origin WHERE id = 3; INSERT INTO origin VALUES (5, 'e')"
	last   = "(2,B) (4,d) (5,e)"
)

func TestADatabaseThatPublishesEveryTable(t *testing.T) {
	for key, strategy := range map[string]string{"id": "upsert", "": "replace"} {
		t.Run(strategy, func(t *testing.T) {
			w := newWorld(t, key, origin+"ALTER TABLE origin REPLICA IDENTITY FULL; CREATE PUBLICATION p FOR ALL TABLES")
			w.atlas("run", 0)
			w.follows(strategy, first, second)
			w.shows(last, "TABLE copy")
		})
	}
}

func TestRowSecurityFailsTheRunUnlessItIsAccepted(t *testing.T) {
	w := newWorld(t, "id", origin)
	role, url := testenv.Role(t, w.url)
	w.env["ORIGIN"], w.env["ATLAS_REPLICA_URL"] = url, url
	w.exec("GRANT SELECT ON origin TO " + role + "; GRANT CREATE ON SCHEMA public TO " + role)
	w.atlas("run", 0)
	w.exec("ALTER TABLE origin ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON origin USING (id <> 4)")
	w.atlas("run", 2, "AllowRowSecurity on source.Postgres")
	w.exec("ALTER TABLE copy ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY; CREATE POLICY p ON copy USING (id <> 4)")
	w.env[childAllows] = "source"
	for _, command := range []string{"run", "run --batch"} {
		w.atlas(command, 2, "AllowRowSecurity on sink.Database")
	}
	w.env[childAllows] = "source target"
	w.follows("upsert", first, second)
	w.shows(last, "TABLE copy")
}

func TestATargetOfTheOwnersTypesIsLoadedAndVerified(t *testing.T) {
	const types = "SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = 'copy'::regclass AND attnum > 0"
	w := newWorld(t, "id", `CREATE TYPE mood AS ENUM ('glad', 'sad'); CREATE DOMAIN price AS numeric(12,2) CHECK (VALUE > 0);
		CREATE TABLE copy (id uuid PRIMARY KEY, doc jsonb, host inet, at time, tags text[], cost price, mood mood);
		CREATE TABLE origin (id text, doc json, host inet, at text, tags text[], cost numeric, mood mood);
		INSERT INTO origin SELECT upper(md5(i::text)), '{"b":1,"a":[]}', '10.0.0.1', '9:30', '{"a b",NULL}', i / 2.0, 'glad' FROM generate_series(1, 4) i;
		INSERT INTO origin (id) VALUES (md5('empty'))`)
	w.atlas("run", 0)
	w.follows("upsert", "UPDATE origin SET mood = 'sad' WHERE cost = 1", "DELETE FROM origin WHERE cost = 2")
	w.shows(`(at,"time without time zone") (cost,price) (doc,jsonb) (host,inet) (id,uuid) (mood,mood) (tags,text[])`, types)
	w.shows("(t,10.0.0.1,09:30:00,t,1.00)", `SELECT doc = '{"a":[],"b":1}', host, at, tags[1] = 'a b', cost FROM copy WHERE mood = 'sad'`)

	w.exec(`UPDATE copy SET doc = '{"b":2}' WHERE mood = 'sad'`)
	w.atlas("verify", 3, "database:copy")
	w.exec("INSERT INTO origin (id) VALUES (upper(md5('empty')))")
	w.atlas("run", 3, "equals that of another row")
	w.atlas("run --batch", 3, "several rows have the key")
}

func TestAPartitionedTargetWithTriggersViewsAndGrants(t *testing.T) {
	w := newWorld(t, "id", origin+"CREATE TABLE copy (id bigint, name text) PARTITION BY LIST (name)")
	w.atlas("run", 2, "partitioned by LIST (name)")
	w.exec(`DROP TABLE copy; CREATE TABLE copy (id bigint PRIMARY KEY, name text, note text DEFAULT 'mine') PARTITION BY RANGE (id);
		CREATE TABLE low PARTITION OF copy FOR VALUES FROM (0) TO (3); CREATE TABLE high PARTITION OF copy DEFAULT;
		CREATE VIEW v AS TABLE copy; GRANT SELECT ON copy TO pg_monitor; CREATE TABLE log (entry text);
		CREATE FUNCTION log() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO log VALUES (TG_OP || OLD.id); RETURN NULL; END';
		CREATE TRIGGER log AFTER UPDATE OR DELETE ON copy FOR EACH ROW EXECUTE FUNCTION log()`)
	w.atlas("run", 0)
	w.exec("CREATE TABLE notes (id bigint REFERENCES copy ON DELETE CASCADE); INSERT INTO notes VALUES (1), (2), (4)")
	w.follows("upsert", first, second)
	w.shows("(2,B,mine) (4,d,mine) (5,e,mine)", "TABLE v")
	w.shows("(DELETE1) (DELETE3) (UPDATE2)", "TABLE log")
	w.shows("(2) (4)", "TABLE notes")
	w.shows("(t)", "SELECT has_table_privilege('pg_monitor', 'copy', 'SELECT')")
}
