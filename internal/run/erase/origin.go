package erase

import (
	"context"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/block/erased"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/source"
	"github.com/atlas/atlas/internal/table"
	"github.com/atlas/atlas/pipeline"
)

type opened struct {
	*table.Table
	snap *delta.Snapshot
}

// origin is the erased table.
type origin struct {
	opened
	erased.Finder
	key schema.Schema
}

func (e *erasure) origin(ctx context.Context, ws *table.Workspace) (o origin, err error) {
	if o.opened, err = e.open(ctx, ws, e.Table); err != nil {
		return o, err
	}
	writers := e.writers(e.Table)
	o.Finder = erased.Finder{Workspace: ws, Lists: e.register.Lists, Table: e.Table, Columns: o.snap.Schema.Bare()}
	for _, b := range writers {
		o.Declared = append(o.Declared, b.Erasure.Declared...)
	}
	if o.key, err = o.Columns.Select(writers[0].Writes[0].Key); err != nil {
		return o, fault.Usage.Errorf("table %s: its Key: %w; run its pipeline first", e.Table, err)
	}
	return o, nil
}

// past selects the rows in those of the erased table's files, old or not, that have the key and the needed columns.
func (o origin) past(ctx context.Context, needed []string) (string, error) {
	rows, err := o.Past(ctx, o.Columns, slices.Concat(o.key.Names(), needed))
	// A key that its type no longer holds reads as NULL.
	return sqltext.Where(rows, "NOT ("+allNull(o.key.Names())+")"), err
}

func allNull(columns []string) string {
	return strings.Join(append(sqltext.Map(columns, func(name string) string { return sqltext.Name(name) + " IS NULL" }), "TRUE"), " AND ")
}

// owned selects the rows of a block's slice.
func owned(rows string, decl pipeline.Table) string {
	if decl.Slice.Column == "" {
		return rows
	}
	return sqltext.Where(rows, "CAST("+sqltext.Name(decl.Slice.Column)+" AS VARCHAR) IN ("+sqltext.List(sqltext.Map(decl.Slice.Values, sqltext.Text))+")")
}

// past selects the present and past rows of the erased table, as far as the key and the needed columns go:
// those in its own files, and the copies that other tables remember.
func (e *erasure) past(ctx context.Context, o origin, needed []string) (string, error) {
	rows, err := o.past(ctx, nil)
	parts := []string{rows}
	for _, b := range e.blocks {
		for _, l := range b.lineages {
			if required, ok := l.CopiesOf(slices.Concat(o.key.Names(), needed)); ok && err == nil {
				rows, err = e.copies(ctx, o, b, required, slices.Concat(o.key.Names(), needed))
				parts = append(parts, sqltext.Where(rows, erased.Complete(o.key)))
			}
		}
	}
	return sqltext.UnionAll(parts...), err
}

// copies reads some columns of a block's output as the erased table's originals. Its other columns are NULL.
func (e *erasure) copies(ctx context.Context, o origin, b *block, columns, originals []string) (string, error) {
	t, err := e.open(ctx, o.Workspace, b.ID)
	if err != nil {
		return "", err
	}
	rows, err := t.Past(ctx, t.snap.Schema.Bare(), columns)
	items := sqltext.Map(o.Columns, func(f schema.Field) string {
		if at := slices.Index(originals, f.Name); at >= 0 {
			return "TRY_CAST(" + sqltext.Name(columns[at]) + " AS " + o.Session.TypeName(f.Type) + ") AS " + sqltext.Name(f.Name)
		}
		return engine.Null(o.Session, f)
	})
	return "SELECT " + sqltext.List(items) + " FROM (" + owned(rows, b.Writes[0]) + ") AS t", err
}

// unfit selects what can be read of the present and past rows of the erased table's quarantine, as Finder.Salvage does.
func (e *erasure) unfit(ctx context.Context, o origin) (string, error) {
	rows := engine.Empty(o.Session, source.UnfitSchema)
	if writes := e.writers(e.Table)[0].Writes; len(writes) > 1 {
		t, err := e.open(ctx, o.Workspace, writes[1].Name)
		if t.snap != nil {
			rows, err = t.Past(ctx, source.UnfitSchema, source.UnfitSchema.Names())
		}
		if err != nil {
			return "", err
		}
	}
	return o.Salvage(ctx, rows)
}
