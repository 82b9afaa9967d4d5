// Package cli is the atlas command line as a library. A team's binary is a call to Main with its pipelines.
package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/location"
	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/pipeline"
)

// Main runs the command line over the pipelines, and exits.
func Main(pipelines ...pipeline.Pipeline) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	a := &app{pipelines: pipelines, stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	if path := os.Getenv(schedule.OutputVariable); path != "" {
		file, err := os.Create(path)
		if err = errors.Join(err, os.Unsetenv(schedule.OutputVariable)); err != nil {
			fmt.Fprintf(os.Stderr, "%s: %v\n", schedule.OutputVariable, err)
			os.Exit(fault.Usage.ExitCode())
		}
		a.stdout = file
	}
	code := a.execute(ctx, os.Args[1:])
	stop()
	os.Exit(code)
}

// app is one invocation.
type app struct {
	pipelines      []pipeline.Pipeline
	stdin          io.Reader
	stdout, stderr io.Writer

	options schedule.Options
	json    bool
	// started is set once the arguments have been accepted.
	started bool
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:           filepath.Base(os.Args[0]),
		Short:         "Run change-data pipelines on Delta Lake",
		SilenceUsage:  true,
		SilenceErrors: true,
		PersistentPreRunE: func(cmd *cobra.Command, args []string) error {
			if err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups()); err != nil {
				return err
			}
			a.started = true
			return checkLasting(cmd, args)
		},
	}
	root.PersistentFlags().StringVar(&a.options.Lake, "lake", lake.Default, "the lake: a folder or gs://bucket/prefix")
	root.PersistentFlags().StringVar(&a.options.Memory, "memory", "", "memory for SQL before it spills to disk, such as 2GB (default 512MiB a core)")
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print JSON")
	root.AddCommand(
		a.bookmarksCommand(),
		a.diffCommand(),
		a.doctorCommand(),
		a.eraseCommand(),
		a.exportCommand(),
		a.initCommand(),
		a.inspectCommand(),
		a.leaseCommand(),
		a.pauseCommand(),
		a.planCommand(),
		a.replayCommand(),
		a.resumeCommand(),
		a.runCommand(),
		a.sidecarCommand(),
		a.slotCommand(),
		a.sqlCommand(),
		a.statusCommand(),
		a.stepCommand(),
		a.tableCommand(),
		a.traceCommand(),
		a.vacuumLakeCommand(),
		a.verifyCommand(),
	)
	return root
}

func (a *app) execute(ctx context.Context, args []string) int {
	root := a.root()
	root.SetArgs(args)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if !a.started {
		err = fault.Usage.Errorf("%w\nsee '%s --help'", err, cmd.CommandPath())
	}
	fmt.Fprintf(a.stderr, "%s: %v\n", root.Name(), err)
	return fault.Of(err).ExitCode()
}

// checkLasting refuses, in a container, to write a file or a folder that would be lost with it.
func checkLasting(cmd *cobra.Command, args []string) error {
	var paths []string
	if strings.HasSuffix(cmd.Use, " DIR") {
		paths = args
	}
	for _, name := range []string{"out", "markdown", "html", "keep"} {
		if flag := cmd.Flags().Lookup(name); flag != nil && flag.Changed && flag.Value.String() != "-" {
			paths = append(paths, flag.Value.String())
		}
	}
	for _, path := range paths {
		if err := location.CheckReturned(os.Getenv, path); err != nil {
			return fault.Usage.Errorf("%s %w: use the function try-exec, with a relative path", path, err)
		}
	}
	return nil
}

// withRunner turns a function into a command's body, with the pipelines checked and the lake open.
func (a *app) withRunner(body func(ctx context.Context, r *run.Runner, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		r, err := run.New(cmd.Context(), run.Config{Pipelines: a.pipelines, Options: a.options})
		if err != nil {
			return err
		}
		return errors.Join(body(cmd.Context(), r, args), r.Close())
	}
}

// group returns a command that only holds others.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(commands...)
	return cmd
}

func printJSON[T any](w io.Writer, value T) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
