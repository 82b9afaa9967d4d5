package blocks

import (
	"context"
	"errors"

	"github.com/atlas/atlas/blocks/sink"
	"github.com/atlas/atlas/internal/block/replicate"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/protocol/definition"
)

// Replicate keeps a target outside the lake equal to a table.
type Replicate struct {
	From string
	To   sink.Sink
	// Key identifies a row in the target. The default is the key that From was written with.
	// Without either, the table is replicated whole whenever it changes.
	Key []string
	// MaxLoss, if above zero, is the share of its rows that the target may lose in one run. A run that would remove more,
	// or all of them, fails. With zero, losing more than half only gives a warning.
	MaxLoss float64
}

// Definition implements pipeline.Block.
func (b Replicate) Definition() definition.Block { return compiler{"replicate", b.compile} }

func (b Replicate) compile(context.Context, engine.Parser) (step.Task, error) {
	if b.To == nil {
		return nil, errors.New("it has no To")
	}
	return replicate.New(b.From, b.To.Replica(), b.Key, b.MaxLoss)
}
