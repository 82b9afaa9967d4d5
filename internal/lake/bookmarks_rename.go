package lake

import (
	"context"
	"maps"
	"slices"

	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/store"
)

// Marks is Folder.Marks for a pipeline that reads these tables. One that has no bookmark yet gets that of its former name.
func (l *Lake) Marks(ctx context.Context, pipeline string, reads []string) (schedule.Marks, error) {
	marks, err := l.Folder(pipeline).Marks(ctx)
	if err == nil {
		err = l.CarryBookmarks(ctx, marks.Bookmarks, reads)
	}
	if err != nil {
		return marks, err
	}
	names, err := l.Names(ctx)
	carry(names, marks.LastSuccess, reads, func(version int64) int64 { return version })
	return marks, err
}

// CarryBookmarks gives each of the tables that has no bookmark that of its former name.
func (l *Lake) CarryBookmarks(ctx context.Context, marks map[string]schedule.Bookmark, reads []string) error {
	names, err := l.Names(ctx)
	carry(names, marks, reads, func(mark schedule.Bookmark) schedule.Bookmark {
		mark.Generation = string(store.Absent)
		return mark
	})
	return err
}

func carry[T any](names Names, marks map[string]T, reads []string, carried func(T) T) {
	for _, name := range reads {
		for _, former := range names.Aliases(name) {
			mark, had := marks[former]
			if _, has := marks[name]; had && !has {
				marks[name] = carried(mark)
			}
		}
	}
}

// PruneRenamed removes the bookmarks of the former names of tables that a pipeline reads, once it has those of the new ones.
func (l *Lake) PruneRenamed(ctx context.Context, pipeline string, read map[string]schedule.Bookmark, reads []string) error {
	names, err := l.Names(ctx)
	if err != nil {
		return err
	}
	stale := maps.Clone(read)
	maps.DeleteFunc(stale, func(file string, _ schedule.Bookmark) bool {
		return !slices.ContainsFunc(names.Aliases(file), func(name string) bool { return slices.Contains(reads, name) })
	})
	return l.Folder(pipeline).Prune(ctx, stale, reads)
}
