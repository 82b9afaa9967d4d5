package lake

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/location"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/store"
)

// renameAttempts bounds the races lost in storing the names.
const renameAttempts = 10

// Declare tells a new lake of the tables that the code writes or places outside it, each with its former names.
func (l *Lake) Declare(formerly map[string][]string) { l.declared = formerly }

// SaveNames stores the declared renames, for other programs and for code that no longer declares them.
func (l *Lake) SaveNames(ctx context.Context) error {
	view, err := l.view(ctx)
	l.naming.Lock()
	defer l.naming.Unlock()
	for attempt := 1; err == nil && !reflect.DeepEqual(view.found.clone(), view.Names); attempt++ {
		if _, err = Save(ctx, l.root(), namesFile, view.Names, view.generation); err == nil {
			_, err = l.readNames(ctx)
			break
		}
		if errors.Is(err, store.ErrPrecondition) && attempt < renameAttempts {
			view, err = l.readNames(ctx)
		}
	}
	return err
}

// applyDeclared changes the view's names to those of the code. It writes nothing.
func (l *Lake) applyDeclared(ctx context.Context, view namesView) error {
	var free, taken []string
	for _, name := range slices.Sorted(maps.Keys(l.declared)) {
		if view.Current(name) == name {
			free = append(free, name)
		} else {
			taken = append(taken, name)
		}
	}
	// Whether a name can be taken over depends on what its table is called after the other renames.
	for _, name := range slices.Concat(free, taken) {
		err := l.applyOne(ctx, view.Names, name)
		if fault.Of(err) == fault.Usage {
			view.problems[name] = err
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (l *Lake) applyOne(ctx context.Context, n Names, name string) error {
	formerly := l.declared[name]
	if holder := n.Current(name); holder != name && !slices.Contains(formerly, holder) {
		if _, ours := l.declared[holder]; !ours {
			return nil
		}
		t := n.Tables[holder]
		t.Formerly, t.Released = without(t.Formerly, name), without(append(slices.Clone(t.Released), name))
		n.Tables[holder] = t
	}
	t, known := n.Tables[name]
	added := without(formerly, slices.Concat(t.Formerly, t.Released)...)
	if len(added) == 0 {
		if stored := n.Stored(name); !known && stored != name {
			n.Tables[name] = naming{Stored: stored}
		}
		return nil
	}
	from, err := l.origin(ctx, n, name, added)
	if err != nil {
		return err
	}
	t = n.Tables[from]
	t.Stored = n.Stored(from)
	if err := l.gatherErasures(ctx, n, name, t.Stored, slices.Concat(added, []string{from, name})); err != nil {
		return err
	}
	// A name that another entry has, without a table, must not come to mean two.
	added = slices.DeleteFunc(added, func(former string) bool {
		_, listed := n.Tables[n.Current(former)]
		return listed && n.Current(former) != from
	})
	t.Formerly = without(slices.Concat(t.Formerly, added, []string{from}), name)
	t.Released = without(t.Released, name)
	delete(n.Tables, from)
	n.Tables[name] = t
	return nil
}

// origin returns the one of a table's names under which the lake has it, or its own if it has it under none.
func (l *Lake) origin(ctx context.Context, n Names, name string, formerly []string) (string, error) {
	var candidates, found []string
	for _, candidate := range append([]string{name}, formerly...) {
		current := n.Current(candidate)
		if _, ours := l.declared[current]; ours && current != name {
			return "", fault.Usage.Errorf("table %s: %s in its Formerly is a former name of %s: take it off the list", name, candidate, current)
		}
		if n.Tables[current].Dropping {
			return "", halfDropped(current)
		}
		if !slices.Contains(candidates, current) {
			candidates = append(candidates, current)
		}
	}
	for _, candidate := range candidates {
		has, err := l.hasTable(ctx, n.Stored(candidate))
		if err != nil {
			return "", err
		}
		if has && candidate != name && !slices.Contains(formerly, candidate) {
			return "", fault.Usage.Errorf("table %s: a name in its Formerly now means %s: list that too if it is the same table, or take the name off", name, candidate)
		}
		if has {
			found = append(found, candidate)
		}
	}
	switch {
	case len(found) > 1:
		return "", fault.Usage.Errorf("table %s: the lake has both %s and %s, and a rename joins no tables: "+
			"call it by the name of the one to keep, without Formerly, remove the other with \"table drop\", and then rename it", name, found[0], found[1])
	case len(found) == 1 && l.external[name] == "":
		return found[0], nil
	case len(found) == 1:
		candidates = found
	}
	return l.outsideOrigin(ctx, n, name, candidates)
}

// hasTable reports whether the lake has a log under a stored name, or inherits one from its base's folders.
func (l *Lake) hasTable(ctx context.Context, stored string) (bool, error) {
	b, err := l.Branch(ctx)
	if err != nil {
		return false, err
	}
	if b != nil {
		l.mutex.Lock()
		pin, pinned := b.Tables[stored]
		written := l.written[stored]
		l.mutex.Unlock()
		if pinned && !written {
			return pin.Declared == "", nil
		}
	}
	log, err := l.Store.List(ctx, store.Range{Prefix: TablePath(stored) + "/" + logDir})
	return len(log) > 0, err
}

// outsideOrigin is origin where a URI is or was declared. Such a table is not found by its name, so what the lake keeps of it tells.
func (l *Lake) outsideOrigin(ctx context.Context, n Names, name string, candidates []string) (string, error) {
	places, err := l.lastPlaces(ctx, n)
	if err != nil {
		return "", err
	}
	for _, candidate := range candidates {
		stored := n.Stored(candidate)
		inLake, err := l.hasTable(ctx, stored)
		if err != nil {
			return "", err
		}
		place := places[stored]
		if inLake && place == "" {
			place = store.URIOf(l.Store, TablePath(stored))
		}
		if place != "" {
			return candidate, l.checkStays(ctx, name, candidate, place)
		}
	}
	for _, candidate := range candidates {
		if _, listed := n.Tables[candidate]; listed {
			return candidate, nil
		}
		folders, err := l.foldersOf(ctx, n.Stored(candidate))
		if err != nil {
			return "", err
		}
		for _, folder := range append(folders, erasuresDir+n.Stored(candidate)) {
			if files, err := l.Store.List(ctx, store.Range{Prefix: folder + "/"}); err != nil || len(files) > 0 && l.external[name] != "" {
				return candidate, err
			}
		}
	}
	return candidates[0], nil
}

// lastPlaces returns, by stored name, the URIs of the tables outside the lake that the last successful runs used, or a branch pins.
func (l *Lake) lastPlaces(ctx context.Context, n Names) (map[string]string, error) {
	places := map[string]string{}
	folders, err := l.Folders(ctx)
	if err != nil {
		return nil, err
	}
	for _, folder := range folders {
		record, err := folder.LastSuccessfulRun(ctx)
		if err != nil {
			return nil, err
		}
		refs := record.Inputs
		for _, block := range record.Blocks {
			refs = append(refs, block.Refs()...)
		}
		for _, ref := range refs {
			if record.Base == "" && !strings.HasPrefix(ref.URI, record.Lake+"/"+tablesDir) {
				places[n.Stored(ref.Name)] = ref.URI
			}
		}
	}
	b, err := l.Branch(ctx)
	if b != nil {
		for stored, pin := range b.Tables {
			if pin.Declared != "" {
				places[stored] = pin.URI
			}
		}
	}
	return places, err
}

// checkStays refuses a rename that would leave the table behind at its old place, and begin another.
func (l *Lake) checkStays(ctx context.Context, name, former, place string) error {
	if former == name {
		return nil
	}
	if uri := l.external[name]; uri != "" {
		s, err := l.open(ctx, uri)
		if err != nil || location.Same(s.URI(), place) {
			return err
		}
		// A table that is there already was moved by hand.
		if _, err := delta.Open(s).Latest(ctx); !errors.Is(err, delta.ErrNoTable) {
			return err
		}
	}
	return fault.Usage.Errorf("table %s: %s lies at %s, and a rename moves no files: keep the URI that it had, or lack of one", name, former, place)
}
