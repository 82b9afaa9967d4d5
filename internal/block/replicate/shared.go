package replicate

import (
	"context"
	"errors"
	"fmt"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/block/position"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/sink"
)

// The pipelines that own slices of a table may all replicate it to one target, and no lease keeps them apart.

// turns is how often a load of such a table is prepared while others keep loading the target first.
const turns = 5

func sliced(in *step.Input) bool { return len(position.Claims(in.Snapshot.Txns)) > 0 }

// inTurn calls load again when another pipeline got to the target first.
func inTurn(in *step.Input, load func() error) error {
	err := load()
	for turn := 1; turn < turns && fault.Of(err) == fault.Overtaken && sliced(in); turn++ {
		err = load()
	}
	return err
}

// keepUp pins a sliced table to the target's version, if that is a later one of the same history.
func keepUp(ctx context.Context, in *step.Input, at *sink.Position) error {
	if at == nil || !sliced(in) || at.TableID != in.Ref.ID || at.Version <= in.Ref.Version {
		return nil
	}
	snap, err := in.Table.Log.At(ctx, at.Version)
	if errors.Is(err, delta.ErrFutureVersion) || errors.Is(err, delta.ErrVersionGone) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("table %s: %w", in.Ref.Name, err)
	}
	stamp, err := in.Stamp(ctx, at.Version)
	if err == nil && stamp == at.Stamp {
		in.Ref.Version, in.Snapshot = at.Version, snap
	}
	return err
}
