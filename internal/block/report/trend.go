package report

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/store"
)

const (
	// trendRuns is how many reports a trend remembers.
	trendRuns = 60
	// trendAttempts is how often a trend is written when other runs get in between.
	trendAttempts = 3
)

// trend holds the figures of a table's latest reports, oldest first, so that a page need not read them.
type trend struct {
	Format int     `json:"format"`
	Points []point `json:"points"`
}

type point struct {
	Run     string    `json:"run"`
	Time    time.Time `json:"time"`
	Outcome Outcome   `json:"outcome"`
	Scope   Scope     `json:"scope"`
	Total   int64     `json:"total"`
	Rows    int64     `json:"rows"`
	Failing int64     `json:"failing"`
	// Failed counts rows by check. A check on the whole table has 1 if it did not pass.
	Failed map[string]int64 `json:"failed"`
}

func pointOf(r Report) point {
	p := point{Run: r.Run, Time: r.Time, Outcome: r.Outcome, Scope: r.Scope, Total: r.Total, Rows: r.Rows, Failing: r.Failing, Failed: map[string]int64{}}
	for _, c := range r.Checks {
		if p.Failed[c.Name] = c.Failed; c.Whole && c.Outcome != Passed {
			p.Failed[c.Name] = 1
		}
	}
	return p
}

// extendTrend adds the report to its table's trend, and returns the points up to its own.
// A trend is not worth a failed run: a damaged one starts over, and a contested one goes without the point.
func extendTrend(ctx context.Context, folder lake.Folder, r Report) ([]point, error) {
	name := trendName(folder.StoredName(r.Table), r.Kind)
	for attempt := 1; ; attempt++ {
		data, info, err := store.Read(ctx, folder.Store, name)
		if errors.Is(err, store.ErrNotFound) {
			info.Generation = store.Absent
		} else if err != nil {
			return nil, err
		}
		var t trend
		if json.Unmarshal(data, &t) != nil && t.Format <= lake.Format {
			t = trend{}
		}
		if t.Format > lake.Format {
			return []point{pointOf(r)}, nil
		}
		points := slices.DeleteFunc(t.Points, func(p point) bool { return p.Run == r.Run || lake.CheckRunID(p.Run) != nil })
		at, _ := slices.BinarySearchFunc(points, r.Run, func(p point, run string) int { return strings.Compare(p.Run, run) })
		points = slices.Insert(points, at, pointOf(r))
		_, err = lake.Save(ctx, folder, name, trend{Format: lake.Format, Points: latest(points)}, info.Generation)
		if fault.Of(err) != fault.Overtaken {
			return latest(points[:at+1]), err
		}
		if attempt == trendAttempts {
			return latest(points[:at+1]), nil
		}
	}
}

func latest(points []point) []point { return points[max(0, len(points)-trendRuns):] }

func trendName(table string, kind Kind) string {
	return lake.ReportName(table, string(kind)+"-trend.json")
}

// LastCounts returns the failing rows by check in the last report of a Validate block that went on, and
// whether that covered the whole table. It returns nil if there is no such report to be had.
func LastCounts(ctx context.Context, folder lake.Folder, table string) (counts map[string]int64, whole bool, _ error) {
	data, _, err := store.Read(ctx, folder.Store, trendName(folder.StoredName(table), Validate))
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, false, err
	}
	var t trend
	_ = json.Unmarshal(data, &t) // A damaged trend has no points.
	for _, p := range slices.Backward(t.Points) {
		if p.Outcome != Failed {
			return p.Failed, p.Scope == Full, nil
		}
	}
	return nil, false, nil
}
