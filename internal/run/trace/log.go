package trace

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/delta"
)

const logEnds = "the log goes back no further"

// suspect is a commit that may have changed the rows, for all that the log tells.
type suspect struct {
	delta.Commit
	before, after *binding
	// removed and added are those of its files that may hold the key.
	removed, added []delta.File
}

// suspects goes through the log up to a version, and opens no data file. It returns the oldest first.
func (tr tracer) suspects(ctx context.Context, last int64) (found []suspect, cut *Cut, _ error) {
	commits, err := tr.table.Log.History(ctx, 0)
	if err != nil {
		return nil, nil, fmt.Errorf("table %s: %w", tr.table.Name, err)
	}
	commits = slices.DeleteFunc(commits, func(c delta.Commit) bool { return c.Version > last })
	slices.Reverse(commits)
	// A remove action has no statistics, so each file is remembered as it was added.
	live := map[string]delta.File{}
	var current *binding
	if len(commits) == 0 || commits[0].Version > 0 {
		start, err := tr.oldestSnapshot(ctx, last-int64(len(commits)), last)
		if err != nil {
			return nil, nil, err
		}
		if current, err = tr.bind(ctx, start); err != nil {
			return nil, nil, err
		}
		for _, f := range start.Files {
			live[f.Path] = f
		}
		commits, cut = commits[len(commits)-int(last-start.Version):], &Cut{Version: start.Version, Reason: logEnds}
	}
	for _, c := range commits {
		s := suspect{Commit: c, before: current}
		if c.Metadata != nil || c.Protocol != nil || current == nil {
			snap, err := tr.table.Log.At(ctx, c.Version)
			if err != nil {
				return nil, nil, fmt.Errorf("table %s: %w", tr.table.Name, err)
			}
			if current, err = tr.bind(ctx, snap); err != nil {
				return nil, nil, err
			}
		}
		s.after = current
		if s.dropsColumn() {
			// Another tool can do that without touching a file, and it changes every row.
			before := s.before.among(live)
			s.takeFiles(live)
			s.removed, s.added = before, s.after.among(live)
		} else {
			s.takeFiles(live)
		}
		if s.before != nil && s.before.missing != "" {
			found, cut = nil, &Cut{Version: c.Version, Reason: fmt.Sprintf("before it the table had no column %q", s.before.missing)}
		} else if len(s.removed)+len(s.added) > 0 {
			found = append(found, s)
		}
	}
	return found, cut, nil
}

// dropsColumn reports whether a column is gone after the commit, and not just renamed.
func (s *suspect) dropsColumn() bool {
	stored := func(b *binding) []string { return sqltext.Map(b.snap.Schema, delta.PhysicalName) }
	return s.before != nil && s.before != s.after && !schema.Within(stored(s.before), stored(s.after))
}

// among returns the files that may hold the key.
func (b *binding) among(files map[string]delta.File) []delta.File {
	return slices.DeleteFunc(slices.Collect(maps.Values(files)), func(f delta.File) bool { return !b.mayHold(f) })
}

// takeFiles finds the files that matter, and applies the commit to the live ones.
func (s *suspect) takeFiles(live map[string]delta.File) {
	for _, a := range s.Removes {
		if f, ok := live[a.Path]; ok && a.DataChange && s.before.mayHold(f) {
			s.removed = append(s.removed, f)
		}
		delete(live, a.Path)
	}
	for _, a := range s.Adds {
		if live[a.Path] = a.File; a.DataChange && s.after.mayHold(a.File) {
			s.added = append(s.added, a.File)
		}
	}
}

// oldestSnapshot returns the first of a range of versions that the log can still build.
func (tr tracer) oldestSnapshot(ctx context.Context, from, to int64) (*delta.Snapshot, error) {
	for version := from; ; version++ {
		snap, err := tr.table.Log.At(ctx, version)
		if err == nil {
			return snap, nil
		}
		if !delta.IsGone(err) || version == to {
			return nil, fmt.Errorf("table %s: %w", tr.table.Name, err)
		}
	}
}
