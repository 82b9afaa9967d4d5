package sink_test

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/sink"
)

func TestLoadsMoveRowsAndPositionTogether(t *testing.T) {
	eachDatabase(t, func(f *fixture) {
		require.Equal(f, sink.State{}, f.state())
		_, err := f.target.Export(f.Context(), f.schema, filepath.Join(f.TempDir(), "x"))
		require.ErrorContains(f, err, "does not exist")
		f.apply(f.whole("(1, 'a'), (2, 'b'), (3, NULL)"))
		f.apply(f.changes("(1), (99)", "(3, 'c'), (4, 'd')"))
		f.shows("2|b 3|c 4|d", "SELECT * FROM t ORDER BY id")
		f.apply(f.changes("", ""))
		f.apply(f.whole("(4, NULL), (5, 'e')"))
		f.holds("(4, NULL), (5, 'e')")
	})
}

func TestKeysCompareNullSafely(t *testing.T) {
	eachDatabase(t, func(f *fixture) {
		f.schema, f.key = schema.Schema{field("v", text), field("a", long), field("b", text)}, []string{"B", "a"}
		f.apply(f.whole("('old', 1, NULL), ('old', NULL, NULL), ('old', NULL, 'x'), ('old', 1, 'x'), ('old', 1, ''), ('old', 2, NULL)"))
		f.apply(f.changes("('x', NULL), (NULL, 2), ('', 1)", "('new', 1, NULL), ('new', NULL, NULL), ('new', 3, NULL)"))
		f.holds("('new', 1, NULL), ('new', NULL, NULL), ('new', 3, NULL), ('old', 1, 'x')")
		f.apply(f.whole("('last', 1, NULL), ('last', NULL, 'x')"))
		f.holds("('last', 1, NULL), ('last', NULL, 'x')")
	})
}

func TestTablesWithoutAKeyOrWithNothingElse(t *testing.T) {
	eachDatabase(t, func(f *fixture) {
		f.key = nil
		f.apply(f.whole("(1, 'a'), (1, 'a')"))
		f.apply(f.whole("(1, 'a'), (2, 'a'), (2, 'a')"))
		f.holds("(1, 'a'), (2, 'a'), (2, 'a')")
		f.refuse(f.changes("", "(3, 'c')"), fault.Failed, "without a key")

		f.key = []string{"id", "name"}
		f.apply(f.whole("(1, 'a'), (1, 'b')"))
		f.apply(f.changes("(1, 'a')", "(1, 'b'), (2, 'b')"))
		f.holds("(1, 'b'), (2, 'b')")

		f.key = nil
		f.apply(f.whole("(1, 'b'), (1, 'b')"))
		f.holds("(1, 'b'), (1, 'b')")
	})
}

func TestDuplicateKeysAreRefused(t *testing.T) {
	eachDatabase(t, func(f *fixture) {
		for range 2 {
			f.refuse(f.whole("(7, 'a'), (7, 'b')"), fault.Rejected, "several rows have the key (id) = (7)")
			f.refuse(f.whole("(NULL, 'a'), (NULL, 'b')"), fault.Rejected, "several rows have the key")
			f.apply(f.whole("(7, 'a')"))
		}
	})
}

