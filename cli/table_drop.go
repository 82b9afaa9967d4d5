package cli

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/run/operate"
)

func (a *app) dropCommand() *cobra.Command {
	var o operate.DropOptions
	cmd := &cobra.Command{
		Use: "drop TABLE", Short: "Remove a table that no pipeline uses, with its state, indexes, manifests, reports and bookmarks", Args: cobra.ExactArgs(1),
		RunE: a.withRunner(func(ctx context.Context, r *run.Runner, args []string) error {
			d, err := operate.Drop(ctx, r, args[0], o)
			if err != nil {
				return err
			}
			if a.json {
				return printJSON(a.stdout, d)
			}
			a.printDropped(d)
			return nil
		}),
	}
	cmd.Long = cmd.Short + ". TABLE is a name in the lake. Without --yes it only lists them. The files of a table outside the lake stay."
	cmd.Flags().BoolVar(&o.Remove, "yes", false, "remove the files, for good")
	cmd.Flags().StringArrayVar(&o.Retired, "retired", nil, "a pipeline that this program lacks and that runs no more, so that its use of the table does not count")
	return cmd
}

func (a *app) printDropped(d operate.Dropped) {
	verb := "removed"
	if d.DryRun {
		verb = "would remove"
	}
	for _, part := range d.Parts {
		fmt.Fprintf(a.stdout, "%s %s (%s, %s)\n", verb, part.Path, english.Plural(part.Files, "file", ""), humanize.Bytes(uint64(part.Bytes)))
	}
	switch {
	case d.DryRun:
		fmt.Fprintf(a.stdout, "nothing was removed: add --yes to drop %s\n", d.Table)
	case len(d.Parts) == 0:
		fmt.Fprintf(a.stdout, "the lake %s has nothing of %s\n", d.Lake, d.Table)
	default:
		fmt.Fprintf(a.stdout, "dropped %s\n", d.Table)
	}
}
