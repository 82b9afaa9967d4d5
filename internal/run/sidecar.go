package run

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/block/report"
	"github.com/atlas/atlas/internal/block/sidecar"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/protocol/schedule"
)

// Inspection is what `atlas sidecar --json` prints.
type Inspection struct {
	Format   int             `json:"format"`
	Run      string          `json:"run"`
	Lake     string          `json:"lake"`
	Revision string          `json:"revision"`
	Status   schedule.Status `json:"status"`
	Sidecars []Inspected     `json:"sidecars"`
	Error    *schedule.Error `json:"error,omitempty"`
}

// Inspected is one sidecar's report, without its profiles.
type Inspected struct {
	report.Report
	// Path names the stored report within the lake. It is empty if the table could not be read.
	Path string `json:"report,omitempty"`
}

func (p *compiled) addSidecar(t *sidecar.Task) error {
	table := t.Spec().ID
	if slices.ContainsFunc(p.sidecars, func(other *sidecar.Task) bool { return other.Spec().ID == table }) {
		return fmt.Errorf("two sidecars check %s: put their checks in one", table)
	}
	p.sidecars = append(p.sidecars, t)
	return nil
}

// choose returns the named pipelines or all, in order of their names, whether or not they are in the graph.
func (c catalog) choose(names []string) ([]*compiled, error) {
	all := slices.Sorted(maps.Keys(c.pipelines))
	for _, name := range names {
		if c.pipelines[name] == nil {
			return nil, fault.Usage.Errorf("unknown pipeline %q (this binary has %s)", name, strings.Join(all, ", "))
		}
	}
	var chosen []*compiled
	for _, name := range all {
		if len(names) == 0 || slices.Contains(names, name) {
			chosen = append(chosen, c.pipelines[name])
		}
	}
	return chosen, nil
}

// Sidecars runs the sidecars of the named pipelines, or of all. One that fails does not stop the others,
// and its error is in the result.
func (r *Runner) Sidecars(ctx context.Context, names []string, o schedule.Options) (Inspection, error) {
	pipelines, err := r.choose(names)
	if err != nil {
		return Inspection{}, err
	}
	if _, err := r.Engines(o); err != nil {
		return Inspection{}, err
	}
	all := Inspection{Format: schedule.Format, Run: lake.NewRunID(time.Now()), Lake: r.Lake.URI(), Revision: r.Revision(o), Status: schedule.Succeeded}
	for _, p := range pipelines {
		for _, task := range p.sidecars {
			one, err := r.inspect(ctx, p, task, all.Run, o)
			if ctx.Err() != nil {
				return Inspection{}, context.Cause(ctx)
			}
			// A table that was not checked matters more than one that was found wanting.
			if err != nil && (all.Error == nil || all.Error.Class == fault.Rejected && fault.Of(err) != fault.Rejected) {
				all.Status, all.Error = schedule.Failed, r.publicError(err)
			}
			all.Sidecars = append(all.Sidecars, one)
		}
	}
	if len(all.Sidecars) == 0 {
		return Inspection{}, fault.Usage.Errorf("there is nothing to check: add a blocks.Sidecar to a pipeline's Blocks")
	}
	return all, nil
}

func (r *Runner) inspect(ctx context.Context, p *compiled, task *sidecar.Task, run string, o schedule.Options) (one Inspected, err error) {
	spec := task.Spec()
	node := schedule.Node{ID: spec.ID, Reads: spec.Reads}
	request := schedule.Request{Options: schedule.Options{Engines: o.Engines}, Run: &schedule.Run{Header: schedule.Header{ID: run}}}
	var result schedule.Result
	one.Report = report.Report{Kind: report.Sidecar, Run: run, Pipeline: p.Name, Table: spec.ID, Time: time.Now().UTC(), Scope: report.Full}
	if request.Inputs, err = r.pin(ctx, node, nil); err == nil {
		err = r.inEnv(ctx, p, node, request, &result, func(env *step.Env) (err error) {
			one.Report, err = task.Inspect(ctx, env)
			return err
		})
	}
	one.Conclude(err, r.redact)
	one.Format, one.Path, one.Profiles = lake.Format, result.Report, nil
	return one, err
}
