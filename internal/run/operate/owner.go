package operate

import (
	"context"
	"slices"

	"github.com/atlas/atlas/internal/base/location"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/run"
)

// CheckOwned keeps a copy of a lake from changing an output outside it, or deleting what the original still needs of one.
// A table that no pipeline of the binary writes passes.
func CheckOwned(ctx context.Context, r *run.Runner, log *delta.Table) error {
	for _, p := range r.Pipelines {
		for _, decl := range slices.Concat(p.Writes...) {
			if !r.Lake.IsExternal(decl.Name) {
				continue
			}
			declared, err := r.Lake.Table(ctx, decl.Name)
			if err != nil {
				return err
			}
			if !location.Same(declared.Store().URI(), log.Store().URI()) {
				continue
			}
			_, snap, err := r.Lake.Latest(ctx, decl.Name)
			if err != nil {
				return err
			}
			others, err := step.OtherOwners(ctx, r.Lake, p.Name, decl, snap, false)
			if err != nil {
				return err
			}
			if len(others) > 0 {
				return step.NotOwned(decl.Name, others[0], r.Lake)
			}
		}
	}
	return nil
}
