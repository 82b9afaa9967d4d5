package schedule

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/pipeline"
)

// DefaultParallel is how many blocks run at once unless the options say otherwise.
const DefaultParallel = 4

// finishTimeout bounds the last step of a run that was cancelled.
const finishTimeout = 30 * time.Second

// Observer hears of a walk's progress, from one goroutine.
type Observer interface {
	Began(run Header, blocks int)
	Started(block string)
	Ended(result Result)
	Finished(record Record)
}

// Silent is an Observer that does nothing.
type Silent struct{}

// Began implements Observer.
func (Silent) Began(Header, int) {}

// Started implements Observer.
func (Silent) Started(string) {}

// Ended implements Observer.
func (Silent) Ended(Result) {}

// Finished implements Observer.
func (Silent) Finished(Record) {}

// Walk runs the named pipelines, or all, one after another, and the independent blocks of each side by side.
// What depends on a failure is skipped; the rest goes on. A paused pipeline holds up none of those asked for,
// and sets off no others. The error is for a walk that could not start.
func Walk(ctx context.Context, g Graph, names []string, o Options, executor Executor, observer Observer) (Summary, error) {
	if _, err := g.Part(names, o.Select); err != nil {
		return Summary{}, err
	}
	g, _ = g.Choose(o.Select)
	jobs, err := g.jobs(names, o)
	if err != nil {
		return Summary{}, err
	}
	summary := Summary{Format: Format, Status: Succeeded, Runs: []Record{}, Overwritten: []string{}}
	var broken []Pipeline
	halted := false
	var paused []string
	for i := 0; i < len(jobs); i++ {
		j := jobs[i]
		record := Record{Format: Format, Header: Header{Pipeline: j.Name, Mode: j.options.Mode()}, Status: Skipped, Options: j.options, Blocks: []Result{}}
		if !halted && !slices.ContainsFunc(broken, func(p Pipeline) bool { return p.feeds(j.Pipeline) }) {
			w := walker{job: j, executor: executor, observer: observer}
			record = w.run(ctx, record, unhindered(jobs[i+1:], broken))
			// A mistake found before anything ran may concern any of the pipelines.
			halted = ctx.Err() != nil || record.ID == "" && record.Error != nil && record.Error.Class == fault.Usage
		}
		if record.Status == Failed || record.Status == Skipped {
			summary.Status, broken = Failed, append(broken, j.Pipeline)
		}
		if record.Status == Paused {
			paused = append(paused, j.Name)
			jobs = g.follow(names, o, paused)
		}
		observer.Finished(record)
		summary.add(record)
	}
	if summary.Status == Failed && summary.Err() == nil {
		return summary, context.Cause(ctx)
	}
	return summary, nil
}

// unhindered returns the jobs that no broken pipeline feeds, directly or through others.
func unhindered(jobs []job, broken []Pipeline) (left []job) {
	broken = slices.Clone(broken)
	for _, j := range jobs {
		if slices.ContainsFunc(broken, func(p Pipeline) bool { return p.feeds(j.Pipeline) }) {
			broken = append(broken, j.Pipeline)
		} else {
			left = append(left, j)
		}
	}
	return left
}

func (s *Summary) add(record Record) {
	s.Runs = append(s.Runs, record)
	for _, block := range record.Blocks {
		for _, out := range block.Outputs {
			if out.Overwritten && !slices.Contains(s.Overwritten, out.Name) {
				s.Overwritten = append(s.Overwritten, out.Name)
			}
		}
	}
}

// job is a pipeline with the options that it runs with.
type job struct {
	Pipeline
	options Options
}

func (g Graph) jobs(names []string, o Options) ([]job, error) {
	if o.Where != "" && !o.Batch {
		return nil, fault.Usage.Errorf("--where chooses partitions to overwrite, so it needs --batch")
	}
	if o.Parallel < 0 {
		return nil, fault.Usage.Errorf("--parallel must be at least 1")
	}
	if _, err := o.WaitTime(); err != nil {
		return nil, err
	}
	if _, err := ParseEngines(o.Engines); err != nil {
		return nil, err
	}
	jobs := g.follow(names, o, nil)
	for _, table := range o.AllowShrink {
		// A block without outputs replicates what it reads.
		fills := func(n Node) bool {
			return slices.Contains(n.Writes, table) || len(n.Writes) == 0 && slices.Contains(n.Reads, table)
		}
		if !slices.ContainsFunc(jobs, func(j job) bool { return slices.ContainsFunc(j.Blocks, fills) }) {
			return nil, fault.Usage.Errorf("--allow-shrink names %q, which this run does not write", table)
		}
	}
	return jobs, nil
}