// Each value must come back as it went in, and must find its own row when it is the key.
func TestEveryTypeRoundTripsAndServesAsAKey(t *testing.T) {
	of := schema.Of
	stamps := []string{
		"'1969-12-31 23:59:59.999999'", "'2024-02-29 01:02:03.000004'", "'0044-03-15 (BC) 12:00:00'",
		"'12345-01-01 00:00:00'", "'infinity'", "'-infinity'",
	}
	scalars := []struct {
		typ    schema.Type
		values []string
	}{
		{of(schema.Boolean), []string{"true", "false"}},
		{of(schema.Byte), []string{"-128", "127"}},
		{of(schema.Short), []string{"-32768", "32767"}},
		{of(schema.Integer), []string{"-2147483648", "2147483647"}},
		{long, []string{"-9223372036854775808", "9223372036854775807", "9007199254740993"}},
		{of(schema.Float), []string{"'0.1'", "'3.4028235e38'", "'1e-45'", "'nan'", "'inf'", "'-inf'"}},
		{of(schema.Double), []string{"'0.30000000000000004'", "'1.7976931348623157e308'", "'5e-324'", "'3'", "'nan'", "'inf'", "'-inf'"}},
		{schema.DecimalOf(5, 3), []string{"'20'", "'17.685'", "'-0.001'", "'0'"}},
		{schema.DecimalOf(38, 0), []string{"repeat('9', 38)", "'-' || repeat('9', 38)", "'18446744073709551615'", "'100'"}},
		{schema.DecimalOf(38, 38), []string{"'0.' || repeat('9', 38)", "'-0.' || repeat('0', 37) || '1'"}},
		{text, []string{"''", "'007'", `'\N'`, `'\.'`, `'\u0000'`, "'null'", `'a''"é😀\' || chr(9) || chr(10) || chr(13) || chr(1)`}},
		{of(schema.Binary), []string{"''", `'\x00\xFF\x5C'`}},
		{of(schema.Date), []string{"'1969-12-31'", "'0001-01-01'", "'0001-02-29 (BC)'", "'4000-01-01 (BC)'", "'100000-12-31'", "'infinity'", "'-infinity'"}},
		{of(schema.Timestamp), stamps},
		{of(schema.TimestampNTZ), stamps},
	}
	eachDatabase(t, func(f *fixture) {
		for i, scalar := range scalars {
			f := openDatabase(f.T, f.url, fmt.Sprint("t", i))
			inner := schema.StructOf(field("x", scalar.typ), field(`l "`, schema.ArrayOf(scalar.typ)))
			f.schema = schema.Schema{
				field("k", scalar.typ), field("list", schema.ArrayOf(inner)), field("map", schema.MapOf(text, scalar.typ)), field("s", inner),
			}
			f.key = []string{"k", "s"}
			rows := "SELECT NULL AS k, NULL, NULL, NULL AS s"
			for _, value := range scalar.values {
				rows += fmt.Sprintf(` UNION ALL SELECT v, [{'x': v, 'l "': [v, NULL]}, NULL, {'x': NULL, 'l "': []}], MAP {'zz': v, 'a': NULL},
					{'x': v, 'l "': NULL::%[2]s[]} FROM (SELECT (%[1]s)::%[2]s AS v)`, value, duckType(scalar.typ))
			}
			f.apply(f.whole(rows))
			f.holds(rows)
			f.apply(f.changes("", rows))
			f.holds(rows)
			f.apply(f.changes("SELECT k, s FROM ("+rows+")", ""))
			f.holds("")
			f.db.Close()
		}
	})
}

func TestNamesStayNames(t *testing.T) {
	eachDatabase(t, func(f *fixture) {
		f.exec("CREATE TABLE bystander (x integer)")
		const table = `Odd"; DROP TABLE bystander; -- %s $1 ?`
		f = openDatabase(f.T, f.url, table)
		f.schema = schema.Schema{field(`select "%d" $1`, long), field("a'b ?, :c", text), field("t", text), field("rowid", text)}
		f.key = []string{f.schema[0].Name, "t"}
		f.apply(f.whole("(1, 'a', 't', 'r'), (2, 'b', 't', 'r')"))
		f.apply(f.changes("(1, 't')", "(2, 'c', 't', 'r')"))
		f.apply(f.whole("(2, 'c', 't', 'r')"))
		f.holds("(2, 'c', 't', 'r')")
		f.shows("0", "SELECT count(*) FROM bystander")
	})
}

