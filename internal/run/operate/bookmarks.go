package operate

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/run"
)

// Pause keeps new runs of a pipeline from starting. One that is in progress goes on.
func Pause(ctx context.Context, r *run.Runner, name, reason string) (schedule.Pause, error) {
	pause := schedule.Pause{Since: time.Now().UTC(), By: r.Identity(), Reason: r.Redact(reason)}
	folder, err := r.Folder(name)
	if err != nil {
		return pause, err
	}
	return pause, folder.Pause(ctx, pause)
}

// BookmarkStatus is a file of the bookmarks folder, or the lack of one for a table that the pipeline reads.
type BookmarkStatus struct {
	InputStatus
	Unreadable bool `json:"unreadable,omitempty"`
	// Stray is set if the pipeline reads no such table. The next batch run removes the file.
	Stray bool `json:"stray,omitempty"`
}

// Bookmarks describes a pipeline's bookmarks.
func Bookmarks(ctx context.Context, r *run.Runner, name string) ([]BookmarkStatus, error) {
	folder, err := r.Folder(name)
	if err != nil {
		return nil, err
	}
	reads := r.Pipelines[name].Nodes.Reads()
	marks, err := folder.Bookmarks(ctx)
	if err == nil {
		err = r.Lake.CarryBookmarks(ctx, marks, reads)
	}
	if err != nil {
		return nil, err
	}
	all := []BookmarkStatus{}
	for _, table := range reads {
		in, err := inputStatus(ctx, r, table, marks)
		if err != nil {
			return nil, err
		}
		all = append(all, BookmarkStatus{InputStatus: in, Unreadable: marks[table].Unreadable})
	}
	for _, file := range slices.Sorted(maps.Keys(marks)) {
		if mark := marks[file]; !slices.Contains(reads, file) {
			stray := BookmarkStatus{InputStatus: InputStatus{Table: file}, Unreadable: mark.Unreadable, Stray: true}
			if !mark.Unreadable {
				stray.Bookmark = &mark.Version
			}
			all = append(all, stray)
		}
	}
	return all, nil
}

// SetBookmark writes the bookmark of a table that the pipeline reads.
func SetBookmark(ctx context.Context, r *run.Runner, name, table string, version int64) error {
	folder, marks, err := idleBookmarks(ctx, r, name)
	if err != nil {
		return err
	}
	if err := checkReads(r, name, table); err != nil {
		return err
	}
	ref, err := r.Latest(ctx, table)
	if err != nil {
		return err
	}
	if version > ref.Version {
		return fault.Usage.Errorf("table %s has no version %d: its latest is %d", table, version, ref.Version)
	}
	return folder.Advance(ctx, marks, map[string]int64{table: version}, false)
}

// ResetBookmarks removes the named bookmarks, or all of the pipeline's.
func ResetBookmarks(ctx context.Context, r *run.Runner, name string, tables []string) error {
	folder, marks, err := idleBookmarks(ctx, r, name)
	if err != nil {
		return err
	}
	for _, table := range tables {
		if _, exists := marks[table]; !exists {
			if err := checkReads(r, name, table); err != nil {
				return err
			}
		}
	}
	names, err := r.Lake.Names(ctx)
	if err != nil {
		return err
	}
	maps.DeleteFunc(marks, func(file string, _ schedule.Bookmark) bool {
		return len(tables) > 0 && !slices.Contains(tables, file) && !slices.Contains(tables, names.Current(file))
	})
	return folder.Prune(ctx, marks, nil)
}

// idleBookmarks reads the bookmarks of a pipeline that is not running: changing them would make its run fail.
func idleBookmarks(ctx context.Context, r *run.Runner, name string) (lake.Folder, map[string]schedule.Bookmark, error) {
	folder, err := r.Folder(name)
	if err == nil {
		err = folder.CheckIdle(ctx)
	}
	if err != nil {
		return folder, nil, err
	}
	marks, err := folder.Bookmarks(ctx)
	return folder, marks, err
}

func checkReads(r *run.Runner, name, table string) error {
	if reads := r.Pipelines[name].Nodes.Reads(); !slices.Contains(reads, table) {
		return fault.Usage.Errorf("pipeline %s does not read %q (it reads: %s)", name, table, strings.Join(reads, ", "))
	}
	return nil
}
