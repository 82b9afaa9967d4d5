package interop_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/cli"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/engine/duckdb"
	"github.com/atlas/atlas/internal/testkit/harness"
)

// roleVariable makes the test binary play another program.
const roleVariable = "ATLAS_TEST_ROLE"

func TestMain(m *testing.M) {
	switch os.Getenv(roleVariable) {
	case "atlas":
		cli.Main()
	case "writer":
		if err := writeSlice(os.Args[1], os.Args[2], os.Args[3]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	default:
		os.Exit(m.Run())
	}
}

// play returns a command for another process of this binary.
func play(t *testing.T, role string, args ...string) *exec.Cmd {
	self, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), self, args...)
	cmd.Dir = t.TempDir()
	cmd.Env = append(os.Environ(), roleVariable+"="+role, "ATLAS_CACHE="+t.TempDir(), "TZ=America/St_Johns")
	return cmd
}

// tryAtlas runs the command line, and returns its output or its complaint.
func tryAtlas(t *testing.T, args ...string) (string, error) {
	cmd, stderr := play(t, "atlas", args...), &strings.Builder{}
	cmd.Stderr = stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%w: %s", err, stderr)
	}
	return string(out), err
}

func atlas(t *testing.T, args ...string) string {
	t.Helper()
	out, err := tryAtlas(t, args...)
	require.NoError(t, err)
	return out
}

var sharedEngine = sync.OnceValues(func() (*duckdb.Engine, error) { return duckdb.Open(duckdb.Options{}) })

// judge compares rows with DuckDB, which reads them from plain Parquet files and knows nothing of Delta.
type judge struct {
	engine.Session
	t *testing.T
}

func newJudge(t *testing.T) judge {
	e, err := sharedEngine()
	require.NoError(t, err)
	session, err := e.Session(t.Context())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, session.Close()) })
	return judge{Session: session, t: t}
}

func parquetFile(pattern string) string {
	return "SELECT * FROM read_parquet(" + sqltext.Text(pattern) + ", hive_partitioning = false)"
}

func (j judge) columns(query string) schema.Schema {
	j.t.Helper()
	described, err := j.Describe(j.t.Context(), query)
	require.NoError(j.t, err)
	s, err := engine.SchemaOf(described)
	require.NoError(j.t, err)
	return s
}

// same requires two queries to have the same columns and types, and the same rows in any order.
func (j judge) same(want, got, what string) {
	j.t.Helper()
	s := j.columns(want)
	spell := func(f schema.Field) string { return f.Name + " " + j.TypeName(f.Type) }
	require.ElementsMatch(j.t, sqltext.Map(s, spell), sqltext.Map(j.columns(got), spell), what)
	// Within a row value, the text NULL is quoted.
	row := "row(" + sqltext.List(sqltext.Map(s, func(f schema.Field) string { return sortMaps(sqltext.Name(f.Name), f.Type, 0) })) + ")::VARCHAR"
	differing, err := harness.Lines(j.t.Context(), j, fmt.Sprintf(`SELECT IF(sum(n) > 0, 'missing', 'extra'), line
		FROM (SELECT %[1]s AS line, 1 AS n FROM (%[2]s) UNION ALL SELECT %[1]s, -1 FROM (%[3]s)) GROUP BY line HAVING sum(n) <> 0 ORDER BY line LIMIT 4`,
		row, want, got))
	require.NoError(j.t, err, what)
	require.Empty(j.t, strings.Join(differing, "\n"), "%s, in the columns %s", what, s)
}

// sortMaps turns every map within a value into a sorted list of its entries.
func sortMaps(value string, t schema.Type, depth int) string {
	item := fmt.Sprint("item", depth)
	switch {
	case !t.Contains(schema.Map):
		return value
	case t.Kind == schema.Array:
		return fmt.Sprintf("list_transform(%s, lambda %s: %s)", value, item, sortMaps(item, *t.Elem, depth+1))
	case t.Kind == schema.Map:
		return fmt.Sprintf("list_sort(list_transform(map_entries(%s), lambda %s: row(%s, %s)))",
			value, item, sortMaps(item+"['key']", *t.Key, depth+1), sortMaps(item+"['value']", *t.Elem, depth+1))
	default:
		members := sqltext.Map(t.Fields, func(f schema.Field) string { return sortMaps(value+"["+sqltext.Text(f.Name)+"]", f.Type, depth) })
		return fmt.Sprintf("CASE WHEN %s IS NOT NULL THEN row(%s) END", value, sqltext.List(members))
	}
}
