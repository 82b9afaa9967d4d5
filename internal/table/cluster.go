package table

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/engine"
)

// runKey is the tag that files of a clustered table share if they were sorted together, as a sorted run.
// It begins with a hash of the columns.
const runKey = "atlas.sortedRun"

// ordering is that in which rows are written.
type ordering struct {
	keys []string
	// run is "" unless the columns are the table's ClusterBy.
	run string
}

// orderingOf begins a sorted run, or without ClusterBy, sorts by the key.
func orderingOf(s schema.Schema, clusterBy, key []string) ordering {
	if len(clusterBy) == 0 {
		return ordering{keys: sqltext.Map(key, sqltext.Name)}
	}
	return ordering{keys: engine.SortKeys(s, clusterBy), run: runPrefix(clusterBy) + strings.ToLower(rand.Text()[:12])}
}

func runPrefix(clusterBy []string) string { return shortHash(clusterBy...)[:8] + "-" }

func runOf(f delta.File) string {
	if run := f.Tags[runKey]; run != nil {
		return *run
	}
	return ""
}

// stageSorted has rows written in order, which helps to skip files. Very large rows cannot be sorted in bounded memory,
// and are written as they come. They count as a sorted run all the same, since compaction would do no better.
func stageSorted(o ordering, stage func(order string) ([]engine.File, error)) ([]engine.File, error) {
	files, err := stage(sortBy(o.keys))
	if errors.Is(err, engine.ErrOutOfMemory) && len(o.keys) > 0 {
		files, err = stage("")
	}
	for i := range files {
		files[i].Run = o.run
	}
	return files, err
}

func orderBy(columns []string) string { return sortBy(sqltext.Map(columns, sqltext.Name)) }

func sortBy(keys []string) string {
	if len(keys) == 0 {
		return ""
	}
	return " ORDER BY " + sqltext.List(keys)
}

func ordered(rows, order string) string {
	if order == "" {
		return rows
	}
	return "SELECT * FROM (" + rows + ") AS t" + order
}

// Clusters reports whether files have bounds for a column of that type, so that it can rule them out or be in a ClusterBy.
func Clusters(t schema.Type) bool { return !t.Nested() && t.Kind != schema.Binary }

func checkClustering(s schema.Schema, names, partitionBy []string) error {
	for _, name := range names {
		f, _ := s.Find(name)
		if _, geometry := f.SRID(); !geometry && !Clusters(f.Type) {
			return fmt.Errorf("the column %q is %s, of which files have no statistics", name, f.TypeName())
		} else if schema.HasName(partitionBy, name) {
			return fmt.Errorf("the column %q is a partition column, and has one value in each file", name)
		}
	}
	return nil
}

// unclustered returns those of a partition's files that are to be sorted together: all that are in no sorted run of
// the columns, and if there are too many runs, the smaller ones.
func unclustered(files []member, clusterBy []string, limits Thresholds) (batch []member) {
	byRun := map[string][]member{}
	for _, m := range files {
		if run := runOf(m.File); strings.HasPrefix(run, runPrefix(clusterBy)) {
			byRun[run] = append(byRun[run], m)
		} else {
			batch = append(batch, m)
		}
	}
	runs := sqltext.Map(slices.Sorted(maps.Keys(byRun)), func(run string) []member { return byRun[run] })
	if len(runs)+min(len(batch), 1) <= limits.SortedRuns {
		return batch
	}
	if limits.Tiered {
		slices.SortStableFunc(runs, func(a, b []member) int { return cmp.Compare(sizeOf(a), sizeOf(b)) })
		for len(runs) > 2 && sizeOf(runs[len(runs)-1]) > 2*sizeOf(slices.Concat(runs[:len(runs)-1]...)) {
			runs = runs[:len(runs)-1]
		}
	}
	return slices.Concat(append(runs, batch)...)
}

// Scattered reports whether a lookup by a column would be left with many row groups, because their ranges overlap.
func (t *Table) Scattered(ctx context.Context, snap *delta.Snapshot, field schema.Field) (bool, error) {
	// The largest files stand for the table.
	const samples = 16
	files := everyFile(snap)
	slices.SortStableFunc(files, func(a, b member) int { return cmp.Compare(b.Size, a.Size) })
	files, err := t.loadFooters(ctx, snap, files[:min(len(files), samples)])
	if err != nil || partitioned(snap, field) {
		return false, err
	}
	var groups []delta.File
	for _, m := range files {
		if f := t.footers[m.Path]; f != nil {
			groups = append(groups, sqltext.Map(f.statsOf(snap, field), func(stats string) delta.File { return delta.File{Stats: stats} })...)
		}
	}
	return snap.Overlap(groups, field) > maxOverlap, nil
}
