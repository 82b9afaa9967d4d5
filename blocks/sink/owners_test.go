package sink_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks/sink"
	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/testkit/testenv"
)

// ownedType is a value on its way into a column of the owner's type. It is refused if stored is empty.
type ownedType struct {
	target        string
	source        schema.Type
	value, stored string
}

func (c ownedType) check(f *fixture, table, typeOf string) {
	f.exec(fmt.Sprintf("CREATE TABLE %s (id bigint PRIMARY KEY, v %s)", table, c.target))
	typeOf = fmt.Sprintf(typeOf, table)
	typ := rowsOf(f.T, f.db, typeOf)
	f = openDatabase(f.T, f.url, table)
	f.schema = schema.Schema{field("id", long), field("v", c.source)}
	row := "(7, " + c.value + ")"
	if c.stored == "" {
		f.refuse(f.whole(row), fault.Rejected, `column "v" of the row with key`, "7")
		f.apply(f.whole("(1, NULL)"))
		f.refuse(f.changes("", row), fault.Rejected, `column "v"`)
	} else {
		f.apply(f.whole("(7, NULL)"))
		f.apply(f.changes("", row))
		f.shows(c.stored, "SELECT CAST(v AS text) FROM "+table)
		f.key = nil
		f.apply(f.whole(row))
		f.shows(c.stored, "SELECT CAST(v AS text) FROM "+table)
	}
	f.shows(typ, typeOf)
}

var double, stamp = schema.Of(schema.Double), schema.Of(schema.Timestamp)

func TestAnOwnersTypesStayAndValuesAreConvertedOrRefused(t *testing.T) {
	f := openDatabase(t, testenv.PostGIS(t)+"&timezone=Asia/Tokyo", "t")
	f.exec(`CREATE TYPE mood AS ENUM ('glad', 'sad'); CREATE DOMAIN price AS numeric(6,2) CHECK (VALUE > 0); CREATE DOMAIN prices AS price[]`)
	const id = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
	for i, c := range []ownedType{
		{"uuid", text, "upper('" + id + "')", id},
		{"uuid", text, "'nonsense'", ""},
		{"jsonb", text, `'{"a":1}'`, `{"a": 1}`},
		{"json", schema.StructOf(field("a", long)), "{'a': 1}", `{"a":1}`},
		{"inet", text, "'10.0.0.1/8'", "10.0.0.1/8"},
		{"time", text, "'10:30'", "10:30:00"},
		{"time", text, "'10:30+02'", ""},
		{"time(0)", text, "'10:30:00.5'", ""},
		{"text[]", schema.ArrayOf(text), `['a,b', NULL, 'NULL', '"\', '']`, `{"a,b",NULL,"NULL","\"\\",""}`},
		{"integer[]", schema.ArrayOf(schema.ArrayOf(long)), "[[1, 2], [3, 4]]", "{{1,2},{3,4}}"},
		{"numeric(12,2)", schema.DecimalOf(5, 1), "1.5", "1.50"},
		{"numeric(12,2)", schema.DecimalOf(10, 3), "1.005", ""},
		{"numeric(12,2)", double, "0.1", "0.10"},
		{"integer", long, "2147483648", ""},
		{"bigint", schema.DecimalOf(5, 2), "500.00", "500"},
		{"bigint", schema.DecimalOf(5, 2), "5.01", ""},
		{"bigint", double, "4611686018427387904", "4611686018427387904"},
		{"bigint", double, "0.5", ""},
		{"smallint[]", schema.ArrayOf(schema.DecimalOf(5, 2)), "[0, -10]", "{0,-10}"},
		{"integer", text, "'70.0'", "70"},
		{"integer", text, "'0'", "0"},
		{"integer", text, "'007'", ""},
		{"integer[]", schema.ArrayOf(text), "['1', '-07']", ""},
		{"numeric", text, "'007'", ""},
		{"numeric", text, "'0.07'", "0.07"},
		{"real", double, "0.1", "0.1"},
		{"real", double, "0.123456789", ""},
		{"double precision", long, "9007199254740993", ""},
		{"text", long, "5", "5"},
		{"varchar(3)", text, "'abcd'", ""},
		{"varchar(3)", text, "'abc '", ""},
		{"bytea", text, `'a\b'`, `\x615c62`},
		{"date", text, "'01/02/2025'", ""},
		{"date[]", schema.ArrayOf(text), "['2025-01-02', 'today']", ""},
		{"date[]", text, "'{2025-01-02,01/02/2025}'", ""},
		{"date[]", schema.ArrayOf(text), "['2025-01-02', NULL]", "{2025-01-02,NULL}"},
		{"time[]", schema.ArrayOf(text), "['now']", ""},
		{"timestamp", text, "'2025-01-02 03:00:00.123456789'", ""},
		{"timestamp", text, "'2025-01-02 03:00:00.123456000'", "2025-01-02 03:00:00.123456"},
		{"timestamp", text, "'2016-12-31 23:59:60'", ""},
		{"timestamptz[]", schema.ArrayOf(text), "['2025-01-02 03:00:00.0000001Z']", ""},
		{"time", text, "'03:00:00.1234567'", ""},
		{"interval", text, "'1.1234567 seconds'", ""},
		{"date", stamp, "'2025-01-02 03:00:00Z'", ""},
		{"timestamp", stamp, "'2025-01-02 03:00:00Z'", "2025-01-02 03:00:00"},
		{"timestamptz", text, "'2025-01-02 03:00'", "2025-01-02 12:00:00+09"},
		{"mood", text, "'glad'", "glad"},
		{"mood", text, "'cross'", ""},
		{"price", double, "-1", ""},
		{"prices", schema.ArrayOf(double), "[1.5]", "{1.50}"},
		{"prices", schema.ArrayOf(double), "[1.555]", ""},
	} {
		t.Run(c.target+" "+c.value, func(t *testing.T) {
			c.check(openDatabase(t, f.url, "t"), fmt.Sprint("t", i), strings.Replace(columnTypes, "'t'", "'%s'", 1))
		})
	}

	f.exec("CREATE TABLE t (id bigint, shape geography(Point))")
	f.schema = schema.Schema{field("id", long), schema.Geometry("shape", 4326)}
	f.apply(f.whole("(1, " + point + ")"))
	f.shows("SRID=4326;POINT(8.5 47.4)", "SELECT ST_AsEWKT(shape) FROM t")
	f.refuse(f.changes("", "(2, ST_AsWKB('POINT(0 100)'::GEOMETRY))"), fault.Rejected, `column "shape"`)
}

