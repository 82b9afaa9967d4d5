package cli

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/protocol/summary"
	"github.com/atlas/atlas/internal/run"
	"github.com/atlas/atlas/internal/run/operate"
)

// bookmarksState is what the bookmarks commands print as JSON.
type bookmarksState struct {
	Pipeline  string                   `json:"pipeline"`
	Bookmarks []operate.BookmarkStatus `json:"bookmarks"`
}

func (a *app) bookmarksCommand() *cobra.Command {
	return group("bookmarks", "See or change the last version that a pipeline has read of each table",
		&cobra.Command{
			Use: "show PIPELINE", Short: "Show a pipeline's bookmarks", Args: cobra.ExactArgs(1),
			RunE: a.withRunner(a.showBookmarks),
		},
		&cobra.Command{
			Use: "set PIPELINE TABLE VERSION", Short: "Write a bookmark", Args: cobra.ExactArgs(3),
			Long: `Write a bookmark. Before a pipeline's first successful run, this says how far another tool has built its outputs.
After that, it makes the next run recompute the blocks that read the table: it skips no change and repeats none.`,
			RunE: a.withRunner(func(ctx context.Context, r *run.Runner, args []string) error {
				version, err := strconv.ParseUint(args[2], 10, 63)
				if err != nil {
					return fault.Usage.Errorf("%q is not a version number", args[2])
				}
				if err := operate.SetBookmark(ctx, r, args[0], args[1], int64(version)); err != nil {
					return err
				}
				return a.showBookmarks(ctx, r, args)
			}),
		},
		&cobra.Command{
			Use: "reset PIPELINE [TABLE...]", Short: "Remove bookmarks, so that the next run recomputes the blocks that read those tables", Args: cobra.MinimumNArgs(1),
			RunE: a.withRunner(func(ctx context.Context, r *run.Runner, args []string) error {
				if err := operate.ResetBookmarks(ctx, r, args[0], args[1:]); err != nil {
					return err
				}
				return a.showBookmarks(ctx, r, args)
			}),
		},
	)
}

func (a *app) showBookmarks(ctx context.Context, r *run.Runner, args []string) error {
	marks, err := operate.Bookmarks(ctx, r, args[0])
	if err != nil {
		return err
	}
	if a.json {
		return printJSON(a.stdout, bookmarksState{Pipeline: args[0], Bookmarks: marks})
	}
	rows := [][]string{{"TABLE", "BOOKMARK", "LATEST", "BEHIND"}}
	for _, m := range marks {
		row := []string{m.Table, optional(m.Bookmark), optional(m.Latest), optional(m.Behind)}
		if m.Unreadable {
			row[1] = "unreadable"
		}
		if m.Stray {
			row[0] += " (not read)"
		}
		rows = append(rows, row)
	}
	summary.Table(a.stdout, rows, 1)
	return nil
}
