package operate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/block/erased"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/store"
)

// LakeStatus is what `atlas status --json` prints.
type LakeStatus struct {
	Lake string `json:"lake"`
	// Base is set if the lake is a branch.
	Base      string           `json:"base,omitempty"`
	Pipelines []PipelineStatus `json:"pipelines"`
	// OtherSlots has the replication slots of pipelines that the binary does not have.
	OtherSlots map[string][]SlotStatus `json:"other_slots,omitempty"`
}

// PipelineStatus is how a pipeline stands.
type PipelineStatus struct {
	Name        string        `json:"name"`
	LastRun     *RunStatus    `json:"last_run"`
	LastSuccess *RunStatus    `json:"last_success"`
	Inputs      []InputStatus `json:"inputs"`
	// Lease is that of the run in progress.
	Lease *lake.Lease     `json:"lease"`
	Pause *schedule.Pause `json:"pause"`
	// Slots are the replication slots that it has.
	Slots []SlotStatus `json:"slots,omitempty"`
	// Erasing names its tables from which an erasure is unfinished.
	Erasing []string `json:"erasing,omitempty"`
	// Overdue is set by CheckAge.
	Overdue bool `json:"overdue"`
}

// RunStatus is a run in brief. Time is when it ended, or began if it has not.
type RunStatus struct {
	ID     string          `json:"id"`
	Status schedule.Status `json:"status"`
	Time   time.Time       `json:"time"`
	Error  *schedule.Error `json:"error,omitempty"`
}

// InputStatus compares a bookmark with its table. What does not exist is null.
type InputStatus struct {
	Table    string `json:"table"`
	Bookmark *int64 `json:"bookmark"`
	Latest   *int64 `json:"latest"`
	// Behind counts the versions above the bookmark.
	Behind *int64 `json:"behind"`
	// Since is when the first of those was committed, if the log still says.
	Since *time.Time `json:"since"`
}

// Status reads how the named pipelines, or all, stand.
func Status(ctx context.Context, r *run.Runner, names []string) (LakeStatus, error) {
	pipelines, err := r.Graph.Select(names)
	if err != nil {
		return LakeStatus{}, err
	}
	status := LakeStatus{Lake: r.Lake.URI()}
	branch, err := r.Lake.Branch(ctx)
	if err != nil {
		return LakeStatus{}, err
	}
	if branch != nil {
		status.Base = branch.Base
	}
	for _, p := range pipelines {
		one, err := pipelineStatus(ctx, r, p)
		if err != nil {
			return LakeStatus{}, err
		}
		status.Pipelines = append(status.Pipelines, one)
	}
	if len(names) == 0 {
		status.OtherSlots, err = otherSlots(ctx, r)
	}
	return status, err
}

func pipelineStatus(ctx context.Context, r *run.Runner, p schedule.Pipeline) (PipelineStatus, error) {
	status := PipelineStatus{Name: p.Name, Inputs: []InputStatus{}}
	folder := r.Lake.Folder(p.Name)
	var err error
	if status.Pause, err = folder.Paused(ctx); err != nil {
		return status, err
	}
	success, generation, err := folder.LastSuccess(ctx)
	if err != nil {
		return status, err
	}
	if generation != store.Absent {
		status.LastSuccess = &RunStatus{ID: success.Run, Status: schedule.Succeeded, Time: success.Finished}
	}
	ids, err := folder.RunIDs(ctx, success.Run)
	if err != nil {
		return status, err
	}
	// Read between the list and the record, the lease is gone only if the record is complete or never will be.
	lease, err := folder.Lease(ctx)
	if err != nil {
		return status, err
	}
	if lease.Live() {
		status.Lease = lease
	}
	status.LastRun = status.LastSuccess
	if len(ids) > 0 {
		last, err := folder.Run(ctx, ids[len(ids)-1])
		if err != nil {
			return status, err
		}
		status.LastRun = &RunStatus{ID: last.ID, Status: last.Status, Time: cmp.Or(last.Finished, last.Started), Error: last.Error}
		if last.Status == schedule.Running && status.Lease == nil && r.Getenv("ATLAS_LEASE") != "off" {
			status.LastRun.Status, status.LastRun.Error = schedule.Failed, &lake.Abandoned
		}
	}
	marks, err := folder.Bookmarks(ctx)
	if err == nil {
		err = r.Lake.CarryBookmarks(ctx, marks, p.Reads())
	}
	if err != nil {
		return status, err
	}
	for _, table := range p.Reads() {
		in, err := inputStatus(ctx, r, table, marks)
		if err != nil {
			return status, err
		}
		status.Inputs = append(status.Inputs, in)
	}
	for _, n := range p.Blocks {
		if !r.Pipelines[p.Name].Tasks[n.ID].Spec().Erasure.Ingests {
			continue
		}
		register, err := erased.Open(ctx, r.Lake, n.ID)
		if err != nil {
			return status, err
		}
		if register.Unfinished != nil {
			status.Erasing = append(status.Erasing, n.ID)
		}
	}
	status.Slots, err = slotStatuses(ctx, r, p.Name)
	return status, err
}

func inputStatus(ctx context.Context, r *run.Runner, table string, marks map[string]schedule.Bookmark) (InputStatus, error) {
	in, read := InputStatus{Table: table}, int64(-1)
	if mark, ok := marks[table]; ok && !mark.Unreadable {
		in.Bookmark, read = &mark.Version, mark.Version
	}
	ref, err := r.Latest(ctx, table)
	if fault.Of(err) == fault.Usage {
		return in, nil
	}
	if err != nil {
		return in, err
	}
	in.Latest, in.Behind = &ref.Version, new(ref.Version-read)
	if read >= ref.Version {
		return in, nil
	}
	log, err := r.Lake.Table(ctx, table)
	if err != nil {
		return in, err
	}
	commits, err := log.Commits(ctx, read+1, read+1)
	if errors.Is(err, delta.ErrVersionGone) {
		return in, nil
	}
	if err == nil {
		in.Since = new(commits[0].Timestamp.UTC())
	}
	return in, err
}

// CheckAge marks the pipelines whose last success is older than limit, or lacking, and fails if there are any.
// A paused pipeline is not expected to run.
func (s LakeStatus) CheckAge(limit time.Duration) error {
	var overdue []string
	for i, p := range s.Pipelines {
		switch {
		case p.Pause != nil:
			continue
		case p.LastSuccess == nil:
			overdue = append(overdue, p.Name+" has never succeeded")
		case time.Since(p.LastSuccess.Time) > limit:
			overdue = append(overdue, fmt.Sprintf("%s last succeeded %s ago", p.Name, time.Since(p.LastSuccess.Time).Round(time.Second)))
		default:
			continue
		}
		s.Pipelines[i].Overdue = true
	}
	if len(overdue) == 0 {
		return nil
	}
	return fmt.Errorf("overdue by --max-age: %s", strings.Join(overdue, "; "))
}
