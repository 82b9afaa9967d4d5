package run

import (
	"cmp"
	"context"
	"slices"

	"github.com/atlas/atlas/internal/base/parallel"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/pipeline"
)

// probe is begin for an executor whose steps are costly. While pipelines turn out to be idle, it goes on to the later ones.
func (r *Runner) probe(ctx context.Context, p *Pipeline, request schedule.Request) (schedule.Response, error) {
	first, err := r.probeOne(ctx, p, request)
	// A pause changes which pipelines follow with --downstream.
	goesOn := func(last *schedule.Record) bool {
		return last != nil && (last.Status == schedule.Succeeded || last.Status == schedule.Paused && !request.Options.Downstream)
	}
	for last := first; err == nil && len(request.Later) > 0 && goesOn(last.Record); {
		request.Pipeline, request.Later, request.Options.Wait = request.Later[0], request.Later[1:], ""
		next, failure := r.Selected(request.Pipeline, request.Options.Select)
		if failure != nil {
			break
		}
		// A pipeline that could not begin has left no trace, and gets a step of its own.
		if last, failure = r.probeOne(ctx, next, request); last.Run != nil || last.Record != nil {
			last.Error = r.PublicError(failure)
			first.Later = append(first.Later, last)
		}
	}
	return first, err
}

// probeOne begins a run and finds the blocks that have nothing to do. If that is all of them, it finishes the run.
func (r *Runner) probeOne(ctx context.Context, p *Pipeline, request schedule.Request) (schedule.Response, error) {
	response, err := r.begin(ctx, p, request, nil)
	if response.Run == nil {
		return response, err
	}
	request.Run = response.Run
	if response.Idle = r.idleBlocks(ctx, p, request); len(response.Idle) < len(p.Nodes.Blocks) {
		return response, nil
	}
	request.Results = response.Idle
	record, err := r.finish(ctx, p, request)
	return schedule.Response{Record: record}, err
}

// idleBlocks tries every block on the tables as they now are. One that fails is not idle, and its own step says why.
func (r *Runner) idleBlocks(ctx context.Context, p *Pipeline, request schedule.Request) []schedule.Result {
	own, _ := parallel.Map(ctx, parallel.Requests, p.Nodes.Writes(), func(ctx context.Context, name string) (pipeline.Ref, error) {
		ref, _ := r.Latest(ctx, name)
		return ref, nil
	})
	request.Inputs = slices.Concat(request.Run.Inputs, own)
	// Whether a block has work does not depend on its engine, so no cluster is woken.
	request.Options.Engines = []string{schedule.DuckDB}
	probing := *r
	probing.probing = true
	results, _ := parallel.Map(ctx, cmp.Or(request.Options.Parallel, schedule.DefaultParallel), p.Nodes.Blocks, func(ctx context.Context, n schedule.Node) (schedule.Result, error) {
		one := request
		one.Block = n.ID
		result, _ := probing.Block(ctx, p, one)
		return *result, nil
	})
	return slices.DeleteFunc(results, func(result schedule.Result) bool {
		// Another writer may have moved an output since its readers' version was taken.
		moved := slices.ContainsFunc(result.Refs(), func(ref pipeline.Ref) bool { return !slices.Contains(own, ref) })
		return result.Status != schedule.Succeeded || moved
	})
}