func TestAStaleLoadIsOvertaken(t *testing.T) {
	eachDatabase(t, func(f *fixture) {
		first := f.whole("(1, 'first')")
		f.apply(first)
		stale, staleWhole := f.changes("", "(1, 'stale')"), f.whole("(1, 'stale')")
		f.apply(f.changes("", "(1, 'new')"))
		for _, load := range []sink.Load{first, stale, staleWhole} {
			f.refuse(load, fault.Overtaken, "version 4 of gold.t")
		}
		f.holds("(1, 'new')")
	})
}

func TestRacingLoads(t *testing.T) {
	eachDatabase(t, func(f *fixture) {
		errs := make([]error, 8)
		start := make(chan struct{})
		var wg sync.WaitGroup
		for i := range errs {
			racer := openDatabase(f.T, f.url, fmt.Sprint("fresh.t", i/2))
			load := racer.whole(fmt.Sprintf("(%d, 'x')", i))
			wg.Go(func() {
				<-start
				errs[i] = racer.target.Apply(f.Context(), load)
			})
		}
		close(start)
		wg.Wait()
		for i := 0; i < len(errs); i += 2 {
			winner, loser := i, i+1
			if errs[winner] != nil {
				winner, loser = loser, winner
			}
			require.NoError(f, errs[winner])
			require.Equal(f, fault.Overtaken, fault.Of(errs[loser]), "%v", errs[loser])
			openDatabase(f.T, f.url, fmt.Sprint("fresh.t", i/2)).holds(fmt.Sprintf("(%d, 'x')", winner))
		}
	})
}

// Emptying the target first and filling it afterwards loses the old rows when the load fails.
func TestAFailedLoadLeavesTheOldRows(t *testing.T) {
	eachDatabase(t, func(f *fixture) {
		for _, f.key = range [][]string{nil, {"id"}} {
			f.apply(f.whole("(1, 'old')"))
			broken := f.whole("SELECT i, 'new' FROM range(20000) r(i)")
			broken.Upserts = append(broken.Upserts, filepath.Join(f.TempDir(), "gone.parquet"))
			f.refuse(broken, fault.Failed, "gone.parquet")
			ctx, cancel := context.WithCancel(f.Context())
			cancel()
			require.ErrorIs(f, f.target.Apply(ctx, f.whole("")), context.Canceled)
			f.holds("(1, 'old')")
			f.apply(f.whole(""))
			f.shows("0", "SELECT count(*) FROM t")
		}
	})
}

func TestWhatUsersAddedSurvives(t *testing.T) {
	eachDatabase(t, func(f *fixture) {
		f.apply(f.whole("(1, 'a'), (2, 'b'), (NULL, 'n')"))
		f.exec(`ALTER TABLE t ADD COLUMN note text; UPDATE t SET note = 'mine';
			CREATE UNIQUE INDEX by_name ON t (name); CREATE VIEW v AS SELECT name, note FROM t`)
		f.apply(f.changes("", "(1, 'c')"))
		f.apply(f.whole("(1, 'd'), (3, 'b'), (NULL, 'n')"))
		f.shows("b|NULL d|mine n|mine", "SELECT * FROM v ORDER BY name")
		f.refuse(f.changes("", "(4, 'b')"), fault.Rejected, "name")

		f.schema = append(slices.Clone(f.schema), field("note", text))
		f.refuse(f.changes("", "(1, 'd', 'theirs')"), fault.Usage, `"note"`, "--batch")
	})
}

