package source_test

import (
	"context"
	"net/url"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/pg"
	delivery "github.com/atlas/atlas/internal/source"
	"github.com/atlas/atlas/internal/testkit/testenv"
)

func database(t *testing.T, address string) (env delivery.Env, exec func(sql string)) {
	t.Helper()
	env = delivery.Env{Scratch: t.TempDir(), Getenv: func(string) string { return address }}
	return env, func(sql string) {
		conn, err := pgx.Connect(t.Context(), address)
		require.NoError(t, err)
		defer conn.Close(t.Context())
		_, err = conn.Exec(t.Context(), sql)
		require.NoError(t, err)
	}
}

func query(sql string) source.Postgres { return source.Postgres{URLSecret: "URL", Query: sql} }

func TestPostgresTable(t *testing.T) {
	env, exec := database(t, testenv.Postgres(t))
	exec(`DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET DateStyle = ''German''', current_database());
			EXECUTE format('ALTER DATABASE %I SET TimeZone = ''Asia/Tokyo''', current_database()); END $$;
		CREATE TABLE "Odd; name" (id int8, ok bool, r real, d numeric(6,2), day date, at timestamptz, wall timestamp,
			raw bytea, tags text[], doc jsonb, span interval, note text);
		INSERT INTO "Odd; name" VALUES (1, true, 0.1, 1.5, '2024-02-01', '2024-02-01 00:00:00.000001+01', '2024-02-01 10:00',
			'\x00ff', '{"a,b",NULL}', '{"a":1}', '1 day', '');
		INSERT INTO "Odd; name" (id) VALUES (2)`)
	from := source.Postgres{URLSecret: "URL", Table: `"Odd; name"`}
	got := readIn(t, env, from, inferred)
	require.Equal(t, "id long, ok boolean, r float, d decimal(6,2), day date, at timestamp, wall timestamp_ntz, "+
		"raw binary, tags array<string>, doc string, span string, note string", got.columns)
	require.Equal(t, []string{
		`1|true|0.1|1.50|2024-02-01|2024-01-31 23:00:00.000001|2024-02-01 10:00:00|00ff|["a,b",null]|{"a": 1}|P1D|`,
		"2|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL",
	}, got.rows)

	before := list(t, env, from)
	require.Equal(t, before, list(t, env, from))
	exec(`UPDATE "Odd; name" SET note = '' WHERE id = 2`)
	require.NotEqual(t, before[0].Checksum, list(t, env, from)[0].Checksum)

	_, err := stageIn(t, env, query(`DELETE FROM "Odd; name" RETURNING id`), inferred)
	require.ErrorContains(t, err, "read-only")
	_, err = stageIn(t, env, source.Postgres{URLSecret: "URL", Table: "missing"}, inferred)
	require.ErrorContains(t, err, `"missing" does not exist`)
}

// A scale that is taken from the first row rounds the others, and an error without the row's key
// leaves a search through the whole table.
func TestBareNumericsAreExactAndErrorsNameColumnAndKey(t *testing.T) {
	env, _ := database(t, testenv.Postgres(t))
	got := readIn(t, env, query("SELECT * FROM (VALUES (20::numeric), (17.685)) v(n);"), inferred)
	require.Equal(t, "n decimal(38,9)", got.columns)
	require.Equal(t, []string{"20.000000000", "17.685000000"}, got.rows)
	require.Equal(t, []string{"0.33333333333333333333"}, readIn(t, env, query("SELECT 1/3.0 AS n"), inferred).rows)

	for sql, column := range map[string]string{"'infinity'::timestamptz AS at": `"at"`, "'NaN'::numeric AS n": `"n"`} {
		_, err := stageIn(t, env, query("SELECT 7 AS id, "+sql), delivery.Request{Key: []string{"id"}})
		requireFault(t, fault.Rejected, err, `id = "7"`, "column "+column)
	}
}

func TestPostGISGeometryKeepsItsSRIDAndHeight(t *testing.T) {
	env, _ := database(t, testenv.PostGIS(t))
	got := readIn(t, env, query(`SELECT 'SRID=3857;POINT(0 0 1)'::geometry AS a, NULL::geometry(Point,4326) AS b`), inferred)
	require.Equal(t, "a geometry(3857), b geometry(4326)", got.columns)
	require.Equal(t, []string{"01e903000000000000000000000000000000000000000000000000f03f|NULL"}, got.rows)
}

func TestAPostgresPasswordIsInNoError(t *testing.T) {
	wrong, err := url.Parse(testenv.Postgres(t))
	require.NoError(t, err)
	wrong.User = url.UserPassword(wrong.User.Username(), "hunter2")
	for _, address := range []string{wrong.String(), "postgres://u:hunter2@[", ""} {
		env, _ := database(t, address)
		_, err := stageIn(t, env, query("SELECT 1"), inferred)
		require.Error(t, err)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestRowSecurityOnASource(t *testing.T) {
	owner := testenv.Postgres(t)
	_, exec := database(t, owner)
	role, address := testenv.Role(t, owner)
	exec(`CREATE TABLE t AS SELECT generate_series(1, 2) AS id; ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON t USING (id = 1);
		CREATE VIEW v WITH (security_invoker) AS TABLE t`)
	env, _ := database(t, address)
	exec("GRANT SELECT ON t, v TO " + role)
	for _, from := range []source.Postgres{{URLSecret: "URL", Table: "t"}, query("TABLE v")} {
		_, err := stageIn(t, env, from, inferred)
		requireFault(t, fault.Usage, err, `row-level security policy for table "t"`, "AllowRowSecurity")
		from.AllowRowSecurity = true
		require.Equal(t, []string{"1"}, readIn(t, env, from, inferred).rows)
	}
	exec("ALTER ROLE " + role + " BYPASSRLS")
	require.Equal(t, []string{"1", "2"}, readIn(t, env, query("TABLE v"), inferred).rows)
	exec("REVOKE SELECT ON t FROM " + role)
	_, err := stageIn(t, env, query("TABLE v"), inferred)
	require.ErrorContains(t, err, "grant the role SELECT")
}

func TestAFrozenBackendEndsTheReadAndASlowOneDoesNot(t *testing.T) {
	usual := pg.Patience
	pg.Patience = 2 * time.Second
	t.Cleanup(func() { pg.Patience = usual })
	address := testenv.Postgres(t)
	env, _ := database(t, address)
	require.Equal(t, []string{"1"}, readIn(t, env, query("SELECT 1 AS n FROM pg_sleep(2.5)"), inferred).rows)

	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	ended := make(chan error, 1)
	go func() {
		_, err := query("SELECT 1 FROM pg_sleep(60)").Delivery().List(ctx, env)
		ended <- err
	}()
	testenv.Freeze(t, address)
	require.ErrorContains(t, <-ended, "does not answer a request to cancel")
}
