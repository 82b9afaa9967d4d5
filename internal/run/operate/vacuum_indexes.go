package operate

import (
	"context"
	"slices"

	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/table"
)

// vacuumIndexes deletes the indexes of files that have left the tables which the pipelines read or write.
// They are a cache, so none needs a grace. It returns their names in the lake.
func vacuumIndexes(ctx context.Context, r *run.Runner, dryRun bool) (deleted []string, _ error) {
	indexed, err := r.Lake.IndexedTables(ctx)
	if err != nil || len(indexed) == 0 {
		return nil, err
	}
	// Where another table is, only a binary that uses it can say.
	var used []string
	for _, p := range r.Graph.Pipelines {
		used = slices.Concat(used, p.Writes(), p.Inputs())
	}
	err = r.InWorkspace(ctx, func(ws *table.Workspace) error {
		for _, name := range slices.DeleteFunc(indexed, func(name string) bool { return !slices.Contains(used, name) }) {
			log, snap, err := r.Lake.Latest(ctx, name)
			if err != nil {
				return err
			}
			t, folder := ws.Open(name, log), r.Lake.Indexes(name)
			t.Indexes = folder.Store
			stale, err := t.StaleIndexes(ctx, snap)
			if err == nil && !dryRun {
				err = folder.Remove(ctx, stale)
			}
			if err != nil {
				return err
			}
			for _, f := range stale {
				deleted = append(deleted, folder.Path+"/"+f.Name)
			}
		}
		return nil
	})
	return deleted, err
}
