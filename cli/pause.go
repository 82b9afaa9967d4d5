package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/run/operate"
)

// pauseState is what pause and resume print as JSON.
type pauseState struct {
	Pipeline string          `json:"pipeline"`
	Pause    *schedule.Pause `json:"pause"`
}

func (a *app) pauseCommand() *cobra.Command {
	var reason string
	cmd := &cobra.Command{
		Use:   "pause PIPELINE",
		Short: "Keep a pipeline from running until it is resumed",
		Long: `Keep a pipeline from running. A run of it then says so and succeeds; one that is in progress goes on.
The pipelines that read its tables still run, on what those hold.`,
		Args: cobra.ExactArgs(1),
		RunE: a.withRunner(func(ctx context.Context, r *run.Runner, args []string) error {
			pause, err := operate.Pause(ctx, r, args[0], reason)
			if err != nil {
				return err
			}
			if a.json {
				return printJSON(a.stdout, pauseState{Pipeline: args[0], Pause: &pause})
			}
			a.say("%s is %s", args[0], pause)
			return nil
		}),
	}
	cmd.Flags().StringVar(&reason, "reason", "", "why, for runs and status to show")
	return cmd
}

func (a *app) resumeCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "resume PIPELINE",
		Short: "Let a paused pipeline run again",
		Args:  cobra.ExactArgs(1),
		RunE: a.withFolder(func(ctx context.Context, folder lake.Folder) error {
			if err := folder.Resume(ctx); err != nil {
				return err
			}
			if a.json {
				return printJSON(a.stdout, pauseState{Pipeline: folder.Pipeline})
			}
			a.say("%s is not paused", folder.Pipeline)
			return nil
		}),
	}
}
