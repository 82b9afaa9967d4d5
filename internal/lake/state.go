package lake

import (
	"cmp"
	"context"
	"path"
	"slices"

	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/store"
)

// State returns the folder of what a pipeline's query remembers in order to keep a table up to date.
func (l *Lake) State(pipeline, table string) Folder {
	name := stateDir + pipeline + "/" + l.StoredName(table)
	return Folder{Pipeline: pipeline, Path: name, Store: store.Sub(l.Store, name)}
}

// StateTables lists the tables for which a pipeline has a folder of state.
func (l *Lake) StateTables(ctx context.Context, pipeline string) ([]string, error) {
	return l.tablesIn(ctx, stateDir+pipeline+"/")
}

// Indexes returns the folder of the indexes of a table's files. It belongs to no pipeline.
func (l *Lake) Indexes(table string) Folder {
	name := indexesDir + l.StoredName(table)
	return Folder{Path: name, Store: store.Sub(l.Store, name)}
}

// IndexedTables lists the tables that have a folder of indexes.
func (l *Lake) IndexedTables(ctx context.Context) ([]string, error) {
	return l.tablesIn(ctx, indexesDir)
}

// tablesIn lists, by their present names, the tables that have a folder under a prefix.
func (l *Lake) tablesIn(ctx context.Context, prefix string) ([]string, error) {
	names, err := l.Names(ctx)
	if err != nil {
		return nil, err
	}
	stored, err := l.foldersIn(ctx, prefix)
	// A folder of a name that now means another table's files would stand for those.
	stored = slices.DeleteFunc(stored, func(name string) bool { return names.Stored(names.At(name)) != name })
	return sqltext.Map(stored, names.At), err
}

func (l *Lake) foldersIn(ctx context.Context, prefix string) ([]string, error) {
	found, err := l.Store.List(ctx, store.Range{Prefix: prefix, Shallow: true, Folders: true})
	return sqltext.Map(found, func(f store.Info) string { return path.Base(f.Name) }), err
}

// RemoveStateOf deletes what any pipeline's query remembers for a table.
func (l *Lake) RemoveStateOf(ctx context.Context, table string) error {
	pipelines, err := l.foldersIn(ctx, stateDir)
	for _, pipeline := range pipelines {
		err = cmp.Or(err, store.RemoveFolder(ctx, l.Store, l.State(pipeline, table).Path))
	}
	return err
}
