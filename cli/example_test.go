package cli_test

import (
	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/sink"
	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/cli"
	"github.com/atlas/atlas/pipeline"
)

// This is the body of a main function. The binary has every atlas command:
//
//	shop run --source inbox
//	shop table read gold.totals
func ExampleMain() {
	cli.Main(pipeline.Pipeline{
		Name: "shop",
		Blocks: []pipeline.Block{
			blocks.Ingest{
				From: source.CSV{Path: "orders.csv"},
				Into: pipeline.Table{Name: "bronze.orders", Key: []string{"id"}},
			},
			blocks.Transform{
				SQL:  `SELECT customer, sum(quantity) AS items FROM bronze.orders GROUP BY customer`,
				Into: pipeline.Table{Name: "gold.totals", Key: []string{"customer"}},
			},
			blocks.Replicate{From: "gold.totals", To: sink.Database{Table: "totals"}},
		},
	})
}
