package state

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/block/position"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/sql/incremental"
	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/internal/table"
	"github.com/atlas/atlas/pipeline"
)

// Store is the state of one output's query. It implements incremental.Store.
type Store struct {
	ws     *table.Workspace
	folder lake.Folder
	output string

	found      manifest
	generation store.Generation
	// valid holds the states that belong to the output's position, and opened those that were read.
	valid  map[string]entry
	opened map[string]opened
}

type opened struct {
	*table.Table
	snap *delta.Snapshot
}

// Find returns the state of an output with that id and position. It is empty if the position is nil, or has none.
func Find(ctx context.Context, ws *table.Workspace, folder lake.Folder, output string, at *position.Position) *Store {
	s := &Store{ws: ws, folder: folder, output: output, valid: map[string]entry{}, opened: map[string]opened{}}
	if s.found, s.generation = load(ctx, folder); at != nil && s.found.Position == tie(output, *at) {
		maps.Copy(s.valid, s.found.States)
	}
	return s
}

// Discard gives up the stored state, and reports whether there was any.
func (s *Store) Discard() bool {
	had := len(s.valid) > 0
	s.valid, s.opened = map[string]entry{}, map[string]opened{}
	return had
}

// Only gives up the states that have other names, since those miss this change.
func (s *Store) Only(names []string) {
	maps.DeleteFunc(s.valid, func(name string, _ entry) bool { return !slices.Contains(names, name) })
}

// Open implements incremental.Store.
func (s *Store) Open(ctx context.Context, name string) (*incremental.Stored, error) {
	e, ok := s.valid[name]
	if !ok {
		return nil, nil
	}
	t := s.table(e.Folder)
	snap, err := t.Log.Latest(ctx)
	if err != nil {
		return nil, err
	}
	if snap.Version != e.Version || logHash(snap) != e.Log {
		return nil, fmt.Errorf("%s is not as it was written", t.Name)
	}
	t.Expect(e.Files)
	s.opened[name] = opened{t, snap}
	return &incremental.Stored{Netted: e.Appended == 0, Rows: func(ctx context.Context, restrictions []table.Restriction) (string, error) {
		return t.Rows(ctx, snap, restrictions...)
	}}, nil
}

func (s *Store) table(folder string) *table.Table {
	return s.ws.Open(s.folder.Path+"/"+folder, logOf(s.folder, folder))
}

// Save applies the updates, and ties all the states to the position that the output now has.
func (s *Store) Save(ctx context.Context, updates []incremental.Update, at position.Position) error {
	m := manifest{Format: lake.Format, Position: tie(s.output, at), States: maps.Clone(s.valid)}
	for _, u := range updates {
		var err error
		if m.States[u.Name], err = s.write(ctx, u); err != nil {
			return err
		}
	}
	if m.Sum = m.sum(); len(m.States) == 0 || m.Sum == s.found.Sum {
		return nil
	}
	var err error
	if s.generation == "" {
		err = lake.Overwrite(ctx, s.folder, manifestName, m)
	} else {
		_, err = lake.Save(ctx, s.folder, manifestName, m, s.generation)
	}
	for name, was := range s.found.States {
		if err == nil && was.Folder != m.States[name].Folder {
			_ = store.RemoveFolder(ctx, s.folder.Store, was.Folder) // Vacuum removes what stays.
		}
	}
	return err
}

// write appends to a state. Once that would double it, it writes the state whole, so that the cost stays in proportion to the changes.
func (s *Store) write(ctx context.Context, u incremental.Update) (entry, error) {
	e, t := s.valid[u.Name], s.opened[u.Name]
	if t.Table == nil {
		e = entry{Folder: u.Name + "-" + strings.ToLower(rand.Text()[:8])}
		t.Table = s.table(e.Folder)
	}
	w, err := t.Writer(pipeline.Table{Name: t.Name, ClusterBy: u.ClusterBy}, t.snap, u.Columns)
	if err != nil {
		return e, err
	}
	pending, err := prepare(ctx, w, u, &e)
	if err != nil {
		return e, err
	}
	snap, err := pending.Commit(ctx, nil, "")
	if err == nil && e.Appended > 0 {
		var compacted table.Compaction
		compacted, err = t.Compact(ctx, snap, table.Routine, func(delta.File) bool { return true })
		snap = compacted.Snapshot
	}
	if err != nil {
		return e, err
	}
	paths := sqltext.Map(snap.Files, func(f delta.File) string { return f.Path })
	sums, err := t.Checksums(ctx, slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		return t.snap != nil && slices.ContainsFunc(t.snap.Files, func(f delta.File) bool { return f.Path == path })
	}))
	for _, path := range paths {
		if sum, ok := e.Files[path]; ok {
			sums[path] = sum
		}
	}
	e.Version, e.Log, e.Files = snap.Version, logHash(snap), sums
	return e, err
}

func prepare(ctx context.Context, w *table.Writer, u incremental.Update, e *entry) (*table.Pending, error) {
	if u.Added != "" && e.Appended+u.Count < e.Written {
		pending, err := w.Append(ctx, u.Added)
		if err == nil {
			e.Appended += pending.Inserted
		}
		return pending, err
	}
	rows, err := u.All()
	if err != nil {
		return nil, err
	}
	pending, err := w.Overwrite(ctx, rows)
	if err == nil {
		e.Written, e.Appended = pending.Inserted, 0
	}
	return pending, err
}
