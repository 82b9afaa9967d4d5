package lake

import (
	"context"
	"path"

	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/store"
)

// State returns the folder of what a pipeline's query remembers in order to keep a table up to date.
func (l *Lake) State(pipeline, table string) Folder {
	name := stateDir + pipeline + "/" + table
	return Folder{Pipeline: pipeline, Path: name, Store: store.Sub(l.Store, name)}
}

// StateTables lists the tables for which a pipeline has a folder of state.
func (l *Lake) StateTables(ctx context.Context, pipeline string) ([]string, error) {
	found, err := l.Store.List(ctx, store.Range{Prefix: stateDir + pipeline + "/", Shallow: true, Folders: true})
	return sqltext.Map(found, func(f store.Info) string { return path.Base(f.Name) }), err
}
