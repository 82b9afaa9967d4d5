package source_test

import (
	"fmt"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/pipeline"
	"github.com/atlas/atlas/pipelinetest"
)

// The delimiter and the decimal comma are detected. 01/02/2024 could be either of two days, so it needs an option.
func ExampleCSV() {
	lake := pipelinetest.New(t, pipeline.Pipeline{Name: "shop", Blocks: []pipeline.Block{
		blocks.Ingest{
			From:    source.CSV{Path: "orders.csv", DateOrder: source.DayFirst, NullTexts: []string{"n/a"}},
			Columns: []source.Column{{Name: "amount", Type: "DECIMAL(10,2)"}},
			Into:    pipeline.Table{Name: "bronze.orders", Key: []string{"id"}},
		},
	}})
	lake.Deliver("orders.csv", "id;day;amount\n1;01/02/2024;1.234,50\n2;03/02/2024;n/a\n")
	lake.Run()
	fmt.Println(lake.Rows("SELECT id, day, amount FROM bronze.orders"))
	// Output: [1|2024-02-01|1234.50 2|2024-02-03|NULL]
}

// Records is the path to the rows in a larger document. A nested object becomes a struct.
func ExampleJSON() {
	lake := pipelinetest.New(t, pipeline.Pipeline{Name: "shop", Blocks: []pipeline.Block{
		blocks.Ingest{
			From: source.JSON{Path: "customers.json", Records: "data.items"},
			Into: pipeline.Table{Name: "bronze.customers", Key: []string{"id"}},
		},
	}})
	lake.Deliver("customers.json", `{"data": {"items": [{"id": 1, "address": {"city": "Lyon"}}, {"id": 2}]}}`)
	lake.Run()
	fmt.Println(lake.Rows("SELECT id, address.city FROM bronze.customers"))
	// Output: [1|Lyon 2|NULL]
}

// A declared column keeps its name when the provider renames it.
func ExampleColumn() {
	lake := pipelinetest.New(t, pipeline.Pipeline{Name: "shop", Blocks: []pipeline.Block{
		blocks.Ingest{
			From: source.CSV{Path: "customers.csv"},
			Columns: []source.Column{
				{Name: "postcode", Type: "VARCHAR", Formerly: []string{"zip"}},
				{Name: "phone", Type: "VARCHAR", Optional: true},
			},
			Into: pipeline.Table{Name: "bronze.customers", Key: []string{"id"}},
		},
	}})
	lake.Deliver("customers.csv", "id,zip\n1,69001\n")
	lake.Run()
	fmt.Println(lake.Rows("SELECT id, postcode, phone FROM bronze.customers"))
	// Output: [1|69001|NULL]
}
