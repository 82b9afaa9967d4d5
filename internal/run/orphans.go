package run

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/block/position"
	"github.com/atlas/atlas/internal/delta"
)

// Orphans warns of each of the tables that Atlas once wrote and nothing writes any longer, as after a block was renamed.
// A table that cannot be read is left to whoever reads it.
func (r *Runner) Orphans(ctx context.Context, tables ...string) (warnings []string) {
	for _, name := range tables {
		if names, err := r.Lake.Names(ctx); err == nil && names.Current(name) != name {
			warnings = append(warnings, fmt.Sprintf("%s has been renamed: read %s, which recomputes nothing", name, names.Current(name)))
			continue
		}
		if r.Writer(name) != "" {
			continue
		}
		if log, snap, err := r.Lake.Latest(ctx, name); err == nil && snap != nil {
			if former := r.formerWriters(ctx, log, snap); former != nil {
				warnings = append(warnings, fmt.Sprintf("nothing writes %s any longer, so its rows stay as the pipeline %s left them: if its block was renamed, read the new name",
					name, strings.Join(former, " and ")))
			}
		}
	}
	return warnings
}

// formerWriters returns the pipelines that wrote a table, if all are known to have stopped and no other tool has followed.
func (r *Runner) formerWriters(ctx context.Context, log *delta.Table, snap *delta.Snapshot) []string {
	writers, last := position.Writers(snap.Txns)
	if len(writers) == 0 || slices.ContainsFunc(writers, func(name string) bool { return r.mayWrite(ctx, name, log, snap) }) {
		return nil
	}
	// The newest commits tell, however many there have been.
	const recent = 10
	commits, err := log.Commits(ctx, max(last+1, snap.Version-recent), snap.Version)
	if err != nil || slices.ContainsFunc(commits, delta.Commit.ChangesData) {
		return nil
	}
	return writers
}

// mayWrite goes by the code for a pipeline of this binary, and for any other by its last successful run in this lake.
func (r *Runner) mayWrite(ctx context.Context, pipeline string, log *delta.Table, snap *delta.Snapshot) bool {
	if slices.ContainsFunc(position.Owners(snap.Txns), func(o position.Owner) bool { return o.Pipeline == pipeline && !r.Lake.Is(o.Lake) }) {
		return true
	}
	if p := r.Pipelines[pipeline]; p != nil {
		return slices.ContainsFunc(p.Nodes.Writes(), func(name string) bool {
			written, err := r.Lake.Table(ctx, name)
			return err != nil || written == log
		})
	}
	record, err := r.Lake.Folder(pipeline).LastSuccessfulRun(ctx)
	return err != nil || record.ID == "" || record.Wrote(snap.Metadata.ID)
}