func TestAnOwnersTypesStayInSQLite(t *testing.T) {
	url := sqliteURL(t)
	for i, c := range []ownedType{
		{"NUMERIC(12,2)", schema.DecimalOf(12, 2), "1.50", "1.5"},
		{"NUMERIC", schema.DecimalOf(38, 20), "1.00000000000000000001", ""},
		{"DATE", schema.Of(schema.Date), "'2025-01-02'", "2025-01-02"},
		{"UUID", text, "'007'", ""},
		{"REAL", long, "9007199254740993", ""},
		{"TEXT", long, "5", "5"},
	} {
		t.Run(c.target+" "+c.value, func(t *testing.T) {
			c.check(openDatabase(t, url, "t"), fmt.Sprint("t", i), "SELECT type FROM pragma_table_info('%s')")
		})
	}
}

func TestOnlyTheTypesThatAtlasChoseFollowTheSource(t *testing.T) {
	f := newPostgres(t)
	f.schema = schema.Schema{field("id", long), field("name", text), field("n", long)}
	f.apply(f.whole("(1, '1.5', 1)"))
	f.exec("ALTER TABLE t ALTER name TYPE numeric(12,2) USING name::numeric")
	f.apply(f.whole("(1, '2.5', 1)"))
	for _, typ := range []schema.Type{schema.DecimalOf(12, 2), schema.DecimalOf(3, 1)} {
		f.schema = schema.Schema{field("id", long), field("name", typ), field("n", text)}
		f.apply(f.whole("(1, 2.5, 'x')"))
		f.shows("bigint numeric(12,2) text", columnTypes)
	}
}

func TestKeysThatTheOwnersTypeMakesEqual(t *testing.T) {
	f := newPostgres(t)
	f.exec("CREATE TABLE t (id numeric PRIMARY KEY, name text, note text)")
	f.schema = schema.Schema{field("id", text), field("name", text)}
	f.refuse(f.whole("('1', 'a'), ('1.0', 'b')"), fault.Rejected, "several rows have the key")
	f.apply(f.whole("('1', 'a')"))
	f.exec("UPDATE t SET note = 'mine'")
	joins := f.changes("", "('1.0', 'b')")
	joins.Inserted = 1
	f.refuse(joins, fault.Rejected, "equals that of another row")
	replaces := f.changes("('1')", "('1.0', 'b'), ('2', 'c')")
	replaces.Inserted = 2
	f.apply(replaces)
	f.shows("1.0|b|mine 2|c|NULL", "SELECT * FROM t ORDER BY id")
}

