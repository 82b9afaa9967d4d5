package erase

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/atlas/atlas/internal/base/parallel"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/internal/table"
)

// purge deletes all that may still hold an erased row, now that no present file does.
func (e *erasure) purge(ctx context.Context) error {
	l := e.runner.Lake
	folders, err := l.Folders(ctx)
	if err != nil {
		return err
	}
	for _, folder := range folders {
		if err := cmp.Or(e.purgeReports(ctx, folder), e.purgeRecords(ctx, folder)); err != nil {
			return err
		}
	}
	// The erased table goes last: its past tells a repeated call which values were erased.
	for _, name := range slices.Backward(e.tables) {
		if err := e.purgeTable(ctx, name); err != nil {
			return err
		}
	}
	if err := e.scrubTargets(ctx); err != nil {
		return err
	}
	abandoned, err := l.AbandonedScratch(ctx, e.began)
	for _, folder := range abandoned {
		err = cmp.Or(err, store.RemoveFolder(ctx, l.Store, folder))
	}
	return cmp.Or(err, store.RemoveStaged(l.Store, e.began), e.runner.ClearCache())
}

// purgeTable deletes a table's earlier versions, their indexes, and the state of its query, which the next change builds again.
func (e *erasure) purgeTable(ctx context.Context, name string) error {
	l := e.runner.Lake
	if err := l.RemoveStateOf(ctx, name); err != nil {
		return err
	}
	return e.runner.InWorkspace(ctx, func(ws *table.Workspace) error {
		t, err := e.open(ctx, ws, name)
		if t.snap == nil {
			return cmp.Or(err, e.purgeUncreated(ctx, name))
		}
		done := e.receipt.table(name)
		if done.FirstVersion == 0 {
			return fmt.Errorf("table %s was created during the erasure", name)
		}
		purged, err := t.Log.Purge(ctx, done.FirstVersion)
		if err != nil {
			return err
		}
		done.FilesDeleted, done.foreign = purged.Deleted, purged.Foreign
		t.Indexes = l.Indexes(name).Store
		stale, err := t.StaleIndexes(ctx, t.snap)
		if err != nil {
			return err
		}
		return l.Indexes(name).Remove(ctx, stale)
	})
}

// purgeUncreated deletes the files that a run left when it was cut off before a table's first commit.
func (e *erasure) purgeUncreated(ctx context.Context, name string) error {
	log, err := e.runner.Lake.Table(ctx, name)
	if inherits, _ := e.runner.Lake.Inherits(ctx, name); err != nil || inherits || e.runner.Lake.IsExternal(name) {
		return err
	}
	return log.PurgeUncreated(ctx)
}

func (e *erasure) scrubTargets(ctx context.Context) error {
	for _, b := range e.blocks {
		built, err := e.built(ctx, b)
		if err == nil && built && b.Erasure.Scrub != nil {
			err = e.inEnv(ctx, b, func(env *step.Env) error {
				beyond, err := b.Erasure.Scrub(ctx, env)
				if env.Result.Target != "" {
					e.receipt.replica(b.ID, env.Result.Target)
					e.receipt.beyond(beyond)
				}
				return err
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// purgeReports deletes the reports on the tables, whose samples, profiles and maps cannot be attributed.
func (e *erasure) purgeReports(ctx context.Context, folder lake.Folder) error {
	for _, name := range e.tables {
		files, err := folder.Store.List(ctx, store.Range{Prefix: lake.ReportName(folder.StoredName(name), "")})
		if err == nil {
			err = folder.Remove(ctx, files)
		}
		if err != nil {
			return err
		}
		e.receipt.Reports += len(files)
	}
	return nil
}

// purgeRecords takes the free text, which may quote rows, out of the records of the runs that touched the tables.
func (e *erasure) purgeRecords(ctx context.Context, folder lake.Folder) error {
	names, err := e.runner.Lake.Names(ctx)
	if err != nil {
		return err
	}
	tables := slices.Clone(e.tables)
	for _, name := range e.tables {
		tables = append(tables, names.Past(name)...)
	}
	ids, err := folder.RunIDs(ctx, "")
	if err != nil {
		return err
	}
	edited, err := parallel.Map(ctx, parallel.Requests, ids, func(ctx context.Context, id string) (bool, error) {
		return folder.EditRun(ctx, id, func(record *schedule.Record) {
			if slices.Contains(e.pipelines, folder.Pipeline) || slices.ContainsFunc(record.Blocks, func(b schedule.Result) bool { return touched(b, tables) }) {
				record.Blank("removed by an erasure from " + e.Table)
			}
		})
	})
	e.receipt.Runs += len(slices.DeleteFunc(edited, func(edited bool) bool { return !edited }))
	return err
}

func touched(result schedule.Result, tables []string) bool {
	names := []string{result.Block}
	for _, ref := range slices.Concat(result.Inputs, result.Refs()) {
		names = append(names, ref.Name)
	}
	return slices.ContainsFunc(names, func(name string) bool { return slices.Contains(tables, name) })
}