func TestSchemaChanges(t *testing.T) {
	eachDatabase(t, func(f *fixture) {
		f.apply(f.whole("(1, 'a'), (2, 'a')"))
		f.exec("ALTER TABLE t ADD COLUMN note text; UPDATE t SET note = 'mine'; CREATE INDEX by_name ON t (name)")
		f.schema = schema.Schema{field("id", long), field("size", long), field("name", text)}
		f.apply(f.changes("", "(2, 20, 'a')"))
		f.holds("(1, NULL, 'a'), (2, 20, 'a')")

		f.exec("CREATE INDEX by_size ON t (size)")
		f.schema = schema.Schema{field("id", text), field("name", long)}
		f.apply(f.whole("('1', 10), ('007', 70)"))
		f.holds("('1', 10), ('007', 70)")
		f.shows("007|NULL 1|mine", "SELECT id, note FROM t ORDER BY id")
		f.exec("DROP INDEX by_name; ALTER TABLE t ADD COLUMN size integer")

		f.schema, f.key = schema.Schema{field("id", long), field("code", text)}, []string{"code"}
		f.apply(f.whole("(1, 'x'), (1, 'y')"))
		f.apply(f.changes("('x')", "(1, 'z')"))
		f.holds("(1, 'y'), (1, 'z')")

		f.exec("CREATE VIEW v AS SELECT id FROM t")
		f.schema = f.schema[1:]
		f.refuse(f.whole("('x')"), fault.Failed, "view v", "drop what depends on the column")
	})
}

func TestATargetThatWasTamperedWithIsRebuilt(t *testing.T) {
	eachDatabase(t, func(f *fixture) {
		for _, f.key = range [][]string{{"id"}, nil} {
			for _, tampering := range []string{
				"DROP TABLE t",
				"DROP TABLE t; CREATE TABLE t (id bigint, name text); INSERT INTO t VALUES (9, 'z')",
				"DELETE FROM t",
				"ALTER TABLE t DROP COLUMN name",
				"ALTER TABLE t RENAME TO old" + strings.Join(f.key, ""),
			} {
				f.apply(f.whole("(1, 'a')"))
				begun := f.changes("", "(2, 'b')")
				f.exec(tampering)
				require.Equal(f, sink.State{Position: begun.From}, f.state(), tampering)
				if f.key != nil {
					f.refuse(begun, fault.Overtaken, "rebuild")
				}
				f.apply(f.whole("(1, 'a'), (2, 'b')"))
				f.holds("(1, 'a'), (2, 'b')")
			}
		}
	})
}

func TestATableFromAnotherToolIsAdopted(t *testing.T) {
	eachDatabase(t, func(f *fixture) {
		f.exec("CREATE TABLE t (id bigint PRIMARY KEY, name varchar); INSERT INTO t VALUES (1, 'a'), (2, 'b')")
		require.Equal(f, sink.State{Exists: true}, f.state())
		f.apply(f.changes("(1)", "(3, 'c')"))
		f.holds("(2, 'b'), (3, 'c')")
	})
}

func TestANewerPositionFormatIsRefused(t *testing.T) {
	eachDatabase(t, func(f *fixture) {
		f.apply(f.whole("(1, 'a')"))
		load := f.whole("")
		f.exec("UPDATE atlas_positions SET format = 2; ALTER TABLE atlas_positions DROP COLUMN stamp")
		_, err := f.target.State(f.Context())
		require.ErrorContains(f, err, "upgrade Atlas")
		require.ErrorContains(f, f.target.Apply(f.Context(), load), "upgrade Atlas")
		f.shows("1|a", "SELECT * FROM t")
	})
}

func TestReadersNeverSeeAHalfLoadedTable(t *testing.T) {
	eachDatabase(t, func(f *fixture) {
		for _, f.key = range [][]string{{"id"}, nil} {
			f.apply(f.whole("SELECT i, 'old' FROM range(5000) r(i)"))
			load, done := f.whole("SELECT i + 100, 'new' FROM range(5000) r(i)"), make(chan error, 1)
			go func() { done <- f.target.Apply(f.Context(), load) }()
			for len(done) == 0 {
				require.Contains(f, []string{"old|5000", "new|5000"}, rowsOf(f.T, f.db, "SELECT name, count(*) FROM t GROUP BY name"))
			}
			require.NoError(f, <-done)
		}
	})
}
