package alert

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/block/report"
	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/protocol/schedule"
)

// finding is the state in which a run found the pipeline, or a sidecar its table. Without Causes, all is well.
type finding struct {
	event
	details string
	// partial is set if causes that it does not name may still hold.
	partial bool
}

// RunEnded announces what is new in how a run ended, and pings if all its blocks succeeded. The record of a run
// that did not get to start has no ID.
func (s Sender) RunEnded(ctx context.Context, record schedule.Record) []string {
	f := finding{
		event:   event{Run: record.ID, Revision: record.Revision, Time: cmp.Or(record.Finished, time.Now().UTC()), Origin: s.Origin, Causes: causesOf(record)},
		details: detailsOf(record), partial: len(record.Options.Select) > 0 || len(record.Blocks) == 0,
	}
	if record.Status == schedule.Failed && len(f.Causes) == 0 {
		// It was overtaken, and the other run speaks for the pipeline.
		return nil
	}
	var pingErr error
	var pinging sync.WaitGroup
	if record.Status == schedule.Succeeded && !f.partial && s.isSet(s.PingSecret) {
		pinging.Go(func() {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), sendTime)
			defer cancel()
			pingErr = send(ctx, s.Getenv(s.PingSecret), nil)
		})
	}
	warnings := s.tell(ctx, runsFile, []finding{f})
	if pinging.Wait(); pingErr != nil {
		warnings = append(warnings, fmt.Sprintf("the ping to %s was not delivered: %v", s.PingSecret, pingErr))
	}
	return warnings
}

func causesOf(record schedule.Record) (causes []cause) {
	for _, b := range record.Blocks {
		switch {
		case b.Status != schedule.Failed || b.Error == nil:
		case b.GuardTripped:
			causes = append(causes, cause{Block: b.Block, Class: guardClass})
		default:
			causes = append(causes, cause{Block: b.Block, Class: string(b.Error.Class)})
		}
	}
	switch {
	case record.Error == nil || len(causes) > 0:
	case *record.Error == lake.Abandoned:
		causes = []cause{{Class: killedClass}}
	default:
		causes = []cause{{Class: string(record.Error.Class)}}
	}
	return slices.DeleteFunc(causes, func(c cause) bool { return c.Class == string(fault.Overtaken) })
}

func detailsOf(record schedule.Record) string {
	var lines []string
	for _, b := range record.Blocks {
		if b.Error != nil {
			lines = append(lines, b.Block+": "+b.Error.Message)
		}
	}
	if len(lines) == 0 && record.Error != nil {
		return record.Error.Message
	}
	return strings.Join(lines, "\n")
}

// Checked announces what is new in the reports of the pipeline's sidecars.
func (s Sender) Checked(ctx context.Context, revision string, reports []report.Report) []string {
	var findings []finding
	for _, r := range reports {
		f := finding{event: event{Table: r.Table, Run: r.Run, Revision: revision, Time: r.Time, Origin: s.Origin}, details: r.Error}
		for _, c := range r.Checks {
			if c.Outcome == report.Failed {
				f.Causes = append(f.Causes, cause{Check: c.Name, Class: string(fault.Rejected)})
			}
		}
		if r.Outcome == report.Failed && len(f.Causes) == 0 {
			f.Causes, f.partial = []cause{{Class: string(fault.Failed)}}, true
		}
		findings = append(findings, f)
	}
	return s.tell(ctx, sidecarsFile, findings)
}
