package blocks

import (
	"context"

	"github.com/atlas/atlas/internal/block/history"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/protocol/definition"
	"github.com/atlas/atlas/pipeline"
)

// History keeps every state that the rows of a keyed table have had: a slowly changing dimension of type 2.
// It adds the columns _valid_from and _valid_to, the times of the commits to From that began and ended a state,
// and _from_version and _to_version, their versions. A present state has NULL for its end.
//
// A batch run keeps the past, unless it names Into with --allow-shrink.
type History struct {
	From string
	// Key identifies a row of From. The default is the key that From was written with.
	Key []string
	// Select lists the columns to keep besides Key. The default is all of them. A change to others begins no new state.
	Select []string
	// Into declares no Key: it is Key and _valid_from.
	Into pipeline.Table
}

// Definition implements pipeline.Block.
func (b History) Definition() definition.Block { return compiler{"transform", b.compile} }

func (b History) compile(context.Context, engine.Parser) (step.Task, error) {
	return history.New(history.Config(b))
}
