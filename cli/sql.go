package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/protocol/summary"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/run/preview"
	"github.com/atlas/atlas/internal/table"
)

const (
	maxQuerySize = 16 << 20
	// terminalRows is how many rows a terminal is shown.
	terminalRows = 1000
)

func (a *app) sqlCommand() *cobra.Command {
	var out string
	cmd := &cobra.Command{
		Use:   "sql QUERY",
		Short: "Run a read-only query over the lake's tables",
		Long: `Run one SELECT, in DuckDB's dialect, over the lake's tables. With - as the query, it is read from standard input.
A terminal is shown a table. Anything else gets CSV, or with --json JSON Lines.`,
		Example: `  sql 'SELECT count(*) FROM gold.airfields'
  sql 'FROM gold.airfields EXCEPT FROM gold.airfields AT (VERSION => 3)'
  sql "FROM gold.airfields AT (TIMESTAMP => '2026-01-31 06:00')" --out airfields.parquet`,
		Args: cobra.ExactArgs(1),
		RunE: a.withRunner(func(ctx context.Context, r *run.Runner, args []string) error {
			statement, err := a.readQuery(args[0])
			if err = errors.Join(err, checkOutputFile(ctx, r.Lake, "out", out)); err != nil {
				return err
			}
			return r.InWorkspace(ctx, func(ws *table.Workspace) error {
				rows, columns, err := preview.Query(ctx, r, ws, statement)
				if err != nil {
					return err
				}
				return a.emitQuery(ctx, ws, rows, columns, out)
			})
		}),
	}
	cmd.Flags().StringVar(&out, "out", "", "write a `file` instead of printing: by its name CSV (.csv), JSON Lines (.json, .jsonl), GeoJSON (.geojson) or else Parquet")
	return cmd
}

func (a *app) readQuery(arg string) (string, error) {
	if arg != "-" {
		return arg, nil
	}
	text, err := io.ReadAll(transform.NewReader(io.LimitReader(a.stdin, maxQuerySize+1), unicode.BOMOverride(transform.Nop)))
	if len(text) > maxQuerySize {
		return "", fault.Usage.Errorf("the query is longer than %d MiB", maxQuerySize>>20)
	}
	return string(text), err
}

func (a *app) emitQuery(ctx context.Context, ws *table.Workspace, rows string, columns []engine.Column, out string) error {
	names := sqltext.Map(columns, func(c engine.Column) string { return c.Name })
	extension := strings.ToLower(filepath.Ext(out))
	switch {
	case out == "" && !a.json && terminal(a.stdout) != nil:
		return a.showRows(ctx, ws.Session, rows, names)
	case out == "" || out == "-":
		return printRows(ctx, a.stdout, ws.Session, rows, names, a.json)
	case extension == ".csv" || extension == ".json" || extension == ".jsonl":
		return saveText(ws, out, func(w io.Writer) error { return printRows(ctx, w, ws.Session, rows, names, extension != ".csv") })
	}
	stored, err := engine.SchemaOf(columns)
	if err != nil {
		return fault.Usage.Wrap(err)
	}
	items := sqltext.Map(stored, func(f schema.Field) string {
		return ws.Session.Stored(columns[stored.Index(f.Name)], f) + " AS " + sqltext.Name(f.Name)
	})
	return a.saveRows(ctx, ws, fmt.Sprintf("SELECT %s FROM (%s) AS t", sqltext.List(items), rows), stored, out)
}

func (a *app) showRows(ctx context.Context, session engine.Session, rows string, names []string) error {
	values, err := engine.Sample(ctx, session, rows, terminalRows+1)
	if err != nil {
		return err
	}
	lines := [][]string{names}
	for _, row := range values[:min(len(values), terminalRows)] {
		lines = append(lines, showValues(row))
	}
	summary.Table(a.stdout, lines, len(names))
	if len(values) > terminalRows {
		fmt.Fprintf(a.stdout, "these are the first %d rows: for all, add --out or a pipe\n", terminalRows)
	}
	return nil
}

// showValues spells a row for a table on a terminal.
func showValues(row []*string) []string {
	const widest = 60
	return sqltext.Map(row, func(value *string) string {
		if value == nil {
			return "NULL"
		}
		if text := []rune(*value); len(text) > widest && len(row) > 1 {
			return string(text[:widest]) + "…"
		}
		return *value
	})
}
