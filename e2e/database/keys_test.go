package database

import "testing"

func TestKeysThatDifferOnlyInLetterCase(t *testing.T) {
	const caseless = "CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);"
	for name, target := range map[string]string{
		"a column's collation": caseless + "CREATE TABLE copy (id text COLLATE caseless PRIMARY KEY, n bigint)",
		"an index's collation": caseless + `CREATE TABLE copy (id text COLLATE "C" NOT NULL, n bigint); CREATE UNIQUE INDEX ON copy (id COLLATE caseless)`,
		"a domain's collation": caseless + "CREATE DOMAIN code AS text COLLATE caseless; CREATE TABLE copy (id code, n bigint)",
		"no index":             caseless + "CREATE TABLE copy (id text COLLATE caseless, n bigint)",
		"citext":               "CREATE EXTENSION citext; CREATE TABLE copy (id citext PRIMARY KEY, n bigint)",
		"citext off the path":  "CREATE SCHEMA more; CREATE EXTENSION citext SCHEMA more; CREATE TABLE copy (id more.citext PRIMARY KEY, n bigint)",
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
