package transform_test

import (
	"database/sql"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/base/sqltext"
)

// oracle is plain DuckDB with real tables. Nothing of Atlas stands between it and a query's text.
type oracle struct {
	tb testing.TB
	db *sql.DB
}

func newOracle(tb testing.TB) oracle {
	tb.Helper()
	// With one thread, a floating-point sum is the same each time.
	db, err := sql.Open("duckdb", "?autoinstall_known_extensions=false&threads=1")
	require.NoError(tb, err)
	tb.Cleanup(func() { require.NoError(tb, db.Close()) })
	db.SetMaxOpenConns(1)
	o := oracle{tb: tb, db: db}
	o.exec("SET TimeZone = 'UTC'; CREATE SCHEMA t")
	// The queries' geometries are points and boxes, for which arithmetic will do.
	o.exec(`CREATE MACRO ST_MakeEnvelope(l, b, r, t) AS CASE WHEN l + b + r + t IS NOT NULL THEN [least(l, r), least(b, t), greatest(l, r), greatest(b, t)] END;
		CREATE MACRO ST_Point(x, y) AS ST_MakeEnvelope(x, y, x, y);
		CREATE MACRO ST_Intersects(a, b) AS a[1] <= b[3] AND b[1] <= a[3] AND a[2] <= b[4] AND b[2] <= a[4];
		CREATE MACRO ST_Covers(area, point) AS ST_Intersects(area, point);
		CREATE MACRO ST_DWithin(a, b, distance) AS sqrt((a[1] - b[1]) ^ 2 + (a[2] - b[2]) ^ 2) <= distance`)
	return o
}

// in returns the same database for a subtest.
func (o oracle) in(tb testing.TB) oracle {
	o.tb = tb
	return o
}

func (o oracle) exec(statements string) {
	o.tb.Helper()
	_, err := o.db.ExecContext(o.tb.Context(), statements)
	require.NoError(o.tb, err, statements)
}

// texts returns the values of a query with one column, in the query's order.
func (o oracle) texts(query string) []string {
	o.tb.Helper()
	rows, err := o.db.QueryContext(o.tb.Context(), query)
	require.NoError(o.tb, err, query)
	defer rows.Close()
	texts := []string{}
	for rows.Next() {
		var text string
		require.NoError(o.tb, rows.Scan(&text))
		texts = append(texts, text)
	}
	require.NoError(o.tb, rows.Err(), query)
	return texts
}

// setClock hides DuckDB's clock functions behind macros that give a fixed time.
func (o oracle) setClock(now time.Time) {
	o.tb.Helper()
	o.exec(fmt.Sprintf(`
		CREATE OR REPLACE MACRO current_date() AS DATE '%[1]s';
		CREATE OR REPLACE MACRO today() AS DATE '%[1]s';
		CREATE OR REPLACE MACRO now() AS TIMESTAMPTZ '%[2]s';
		CREATE OR REPLACE MACRO get_current_timestamp() AS TIMESTAMPTZ '%[2]s'`,
		now.UTC().Format(time.DateOnly), now.UTC().Format(time.RFC3339)))
}

// answer is a query's result.
type answer struct {
	// lines are the rows as harness.Lines spells them, in the query's order.
	lines []string
	// floats says which columns are floating-point numbers.
	floats []bool
}

func (o oracle) ask(query string) answer {
	o.tb.Helper()
	o.exec("CREATE OR REPLACE TEMP TABLE answer AS " + query)
	return answer{
		lines:  o.texts("SELECT concat_ws('|', *COLUMNS(*)) FROM (SELECT coalesce(COLUMNS(*)::VARCHAR, 'NULL') FROM answer)"),
		floats: sqltext.Map(o.texts("SELECT column_type FROM (DESCRIBE answer)"), func(name string) bool { return name == "DOUBLE" || name == "FLOAT" }),
	}
}

// difference describes how the lines differ from the answer, in any order. It is "" if they do not.
func (a answer) difference(got []string) string {
	missing, extra := a.unmatched(a.lines, got)
	return describe(missing, extra)
}

func describe(missing, extra []string) string {
	if len(missing)+len(extra) == 0 {
		return ""
	}
	const shown = 20
	return fmt.Sprintf("%d rows are missing: %q\n%d rows are extra: %q",
		len(missing), missing[:min(shown, len(missing))], len(extra), extra[:min(shown, len(extra))])
}

// unmatched pairs off the lines that are the same up to rounding, and returns the rest of each side.
func (a answer) unmatched(want, got []string) (missing, extra []string) {
	extra = without(got, want)
	for _, line := range without(want, got) {
		if i := slices.IndexFunc(extra, func(other string) bool { return a.same(line, other) }); i >= 0 {
			extra = slices.Delete(extra, i, i+1)
		} else {
			missing = append(missing, line)
		}
	}
	return missing, extra
}

func (a answer) same(line, other string) bool {
	left, right := strings.Split(line, "|"), strings.Split(other, "|")
	if len(left) != len(a.floats) || len(right) != len(a.floats) {
		return false
	}
	for i, float := range a.floats {
		if left[i] != right[i] && (!float || !near(left[i], right[i])) {
			return false
		}
	}
	return true
}

// near reports whether two numbers differ by rounding, which 0.0 and -0.0 do not.
func near(left, right string) bool {
	x, errX := strconv.ParseFloat(left, 64)
	y, errY := strconv.ParseFloat(right, 64)
	return errX == nil && errY == nil && x != y && math.Abs(x-y) <= 1e-9*max(1, min(math.Abs(x), math.Abs(y)))
}

// without removes from lines one copy for each of the others.
func without(lines, others []string) []string {
	copies := map[string]int{}
	for _, line := range others {
		copies[line]++
	}
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool {
		copies[line]--
		return copies[line] >= 0
	})
}

func TestOracleForgivesOnlyRounding(t *testing.T) {
	a := newOracle(t).ask("VALUES ('1', 0.3::DOUBLE, 10000000000.01), ('1', '-0.0'::DOUBLE, NULL)")
	require.Empty(t, a.difference([]string{"1|-0.0|NULL", "1|0.30000000000000004|10000000000.01"}))
	for _, wrong := range [][]string{
		{"1|0.0|NULL", "1|0.3|10000000000.01"},
		{"01|-0.0|NULL", "1|0.3|10000000000.01"},
		{"1|-0.0|NULL", "1|0.3000001|10000000000.01"},
		{"1|-0.0|NULL", "1|0.3|10000000000.02"},
		{"1|-0.0|NULL", "1|-0.0|NULL", "1|0.3|10000000000.01"},
		{"1|-0.0|NULL"},
	} {
		require.NotEmpty(t, a.difference(wrong), wrong)
	}
}
