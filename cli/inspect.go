package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/atlas/atlas/cli/internal/inspect"
	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/protocol/summary"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/table"
)

func (a *app) inspectCommand() *cobra.Command {
	var o inspect.Options
	cmd := &cobra.Command{
		Use:   "inspect FILE",
		Short: "Show what Atlas sees in a delivered file, and the declaration that reads it",
		Example: `  inspect orders.csv
  inspect titles.tsv --set Quote=none --set NullTexts=n/a
  inspect gs://acme-deliveries/changes/1.json --set Envelope=debezium`,
		Args: cobra.ExactArgs(1),
		RunE: a.withRunner(func(ctx context.Context, r *run.Runner, args []string) error {
			return r.InWorkspace(ctx, func(ws *table.Workspace) error {
				o.File = args[0]
				report, err := inspect.Run(ctx, ws, o)
				if err != nil {
					return err
				}
				if a.json {
					err = printJSON(a.stdout, report)
				} else {
					printInspection(a.stdout, report)
				}
				if err == nil && !report.Loads {
					return fault.Rejected.Errorf("as declared, %s would be refused: try an option that the doubts name, with --set", report.File)
				}
				return err
			})
		}),
	}
	cmd.Flags().StringVar(&o.Format, "format", "", "the `kind` of file: csv, xlsx, json, geojson, parquet, shapefile or geopackage (default by its name, or csv)")
	cmd.Flags().StringArrayVar(&o.Settings, "set", nil, "an option of the source, as `NAME=VALUE`; repeat it for each item of a list")
	return cmd
}

func printInspection(w io.Writer, r inspect.Report) {
	facts := [][]string{{"file", r.File}, {"format", r.Format}}
	for _, fact := range r.Facts {
		facts = append(facts, []string{fact.Name, fact.Value})
	}
	if len(r.Columns) > 0 {
		keys := sqltext.Map(r.Keys, func(key []string) string { return strings.Join(key, " + ") })
		if len(keys) == 0 {
			keys = []string{"none found"}
		}
		facts = append(facts, []string{"rows", fmt.Sprint(r.Rows)}, []string{"candidate keys", sqltext.List(keys)})
	}
	summary.Table(w, facts, 2)
	if len(r.Columns) > 0 {
		lines := [][]string{
			sqltext.Map(r.Columns, func(c inspect.Column) string { return c.Name }),
			sqltext.Map(r.Columns, func(c inspect.Column) string { return c.Type }),
		}
		for _, row := range r.First {
			lines = append(lines, showValues(row))
		}
		fmt.Fprintln(w)
		summary.Table(w, lines, len(r.Columns))
	}
	if len(r.Doubts) > 0 {
		fmt.Fprintln(w, "\ndoubts:")
	}
	for _, doubt := range r.Doubts {
		fmt.Fprintln(w, "  "+summary.Line(doubt))
	}
	fmt.Fprintf(w, "\n%s", r.Declaration)
}
