package database

import "testing"

const caseless = "CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);"

func TestAnIndexOnOtherColumnsLeavesTheKeyExact(t *testing.T) {
	w := newWorld(t, "id k", caseless+`CREATE TABLE origin (id text, k bigint, n bigint); INSERT INTO origin VALUES ('a', 1, 1), ('z', 1, 1);
		CREATE TABLE copy (id text, k bigint, n bigint, PRIMARY KEY (id, k)); CREATE UNIQUE INDEX ON copy (id COLLATE caseless, n)`)
	w.atlas("run", 0)
	w.follows("upsert", "UPDATE origin SET id = 'A', n = 2 WHERE id = 'a'", "INSERT INTO origin VALUES ('b', 1, 1), ('B', 1, 2)")
	w.shows("(A,1,2) (B,1,2) (b,1,1) (z,1,1)", "TABLE copy")
}

func TestAdviceForAnArrayWorks(t *testing.T) {
	const statement = `ALTER TABLE "public"."copy" ALTER COLUMN "v" TYPE jsonb USING to_jsonb("v")`
	w := newWorld(t, "id", "CREATE TABLE origin (id text, v int[]); INSERT INTO origin VALUES ('a', '{1}'); CREATE TABLE copy (id text, v smallint[])")
	w.atlas("run", 0)
	w.exec("UPDATE origin SET v = '{50000}'")
	w.atlas("run", 3, statement)
	w.exec(statement)
	w.atlas("run", 0)
	w.shows("(a,[50000])", "TABLE copy")
}

func TestKeysThatDifferOnlyInLetterCase(t *testing.T) {
	for name, target := range map[string]string{
		"a column's collation":   caseless + "CREATE TABLE copy (id text COLLATE caseless PRIMARY KEY, n bigint)",
		"an index's collation":   caseless + `CREATE TABLE copy (id text COLLATE "C" NOT NULL, n bigint); CREATE UNIQUE INDEX ON copy (id COLLATE caseless)`,
		"a domain's collation":   caseless + "CREATE DOMAIN code AS text COLLATE caseless; CREATE TABLE copy (id code, n bigint)",
		"an exact index":         caseless + `CREATE TABLE copy (id text COLLATE caseless NOT NULL, n bigint); CREATE UNIQUE INDEX ON copy (id COLLATE "C")`,
		"citext indexed as text": "CREATE EXTENSION citext; CREATE TABLE copy (id citext NOT NULL, n bigint); CREATE UNIQUE INDEX ON copy (id text_ops)",
		"no index":               caseless + "CREATE TABLE copy (id text COLLATE caseless, n bigint)",
		"citext":                 "CREATE EXTENSION citext; CREATE TABLE copy (id citext PRIMARY KEY, n bigint)",
		"citext off the path":    "CREATE SCHEMA more; CREATE EXTENSION citext SCHEMA more; CREATE TABLE copy (id more.citext PRIMARY KEY, n bigint)",
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "id", "CREATE TABLE origin (id text, n bigint); INSERT INTO origin VALUES ('a', 1), ('b', 2), ('c', 3);"+target)
			w.atlas("run", 0)
			w.exec("INSERT INTO origin VALUES ('A', 4)")
			w.atlas("run", 3, "equals that of another row", "collation")
			w.atlas("run --batch", 3, "several rows have the key", "collation")
			w.shows("(a,1) (b,2) (c,3)", "TABLE copy")

			w.follows("upsert", "DELETE FROM origin WHERE id = 'a'", "UPDATE origin SET id = 'B' WHERE id = 'b'")
			w.shows("(A,4) (B,2) (c,3)", `SELECT id::text COLLATE "C", n FROM copy`)
		})
	}
}
