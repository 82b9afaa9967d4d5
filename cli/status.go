package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/atlas/atlas/internal/protocol/summary"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/run/operate"
)

func (a *app) statusCommand() *cobra.Command {
	var maxAge *time.Duration
	cmd := &cobra.Command{
		Use:   "status [PIPELINE...]",
		Short: "Show each pipeline's last runs, and how far its bookmarks are behind",
		RunE: a.withRunner(func(ctx context.Context, r *run.Runner, names []string) error {
			status, err := operate.Status(ctx, r, names)
			if err != nil {
				return err
			}
			var overdue error
			if maxAge != nil {
				overdue = status.CheckAge(*maxAge)
			}
			if a.json {
				return errors.Join(printJSON(a.stdout, status), overdue)
			}
			fmt.Fprintf(a.stdout, "lake %s\n", status.Lake)
			if status.Base != "" {
				fmt.Fprintf(a.stdout, "branch of %s\n", summary.Line(status.Base))
			}
			for _, p := range status.Pipelines {
				a.printStatus(p)
			}
			for _, name := range slices.Sorted(maps.Keys(status.OtherSlots)) {
				fmt.Fprintf(a.stdout, "\npipeline %s is not in this binary\n", name)
				for _, s := range status.OtherSlots[name] {
					a.printSlot(name, s)
				}
			}
			return overdue
		}),
	}
	cmd.Flags().Var(ageFlag{&maxAge}, "max-age", "fail if a pipeline that is not paused has had no success for this long, such as 26h")
	return cmd
}

func (a *app) printStatus(p operate.PipelineStatus) {
	describe := func(run *operate.RunStatus) string {
		if run == nil {
			return "never"
		}
		return fmt.Sprintf("%s, %s %s ago", run.ID, run.Status, time.Since(run.Time).Round(time.Second))
	}
	fmt.Fprintf(a.stdout, "\npipeline %s\nlast run      %s\nlast success  %s\n", p.Name, describe(p.LastRun), describe(p.LastSuccess))
	if p.LastRun != nil && p.LastRun.Error != nil {
		fmt.Fprintf(a.stdout, "last error    %s\n", summary.Line(p.LastRun.Error.Message))
	}
	if p.Lease != nil {
		fmt.Fprintf(a.stdout, "running       %s\n", summary.Line(p.Lease.String()))
	}
	if p.Pause != nil {
		fmt.Fprintln(a.stdout, summary.Line(p.Pause.String()))
	}
	for _, name := range p.Erasing {
		fmt.Fprintf(a.stdout, "warning: an erasure from %[1]s is unfinished: complete it with erase %[1]s\n", name)
	}
	for _, s := range p.Slots {
		a.printSlot(p.Name, s)
	}
	rows := [][]string{{"INPUT", "BOOKMARK", "LATEST", "BEHIND", "FOR"}}
	for _, in := range p.Inputs {
		lag := "-"
		if in.Since != nil {
			lag = time.Since(*in.Since).Round(time.Second).String()
		}
		rows = append(rows, []string{in.Table, optional(in.Bookmark), optional(in.Latest), optional(in.Behind), lag})
	}
	if len(p.Inputs) > 0 {
		summary.Table(a.stdout, rows, 1)
	}
}

func optional(n *int64) string {
	if n == nil {
		return "-"
	}
	return strconv.FormatInt(*n, 10)
}
