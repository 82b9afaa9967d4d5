package delta

import (
	"context"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/atlas/atlas/internal/store"
)

// keptProperties stay as they are through a restore, since they describe the log and not the rows.
var keptProperties = []string{
	feedProperty, inCommitProperty, "delta.inCommitTimestampEnablementVersion", "delta.inCommitTimestampEnablementTimestamp",
}

// Restore makes a new version with the files and definition of an earlier one.
// The protocol and the transaction versions are not rewound.
func (t *Table) Restore(ctx context.Context, version int64) (*Snapshot, error) {
	s, err := t.restore(ctx, version)
	if err != nil {
		return nil, t.named(fmt.Errorf("cannot restore version %d: %w", version, err))
	}
	return s, nil
}

func (t *Table) restore(ctx context.Context, version int64) (*Snapshot, error) {
	base, err := t.latest(ctx)
	if err != nil {
		return nil, err
	}
	old, err := t.at(ctx, version)
	if err != nil {
		return nil, err
	}
	if err := old.Writable(); err != nil {
		return nil, err
	}
	if dropped := without(old.Protocol.readerFeatures(), base.Protocol.readerFeatures()); len(dropped) > 0 {
		return nil, fmt.Errorf("it had feature %s, which has been dropped since", strings.Join(dropped, ", "))
	}
	c := Change{
		Operation: "RESTORE", Parameters: map[string]string{"version": strconv.FormatInt(version, 10)},
		Add: filesNotIn(old, base), Remove: filesNotIn(base, old), Reads: func(File) bool { return true },
	}
	c.Metrics = map[string]string{
		"numRestoredFiles": strconv.Itoa(len(c.Add)), "numRemovedFiles": strconv.Itoa(len(c.Remove)),
		"numOfFilesAfterRestore": strconv.Itoa(len(old.Files)),
	}
	if err := t.checkExist(ctx, c.Add); err != nil {
		return nil, err
	}
	metadata := old.Metadata
	metadata.ID, metadata.Configuration = base.Metadata.ID, maps.Clone(metadata.Configuration)
	for _, key := range keptProperties {
		delete(metadata.Configuration, key)
		if value, ok := base.Metadata.Configuration[key]; ok {
			metadata.Configuration[key] = value
		}
	}
	return t.commit(ctx, base, c, &metadata)
}

// filesNotIn returns the files of s that other lacks, or has with another vector.
func filesNotIn(s, other *Snapshot) []File {
	shared := make(map[fileKey]bool, len(other.Files))
	for _, f := range other.Files {
		shared[f.key()] = true
	}
	var files []File
	for _, f := range s.Files {
		if !shared[f.key()] {
			files = append(files, f)
		}
	}
	return files
}

// checkExist fails unless the files and their vectors are all in the store.
func (t *Table) checkExist(ctx context.Context, files []File) error {
	objects, err := t.store.List(ctx, store.Range{})
	if err != nil {
		return err
	}
	present := make(map[string]bool, len(objects))
	for _, o := range objects {
		present[o.Name] = true
	}
	for _, f := range files {
		vector, err := f.DeletionVector.object(t.store.URI())
		if err != nil {
			return err
		}
		for _, name := range []string{f.Path, vector} {
			if name != "" && !present[name] {
				return fmt.Errorf("%s has been vacuumed or deleted (%w); choose a later version", name, store.ErrNotFound)
			}
		}
	}
	return nil
}
