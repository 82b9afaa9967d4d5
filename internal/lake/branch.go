package lake

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/location"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/store"
)

// Branch is what a lake remembers of the lake that it is a branch of.
type Branch struct {
	Format  int       `json:"format"`
	Base    string    `json:"base"`
	Created time.Time `json:"created"`
	// Tables goes by stored names. It is nil until the branch is complete.
	Tables map[string]Pin `json:"tables"`
}

// Pin is a table of the base as the branch found it.
type Pin struct {
	URI     string `json:"uri"`
	ID      string `json:"id"`
	Version int64  `json:"version"`
	// Declared is the URI that the code gave the table, if it gave one.
	Declared string `json:"declared,omitempty"`
	// Unread counts the last versions that some output in the base had yet to read.
	Unread int64 `json:"unread,omitempty"`
	// Problem is all that is known of a table that could not be read.
	Problem string `json:"problem,omitempty"`
}

// branching is a lake's state as a branch. Lake.mutex guards it.
type branching struct {
	known  bool
	branch *Branch
	// written holds the tables that the branch has made its own, and inherited those of the others that are open.
	written   map[string]bool
	inherited map[string]*delta.Table
}

const branchAgain = "branch again, into a new lake"

func (l *Lake) branchFolder() Folder {
	return Folder{Path: branchDir, Store: store.Sub(l.Store, branchDir)}
}

// Branch returns nil unless the lake is a branch.
func (l *Lake) Branch(ctx context.Context) (*Branch, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.known {
		return l.branch, nil
	}
	folder := l.branchFolder()
	b, generation, err := Load[Branch](ctx, folder, branchFile)
	if err != nil || generation == store.Absent {
		l.known = err == nil
		return nil, err
	}
	if b.Tables == nil {
		return nil, fault.Usage.Errorf("the branch %s was not completed: run again with --base %s", l.URI(), b.Base)
	}
	marks, err := folder.Store.List(ctx, store.Range{Prefix: writtenDir})
	if err != nil {
		return nil, err
	}
	l.branching = branching{known: true, branch: &b, written: map[string]bool{}, inherited: map[string]*delta.Table{}}
	for _, mark := range marks {
		l.written[strings.TrimPrefix(mark.Name, writtenDir)] = true
	}
	return &b, nil
}

