package delta

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/atlas/atlas/internal/base/parallel"
	"github.com/atlas/atlas/internal/store"
)

// Feed says where the changes of a range of versions are.
type Feed struct {
	// End is the snapshot at the last version. Every part is read with its schema.
	End *Snapshot
	// Parts are in order of version, and within a version removals come first.
	Parts []FeedPart
	// Commits are those of the range.
	Commits []Commit
}

// FeedPart is the changed rows in one file.
type FeedPart struct {
	// File has its partition values, and no deletion vector.
	File      File
	Version   int64
	Timestamp time.Time
	// Type is "insert" or "delete", or empty for a change file, which has a _change_type column.
	Type string
	// Only and Except restrict the rows by index. Nil is no restriction.
	Only, Except *roaring64.Bitmap
}

// Changes returns the change feed from one version to another, both included. It is empty if from is to+1.
// It does not check that the data files exist: a caller that finds one missing must fail, and not skip it.
func (t *Table) Changes(ctx context.Context, from, to int64) (*Feed, error) {
	feed, err := t.changes(ctx, from, to)
	if errors.Is(err, ErrVersionGone) || errors.Is(err, store.ErrNotFound) {
		err = fmt.Errorf("%w from version %d to %d: %w", ErrFeedUnavailable, from, to, err)
	}
	return feed, t.named(err)
}

func (t *Table) changes(ctx context.Context, from, to int64) (*Feed, error) {
	if from < 0 || from-1 > to {
		return nil, fmt.Errorf("versions %d to %d are not a valid range", from, to)
	}
	end, err := t.at(ctx, to)
	if err != nil {
		return nil, err
	}
	commits, err := t.commitRange(ctx, from, to)
	if err != nil {
		return nil, err
	}
	feed := &Feed{End: end, Commits: commits}
	if len(commits) == 0 {
		return feed, nil
	}
	if err := t.checkFeed(ctx, commits, end); err != nil {
		return nil, err
	}
	origins := origins{table: t, start: from, added: map[string]File{}, partitions: len(end.Metadata.PartitionColumns)}
	for i := range commits {
		parts, err := t.feedParts(ctx, &commits[i], &origins)
		if err != nil {
			return nil, err
		}
		feed.Parts = append(feed.Parts, parts...)
	}
	return feed, nil
}

// checkFeed makes sure that the feed was on throughout, and that end's schema reads every file in it.
func (t *Table) checkFeed(ctx context.Context, commits []Commit, end *Snapshot) error {
	first := commits[0]
	current, err := end, error(nil)
	if slices.ContainsFunc(commits[1:], Commit.redefines) {
		if current, err = t.at(ctx, first.Version); err != nil {
			return err
		}
	}
	// The files that the first commit removes were written under the definition before it.
	if first.Metadata != nil && first.Version > 0 && slices.ContainsFunc(first.Removes, func(a FileAction) bool { return a.DataChange }) {
		before, err := t.at(ctx, first.Version-1)
		if err != nil {
			return err
		}
		if err := (evolution{before, current, true}).check(); err != nil {
			return fmt.Errorf("%w: at version %d %w", ErrFeedUnavailable, first.Version, err)
		}
	}
	for i, c := range commits {
		if i > 0 && c.redefines() {
			next, err := (&Snapshot{Protocol: current.Protocol, Metadata: current.Metadata}).with(&c)
			if err != nil {
				return err
			}
			if err := (evolution{current, next, true}).check(); err != nil {
				return fmt.Errorf("%w: at version %d %w", ErrFeedUnavailable, c.Version, err)
			}
			current = next
		}
		if !current.FeedEnabled() {
			return fmt.Errorf("%w: %s is not true at version %d", ErrFeedUnavailable, feedProperty, c.Version)
		}
	}
	return nil
}

func (c Commit) redefines() bool { return c.Metadata != nil || c.Protocol != nil }

// origins finds the add action of a removed file, since a remove need not repeat the partition values or the size.
type origins struct {
	table      *Table
	start      int64
	partitions int
	// added holds the files added since start and, once loaded is set, those that were there before.
	added  map[string]File
	loaded bool
}

