package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/table"
)

func (a *app) tableCommand() *cobra.Command {
	cmd := group("table", "Read and look after Delta tables",
		a.listCommand(),
		a.readCommand(),
		a.changesCommand(),
		a.showCommand(),
		a.historyCommand(),
		a.optimizeCommand(),
		a.vacuumCommand(),
		a.restoreCommand(),
		a.dropCommand(),
	)
	cmd.Long = "TABLE is a name in the lake, such as gold.airfields, or the path or gs:// URI of any Delta table."
	return cmd
}

// opened is a table named on the command line.
type opened struct {
	*table.Table
	runner *run.Runner
	ws     *table.Workspace
	latest *delta.Snapshot
}

// tableSubcommand returns a command whose one argument is a table. It uses DuckDB, unless it is given the engineFlag.
func (a *app) tableSubcommand(name, short string, body func(ctx context.Context, t opened) error) *cobra.Command {
	var cmd *cobra.Command
	cmd = &cobra.Command{
		Use: name + " TABLE", Short: short, Args: cobra.ExactArgs(1),
		RunE: a.withRunner(func(ctx context.Context, r *run.Runner, args []string) error {
			log, latest, err := findTable(ctx, r.Lake, args[0])
			if err != nil {
				return err
			}
			var engines schedule.Engines
			if cmd.Flags().Lookup("engine") != nil {
				if engines, err = r.Engines(a.options); err != nil {
					return err
				}
			}
			return r.InWorkspaceOn(ctx, engines.Of(args[0]), func(ws *table.Workspace) error {
				return body(ctx, opened{Table: ws.Open(args[0], log), runner: r, ws: ws, latest: latest})
			})
		}),
	}
	return cmd
}

// findTable takes an argument for a name in the lake, unless it cannot be one or only a folder of that name has a table.
func findTable(ctx context.Context, l *lake.Lake, arg string) (*delta.Table, *delta.Snapshot, error) {
	var openers []func(context.Context, string) (*delta.Table, error)
	named := lake.CheckTableName(arg) == nil
	if named {
		openers = append(openers, l.Table)
	}
	if _, err := os.Stat(filepath.Join(arg, "_delta_log")); err == nil || !named {
		openers = append(openers, l.TableAt)
	}
	var uri string
	for _, open := range openers {
		log, err := open(ctx, arg)
		if err != nil {
			return nil, nil, err
		}
		latest, err := log.Latest(ctx)
		if err == nil {
			return log, latest, nil
		}
		if uri = log.Store().URI(); !errors.Is(err, delta.ErrNoTable) {
			return nil, nil, fmt.Errorf("table %s: %w", arg, err)
		}
	}
	return nil, nil, fault.Usage.Errorf("unknown table %s: there is none at %s", arg, uri)
}

// at returns the snapshot at a version given by a flag, or the latest if the flag was left out.
func (t opened) at(ctx context.Context, cmd *cobra.Command, flag string, version int64) (*delta.Snapshot, error) {
	if !cmd.Flags().Changed(flag) {
		return t.latest, nil
	}
	if err := t.checkVersion(flag, version); err != nil {
		return nil, err
	}
	snap, err := t.Log.At(ctx, version)
	if err != nil {
		return nil, fmt.Errorf("table %s: %w", t.Name, err)
	}
	return snap, nil
}

func (t opened) checkVersion(flag string, version int64) error {
	if version < 0 || version > t.latest.Version {
		return fault.Usage.Errorf("--%s is %d, and the versions of %s go from 0 to %d", flag, version, t.Name, t.latest.Version)
	}
	return nil
}
