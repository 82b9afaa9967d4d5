package spark_test

import (
	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/cli"
	_ "github.com/atlas/atlas/engines/spark" // lets --engine name a Spark cluster
	"github.com/atlas/atlas/pipeline"
)

var events = pipeline.Pipeline{Name: "events", Blocks: []pipeline.Block{
	// Atlas translates this query for Spark.
	blocks.Transform{
		SQL:  `SELECT day, count(*) AS events FROM silver.events GROUP BY day`,
		Into: pipeline.Table{Name: "gold.daily", Key: []string{"day"}},
	},
	// It cannot translate strptime, so this block has a statement for each engine.
	blocks.Transform{
		SQL:      `SELECT id, strptime(day, '%d.%m.%Y')::DATE AS day FROM bronze.events`,
		SparkSQL: `SELECT id, to_date(day, 'dd.MM.yyyy') AS day FROM bronze.events`,
		Into:     pipeline.Table{Name: "silver.events", Key: []string{"id"}},
	},
}}

// With the import, the same binary runs on either engine:
//
//	events run
//	events run --engine sc://127.0.0.1:15002
func Example() {
	cli.Main(events)
}
