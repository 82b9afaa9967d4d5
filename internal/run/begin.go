package run

import (
	"cmp"
	"context"
	"runtime/debug"
	"slices"
	"time"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/block/position"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/pipeline"
)

// begin takes the lease, reads the bookmarks, pins the inputs, starts the record and, unless that takes a snapshot, fixes the
// databases' moments.
func (r *Runner) begin(ctx context.Context, p *Pipeline, request schedule.Request, own *inProcess) (response schedule.Response, err error) {
	o := request.Options
	defer func() {
		if err != nil && response.Record == nil {
			err = r.announceUnrecorded(ctx, p, o, err)
		}
	}()
	folder := r.Lake.Folder(p.Name)
	run := &schedule.Run{Header: schedule.Header{Pipeline: p.Name, Mode: o.Mode(), Lake: r.Lake.URI(), Revision: r.Revision(o)}}
	if run.Base, err = r.branch(ctx, o); err != nil {
		return schedule.Response{}, err
	}
	if err := r.preflight(ctx, p, request); err != nil {
		return schedule.Response{}, err
	}
	if run.Source, err = r.SourceLabel(ctx, p, o); err != nil && !r.isPaused(ctx, p, o) {
		return schedule.Response{}, err
	}
	if err := r.checkEngines(ctx, p, o); err != nil && !r.isPaused(ctx, p, o) {
		return schedule.Response{}, err
	}
	pause, err := r.awaitTurn(ctx, folder, run, o, own)
	if err != nil {
		return schedule.Response{}, err
	}
	if pause != nil {
		record := recordOf(run, o)
		record.ID, record.Status, record.Pause = "", schedule.Paused, pause
		return schedule.Response{Record: &record}, nil
	}
	if err := r.start(ctx, p, folder, run, o); err != nil {
		defer release(ctx, folder, run)
		record := r.recordEarlyFailure(ctx, folder, run, o, err)
		if record != nil {
			r.announce(ctx, p, record)
		}
		return schedule.Response{Record: record}, err
	}
	request.Run = run
	run.Moments, _ = r.moments(ctx, p, request, false)
	return schedule.Response{Run: run}, nil
}

// branch makes the lake a branch if the options ask for that. It returns the base, or "" if the lake has none.
func (r *Runner) branch(ctx context.Context, o schedule.Options) (string, error) {
	if o.Base != "" {
		if err := r.Lake.BranchFrom(ctx, o.Base, position.VersionsRead); err != nil {
			return "", err
		}
	}
	b, err := r.Lake.Branch(ctx)
	if b == nil {
		return "", err
	}
	return b.Base, nil
}

func (r *Runner) start(ctx context.Context, p *Pipeline, folder lake.Folder, run *schedule.Run, o schedule.Options) (err error) {
	if err := r.settleNames(ctx, p); err != nil {
		return err
	}
	// Read in this order, a bookmark cannot be ahead of its table.
	if run.Marks, err = r.Lake.Marks(ctx, p.Name, p.Nodes.Reads()); err != nil {
		return err
	}
	for _, name := range p.Nodes.Inputs() {
		ref, err := r.Latest(ctx, name)
		if err != nil {
			return err
		}
		run.Inputs = append(run.Inputs, ref)
	}
	if err := r.noteSlots(ctx, p, o); err != nil {
		return err
	}
	generation, err := folder.SaveRun(ctx, recordOf(run, o), store.Absent)
	run.RecordGeneration = string(generation)
	return err
}

// recordEarlyFailure records a run that failed before its first block, and returns nil if it does not.
// A mistake leaves no record where the pipeline has never succeeded, since that may well be the wrong lake.
func (r *Runner) recordEarlyFailure(ctx context.Context, folder lake.Folder, run *schedule.Run, o schedule.Options, cause error) *schedule.Record {
	if fault.Of(cause) == fault.Usage && !run.Marks.Succeeded {
		return nil
	}
	record := recordOf(run, o)
	record.Status, record.Finished, record.Error = schedule.Failed, time.Now().UTC(), r.PublicError(Stopped(ctx, cause))
	ctx, cancel := cleanupContext(ctx)
	defer cancel()
	if folder.EndRun(ctx, record, store.Absent) != nil {
		return nil
	}
	return &record
}

// isPaused reports whether the pipeline is known not to run, so that what it lacks does not matter.
func (r *Runner) isPaused(ctx context.Context, p *Pipeline, o schedule.Options) bool {
	pause, _ := r.Lake.Folder(p.Name).Paused(ctx)
	return pause != nil && !o.DryRun
}

func recordOf(run *schedule.Run, o schedule.Options) schedule.Record {
	return schedule.Record{
		Format: schedule.Format, Header: run.Header, Status: schedule.Running, Options: o, Marks: run.Marks, Inputs: run.Inputs, Blocks: []schedule.Result{},
	}
}

// preflight finds the mistakes of this pipeline and the later ones that need no data to be seen.
func (r *Runner) preflight(ctx context.Context, first *Pipeline, request schedule.Request) error {
	if _, err := r.backfillColumns(ctx, request.Options.Where); err != nil {
		return err
	}
	written := first.Nodes.Writes()
	for _, name := range request.Later {
		p, err := r.Selected(name, request.Options.Select)
		if err != nil {
			return err
		}
		if _, err := r.SourceLabel(ctx, p, request.Options); err != nil && !r.isPaused(ctx, p, request.Options) {
			return err
		}
		for _, input := range p.Nodes.Inputs() {
			if slices.Contains(written, input) {
				continue
			}
			if _, err := r.Latest(ctx, input); fault.Of(err) == fault.Usage && !r.isPaused(ctx, p, request.Options) {
				return err
			}
		}
		written = append(written, p.Nodes.Writes()...)
	}
	return nil
}

// Latest pins a table that must exist.
func (r *Runner) Latest(ctx context.Context, name string) (pipeline.Ref, error) {
	log, snap, err := r.Lake.Latest(ctx, name)
	if err != nil {
		return pipeline.Ref{}, err
	}
	if snap == nil {
		remedy := "no block writes it, so check its name" + r.filesThatRead(name) + " and --lake"
		if writer := r.Writer(name); writer != "" {
			remedy = "run the pipeline " + writer + " first"
		}
		return pipeline.Ref{}, fault.Usage.Errorf("unknown table %s: there is none at %s; %s", name, log.Store().URI(), remedy)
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
	return cmp.Or(o.Revision, built+dirty, r.Getenv("ATLAS_REVISION"), module, "unknown")
}
