package check

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/block/rule"
)

// MinRows passes a table with at least so many rows. It is for a Sidecar.
func MinRows(least int64) Check {
	return RowCount(least, math.MaxInt64).Named(fmt.Sprintf("row count is at least %d", least))
}

// RowCount passes a table with from least to most rows, both included. It is for a Sidecar.
func RowCount(least, most int64) Check {
	c := whole(fmt.Sprintf("row count is between %d and %d", least, most), func(ctx context.Context, t rule.Table) (bool, string, error) {
		rows, err := t.Count(ctx)
		return least <= rows && rows <= most, fmt.Sprintf("it has %d", rows), err
	})
	if least > most {
		c.rule.Err = errors.New("no number lies in its range")
	}
	return c
}

// Fresh passes a table in which rows were written or removed within the given time. Compaction does not count,
// nor does a run that changed no row. It is for a Sidecar.
func Fresh(within time.Duration) Check {
	return recent("changed within", within, func(ctx context.Context, t rule.Table) (bool, string, error) {
		since := time.Now().Add(-within)
		changed, err := t.Changed(ctx, since)
		if changed.IsZero() {
			return false, "the log shows no change since " + moment(since), err
		}
		return !changed.Before(since), "last changed " + moment(changed), err
	})
}

// FreshBy passes a table whose newest date or timestamp in the column is no older than the given time.
// A date, or a timestamp without a zone, is taken to be in UTC. It is for a Sidecar.
func FreshBy(column string, within time.Duration) Check {
	return recent("newest "+column+" is within", within, func(ctx context.Context, t rule.Table) (bool, string, error) {
		f, ok := t.Columns().Find(column)
		if !ok {
			return false, "there is no such column", nil
		}
		if !slices.Contains([]schema.Kind{schema.Date, schema.Timestamp, schema.TimestampNTZ}, f.Type.Kind) {
			return false, "the column is " + f.TypeName() + ", not a date or timestamp", nil
		}
		newest, err := t.Newest(ctx, f)
		if newest.IsZero() {
			return false, "the column has no values", err
		}
		return time.Since(newest) <= within, "the newest is " + moment(newest), err
	})
}

// HasColumn passes a table that has the column with a type given in SQL, such as "BIGINT", or with any for "".
// It is for a Sidecar.
func HasColumn(column, sqlType string) Check {
	var want schema.Field
	var err error
	name := column + " exists"
	if sqlType != "" {
		want, err = schema.ParseField(column, sqlType)
		name = column + " is " + sqlType
	}
	c := whole(name, func(_ context.Context, t rule.Table) (bool, string, error) {
		f, ok := t.Columns().Find(column)
		if !ok {
			return false, "there is no such column", nil
		}
		return sqlType == "" || f.TypeName() == want.TypeName(), "the column is " + f.TypeName(), nil
	})
	c.rule.Err = err
	return c
}

// OnlyColumns passes a table that has no columns but those given. It is for a Sidecar.
func OnlyColumns(columns ...string) Check {
	return whole("has no other columns", func(_ context.Context, t rule.Table) (bool, string, error) {
		if others := t.Columns().Without(columns...); len(others) > 0 {
			return false, "it also has " + strings.Join(others.Names(), ", "), nil
		}
		return true, "there are none", nil
	})
}

func whole(name string, judge func(context.Context, rule.Table) (bool, string, error)) Check {
	return Check{rule.Rule{Name: name, Action: rule.Drop, Whole: judge}}
}

func recent(claim string, within time.Duration, judge func(context.Context, rule.Table) (bool, string, error)) Check {
	c := whole(claim+" "+strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(within.String()), judge)
	if within <= 0 {
		c.rule.Err = errors.New("it needs a time above zero")
	}
	return c
}

func moment(t time.Time) string { return t.UTC().Format(time.RFC3339) }
