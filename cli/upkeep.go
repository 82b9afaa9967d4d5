package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/run/operate"
)

const defaultKeepRuns = 90 * 24 * time.Hour

func (a *app) vacuumLakeCommand() *cobra.Command {
	var o operate.VacuumOptions
	var keepRuns *time.Duration
	cmd := &cobra.Command{
		Use:   "vacuum",
		Short: "Delete the expired files of every pipeline's tables, and old run records and reports",
		Long: `Vacuum every table that the pipelines write, and delete old run records, old reports and what crashes left behind.
What a pipeline has yet to read is kept, and so are the last run, the last success and each table's newest report.`,
		Args: cobra.NoArgs,
		RunE: a.withRunner(func(ctx context.Context, r *run.Runner, _ []string) error {
			if keepRuns == nil {
				keepRuns = new(defaultKeepRuns)
			}
			u, err := operate.VacuumLake(ctx, r, o, *keepRuns)
			if a.json {
				return errors.Join(err, printJSON(a.stdout, u))
			}
			a.printLakeVacuumed(u)
			return err
		}),
	}
	flags := cmd.Flags()
	flags.BoolVar(&o.DryRun, "dry-run", false, "say what would go, and delete nothing")
	flags.Var(ageFlag{&o.Retention}, "retention", "how long a table's file outlives its last use, such as 7d or 12h (default the table's own, or 7d)")
	flags.Var(ageFlag{&keepRuns}, "keep-runs", "how long run records and reports stay (default 90d)")
	return cmd
}

func (a *app) printLakeVacuumed(u operate.LakeVacuumed) {
	for _, t := range u.Tables {
		a.printVacuumed(t.Name, t.Vacuumed)
	}
	verb := "deleted"
	if u.DryRun {
		verb = "would delete"
	}
	for _, p := range u.Pipelines {
		fmt.Fprintf(a.stdout, "%s %s, %s and %s of the pipeline %s\n", verb, english.Plural(len(p.Runs), "run record", ""),
			english.Plural(len(p.Reports), "report file", ""), english.Plural(len(p.Manifests), "manifest", ""), p.Name)
		if len(p.State) > 0 {
			fmt.Fprintf(a.stdout, "%s %s of unused state of the pipeline %s\n", verb, english.Plural(len(p.State), "file", ""), p.Name)
		}
	}
	if len(u.Indexes) > 0 {
		fmt.Fprintf(a.stdout, "%s %s\n", verb, english.Plural(len(u.Indexes), "unused index", "unused indexes"))
	}
	if len(u.Scratch) > 0 {
		fmt.Fprintf(a.stdout, "%s %s\n", verb, english.Plural(len(u.Scratch), "abandoned scratch folder", ""))
	}
}
