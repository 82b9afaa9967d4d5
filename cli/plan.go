package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/atlas/atlas/internal/runner"
)

func (a *app) planCommand() *cobra.Command {
	var graphOnly bool
	cmd := &cobra.Command{
		Use:   "plan [PIPELINE...]",
		Short: "Show the graph of blocks",
		RunE: a.withRunner(func(_ context.Context, r *runner.Runner, names []string) (err error) {
			graph := r.Graph()
			if graph.Pipelines, err = graph.Select(names); err != nil {
				return err
			}
			return printJSON(a.stdout, graph)
		}),
	}
	cmd.Flags().BoolVar(&graphOnly, "graph", false, "show only the graph, without reading the lake")
	return cmd
}
