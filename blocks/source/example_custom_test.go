package source_test

import (
	"context"
	"fmt"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/pipeline"
	"github.com/atlas/atlas/pipelinetest"
)

// exchangeRates is a source.Reader. A real one would call an API.
type exchangeRates struct{}

// Version lets a run skip Read while the data is unchanged.
func (exchangeRates) Version(context.Context, map[string]string) (string, error) {
	return "2026-01-31", nil
}

func (exchangeRates) Read(_ context.Context, _ map[string]string, emit func(arrow.Record) error) error {
	schema := arrow.NewSchema([]arrow.Field{
		{Name: "currency", Type: arrow.BinaryTypes.String},
		{Name: "rate", Type: arrow.PrimitiveTypes.Float64},
	}, nil)
	rows := strings.NewReader(`[{"currency": "CHF", "rate": 0.94}, {"currency": "USD", "rate": 1.08}]`)
	record, _, err := array.RecordFromJSON(memory.DefaultAllocator, schema, rows)
	if err != nil {
		return err
	}
	defer record.Release()
	return emit(record)
}

func ExampleCustom() {
	lake := pipelinetest.New(t, pipeline.Pipeline{Name: "rates", Blocks: []pipeline.Block{
		blocks.Ingest{
			From: source.Custom{Name: "rates", Reader: exchangeRates{}},
			Into: pipeline.Table{Name: "bronze.rates", Key: []string{"currency"}},
		},
	}})
	lake.Run()
	fmt.Println(lake.Rows("bronze.rates"))
	// Output: [CHF|0.94 USD|1.08]
}