func TestKeysThatACollationMakesEqualInSQLite(t *testing.T) {
	f := openDatabase(t, sqliteURL(t), "t")
	f.exec("CREATE TABLE t (id TEXT COLLATE NOCASE, name TEXT)")
	f.schema = schema.Schema{field("id", text), field("name", text)}
	f.refuse(f.whole("('a', 'x'), ('A', 'y')"), fault.Rejected, "several rows have the key")
	f.apply(f.whole("('a', 'x')"))
	f.refuse(f.changes("", "('A', 'y')"), fault.Rejected, "UNIQUE")
	f.apply(f.changes("('a')", "('A', 'y')"))
	f.holds("('A', 'y')")
}

func TestAConflictClauseDropsNoRowInSQLite(t *testing.T) {
	for _, resolution := range []string{"REPLACE", "ignore"} {
		f := openDatabase(t, sqliteURL(t), "t")
		f.exec("CREATE TABLE t (id TEXT, name TEXT UNIQUE ON CONFLICT " + resolution + ")")
		f.schema = schema.Schema{field("id", text), field("name", text)}
		f.refuse(f.whole("('a', 'x'), ('b', 'x')"), fault.Rejected, "UNIQUE")
		f.apply(f.whole("('a', 'x'), ('b', 'y')"))
		f.refuse(f.changes("", "('b', 'x')"), fault.Rejected, "UNIQUE")
		f.refuse(f.changes("", "('c', 'x')"), fault.Rejected, "UNIQUE")
		f.holds("('a', 'x'), ('b', 'y')")
	}
}

func TestAValueThatAKeptTypeRefusesNamesTheStatementThatMendsIt(t *testing.T) {
	for _, c := range []struct {
		from, to         schema.Type
		value, statement string
	}{
		{long, text, "'x'", `ALTER TABLE "public"."t" ALTER COLUMN "v" TYPE text USING "v"::text`},
		{schema.DecimalOf(5, 1), schema.DecimalOf(6, 2), "1.25", `ALTER TABLE "public"."t" ALTER COLUMN "v" TYPE numeric(6,2) USING "v"::text::numeric(6,2)`},
		{schema.DecimalOf(5, 2), long, "5000", `ALTER TABLE "public"."t" ALTER COLUMN "v" TYPE bigint USING "v"::text::numeric::bigint`},
	} {
		f := newPostgres(t)
		f.schema = schema.Schema{field("id", long), field("v", c.from)}
		f.apply(f.whole("(1, 1)"))
		f.exec("DELETE FROM atlas_positions")
		f.schema = schema.Schema{field("id", long), field("v", c.to)}
		row := "(1, " + c.value + ")"
		f.refuse(f.whole(row), fault.Rejected, c.statement)
		f.exec(c.statement)
		f.apply(f.whole(row))
		f.holds(row)
	}
}

func TestAPublishedTargetLoads(t *testing.T) {
	const partitioned = `CREATE TABLE t (id bigint, name text) PARTITION BY LIST (id);
		CREATE TABLE t1 PARTITION OF t FOR VALUES IN (1); CREATE TABLE rest PARTITION OF t DEFAULT;`
	for name, c := range map[string]struct{ before, after, identities string }{
		"from the start":  {before: "CREATE PUBLICATION p FOR ALL TABLES", identities: "f"},
		"later":           {after: "CREATE PUBLICATION p FOR TABLES IN SCHEMA public", identities: "f"},
		"by a row filter": {after: "CREATE PUBLICATION p FOR TABLE t WHERE (name <> '')", identities: "f"},
		"inserts only":    {after: "CREATE PUBLICATION p FOR ALL TABLES WITH (publish = 'insert')", identities: "d"},
		"by partition":    {before: partitioned + "CREATE PUBLICATION p FOR ALL TABLES", identities: "d f f"},
		"by its root":     {before: partitioned + "CREATE PUBLICATION p FOR TABLE t WITH (publish_via_partition_root)", identities: "f f f"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newPostgres(t)
			f.exec(c.before)
			f.apply(f.whole("(1, 'a'), (2, 'b'), (NULL, 'n')"))
			f.exec(c.after)
			f.apply(f.changes("(1)", "(NULL, 'm')"))
			f.holds("(2, 'b'), (NULL, 'm')")
			f.shows(c.identities, "SELECT relreplident::text FROM pg_class WHERE relname IN ('t', 't1', 'rest') ORDER BY 1")
		})
	}
	f := newPostgres(t)
	f.key = nil
	f.apply(f.whole("(1, 'a')"))
	f.exec("CREATE PUBLICATION p FOR ALL TABLES")
	f.apply(f.whole("(2, 'b'), (2, 'b')"))
	f.holds("(2, 'b'), (2, 'b')")
}

