package upgrade

import (
	"context"
	"fmt"
	"math"
	"testing"
	"time"

	"cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"cloud.google.com/go/pubsub/v2/pstest"
	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/check"
	"github.com/atlas/atlas/blocks/sink"
	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/pipeline"
)

// A release wrote testdata from these declarations and deliveries, so neither may change. Add others beside them.

func keyed(name string) pipeline.Table { return pipeline.Table{Name: name, Key: []string{"id"}} }

// checks has every check of rows, and every action.
var checks = []check.Check{
	check.SQL("it's small", "size < 1000 -- or unknown"),
	check.NotNull(`the "name"`),
	check.Range("size", -0.5, 1e21),
	check.Range("size", math.Inf(-1), math.Inf(1)).Named("any size"),
	check.In("kind", "a", "b", "it's", "nul\x00").Named("known kind"),
	check.Pattern("kind", `[a-z']\w*`).Warn(),
	check.Unique("id", "kind").Fail(),
	check.References("kind", "bronze.kinds", "code").FailAbove(0.333333),
	check.SQL("positive", "size > 0").KeepLastGood(),
	check.ValidGeometry("place"),
	check.Func("all pass", "v1", func(_ context.Context, rows arrow.Record) ([]bool, error) {
		good := make([]bool, rows.NumRows())
		for i := range good {
			good[i] = true
		}
		return good, nil
	}),
}

var sources = []pipeline.Block{
	blocks.Ingest{
		From: source.CSV{Path: "items.csv"}, Into: pipeline.Table{Name: "bronze.items", Key: []string{"id"}, DeletionVectors: true},
		NewColumns: blocks.RefuseColumns, Quarantine: true,
		Columns: []source.Column{
			{Name: "id", Type: "BIGINT"}, {Name: `the "name"`, Type: "VARCHAR", Formerly: []string{"name"}}, {Name: "kind", Type: "VARCHAR"},
			{Name: "size", Type: "DECIMAL(10,2)"}, {Name: "day", Type: "DATE", Layout: "02/01/06"}, {Name: "place", Type: "GEOMETRY(4326)"},
			{Name: "parts", Type: "MAP(VARCHAR, STRUCT(a INT, b VARCHAR[]))", Optional: true},
		},
	},
	blocks.Ingest{From: source.JSON{Path: "kinds-*.json"}, Into: pipeline.Table{Name: "bronze.kinds"}, Newest: true, NewColumns: blocks.IgnoreColumns},
	blocks.Ingest{
		From: source.CSV{Path: "stock-*.csv"}, Into: keyed("bronze.stock"),
		Changes: &blocks.Changes{OrderBy: "seq", DeleteColumn: "op", DeleteValues: []string{"D", "X"}},
	},
}

// countRows makes nothing of a group that was deleted.
func countRows(_ context.Context, in arrow.Record, out *array.RecordBuilder) error {
	if in.Column(in.Schema().FieldIndices("_change_type")[0]).ValueStr(0) != "delete" {
		out.Field(0).(*array.Int64Builder).Append(in.NumRows())
	}
	return nil
}

func copyIDs(_ context.Context, in arrow.Record, out *array.RecordBuilder) error {
	out.Field(0).(*array.Int64Builder).AppendValues(in.Column(0).(*array.Int64).Int64Values(), nil)
	return nil
}

// loads is a sink that remembers whether each load replaced everything.
type loads struct{ replaced []bool }

func (l *loads) Write(_ context.Context, load sink.Load) error {
	l.replaced = append(l.replaced, load.Replace)
	return nil
}

func everyBlock(receiver *loads) pipeline.Pipeline {
	const totals = "SELECT kind, sum(size) AS size FROM silver.items JOIN bronze.kinds ON kind = code GROUP BY kind"
	return pipeline.Pipeline{Name: harness.Name, Blocks: append([]pipeline.Block{
		blocks.Validate{From: "bronze.items", Into: keyed("silver.items"), Checks: checks},
		blocks.Transform{SQL: totals, Into: pipeline.Table{Name: "gold.totals", Key: []string{"kind"}}},
		blocks.Transform{
			SQL: "SELECT 'east' AS region, id FROM bronze.stock", SparkSQL: "SELECT 'east' region, id FROM bronze.stock",
			Into: pipeline.Table{
				Name: "gold.regions", Key: []string{"region", "id"}, PartitionBy: []string{"region"},
				Slice: pipeline.Slice{Column: "region", Values: []string{"north", "east"}},
			},
		},
		blocks.GoTransform{
			From: "bronze.stock", Select: []string{"id"}, Func: copyIDs, Version: "1",
			Columns: []blocks.Column{{Name: "id", Type: "BIGINT"}}, Into: keyed("gold.ids"),
		},
		blocks.GoTransform{
			From: "bronze.stock", GroupBy: []string{"id"}, Feed: true, Func: countRows, Version: "2",
			Columns: []blocks.Column{{Name: "events", Type: "BIGINT", Stamp: true}}, Into: keyed("gold.events"),
		},
		blocks.History{From: "silver.items", Select: []string{"size"}, Into: pipeline.Table{Name: "gold.sizes"}},
		blocks.Replicate{From: "gold.totals", To: sink.Database{Table: "totals"}},
		blocks.Replicate{From: "bronze.stock", To: sink.Custom{Name: "receiver", Writer: receiver}, Key: []string{"id", "amount"}},
		blocks.Replicate{From: "gold.ids", To: sink.PubSub{Project: "project", Topic: "topic"}},
		blocks.Sidecar{From: "silver.items", Checks: []check.Check{check.MinRows(1), check.Fresh(time.Hour).Warn(), check.Unique("id")}},
	}, sources...)}
}

// deliver makes the source what it is at delivery n. Each changes every table.
func deliver(l *harness.Lake, n int) {
	items := fmt.Sprintf("id,name,kind,size,day,place\n99,unfit,a,many%d,,\n", n)
	for id := n; id < n+8; id++ {
		items += fmt.Sprintf("%d,item,%s,%d,31/01/24,POINT(1 2)\n", id, []string{"a", "b"}[id%2], (id+n)%5*id)
	}
	l.Deliver("items.csv", items)
	for i := 1; i <= n; i++ {
		l.Deliver(fmt.Sprintf("kinds-%d.json", i), fmt.Sprintf(`[{"code": "a"}, {"code": "b"}, {"code": "new%d"}]`, i))
		l.Deliver(fmt.Sprintf("stock-%d.csv", i), fmt.Sprintf("id,amount,seq,op\n0,%[1]d,%[1]d,U\n%[2]d,4,%[1]d,I\n%[3]d,7,%[1]d,I\n%[4]d,0,%[1]d,D\n", i, 2*i, 2*i+1, 2*i-1))
	}
}

func emulatePubSub(t *testing.T) {
	server := pstest.NewServerWithAddress("127.0.0.1:0")
	t.Cleanup(func() { server.Close() })
	t.Setenv("PUBSUB_EMULATOR_HOST", server.Addr)
	_, err := server.GServer.CreateTopic(t.Context(), &pubsubpb.Topic{Name: "projects/project/topics/topic"})
	require.NoError(t, err)
}
