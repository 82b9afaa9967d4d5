package replicate

import (
	"context"
	"fmt"

	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/sink"
)

func (t task) probe(ctx context.Context, env *step.Env) (found string, err error) {
	err = t.open(ctx, env, func(target sink.Target) error {
		if err := target.Ping(ctx); err != nil {
			return fmt.Errorf("%s: %w", target.Host(), err)
		}
		state, err := target.State(ctx)
		if err != nil {
			return err
		}
		own := env.Lake.URI()
		if target.InLake() {
			own = ownLake
		}
		switch at := state.Position; {
		case at == nil && state.Exists:
			found = "exists without a position, so the first run takes it over"
		case at == nil:
			found = "has not been loaded yet"
		case at.Lake != own:
			return fmt.Errorf("%s belongs to the lake %s, not to %s: point it at another target, or replace its rows with run --takeover",
				target.Host(), at.Lake, env.Lake.URI())
		case !state.Exists:
			found = "belongs to this lake, and will be loaded again"
		default:
			found = fmt.Sprintf("belongs to this lake, at version %d of %s", at.Version, at.Table)
		}
		found = target.Host() + " " + found
		return nil
	})
	return found, err
}
