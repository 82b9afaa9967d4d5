package lake

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/atlas/atlas/internal/base/parallel"
	"github.com/atlas/atlas/internal/store"
)

// runOf returns the id of the run that a record or a report is named after, or "".
func runOf(name string) string {
	if id, _, _ := strings.Cut(path.Base(name), "."); runID.MatchString(id) {
		return id
	}
	return ""
}

// ExpiredRuns lists the records of the runs begun before the cutoff. It leaves out the newest, that of the last success,
// and until there is one the oldest, which tells vacuum what the pipeline has read.
func (f Folder) ExpiredRuns(ctx context.Context, cutoff time.Time) ([]store.Info, error) {
	files, err := f.Store.List(ctx, store.Range{Prefix: runsDir, Shallow: true})
	if err != nil {
		return nil, err
	}
	success, _, err := f.LastSuccess(ctx)
	if err != nil {
		return nil, err
	}
	files = expired(files, cutoff)
	if success.Run == "" && len(files) > 0 {
		return files[1:], nil
	}
	return slices.DeleteFunc(files, func(file store.Info) bool { return runOf(file.Name) == success.Run }), nil
}

// ExpiredReports lists the reports of the runs begun before the cutoff, except each table's newest.
func (f Folder) ExpiredReports(ctx context.Context, cutoff time.Time) ([]store.Info, error) {
	files, err := f.Store.List(ctx, store.Range{Prefix: reportsDir})
	return expired(files, cutoff), err
}

// expired selects the files that are named after a run before the cutoff, and not after the newest of their folder.
func expired(files []store.Info, cutoff time.Time) []store.Info {
	newest := map[string]string{}
	for _, file := range files {
		newest[path.Dir(file.Name)] = max(newest[path.Dir(file.Name)], runOf(file.Name))
	}
	limit := idTime(cutoff)
	return slices.DeleteFunc(files, func(file store.Info) bool {
		id := runOf(file.Name)
		return id == "" || id >= limit || id == newest[path.Dir(file.Name)]
	})
}

// Manifests lists the pipeline's manifests by their table's stored name.
func (f Folder) Manifests(ctx context.Context) (map[string][]store.Info, error) {
	files, err := f.Store.List(ctx, store.Range{Prefix: deliveriesDir})
	manifests := map[string][]store.Info{}
	for _, file := range files {
		if table := strings.TrimPrefix(path.Dir(file.Name), deliveriesDir); storedName.MatchString(table) && path.Ext(file.Name) == ".json" {
			manifests[table] = append(manifests[table], file)
		}
	}
	return manifests, err
}

// Remove deletes listed files, except those that have changed since.
func (f Folder) Remove(ctx context.Context, files []store.Info) error {
	return parallel.Each(ctx, parallel.Requests, files, func(ctx context.Context, file store.Info) error {
		if err := f.Store.Delete(ctx, file.Name, file.Generation); !errors.Is(err, store.ErrPrecondition) {
			return err
		}
		return nil
	})
}
