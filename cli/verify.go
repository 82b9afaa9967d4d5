package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/protocol/summary"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/run/operate"
	"github.com/atlas/atlas/internal/table"
)

func (a *app) verifyCommand() *cobra.Command {
	var tolerance float64
	cmd := &cobra.Command{
		Use:   "verify [PIPELINE...]",
		Short: "Compute every output again, and compare it with its table and replicas",
		Long: `Compute each output again from the input versions that it was built from, and compare it with the table.
Compare each replica with the table version that it was loaded from. Nothing is written.`,
		RunE: a.withRunner(func(ctx context.Context, r *run.Runner, names []string) error {
			verification, err := operate.Verify(ctx, r, names, a.options, tolerance)
			if err == nil && a.json {
				err = printJSON(a.stdout, verification)
			} else if !a.json && len(verification.Findings) > 0 {
				printFindings(a.stdout, verification.Findings)
				for _, warning := range verification.Warnings {
					a.say("warning: %s", warning)
				}
			}
			return cmp.Or(err, verification.Err())
		}),
	}
	a.sourceFlag(cmd)
	a.engineFlag(cmd)
	cmd.Flags().Float64Var(&tolerance, "tolerance", table.DefaultTolerance, "how far apart floating-point numbers may be, relative to their size")
	return cmd
}

func printFindings(w io.Writer, findings []operate.Finding) {
	rows := [][]string{{"PIPELINE", "TARGET", "VERDICT", ""}}
	for _, f := range findings {
		detail := f.Reason
		if f.Missing+f.Extra > 0 {
			detail = fmt.Sprintf("%d rows missing, %d extra. %s", f.Missing, f.Extra, f.Reason)
		}
		rows = append(rows, []string{f.Pipeline, f.Target, string(f.Verdict), detail})
	}
	summary.Table(w, rows, 4)
	for _, f := range findings {
		if f.Missing+f.Extra > 0 {
			fmt.Fprintf(w, "\n%s\n", summary.Line(f.Target))
		}
		for _, row := range f.MissingRows {
			fmt.Fprintf(w, "  missing  %s\n", summary.Line(engine.Show(f.Columns, row)))
		}
		for _, row := range f.ExtraRows {
			fmt.Fprintf(w, "  extra    %s\n", summary.Line(engine.Show(f.Columns, row)))
		}
	}
}
