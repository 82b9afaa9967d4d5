package cli

import (
	"context"
	"errors"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/run/operate"
	"github.com/atlas/atlas/internal/source/postgres"
)

// droppedSlots is what `atlas slot drop --json` prints.
type droppedSlots struct {
	Pipeline string               `json:"pipeline"`
	Dropped  []operate.SlotStatus `json:"dropped"`
}

func (a *app) slotCommand() *cobra.Command {
	return group("slot", "Manage the replication slots through which pipelines follow PostgreSQL", &cobra.Command{
		Use: "drop PIPELINE", Short: "Remove a pipeline's replication slots, so that the servers keep no log for it", Args: cobra.ExactArgs(1),
		Long: "Remove a pipeline's replication slots. Its tables and their publications stay. If it runs again, it makes a new slot and takes a new snapshot.",
		RunE: a.withRunner(func(ctx context.Context, r *run.Runner, args []string) error {
			dropped, err := operate.DropSlots(ctx, r, args[0])
			if a.json && dropped != nil {
				return errors.Join(printJSON(a.stdout, droppedSlots{args[0], dropped}), err)
			}
			for _, s := range dropped {
				a.say("dropped the slot %s in %s, which retained %s", s.Name, s.Secret, humanize.Bytes(s.RetainedBytes))
			}
			if err == nil && len(dropped) == 0 {
				a.say("%s has no slot", args[0])
			}
			return err
		}),
	})
}

func (a *app) printSlot(pipeline string, s operate.SlotStatus) {
	switch {
	case s.Error != "":
		a.say("slot          unknown in %s: %s", s.Secret, s.Error)
	case s.State != postgres.SlotReady:
		a.say("slot          %s in %s is %s: the next run takes a snapshot", s.Name, s.Secret, s.State)
	default:
		a.say("slot          %s in %s: lag %s, retains %s", s.Name, s.Secret, humanize.Bytes(s.LagBytes), humanize.Bytes(s.RetainedBytes))
	}
	if s.Owner != "" {
		a.say("              it belongs to the lake %s", s.Owner)
	} else if s.Unread {
		a.say("              warning: no block here reads it: unless another binary does, remove it with slot drop %s", pipeline)
	}
}