// CheckApart refuses a place to write that is, or lies in, the lake, one that it is a branch of, or a table declared outside it.
func (l *Lake) CheckApart(ctx context.Context, uri string) error {
	for _, name := range slices.Sorted(maps.Keys(l.external)) {
		if s, err := l.open(ctx, l.external[name]); err == nil && inside(s.URI(), uri) {
			return fault.Usage.Errorf("%s lies in the table %s, which is only read: name a place elsewhere", uri, name)
		}
	}
	for seen := map[string]bool{}; !seen[l.URI()]; {
		if seen[l.URI()] = true; inside(l.URI(), uri) {
			return fault.Usage.Errorf("%s lies in the lake %s, which is only read: name a place elsewhere", uri, l.URI())
		}
		b, err := l.Branch(ctx)
		if b != nil {
			l, err = l.At(ctx, b.Base)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Inherits reports whether the lake is a branch that reads the named table from elsewhere.
func (l *Lake) Inherits(ctx context.Context, name string) (bool, error) {
	b, err := l.Branch(ctx)
	if b == nil {
		return false, err
	}
	if _, err := l.Names(ctx); err != nil {
		return false, err
	}
	_, pinned := l.pin(b, name)
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return !l.written[l.StoredName(name)] && (pinned || l.external[name] != ""), nil
}

// pin reports false for a name that meant no table, or another one, when the branch was made.
func (l *Lake) pin(b *Branch, name string) (Pin, bool) {
	pin, ok := b.Tables[l.StoredName(name)]
	return pin, ok && pin.Declared == l.external[name]
}

// inherit opens a table that the branch has not written: at its pinned version, or if it has none, as it is.
func (l *Lake) inherit(ctx context.Context, b *Branch, name string) (*delta.Table, error) {
	l.mutex.Lock()
	log := l.inherited[name]
	l.mutex.Unlock()
	if log != nil {
		return log, nil
	}
	pin, pinned := l.pin(b, name)
	if pinned && pin.Problem != "" {
		return nil, fmt.Errorf("the base's %s; once that is mended, %s", pin.Problem, branchAgain)
	}
	if !pinned {
		pin.URI = l.external[name]
	}
	s, err := l.open(ctx, pin.URI)
	if err != nil {
		return nil, err
	}
	view := l.readOnly(s)
	if pinned {
		view.Hides = func(name string) bool { return delta.Beyond(name, pin.Version) }
		view.Remedy = fmt.Sprintf("if the base no longer has version %d of %s, %s", pin.Version, name, branchAgain)
	}
	if log = delta.Open(view); pinned {
		snap, err := log.At(ctx, pin.Version)
		if delta.IsGone(err) || err == nil && snap.Metadata.ID != pin.ID {
			return nil, fmt.Errorf("the base %s no longer has version %d of %s, which this branch reads: %s", b.Base, pin.Version, name, branchAgain)
		}
		if err != nil {
			return nil, err
		}
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.inherited[name] == nil {
		l.inherited[name] = log
	}
	return l.inherited[name], nil
}

// readOnly is how a branch sees everything outside itself.
func (l *Lake) readOnly(s store.Store) store.View {
	return store.View{Base: s, Refusal: fault.Usage.Errorf("%s is a branch, and changes nothing in %s", l.URI(), s.URI())}
}

// inside reports whether a URI names a place, or one within it.
func inside(place, uri string) bool {
	return location.Same(place, uri) || strings.HasPrefix(uri, place+"/") || location.Within(place, uri)
}

// Own returns the log to which the named table's changes go. For a table that a branch inherits, it first copies
// the snapshot, which is nil if there is no table yet. scratch is a folder for files on their way.
func (l *Lake) Own(ctx context.Context, name string, snap *delta.Snapshot, scratch string) (*delta.Table, error) {
	log, err := l.Table(ctx, name)
	if err != nil {
		return nil, err
	}
	if inherits, err := l.Inherits(ctx, name); !inherits {
		return log, err
	}
	if _, err = store.Stat(ctx, l.branchFolder().Store, writtenDir+l.StoredName(name)); errors.Is(err, store.ErrNotFound) {
		err = l.copyIn(ctx, name, log, snap, scratch)
	}
	if err != nil {
		return nil, fmt.Errorf("copying %s into the branch: %w", name, err)
	}
	l.mutex.Lock()
	l.written[l.StoredName(name)] = true
	l.mutex.Unlock()
	return l.Table(ctx, name)
}

// copyIn takes along the versions that readers have yet to read, if the base still has them.
func (l *Lake) copyIn(ctx context.Context, name string, log *delta.Table, snap *delta.Snapshot, scratch string) error {
	if snap == nil {
		return l.Adopt(ctx, name, log, -1, -1, scratch)
	}
	pin, _ := l.pin(l.branch, name)
	err := l.Adopt(ctx, name, log, max(snap.Version-pin.Unread, 0), snap.Version, scratch)
	if pin.Unread > 0 && (delta.IsGone(err) || errors.Is(err, store.ErrNotFound)) {
		return l.Adopt(ctx, name, log, snap.Version, snap.Version, scratch)
	}
	return err
}

// Adopt makes some versions of a log the branch's own table of that name. With a last version of -1, it gets none.
func (l *Lake) Adopt(ctx context.Context, name string, from *delta.Table, first, last int64, scratch string) error {
	names, err := l.Names(ctx)
	if err != nil {
		return err
	}
	if name = names.Stored(name); last >= 0 {
		if err := from.Clone(ctx, first, last, store.Sub(l.Store, TablePath(name)), scratch); err != nil {
			return err
		}
	}
	_, err = l.branchFolder().write(ctx, writtenDir+name, nil, store.Absent)
	return err
}
