package run

import (
	"context"
	"fmt"
	"strings"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run/alert"
	"github.com/atlas/atlas/internal/store"
)

// Alerts returns the sender of a pipeline's alerts.
func (r *Runner) Alerts(p *Pipeline) alert.Sender {
	return alert.Sender{Alerts: p.Alerts, Folder: r.Lake.Folder(p.Name), Lake: r.Lake.URI(), Origin: r.Identity(), Getenv: r.Getenv, Redact: r.Redact}
}

// Announces reports whether anybody is to hear of the pipeline from this process. Nobody hears of a trial.
func (r *Runner) Announces(ctx context.Context, p *Pipeline, o schedule.Options) bool {
	if o.DryRun || o.Base != "" || r.replay != nil || r.preview != nil || !r.Alerts(p).Active() {
		return false
	}
	ctx, cancel := cleanupContext(ctx)
	defer cancel()
	// A branch that was not completed is a mistake of usage. A lake that does not answer is worth an alert.
	branch, err := r.Lake.Branch(ctx)
	return branch == nil && fault.Of(err) != fault.Usage
}

// announce sends the alerts for a run that has ended, and adds to its record what went wrong with them.
func (r *Runner) announce(ctx context.Context, p *Pipeline, record *schedule.Record) {
	if !r.Announces(ctx, p, record.Options) {
		return
	}
	if record.Warnings = r.Alerts(p).RunEnded(ctx, *record); len(record.Warnings) > 0 {
		ctx, cancel := cleanupContext(ctx)
		defer cancel()
		_ = r.Lake.Folder(p.Name).EndRun(ctx, *record, store.Absent) // The summary has them in any case.
	}
}

// announceKilled comes before the next run's blocks, which may well be killed too. What it cannot deliver, that run's end does.
// p is nil for a pipeline of another binary.
func (r *Runner) announceKilled(ctx context.Context, p *Pipeline, id string) {
	if p == nil || !r.Announces(ctx, p, schedule.Options{}) {
		return
	}
	if record, err := r.Lake.Folder(p.Name).Run(ctx, id); err == nil && record.Error != nil && *record.Error == lake.Abandoned {
		r.Alerts(p).RunEnded(ctx, record)
	}
}

// announceUnrecorded is announce for a run that failed too early to leave a record. It returns the error, with any warnings.
func (r *Runner) announceUnrecorded(ctx context.Context, p *Pipeline, o schedule.Options, cause error) error {
	if fault.Of(cause) == fault.Busy || ctx.Err() != nil || !r.Announces(ctx, p, o) || r.isPaused(ctx, p, o) {
		return cause
	}
	// Like a record, an alert's state is kept out of what may be the wrong lake.
	if _, generation, _ := r.Lake.Folder(p.Name).LastSuccess(ctx); fault.Of(cause) == fault.Usage && generation == store.Absent {
		return cause
	}
	record := schedule.Record{Header: schedule.Header{Revision: r.Revision(o)}, Status: schedule.Failed, Options: o, Error: r.PublicError(cause)}
	if warnings := r.Alerts(p).RunEnded(ctx, record); len(warnings) > 0 {
		return fmt.Errorf("%w (warning: %s)", cause, strings.Join(warnings, "; "))
	}
	return cause
}

// alertSecrets lists, by pipeline, the variables that its runs and its sidecars need.
func (c catalog) alertSecrets() map[string]schedule.AlertSecrets {
	all := map[string]schedule.AlertSecrets{}
	for name, p := range c.Pipelines {
		var secrets schedule.AlertSecrets
		declared := p.Alerts
		if len(p.Tasks) > 0 {
			secrets.Runs = alert.Secrets(declared)
		}
		if declared.PingSecret = ""; len(p.Sidecars) > 0 {
			secrets.Sidecars = alert.Secrets(declared)
		}
		if len(secrets.Runs)+len(secrets.Sidecars) > 0 {
			all[name] = secrets
		}
	}
	return all
}
