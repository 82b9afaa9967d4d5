package lake

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"sync"
	"time"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/parallel"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/store"
)

// pinAttempts is how often a base is read while its runs keep changing it.
const pinAttempts = 10

// VersionsRead yields, from a table's transactions, the version of each input that its positions name.
type VersionsRead func(txns map[string]int64) iter.Seq2[string, int64]

// BranchFrom makes an empty lake a branch of the lake at a URI, which it only reads. It leaves one that is already as it is.
func (l *Lake) BranchFrom(ctx context.Context, uri string, versionsRead VersionsRead) error {
	base, err := l.At(ctx, uri)
	if err != nil {
		return fmt.Errorf("--base: %w", errors.Unwrap(err))
	}
	folder := l.branchFolder()
	b, generation, err := Load[Branch](ctx, folder, branchFile)
	switch {
	case err != nil:
		return err
	case generation != store.Absent && !base.Is(b.Base):
		return fault.Usage.Errorf("%s is a branch of %s, not of %s: give --lake a new place", l.URI(), b.Base, base.URI())
	case b.Tables != nil:
		return nil
	case generation == store.Absent:
		if err := l.checkBranchable(ctx, base); err != nil {
			return err
		}
	}
	tables, err := base.pins(ctx, versionsRead)
	if err != nil {
		return fmt.Errorf("--base: %w", err)
	}
	if generation == store.Absent {
		// From here on the lake is not empty, and must show what it was to be.
		if generation, err = Save(ctx, folder, branchFile, Branch{Format: Format, Base: base.URI()}, generation); err != nil {
			return err
		}
	}
	if tables, err = l.settle(ctx, base, tables, versionsRead); err != nil {
		return err
	}
	if err := l.CopyNames(ctx, base); err != nil {
		return err
	}
	_, err = Save(ctx, folder, branchFile, Branch{Format: Format, Base: base.URI(), Created: time.Now().UTC(), Tables: tables}, generation)
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.branching = branching{}
	l.names.Store(nil)
	return err
}

func (l *Lake) checkBranchable(ctx context.Context, base *Lake) error {
	if err := base.CheckApart(ctx, l.URI()); err != nil {
		return fmt.Errorf("a branch must lie apart from its base: %w", err)
	}
	empty, err := l.Empty(ctx)
	if err != nil {
		return err
	}
	if !empty {
		return fault.Usage.Errorf("%s is neither empty nor a branch of %s: give --lake a new place", l.URI(), base.URI())
	}
	if empty, err = base.Empty(ctx); empty {
		return fault.Usage.Errorf("--base: there is no lake at %s", base.URI())
	}
	return err
}

// Empty reports whether there is nothing at the lake's place.
func (l *Lake) Empty(ctx context.Context) (bool, error) {
	for _, folders := range []bool{true, false} {
		if found, err := l.Store.List(ctx, store.Range{Shallow: true, Folders: folders}); err != nil || len(found) > 0 {
			return false, err
		}
	}
	return true, nil
}

// settle copies the base's manifests, and returns versions that all its tables had at one moment. Otherwise
// a run in progress could leave an output ahead of its input.
func (l *Lake) settle(ctx context.Context, base *Lake, tables map[string]Pin, versionsRead VersionsRead) (map[string]Pin, error) {
	for range pinAttempts {
		if err := l.CopyManifests(ctx, base); err != nil {
			return nil, err
		}
		again, err := base.pins(ctx, versionsRead)
		if err != nil || maps.Equal(again, tables) {
			return again, err
		}
		tables = again
	}
	return nil, fault.Busy.Errorf("the tables of %s keep changing: branch once its runs have ended", base.URI())
}

// CopyNames gives a new lake the names of the one whose tables it pins or copies.
func (l *Lake) CopyNames(ctx context.Context, from *Lake) error {
	names, err := from.Names(ctx)
	if err != nil || len(names.Tables)+len(names.Inherited) == 0 {
		return err
	}
	return Overwrite(ctx, l.root(), namesFile, names)
}

func (l *Lake) pins(ctx context.Context, versionsRead VersionsRead) (map[string]Pin, error) {
	names, err := l.TableNames(ctx)
	if err != nil {
		return nil, err
	}
	var mutex sync.Mutex
	pins, read := map[string]Pin{}, map[string]int64{}
	err = parallel.Each(ctx, parallel.Requests, names, func(ctx context.Context, name string) error {
		log, snap, err := l.Latest(ctx, name)
		mutex.Lock()
		defer mutex.Unlock()
		if errors.Is(err, delta.ErrUnsupported) || errors.Is(err, delta.ErrCorrupt) {
			pins[l.StoredName(name)] = Pin{Declared: l.external[name], Problem: err.Error()}
			return nil
		}
		if snap == nil {
			return err
		}
		pins[l.StoredName(name)] = Pin{URI: log.Store().URI(), ID: snap.Metadata.ID, Version: snap.Version, Declared: l.external[name]}
		for input, version := range versionsRead(snap.Txns) {
			input = l.StoredName(input)
			if lowest, ok := read[input]; !ok || version < lowest {
				read[input] = version
			}
		}
		return nil
	})
	for name, version := range read {
		if pin, ok := pins[name]; ok {
			pin.Unread = max(pin.Version-version, 0)
			pins[name] = pin
		}
	}
	return pins, err
}

// CopyManifests copies another lake's lists of the files that its tables hold.
func (l *Lake) CopyManifests(ctx context.Context, from *Lake) error {
	folders, err := from.Folders(ctx)
	if err != nil {
		return err
	}
	for _, folder := range folders {
		files, err := folder.Store.List(ctx, store.Range{Prefix: deliveriesDir})
		if err != nil {
			return err
		}
		if err := parallel.Each(ctx, parallel.Requests, files, func(ctx context.Context, file store.Info) error {
			data, _, err := store.Read(ctx, folder.Store, file.Name)
			if err == nil {
				_, err = store.Write(ctx, l.Folder(folder.Pipeline).Store, file.Name, data, store.Absent)
			}
			if errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrPrecondition) {
				return nil
			}
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}
