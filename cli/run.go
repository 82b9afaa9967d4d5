package cli

import (
	"context"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/protocol/summary"
	"github.com/atlas/atlas/internal/run"
)

func (a *app) runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [PIPELINE...]",
		Short: "Run pipelines: their changes, or with --batch everything",
		Long:  "Run the named pipelines, or all of them in dependency order. By default a run handles only what changed since the last one.",
		Args:  noStrayBoolean,
		RunE:  a.withRunner(a.run),
	}
	flags, o := cmd.Flags(), &a.options
	flags.BoolVar(&o.Batch, "batch", false, "read everything and overwrite every output")
	flags.StringVar(&o.Where, "where", "", "with --batch, overwrite only the partitions that match this SQL `predicate`")
	a.selectFlag(cmd)
	flags.StringVar(&o.Base, "base", "", "make the empty --lake a branch of this `lake`, which is only read")
	a.sourceFlag(cmd)
	a.engineFlag(cmd)
	flags.BoolVar(&o.DryRun, "dry-run", false, "show drift, counts and check results, and commit nothing")
	flags.BoolVar(&o.Downstream, "downstream", false, "also run the pipelines that read these pipelines' outputs")
	flags.StringArrayVar(&o.AllowShrink, "allow-shrink", nil, "let this `table` lose most or all of its rows in this run (repeatable)")
	flags.StringArrayVar(&o.SkipFiles, "skip-file", nil, "leave this delivered `file` out until its content changes (repeatable)")
	flags.BoolVar(&o.Takeover, "takeover", false, "take over replicas and tables written from another lake, and slices that another pipeline owns")
	flags.IntVar(&o.Parallel, "parallel", schedule.DefaultParallel, "how many blocks run at once")
	flags.StringVar(&o.Wait, "wait", "", "if a pipeline is already running, wait this `long` for it to end, such as 10m")
	return cmd
}

func (a *app) selectFlag(cmd *cobra.Command) {
	cmd.Flags().StringSliceVar(&a.options.Select, "select", nil, "only this `block`; NAME+ adds what reads it, and +NAME what it reads (repeatable)")
}

func (a *app) sourceFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.options.Source, "source", "", "where the providers' files are: a folder or gs://bucket/prefix")
}

func (a *app) engineFlag(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&a.options.Engines, "engine", nil,
		"the `engine`, duckdb or sc://HOST:PORT, and as TABLE=ENGINE that of one block (repeatable; default $"+schedule.EngineVariable+", or duckdb)")
}

// noStrayBoolean refuses "--batch false", which would otherwise mean a batch run of the pipeline "false".
func noStrayBoolean(cmd *cobra.Command, args []string) error {
	for _, arg := range args {
		if _, err := strconv.ParseBool(arg); err == nil && (len(arg) > 1 || cmd.Flags().Changed("batch")) {
			return fmt.Errorf("a switch takes its value after an equals sign, as in --batch=%s", arg)
		}
	}
	return nil
}

func (a *app) run(ctx context.Context, r *run.Runner, names []string) error {
	progress := a.newProgress()
	r.Notify = func(message string) { fmt.Fprintln(a.stderr, summary.Line(message)) }
	result, err := r.Run(ctx, names, a.options, progress)
	progress.stop()
	if a.json && result.Runs != nil {
		if err := printJSON(a.stdout, result); err != nil {
			return err
		}
	}
	if err != nil {
		return err
	}
	return result.Err()
}
