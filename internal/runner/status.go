package runner

import (
	"cmp"
	"context"
	"time"

	"github.com/atlas/atlas/internal/fault"
	"github.com/atlas/atlas/internal/schedule"
	"github.com/atlas/atlas/internal/store"
)

// Status is what `atlas status --json` prints.
type Status struct {
	Lake      string           `json:"lake"`
	Pipelines []PipelineStatus `json:"pipelines"`
}

// PipelineStatus is how a pipeline stands.
type PipelineStatus struct {
	Name        string        `json:"name"`
	LastRun     *RunStatus    `json:"last_run"`
	LastSuccess *RunStatus    `json:"last_success"`
	Inputs      []InputStatus `json:"inputs"`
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
}

// Status reads how the named pipelines, or all, stand.
func (r *Runner) Status(ctx context.Context, names []string) (Status, error) {
	pipelines, err := r.graph.Select(names)
	if err != nil {
		return Status{}, err
	}
	status := Status{Lake: r.Lake.URI()}
	for _, p := range pipelines {
		one, err := r.pipelineStatus(ctx, p)
		if err != nil {
			return Status{}, err
		}
		status.Pipelines = append(status.Pipelines, one)
	}
	return status, nil
}

func (r *Runner) pipelineStatus(ctx context.Context, p schedule.Pipeline) (PipelineStatus, error) {
	status := PipelineStatus{Name: p.Name, Inputs: []InputStatus{}}
	folder, err := r.Lake.Folder(p.Name)
	if err != nil {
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
	if len(ids) > 0 {
		last, err := folder.Run(ctx, ids[len(ids)-1])
		if err != nil {
			return status, err
		}
		status.LastRun = &RunStatus{ID: last.ID, Status: last.Status, Time: cmp.Or(last.Finished, last.Started), Error: last.Error}
	}
	marks, err := folder.Bookmarks(ctx)
	if err != nil {
		return status, err
	}
	for _, table := range p.Reads() {
		in := InputStatus{Table: table}
		if mark, ok := marks[table]; ok && !mark.Unreadable {
			in.Bookmark = &mark.Version
		}
		if ref, err := r.latest(ctx, table); err == nil {
			in.Latest, in.Behind = &ref.Version, new(ref.Version-*cmp.Or(in.Bookmark, new(int64(-1))))
		} else if fault.Of(err) != fault.Usage {
			return status, err
		}
		status.Inputs = append(status.Inputs, in)
	}
	return status, nil
}
