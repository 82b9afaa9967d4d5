package lake

import (
	"context"
	"crypto/rand"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/atlas/atlas/internal/fault"
	"github.com/atlas/atlas/internal/schedule"
	"github.com/atlas/atlas/internal/store"
)

const (
	runsDir         = "runs/"
	lastSuccessFile = "last-success.json"
)

var runID = regexp.MustCompile(`^[0-9]{8}T[0-9]{9}Z-[a-z0-9]{6}$`)

// NewRunID returns an id that sorts by the time given.
func NewRunID(started time.Time) string {
	return strings.Replace(started.UTC().Format("20060102T150405.000Z"), ".", "", 1) + "-" + strings.ToLower(rand.Text()[:6])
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

// LastSuccess returns the generation store.Absent if no run has succeeded.
func (f Folder) LastSuccess(ctx context.Context) (Success, store.Generation, error) {
	return Load[Success](ctx, f, lastSuccessFile)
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