func (o *origins) complete(ctx context.Context, f File) (File, error) {
	if len(f.PartitionValues) >= o.partitions && f.Size > 0 {
		return f, nil
	}
	if _, ok := o.added[f.Path]; !ok && !o.loaded && o.start > 0 {
		o.loaded = true
		before, err := o.table.at(ctx, o.start-1)
		if errors.Is(err, ErrVersionGone) {
			before = beforeCreation()
		} else if err != nil {
			return File{}, err
		}
		for _, old := range before.Files {
			if _, ok := o.added[old.Path]; !ok {
				o.added[old.Path] = old
			}
		}
	}
	if origin, ok := o.added[f.Path]; ok {
		f.PartitionValues, f.Size = origin.PartitionValues, origin.Size
	} else if len(f.PartitionValues) < o.partitions {
		return File{}, fmt.Errorf("%w: the log no longer says which partition %s was in", ErrFeedUnavailable, f.Path)
	}
	return f, nil
}

// fileChange is what one commit does to one data file. It has both sides when only the vector changes.
type fileChange struct {
	removed, added   *File
	deletes, inserts []FeedPart
}

func (t *Table) feedParts(ctx context.Context, c *Commit, o *origins) ([]FeedPart, error) {
	defer func() {
		for _, a := range c.Adds {
			o.added[a.Path] = a.File
		}
	}()
	var parts []FeedPart
	if len(c.CDC) > 0 {
		for _, f := range c.CDC {
			parts = append(parts, c.part(f, "", nil, nil)...)
		}
		return parts, nil
	}
	var changes []*fileChange
	byPath := map[string]*fileChange{}
	of := func(path string) *fileChange {
		if byPath[path] == nil {
			byPath[path] = &fileChange{}
			changes = append(changes, byPath[path])
		}
		return byPath[path]
	}
	for _, a := range c.Removes {
		if a.DataChange {
			f, err := o.complete(ctx, a.File)
			if err != nil {
				return nil, err
			}
			of(f.Path).removed = &f
		}
	}
	for _, a := range c.Adds {
		if a.DataChange {
			of(a.Path).added = &a.File
		}
	}
	if err := parallel.Each(ctx, parallelism, changes, func(ctx context.Context, change *fileChange) error { return t.resolve(ctx, c, change) }); err != nil {
		return nil, err
	}
	for _, change := range changes {
		parts = append(parts, change.deletes...)
	}
	for _, change := range changes {
		parts = append(parts, change.inserts...)
	}
	return parts, nil
}

// resolve works out which rows of a file are deleted and which inserted.
func (t *Table) resolve(ctx context.Context, c *Commit, change *fileChange) error {
	var vectors [2]*roaring64.Bitmap
	for i, f := range []*File{change.removed, change.added} {
		if f != nil {
			var err error
			if vectors[i], err = t.deleted(ctx, *f); err != nil {
				return err
			}
		}
	}
	switch before, after := vectors[0], vectors[1]; {
	case change.added == nil:
		change.deletes = c.part(*change.removed, "delete", nil, before)
	case change.removed == nil:
		change.inserts = c.part(*change.added, "insert", nil, after)
	default:
		change.deletes = c.part(*change.removed, "delete", minus(after, before), nil)
		change.inserts = c.part(*change.added, "insert", minus(before, after), nil)
	}
	return nil
}

func minus(a, b *roaring64.Bitmap) *roaring64.Bitmap {
	switch {
	case a == nil:
		return roaring64.New()
	case b == nil:
		return a
	}
	return roaring64.AndNot(a, b)
}

// part returns the feed's part for a file, or none if no row is selected.
func (c *Commit) part(f File, kind string, only, except *roaring64.Bitmap) []FeedPart {
	if only != nil && only.IsEmpty() {
		return nil
	}
	f.DeletionVector = nil
	return []FeedPart{{File: f, Version: c.Version, Timestamp: c.Timestamp, Type: kind, Only: only, Except: except}}
}
