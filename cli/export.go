package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/parallel"
	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/store"
)

const parallelDownloads = 8

// exported is what `atlas export --json` prints.
type exported struct {
	Files int   `json:"files"`
	Bytes int64 `json:"bytes"`
}

func (a *app) exportCommand() *cobra.Command {
	whole := &cobra.Command{
		Use: "lake DIR", Short: "Copy the whole lake, while no run is writing to it", Args: cobra.ExactArgs(1),
		RunE: a.withRunner(func(ctx context.Context, r *run.Runner, args []string) error {
			objects, err := r.Lake.Store.List(ctx, store.Range{})
			if err != nil {
				return err
			}
			if len(objects) == 0 {
				return fault.Usage.Errorf("the lake %s is empty: check --lake", r.Lake.URI())
			}
			return a.export(ctx, r.Lake.Store, objects, args[0])
		}),
	}
	var runs []string
	since := new(time.Duration)
	reports := &cobra.Command{
		Use: "reports DIR", Short: "Copy quality reports", Args: cobra.ExactArgs(1),
		RunE: a.withRunner(func(ctx context.Context, r *run.Runner, args []string) error {
			for _, id := range runs {
				if err := lake.CheckRunID(id); err != nil {
					return err
				}
			}
			objects, err := r.Lake.Reports(ctx)
			if err != nil {
				return err
			}
			objects = slices.DeleteFunc(objects, func(o store.Info) bool {
				ofRun := slices.ContainsFunc(runs, func(id string) bool { return strings.Contains(o.Name, id) })
				return len(runs) > 0 && !ofRun || *since > 0 && time.Since(o.Modified) > *since
			})
			return a.export(ctx, r.Lake.Store, objects, args[0])
		}),
	}
	reports.Flags().StringArrayVar(&runs, "run", nil, "only the reports of the run with this `id` (repeatable)")
	reports.Flags().Var(ageFlag{&since}, "since", "only the reports written within this time, such as 24h or 7d")
	return group("export", "Copy the lake or its reports into a new or empty folder", whole, reports)
}

// export copies objects to the same names below dir.
func (a *app) export(ctx context.Context, from store.Store, objects []store.Info, dir string) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	if entries, err := os.ReadDir(dir); err != nil {
		return err
	} else if len(entries) > 0 {
		return fault.Usage.Errorf("%s is not empty: export into a new folder", dir)
	}
	var total exported
	for _, o := range objects {
		total.Files, total.Bytes = total.Files+1, total.Bytes+o.Size
	}
	// A store reads no name that would lead outside dir.
	if err := parallel.Each(ctx, parallelDownloads, objects, func(ctx context.Context, o store.Info) error {
		return store.Copy(ctx, from, o.Name, filepath.Join(dir, o.Name))
	}); err != nil {
		return err
	}
	if a.json {
		return printJSON(a.stdout, total)
	}
	fmt.Fprintf(a.stdout, "copied %d files, %d bytes, to %s\n", total.Files, total.Bytes, dir)
	return nil
}
