// Command orders is the benchmark's pipeline, and an example of a team's own binary.
//
// Its tables use deletion vectors, unless ORDERS_COPY_ON_WRITE is 1. With ORDERS_EDITED=1, its last model leaves out the largest orders.
package main

import (
	"os"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/check"
	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/cli"
	_ "github.com/atlas/atlas/engines/spark"
	"github.com/atlas/atlas/pipeline"
)

func main() { cli.Main(orders(os.Getenv("ORDERS_COPY_ON_WRITE") != "1")) }

func orders(deletionVectors bool) pipeline.Pipeline {
	table := func(name, key string) pipeline.Table {
		return pipeline.Table{Name: name, Key: []string{key}, DeletionVectors: deletionVectors}
	}
	var edit string
	if os.Getenv("ORDERS_EDITED") == "1" {
		edit = " WHERE amount < 95000"
	}
	return pipeline.Pipeline{
		Name: "orders",
		Blocks: []pipeline.Block{
			blocks.Ingest{
				From:    source.Parquet{Path: "orders/*.parquet"},
				Changes: &blocks.Changes{OrderBy: "seq", DeleteColumn: "op", DeleteValues: []string{"D"}},
				Into:    table("bronze.orders", "order_id"),
			},
			blocks.Ingest{
				From: source.Parquet{Path: "customers/*.parquet"},
				Into: table("bronze.customers", "customer_id"),
			},
			blocks.Transform{
				SQL: `
					SELECT order_id, customer_id, country, segment, status, quantity, quantity * unit_price AS amount, ordered_at, note
					FROM bronze.orders JOIN bronze.customers USING (customer_id)
					WHERE status <> 'cancelled'`,
				Into: table("silver.orders", "order_id"),
			},
			blocks.Validate{
				From: "silver.orders",
				Into: table("gold.orders", "order_id"),
				Checks: []check.Check{
					check.SQL("quantity is above 0", "quantity > 0"),
					check.SQL("amount is below 100000", "amount < 100000"),
					check.NotNull("country"),
				},
			},
			blocks.Transform{
				SQL: `
					SELECT customer_id, count(*) AS orders, sum(amount) AS revenue, max(ordered_at) AS last_order_at
					FROM gold.orders` + edit + `
					GROUP BY customer_id`,
				Into: table("gold.customer_totals", "customer_id"),
			},
		},
	}
}
