package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/fault"
	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/schedule"
	"github.com/atlas/atlas/internal/step"
	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/pipeline"
)

// begin reads the bookmarks, pins the inputs and starts the record.
func (r *Runner) begin(ctx context.Context, p *compiled, request schedule.Request) (*schedule.Run, error) {
	if err := r.preflight(ctx, p, request); err != nil {
		return nil, err
	}
	folder, err := r.Lake.Folder(p.Name)
	if err != nil {
		return nil, err
	}
	started := time.Now().UTC()
	run := &schedule.Run{Header: schedule.Header{
		ID: lake.NewRunID(started), Pipeline: p.Name, Mode: request.Options.Mode(), Lake: r.Lake.URI(),
		Revision: r.Revision(request.Options), Started: started,
	}}
	if run.Source, err = r.sourceLabel(ctx, p, request.Options); err != nil {
		return nil, err
	}
	// Read in this order, a bookmark cannot be ahead of its table.
	if run.Marks, err = folder.Marks(ctx); err != nil {
		return nil, err
	}
	for _, name := range p.nodes.Inputs() {
		ref, err := r.latest(ctx, name)
		if err != nil {
			return nil, err
		}
		run.Inputs = append(run.Inputs, ref)
	}
	generation, err := folder.SaveRun(ctx, recordOf(run, request.Options), store.Absent)
	if err != nil {
		return nil, err
	}
	run.RecordGeneration = string(generation)
	return run, nil
}

func recordOf(run *schedule.Run, o schedule.Options) schedule.Record {
	return schedule.Record{
		Format: schedule.Format, Header: run.Header, Status: schedule.Running, Options: o, Inputs: run.Inputs, Blocks: []schedule.Result{},
	}
}

// preflight finds the mistakes of this pipeline and the later ones that need no data to be seen.
func (r *Runner) preflight(ctx context.Context, first *compiled, request schedule.Request) error {
	if _, err := r.backfillColumns(ctx, request.Options.Where); err != nil {
		return err
	}
	written := first.nodes.Writes()
	for _, name := range request.Later {
		p, err := r.pipeline(name)
		if err != nil {
			return err
		}
		if _, err := r.sourceLabel(ctx, p, request.Options); err != nil {
			return err
		}
		for _, input := range p.nodes.Inputs() {
			if slices.Contains(written, input) {
				continue
			}
			if _, err := r.latest(ctx, input); fault.Of(err) == fault.Usage {
				return err
			}
		}
		written = append(written, p.nodes.Writes()...)
	}
	return nil
}

// latest pins a table that must exist.
func (r *Runner) latest(ctx context.Context, name string) (pipeline.Ref, error) {
	log, err := r.Lake.Table(ctx, name)
	if err != nil {
		return pipeline.Ref{}, err
	}
	snap, err := log.Latest(ctx)
	if errors.Is(err, delta.ErrNoTable) {
		remedy := "no block writes it, so check its name and --lake"
		for _, p := range r.graph.Pipelines {
			if slices.Contains(p.Writes(), name) {
				remedy = "run the pipeline " + p.Name + " first"
			}
		}
		return pipeline.Ref{}, fault.Usage.Errorf("unknown table %s: there is none at %s; %s", name, log.Store().URI(), remedy)
	}
	if err != nil {
		return pipeline.Ref{}, fmt.Errorf("table %s: %w", name, err)
	}
	return step.RefOf(name, log, snap), nil
}

// Revision identifies the code that is running.
func (r *Runner) Revision(o schedule.Options) string {
	var built, dirty, module string
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, s := range info.Settings {
			switch {
			case s.Key == "vcs.revision":
				built = s.Value
			case s.Key == "vcs.modified" && s.Value == "true":
				dirty = "-dirty"
			}
		}
		if info.Main.Version != "(devel)" {
			module = info.Main.Version
		}
	}
	return cmp.Or(o.Revision, built+dirty, r.getenv("ATLAS_REVISION"), module, "unknown")
}
