package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/engine/spark/sparktest"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/testkit/harness"
)

var tables = []string{"bronze.orders", "bronze.customers", "silver.orders", "gold.orders", "gold.orders_quarantine", "gold.customer_totals"}

// deliver writes a query's rows as a Parquet file in the source folder.
func deliver(t *testing.T, l *harness.Lake, name, query string) {
	t.Helper()
	l.WithTable("none", func(ctx context.Context, in harness.Table) error {
		described, err := in.Workspace.Session.Describe(ctx, query)
		require.NoError(t, err)
		columns, err := engine.SchemaOf(described)
		require.NoError(t, err)
		paths, err := in.Workspace.Spool(ctx, query, columns)
		require.NoError(t, err)
		content, err := os.ReadFile(paths[0])
		l.Deliver(name, string(content))
		return err
	})
}

// changes is the delivery with that number: all orders at first, and then one in fifty, and some new ones.
func changes(number, size int) string {
	return fmt.Sprintf(`
		SELECT id AS order_id, id * 7 %% (%[2]d // 10) AS customer_id, ['new', 'paid', 'shipped', 'cancelled'][1 + seq * 13 %% 31 %% 4] AS status,
			CAST(seq * 17 %% 23 AS INTEGER) AS quantity, CAST(seq * 7919 %% 510000 * 0.01 AS DECIMAL(10, 2)) AS unit_price,
			to_timestamp(1700000000 + id * 3) AS ordered_at, md5(seq || '') AS note, if(%[1]d > 0 AND id %% 7 = 0, 'D', 'U') AS op, seq
		FROM (SELECT range AS id, %[1]d * 2 * %[2]d + range AS seq FROM range(%[2]d + %[1]d * 200) WHERE %[1]d = 0 OR range %% 50 = %[1]d)`, number, size)
}

func TestOrdersGiveTheSameTablesOnBothEngines(t *testing.T) {
	address := sparktest.Address(t)
	size, vectors, engines := 2000, []bool{true}, []string{address, address, schedule.DuckDB}
	if os.Getenv("ATLAS_SPARK_FULL") != "" {
		size, vectors, engines = 50_000, []bool{true, false}, append(engines, address)
	}
	for _, deletionVectors := range vectors {
		duck := harness.New(t, orders(deletionVectors))
		spark := duck.Twin()
		for i, name := range engines {
			deliver(t, duck, fmt.Sprintf("orders/%d.parquet", i), changes(i, size))
			// The customers change only from the third delivery on.
			deliver(t, duck, "customers/all.parquet", fmt.Sprintf(`SELECT range AS customer_id, 'Customer ' || range AS name,
				CASE WHEN range %% 97 <> %d THEN 'C' || range %% 40 END AS country, ['consumer', 'business'][1 + range %% 2] AS segment FROM range(%d)`, max(i, 1), size/10))
			want := duck.Must(schedule.Options{Batch: i == 0})
			for _, got := range spark.Must(schedule.Options{Batch: i == 0, Engines: []string{name}}).Runs[0].Blocks {
				assert.Equal(t, want.Block(got.Block).Strategy, got.Strategy, "%s: %s", got.Block, got.Reason)
				assert.NotEqual(t, "reconcile", got.Strategy, "%s: %s", got.Block, got.Reason)
				assert.Equal(t, want.Block(got.Block).Counts, got.Counts, got.Block)
				assert.NotContains(t, strings.Join(got.Notes, " "), "read by Atlas", got.Block)
			}
			for _, table := range tables {
				require.NotEmpty(t, duck.Rows(table), table)
				assert.Equal(t, duck.Snapshot(table).Schema, spark.Snapshot(table).Schema, table)
				assert.Equal(t, duck.Rows(table), spark.Rows(table), table)
				assert.Equal(t, duck.Feed(table, 0, duck.Version(table)), spark.Feed(table, 0, spark.Version(table)), table)
			}
			masked := slices.ContainsFunc(spark.Snapshot("bronze.orders").Files, func(f delta.File) bool { return f.DeletionVector != nil })
			assert.Equal(t, deletionVectors && i > 0, masked)
		}
	}
}
