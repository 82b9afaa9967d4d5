package lake

import (
	"context"
	"errors"
	"fmt"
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
	// Tables is nil until the branch is complete.
	Tables map[string]Pin `json:"tables"`
}

// Pin is a table of the base as the branch found it.
type Pin struct {
	URI     string `json:"uri"`
	ID      string `json:"id"`
	Version int64  `json:"version"`
	// Declared is the URI that the code gave the table, if it gave one.
	Declared string `json:"declared,omitempty"`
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

// Base opens the lake that this one is a branch of, or returns nil.
func (l *Lake) Base(ctx context.Context) (*Lake, error) {
	b, err := l.Branch(ctx)
	if b == nil {
		return nil, err
	}
	return l.At(ctx, b.Base)
}

// Inherits reports whether the lake is a branch that reads the named table from elsewhere.
func (l *Lake) Inherits(ctx context.Context, name string) (bool, error) {
	b, err := l.Branch(ctx)
	if b == nil {
		return false, err
	}
	_, pinned := l.pin(b, name)
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return !l.written[name] && (pinned || l.external[name] != ""), nil
}

// pin reports false for a name that meant no table, or another one, when the branch was made.
func (l *Lake) pin(b *Branch, name string) (Pin, bool) {
	pin, ok := b.Tables[name]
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

// Holds reports whether the URI of a store or an object names a place inside the lake.
func (l *Lake) Holds(uri string) bool {
	return strings.HasPrefix(uri, l.URI()+"/") || location.Within(l.URI(), uri)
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
	if _, err = store.Stat(ctx, l.branchFolder().Store, writtenDir+name); errors.Is(err, store.ErrNotFound) {
		version := int64(-1)
		if snap != nil {
			version = snap.Version
		}
		err = l.Adopt(ctx, name, log, version, version, scratch)
	}
	if err != nil {
		return nil, fmt.Errorf("copying %s into the branch: %w", name, err)
	}
	l.mutex.Lock()
	l.written[name] = true
	l.mutex.Unlock()
	return l.Table(ctx, name)
}

// Adopt makes some versions of a log the branch's own table of that name. With a last version of -1, it gets none.
func (l *Lake) Adopt(ctx context.Context, name string, from *delta.Table, first, last int64, scratch string) error {
	if last >= 0 {
		if err := from.Clone(ctx, first, last, store.Sub(l.Store, TablePath(name)), scratch); err != nil {
			return err
		}
	}
	_, err := l.branchFolder().write(ctx, writtenDir+name, nil, store.Absent)
	return err
}
