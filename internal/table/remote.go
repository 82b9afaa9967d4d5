package table

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/parquet"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/store"
	"github.com/atlas/atlas/internal/store/local"
)

// A remote engine reads and writes a table's files where they are. This process sees only their footers.

// draft is a folder of a table that a remote engine was told to write.
type draft struct {
	table  store.Store
	folder string
}

// address returns the URIs of files, which must exist: a caller may have a way to do without them.
func (t *Table) address(ctx context.Context, names []string) ([]string, error) {
	s := t.Log.Store()
	unseen := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return t.present[name] })
	if err := store.Exist(ctx, s, unseen); err != nil {
		return nil, fmt.Errorf("table %s: %w", t.Name, err)
	}
	for _, name := range unseen {
		t.present[name] = true
	}
	return sqltext.Map(names, func(name string) string { return store.URIOf(s, name) }), nil
}

// newDraft returns the URI of an unused folder for files with the columns.
// Closing the workspace removes it, unless a commit may name a file in it.
func (t *Table) newDraft(columns schema.Schema) string {
	d := draft{t.Log.Store(), delta.NewDataFolder()}
	if columns.Index(ChangeType) >= 0 {
		d.folder = delta.NewChangeFolder()
	}
	t.ws.drafts = append(t.ws.drafts, d)
	return d.uri()
}

func (d draft) uri() string { return store.URIOf(d.table, d.folder) }

// keepDrafts hands the files' folders over to the table.
func (w *Workspace) keepDrafts(files []engine.File) {
	w.drafts = slices.DeleteFunc(w.drafts, func(d draft) bool {
		prefix := d.uri() + "/"
		return slices.ContainsFunc(files, func(f engine.File) bool { return strings.HasPrefix(f.Path, prefix) })
	})
}

// adopt describes a file that is in the table's folder already.
func (t *Table) adopt(ctx context.Context, f engine.File, columns schema.Schema) (delta.File, error) {
	s := t.Log.Store()
	name, err := nameIn(s, f.Path)
	if err != nil {
		return delta.File{}, err
	}
	ending, err := store.OpenEnding(ctx, s, name)
	if err != nil {
		return delta.File{}, err
	}
	footer, err := parquet.ReadFooter(ending, ending.Size)
	if err != nil {
		return delta.File{}, fmt.Errorf("%s: %w", f.Path, err)
	}
	return delta.File{Path: name, PartitionValues: f.Partition, Size: ending.Size, Stats: delta.Describe(footer, columns)}, local.Settle(s, name)
}

func nameIn(s store.Store, uri string) (string, error) {
	name, ok := strings.CutPrefix(uri, store.URIOf(s, ""))
	if !ok {
		return "", fmt.Errorf("the engine wrote %s, which is not in %s", uri, s.URI())
	}
	return name, nil
}
