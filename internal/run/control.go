package run

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/protocol/schedule"
)

// Folder returns the folder of one of the binary's pipelines.
func (r *Runner) Folder(name string) (lake.Folder, error) {
	if _, err := r.pipeline(name); err != nil {
		return lake.Folder{}, err
	}
	return r.Lake.Folder(name)
}

// Pause keeps new runs of a pipeline from starting. One that is in progress goes on.
func (r *Runner) Pause(ctx context.Context, name, reason string) (schedule.Pause, error) {
	pause := schedule.Pause{Since: time.Now().UTC(), By: r.identity(), Reason: r.redact(reason)}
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
func (r *Runner) Bookmarks(ctx context.Context, name string) ([]BookmarkStatus, error) {
	folder, err := r.Folder(name)
	if err != nil {
		return nil, err
	}
	marks, err := folder.Bookmarks(ctx)
	if err != nil {
		return nil, err
	}
	reads := r.pipelines[name].nodes.Reads()
	all := []BookmarkStatus{}
	for _, table := range reads {
		in, err := r.inputStatus(ctx, table, marks)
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
func (r *Runner) SetBookmark(ctx context.Context, name, table string, version int64) error {
	folder, marks, err := r.idleBookmarks(ctx, name)
	if err != nil {
		return err
	}
	if err := r.checkReads(name, table); err != nil {
		return err
	}
	ref, err := r.latest(ctx, table)
	if err != nil {
		return err
	}
	if version > ref.Version {
		return fault.Usage.Errorf("table %s has no version %d: its latest is %d", table, version, ref.Version)
	}
	return folder.Advance(ctx, marks, map[string]int64{table: version}, false)
}

// ResetBookmarks removes the named bookmarks, or all of the pipeline's.
func (r *Runner) ResetBookmarks(ctx context.Context, name string, tables []string) error {
	folder, marks, err := r.idleBookmarks(ctx, name)
	if err != nil {
		return err
	}
	for _, table := range tables {
		if _, exists := marks[table]; !exists {
			if err := r.checkReads(name, table); err != nil {
				return err
			}
		}
	}
	maps.DeleteFunc(marks, func(file string, _ schedule.Bookmark) bool { return len(tables) > 0 && !slices.Contains(tables, file) })
	return folder.Prune(ctx, marks, nil)
}

// idleBookmarks reads the bookmarks of a pipeline that is not running: changing them would make its run fail.
func (r *Runner) idleBookmarks(ctx context.Context, name string) (lake.Folder, map[string]schedule.Bookmark, error) {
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

func (r *Runner) checkReads(name, table string) error {
	if reads := r.pipelines[name].nodes.Reads(); !slices.Contains(reads, table) {
		return fault.Usage.Errorf("pipeline %s does not read %q (it reads: %s)", name, table, strings.Join(reads, ", "))
	}
	return nil
}
