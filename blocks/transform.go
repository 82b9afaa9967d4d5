package blocks

import (
	"context"

	"github.com/atlas/atlas/internal/definition"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/step"
	"github.com/atlas/atlas/internal/transform"
	"github.com/atlas/atlas/pipeline"
)

// Transform keeps a table equal to the result of a query.
type Transform struct {
	// SQL is one plain SELECT in DuckDB's dialect, over tables by their names.
	// Atlas derives the result's changes from the tables' changes.
	SQL string
	// From lists the tables that SQL reads, where Atlas cannot find them itself, as with PIVOT.
	From []string
	Into pipeline.Table
}

// Definition implements pipeline.Block.
func (b Transform) Definition() definition.Block { return compiler{"transform", b.compile} }

func (b Transform) compile(ctx context.Context, parser engine.Parser) (step.Task, error) {
	return transform.NewSQL(ctx, parser, b.SQL, b.From, b.Into)
}
