package cli

import (
	"cmp"
	"context"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/parallel"
	"github.com/atlas/atlas/internal/block/position"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/protocol/summary"
	"github.com/atlas/atlas/internal/run"
)

// listedTable is an entry of `atlas table list --json`. One that cannot be read has only its Name and Error.
type listedTable struct {
	Name    string `json:"name"`
	URI     string `json:"uri,omitempty"`
	Version int64  `json:"version"`
	// Rows is null where the log has no counts.
	Rows  *int64 `json:"rows"`
	Bytes int64  `json:"bytes"`
	// Pipelines are those that have written it.
	Pipelines   []string `json:"pipelines,omitempty"`
	Description string   `json:"description,omitempty"`
	// Inherited is set if a branch reads it from its base.
	Inherited bool            `json:"inherited,omitempty"`
	Error     *schedule.Error `json:"error,omitempty"`
}

func (a *app) listCommand() *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the lake's tables, and those that the pipelines declare outside it", Args: cobra.NoArgs,
		RunE: a.withRunner(func(ctx context.Context, r *run.Runner, _ []string) error {
			names, err := r.Lake.TableNames(ctx)
			if err != nil {
				return err
			}
			found, err := parallel.Map(ctx, parallel.Requests, names, func(ctx context.Context, name string) (*listedTable, error) {
				return listTable(ctx, r, name), ctx.Err()
			})
			if err != nil {
				return err
			}
			tables := []listedTable{}
			for _, t := range found {
				if t != nil {
					tables, err = append(tables, *t), cmp.Or(err, t.Error.Err())
				}
			}
			switch {
			case a.json:
				return cmp.Or(printJSON(a.stdout, tables), err)
			case len(tables) == 0:
				return fault.Usage.Errorf("there is no table in %s: check --lake, or run the pipelines first", r.Lake.URI())
			}
			a.printTables(tables)
			return err
		}),
	}
}

// listTable returns nil if there is no such table.
func listTable(ctx context.Context, r *run.Runner, name string) *listedTable {
	log, snap, err := r.Lake.Latest(ctx, name)
	if err != nil {
		return &listedTable{Name: name, Error: r.PublicError(err)}
	}
	if snap == nil {
		return nil
	}
	t := &listedTable{Name: name, URI: log.Store().URI(), Version: snap.Version, Description: snap.Metadata.Description}
	if rows, known := snap.Rows(snap.Files); known {
		t.Rows = &rows
	}
	for _, f := range snap.Files {
		t.Bytes += f.Size
	}
	t.Pipelines, _ = position.Writers(snap.Txns)
	t.Inherited, _ = r.Lake.Inherits(ctx, name) // Opening the table has read the same.
	return t
}

func (a *app) printTables(tables []listedTable) {
	rows := [][]string{{"TABLE", "VERSION", "ROWS", "SIZE", "PIPELINE", "DESCRIPTION"}}
	for _, t := range tables {
		if t.Error != nil {
			rows = append(rows, []string{t.Name, "-", "-", "-", "-", "(cannot be read)"})
			continue
		}
		pipelines := cmp.Or(strings.Join(t.Pipelines, ", "), "-")
		if t.Inherited {
			pipelines += " (in the base)"
		}
		description, _, _ := strings.Cut(t.Description, "\n")
		rows = append(rows, []string{t.Name, optional(&t.Version), optional(t.Rows), humanize.Bytes(uint64(t.Bytes)), pipelines, description})
	}
	summary.Table(a.stdout, rows, len(rows[0]))
}
