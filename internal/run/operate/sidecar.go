package operate

import (
	"context"
	"time"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/block/report"
	"github.com/atlas/atlas/internal/block/sidecar"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
)

// SidecarRun is what `atlas sidecar --json` prints.
type SidecarRun struct {
	Format   int             `json:"format"`
	Run      string          `json:"run"`
	Lake     string          `json:"lake"`
	Revision string          `json:"revision"`
	Status   schedule.Status `json:"status"`
	Sidecars []SidecarReport `json:"sidecars"`
	Error    *schedule.Error `json:"error,omitempty"`
	// Warnings are about alerts that were not delivered.
	Warnings []string `json:"warnings,omitempty"`
}

// SidecarReport is one sidecar's report, without its profiles.
type SidecarReport struct {
	report.Report
	// Path names the stored report within the lake. It is empty if the table could not be read.
	Path string `json:"report,omitempty"`
}

// Sidecars runs the sidecars of the named pipelines, or of all. One that fails does not stop the others,
// and its error is in the result.
func Sidecars(ctx context.Context, r *run.Runner, names []string, o schedule.Options) (SidecarRun, error) {
	pipelines, err := r.Choose(names)
	if err != nil {
		return SidecarRun{}, err
	}
	if _, err := r.Engines(o); err != nil {
		return SidecarRun{}, err
	}
	all := SidecarRun{Format: schedule.Format, Run: lake.NewRunID(time.Now()), Lake: r.Lake.URI(), Revision: r.Revision(o), Status: schedule.Succeeded}
	for _, p := range pipelines {
		for _, task := range p.Sidecars {
			one, err := runSidecar(ctx, r, p, task, all.Run, o)
			if ctx.Err() != nil {
				return SidecarRun{}, context.Cause(ctx)
			}
			// A table that was not checked matters more than one that was found wanting.
			if err != nil && (all.Error == nil || all.Error.Class == fault.Rejected && fault.Of(err) != fault.Rejected) {
				all.Status, all.Error = schedule.Failed, r.PublicError(err)
			}
			all.Sidecars = append(all.Sidecars, one)
		}
		all.Warnings = append(all.Warnings, announceSidecars(ctx, r, p, all, o)...)
	}
	if len(all.Sidecars) == 0 {
		return SidecarRun{}, fault.Usage.Errorf("there is nothing to check: add a blocks.Sidecar to a pipeline's Blocks")
	}
	return all, nil
}

func runSidecar(ctx context.Context, r *run.Runner, p *run.Pipeline, task *sidecar.Task, id string, o schedule.Options) (one SidecarReport, err error) {
	spec := task.Spec()
	node := schedule.Node{ID: spec.ID, Reads: spec.Reads}
	request := schedule.Request{Options: schedule.Options{Engines: o.Engines}, Run: &schedule.Run{Header: schedule.Header{ID: id}}}
	var result schedule.Result
	one.Report = report.Report{Kind: report.Sidecar, Run: id, Pipeline: p.Name, Table: spec.ID, Time: time.Now().UTC(), Scope: report.Full}
	if request.Inputs, err = r.Pin(ctx, node, nil); err == nil {
		err = r.InEnv(ctx, p, node, request, &result, func(env *step.Env) (err error) {
			one.Report, err = task.Run(ctx, env)
			return err
		})
	}
	one.Conclude(err, r.Redact)
	one.Format, one.Path, one.Profiles = lake.Format, result.Report, nil
	return one, err
}
