package delta

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/atlas/atlas/internal/store"
)

// Remains returns the data and change files of all versions, as far as the log names them and the store has them.
// Those of one definition of the table come as one snapshot, without deletion vectors, which serves only to read them.
func (t *Table) Remains(ctx context.Context) ([]*Snapshot, error) {
	objects, err := t.store.List(ctx, store.Range{})
	if err != nil {
		return nil, t.named(err)
	}
	remains, err := t.remains(ctx, objects)
	return remains, t.named(err)
}

func (t *Table) remains(ctx context.Context, objects []store.Info) ([]*Snapshot, error) {
	l, err := t.list(ctx, 0)
	if err != nil {
		return nil, err
	}
	first := l.oldestUnbroken()
	if first > 0 {
		usable := slices.DeleteFunc(slices.Clone(l.checkpoints), func(cp checkpoint) bool { return cp.version < first-1 })
		if len(usable) == 0 {
			return nil, ErrVersionGone
		}
		first = usable[len(usable)-1].version
	}
	s, err := t.at(ctx, first)
	if err != nil {
		return nil, err
	}
	unclaimed := map[string]bool{}
	for _, o := range objects {
		unclaimed[o.Name] = true
	}
	current := &Snapshot{Protocol: s.Protocol, Metadata: s.Metadata}
	remains := []*Snapshot{current}
	claim := func(files []File) {
		for _, f := range files {
			if f.DeletionVector = nil; unclaimed[f.Path] {
				current.Files, unclaimed[f.Path] = append(current.Files, f), false
			}
		}
	}
	claim(s.Files)
	err = t.eachCommit(ctx, max(first, l.oldestUnbroken()), l.latest, func(c *Commit) {
		if c.redefines() {
			current = &Snapshot{Protocol: *cmp.Or(c.Protocol, &current.Protocol), Metadata: *cmp.Or(c.Metadata, &current.Metadata)}
			remains = append(remains, current)
		}
		for _, a := range c.Adds {
			claim([]File{a.File})
		}
		claim(c.CDC)
	})
	remains = slices.DeleteFunc(remains, func(s *Snapshot) bool { return len(s.Files) == 0 })
	for _, s := range remains {
		err = cmp.Or(err, s.interpret())
	}
	return remains, err
}

// Purged is the outcome of Purge.
type Purged struct {
	// Deleted counts the files, those of the log too.
	Deleted int
	// Foreign names the files in the table's folder that are not the table's, and so stayed.
	Foreign []string
}

// Purge makes a version, which must be the latest, the table's only one. What stays is its files, its commit and a checkpoint
// that names no other. Nobody else may be writing the table, whose uncommitted files go too. The call can be repeated.
func (t *Table) Purge(ctx context.Context, version int64) (Purged, error) {
	purged, err := t.purge(ctx, version)
	if t.forget(); err != nil {
		return Purged{}, t.named(fmt.Errorf("cannot delete the earlier versions: %w", err))
	}
	return purged, nil
}

func (t *Table) purge(ctx context.Context, version int64) (purged Purged, err error) {
	began := time.Now()
	objects, err := t.store.List(ctx, store.Range{})
	if err != nil {
		return purged, err
	}
	s, err := t.latest(ctx)
	if err != nil {
		return purged, err
	}
	if s.Version != version {
		return purged, &ConflictError{Version: s.Version, Reason: "it came after the version that was to stay"}
	}
	remains, err := t.remains(ctx, objects)
	if err != nil {
		return purged, err
	}
	checkpoint := versionPrefix(version) + ".checkpoint.parquet"
	named, kept := map[string]bool{}, map[string]bool{commitName(version): true, checkpoint: true, hintName: true}
	for _, earlier := range remains {
		for _, f := range earlier.Files {
			named[f.Path] = true
		}
	}
	for _, f := range s.Files {
		vector, _ := f.DeletionVector.object(t.store.URI()) // checked when the log was read
		kept[f.Path], kept[vector] = true, true
	}
	var files, log []store.Info
	nested := nestedTables(objects)
	for _, o := range objects {
		switch {
		case kept[o.Name]:
		case strings.HasPrefix(o.Name, logFolder):
			log = append(log, o)
		case vacuumable(o.Name, named[o.Name], s, nested):
			files = append(files, o)
		case !strings.HasSuffix(o.Name, ".crc"):
			purged.Foreign = append(purged.Foreign, o.Name)
		}
	}
	// The log goes last, since it tells a repeated call which files are the table's.
	if err := t.replaceCheckpoint(ctx, s, checkpoint, objects); err != nil {
		return purged, err
	}
	if err := t.deleteAll(ctx, files); err != nil {
		return purged, err
	}
	if err := t.deleteLog(ctx, log); err != nil {
		return purged, err
	}
	purged.Deleted = len(files) + len(log)
	return purged, cmp.Or(store.RemoveStaged(t.store, began), store.RemoveEmptyFolders(t.store))
}

// replaceCheckpoint writes one without tombstones, whose paths hold partition values, and points _last_checkpoint at it.
func (t *Table) replaceCheckpoint(ctx context.Context, s *Snapshot, name string, objects []store.Info) error {
	bare := *s
	bare.tombstones = nil
	data, rows, err := encodeCheckpoint(t.store.URI(), &bare, time.Now())
	if err != nil {
		return err
	}
	pointer, err := json.Marshal(hint{Version: s.Version, Size: rows, SizeInBytes: int64(len(data)), NumOfAddFiles: int64(len(s.Files))})
	if err != nil {
		return err
	}
	replace := func(name string, data []byte) error {
		found := store.Absent
		if i := slices.IndexFunc(objects, func(o store.Info) bool { return o.Name == name }); i >= 0 {
			found = objects[i].Generation
		}
		_, err := store.Write(ctx, t.store, name, data, found)
		return err
	}
	if err := replace(name, data); err != nil {
		return err
	}
	return replace(hintName, pointer)
}

// PurgeUncreated deletes the data files of a table that has no commit.
func (t *Table) PurgeUncreated(ctx context.Context) error {
	objects, err := t.store.List(ctx, store.Range{})
	if err != nil || len(objects) == 0 {
		return t.named(err)
	}
	if _, err := t.latest(ctx); !errors.Is(err, ErrNoTable) {
		return t.named(cmp.Or[error](err, &ConflictError{Reason: "the table has just been created"}))
	}
	nested := nestedTables(objects)
	own := slices.DeleteFunc(objects, func(o store.Info) bool { return !vacuumable(o.Name, false, &Snapshot{}, nested) })
	return t.named(cmp.Or(t.deleteAll(ctx, own), store.RemoveEmptyFolders(t.store)))
}
