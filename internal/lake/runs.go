package lake

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/store"
)

const lastSuccessFile = "last-success.json"

var runID = regexp.MustCompile(`^[0-9]{8}T[0-9]{9}Z-[a-z0-9]{6}$`)

// NewRunID returns an id that sorts by the time given.
func NewRunID(started time.Time) string {
	return idTime(started) + "-" + strings.ToLower(rand.Text()[:6])
}

func idTime(t time.Time) string {
	return strings.Replace(t.UTC().Format("20060102T150405.000Z"), ".", "", 1)
}

// CheckRunID refuses what NewRunID cannot have returned.
func CheckRunID(id string) error {
	if !runID.MatchString(id) {
		return fault.Usage.Errorf("%q is not a run id, which looks like 20260131T060000000Z-k3x7qa", id)
	}
	return nil
}

// SaveRun writes a run's record.
func (f Folder) SaveRun(ctx context.Context, record schedule.Record, expect store.Generation) (store.Generation, error) {
	if err := CheckRunID(record.ID); err != nil {
		return "", err
	}
	return Save(ctx, f, runsDir+record.ID+".json", record, expect)
}

// EndRun writes a run's record for the last time. If it is no longer at the expected generation,
// a reply was lost or the run was taken for dead, and the run knows better.
func (f Folder) EndRun(ctx context.Context, record schedule.Record, expect store.Generation) error {
	_, err := f.SaveRun(ctx, record, expect)
	if errors.Is(err, store.ErrPrecondition) {
		return Overwrite(ctx, f, runsDir+record.ID+".json", record)
	}
	return err
}

// Abandoned is the error of a run that never completed its record.
var Abandoned = schedule.Error{Class: fault.Failed, Message: "the run was killed or cut off before it could finish; the next run goes on from where each block got to"}

// Abandon marks the record of a dead run as failed, if it says that the run is in progress.
func (f Folder) Abandon(ctx context.Context, id string) error {
	if err := CheckRunID(id); err != nil {
		return err
	}
	record, generation, err := Load[schedule.Record](ctx, f, runsDir+id+".json")
	if err != nil || record.Status != schedule.Running {
		return err
	}
	record.Status, record.Error = schedule.Failed, &Abandoned
	_, err = Save(ctx, f, runsDir+id+".json", record, generation)
	return err
}

// EditRun changes a run's record, and reports whether that made a difference.
func (f Folder) EditRun(ctx context.Context, id string, edit func(*schedule.Record)) (bool, error) {
	name := runsDir + id + ".json"
	record, generation, err := Load[schedule.Record](ctx, f, name)
	if err != nil || generation == store.Absent {
		return false, err
	}
	before, err := json.Marshal(record)
	edit(&record)
	if after, _ := json.Marshal(record); err != nil || bytes.Equal(before, after) {
		return false, err
	}
	_, err = Save(ctx, f, name, record, generation)
	return true, err
}

// Run reads a run's record. The error wraps store.ErrNotFound if there is none.
func (f Folder) Run(ctx context.Context, id string) (schedule.Record, error) {
	if err := CheckRunID(id); err != nil {
		return schedule.Record{}, err
	}
	record, generation, err := Load[schedule.Record](ctx, f, runsDir+id+".json")
	if generation == store.Absent {
		err = fmt.Errorf("pipeline %s has no run %s: %w", f.Pipeline, id, store.ErrNotFound)
	}
	return record, err
}

// RunIDs lists the ids of the recorded runs that are not below from, oldest first.
func (f Folder) RunIDs(ctx context.Context, from string) ([]string, error) {
	files, err := f.Store.List(ctx, store.Range{Prefix: runsDir, From: runsDir + from, Shallow: true})
	var ids []string
	for _, file := range files {
		if id := strings.TrimSuffix(strings.TrimPrefix(file.Name, runsDir), ".json"); runID.MatchString(id) {
			ids = append(ids, id)
		}
	}
	return ids, err
}

// Success is a pipeline's last successful run. It is kept apart from the records, so that a run
// finds it in one request however many records there are, and so that they can be cleaned away.
type Success struct {
	Format    int              `json:"format"`
	Run       string           `json:"run"`
	Finished  time.Time        `json:"finished"`
	Bookmarks map[string]int64 `json:"bookmarks"`
}

// IsLastSuccess reports whether an object's name or URI is that of a pipeline's Success.
func IsLastSuccess(name string) bool { return strings.HasSuffix(name, "/"+lastSuccessFile) }

// LastSuccess returns the generation store.Absent if no run has succeeded.
func (f Folder) LastSuccess(ctx context.Context) (Success, store.Generation, error) {
	return Load[Success](ctx, f, lastSuccessFile)
}

// LastSuccessfulRun returns the zero record if no run has succeeded, or its record is gone.
func (f Folder) LastSuccessfulRun(ctx context.Context) (schedule.Record, error) {
	success, _, err := f.LastSuccess(ctx)
	if err != nil || success.Run == "" {
		return schedule.Record{}, err
	}
	record, err := f.Run(ctx, success.Run)
	if errors.Is(err, store.ErrNotFound) {
		err = nil
	}
	return record, err
}

// SaveSuccess makes a run the last successful one.
func (f Folder) SaveSuccess(ctx context.Context, record schedule.Record, expect store.Generation) error {
	_, err := Save(ctx, f, lastSuccessFile, Success{Format: Format, Run: record.ID, Finished: record.Finished, Bookmarks: record.Bookmarks}, expect)
	return err
}

// Marks reads the bookmarks, and what the last successful run left in them.
func (f Folder) Marks(ctx context.Context) (schedule.Marks, error) {
	success, generation, err := f.LastSuccess(ctx)
	if err != nil {
		return schedule.Marks{}, err
	}
	bookmarks, err := f.Bookmarks(ctx)
	return schedule.Marks{
		Bookmarks: bookmarks, Succeeded: generation != store.Absent,
		LastSuccess: success.Bookmarks, LastSuccessGeneration: string(generation),
	}, err
}

// LakeThatWrote returns the URI that this lake had when a run of the pipeline last left a table as its output.
// It returns "" if no record names the table's id.
func (f Folder) LakeThatWrote(ctx context.Context, tableID string) (string, error) {
	success, _, err := f.LastSuccess(ctx)
	if err != nil {
		return "", err
	}
	// The last success nearly always tells, which spares listing every record.
	for _, from := range slices.Compact([]string{success.Run, ""}) {
		ids, err := f.RunIDs(ctx, from)
		if err != nil {
			return "", err
		}
		for _, id := range slices.Backward(ids) {
			if record, err := f.Run(ctx, id); err != nil || record.Wrote(tableID) {
				return record.Lake, err
			}
		}
	}
	return "", nil
}
