package step

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/table"
)

// Events evaluates what each version above since did to some of an input's columns. A row has those columns,
// table.FeedColumns and an engine.Weight, and changes that cancel within a version are left out.
// It returns a *Fallback as Input.Since does. Columns may have been added.
func (e *Env) Events(ctx context.Context, in *Input, since int64, columns schema.Schema) (engine.Relation, error) {
	old, err := in.Table.Log.At(ctx, since)
	if err != nil {
		return engine.Relation{}, in.unavailable(err)
	}
	if !table.Extends(in.Snapshot.Schema, old.Schema) {
		return engine.Relation{}, Fallbackf("the columns of %s changed", in.Ref.Name)
	}
	feed, err := in.Table.Feed(ctx, since+1, in.Snapshot.Version)
	if err != nil {
		return engine.Relation{}, in.unavailable(err)
	}
	events, err := engine.Group(ctx, e.Session, engine.Grouping{Rows: in.Table.Weighted(feed), Columns: columns.Names(), Groups: feed.Rows, Repeatable: true, Query: func(rows string) string {
		return fmt.Sprintf(`
			SELECT %[1]s, CASE WHEN sum(t.%[5]s) > 0 THEN max(CASE WHEN t.%[5]s > 0 THEN t.%[2]s END) ELSE max(CASE WHEN t.%[5]s < 0 THEN t.%[2]s END) END AS %[2]s,
				%[3]s, %[4]s, CAST(sum(t.%[5]s) AS BIGINT) AS %[5]s
			FROM (%[6]s) AS t GROUP BY %[7]s, %[3]s, %[4]s HAVING sum(t.%[5]s) <> 0`,
			sqltext.Names(columns.Names()), table.ChangeType, table.CommitVersion, table.CommitTimestamp, engine.Weight, rows,
			sqltext.List(engine.Identity(e.Session, "t", columns)))
	}})
	e.Result.RowsRead += events.Rows
	return events, err
}

// Committed returns when the pinned version was committed, or the present time if the log no longer says.
func (in *Input) Committed(ctx context.Context) (time.Time, error) {
	commits, err := in.Table.Log.Commits(ctx, in.Ref.Version, in.Ref.Version)
	if errors.Is(err, delta.ErrVersionGone) {
		return time.Now(), nil
	}
	if err != nil {
		return time.Time{}, fmt.Errorf("table %s: %w", in.Ref.Name, err)
	}
	return commits[0].Timestamp, nil
}

// Instant spells a time as an SQL constant of Delta's timestamp type.
func Instant(d engine.Dialect, t time.Time) string {
	return fmt.Sprintf("CAST('%s' AS %s)", t.UTC().Format("2006-01-02T15:04:05.000000Z"), d.TypeName(table.FeedColumns[2].Type))
}
