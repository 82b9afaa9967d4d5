package operate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/location"
	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/pipeline"
)

// DropOptions say how far Drop goes.
type DropOptions struct {
	// Remove makes it remove the files that it lists.
	Remove bool
	// Retired names other programs' pipelines whose last runs do not count as uses of the table.
	Retired []string
}

// Dropped is what Drop removed, or would. It is the JSON output of `atlas table drop`.
type Dropped struct {
	Table  string      `json:"table"`
	Lake   string      `json:"lake"`
	DryRun bool        `json:"dry_run"`
	Parts  []lake.Part `json:"parts"`
}

// Drop retires a table of the lake that nothing uses. Repeated, it finishes what was begun.
func Drop(ctx context.Context, r *run.Runner, name string, o DropOptions) (Dropped, error) {
	d := Dropped{Table: name, Lake: r.Lake.URI(), DryRun: !o.Remove}
	if err := lake.CheckTableName(name); err != nil {
		return d, fmt.Errorf("%w; a drop takes no path or URI", err)
	}
	names, err := r.Lake.Names(ctx)
	if err != nil {
		return d, err
	}
	if current := names.Current(name); current != name {
		return d, fault.Usage.Errorf("%s is a former name of %s, which has its files now: there is nothing of it to drop", name, current)
	}
	// Nothing can have used a table since its drop began, and a block that has taken the name waits for the end.
	if !names.Dropping(name) {
		if err := checkDroppable(ctx, r, names, name, o.Retired); err != nil {
			return d, err
		}
	}
	if d.Parts, err = r.Lake.Parts(ctx, name); err != nil {
		return d, err
	}
	switch exists := len(d.Parts) > 0 || names.Dropping(name) || len(names.Aliases(name)) > 0; {
	case exists && o.Remove:
		err = r.Lake.Drop(ctx, name, d.Parts)
	case !exists && !o.Remove:
		err = fault.Usage.Errorf("unknown table %s: the lake %s has nothing of it", name, d.Lake)
	}
	return d, err
}

// doomed is a table that is to be dropped.
type doomed struct {
	names     lake.Names
	name, uri string
}

// is reports whether a reference means the table, by any name or by its place.
func (t doomed) is(ref pipeline.Ref) bool {
	return t.names.Current(ref.Name) == t.name || location.Same(ref.URI, t.uri)
}

func checkDroppable(ctx context.Context, r *run.Runner, names lake.Names, name string, retired []string) error {
	t := doomed{names, name, store.URIOf(r.Lake.Store, lake.TablePath(names.Stored(name)))}
	pipelines, _ := r.Choose(nil)
	for _, p := range pipelines {
		for _, used := range p.Uses() {
			ref := pipeline.Ref{Name: used}
			// One that cannot be opened goes by its name alone.
			if log, err := r.Lake.Table(ctx, used); err == nil {
				ref.URI = log.Store().URI()
			}
			if t.is(ref) {
				return fault.Usage.Errorf("the pipeline %s uses %s: remove the blocks that read or write it first", p.Name, used)
			}
		}
	}
	if inherits, err := r.Lake.Inherits(ctx, name); err != nil {
		return err
	} else if inherits {
		return fault.Usage.Errorf("this branch has not written %s, and changes nothing in its base: drop the table there", name)
	}
	folders, err := r.Lake.Folders(ctx)
	if err != nil {
		return err
	}
	for _, folder := range folders {
		evidence, err := t.usedBy(ctx, folder)
		switch {
		case err != nil:
			return fmt.Errorf("cannot tell whether the pipeline %s uses %s: %w", folder.Pipeline, name, err)
		case evidence == "":
		case r.Pipelines[folder.Pipeline] != nil || slices.Contains(retired, folder.Pipeline):
			// A run of earlier code may still be under way.
			if err := folder.CheckIdle(ctx); err != nil {
				return err
			}
		default:
			return fault.Usage.Errorf("the pipeline %[1]s, which this program lacks, still uses %[2]s (%[3]s): run it without the table first, "+
				"or if it runs no more, add --retired %[1]s", folder.Pipeline, name, evidence)
		}
	}
	return nil
}

// usedBy says what in a pipeline's folder shows that it uses the table, or returns "".
func (t doomed) usedBy(ctx context.Context, folder lake.Folder) (string, error) {
	marks, err := folder.Marks(ctx)
	if err != nil {
		return "", err
	}
	read := slices.Collect(maps.Keys(marks.LastSuccess))
	if !marks.Succeeded {
		read = slices.Collect(maps.Keys(marks.Bookmarks))
	}
	if slices.ContainsFunc(read, func(name string) bool { return t.is(pipeline.Ref{Name: name}) }) {
		return "it has a bookmark there", nil
	}
	success, _, err := folder.LastSuccess(ctx)
	if err != nil {
		return "", err
	}
	runs, err := folder.RunIDs(ctx, success.Run)
	if err != nil {
		return "", err
	}
	for _, id := range slices.Backward(runs) {
		record, err := folder.Run(ctx, id)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return "", err
		}
		if slices.ContainsFunc(mentions(record), t.is) {
			return "in run " + id, nil
		}
	}
	reports, err := folder.Store.List(ctx, store.Range{Prefix: lake.ReportName(t.names.Stored(t.name), "")})
	if slices.ContainsFunc(reports, func(f store.Info) bool { return strings.HasSuffix(f.Name, "/sidecar-trend.json") }) {
		return "a sidecar reports on it", err
	}
	return "", err
}

// mentions lists the tables that a run read or wrote, and those that it failed to write.
func mentions(record schedule.Record) []pipeline.Ref {
	refs := record.Inputs
	for _, block := range record.Blocks {
		refs = slices.Concat(refs, block.Inputs, block.Refs(), []pipeline.Ref{{Name: block.Block}})
	}
	return refs
}
