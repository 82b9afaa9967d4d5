package operate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/store"
)

// vacuumGrace is how long a file that no commit names is taken for the work of a writer that has yet to commit.
const vacuumGrace = 6 * time.Hour

// VacuumOptions say what Vacuum keeps.
type VacuumOptions struct {
	// Retention is how long files outlive their last use, and LogRetention how long commits stay. Nil means the table's own.
	Retention, LogRetention *time.Duration
	DryRun                  bool
	// Force also deletes expired files that a pipeline still needs, or that a writer may be about to commit.
	Force bool
	// Readers saves reading the bookmarks again for each of several tables. It may be nil.
	Readers *Readers
	// Now is the present, or zero for the clock's.
	Now time.Time
}

// Vacuumed is what Vacuum deleted, or would have in a dry run. It is the JSON output of `atlas table vacuum`.
type Vacuumed struct {
	URI    string `json:"uri"`
	DryRun bool   `json:"dry_run"`
	// Files and LogFiles are relative to the table.
	Files    []string `json:"files"`
	LogFiles []string `json:"log_files"`
	Bytes    int64    `json:"bytes"`
	// Kept lists the pipelines for which expired files stayed, and Overridden those whose files Force took.
	Kept       []Need `json:"kept"`
	Overridden []Need `json:"overridden"`
}

// Need counts the expired files that a pipeline has yet to read. Several pipelines may need the same file.
type Need struct {
	Pipeline string `json:"pipeline"`
	// Version is the last one that the pipeline has read.
	Version  int64 `json:"version"`
	Files    int   `json:"files"`
	LogFiles int   `json:"log_files"`
}

// Vacuum deletes a table's expired files and cleans its log, keeping what the lake's pipelines still need.
// The table may lie anywhere. The error wraps delta.ErrNoTable if there is none.
func Vacuum(ctx context.Context, r *run.Runner, log *delta.Table, o VacuumOptions) (Vacuumed, error) {
	holds, err := holds(ctx, r, log, o.Readers)
	if err != nil && (!o.Force || errors.Is(err, delta.ErrNoTable)) {
		return Vacuumed{}, err
	}
	options := delta.VacuumOptions{
		Retention: o.Retention, LogRetention: o.LogRetention, Now: o.Now, Grace: vacuumGrace, Holds: holds, DryRun: o.DryRun || o.Force,
	}
	result, err := log.Vacuum(ctx, options)
	if err != nil {
		return Vacuumed{}, err
	}
	v := Vacuumed{URI: log.Store().URI(), DryRun: o.DryRun, Overridden: []Need{}}
	v.Kept = sqltext.Map(result.Held, func(h delta.Held) Need {
		return Need{Pipeline: h.By, Version: h.Version, Files: h.Files, LogFiles: h.LogFiles}
	})
	if o.Force {
		// The first pass only found out who will miss the files.
		v.Kept, v.Overridden = v.Overridden, v.Kept
		options.Grace, options.Holds, options.DryRun = 0, nil, o.DryRun
		if result, err = log.Vacuum(ctx, options); err != nil {
			return Vacuumed{}, err
		}
	}
	name := func(object store.Info) string {
		v.Bytes += object.Size
		return object.Name
	}
	v.Files, v.LogFiles = sqltext.Map(result.Deleted, name), sqltext.Map(result.LogDeleted, name)
	return v, nil
}

// holds returns, for each pipeline that reads the table, the oldest version that it may go back to.
func holds(ctx context.Context, r *run.Runner, log *delta.Table, readers *Readers) ([]delta.Hold, error) {
	latest, err := log.Latest(ctx)
	if err != nil {
		return nil, err
	}
	if readers == nil {
		if readers, err = FindReaders(ctx, r); err != nil {
			return nil, fmt.Errorf("cannot tell what the pipelines need of %s: %w; mend that, or use --force", log.Store().URI(), err)
		}
	}
	return readers.holds(log.Store().URI(), latest.Metadata.ID), nil
}
