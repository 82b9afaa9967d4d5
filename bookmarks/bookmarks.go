// Package bookmarks reads and writes a pipeline's bookmarks from outside a run.
//
// A bookmark is the last version of an input table that the pipeline has read. It is a file that holds
// a bare decimal number, at pipelines/<pipeline>/bookmarks/<table> in the lake. Changing one makes
// the next run recompute the blocks that read the table.
package bookmarks

import (
	"context"
	"maps"
	"slices"

	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/store/backend"
)

// Set is a pipeline's bookmarks at the moment that they were read.
type Set struct {
	// Versions holds each bookmark by the name of its table.
	Versions map[string]int64
	// Unreadable names the files that hold no version number.
	Unreadable []string

	folder lake.Folder
	read   map[string]schedule.Bookmark
}

// Read reads a pipeline's bookmarks. The lake is a folder or gs://bucket/prefix.
func Read(ctx context.Context, lakeURI, pipeline string) (*Set, error) {
	l, err := lake.Open(ctx, lakeURI, backend.Open, nil)
	if err != nil {
		return nil, err
	}
	s := &Set{Versions: map[string]int64{}, folder: l.Folder(pipeline)}
	if err := lake.CheckPipelineName(pipeline); err != nil {
		return nil, err
	}
	if s.read, err = s.folder.Bookmarks(ctx); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(s.read)) {
		if mark := s.read[name]; mark.Unreadable {
			s.Unreadable = append(s.Unreadable, name)
		} else {
			s.Versions[name] = mark.Version
		}
	}
	return s, nil
}

// Advance writes the given bookmarks. It fails for one that has changed since Read, and does not update the Set.
func (s *Set) Advance(ctx context.Context, versions map[string]int64) error {
	return s.folder.Advance(ctx, s.read, versions, false)
}

// Prune removes every file that Read found, except those of the tables to keep and those changed since.
func (s *Set) Prune(ctx context.Context, keep ...string) error {
	return s.folder.Prune(ctx, s.read, keep)
}
