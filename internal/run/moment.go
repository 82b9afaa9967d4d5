package run

import (
	"context"
	"maps"

	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/source"
	"github.com/atlas/atlas/internal/source/postgres"
)

// Hold implements schedule.Holder.
func (r *Runner) Hold(ctx context.Context, request schedule.Request) (schedule.Response, func(), error) {
	p, err := r.Selected(request.Pipeline, request.Options.Select)
	if err != nil {
		return schedule.Response{}, nil, err
	}
	moments, release := r.moments(ctx, p, request, true)
	return schedule.Response{Moments: moments}, release, nil
}

// moments is postgres.Moments for a pipeline's blocks. It returns nil if there are too few to share one.
func (r *Runner) moments(ctx context.Context, p *Pipeline, request schedule.Request, hold bool) (_ map[string]schedule.Moment, release func()) {
	nodes := p.Nodes.Databases()
	if len(nodes) < 2 {
		return nil, func() {}
	}
	ctx, stop := keepLease(ctx, r.Lake.Folder(p.Name), request.Run)
	defer stop()
	failed := map[string]schedule.Moment{}
	var readers []source.Reader
	for _, n := range nodes {
		if reader, err := r.reader(ctx, p, n, request); err != nil {
			failed[n.ID] = schedule.Moment{Error: schedule.NewError(err)}
		} else {
			readers = append(readers, reader)
		}
	}
	moments, release := postgres.Moments(ctx, r.Getenv, readers, hold)
	if moments != nil {
		maps.Copy(moments, failed)
	}
	for block, m := range moments {
		m.Error = r.PublicError(Stopped(ctx, m.Error.Err()))
		moments[block] = m
	}
	return moments, release
}

// reader finds where a block stands in its database.
func (r *Runner) reader(ctx context.Context, p *Pipeline, node schedule.Node, request schedule.Request) (reader source.Reader, err error) {
	// That does not depend on its engine, so no cluster is woken.
	request.Options.Engines, request.Inputs = []string{schedule.DuckDB}, nil
	err = r.InEnv(ctx, p, node, request, &schedule.Result{}, func(env *step.Env) (err error) {
		reader, err = p.Tasks[node.ID].Spec().Reader(ctx, env)
		return err
	})
	return reader, err
}
