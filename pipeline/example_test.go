package pipeline_test

import (
	"fmt"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/pipeline"
	"github.com/atlas/atlas/pipelinetest"
)

// Blocks may be listed in any order: each runs after those whose tables it reads.
func ExamplePipeline() {
	shop := pipeline.Pipeline{
		Name: "shop",
		Blocks: []pipeline.Block{
			blocks.Transform{
				SQL:  `SELECT customer, sum(quantity) AS items FROM bronze.orders GROUP BY customer`,
				Into: pipeline.Table{Name: "gold.totals", Key: []string{"customer"}},
			},
			blocks.Ingest{
				From: source.CSV{Path: "orders.csv"},
				Into: pipeline.Table{Name: "bronze.orders", Key: []string{"id"}},
			},
		},
	}

	lake := pipelinetest.New(t, shop) // in a binary: cli.Main(shop)
	lake.Deliver("orders.csv", "id,customer,quantity\n1,acme,2\n2,acme,3\n3,globex,1\n")
	lake.Run()
	fmt.Println(lake.Rows("gold.totals"))
	// Output: [acme|5 globex|1]
}

// Two pipelines share a table. Each writes only its own rows, even in a batch run.
func ExampleSlice() {
	sales := func(region string) pipeline.Pipeline {
		return pipeline.Pipeline{Name: region, Blocks: []pipeline.Block{blocks.Ingest{
			From: source.CSV{Path: region + ".csv"},
			Into: pipeline.Table{
				Name: "bronze.sales", Key: []string{"region", "id"}, PartitionBy: []string{"region"},
				Slice: pipeline.Slice{Column: "region", Values: []string{region}},
			},
		}}}
	}

	lake := pipelinetest.New(t, sales("eu"), sales("us"))
	lake.Deliver("eu.csv", "region,id,amount\neu,1,10\n")
	lake.Deliver("us.csv", "region,id,amount\nus,1,20\n")
	lake.Run()

	lake.Deliver("eu.csv", "region,id,amount\neu,1,15\n")
	lake.Batch("eu")
	fmt.Println(lake.Rows("SELECT region, amount FROM bronze.sales"))
	// Output: [eu|15 us|20]
}
