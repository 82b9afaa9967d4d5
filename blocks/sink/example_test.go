package sink_test

import (
	"context"
	"fmt"
	"strings"

	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/sink"
	"github.com/atlas/atlas/cli"
	"github.com/atlas/atlas/pipeline"
)

// priceCache is a sink.Writer for a table with the columns item (the key) and price, neither of them NULL.
// The map stands for a system that outlives the process, such as Redis: the next run sends only what has changed.
// Applying a load twice does no harm, as at-least-once delivery requires.
type priceCache map[string]int64

func (c priceCache) Write(_ context.Context, load sink.Load) error {
	if load.Replace {
		clear(c)
	}
	for record, err := range load.Deletes {
		if err != nil {
			return err
		}
		items := record.Column(0).(*array.String)
		for i := range items.Len() {
			delete(c, items.Value(i))
		}
	}
	for record, err := range load.Upserts {
		if err != nil {
			return err
		}
		items, prices := record.Column(0).(*array.String), record.Column(1).(*array.Int64)
		for i := range items.Len() {
			// A record's memory is reused, so copy a string that is kept.
			c[strings.Clone(items.Value(i))] = prices.Value(i)
		}
	}
	fmt.Println("the cache is at version", load.Version)
	return nil
}

// One table is kept equal in a database, on a Pub/Sub topic and in Go code.
func Example() {
	cli.Main(pipeline.Pipeline{Name: "publish", Blocks: []pipeline.Block{
		// WAREHOUSE_URL is an environment variable that holds postgres://… or sqlite:PATH.
		blocks.Replicate{From: "gold.prices", To: sink.Database{Table: "shop.prices", URLSecret: "WAREHOUSE_URL"}},
		blocks.Replicate{From: "gold.prices", To: sink.PubSub{Project: "my-project", Topic: "prices"}},
		blocks.Replicate{From: "gold.prices", To: sink.Custom{Name: "cache", Writer: priceCache{}}},
	}})
}
