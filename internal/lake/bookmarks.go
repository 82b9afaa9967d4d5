package lake

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/parallel"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/store"
)

// maxBookmarkSize is far above any version number with white space around it.
const maxBookmarkSize = 256

// Bookmarks reads every file of the bookmarks folder, by its name there.
func (f Folder) Bookmarks(ctx context.Context) (map[string]schedule.Bookmark, error) {
	files, err := f.Store.List(ctx, store.Range{Prefix: bookmarksDir})
	if err != nil {
		return nil, err
	}
	read, err := parallel.Map(ctx, parallel.Requests, files, f.bookmark)
	if err != nil {
		return nil, err
	}
	marks := map[string]schedule.Bookmark{}
	for i, file := range files {
		if read[i] != nil {
			marks[strings.TrimPrefix(file.Name, bookmarksDir)] = *read[i]
		}
	}
	return marks, nil
}

// bookmark returns nil for a file that has gone since it was listed.
func (f Folder) bookmark(ctx context.Context, file store.Info) (*schedule.Bookmark, error) {
	if file.Size > maxBookmarkSize {
		return &schedule.Bookmark{Unreadable: true, Generation: string(file.Generation)}, nil
	}
	data, info, err := store.Read(ctx, f.Store, file.Name)
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	// Editors add line ends and byte order marks.
	version, parseErr := strconv.ParseUint(strings.TrimSpace(strings.TrimPrefix(string(data), "\ufeff")), 10, 63)
	return &schedule.Bookmark{Version: int64(version), Unreadable: parseErr != nil, Generation: string(info.Generation)}, nil
}

// Advance writes bookmarks in place, each on the condition that it is still as it was read.
// Unless overwrite is set, one that already holds its version is left alone.
func (f Folder) Advance(ctx context.Context, read map[string]schedule.Bookmark, versions map[string]int64, overwrite bool) error {
	for table, version := range versions {
		if err := CheckTableName(table); err != nil {
			return err
		}
		if version < 0 {
			return fault.Usage.Errorf("the bookmark of %s cannot be %d: versions start at 0", table, version)
		}
	}
	var group errgroup.Group
	group.SetLimit(parallel.Requests)
	for table, version := range versions {
		expect := store.Absent
		if mark, ok := read[table]; ok {
			if !overwrite && !mark.Unreadable && mark.Version == version && store.Generation(mark.Generation) != store.Absent {
				continue
			}
			expect = store.Generation(mark.Generation)
		}
		group.Go(func() error {
			_, err := f.write(ctx, bookmarksDir+table, strconv.AppendInt(nil, version, 10), expect)
			return err
		})
	}
	return group.Wait()
}

// Prune removes the files that were read, except those to keep and those that have changed since.
func (f Folder) Prune(ctx context.Context, read map[string]schedule.Bookmark, keep []string) error {
	for name, mark := range read {
		if slices.Contains(keep, name) || store.Generation(mark.Generation) == store.Absent {
			continue
		}
		err := f.Store.Delete(ctx, bookmarksDir+name, store.Generation(mark.Generation))
		if err != nil && !errors.Is(err, store.ErrPrecondition) && !errors.Is(err, store.ErrNotFound) {
			return err
		}
	}
	return nil
}
