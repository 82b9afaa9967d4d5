package preview

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/base/fault"
)

func TestQueriesOfEarlierVersions(t *testing.T) {
	t.Parallel()
	l := newShop().built(t)
	between := time.Now().UTC().Format(time.RFC3339Nano)
	l.Deliver("orders.csv", orders+"5,hooli,7\n")
	l.Run()
	for statement, want := range map[string][]string{
		"FROM gold.totals EXCEPT FROM gold.totals AT (VERSION => 0);":                                    {"hooli|7"},
		"SELECT 'é', count(c) /* ü */ FROM GOLD.Totals AS t(c, n) AT (version => 2 - 1) -- end":          {"é|3"},
		"SELECT count(totals.items) FROM gold.totals AT (TIMESTAMP => '" + between + "')":                {"2"},
		"WITH t AS (FROM bronze.orders AT (VERSION => 0)) SELECT count(*) FROM t, range(2), t AS second": {"32"},
	} {
		rows, err := query(t, l, statement)
		require.NoError(t, err, statement)
		require.Equal(t, want, rows, statement)
	}
	for statement, want := range map[string]string{
		"FROM gold.totals AT (VERSION => 2)":              "its versions go up to 1",
		"FROM gold.totals AT (VERSION => NULL)":           "has no version",
		"FROM gold.totals AT (TIMESTAMP => '2001-01-01')": "did not exist at",
		"FROM gold.total":                                 "unknown table gold.total",
		"SELECT nope FROM gold.totals":                    `"nope" not found`,
	} {
		_, err := query(t, l, statement)
		require.ErrorContains(t, err, want)
		require.Equal(t, fault.Usage, fault.Of(err), statement)
	}
}

func TestAQueryWritesNothing(t *testing.T) {
	t.Parallel()
	l, dir := newShop().built(t), t.TempDir()
	for _, format := range []string{
		"COPY gold.totals TO '%s'",
		"SELECT 1; COPY (SELECT 1) TO '%s'",
		"PIVOT gold.totals ON customer; COPY (SELECT 1) TO '%s'",
		"WITH written AS (COPY (SELECT 1) TO '%s') FROM written",
		"ATTACH '%s'",
		"EXPORT DATABASE '%s'",
		"FROM enable_logging(storage = 'file', storage_path = '%s')",
		"FROM query('WITH written AS (COPY (SELECT 1) TO ''%s'') FROM written')",
		"FROM gold.totals AT (VERSION => (SELECT 0 FROM enable_logging(storage = 'file', storage_path = '%s')))",
		`FROM gold.totals AS "AT (VERSION => (SELECT 0 FROM enable_logging(storage = 'file', storage_path = '%s')) --" AT (VERSION => 0)`,
	} {
		_, err := query(t, l, fmt.Sprintf(format, filepath.Join(dir, "written")))
		require.Equal(t, fault.Usage, fault.Of(err), "%s: %v", format, err)
	}
	written, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Empty(t, written)
}
