package ingest

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize/english"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/block/erased"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/source"
)

// The rows of erased keys are left out of every delivery before anything else looks at them, so that no message shows them either.

// loadErased reads the table's erasures, once.
func (r *run) loadErased(ctx context.Context) error {
	if r.erasures != nil {
		return nil
	}
	register, err := erased.Of(ctx, r.env.Lake, r.Into.Name)
	if err != nil {
		return err
	}
	if r.erasures = &register; register.Unfinished != nil {
		r.env.Result.Warn("an erasure from %[1]s is unfinished: complete it with erase %[1]s", r.Into.Name)
	}
	return nil
}

func (r *run) finder(staged source.Staged) erased.Finder {
	return erased.Finder{Workspace: r.env.Workspace, Lists: r.erasures.Lists, Table: r.Into.Name, Columns: r.stored(staged.Schema), Declared: r.Columns}
}

// withoutErased leaves the erased keys out of the staged rows, and of their count.
func (r *run) withoutErased(ctx context.Context, staged *source.Staged, rows string) (string, error) {
	if len(r.erasures.Lists) == 0 {
		return rows, nil
	}
	kept, gone, err := r.finder(*staged).Sift(ctx, rows)
	if staged.Rows -= gone.Rows; gone.Rows > 0 {
		r.env.Result.Note("left out: %s of erased keys", english.Plural(int(gone.Rows), "row", ""))
	}
	return kept, err
}

// deletingErased turns a follower's changes to erased keys into deletions. The database may know the row by another key,
// under which it is stored.
func (r *run) deletingErased(ctx context.Context, staged source.Staged, rows string) (string, error) {
	if len(r.erasures.Lists) == 0 {
		return rows, nil
	}
	kept, gone, err := r.finder(staged).Sift(ctx, rows)
	items := sqltext.Map(append(staged.Schema.Names(), engine.RowID), sqltext.Name)
	items[staged.Schema.Index(source.ChangeColumn)] = sqltext.Text(source.Deleted)
	return sqltext.UnionAll(kept, fmt.Sprintf("SELECT %s FROM (%s) AS t", sqltext.List(items), gone.SQL)), err
}

// unfitRows returns a query for the staged rows that do not fit, and are not erased.
func (r *run) unfitRows(ctx context.Context, staged source.Staged) (string, error) {
	if staged.Unfit == "" {
		return r.env.Session.Scan(ctx, engine.Plain(source.UnfitSchema))
	}
	rows, err := r.env.Session.Scan(ctx, engine.Plain(source.UnfitSchema, staged.Unfit))
	if err == nil && len(r.erasures.Lists) > 0 {
		rows, _, err = r.finder(staged).SiftUnfit(ctx, rows)
	}
	return rows, err
}

// countUnfit takes the erased rows out of the count of unfit ones. Without a quarantine, it refuses any other.
func (r *run) countUnfit(ctx context.Context, staged *source.Staged) error {
	if staged.Unfit == "" || len(r.erasures.Lists) == 0 {
		return nil
	}
	rows, err := r.unfitRows(ctx, *staged)
	if err == nil {
		staged.UnfitRows, err = engine.Count(ctx, r.env.Session, rows)
	}
	if err != nil || staged.UnfitRows == 0 || r.Quarantine != nil {
		return err
	}
	first, err := engine.Sample(ctx, r.env.Session, fmt.Sprintf("SELECT file, line, reason FROM (%s) AS t ORDER BY file, line LIMIT 1", rows), 1)
	if err != nil {
		return err
	}
	return fault.Rejected.Errorf("table %s: %s, at %s: %s", r.Into.Name, *first[0][0], *first[0][1], *first[0][2])
}