func TestPartitionedTargets(t *testing.T) {
	f := newPostgres(t)
	f.exec("CREATE TABLE t (id bigint, name text) PARTITION BY LIST (name); CREATE TABLE a PARTITION OF t FOR VALUES IN ('a', 'b')")
	f.refuse(f.whole("(1, 'a')"), fault.Usage, "partitioned by LIST (name)", "Replicate.Key")
	f.key = []string{"id", "name"}
	f.apply(f.whole("(1, 'a')"))
	f.refuse(f.changes("", "(2, 'c')"), fault.Rejected, "create a partition")
	f.apply(f.changes("(1, 'a')", "(1, 'b')"))
	f.holds("(1, 'b')")
}

// asRole returns the target as a new role sees it, after statements in which %[1]s is the role.
func (f *fixture) asRole(to sink.Database, grants string) *fixture {
	role, url := testenv.Role(f.T, f.url)
	f.exec(fmt.Sprintf(grants, role))
	limited := open(f.T, to, secretEnv(url))
	limited.url, limited.db, limited.version = f.url, f.db, f.version
	return limited
}

const mayWrite = "GRANT SELECT, INSERT, UPDATE, DELETE ON t, atlas_positions TO %[1]s;"

func TestRowSecurityOnATarget(t *testing.T) {
	owner := newPostgres(t)
	owner.apply(owner.whole("(1, 'a'), (2, 'hidden')"))
	load := owner.whole("(3, 'c')")
	owner.exec("ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON t USING (name <> 'hidden')")
	f := owner.asRole(sink.Database{Table: "t"}, mayWrite)
	require.ErrorContains(t, f.target.Apply(t.Context(), load), "AllowRowSecurity")
	_, err := f.target.State(t.Context())
	require.Equal(t, fault.Usage, fault.Of(err))
	owner.holds("(1, 'a'), (2, 'hidden')")

	f = owner.asRole(sink.Database{Table: "t", AllowRowSecurity: true}, mayWrite)
	f.apply(load)
	f.holds("(3, 'c')")
	f.shows("2|hidden 3|c", "SELECT * FROM t ORDER BY id")
	f.refuse(f.changes("", "(2, 'b')"), fault.Rejected, "policy")
	owner.exec("CREATE POLICY keep ON t AS RESTRICTIVE FOR DELETE USING (id <> 3)")
	f.refuse(f.changes("(3)", ""), fault.Rejected, "policy", "key (3)")

	owner.exec("DROP POLICY keep ON t")
	owner.key, f.key, owner.version = nil, nil, f.version
	owner.apply(owner.whole("(2, 'hidden')"))
	f.apply(f.whole("(4, 'd'), (4, 'd')"))
	f.shows("2 4 4", "SELECT id FROM t ORDER BY id")

	owner.exec("ALTER TABLE t DISABLE ROW LEVEL SECURITY; ALTER TABLE atlas_positions ENABLE ROW LEVEL SECURITY")
	_, err = owner.asRole(sink.Database{Table: "t"}, mayWrite).target.State(t.Context())
	require.ErrorContains(t, err, `row-level security applies to this role on "public"."atlas_positions"`)
}

func TestARoleThatOnlyWritesRows(t *testing.T) {
	owner := newPostgres(t)
	owner.apply(owner.whole("(1, 'a')"))
	f := owner.asRole(sink.Database{Table: "t"}, mayWrite)
	f.apply(f.changes("(1)", "(2, 'b')"))
	f.apply(f.whole("(3, 'c')"))
	reader := f.asRole(sink.Database{Table: "t"}, "GRANT SELECT ON t, atlas_positions TO %s")
	reader.holds("(3, 'c')")
	reader.refuse(reader.whole(""), fault.Failed, "permission denied", "INSERT, UPDATE and DELETE")
	owner.exec("CREATE PUBLICATION p FOR ALL TABLES")
	f.refuse(f.changes("(3)", ""), fault.Usage, "ALTER TABLE t REPLICA IDENTITY FULL")
	owner.exec("ALTER TABLE t ADD PRIMARY KEY (id)")
	f.apply(f.changes("(3)", ""))
	f.schema = append(schema.Schema{field("more", long)}, f.schema...)
	f.refuse(f.changes("", ""), fault.Failed, "must own the table")
}

