package transform

import (
	"context"
	"fmt"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/table"
)

// asInserts adds the feed's columns to rows that were read whole, as if the pinned version had inserted them.
func (r *goRun) asInserts(ctx context.Context, rows string) (string, error) {
	committed, err := r.in.Committed(ctx)
	return fmt.Sprintf("SELECT t.*, 'insert' AS %s, CAST(%d AS BIGINT) AS %s, %s AS %s FROM (%s) AS t", table.ChangeType,
		r.in.Ref.Version, table.CommitVersion, step.Instant(r.env.Session, committed), table.CommitTimestamp, rows), err
}

// withFeed adds the removed rows to the present rows of the changed groups. A removed or added row is labelled
// with the last commit that removed or added it, and any other row with NULL.
func (r *goRun) withFeed(ctx context.Context, present string, change engine.Delta, since int64) (string, error) {
	session, names := r.env.Session, r.watched.Names()
	events, err := r.env.Events(ctx, r.in, since, r.watched)
	if err != nil {
		return "", err
	}
	rest, err := engine.Difference(ctx, session, names, change.Added.SQL, present)
	if err != nil {
		return "", err
	}
	identity := func(alias string) []string { return engine.Identity(session, alias, r.watched) }
	label := func(rows, comparison string) string {
		last := fmt.Sprintf("SELECT *, row_number() OVER (PARTITION BY %s ORDER BY %s DESC) AS %sage FROM (%s) AS t WHERE %s %s 0",
			sqltext.List(identity("t")), table.CommitVersion, schema.Reserved, events.SQL, engine.Weight, comparison)
		return fmt.Sprintf("SELECT l.*, %s FROM (%s) AS l JOIN (%s) AS r ON r.%sage = 1 AND %s",
			sqltext.List(sqltext.Columns("r", table.FeedColumns.Names())), sqltext.Project(rows, names), last, schema.Reserved,
			sqltext.Same(identity("l"), identity("r")))
	}
	nulls := sqltext.Map(table.FeedColumns, func(f schema.Field) string { return engine.Null(session, f) })
	return sqltext.UnionAll(label(change.Removed.SQL, "<"), label(change.Added.SQL, ">"),
		fmt.Sprintf("SELECT t.*, %s FROM (%s) AS t", sqltext.List(nulls), rest.Added.SQL)), nil
}

// keepStamps swaps the groups among all the output's rows for the stored ones, where only their stamps differ.
// Stamps that another definition of the block made are not kept.
func (r *goRun) keepStamps(ctx context.Context, out *step.Output, w *table.Writer, rows string) (string, error) {
	if len(r.Stamps) == 0 || out.Stored == nil || out.Stored.Definition != (goTask{r.Go}).goal().Fingerprint() || w.Rebuilds() != "" {
		return rows, nil
	}
	stored, err := w.Stored(ctx)
	if err != nil {
		return "", err
	}
	differing, err := engine.Difference(ctx, r.env.Session, w.Columns().Without(r.Stamps...).Names(), stored, rows)
	group := r.group.Names()
	return sqltext.UnionAll(sqltext.NotMatching(stored, differing.Weighted, group), sqltext.Matching(rows, differing.Weighted, group)), err
}
