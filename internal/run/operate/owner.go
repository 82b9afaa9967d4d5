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
// A table passes if no pipeline of the binary writes it, or if one may write its slice from this lake.
func CheckOwned(ctx context.Context, r *run.Runner, log *delta.Table) (refusal error) {
	if branch, err := r.Lake.Branch(ctx); branch != nil || err != nil {
		return err
	}
	for _, p := range r.Pipelines {
		for _, decl := range slices.Concat(p.Writes...) {
			if decl.URI == "" {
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
			if err != nil || len(others) == 0 {
				return err
			}
			refusal = step.NotOwned(decl.Name, others[0], r.Lake)
		}
	}
	return refusal
}