// follow returns the pipelines asked for, and those that they set off.
func (g Graph) follow(names []string, o Options, paused []string) []job {
	var jobs []job
	for _, p := range g.Pipelines {
		next := job{Pipeline: p, options: o}
		if len(names) > 0 && !slices.Contains(names, p.Name) {
			feeds := func(j job) bool { return j.feeds(p) && !slices.Contains(paused, j.Name) }
			forced := slices.ContainsFunc(jobs, func(j job) bool { return feeds(j) && j.BatchDownstream && j.options.Mode() == "batch" })
			if !forced && (!o.Downstream || !slices.ContainsFunc(jobs, feeds)) {
				continue
			}
			next.options.Batch, next.options.Where = forced, ""
		}
		jobs = append(jobs, next)
	}
	return jobs
}

// walker runs one pipeline.
type walker struct {
	job
	executor Executor
	observer Observer
}

func (w walker) execute(ctx context.Context, request Request) (Response, error) {
	request.Format, request.Pipeline, request.Options = Format, w.Name, w.options
	response, err := w.executor.Execute(ctx, request)
	return response, cmp.Or(err, response.Error.Err())
}

func (w walker) run(ctx context.Context, record Record, later []job) Record {
	fail := func(err error) Record {
		record.Status, record.Error = Failed, NewError(err)
		return record
	}
	begin := Request{Step: Begin}
	for _, j := range later {
		begin.Later = append(begin.Later, j.Name)
	}
	began, err := w.execute(ctx, begin)
	if began.Record != nil {
		return *began.Record
	}
	if err != nil {
		return fail(err)
	}
	if began.Run == nil {
		return fail(errors.New("the first step returned no run"))
	}
	record.Header = began.Run.Header
	w.observer.Began(record.Header, len(w.Blocks))
	record.Blocks = w.blocks(ctx, began.Run)

	// A cancelled run still records that it failed.
	finishing, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(finishTimeout, cancel) })()
	finished, err := w.execute(finishing, Request{Step: Finish, Run: began.Run, Results: record.Blocks})
	if finished.Record == nil {
		return fail(cmp.Or(err, errors.New("the last step returned no record")))
	}
	return *finished.Record
}

func (w walker) blocks(ctx context.Context, run *Run) []Result {
	refs := map[string]pipeline.Ref{}
	for _, ref := range run.Inputs {
		refs[ref.Name] = ref
	}
	results := make([]Result, len(w.Blocks))
	for i, n := range w.Blocks {
		results[i] = Result{Block: n.ID, Kind: n.Kind, Status: Skipped}
	}
	type ending struct {
		index  int
		result Result
	}
	release := sync.OnceFunc(w.hold(ctx, run))
	defer release()
	endings := make(chan ending)
	running, reading := 0, len(w.Databases())
	for {
		for i, n := range w.Blocks {
			inputs, ready := pinned(refs, n.Reads)
			if !ready || results[i].Status != Skipped || running >= cmp.Or(w.options.Parallel, DefaultParallel) || ctx.Err() != nil {
				continue
			}
			results[i].Status = Running
			running++
			w.observer.Started(n.ID)
			go func() { endings <- ending{i, w.block(ctx, run, n, inputs)} }()
		}
		if running == 0 {
			return results
		}
		e := <-endings
		running--
		if w.Blocks[e.index].Database {
			if reading--; reading == 0 {
				release()
			}
		}
		results[e.index] = e.result
		w.observer.Ended(e.result)
		if e.result.Status == Succeeded {
			for _, ref := range e.result.Refs() {
				refs[ref.Name] = ref
			}
		}
	}
}

func pinned(refs map[string]pipeline.Ref, tables []string) ([]pipeline.Ref, bool) {
	inputs := make([]pipeline.Ref, len(tables))
	for i, table := range tables {
		ref, ok := refs[table]
		if !ok {
			return nil, false
		}
		inputs[i] = ref
	}
	return inputs, true
}

func (w walker) block(ctx context.Context, run *Run, n Node, inputs []pipeline.Ref) Result {
	response, err := w.execute(ctx, Request{Step: Block, Run: run, Block: n.ID, Inputs: inputs})
	if response.Result != nil {
		return *response.Result
	}
	return Result{Block: n.ID, Kind: n.Kind, Status: Failed, Inputs: inputs, Error: NewError(cmp.Or(err, errors.New("the step returned no result")))}
}
