package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/atlas/atlas/internal/protocol/summary"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/run/preview"
)

func (a *app) replayCommand() *cobra.Command {
	var o preview.Options
	cmd := &cobra.Command{
		Use:   "replay RUN",
		Short: "Repeat a recorded run in a scratch lake, and compare the outputs",
		Long: `Repeat a run from the table versions and source objects that it read. The lake is only read, and no sink is touched.
The exit code is 0 if the replay does what the run did, be that to fail, 3 if it differs, and 1 if something it needs is gone.`,
		Args: cobra.ExactArgs(1),
		RunE: a.withRunner(func(ctx context.Context, r *run.Runner, args []string) error {
			o.Revision = a.options.Revision
			result, err := preview.Replay(ctx, r, args[0], o)
			if result.Verdict == "" {
				return err
			}
			if a.json {
				err = cmp.Or(err, printJSON(a.stdout, result))
			} else {
				printReplay(a.stdout, result)
			}
			return cmp.Or(err, result.Err())
		}),
	}
	cmd.Flags().StringVar(&o.Keep, "keep", "", "keep the scratch lake in this new or empty `folder`")
	cmd.Flags().StringVar(&o.Source, "source", "", "where the run's source files are now, if not where they were")
	return cmd
}

func printReplay(w io.Writer, r preview.Result) {
	summary.Table(w, [][]string{
		{"replay of", fmt.Sprintf("%s of %s (%s, %s)", r.Run.ID, r.Run.Pipeline, r.Run.Mode, r.Status)}, {"revision", r.Revision},
	}, 2)
	for _, warning := range r.Warnings {
		fmt.Fprintf(w, "warning: %s\n", summary.Line(warning))
	}
	rows := [][]string{{"BLOCK", "VERDICT", "STRATEGY", "INSERTED", "UPDATED", "DELETED"}}
	var details []string
	for _, b := range r.Blocks {
		row := []string{b.Block, string(b.Verdict), "-", "-", "-", "-"}
		if result := b.Result; result != nil && result.Error == nil {
			copy(row[2:], []string{result.Strategy, fmt.Sprint(result.Inserted), fmt.Sprint(result.Updated), fmt.Sprint(result.Deleted)})
		}
		rows = append(rows, row)
		for _, detail := range b.Details {
			details = append(details, summary.Line(b.Block+": "+detail))
		}
	}
	fmt.Fprintln(w)
	summary.Table(w, rows, 3)
	fmt.Fprintln(w)
	for _, detail := range details {
		fmt.Fprintln(w, detail)
	}
	if r.Kept != "" {
		fmt.Fprintf(w, "the scratch lake is in %s\n", r.Kept)
	}
	fmt.Fprintf(w, "verdict: %s\n", r.Verdict)
}
