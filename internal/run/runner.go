package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/dustin/go-humanize"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/block/position"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/engine/duckdb"
	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/internal/store/backend"
	"github.com/atlas/atlas/internal/store/cache"
	"github.com/atlas/atlas/internal/store/local"
	"github.com/atlas/atlas/pipeline"
)

const (
	defaultCacheSize = "10GB"
	minMemory        = 100 << 20
)

// Config is what a Runner is made from.
type Config struct {
	Pipelines []pipeline.Pipeline
	// Options.Lake, Memory and DryRun hold for the runner's life. The others come with each request.
	Options schedule.Options
	// Getenv reads secrets and settings. The default is os.Getenv.
	Getenv func(name string) string
	// Open opens the lake and the tables outside it. The default is backend.Open.
	Open lake.Opener
}

// Runner is a schedule.Executor that runs steps in this process.
type Runner struct {
	Lake *lake.Lake
	// Notify, if set, is told when a run starts to wait for another.
	Notify func(message string)

	// Getenv reads secrets and settings.
	Getenv func(name string) string
	// Scratch is a folder that Close removes.
	Scratch string

	catalog
	// replay is set in a runner from Replaying.
	replay *schedule.Record
	// preview is set in one from Previewing.
	preview *step.Preview
	// overruled is set in one from Overruling.
	overruled func(problem string)
	// probing is set in one whose blocks only find out whether they have work.
	probing   bool
	engine    *duckdb.Engine
	clusters  *clusters
	memory    *sharing
	cache     *cache.Cache
	temporary *local.Scratch
}

// New checks the pipelines' declarations and opens the lake. It writes nothing there.
func New(ctx context.Context, c Config) (_ *Runner, err error) {
	r := &Runner{Getenv: c.Getenv, memory: newSharing(), clusters: &clusters{opened: map[string]engine.Cluster{}}}
	if r.Getenv == nil {
		r.Getenv = os.Getenv
	}
	memory, err := parseMemory(c.Options.Memory)
	if err != nil {
		return nil, err
	}
	if r.temporary, err = local.NewScratch(r.Getenv("ATLAS_SCRATCH")); err != nil {
		return nil, fmt.Errorf("make a scratch folder (ATLAS_SCRATCH chooses where): %w", err)
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, r.Close())
		}
	}()
	r.Scratch = r.temporary.Path
	if r.cache, err = r.openCache(); err != nil {
		return nil, err
	}
	if r.engine, err = duckdb.Open(duckdb.Options{SpillDir: filepath.Join(r.Scratch, "spill"), MemoryBytes: memory}); err != nil {
		return nil, err
	}
	if r.catalog, err = compile(ctx, c.Pipelines, r.engine); err != nil {
		return nil, err
	}
	open := c.Open
	if open == nil {
		open = backend.Open
	}
	if c.Options.DryRun {
		open = r.sandbox(open)
	}
	if r.Lake, err = lake.Open(ctx, c.Options.Lake, open, r.external); err != nil {
		return nil, err
	}
	r.Lake.Declare(r.declared)
	return r, nil
}

func parseMemory(size string) (int64, error) {
	if size == "" {
		return 0, nil
	}
	bytes, err := humanize.ParseBytes(size)
	if err != nil || bytes < minMemory || bytes > 1<<60 {
		return 0, fault.Usage.Errorf("--memory is %q: give a size of at least 100MiB, such as 2GB", size)
	}
	return int64(bytes), nil
}

func (r *Runner) openCache() (*cache.Cache, error) {
	size, err := humanize.ParseBytes(cmp.Or(r.Getenv("ATLAS_CACHE_SIZE"), defaultCacheSize))
	if err != nil {
		return nil, fault.Usage.Errorf("ATLAS_CACHE_SIZE is not a size such as 10GB: %w", err)
	}
	dir := r.Getenv("ATLAS_CACHE")
	if dir == "" {
		home, err := os.UserCacheDir()
		if err != nil {
			home = r.Scratch
		}
		dir = filepath.Join(home, "atlas")
	}
	return cache.New(dir, int64(size)), nil
}

