package blocks

import (
	"context"

	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/block/transform"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/protocol/definition"
	"github.com/atlas/atlas/pipeline"
)

// Transform keeps a table equal to the result of a query.
type Transform struct {
	// SQL is one plain SELECT in DuckDB's dialect, over tables by their names.
	// Atlas derives the result's changes from the tables' changes.
	SQL string
	// SparkSQL is one SELECT in Spark's dialect, which runs in place of SQL when the block is given to Spark.
	// It must give the same columns and rows. It runs whole whenever an input has changed, and only the difference
	// is committed. A block that has no SQL runs on Spark alone.
	SparkSQL string
	// From lists the tables that the block reads, where Atlas cannot find them itself: with PIVOT, and in SparkSQL.
	From []string
	Into pipeline.Table
	// MaxLoss, if above zero, is the share of its rows that Into may lose in one run. A run that would remove more,
	// or all of them, fails. With zero, losing more than half only gives a warning.
	MaxLoss float64
	// Incremental makes a query whose changes cannot be derived an error, in `atlas plan` and in a run.
	Incremental bool
}

// Definition implements pipeline.Block.
func (b Transform) Definition() definition.Block { return compiler{"transform", b.compile} }

func (b Transform) compile(ctx context.Context, parser engine.Parser) (step.Task, error) {
	return transform.NewSQL(ctx, parser, transform.SQL{SQL: b.SQL, Native: b.SparkSQL, From: b.From, Into: b.Into, MaxLoss: b.MaxLoss, Incremental: b.Incremental})
}
