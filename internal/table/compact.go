package table

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/engine"
)

// Thresholds say when compaction is worth its cost.
type Thresholds struct {
	// SmallFiles is how many small files a partition may gather.
	SmallFiles int
	// DeletedShare is the share of a file's rows that a deletion vector may hide.
	DeletedShare float64
	// DeletedRows is how many rows a vector may hide whatever their share: reading past a few costs less than a commit.
	DeletedRows int64
	// SortedRuns is how many the larger files in a partition of a clustered table may form.
	SortedRuns int
	// Tiered leaves a small file or a sorted run out of a merge with much smaller ones, so that its rows are not written again and again.
	Tiered bool
	// Mend also rewrites the files that other engines may be unable to read.
	Mend bool
}

var (
	// Routine is for upkeep after a commit.
	Routine = Thresholds{SmallFiles: 12, DeletedShare: 0.2, DeletedRows: 1000, SortedRuns: 4, Tiered: true}
	// Thorough leaves no deletion vector, no file to mend, and at most one small file and one sorted run in a partition.
	Thorough = Thresholds{SmallFiles: 1, SortedRuns: 1, Mend: true}
)

// Compaction is the outcome of Compact.
type Compaction struct {
	// Snapshot is the table afterwards.
	Snapshot       *delta.Snapshot
	Removed, Added int
}

// Compact merges small files and sorted runs, and rewrites heavily masked files, among those that the filter accepts.
// It changes no row, so the change feed shows nothing of it, and commits nothing if there is no work.
func (t *Table) Compact(ctx context.Context, snap *delta.Snapshot, limits Thresholds, filter func(delta.File) bool) (Compaction, error) {
	mend := map[string]bool{}
	if limits.Mend {
		paths, err := t.Log.Overflowing(ctx, snap)
		if err != nil {
			return Compaction{}, fmt.Errorf("table %s: %w", t.Name, err)
		}
		for _, path := range paths {
			mend[path] = true
		}
	}
	key, clusterBy := ifPresent(snap.Schema, Key(snap)), ifPresent(snap.Schema, ClusterBy(snap))
	batches := compactionBatches(snap, clusterBy, limits, filter, mend)
	if len(batches) == 0 {
		return Compaction{Snapshot: snap}, nil
	}
	if err := snap.Writable(); err != nil {
		return Compaction{}, fmt.Errorf("table %s: %w", t.Name, err)
	}
	change := delta.Change{Operation: "OPTIMIZE", Rearrange: true, UserMetadata: t.UserMetadata}
	for _, batch := range batches {
		rows, err := t.scan(ctx, snap, snap.Schema, batch, false)
		if err != nil {
			return Compaction{}, err
		}
		o := orderingOf(snap.Schema, clusterBy, key)
		if run := runOf(batch[0].File); clusterBy != nil && strings.HasPrefix(run, runPrefix(clusterBy)) &&
			!slices.ContainsFunc(batch, func(m member) bool { return runOf(m.File) != run }) {
			o.run = run
		}
		staged, err := stageSorted(o, func(order string) ([]engine.File, error) {
			return t.stage(ctx, snap, ordered(rows, order),
				engine.Layout{Columns: snap.Schema, PartitionBy: snap.Metadata.PartitionColumns, SortedBy: clusterBy, FileRows: fileRows(snap, batch)})
		})
		if err != nil {
			return Compaction{}, err
		}
		added, err := t.upload(ctx, staged, snap.Schema, snap.Metadata.PartitionColumns, delta.NewDataPath)
		if err != nil {
			return Compaction{}, err
		}
		change.Add, change.Remove = append(change.Add, added...), append(change.Remove, filesOf(batch)...)
	}
	change.Metrics = map[string]string{"numRemovedFiles": strconv.Itoa(len(change.Remove)), "numAddedFiles": strconv.Itoa(len(change.Add))}
	next, err := t.Log.Commit(ctx, snap, change)
	if err != nil {
		return Compaction{}, fmt.Errorf("table %s: %w", t.Name, err)
	}
	return Compaction{Snapshot: next, Removed: len(change.Remove), Added: len(change.Add)}, nil
}

// ifPresent returns nil unless all the names are of columns, which another tool may have dropped.
func ifPresent(s schema.Schema, names []string) []string {
	if !schema.Within(names, s.Names()) {
		return nil
	}
	return names
}

// fileRows is how many rows like those of the batch fill a file, or 0 if they have not been counted.
// An engine that guessed too few would write small files, and they would be compacted again after every commit.
func fileRows(snap *delta.Snapshot, batch []member) int64 {
	rows, known := snap.Rows(filesOf(batch))
	if !known {
		return 0
	}
	return int64(float64(rows) * fileSize / float64(max(sizeOf(batch), 1)))
}

func sizeOf(files []member) (size int64) {
	for _, m := range files {
		size += m.Size
	}
	return size
}

// compactionBatches groups the files to rewrite. Those of a batch are sorted together.
func compactionBatches(snap *delta.Snapshot, clusterBy []string, limits Thresholds, filter func(delta.File) bool, mend map[string]bool) [][]member {
	due := func(m member) bool {
		live, known := snap.Rows([]delta.File{m.File})
		return mend[m.Path] || m.DeletionVector != nil && m.DeletionVector.Cardinality >= limits.DeletedRows &&
			(!known || float64(m.DeletionVector.Cardinality) > limits.DeletedShare*float64(live+m.DeletionVector.Cardinality))
	}
	partitions := map[string][]member{}
	for _, m := range everyFile(snap) {
		if filter(m.File) {
			partition := fmt.Sprint(sqltext.Map(constantsOf(snap, snap.Schema, m.File), func(v *string) string {
				if v == nil {
					return ""
				}
				return strconv.Quote(*v)
			}))
			partitions[partition] = append(partitions[partition], m)
		}
	}
	var batches [][]member
	for _, partition := range slices.Sorted(maps.Keys(partitions)) {
		files := partitions[partition]
		if clusterBy != nil {
			// Routine upkeep sorts the small files when it merges them.
			unsorted := unclustered(slices.DeleteFunc(slices.Clone(files), func(m member) bool { return limits.Tiered && small(m) }), clusterBy, limits)
			if len(unsorted) > 0 {
				batches, files = append(batches, unsorted), without(files, unsorted)
			}
		}
		var merged []member
		for _, m := range files {
			if small(m) {
				merged = append(merged, m)
			} else if due(m) {
				batches = append(batches, []member{m})
			}
		}
		if len(merged) > limits.SmallFiles || slices.ContainsFunc(merged, due) {
			if limits.Tiered {
				merged = withoutLargest(merged, due)
			}
			batches = append(batches, merged)
		}
	}
	return batches
}

func small(m member) bool { return m.Size < smallFileSize }

func without(files, others []member) []member {
	gone := map[int]bool{}
	for _, m := range others {
		gone[m.id] = true
	}
	return slices.DeleteFunc(slices.Clone(files), func(m member) bool { return gone[m.id] })
}

// withoutLargest drops each file that is more than twice all the smaller ones together, until one is not, or is needed.
func withoutLargest(files []member, needed func(member) bool) []member {
	slices.SortStableFunc(files, func(a, b member) int { return cmp.Compare(a.Size, b.Size) })
	rest := sizeOf(files)
	for len(files) > 1 {
		last := files[len(files)-1]
		if rest -= last.Size; last.Size <= 2*rest || needed(last) {
			break
		}
		files = files[:len(files)-1]
	}
	return files
}
