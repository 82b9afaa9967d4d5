package state

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/block/position"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/store"
)

const manifestName = "manifest.json"

type manifest struct {
	Format int `json:"format"`
	// Position is a hash of the output's id and position.
	Position int64            `json:"position,string"`
	States   map[string]entry `json:"states"`
	// Sum is a hash of the rest.
	Sum int64 `json:"sum,string"`
}

// entry is one state at the manifest's position.
type entry struct {
	Folder  string `json:"folder"`
	Version int64  `json:"version"`
	// Log is a hash of what the table's log says at that version, and Files has the checksums of the data files.
	Log   int64             `json:"log,string"`
	Files map[string]uint32 `json:"files"`
	// Written counts the rows as the state was last written whole, and Appended those added since.
	Written  int64 `json:"written"`
	Appended int64 `json:"appended"`
}

func (m manifest) sum() int64 {
	m.Sum = 0
	text, _ := json.Marshal(m) // It has no value that JSON lacks.
	return position.Hash(string(text))
}

// tie is the hash of an output at a position. It holds no path, so it stays true in a lake that is copied or moved.
func tie(output string, p position.Position) int64 {
	return position.Hash(output, fmt.Sprint(p.Commit, p.Definition, p.Inputs, p.Clock, p.Slice))
}

func logHash(snap *delta.Snapshot) int64 {
	files := sqltext.Map(snap.Files, func(f delta.File) string { return fmt.Sprint(f.Path, f.Size, f.Stats, f.DeletionVector != nil) })
	slices.Sort(files)
	columns := sqltext.Map(snap.Schema.Names(), func(name string) string {
		f, _ := snap.Schema.Find(name)
		return name + " " + f.TypeName()
	})
	return position.Hash(slices.Concat(files, columns, []string{snap.Metadata.ID})...)
}

// load returns a folder's manifest, which is empty if it does not check out. The generation is "" if it could not be read.
func load(ctx context.Context, folder lake.Folder) (manifest, store.Generation) {
	m, generation, err := lake.Load[manifest](ctx, folder, manifestName)
	if err != nil || m.Sum != m.sum() {
		return manifest{}, generation
	}
	return m, generation
}

func logOf(folder lake.Folder, name string) *delta.Table {
	return delta.Open(store.Sub(folder.Store, name))
}
