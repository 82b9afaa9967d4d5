package operate

import (
	"context"
	"fmt"

	"github.com/atlas/atlas/internal/block/report"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/run/alert"
)

// announceSidecars returns warnings. A paused pipeline's tables are expected to go stale, so nobody hears of them.
func announceSidecars(ctx context.Context, r *run.Runner, p *run.Pipeline, all SidecarRun, o schedule.Options) []string {
	var reports []report.Report
	for _, s := range all.Sidecars {
		if s.Pipeline == p.Name {
			reports = append(reports, s.Report)
		}
	}
	if len(reports) == 0 || !r.Announces(ctx, p, o) {
		return nil
	}
	if pause, _ := r.Lake.Folder(p.Name).Paused(ctx); pause != nil {
		return nil
	}
	return r.Alerts(p).Checked(ctx, all.Revision, reports)
}

func probeAlerts(ctx context.Context, r *run.Runner, p *run.Pipeline) (findings []Check) {
	for _, name := range alert.Secrets(p.Alerts) {
		unsent, err := r.Alerts(p).Examine(ctx, name)
		f := checked("alert "+name, "holds an address", err)
		if r.Getenv(name) == "" {
			f.Status, f.Detail = Warn, "is not set, so nothing is sent there: put it in the environment if that is not meant"
		} else if unsent > 0 {
			f.Status, f.Detail = Warn, fmt.Sprintf("has yet to take %d of the alerts of %s: try it with --send-alert", unsent, p.Name)
		}
		findings = append(findings, f)
	}
	return findings
}

// SendAlert sends a test message to each webhook of the named pipelines, or of all, and adds how that went to the diagnosis.
func (d *Diagnosis) SendAlert(ctx context.Context, r *run.Runner, names []string) error {
	pipelines, err := r.Choose(names)
	if err != nil {
		return err
	}
	before := len(d.Findings)
	for _, p := range pipelines {
		for _, name := range alert.Secrets(p.Alerts) {
			tried, err := r.Alerts(p).Try(ctx, name)
			if tried {
				d.Findings = append(d.Findings, checked("alert "+name, "took a test message from "+p.Name, err))
			}
			if err != nil {
				d.Status = schedule.Failed
			}
		}
	}
	if len(d.Findings) == before {
		d.Status = schedule.Failed
		d.Findings = append(d.Findings, Check{Status: Fail, Subject: "alerts", Detail: "there is no webhook to try: name one in the pipeline's Alerts, and set its variable"})
	}
	return nil
}
