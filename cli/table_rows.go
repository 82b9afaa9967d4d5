package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/atlas/atlas/cli/internal/export"
	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/records"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/table"
)

// rowFlags say where rows go.
type rowFlags struct {
	out   string
	limit uint64
}

func (f *rowFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.out, "out", "", "write a `file` instead of printing: by its name GeoJSON (.geojson) or else Parquet")
	cmd.Flags().Uint64Var(&f.limit, "limit", 0, "stop after this many rows")
}

func (a *app) readCommand() *cobra.Command {
	var flags rowFlags
	var version int64
	var cmd *cobra.Command
	cmd = a.tableSubcommand("read", "Print a table's rows as CSV, or with --json as JSON Lines", func(ctx context.Context, t opened) error {
		snap, err := t.at(ctx, cmd, "version", version)
		if err != nil {
			return err
		}
		rows, err := t.Rows(ctx, snap)
		if err != nil {
			return err
		}
		return a.emitRows(ctx, t.ws, rows, snap.Schema, flags)
	})
	cmd.Flags().Int64Var(&version, "version", 0, "the version to read (default the latest)")
	flags.register(cmd)
	return cmd
}

func (a *app) changesCommand() *cobra.Command {
	var flags rowFlags
	var from, to int64
	var cmd *cobra.Command
	cmd = a.tableSubcommand("changes", "Print a table's change feed as CSV, or with --json as JSON Lines", func(ctx context.Context, t opened) error {
		if !cmd.Flags().Changed("to") {
			to = t.latest.Version
		}
		if err := errors.Join(t.checkVersion("from", from), t.checkVersion("to", to)); err != nil {
			return err
		}
		if from > to {
			return fault.Usage.Errorf("--from is %d, which is above --to", from)
		}
		feed, err := t.Feed(ctx, from, to)
		if err != nil {
			return err
		}
		// Within a version, removals come first.
		rows := fmt.Sprintf("SELECT * FROM (%s) AS t ORDER BY %s, %s IN ('insert', 'update_postimage')", feed.SQL, table.CommitVersion, table.ChangeType)
		return a.emitRows(ctx, t.ws, rows, slices.Concat(feed.Schema, table.FeedColumns), flags)
	})
	cmd.Flags().Int64Var(&from, "from", 0, "the first version, included")
	cmd.Flags().Int64Var(&to, "to", 0, "the last version, included (default the latest)")
	_ = cmd.MarkFlagRequired("from")
	flags.register(cmd)
	return cmd
}

func (a *app) emitRows(ctx context.Context, ws *table.Workspace, rows string, columns schema.Schema, flags rowFlags) error {
	if flags.limit > 0 {
		rows = fmt.Sprintf("SELECT * FROM (%s) AS t LIMIT %d", rows, flags.limit)
	}
	if flags.out != "" {
		return a.saveRows(ctx, ws, rows, columns, flags.out)
	}
	items := sqltext.Map(columns, engine.Readable)
	return printRows(ctx, a.stdout, ws.Session, fmt.Sprintf("SELECT %s FROM (%s) AS t", sqltext.List(items), rows), columns.Names(), a.json)
}

// printRows writes CSV, or JSON Lines.
func printRows(ctx context.Context, w io.Writer, session engine.Session, rows string, names []string, asJSON bool) error {
	out := bufio.NewWriter(w)
	line := csvLine
	if asJSON {
		rows = fmt.Sprintf("SELECT to_json(%[1]srow) FROM (%[2]s) AS %[1]srow", schema.Reserved, rows)
		line = func(row []*string) string { return *row[0] }
	} else {
		fmt.Fprintln(out, csvLine(sqltext.Map(names, func(name string) *string { return &name })))
	}
	err := session.Query(ctx, rows, func(row []*string) error {
		_, err := fmt.Fprintln(out, line(row))
		return err
	})
	if err != nil {
		return err
	}
	return out.Flush()
}

// csvLine quotes an empty text, which encoding/csv would print as it does NULL.
func csvLine(row []*string) string {
	return strings.Join(sqltext.Map(row, func(value *string) string {
		switch {
		case value == nil:
			return ""
		case *value == "" || strings.ContainsAny(*value, ",\"\r\n"):
			return `"` + strings.ReplaceAll(*value, `"`, `""`) + `"`
		default:
			return *value
		}
	}), ",")
}

// saveRows writes GeoJSON, or Parquet that is GeoParquet if it has geometries.
func (a *app) saveRows(ctx context.Context, ws *table.Workspace, rows string, columns schema.Schema, path string) error {
	if strings.EqualFold(filepath.Ext(path), ".geojson") {
		return saveText(ws, path, func(w io.Writer) error { return export.GeoJSON(ctx, w, ws.Session, rows, columns) })
	}
	files, err := ws.Spool(ctx, rows, columns)
	if err != nil {
		return err
	}
	if len(files) == 0 {
		files = []string{ws.NewPath()}
		empty, err := records.NewWriter(files[0], columns)
		if err == nil {
			err = empty.Close()
		}
		if err != nil {
			return err
		}
	}
	warnings, err := export.MarkGeoParquet(ctx, ws.Session, files[0], columns)
	if err != nil {
		return err
	}
	for _, warning := range warnings {
		fmt.Fprintln(a.stderr, "warning:", warning)
	}
	return moveFile(files[0], path)
}

// saveText leaves no part of a file if write fails.
func saveText(ws *table.Workspace, path string, write func(io.Writer) error) error {
	draft, err := os.Create(ws.NewPath())
	if err != nil {
		return err
	}
	if err := errors.Join(write(draft), draft.Close()); err != nil {
		return err
	}
	return moveFile(draft.Name(), path)
}

func moveFile(scratch, path string) error {
	if os.Rename(scratch, path) == nil {
		return nil
	}
	// The scratch folder is on another file system.
	from, err := os.Open(scratch)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Close())
}
