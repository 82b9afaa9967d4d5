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
	begun, run := request.Run, *request.Run
	request.Run = &run
	held := run.Moments == nil && len(p.Nodes.Databases()) > 1
	if held {
		var release func()
		run.Moments, release = probing.moments(ctx, p, request, true)
		defer release()
	}
	results, _ := parallel.Map(ctx, cmp.Or(request.Options.Parallel, schedule.DefaultParallel), p.Nodes.Blocks, func(ctx context.Context, n schedule.Node) (schedule.Result, error) {
		one := request
		one.Block = n.ID
		result, _ := probing.Block(ctx, p, one)
		return *result, nil
	})
	results = slices.DeleteFunc(results, func(result schedule.Result) bool {
		// Another writer may have moved an output since its readers' version was taken.
		moved := slices.ContainsFunc(result.Refs(), func(ref pipeline.Ref) bool { return !slices.Contains(own, ref) })
		return result.Status != schedule.Succeeded || moved
	})
	if held {
		return withOneMoment(results, p.Nodes.Databases(), &run, begun)
	}
	return results
}

// withOneMoment is for results from a snapshot that ends with the probe. Unless all its blocks are idle, all must read the next one.
func withOneMoment(idle []schedule.Result, readers []schedule.Node, probed, begun *schedule.Run) []schedule.Result {
	others := slices.DeleteFunc(slices.Clone(idle), func(result schedule.Result) bool {
		return slices.ContainsFunc(readers, func(n schedule.Node) bool { return n.ID == result.Block })
	})
	if len(idle)-len(others) < len(readers) {
		return others
	}
	begun.Moments = probed.Moments
	return idle
}
