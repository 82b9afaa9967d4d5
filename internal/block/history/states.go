package history

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/block/position"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/table"
)

// advance changes the rows of the keys that the new versions touch.
func (r *run) advance(ctx context.Context) (*table.Pending, error) {
	if err := r.out.SameColumns(r.w); err != nil {
		return nil, err
	}
	events, err := r.events(ctx, r.out.Since[r.in.Ref.Name])
	if err != nil {
		return nil, err
	}
	if events.Rows == 0 {
		r.env.Chose(step.Unchanged, step.NoRowChanged)
		return r.w.Nothing(ctx)
	}
	stored, err := r.w.StoredMatching(ctx, r.key, events.SQL)
	if err != nil {
		return nil, err
	}
	rows, err := r.replay(ctx, stored, events.SQL)
	if err != nil {
		return nil, err
	}
	change, err := engine.Difference(ctx, r.env.Session, r.w.Columns().Names(), stored, rows)
	if err != nil {
		return nil, err
	}
	r.env.Chose(strategy, r.out.Reason)
	return r.w.Apply(ctx, change)
}

// whole returns all the history's rows: the stored ones, then what the feed still tells, and then
// whatever it takes to make the present states equal to the input.
func (r *run) whole(ctx context.Context, afresh bool) (rows string, err error) {
	rows = engine.Empty(r.env.Session, r.w.Columns())
	if !afresh {
		if rows, err = r.stored(ctx); err != nil {
			return "", err
		}
		if rows, err = r.catchUp(ctx, rows); err != nil {
			return "", err
		}
	}
	present, err := r.present(ctx)
	if err != nil {
		return "", err
	}
	if err := r.in.Table.CheckUnique(ctx, present, r.key); err != nil {
		return "", err
	}
	change, err := engine.Difference(ctx, r.env.Session, r.state, sqltext.Where(rows, validTo+" IS NULL"), present)
	if err != nil || change.Rows() == 0 {
		return rows, err
	}
	committed, err := r.in.Committed(ctx)
	if err != nil {
		return "", err
	}
	latest, err := r.latest(ctx, rows)
	if err != nil {
		return "", err
	}
	at := step.Instant(r.env.Session, time.UnixMicro(max(committed.UnixMicro(), latest+1)))
	return r.extend(ctx, rows, fmt.Sprintf("SELECT t.*, CAST(%d AS BIGINT) AS %s, %s AS %s FROM (%s) AS t",
		r.in.Ref.Version, table.CommitVersion, at, table.CommitTimestamp, change.Weighted))
}

// present returns the input's rows in the history's columns.
func (r *run) present(ctx context.Context) (string, error) {
	rows, err := r.in.Rows(ctx)
	return sqltext.Project(r.w.ConformStored(rows, r.tracked), r.state), err
}

// stored returns the history so far in its new columns, unless a value would be lost to a new type.
func (r *run) stored(ctx context.Context) (string, error) {
	if r.w.Rebuilds() == "" {
		return r.w.Stored(ctx)
	}
	session, base := r.env.Session, r.out.Base
	rows, err := r.out.Table.Rows(ctx, base)
	if err != nil {
		return "", err
	}
	for _, was := range base.Schema {
		is, _ := r.w.Columns().Find(was.Name)
		if is.TypeName() == was.TypeName() {
			continue
		}
		lost, err := engine.Count(ctx, session, sqltext.Where(rows, fmt.Sprintf("TRY_CAST(TRY_CAST(%[1]s AS %[2]s) AS %[3]s) IS DISTINCT FROM %[1]s",
			sqltext.Name(was.Name), session.TypeName(is.Type), session.TypeName(was.Type))))
		if err != nil {
			return "", err
		}
		_, wasGeometry := was.SRID()
		if _, isGeometry := is.SRID(); lost > 0 || wasGeometry || isGeometry {
			return "", r.refuse(fmt.Sprintf("its column %q would change from %s to %s, which does not hold its past values: give %s the old type or a new column name",
				was.Name, was.TypeName(), is.TypeName(), r.in.Ref.Name))
		}
	}
	return r.w.ConformStored(rows, base.Schema), nil
}

// catchUp adds the versions above the position to all the history's rows, if the feed allows.
func (r *run) catchUp(ctx context.Context, rows string) (string, error) {
	if r.out.Stored == nil {
		return rows, nil
	}
	read, ok := r.out.Stored.Inputs[r.in.Ref.Name]
	if !ok || read.ID != position.Hash(r.in.Ref.ID) || read.Version >= r.in.Ref.Version {
		return rows, nil
	}
	events, err := r.events(ctx, read.Version)
	replayed := rows
	if err == nil && events.Rows > 0 {
		replayed, err = r.replay(ctx, rows, events.SQL)
	}
	if reason, fallback := step.FallbackReason(err); fallback {
		if read.Version+1 < r.in.Ref.Version {
			r.env.Result.Note("versions %d to %d of %s are recorded as one change: %s", read.Version+1, r.in.Ref.Version, r.in.Ref.Name, reason)
		}
		return rows, nil
	}
	return replayed, err
}

// events returns what each version above since did, in the history's columns.
func (r *run) events(ctx context.Context, since int64) (engine.Relation, error) {
	events, err := r.env.Events(ctx, r.in, since, r.tracked.Names())
	// Conforming can make rows equal, where a partition column stores an empty value as NULL.
	columns := sqltext.Names(append(r.state[:len(r.state):len(r.state)], table.CommitVersion, table.CommitTimestamp))
	events.SQL = fmt.Sprintf("SELECT %[1]s, sum(t.%[2]s) AS %[2]s FROM (%[3]s) AS t GROUP BY %[1]s HAVING sum(t.%[2]s) <> 0",
		columns, engine.Weight, r.w.ConformStored(events.SQL, r.tracked, table.CommitVersion, table.CommitTimestamp, engine.Weight))
	return events, err
}

