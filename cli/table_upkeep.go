package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run/operate"
	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/internal/table"
)

// upkeepSubcommand is a tableSubcommand that changes its table.
func (a *app) upkeepSubcommand(name, short string, body func(ctx context.Context, t opened) error) *cobra.Command {
	var takeover bool
	cmd := a.tableSubcommand(name, short, func(ctx context.Context, t opened) error {
		if !takeover {
			if err := operate.CheckOwned(ctx, t.runner, t.Log); err != nil {
				return err
			}
		}
		return body(ctx, t)
	})
	cmd.Flags().BoolVar(&takeover, "takeover", false, "go ahead even if the table is written from another lake")
	return cmd
}

// own gives a branch its copy of a table that it has not written yet.
func (t *opened) own(ctx context.Context) (err error) {
	view, readOnly := t.Log.Store().(store.View)
	if !readOnly {
		return nil
	}
	if inherits, err := t.runner.Lake.Inherits(ctx, t.Name); !inherits {
		return cmp.Or(err, view.Refusal)
	}
	if t.Log, err = t.runner.Lake.Own(ctx, t.Name, t.latest, t.ws.Scratch); err == nil {
		t.latest, err = t.Log.Latest(ctx)
	}
	return err
}

// optimized is what `atlas table optimize --json` prints.
type optimized struct {
	Version      int64 `json:"version"`
	FilesRemoved int   `json:"files_removed"`
	FilesAdded   int   `json:"files_added"`
}

func (a *app) optimizeCommand() *cobra.Command {
	cmd := a.upkeepSubcommand("optimize", "Merge small files, and rewrite those with deletion vectors or that other engines cannot read", func(ctx context.Context, t opened) error {
		if err := t.own(ctx); err != nil {
			return err
		}
		done, err := t.Compact(ctx, t.latest, table.Thorough, func(delta.File) bool { return true })
		switch {
		case err != nil:
			return againAfterConflict(err)
		case a.json:
			return printJSON(a.stdout, optimized{Version: done.Snapshot.Version, FilesRemoved: done.Removed, FilesAdded: done.Added})
		case done.Removed == 0:
			fmt.Fprintf(a.stdout, "%s has nothing to compact\n", t.Name)
		default:
			fmt.Fprintf(a.stdout, "rewrote %s of %s as %d, in version %d\n", english.Plural(done.Removed, "file", ""), t.Name, done.Added, done.Snapshot.Version)
		}
		return nil
	})
	a.engineFlag(cmd)
	return cmd
}

// restored is what `atlas table restore --json` prints.
type restored struct {
	Version  int64 `json:"version"`
	Restored int64 `json:"restored"`
}

func (a *app) restoreCommand() *cobra.Command {
	var version int64
	cmd := a.upkeepSubcommand("restore", "Commit an earlier version's rows and columns as a new version", func(ctx context.Context, t opened) error {
		if err := t.checkVersion("version", version); err != nil {
			return err
		}
		if inherits, _ := t.runner.Lake.Inherits(ctx, t.Name); inherits {
			return fault.Usage.Errorf("this branch has not written %s, so it has no version of its own to restore", t.Name)
		}
		snap, err := t.Log.Restore(ctx, version)
		if err != nil {
			return againAfterConflict(err)
		}
		if a.json {
			return printJSON(a.stdout, restored{Version: snap.Version, Restored: version})
		}
		fmt.Fprintf(a.stdout, "restored version %d of %s as version %d\n", version, t.Name, snap.Version)
		return nil
	})
	cmd.Long = cmd.Short + ". If a block writes the table, its next run makes it agree with its inputs again."
	cmd.Flags().Int64Var(&version, "version", 0, "the version to bring back")
	_ = cmd.MarkFlagRequired("version")
	return cmd
}

func againAfterConflict(err error) error {
	if _, conflict := errors.AsType[*delta.ConflictError](err); conflict {
		return fmt.Errorf("%w; nothing was changed, so run the command again", err)
	}
	return err
}

func (a *app) vacuumCommand() *cobra.Command {
	var o operate.VacuumOptions
	cmd := a.upkeepSubcommand("vacuum", "Delete expired files and clean the log", func(ctx context.Context, t opened) error {
		if inherits, _ := t.runner.Lake.Inherits(ctx, t.Name); inherits {
			return fault.Usage.Errorf("this branch has not written %s, so it has nothing of it to vacuum", t.Name)
		}
		v, err := operate.Vacuum(ctx, t.runner, t.Log, o)
		if err != nil {
			return err
		}
		if a.json {
			return printJSON(a.stdout, v)
		}
		if v.DryRun {
			for _, name := range slices.Concat(v.Files, v.LogFiles) {
				fmt.Fprintln(a.stdout, name)
			}
		}
		a.printVacuumed(t.Name, v)
		return nil
	})
	cmd.Long = cmd.Short + ". What a pipeline of the lake named by --lake has yet to read is kept, however old it is."
	flags := cmd.Flags()
	flags.Var(ageFlag{&o.Retention}, "retention", "how long a file outlives its last use, such as 7d or 12h (default the table's own, or 7d)")
	flags.Var(ageFlag{&o.LogRetention}, "log-retention", "how long commits stay in the log (default the table's own, or 30d)")
	flags.BoolVar(&o.DryRun, "dry-run", false, "list the files, and delete nothing")
	flags.BoolVar(&o.Force, "force", false, "also delete expired files that a pipeline has yet to read, or that a writer may be about to commit")
	return cmd
}

func (a *app) printVacuumed(name string, v operate.Vacuumed) {
	count := func(files, logFiles int) string {
		return english.Plural(files, "file", "") + " and " + english.Plural(logFiles, "log file", "")
	}
	deleted, kept := "deleted", "kept"
	if v.DryRun {
		deleted, kept = "would delete", "would keep"
	}
	fmt.Fprintf(a.stdout, "%s %s of %s (%s)\n", deleted, count(len(v.Files), len(v.LogFiles)), name, humanize.Bytes(uint64(v.Bytes)))
	for _, n := range v.Kept {
		fmt.Fprintf(a.stdout, "%s %s for the pipeline %s, which has read up to version %d\n", kept, count(n.Files, n.LogFiles), n.Pipeline, n.Version)
	}
	for _, n := range v.Overridden {
		fmt.Fprintf(a.stdout, "that includes %s which the pipeline %s, at version %d, has yet to read: without them it must recompute\n",
			count(n.Files, n.LogFiles), n.Pipeline, n.Version)
	}
}

// ageFlag is a duration that may be given in days. It is nil until it is set.
type ageFlag struct{ value **time.Duration }

func (ageFlag) Type() string { return "duration" }

func (f ageFlag) String() string {
	if *f.value == nil {
		return ""
	}
	return (*f.value).String()
}

func (f ageFlag) Set(text string) error {
	age, err := schedule.ParseDuration(text)
	if err != nil {
		return errors.New("give a length of time, such as 7d, 12h or 0")
	}
	*f.value = &age
	return nil
}
