package sidecar

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/engine"
)

// facts is a rule.Table for a pinned input.
type facts struct {
	in      *step.Input
	session engine.Session
}

func (f facts) Columns() schema.Schema { return f.in.Snapshot.Schema.Bare() }

func (f facts) Count(ctx context.Context) (int64, error) { return f.in.Table.Count(ctx, f.in.Snapshot) }

func (f facts) Changed(ctx context.Context, since time.Time) (time.Time, error) {
	changesRows := func(a delta.FileAction) bool { return a.DataChange }
	for limit := 16; ; limit *= 8 {
		commits, err := f.in.Table.Log.History(ctx, limit)
		if err != nil {
			return time.Time{}, err
		}
		for _, c := range commits {
			if c.Version <= f.in.Ref.Version && (slices.ContainsFunc(c.Adds, changesRows) || slices.ContainsFunc(c.Removes, changesRows)) {
				return c.Timestamp, nil
			}
		}
		if len(commits) < limit || commits[limit-1].Timestamp.Before(since) {
			return time.Time{}, nil
		}
	}
}

func (f facts) Newest(ctx context.Context, column schema.Field) (time.Time, error) {
	rows, err := f.in.Rows(ctx)
	if err != nil {
		return time.Time{}, err
	}
	name := sqltext.Name(column.Name)
	found, err := engine.Sample(ctx, f.session, fmt.Sprintf("SELECT epoch_us(max(%[1]s)) FROM (%[2]s) AS t WHERE isfinite(%[1]s)", name, rows), 1)
	if err != nil || found[0][0] == nil {
		return time.Time{}, err
	}
	micros, err := strconv.ParseInt(*found[0][0], 10, 64)
	return time.UnixMicro(micros), err
}
