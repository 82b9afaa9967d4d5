package quality

import (
	"context"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/blocks"
	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/testkit/harness"
	"github.com/atlas/atlas/pipeline"
)

func TestMaxLossGuardsATransform(t *testing.T) {
	inBothModes(t, func(t *testing.T, o schedule.Options) {
		l, filter, replica := filtering(t)
		filter.MaxLoss = 0.25
		l.Use(filter, replica)
		require.Equal(t, step.Unchanged, l.Run().Block(good).Strategy, "a guard is no part of the fingerprint")
		put(l, "(1, 1), (2, 1), (3, 2), (4, 2)")
		_, err := l.Try(o)
		requireFault(t, err, fault.Rejected, "the query would remove 2 of its 4 rows", "--allow-shrink good")
		require.Len(t, l.Rows(good), 4)
		put(l, "(1, 1), (2, 1), (3, 1), (4, 2)")
		l.Must(o)
		put(l, "(1, 2)")
		o.AllowShrink = []string{good}
		require.Empty(t, l.Must(o).Block(good).Notes)
		require.Empty(t, l.Rows(good))
	})
}

func TestMaxLossGuardsAGoTransform(t *testing.T) {
	inBothModes(t, func(t *testing.T, o schedule.Options) {
		l := harness.Of(t, blocks.GoTransform{
			From: raw.Name, Version: "1", Columns: []blocks.Column{{Name: "n", Type: "INTEGER"}}, Into: pipeline.Table{Name: good}, MaxLoss: 1,
			Func: func(_ context.Context, in arrow.Record, out *array.RecordBuilder) error {
				for _, n := range in.Column(1).(*array.Int32).Int32Values() {
					if n == 1 {
						out.Field(0).(*array.Int32Builder).Append(n)
					}
				}
				return nil
			},
		})
		put(l, "(1, 1)")
		l.Run()
		put(l, "(1, 2)")
		_, err := l.Try(o)
		requireFault(t, err, fault.Rejected, "the function would empty it")
	})
}

func TestMaxLossGuardsAReplica(t *testing.T) {
	inBothModes(t, func(t *testing.T, o schedule.Options) {
		l, filter, replica := filtering(t)
		replica.MaxLoss = 0.5
		l.Pipelines = []pipeline.Pipeline{{Name: harness.Name, Blocks: []pipeline.Block{filter}}, {Name: "load", Blocks: []pipeline.Block{replica}}}
		for rows, harm := range map[string]string{"(1, 1)": "would remove 3 of its 4 rows", "(1, 2)": "would empty it (it has 4 rows)"} {
			put(l, rows)
			_, err := l.Try(o)
			requireFault(t, err, fault.Rejected, "database:good: good "+harm, "--allow-shrink good")
		}
		put(l, "(1, 1), (2, 1)")
		l.Must(o)
		put(l, "(1, 2)")
		l.Run(harness.Name)
		o.AllowShrink = []string{good}
		require.Empty(t, l.Must(o, "load").Block("database:good").Notes)
	})
}
