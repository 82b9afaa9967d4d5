package state

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/atlas/atlas/internal/block/position"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/store"
)

// Vacuum deletes from a folder of state what the output's position does not use and no run has written within the grace.
// The position is nil if nothing has one. It returns the files' names in the lake.
func Vacuum(ctx context.Context, folder lake.Folder, output string, at *position.Position, now time.Time, grace time.Duration, dryRun bool) ([]string, error) {
	files, err := folder.Store.List(ctx, store.Range{})
	if err != nil {
		return nil, err
	}
	m, _ := load(ctx, folder)
	// keep has the top-level names to leave in place.
	keep := map[string]bool{}
	var deleted []string
	if at != nil && m.Position == tie(output, *at) {
		keep[manifestName] = true
		for _, name := range slices.Sorted(maps.Keys(m.States)) {
			own := m.States[name].Folder
			keep[own] = true
			// Nothing reads an earlier version, and a damaged table is the next run's to replace.
			done, _ := logOf(folder, own).Vacuum(ctx, delta.VacuumOptions{Retention: &grace, Grace: grace, Now: now, DryRun: dryRun})
			for _, f := range slices.Concat(done.Deleted, done.LogDeleted) {
				deleted = append(deleted, folder.Path+"/"+own+"/"+f.Name)
			}
		}
	}
	top := func(f store.Info) string { return strings.Split(f.Name, "/")[0] }
	for _, f := range files {
		keep[top(f)] = keep[top(f)] || f.Modified.After(now.Add(-grace))
	}
	unused := slices.DeleteFunc(files, func(f store.Info) bool { return keep[top(f)] })
	for _, f := range unused {
		deleted = append(deleted, folder.Path+"/"+f.Name)
	}
	if dryRun {
		return deleted, nil
	}
	return deleted, folder.Remove(ctx, unused)
}
