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
	"github.com/atlas/atlas/internal/sql/incremental"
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

// mirrors reports whether a block's rows are those of the erased table, under the same names.
func (e *erasure) mirrors(b *block) bool {
	writers := e.writers(b.Erasure.Mirrors)
	return b.Erasure.Mirrors == e.Table || len(writers) == 1 && e.mirrors(writers[0])
}

// owned selects the rows of a block's slice.
func owned(rows string, decl pipeline.Table) string {
	if decl.Slice.Column == "" {
		return rows
	}
	return sqltext.Where(rows, "CAST("+sqltext.Name(decl.Slice.Column)+" AS VARCHAR) IN ("+sqltext.List(sqltext.Map(decl.Slice.Values, sqltext.Text))+")")
}

// past selects the present and past rows of the erased table: those in its own files, and those that
// other tables remember with the key and the needed columns.
func (e *erasure) past(ctx context.Context, o origin, needed []string) (string, error) {
	rows, err := o.Past(ctx, o.Columns, o.key.Names())
	parts := []string{rows}
	for _, b := range e.blocks {
		if b.Erasure.Remembered == nil || !e.mirrors(b) || err != nil {
			continue
		}
		var t opened
		if t, err = e.open(ctx, o.Workspace, b.ID); t.snap != nil {
			rows, err = t.Past(ctx, o.Columns, slices.Concat(o.key.Names(), needed))
			parts = append(parts, owned(rows, b.Writes[0]))
		}
	}
	return sqltext.UnionAll(parts...), err
}

// choose adds to the register the keys that the predicate selects, and the unfit rows that it selects and that have none.
func (e *erasure) choose(ctx context.Context) error {
	// A comment at its end must not take what follows.
	predicate := "(\n" + e.Where + "\n)"
	paths, err := incremental.PredicateColumns(ctx, e.runner.Parser(), e.Where)
	if err != nil {
		return fault.Usage.Errorf("--where: %w", err)
	}
	return e.runner.InWorkspace(ctx, func(ws *table.Workspace) error {
		o, err := e.origin(ctx, ws)
		if err != nil {
			return err
		}
		selected := func(rows string, keep ...string) string {
			return sqltext.Where(engine.Exposed(ws.Session, o.Columns, rows, keep...), predicate)
		}
		columns, err := ws.Session.Describe(ctx, "SELECT "+predicate+" FROM ("+engine.Exposed(ws.Session, o.Columns, engine.Empty(ws.Session, o.Columns))+") AS t")
		if err != nil {
			return fault.Usage.Errorf("--where does not fit %s: %w", e.Table, err)
		} else if columns[0].Type != "BOOLEAN" {
			return fault.Usage.Errorf("--where must be a condition, such as id = 7, and gives a %s", columns[0].Type)
		}
		rows, err := e.past(ctx, o, o.Columns.Only(strings.Split(strings.Join(paths, "."), ".")...).Names())
		if err != nil {
			return err
		}
		unfit, err := e.unfit(ctx, o)
		if err != nil {
			return err
		}
		keyed := strings.Join(sqltext.Map(o.key, func(f schema.Field) string { return sqltext.Name(f.Name) + " IS NOT NULL" }), " AND ")
		keys := sqltext.UnionAll(sqltext.Project(selected(rows), o.key.Names()), sqltext.Project(selected(sqltext.Where(unfit, keyed)), o.key.Names()))
		if e.receipt.Keys, err = e.register.Add(ctx, ws.Session, keys, o.key, false); err != nil {
			return err
		}
		keyless := sqltext.Where(unfit, "NOT ("+keyed+")")
		if e.receipt.Records, err = e.register.Add(ctx, ws.Session, selected(keyless, erased.RecordColumn), erased.Record, true); err != nil {
			return err
		}
		all, err := engine.Distinct(ctx, ws.Session, keyless, erased.Record.Names())
		e.receipt.keyless = all.Rows - e.receipt.Records
		return err
	})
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
