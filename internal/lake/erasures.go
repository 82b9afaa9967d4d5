package lake

import (
	"context"
	"slices"

	"github.com/atlas/atlas/internal/store"
)

// Erasures returns the folder of what a table's erasures must remember. It belongs to no pipeline, follows a rename and outlasts a drop.
func (l *Lake) Erasures(ctx context.Context, table string) (Folder, error) {
	names, err := l.Names(ctx)
	return l.erasuresAt(names.Stored(table)), err
}

func (l *Lake) erasuresAt(stored string) Folder {
	return Folder{Path: erasuresDir + stored, Store: store.Sub(l.Store, erasuresDir+stored)}
}

// AllErasures returns the folders whose keys stay out of a table: first its own, then those of dropped tables
// that had one of its names, and those of a branch's bases, whatever they call it.
func (l *Lake) AllErasures(ctx context.Context, table string) (folders []Folder, _ error) {
	origins, err := l.origins(ctx)
	if err != nil {
		return nil, err
	}
	var stored []string
	for i, origin := range origins {
		names, err := origin.Names(ctx)
		if err != nil {
			return nil, err
		}
		own := names.Stored(table)
		stored = append(stored, names.Inherited[names.Current(table)]...)
		for _, other := range append([]string{own}, without(stored, own)...) {
			folders = append(folders, origin.erasuresAt(other))
		}
		if i == 0 {
			stored = append(stored, own)
		}
	}
	return folders, nil
}

func (l *Lake) hasErasures(ctx context.Context, stored string) (bool, error) {
	files, err := l.Store.List(ctx, store.Range{Prefix: erasuresDir + stored + "/"})
	return len(files) > 0, err
}

// gatherErasures makes a table that is being renamed inherit the erasures that dropped tables left under any of its names.
func (l *Lake) gatherErasures(ctx context.Context, n Names, name, stored string, all []string) error {
	var inherited []string
	for _, each := range without(all) {
		inherited = append(inherited, n.Inherited[each]...)
		if other := n.Stored(each); other != stored {
			if has, err := l.hasErasures(ctx, other); err != nil {
				return err
			} else if has {
				inherited = append(inherited, other)
			}
		}
	}
	n.inherit(name, inherited...)
	return nil
}

// leaveErasures passes the erasures of a table that is being dropped on to later tables of any of its names.
func (l *Lake) leaveErasures(ctx context.Context, n Names, name string) error {
	t, inherited := n.Tables[name], n.Inherited[name]
	has, err := l.hasErasures(ctx, t.Stored)
	// If it had only the one name, the next table finds them where they are.
	if has && (t.Stored != name || len(t.Formerly) > 0) {
		inherited = append(slices.Clone(inherited), t.Stored)
	}
	for _, each := range append([]string{name}, t.Formerly...) {
		n.inherit(each, inherited...)
	}
	return err
}

// origins returns the lake that this one stands for, and then each that the one before is a branch of.
func (l *Lake) origins(ctx context.Context) ([]*Lake, error) {
	if l.parent != nil {
		return l.parent.origins(ctx)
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
