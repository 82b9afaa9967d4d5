package ingest

import (
	"context"
	"slices"

	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/source"
	"github.com/atlas/atlas/internal/table"
)

func (t *task) Verify(ctx context.Context, env *step.Env, tolerance float64) ([]step.Finding, error) {
	var staged *source.Staged
	var digest int64
	r := t.newRun(env)
	main, err := env.VerifyTable(ctx, t.goal(t.Into), tolerance, func(ctx context.Context, _ *step.Env, out *step.Output) (*table.Writer, string, error) {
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
	unfit, err := env.VerifyTable(ctx, t.goal(*t.Quarantine), tolerance, func(ctx context.Context, _ *step.Env, out *step.Output) (*table.Writer, string, error) {
		if staged == nil || out.Stored.Delivery.Digest != digest {
			return nil, "", step.Fallbackf("its delivery could not be read again")
		}
		w, err := out.Writer(source.UnfitSchema)
		if err != nil {
			return nil, "", err
		}
		rows, err := r.unfitRows(ctx, *staged)
		return w, rows, err
	})
	return []step.Finding{main, unfit}, err
}

// recall offers the very delivery that the table holds, or returns a *step.Fallback if the source no longer has it.
func (r *run) recall(ctx context.Context) error {
	if r.task.source.UsesRoot && r.env.Source == "" {
		return step.Fallbackf("its delivery is not at hand: name the folder with --source")
	}
	all := *r.task
	all.Newest = false
	r.task = &all
	if err := r.list(ctx); err != nil {
		return err
	}
	if r.applied != nil {
		present := map[string]source.Object{}
		for _, o := range r.offered.Objects {
			present[o.Name] = o
		}
		r.offered.Objects, r.offered.Skipped = nil, r.applied.Skipped
		for _, was := range slices.DeleteFunc(slices.Clone(r.applied.Objects), func(was source.Object) bool { return !sameContent(was, present[was.Name]) }) {
			r.offered.Objects = append(r.offered.Objects, present[was.Name])
		}
	}
	if r.offered.digest() != r.out.Stored.Delivery.Digest {
		return step.Fallbackf("the source does not hold the delivery that it was built from")
	}
	return nil
}
