package history

import (
	"context"
	"fmt"
	"time"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/engine"
)

// whole returns all the history's rows: the stored ones, then what the feed still tells, and then
// whatever it takes to make the present states equal to the input.
func (r *run) whole(ctx context.Context, afresh bool) (rows string, err error) {
	session := r.env.Session
	present, err := r.present(ctx)
	if err != nil {
		return "", err
	}
	if err := r.in.Table.CheckUnique(ctx, present, r.key); err != nil {
		return "", err
	}
	committed, err := r.in.Committed(ctx)
	if err != nil {
		return "", err
	}
	version := fmt.Sprintf("CAST(%d AS BIGINT)", r.in.Ref.Version)
	if afresh {
		return r.valid(present, step.Instant(session, committed), version, "", ""), nil
	}
	if rows, err = r.stored(ctx); err != nil {
		return "", err
	}
	if rows, err = r.catchUp(ctx, rows); err != nil {
		return "", err
	}
	open := engine.Relation{SQL: sqltext.Where(rows, validTo+" IS NULL")}
	if open.Rows, err = r.in.Table.Count(ctx, r.in.Snapshot); err != nil {
		return "", err
	}
	change, err := engine.TableDifference(ctx, session, r.state, open, present, true)
	if err != nil || change.Rows() == 0 {
		return rows, err
	}
	latest, err := r.latest(ctx, rows)
	if err != nil {
		return "", err
	}
	// Each key that differs ends its present state, and begins the input's.
	at, keys := step.Instant(session, time.UnixMicro(max(committed.UnixMicro(), latest+1))), sqltext.Project(change.Weighted, r.key)
	return sqltext.UnionAll(r.untouched(rows, keys),
		r.valid(sqltext.Matching(open.SQL, keys, r.key), validFrom, fromVersion, at, version),
		r.valid(sqltext.Matching(present, keys, r.key), at, version, "", "")), nil
}

// valid makes history rows of states, given expressions for when they begin and end. An empty one is NULL.
func (r *run) valid(states, from, first, to, last string) string {
	values := map[string]string{validFrom: from, fromVersion: first, validTo: to, toVersion: last}
	items := sqltext.Map(r.w.Columns(), func(f schema.Field) string {
		switch value, ok := values[f.Name]; {
		case !ok:
			return sqltext.Name(f.Name)
		case value == "":
			return engine.Null(r.env.Session, f)
		default:
			return value + " AS " + f.Name
		}
	})
	return fmt.Sprintf("SELECT %s FROM (%s) AS t", sqltext.List(items), states)
}

// untouched selects the history rows that a change to the keys leaves as they are: the past, and the other keys' present.
func (r *run) untouched(rows, keys string) string {
	return sqltext.Project(sqltext.UnionAll(sqltext.Where(rows, validTo+" IS NOT NULL"),
		sqltext.NotMatching(sqltext.Where(rows, validTo+" IS NULL"), keys, r.key)), r.w.Columns().Names())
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

// latest returns the last time in history rows, in microseconds since 1970, or 0.
func (r *run) latest(ctx context.Context, rows string) (int64, error) {
	found, err := engine.Integers(ctx, r.env.Session, fmt.Sprintf("SELECT %s FROM (%s) AS t", micros(fmt.Sprintf("max(coalesce(%s, %s))", validTo, validFrom)), rows))
	if err != nil {
		return 0, err
	}
	return found[0], nil
}

func micros(timestamp string) string { return "epoch_us(" + timestamp + ")" }
