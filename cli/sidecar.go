package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/block/report"
	"github.com/atlas/atlas/internal/protocol/summary"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/run/operate"
)

func (a *app) sidecarCommand() *cobra.Command {
	var markdown string
	cmd := &cobra.Command{
		Use:   "sidecar [PIPELINE...]",
		Short: "Check whole tables, and write reports on them",
		Long:  "Run the sidecars of the named pipelines, or of all. They write only reports. The exit code is 3 if a check fails.",
		RunE: a.withRunner(func(ctx context.Context, r *run.Runner, names []string) error {
			if a.json && markdown == "-" {
				return fault.Usage.Errorf("--json and --markdown cannot share standard output: give --markdown a file")
			}
			found, err := operate.Sidecars(ctx, r, names, a.options)
			if err != nil {
				return err
			}
			for _, warning := range found.Warnings {
				fmt.Fprintln(a.stderr, "warning:", warning)
			}
			switch {
			case markdown == "-":
				_, err = a.stdout.Write(sidecarMarkdown(found))
			case a.json:
				err = printJSON(a.stdout, found)
			default:
				printSidecars(a.stdout, found)
			}
			if err == nil && markdown != "" && markdown != "-" {
				err = appendFile(markdown, sidecarMarkdown(found))
			}
			return cmp.Or(err, found.Error.Err())
		}),
	}
	a.engineFlag(cmd)
	cmd.Flags().StringVar(&markdown, "markdown", "", "add a summary for a job page to this `file`, or with - print it in place of the text")
	return cmd
}

func printSidecars(w io.Writer, found operate.SidecarRun) {
	summary.Table(w, [][]string{{"run", found.Run}, {"lake", found.Lake}, {"revision", found.Revision}}, 2)
	for _, s := range found.Sidecars {
		fmt.Fprintf(w, "\n%s of %s %s\n", s.Table, s.Pipeline, s.Outcome)
		var rows [][]string
		for _, c := range s.Checks {
			rows = append(rows, []string{"  " + string(c.Outcome), c.Name, s.Finding(c)})
		}
		summary.Table(w, rows, 3)
		if s.Error != "" {
			fmt.Fprintf(w, "  %s\n", summary.Line(s.Error))
		}
		if s.Path != "" {
			fmt.Fprintf(w, "  report in %s\n", report.PageOf(s.Path))
		}
	}
}

func sidecarMarkdown(found operate.SidecarRun) []byte {
	var out bytes.Buffer
	fmt.Fprintf(&out, "## Sidecars %s\n\nRun %s on %s, revision %s.\n\n", found.Status, report.Code(found.Run), report.Code(found.Lake), report.Code(found.Revision))
	for _, s := range found.Sidecars {
		report.Markdown(&out, s.Report)
	}
	return out.Bytes()
}

func appendFile(path string, data []byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return fmt.Errorf("--markdown: %w", err)
	}
	_, err = f.Write(data)
	return errors.Join(err, f.Close())
}
