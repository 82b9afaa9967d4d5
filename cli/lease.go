package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/protocol/summary"
	"github.com/atlas/atlas/internal/run"
)

// leaseState is what the lease commands print as JSON.
type leaseState struct {
	Pipeline string `json:"pipeline"`
	// Held is set if the lease keeps other runs out.
	Held  bool        `json:"held"`
	Lease *lake.Lease `json:"lease"`
}

func (a *app) leaseCommand() *cobra.Command {
	return group("lease", "See or end the lease that lets one run of a pipeline go at a time",
		&cobra.Command{
			Use: "show PIPELINE", Short: "Show which run holds a pipeline's lease", Args: cobra.ExactArgs(1),
			RunE: a.withFolder(a.showLease),
		},
		&cobra.Command{
			Use: "break PIPELINE", Short: "End a pipeline's lease, so that another run can start", Args: cobra.ExactArgs(1),
			Long: "End a pipeline's lease. If its run is still alive, it stops at its next renewal, and cannot commit over newer work.",
			RunE: a.withFolder(a.breakLease),
		},
	)
}

// withFolder is withRunner for a command whose first argument is a pipeline.
func (a *app) withFolder(body func(context.Context, lake.Folder) error) func(*cobra.Command, []string) error {
	return a.withRunner(func(ctx context.Context, r *run.Runner, args []string) error {
		folder, err := r.Folder(args[0])
		if err != nil {
			return err
		}
		return body(ctx, folder)
	})
}

func (a *app) showLease(ctx context.Context, folder lake.Folder) error {
	lease, err := folder.Lease(ctx)
	switch {
	case err != nil:
		return err
	case a.json:
		return printJSON(a.stdout, leaseState{Pipeline: folder.Pipeline, Held: lease.Live(), Lease: lease})
	case lease == nil:
		a.say("%s is free", folder.Pipeline)
	case lease.Live():
		a.say("%s is held by %s, until %s unless renewed", folder.Pipeline, lease, lease.Expires.UTC().Format(time.RFC3339))
	default:
		a.say("%s is free; its lease was left by the dead %s", folder.Pipeline, lease)
	}
	return nil
}

func (a *app) breakLease(ctx context.Context, folder lake.Folder) error {
	lease, err := folder.Break(ctx)
	switch {
	case err != nil:
		return err
	case a.json:
		return printJSON(a.stdout, leaseState{Pipeline: folder.Pipeline, Lease: lease})
	case lease == nil:
		a.say("%s is free", folder.Pipeline)
	default:
		a.say("%s is free; broke the lease of %s", folder.Pipeline, lease)
	}
	return nil
}

// say prints a line that may hold text from the lake.
func (a *app) say(format string, args ...any) {
	fmt.Fprintln(a.stdout, summary.Line(fmt.Sprintf(format, args...)))
}
