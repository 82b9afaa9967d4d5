package blocks_test

import (
	"context"
	"fmt"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/check"
	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/pipeline"
	"github.com/atlas/atlas/pipelinetest"
)

// By default a delivery is the whole dataset, so a row that it lacks is deleted.
func ExampleIngest() {
	lake := pipelinetest.New(t, pipeline.Pipeline{Name: "shop", Blocks: []pipeline.Block{
		blocks.Ingest{
			From: source.CSV{Path: "prices.csv"},
			Into: pipeline.Table{Name: "bronze.prices", Key: []string{"item"}},
		},
	}})
	lake.Deliver("prices.csv", "item,price\napple,3\npear,4\nplum,5\n")
	lake.Run()
	lake.Deliver("prices.csv", "item,price\napple,2\npear,4\n")
	lake.Run()
	fmt.Println(lake.Rows("bronze.prices"))
	// Output: [apple|2 pear|4]
}

// With Changes, each file has only the rows that changed, and the others stay.
func ExampleIngest_changes() {
	lake := pipelinetest.New(t, pipeline.Pipeline{Name: "shop", Blocks: []pipeline.Block{
		blocks.Ingest{
			From:    source.CSV{Path: "prices/*.csv"},
			Changes: &blocks.Changes{OrderBy: "seq", DeleteColumn: "op", DeleteValues: []string{"D"}},
			Into:    pipeline.Table{Name: "bronze.prices", Key: []string{"item"}},
		},
	}})
	lake.Deliver("prices/1.csv", "seq,op,item,price\n1,I,apple,3\n2,I,pear,4\n3,I,plum,5\n")
	lake.Run()
	lake.Deliver("prices/2.csv", "seq,op,item,price\n4,U,apple,2\n5,D,plum,\n")
	lake.Run()
	fmt.Println(lake.Rows("bronze.prices"))
	// Output: [apple|2 pear|4]
}

// The query is written over whole tables. The second run joins only the customer that changed.
func ExampleTransform() {
	lake := pipelinetest.New(t, pipeline.Pipeline{Name: "shop", Blocks: []pipeline.Block{
		blocks.Transform{
			SQL:  `SELECT o.id, c.country FROM silver.orders o JOIN silver.customers c ON c.name = o.customer`,
			Into: pipeline.Table{Name: "gold.orders", Key: []string{"id"}},
		},
	}})
	lake.Put("silver.orders", `FROM (VALUES (1, 'acme'), (2, 'globex')) AS t(id, customer)`, "id")
	lake.Put("silver.customers", `FROM (VALUES ('acme', 'FR'), ('globex', 'US')) AS t(name, country)`, "name")
	lake.Run()
	fmt.Println(lake.Rows("gold.orders"))

	lake.Put("silver.customers", `FROM (VALUES ('acme', 'DE'), ('globex', 'US')) AS t(name, country)`)
	lake.Run()
	fmt.Println(lake.Rows("gold.orders"))
	// Output:
	// [1|FR 2|US]
	// [1|DE 2|US]
}

// The function may make any number of rows for each row that it is given.
func ExampleGoTransform() {
	lake := pipelinetest.New(t, pipeline.Pipeline{Name: "blog", Blocks: []pipeline.Block{
		blocks.GoTransform{
			From: "silver.posts", Select: []string{"title"},
			Version: "1", // change it when Func changes
			Func: func(_ context.Context, in arrow.Record, out *array.RecordBuilder) error {
				titles, words := in.Column(0).(*array.String), out.Field(0).(*array.StringBuilder)
				for i := range titles.Len() {
					if titles.IsValid(i) {
						words.AppendValues(strings.Fields(titles.Value(i)), nil)
					}
				}
				return nil
			},
			Columns: []blocks.Column{{Name: "word", Type: "VARCHAR"}},
			Into:    pipeline.Table{Name: "gold.words"},
		},
	}})
	lake.Put("silver.posts", `FROM (VALUES (1, 'change data capture'), (2, NULL)) AS t(id, title)`, "id")
	lake.Run()
	fmt.Println(lake.Rows("gold.words"))
	// Output: [capture change data]
}

// Each price that an item has had is a row, with the versions of the input between which it held.
func ExampleHistory() {
	lake := pipelinetest.New(t, pipeline.Pipeline{Name: "shop", Blocks: []pipeline.Block{
		blocks.History{From: "silver.prices", Into: pipeline.Table{Name: "gold.price_history"}},
	}})
	lake.Put("silver.prices", `SELECT 'apple' AS item, 3 AS price`, "item")
	lake.Run()
	lake.Put("silver.prices", `SELECT 'apple' AS item, 4 AS price`)
	lake.Run()
	fmt.Println(lake.Rows("SELECT item, price, _from_version, _to_version FROM gold.price_history"))
	// Output: [apple|3|0|1 apple|4|1|NULL]
}

// A row that fails a check goes to the quarantine table, with the check's name.
func ExampleValidate() {
	lake := pipelinetest.New(t, pipeline.Pipeline{Name: "shop", Blocks: []pipeline.Block{
		blocks.Validate{
			From:   "bronze.orders",
			Checks: []check.Check{check.SQL("quantity is above 0", "quantity > 0")},
			Into:   pipeline.Table{Name: "silver.orders", Key: []string{"id"}},
		},
	}})
	lake.Put("bronze.orders", `FROM (VALUES (1, 2), (2, -3)) AS t(id, quantity)`, "id")
	lake.Run()
	fmt.Println(lake.Rows("silver.orders"))
	fmt.Println(lake.Rows("silver.orders_quarantine"))
	// Output:
	// [1|2]
	// [2|-3|[quantity is above 0]]
}
