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
	if slices.ContainsFunc(f.Causes, cause.overtaken) {
		// Twice in a row it is no race. A replica that is ahead of a restored lake stays so.
		before := causesOf(s.previous(ctx, record.ID))
		f.Causes = slices.DeleteFunc(f.Causes, func(c cause) bool { return c.overtaken() && !slices.Contains(before, c) })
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
	return causes
}

func (c cause) overtaken() bool { return c.Class == string(fault.Overtaken) }

// previous returns the record before a run's, or the zero record if that is not known or a later run has succeeded.
func (s Sender) previous(ctx context.Context, id string) (record schedule.Record) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTime)
	defer cancel()
	success, _, _ := s.Folder.LastSuccess(ctx)
	ids, _ := s.Folder.RunIDs(ctx, success.Run)
	if at := slices.Index(ids, id); at > 0 {
		record, _ = s.Folder.Run(ctx, ids[at-1])
	}
	return record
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
