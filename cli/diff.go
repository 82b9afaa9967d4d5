package cli

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/run/preview"
	"github.com/atlas/atlas/internal/run/preview/diff"
	"github.com/atlas/atlas/internal/table"
)

const defaultSamples = 5

type diffFlags struct {
	preview.DiffOptions
	markdown, html string
	exitCode       bool
}

func (a *app) diffCommand() *cobra.Command {
	var f diffFlags
	cmd := &cobra.Command{
		Use:   "diff [PIPELINE...]",
		Short: "Show what the code at hand would do to the lake's tables, checks and replicas",
		Long: `Compute the blocks that were edited, on the data that their tables were built from, and let the differences flow to their readers.
The lake is only read, and no sink is touched. A source is needed only if an Ingest block is new or has changed.`,
		RunE: a.withRunner(func(ctx context.Context, r *run.Runner, names []string) error { return a.diff(ctx, r, names, f) }),
	}
	a.selectFlag(cmd)
	a.sourceFlag(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.Keep, "keep", "", "keep the outcome as a branch in this new or empty `folder`")
	flags.BoolVar(&f.exitCode, "exit-code", false, "exit with 3 if anything would change")
	flags.StringVar(&f.markdown, "markdown", "", "also write a comment for a pull request to this `file`, or with - print it instead")
	flags.StringVar(&f.html, "html", "", "also write a page to this `file`, or with - print it instead")
	flags.IntVar(&f.Samples, "samples", defaultSamples, "how many `rows` of each kind to show; with 0, no value from a row is shown")
	flags.Float64Var(&f.Tolerance, "tolerance", table.DefaultTolerance, "how far apart floating-point numbers may be, relative to their size")
	return cmd
}

func (a *app) diff(ctx context.Context, r *run.Runner, names []string, f diffFlags) error {
	printed := 0
	for _, prints := range []bool{a.json, f.markdown == "-", f.html == "-"} {
		if prints {
			printed++
		}
	}
	if printed > 1 {
		return fault.Usage.Errorf("only one of --json, --markdown - and --html - can be printed: give the others a file")
	}
	if err := cmp.Or(checkOutputFile(ctx, r.Lake, "markdown", f.markdown), checkOutputFile(ctx, r.Lake, "html", f.html)); err != nil {
		return err
	}
	f.Select, f.Source = a.options.Select, a.options.Source
	result, err := preview.Diff(ctx, r, names, f.DiffOptions)
	if err != nil {
		return err
	}
	if a.json {
		err = printJSON(a.stdout, result)
	} else if printed == 0 {
		diff.Text(a.stdout, result)
	}
	err = cmp.Or(err,
		a.deliver(f.markdown, func(w io.Writer) error { diff.Markdown(w, result); return nil }),
		a.deliver(f.html, func(w io.Writer) error { return diff.Page(w, result) }),
		result.Err())
	if err == nil && f.exitCode {
		return result.ErrIfDifferent()
	}
	return err
}

// deliver writes to a file, with "-" to standard output, and with "" nowhere.
func (a *app) deliver(path string, write func(io.Writer) error) error {
	switch path {
	case "":
		return nil
	case "-":
		return write(a.stdout)
	}
	var content bytes.Buffer
	if err := write(&content); err != nil {
		return err
	}
	return os.WriteFile(path, content.Bytes(), 0o666)
}

// checkOutputFile refuses, before any work, a file that cannot be made or that lies in the lake or its base.
func checkOutputFile(ctx context.Context, l *lake.Lake, flag, path string) error {
	if path == "" || path == "-" {
		return nil
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	folder, err := filepath.EvalSymlinks(filepath.Dir(path))
	if err != nil {
		return fault.Usage.Errorf("--%s: %w", flag, err)
	}
	if err := l.CheckApart(ctx, filepath.Join(folder, filepath.Base(path))); err != nil {
		return fmt.Errorf("--%s: %w", flag, err)
	}
	return nil
}
