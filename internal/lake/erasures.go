package lake

import (
	"context"

	"github.com/atlas/atlas/internal/store"
)

// Erasures returns the folder of what a table's erasures must remember. It belongs to no pipeline, follows a rename and outlasts a drop.
func (l *Lake) Erasures(ctx context.Context, table string) (Folder, error) {
	names, err := l.Names(ctx)
	path := erasuresDir + names.Stored(table)
	return Folder{Path: path, Store: store.Sub(l.Store, path)}, err
}

// Origins returns the lake that this one stands for, and then each that the one before is a branch of.
func (l *Lake) Origins(ctx context.Context) ([]*Lake, error) {
	if l.parent != nil {
		return l.parent.Origins(ctx)
	}
	origins := []*Lake{l}
	for seen := map[string]bool{l.URI(): true}; ; {
		b, err := l.Branch(ctx)
		if b == nil || seen[b.Base] {
			return origins, err
		}
		if l, err = l.At(ctx, b.Base); err != nil {
			return nil, err
		}
		origins, seen[b.Base] = append(origins, l), true
	}
}
