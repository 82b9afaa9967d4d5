package check_test

import (
	"fmt"
	"time"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/check"
	"github.com/atlas/atlas/cli"
	"github.com/atlas/atlas/pipeline"
	"github.com/atlas/atlas/pipelinetest"
)

// A row that fails a check is quarantined. With Warn it is published, and only reported.
func Example() {
	lake := pipelinetest.New(t, pipeline.Pipeline{Name: "shop", Blocks: []pipeline.Block{
		blocks.Validate{
			From: "bronze.orders",
			Checks: []check.Check{
				check.Range("quantity", 1, 100).Named("sensible quantity"),
				check.NotNull("country").Warn(),
			},
			Into: pipeline.Table{Name: "silver.orders", Key: []string{"id"}},
		},
	}})
	lake.Put("bronze.orders", `FROM (VALUES (1, 2, 'FR'), (2, 5, NULL), (3, 900, 'FR')) AS t(id, quantity, country)`, "id")
	lake.Run()
	fmt.Println(lake.Rows("silver.orders"))
	fmt.Println(lake.Rows("SELECT id, _reasons FROM silver.orders_quarantine"))
	// Output:
	// [1|2|FR 2|5|NULL]
	// [3|[sensible quantity]]
}

// A row is held back until the value that it refers to arrives.
func ExampleReferences() {
	lake := pipelinetest.New(t, pipeline.Pipeline{Name: "shop", Blocks: []pipeline.Block{
		blocks.Validate{
			From:   "bronze.orders",
			Checks: []check.Check{check.References("country", "bronze.countries", "code")},
			Into:   pipeline.Table{Name: "silver.orders", Key: []string{"id"}},
		},
	}})
	lake.Put("bronze.orders", `FROM (VALUES (1, 'FR'), (2, 'DE')) AS t(id, country)`, "id")
	lake.Put("bronze.countries", `SELECT 'FR' AS code`, "code")
	lake.Run()
	fmt.Println(lake.Rows("silver.orders"))

	lake.Put("bronze.countries", `FROM (VALUES ('FR'), ('DE')) AS t(code)`)
	lake.Run()
	fmt.Println(lake.Rows("silver.orders"))
	// Output:
	// [1|FR]
	// [1|FR 2|DE]
}

// The bad price is quarantined, and the last good one stays published.
func ExampleCheck_KeepLastGood() {
	lake := pipelinetest.New(t, pipeline.Pipeline{Name: "shop", Blocks: []pipeline.Block{
		blocks.Validate{
			From:   "bronze.prices",
			Checks: []check.Check{check.SQL("price is above 0", "price > 0").KeepLastGood()},
			Into:   pipeline.Table{Name: "silver.prices", Key: []string{"item"}},
		},
	}})
	lake.Put("bronze.prices", `SELECT 'apple' AS item, 3 AS price`, "item")
	lake.Run()
	lake.Put("bronze.prices", `SELECT 'apple' AS item, -1 AS price`)
	lake.Run()
	fmt.Println(lake.Rows("silver.prices"))
	fmt.Println(lake.Rows("silver.prices_quarantine"))
	// Output:
	// [apple|3]
	// [apple|-1|[price is above 0]]
}

// Checks on a whole table belong in a Sidecar, which the binary's sidecar command runs.
func Example_sidecar() {
	cli.Main(pipeline.Pipeline{Name: "monitor", Blocks: []pipeline.Block{
		blocks.Sidecar{From: "gold.orders", Checks: []check.Check{
			check.MinRows(1000),
			check.Fresh(26 * time.Hour),
			check.NotNull("country").FailAbove(0.001),
		}},
	}})
}
