package pipelinetest_test

import (
	"context"
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/pipeline"
	"github.com/atlas/atlas/pipelinetest"
)

func Example() {
	lake := pipelinetest.New(t, pipeline.Pipeline{
		Name: "runways",
		Blocks: []pipeline.Block{
			blocks.Ingest{From: source.CSV{Path: "runways.csv"}, Into: pipeline.Table{Name: "bronze.runways", Key: []string{"id"}}},
			blocks.Transform{
				SQL:  `SELECT airport, max(length_ft) AS longest_ft FROM bronze.runways GROUP BY airport`,
				Into: pipeline.Table{Name: "gold.longest", Key: []string{"airport"}},
			},
		},
	})
	lake.Deliver("runways.csv", "id,airport,length_ft\n1,XA,900\n2,XA,1200\n3,XB,700\n")
	lake.Run()
	fmt.Println(lake.Rows("gold.longest"))

	lake.Deliver("runways.csv", "id,airport,length_ft\n1,XA,900\n3,XB,700\n")
	lake.Run()
	fmt.Println(lake.Rows("gold.longest"))
	lake.AssertEqualsBatch()
	// Output:
	// [XA|1200 XB|700]
	// [XA|900 XB|700]
}

// Put fills a table that another pipeline would write.
func ExampleLake_Put() {
	lake := pipelinetest.New(t, pipeline.Pipeline{
		Name: "gaps",
		Blocks: []pipeline.Block{blocks.GoTransform{
			From: "silver.landings", Select: []string{"minute"}, GroupBy: []string{"runway"},
			Version: "1",
			Func: func(_ context.Context, in arrow.Record, out *array.RecordBuilder) error {
				minutes := in.Column(0).(*array.Int32)
				for i := 1; i < minutes.Len() && minutes.IsValid(i); i++ {
					out.Field(0).(*array.Int32Builder).Append(minutes.Value(i) - minutes.Value(i-1))
				}
				return nil
			},
			Columns: []blocks.Column{{Name: "gap", Type: "INTEGER"}},
			Into:    pipeline.Table{Name: "gold.gaps"},
		}},
	})
	lake.Put("silver.landings", `FROM (VALUES ('09', 10), ('09', 17), ('27', 12)) AS t(runway, minute)`)
	lake.Run()
	lake.Put("silver.landings", `FROM silver.landings UNION ALL VALUES ('09', 13)`)
	lake.Run()
	fmt.Println(lake.Rows("gold.gaps"))
	lake.AssertEqualsBatch()
	// Output: [09|3 09|4]
}
