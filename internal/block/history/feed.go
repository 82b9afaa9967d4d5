package history

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/block/position"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/table"
)

// Following the input's change feed. Only keys and versions are sorted, so the cost does not grow with the columns.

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
	states, err := r.follow(ctx, stored, events)
	if err != nil {
		return nil, err
	}
	// The first event of a key ends its present state, so nothing cancels.
	open := sqltext.Where(stored, validTo+" IS NULL")
	change, err := engine.Netted(ctx, r.env.Session, r.w.Columns().Names(), sqltext.UnionAll(engine.Weigh(open, -1), engine.Weigh(states, 1)))
	if err != nil {
		return nil, err
	}
	r.env.Chose(strategy, r.out.Reason)
	return r.w.Apply(ctx, change)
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
		var states string
		states, err = r.follow(ctx, sqltext.Matching(rows, events.SQL, r.key), events)
		replayed = sqltext.UnionAll(r.untouched(rows, events.SQL), states)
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
	events, err := r.env.Events(ctx, r.in, since, r.tracked)
	events.SQL = r.w.ConformStored(events.SQL, r.tracked, table.CommitVersion, table.CommitTimestamp, engine.Weight)
	if err != nil || !slices.ContainsFunc(r.state, r.w.MergesEmpty) {
		return events, err
	}
	// Conforming can make rows equal, where a partition column stores an empty value as NULL.
	net, err := engine.Net(ctx, r.env.Session, slices.Concat(r.state, []string{table.CommitVersion, table.CommitTimestamp}), events.SQL)
	return engine.Relation{SQL: net.Weighted, Rows: net.Rows()}, err
}

// follow applies events to the history rows of their keys. It returns the present states of those, now ended, and the states
// that the events add, or a *step.Fallback if the two do not fit together.
func (r *run) follow(ctx context.Context, rows string, events engine.Relation) (string, error) {
	const at, count = schema.Reserved + "at", schema.Reserved + "count"
	session, key := r.env.Session, sqltext.Names(r.key)
	times, err := r.times(ctx, rows, events.SQL)
	if err != nil {
		return "", err
	}
	// The stored present states come before every event, and within a version a removal comes first.
	open := sqltext.Where(rows, validTo+" IS NULL")
	timeline := sqltext.UnionAll(
		fmt.Sprintf("SELECT %s, %s, %s, -1 AS %s, 1 AS %s FROM (%s) AS t", key, validFrom, fromVersion, at, engine.Weight, open),
		fmt.Sprintf("SELECT %[1]s, r.time, l.%[2]s, l.%[2]s, l.%[3]s FROM (%[4]s) AS l JOIN (VALUES %[5]s) AS r(version, time) ON l.%[2]s = r.version",
			sqltext.List(sqltext.Columns("l", r.key)), table.CommitVersion, engine.Weight, events.SQL, times))
	spans, err := engine.Group(ctx, session, engine.Grouping{Rows: timeline, Columns: r.key, Groups: 2 * events.Rows, Repeatable: true, Query: func(rows string) string {
		return fmt.Sprintf("SELECT *, lead(%[1]s) OVER w AS %[2]s, lead(%[3]s) OVER w AS %[4]s, sum(%[5]s) OVER w AS %[6]s FROM (%[7]s) AS t WINDOW w AS (PARTITION BY %[8]s ORDER BY %[9]s, %[5]s)",
			validFrom, validTo, fromVersion, toVersion, engine.Weight, count, rows, key, at)
	}})
	if err != nil {
		return "", err
	}
	strayRemoval := step.Fallbackf("%s removes a row that is not a present state in the history", r.in.Ref.Name)
	// Counting a key's additions and removals, it is there once or not at all. So they alternate, and each state ends with the next event.
	counts, err := engine.Integers(ctx, session, fmt.Sprintf("SELECT min(%[1]s), max(%[1]s) FROM (%[2]s) AS t", count, spans.SQL))
	switch {
	case err != nil:
		return "", err
	case counts[0] < 0:
		return "", strayRemoval
	case counts[1] > 1:
		return "", step.Fallbackf("a version of %s has two rows with one key", r.in.Ref.Name)
	}
	state := sqltext.Names(r.state)
	begun := sqltext.UnionAll(fmt.Sprintf("SELECT %s, -1 AS %s FROM (%s) AS t", state, at, open),
		fmt.Sprintf("SELECT %s, %s FROM (%s) AS t WHERE %s > 0", state, table.CommitVersion, events.SQL, engine.Weight))
	keyColumns, err := r.w.Columns().Select(r.key)
	if err != nil {
		return "", err
	}
	states, err := engine.Join(ctx, session, keyColumns, func(part engine.Part) string {
		return sqltext.Project(fmt.Sprintf("SELECT l.*, %s FROM (%s) AS l JOIN (%s) AS r ON l.%[4]s = r.%[4]s AND %[5]s",
			sqltext.List(sqltext.Columns("r", validity.Names())), part(begun), part(sqltext.Where(spans.SQL, engine.Weight+" > 0")), at, sqltext.SameIn("l", "r", r.key)), r.w.Columns().Names())
	})
	if err != nil {
		return "", err
	}
	removed := engine.Relation{Rows: events.Rows / 2, SQL: fmt.Sprintf("SELECT %s, %s AS %s FROM (%s) AS t WHERE %s < 0", state, table.CommitVersion, toVersion, events.SQL, engine.Weight)}
	differing, err := engine.TableDifference(ctx, session, append(slices.Clone(r.state), toVersion), removed, sqltext.Where(states.SQL, toVersion+" IS NOT NULL"), true)
	if err == nil && differing.Rows() > 0 {
		err = strayRemoval
	}
	return states.SQL, err
}

// times lists the events' versions with their times, as rows of VALUES. Each is moved forward as far as it takes
// to be later than all before it: commit times come from files and clocks, and need not rise.
func (r *run) times(ctx context.Context, rows, events string) (string, error) {
	session := r.env.Session
	latest, err := r.latest(ctx, rows)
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
	return sqltext.List(times), err
}
