// Command oneblock has the pipelines of the shapes benchmark: "load" ingests its tables, and another runs one query alone.
//
// SHAPE_NAME names that pipeline and its table, SHAPE_SQL is the query, and SHAPE_KEY lists its key with spaces between.
package main

import (
	"os"
	"strings"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/cli"
	"github.com/atlas/atlas/pipeline"
)

func main() {
	pipelines := []pipeline.Pipeline{{
		Name: "load",
		Blocks: []pipeline.Block{
			blocks.Ingest{
				From:    source.Parquet{Path: "facts/*.parquet"},
				Changes: &blocks.Changes{OrderBy: "seq", DeleteColumn: "op", DeleteValues: []string{"D"}},
				Into:    table("facts", "id"),
			},
			blocks.Ingest{From: source.Parquet{Path: "customers.parquet"}, Into: table("customers", "id")},
		},
	}}
	if name := os.Getenv("SHAPE_NAME"); name != "" {
		shape := blocks.Transform{SQL: os.Getenv("SHAPE_SQL"), Into: table(name, strings.Fields(os.Getenv("SHAPE_KEY"))...)}
		pipelines = append(pipelines, pipeline.Pipeline{Name: name, Blocks: []pipeline.Block{shape}})
	}
	cli.Main(pipelines...)
}

func table(name string, key ...string) pipeline.Table {
	return pipeline.Table{Name: name, Key: key, DeletionVectors: true}
}