func TestTriggersMayWatchButNotChangeTheRows(t *testing.T) {
	for _, key := range [][]string{{"id"}, nil} {
		f := newPostgres(t)
		f.key = key
		f.apply(f.whole("(1, 'a'), (NULL, 'n')"))
		f.exec(`ALTER TABLE t ADD COLUMN seen text;
			CREATE FUNCTION meddle() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
				IF TG_OP = 'DELETE' THEN RETURN CASE WHEN OLD.name <> 'kept' THEN OLD END; END IF;
				IF NEW.name = 'refused' THEN RAISE 'no'; END IF;
				NEW.seen := 'yes'; NEW.name := lower(NEW.name);
				RETURN CASE WHEN NEW.name <> 'skipped' THEN NEW END; END $$;
			CREATE TRIGGER meddle BEFORE INSERT OR UPDATE OR DELETE ON t FOR EACH ROW EXECUTE FUNCTION meddle()`)
		f.apply(f.whole("(2, 'kept'), (NULL, 'm')"))
		f.shows("yes yes", "SELECT seen FROM t")
		f.refuse(f.whole("(NULL, 'm')"), fault.Rejected, "trigger", "(2")
		if key != nil {
			f.apply(f.changes("(NULL)", "(3, 'c')"))
			f.refuse(f.changes("(2)", ""), fault.Rejected, "trigger", "key (2)")
			f.refuse(f.changes("", "(4, 'skipped')"), fault.Rejected, "trigger", "key (4)")
			f.refuse(f.changes("", "(3, 'LOUD')"), fault.Rejected, "trigger", "key (3)")
			f.refuse(f.changes("", "(4, 'refused')"), fault.Failed, "a trigger refused", "meddle()")
		}
	}
	f := openDatabase(t, sqliteURL(t), "t")
	f.apply(f.whole("(1, 'a')"))
	f.exec("CREATE TRIGGER skip BEFORE INSERT ON t BEGIN SELECT RAISE(IGNORE); END")
	f.refuse(f.changes("", "(2, 'b')"), fault.Rejected, "trigger", "id=2")
}

func TestRowsThatReferToEachOther(t *testing.T) {
	for _, action := range []string{"NO ACTION", "CASCADE", "SET NULL"} {
		f := newPostgres(t)
		f.exec("CREATE TABLE t (id bigint PRIMARY KEY, parent bigint REFERENCES t ON DELETE " + action + ")")
		f.schema = schema.Schema{field("id", long), field("parent", long)}
		f.apply(f.whole("(3, 2), (2, 1), (1, NULL)"))
		f.apply(f.changes("(1)", "(2, 4), (4, NULL)"))
		f.holds("(3, 2), (2, 4), (4, NULL)")
		f.refuse(f.changes("(2)", ""), fault.Rejected, "foreign key")
		f.refuse(f.whole("(3, 2), (4, NULL)"), fault.Rejected, "foreign key")
		f.apply(f.changes("(2), (3)", ""))
		f.holds("(4, NULL)")
	}
}

func TestRewritingEveryRowSetsOffNoCascade(t *testing.T) {
	f := newPostgres(t)
	f.key = nil
	f.apply(f.whole("(1, 'a')"))
	f.exec("ALTER TABLE t ADD PRIMARY KEY (id); CREATE TABLE notes (id bigint REFERENCES t ON DELETE CASCADE); INSERT INTO notes VALUES (1)")
	f.refuse(f.whole("(1, 'b')"), fault.Usage, "notes_id_fkey of notes")
	f.exec("ALTER TABLE notes DROP CONSTRAINT notes_id_fkey, ADD FOREIGN KEY (id) REFERENCES t DEFERRABLE")
	f.apply(f.whole("(1, 'b')"))
	f.refuse(f.whole("(2, 'b')"), fault.Rejected, "notes", "drop the foreign key")
	f.shows("1", "SELECT * FROM notes")
}
