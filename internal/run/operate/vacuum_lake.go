package operate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/atlas/atlas/internal/block/position"
	"github.com/atlas/atlas/internal/block/state"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/store"
)

// scratchGrace is how long a scratch folder in the lake lies untouched before its step is taken for dead.
const scratchGrace = 24 * time.Hour

// LakeVacuumed is what VacuumLake deleted, or would have in a dry run. It is the JSON output of `atlas vacuum`.
type LakeVacuumed struct {
	Lake      string             `json:"lake"`
	DryRun    bool               `json:"dry_run"`
	Tables    []TableVacuumed    `json:"tables"`
	Pipelines []PipelineVacuumed `json:"pipelines"`
	// Scratch names the folders of the lake that killed steps left while they worked with Spark.
	Scratch []string `json:"scratch,omitempty"`
	// Indexes names the indexes of data files that have left their tables, within the lake.
	Indexes []string `json:"indexes,omitempty"`
}

// TableVacuumed is the vacuum of one table.
type TableVacuumed struct {
	Name string `json:"name"`
	Vacuumed
}

// PipelineVacuumed names files of a pipeline's folder, relative to it.
type PipelineVacuumed struct {
	Name      string   `json:"name"`
	Runs      []string `json:"runs"`
	Reports   []string `json:"reports"`
	Manifests []string `json:"manifests"`
	// State names the files of its queries' state, within the lake.
	State []string `json:"state,omitempty"`
}

// VacuumLake vacuums every table that the binary's pipelines write, and removes from their folders the records
// and reports older than keepRuns, and orphaned manifests, and from the lake unused state and indexes and abandoned scratch folders.
// It goes on after a failure, and returns them all.
func VacuumLake(ctx context.Context, r *run.Runner, o VacuumOptions, keepRuns time.Duration) (LakeVacuumed, error) {
	u := LakeVacuumed{Lake: r.Lake.URI(), DryRun: o.DryRun, Tables: []TableVacuumed{}, Pipelines: []PipelineVacuumed{}}
	var err error
	if o.Readers, err = FindReaders(ctx, r); err != nil {
		return u, fmt.Errorf("cannot tell what the pipelines still need, so nothing was deleted: %w", err)
	}
	o.Now = cmp.Or(o.Now, time.Now())
	var tables []string
	for _, p := range r.Graph.Pipelines {
		tables = append(tables, p.Writes()...)
	}
	slices.Sort(tables)
	var failures []error
	for _, name := range slices.Compact(tables) {
		done := TableVacuumed{Name: name}
		if inherits, _ := r.Lake.Inherits(ctx, name); inherits {
			continue
		}
		log, err := r.Lake.Table(ctx, name)
		if err == nil {
			err = CheckOwned(ctx, r, log)
		}
		if err == nil {
			done.Vacuumed, err = Vacuum(ctx, r, log, o)
		}
		if err == nil {
			u.Tables = append(u.Tables, done)
		} else if !errors.Is(err, delta.ErrNoTable) {
			failures = append(failures, err)
		}
	}
	for _, p := range r.Graph.Pipelines {
		if done, err := vacuumFolder(ctx, r, p.Name, o, keepRuns); err == nil {
			u.Pipelines = append(u.Pipelines, done)
		} else {
			failures = append(failures, fmt.Errorf("pipeline %s: %w", p.Name, err))
		}
	}
	u.Indexes, err = vacuumIndexes(ctx, r, o.DryRun)
	failures = append(failures, err)
	u.Scratch, err = r.Lake.AbandonedScratch(ctx, o.Now.Add(-scratchGrace))
	failures = append(failures, err)
	for _, folder := range u.Scratch {
		if !o.DryRun {
			failures = append(failures, store.RemoveFolder(ctx, r.Lake.Store, folder))
		}
	}
	return u, run.Stopped(ctx, errors.Join(failures...))
}

func vacuumFolder(ctx context.Context, r *run.Runner, name string, o VacuumOptions, keepRuns time.Duration) (PipelineVacuumed, error) {
	folder, err := r.Folder(name)
	if err != nil {
		return PipelineVacuumed{}, err
	}
	runs, runsErr := folder.ExpiredRuns(ctx, o.Now.Add(-keepRuns))
	reports, reportsErr := folder.ExpiredReports(ctx, o.Now.Add(-keepRuns))
	manifests, manifestsErr := orphanedManifests(ctx, r, folder, o.Now.Add(-vacuumGrace))
	if err = cmp.Or(runsErr, reportsErr, manifestsErr); err == nil && !o.DryRun {
		err = folder.Remove(ctx, slices.Concat(manifests, reports, runs))
	}
	done := PipelineVacuumed{Name: name, Runs: namesOf(runs), Reports: namesOf(reports), Manifests: namesOf(manifests)}
	if err == nil {
		done.State, err = vacuumState(ctx, r, name, o)
	}
	return done, err
}

// vacuumState deletes the state that no position of the pipeline's outputs uses.
func vacuumState(ctx context.Context, r *run.Runner, pipeline string, o VacuumOptions) (deleted []string, _ error) {
	tables, err := r.Lake.StateTables(ctx, pipeline)
	if err != nil {
		return nil, err
	}
	grace := vacuumGrace
	if o.Force {
		grace = 0
	}
	for _, table := range tables {
		var snap *delta.Snapshot
		var at *position.Position
		var id string
		if slices.Contains(r.Pipelines[pipeline].Nodes.Writes(), table) {
			if _, snap, err = r.Lake.Latest(ctx, table); snap != nil {
				id = snap.Metadata.ID
				at, err = position.Read(snap.Txns, pipeline)
			}
		}
		if err != nil {
			return deleted, err
		}
		files, err := state.Vacuum(ctx, r.Lake.State(pipeline, table), id, at, o.Now, grace, o.DryRun)
		if deleted = append(deleted, files...); err != nil {
			return deleted, err
		}
	}
	return deleted, nil
}

func namesOf(files []store.Info) []string {
	names := make([]string, len(files))
	for i, file := range files {
		names[i] = file.Name
	}
	return names
}

// orphanedManifests lists those written before the cutoff that no position names.
// It lists none during a run, which may be about to name an old one again.
func orphanedManifests(ctx context.Context, r *run.Runner, folder lake.Folder, cutoff time.Time) ([]store.Info, error) {
	manifests, err := folder.Manifests(ctx)
	if err != nil {
		return nil, err
	}
	names, err := r.Lake.Names(ctx)
	if err != nil {
		return nil, err
	}
	var orphans []store.Info
	for _, stored := range slices.Sorted(maps.Keys(manifests)) {
		table := names.At(stored)
		// Where another table is, only the binary that writes it can say.
		if !slices.Contains(r.Pipelines[folder.Pipeline].Nodes.Writes(), table) {
			continue
		}
		used, err := manifestInUse(ctx, r, folder.Pipeline, table)
		if err != nil {
			return nil, err
		}
		orphans = append(orphans, slices.DeleteFunc(manifests[stored], func(m store.Info) bool { return m.Name == used || m.Modified.After(cutoff) })...)
	}
	if lease, err := folder.Lease(ctx); err != nil || lease.Live() {
		return nil, err
	}
	return orphans, nil
}

func manifestInUse(ctx context.Context, r *run.Runner, pipeline, table string) (string, error) {
	_, snap, err := r.Lake.Latest(ctx, table)
	if snap == nil {
		return "", err
	}
	stored, err := position.Read(snap.Txns, pipeline)
	if stored == nil {
		return "", err
	}
	return lake.ManifestName(r.Lake.StoredName(table), stored.Delivery.Digest), nil
}