// replay extends history rows by the feed's events. It returns a *step.Fallback if the two do not fit together.
func (r *run) replay(ctx context.Context, rows, events string) (string, error) {
	session := r.env.Session
	events, err := r.inOrder(ctx, rows, events)
	if err != nil {
		return "", err
	}
	// Counting a state's additions and removals from its stored row, it is there once or not at all, and so is its key.
	all := sqltext.UnionAll(
		fmt.Sprintf("SELECT %s, -1 AS %s, 1 AS %s FROM (%s) AS t WHERE %s IS NULL", sqltext.Names(r.state), table.CommitVersion, engine.Weight, sqltext.Matching(rows, events, r.key), validTo),
		fmt.Sprintf("SELECT %s, %s, %s FROM (%s) AS t", sqltext.Names(r.state), table.CommitVersion, engine.Weight, events))
	count := func(of []string) string {
		return fmt.Sprintf("sum(%s) OVER (PARTITION BY %s ORDER BY %s)", engine.Weight, sqltext.Names(of), table.CommitVersion)
	}
	broken, err := engine.Integers(ctx, session, fmt.Sprintf("SELECT min(states), max(keys) FROM (SELECT %s AS states, %s AS keys FROM (%s) AS t) AS t",
		count(r.state), count(r.key), all))
	switch {
	case err != nil:
		return "", err
	case broken[0] < 0:
		return "", step.Fallbackf("%s removes a row that is not a present state in the history", r.in.Ref.Name)
	case broken[1] > 1:
		return "", step.Fallbackf("a version of %s has two rows with one key", r.in.Ref.Name)
	}
	return r.extend(ctx, rows, events)
}

// inOrder moves the events' times forward as far as it takes for each to be later than all before it.
// Commit times come from files and clocks, and need not rise.
func (r *run) inOrder(ctx context.Context, rows, events string) (string, error) {
	session := r.env.Session
	latest, err := r.latest(ctx, sqltext.Matching(rows, events, r.key))
	if err != nil {
		return "", err
	}
	var times []string
	err = session.Query(ctx, fmt.Sprintf("SELECT %[1]s, %[2]s FROM (%[3]s) AS t GROUP BY %[1]s ORDER BY %[1]s",
		table.CommitVersion, micros("max("+table.CommitTimestamp+")"), events), func(row []*string) error {
		committed, err := strconv.ParseInt(*row[1], 10, 64)
		latest = max(committed, latest+1)
		times = append(times, fmt.Sprintf("(%s, %s)", *row[0], step.Instant(session, time.UnixMicro(latest))))
		return err
	})
	if err != nil || len(times) == 0 {
		return events, err
	}
	timed, err := session.Materialize(ctx, fmt.Sprintf("SELECT %[1]s, l.%[2]s, l.%[3]s, r.%[4]s FROM (%[5]s) AS l JOIN (VALUES %[6]s) AS r(%[3]s, %[4]s) ON l.%[3]s = r.%[3]s",
		sqltext.List(sqltext.Columns("l", r.state)), engine.Weight, table.CommitVersion, table.CommitTimestamp, events, sqltext.List(times)))
	return timed.SQL, err
}

// latest returns the last time in history rows, in microseconds since 1970, or 0.
func (r *run) latest(ctx context.Context, rows string) (int64, error) {
	found, err := engine.Integers(ctx, r.env.Session, fmt.Sprintf("SELECT %s FROM (%s) AS t", micros(fmt.Sprintf("max(coalesce(%s, %s))", validTo, validFrom)), rows))
	if err != nil {
		return 0, err
	}
	return found[0], nil
}

// extend applies events, which have a version, a time and a weight, to history rows. A state that an event adds
// begins with it, and a state ends with the first later event that removes it.
func (r *run) extend(ctx context.Context, rows, events string) (string, error) {
	const at = schema.Reserved + "at"
	state := sqltext.Names(r.state)
	// The stored present states come before every event.
	timeline := sqltext.UnionAll(
		fmt.Sprintf("SELECT %s, %s, %s, -1 AS %s, 1 AS %s FROM (%s) AS t WHERE %s IS NULL", state, validFrom, fromVersion, at, engine.Weight, rows, validTo),
		fmt.Sprintf("SELECT %s, %s, %[3]s, %[3]s, %s FROM (%s) AS t", state, table.CommitTimestamp, table.CommitVersion, engine.Weight, events))
	next := func(column string) string {
		return fmt.Sprintf("CASE WHEN lead(%[1]s) OVER w < 0 THEN lead(%[2]s) OVER w END", engine.Weight, column)
	}
	spans := fmt.Sprintf("SELECT *, %s AS %s, %s AS %s FROM (%s) AS t WINDOW w AS (PARTITION BY %s ORDER BY %s)",
		next(validFrom), validTo, next(fromVersion), toVersion, timeline, state, at)
	columns := r.w.Columns().Names()
	extended, err := r.env.Session.Materialize(ctx, sqltext.Project(sqltext.Where(spans, engine.Weight+" > 0"), columns))
	return sqltext.UnionAll(sqltext.Project(sqltext.Where(rows, validTo+" IS NOT NULL"), columns), extended.SQL), err
}

func micros(timestamp string) string { return "epoch_us(" + timestamp + ")" }
