package table

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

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
	// Tiered leaves a small file out of a merge with much smaller ones, so that its rows are not written again and again.
	Tiered bool
	// Mend also rewrites the files that other engines may be unable to read.
	Mend bool
}

var (
	// Routine is for upkeep after a commit.
	Routine = Thresholds{SmallFiles: 12, DeletedShare: 0.2, DeletedRows: 1000, Tiered: true}
	// Thorough leaves no deletion vector, no file to mend, and at most one small file in a partition.
	Thorough = Thresholds{SmallFiles: 1, Mend: true}
)

// Compaction is the outcome of Compact.
type Compaction struct {
	// Snapshot is the table afterwards.
	Snapshot       *delta.Snapshot
	Removed, Added int
}

// Compact merges small files and rewrites heavily masked ones, among those that the filter accepts.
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
	batches := compactionBatches(snap, limits, filter, mend)
	if len(batches) == 0 {
		return Compaction{Snapshot: snap}, nil
	}
	if err := snap.Writable(); err != nil {
		return Compaction{}, fmt.Errorf("table %s: %w", t.Name, err)
	}
	key := Key(snap)
	if _, err := snap.Schema.Select(key); err != nil {
		key = nil
	}
	change := delta.Change{Operation: "OPTIMIZE", Rearrange: true}
	for _, batch := range batches {
		rows, err := t.scan(ctx, snap, snap.Schema, batch, false)
		if err != nil {
			return Compaction{}, err
		}
		staged, err := sortedIfRoom(key, func(order string) ([]engine.File, error) {
			return t.stage(ctx, snap, "SELECT * FROM ("+rows+") AS t"+order,
				engine.Layout{Columns: snap.Schema, PartitionBy: snap.Metadata.PartitionColumns, FileRows: fileRows(snap, batch)})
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
func compactionBatches(snap *delta.Snapshot, limits Thresholds, filter func(delta.File) bool, mend map[string]bool) [][]member {
	due := func(m member) bool {
		live, known := snap.Rows([]delta.File{m.File})
		return mend[m.Path] || m.DeletionVector != nil && m.DeletionVector.Cardinality >= limits.DeletedRows &&
			(!known || float64(m.DeletionVector.Cardinality) > limits.DeletedShare*float64(live+m.DeletionVector.Cardinality))
	}
	var batches [][]member
	small := map[string][]member{}
	for _, m := range everyFile(snap) {
		switch {
		case !filter(m.File):
		case m.Size < smallFileSize:
			partition := fmt.Sprint(sqltext.Map(constantsOf(snap, snap.Schema, m.File), func(v *string) string {
				if v == nil {
					return ""
				}
				return strconv.Quote(*v)
			}))
			small[partition] = append(small[partition], m)
		case due(m):
			batches = append(batches, []member{m})
		}
	}
	for _, partition := range slices.Sorted(maps.Keys(small)) {
		if files := small[partition]; len(files) > limits.SmallFiles || slices.ContainsFunc(files, due) {
			if limits.Tiered {
				files = withoutLargest(files, due)
			}
			batches = append(batches, files)
		}
	}
	return batches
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
