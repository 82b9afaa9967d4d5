package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	// It gives package scaffold the files that a project shares with Atlas.
	_ "github.com/atlas/atlas"
	"github.com/atlas/atlas/internal/scaffold"
)

func (a *app) initCommand() *cobra.Command {
	var o scaffold.Options
	cmd := &cobra.Command{
		Use:   "init DIR",
		Short: "Write a project of your own: a pipeline with an SQL model, a sample, a test, and the Dagger and GitHub set-up",
		Args:  cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			o.Dir = args[0]
			p, err := scaffold.Write(o)
			if err != nil {
				return err
			}
			if a.json {
				return printJSON(a.stdout, p)
			}
			fmt.Fprintf(a.stdout, "wrote %d files of the module %s to %s\n", len(p.Files), p.Module, p.Dir)
			next := "go mod tidy\n  "
			if p.Checkout != "" {
				next = ""
				fmt.Fprintf(a.stdout, "it uses the checkout %s, which containers and workflows cannot see: for those, name a release in go.mod and dagger.json\n", p.Checkout)
			}
			fmt.Fprintf(a.stdout, "\nin that folder, try:\n  %sgo run ./cmd/atlas run\n  go test ./...\n", next)
			return nil
		},
	}
	cmd.Flags().StringVar(&o.Module, "module", "", "the Go module's `path` (default example.com/ and the folder's name)")
	cmd.Flags().StringVar(&o.Atlas, "atlas", "", "the `release` of Atlas to use, such as v1.2.0, or the folder of a checkout (default the one that is running)")
	return cmd
}
