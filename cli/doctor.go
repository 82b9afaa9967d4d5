package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/atlas/atlas/internal/protocol/summary"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/run/operate"
)

func (a *app) doctorCommand() *cobra.Command {
	var sendAlert bool
	cmd := &cobra.Command{
		Use:   "doctor [PIPELINE...]",
		Short: "Check access to the lake, the sources, the secrets, the sinks and the engine",
		Long:  "Try what the named pipelines, or all, need in order to run. All that is written is a few small objects in the lake, which are then deleted.",
		RunE: a.withRunner(func(ctx context.Context, r *run.Runner, names []string) error {
			diagnosis, err := operate.Doctor(ctx, r, names, a.options)
			if err == nil && sendAlert {
				err = diagnosis.SendAlert(ctx, r, names)
			}
			if err != nil {
				return err
			}
			var rows [][]string
			var failed []string
			for _, f := range diagnosis.Findings {
				if rows = append(rows, []string{string(f.Status), f.Subject, f.Detail}); f.Status == operate.Fail {
					failed = append(failed, f.Subject)
				}
			}
			if a.json {
				err = printJSON(a.stdout, diagnosis)
			} else {
				summary.Table(a.stdout, rows, 3)
			}
			if err == nil && len(failed) > 0 {
				return fmt.Errorf("not ready to run: see %s", strings.Join(failed, ", "))
			}
			return err
		}),
	}
	a.sourceFlag(cmd)
	a.engineFlag(cmd)
	cmd.Flags().BoolVar(&sendAlert, "send-alert", false, "also send a test message to each webhook of the pipelines' Alerts")
	return cmd
}