// sandbox diverts every write to the scratch folder, so that later blocks see what earlier ones would have done.
func (r *Runner) sandbox(open lake.Opener) lake.Opener {
	return func(ctx context.Context, uri string) (store.Store, error) {
		s, err := open(ctx, uri)
		if err != nil {
			return nil, err
		}
		return local.Overlay(s, filepath.Join(r.Scratch, "dry-run", strconv.FormatInt(position.Hash(s.URI()), 36))), nil
	}
}

// Close stops the engines and removes the scratch files.
func (r *Runner) Close() error {
	err := r.clusters.Close()
	if r.engine != nil {
		err = errors.Join(err, r.engine.Close())
	}
	return errors.Join(err, r.temporary.Remove())
}

// ClearCache removes this machine's copies of the objects of every lake.
func (r *Runner) ClearCache() error { return r.cache.Clear() }

// Parser returns the parser of the embedded engine.
func (r *Runner) Parser() engine.Parser { return r.engine }

// Replaying returns a runner that repeats the blocks of a recorded run, on the lake as open shows it. It needs no Close.
func (r *Runner) Replaying(ctx context.Context, record schedule.Record, open lake.Opener) (_ *Runner, err error) {
	again := *r
	again.replay = &record
	if again.Lake, err = lake.Open(ctx, r.Lake.URI(), open, r.external); err == nil {
		again.Lake.Declare(r.declared)
	}
	return &again, err
}

// Previewing returns a runner that tries blocks for a diff, on a scratch lake. It needs no Close.
func (r *Runner) Previewing(scratch *lake.Lake, preview *step.Preview) *Runner {
	again := *r
	again.Lake, again.preview = scratch, preview
	return &again
}

// Overruling returns a runner whose guards and checks let every change through, and tell what they would have refused. It needs no Close.
func (r *Runner) Overruling(tell func(problem string)) *Runner {
	again := *r
	again.overruled = tell
	return &again
}

// Folder returns the folder of one of the binary's pipelines.
func (r *Runner) Folder(name string) (lake.Folder, error) {
	if _, err := r.Find(name); err != nil {
		return lake.Folder{}, err
	}
	return r.Lake.Folder(name), nil
}

// Run runs the named pipelines, or all, in this process.
func (r *Runner) Run(ctx context.Context, names []string, o schedule.Options, observer schedule.Observer) (schedule.Summary, error) {
	own := &inProcess{runner: r, end: func() {}}
	defer func() { own.end() }()
	return schedule.Walk(ctx, r.Graph, names, o, own, observer)
}

// Execute implements schedule.Executor. A step's failure is in the response.
func (r *Runner) Execute(ctx context.Context, request schedule.Request) (schedule.Response, error) {
	return r.execute(ctx, request, nil), nil
}

func (r *Runner) execute(ctx context.Context, request schedule.Request, own *inProcess) schedule.Response {
	response, err := r.dispatch(ctx, request, own)
	response.Error = r.PublicError(Stopped(ctx, err))
	return response
}

func (r *Runner) dispatch(ctx context.Context, request schedule.Request, own *inProcess) (schedule.Response, error) {
	if request.Format > schedule.Format {
		return schedule.Response{}, fault.Usage.Errorf("the step has format %d, and this Atlas knows only format %d: upgrade Atlas", request.Format, schedule.Format)
	}
	p, err := r.Selected(request.Pipeline, request.Options.Select)
	if err != nil {
		return schedule.Response{}, err
	}
	engines, err := r.Engines(request.Options)
	if err != nil {
		return schedule.Response{}, err
	}
	request.Options.Engines = engines.Values()
	switch request.Step {
	case schedule.Begin:
		if request.Probe {
			return r.probe(ctx, p, request)
		}
		return r.begin(ctx, p, request, own)
	case schedule.Block:
		result, err := r.Block(ctx, p, request)
		if alone := []schedule.Result{*result}; request.Run == nil {
			r.moveSlots(ctx, p, request.Options, alone)
			result = &alone[0]
		}
		return schedule.Response{Result: result, Refs: result.Refs()}, err
	case schedule.Finish:
		record, err := r.finish(ctx, p, request)
		return schedule.Response{Record: record}, err
	default:
		return schedule.Response{}, fault.Usage.Errorf(`the step is %q, and must be "begin", "hold", "block" or "finish"`, request.Step)
	}
}
