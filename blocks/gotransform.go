package blocks

import (
	"context"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/block/transform"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/protocol/definition"
	"github.com/atlas/atlas/pipeline"
)

// GoTransform keeps a table equal to what a Go function makes of another table's rows, or of groups of them.
// The function is given only the rows or groups that changed.
type GoTransform struct {
	From string
	// Select lists the columns that Func gets, in order. The default is all of them.
	// A change to other columns does not reach Func.
	Select []string
	// GroupBy makes each call of Func one whole group, sorted by the selected columns from left to right.
	// Into has these columns first, and Atlas fills them in.
	GroupBy []string
	// Feed adds _change_type, _commit_version and _commit_timestamp after the selected columns, and shows
	// a group's removed rows too. It needs GroupBy. Only Stamp columns may depend on what it adds.
	Feed bool

	// Func appends any number of rows to out, whose fields are Columns. It must give the same rows for the same input
	// every time. Without GroupBy it gets rows in batches of any size and order, and must treat each by itself:
	// it is also given removed rows, to learn what they had become. Calls come one at a time, and in and out
	// are valid until it returns. An error or a panic fails the block.
	Func func(ctx context.Context, in arrow.Record, out *array.RecordBuilder) error
	// Version is any text. Change it when Func changes, and the next run computes Into again.
	Version string

	// Columns are what Func makes.
	Columns []Column
	Into    pipeline.Table
	// MaxLoss, if above zero, is the share of its rows that Into may lose in one run. A run that would remove more,
	// or all of them, fails. With zero, losing more than half only gives a warning.
	MaxLoss float64
}

// Column is a column that a Go function makes.
type Column struct {
	Name string
	// Type is in SQL spelling, as in source.Column.
	Type string
	// Stamp marks a value that is derived from the change feed, such as the time of the last update.
	// When the table is computed again, a group that is otherwise the same keeps its stamps.
	Stamp bool
}

// Definition implements pipeline.Block.
func (b GoTransform) Definition() definition.Block { return compiler{"transform", b.compile} }

func (b GoTransform) compile(context.Context, engine.Parser) (step.Task, error) {
	c := transform.Go{From: b.From, Select: b.Select, GroupBy: b.GroupBy, Feed: b.Feed, Func: b.Func, Version: b.Version, Into: b.Into, MaxLoss: b.MaxLoss}
	for _, column := range b.Columns {
		field, err := schema.ParseField(column.Name, column.Type)
		if err != nil {
			return nil, err
		}
		c.Columns = append(c.Columns, field)
		if column.Stamp {
			c.Stamps = append(c.Stamps, column.Name)
		}
	}
	return transform.NewGo(c)
}
