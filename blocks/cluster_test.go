package blocks_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/blocks/source"
	"github.com/atlas/atlas/internal/table"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/pipeline"
)

func TestSlicesThatDisagreeOnClusterByLeaveTheTableAsItIs(t *testing.T) {
	sales := func(region string, clusterBy ...string) pipeline.Pipeline {
		return pipeline.Pipeline{Name: region, Blocks: []pipeline.Block{blocks.Ingest{
			From: source.CSV{Path: region + ".csv"},
			Into: pipeline.Table{
				Name: "sales", PartitionBy: []string{"region"}, ClusterBy: clusterBy, Slice: pipeline.Slice{Column: "region", Values: []string{region}},
			},
		}}}
	}
	l, round := harness.New(t, sales("eu", "a"), sales("us", "b")), 0
	next := func(region string) []string {
		round++
		l.Deliver(region+".csv", fmt.Sprintf("region,a,b\n%[1]s,1,1\n%[1]s,2,2\n%[1]s,3,%d\n", region, round))
		l.Run(region)
		return table.ClusterBy(l.Snapshot("sales"))
	}
	require.Equal(t, []string{"a"}, next("eu"))
	require.Equal(t, []string{"b"}, next("us"))
	require.Equal(t, []string{"b"}, next("eu"))
	l.Pipelines = []pipeline.Pipeline{sales("eu"), sales("us")}
	require.Nil(t, next("us"))
	require.Nil(t, next("eu"))
}
