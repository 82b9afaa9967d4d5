package table

import (
	"context"

	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/pipeline"
)

// Put makes a table equal to a query in one commit, as another tool would: it stores no position.
// With overwrite, it replaces every row instead of those that differ.
func (t *Table) Put(ctx context.Context, decl pipeline.Table, base *delta.Snapshot, query string, overwrite bool) error {
	columns, err := t.ws.Session.Describe(ctx, query)
	if err != nil {
		return err
	}
	s, err := engine.SchemaOf(columns)
	if err != nil {
		return err
	}
	w, err := t.Writer(decl, base, s)
	if err != nil {
		return err
	}
	var pending *Pending
	if query = w.Conform(query, columns); overwrite {
		pending, err = w.Overwrite(ctx, query)
	} else {
		pending, err = w.Reconcile(ctx, query, false)
	}
	if err == nil {
		_, err = pending.Commit(ctx, nil, "")
	}
	return err
}
