package ingest

import (
	"context"
	"slices"

	"github.com/atlas/atlas/internal/delivery"
	"github.com/atlas/atlas/internal/step"
	"github.com/atlas/atlas/internal/table"
)

func (t *task) Verify(ctx context.Context, env *step.Env, tolerance float64) ([]step.Finding, error) {
	var staged *delivery.Staged
	var digest int64
	r := t.newRun(env)
	main, err := env.VerifyTable(ctx, t.goal(t.Into), tolerance, func(out *step.Output) (*table.Writer, string, error) {
		r.out = out
		if err := r.recall(ctx); err != nil {
			return nil, "", err
		}
		l, w, rows, err := r.dataset(ctx)
		staged, digest = &l.staged, out.Stored.Delivery.Digest
		return w, rows, err
	})
	if err != nil || t.Quarantine == nil {
		return []step.Finding{main}, err
	}
	unfit, err := env.VerifyTable(ctx, t.goal(*t.Quarantine), tolerance, func(out *step.Output) (*table.Writer, string, error) {
		if staged == nil || out.Stored.Delivery.Digest != digest {
			return nil, "", step.Detourf("its delivery could not be read again")
		}
		w, err := out.Writer(delivery.UnfitSchema)
		if err != nil {
			return nil, "", err
		}
		rows, err := r.unfitRows(ctx, *staged)
		return w, rows, err
	})
	return []step.Finding{main, unfit}, err
}

// recall offers the very delivery that the table holds, or returns a *step.Detour if the source no longer has it.
func (r *run) recall(ctx context.Context) error {
	if r.task.source.UsesRoot && r.env.Source == "" {
		return step.Detourf("its delivery is not at hand: name the folder with --source")
	}
	all := *r.task
	all.Newest = false
	r.task = &all
	if err := r.list(ctx); err != nil {
		return err
	}
	if r.applied != nil {
		present := map[string]delivery.Object{}
		for _, o := range r.offered.Objects {
			present[o.Name] = o
		}
		r.offered.Objects, r.offered.Skipped = nil, r.applied.Skipped
		for _, was := range slices.DeleteFunc(slices.Clone(r.applied.Objects), func(was delivery.Object) bool { return !sameContent(was, present[was.Name]) }) {
			r.offered.Objects = append(r.offered.Objects, present[was.Name])
		}
	}
	if r.offered.digest() != r.out.Stored.Delivery.Digest {
		return step.Detourf("the source does not hold the delivery that it was built from")
	}
	return nil
}
