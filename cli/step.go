package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"

	"github.com/spf13/cobra"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
)

// maxRequestSize is far above the results of a run over a million files.
const maxRequestSize = 1 << 30

func (a *app) stepCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "step [REQUEST]",
		Short: "Run one step from JSON, and print the table references that it produced",
		Long: `Run one step of a run. The request is JSON, given as the argument or on standard input, and so is the response.
"run" does the same in one process, and the Dagger module does it in a container for each block.`,
		Example: `  step '{"step": "block", "pipeline": "aviation", "block": "bronze.runways"}'`,
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			var response schedule.Response
			request, err := a.readRequest(args)
			if err == nil {
				request.Options.Lake = cmp.Or(request.Options.Lake, a.options.Lake)
				request.Options.Memory = cmp.Or(request.Options.Memory, a.options.Memory)
				a.options = request.Options
				err = a.withRunner(func(ctx context.Context, r *run.Runner, _ []string) (err error) {
					if request.Step == schedule.Hold {
						return a.hold(ctx, r, request)
					}
					response, err = r.Execute(ctx, request)
					return err
				})(cmd, nil)
			}
			if err == nil && request.Step == schedule.Hold {
				return nil
			}
			if response.Error == nil {
				response.Error = schedule.NewError(err)
			}
			return cmp.Or(printJSON(a.stdout, response), response.Error.Err())
		},
	}
}

func (a *app) readRequest(args []string) (schedule.Request, error) {
	input := a.stdin
	if len(args) == 1 {
		input = bytes.NewBufferString(args[0])
	}
	decoder := json.NewDecoder(io.LimitReader(input, maxRequestSize))
	decoder.DisallowUnknownFields()
	var request schedule.Request
	err := decoder.Decode(&request)
	if request.Format > schedule.Format {
		return request, fault.Usage.Errorf("the step has format %d, and this Atlas knows only format %d: upgrade Atlas", request.Format, schedule.Format)
	}
	if err != nil {
		return request, fault.Usage.Errorf("the request is not a step's JSON: %w", err)
	}
	if request.Options.DryRun {
		return request, fault.Usage.Errorf("a dry run keeps its tables in one process, so it cannot be made of steps: use run --dry-run")
	}
	return request, nil
}
