package table

import (
	"context"
	"fmt"

	"github.com/atlas/atlas/internal/engine"
)

// Overwrite replaces the owned rows. It uses one evaluation of the query.
func (w *Writer) Overwrite(ctx context.Context, rows string) (*Pending, error) {
	p, err := w.pending(ctx)
	if err != nil {
		return nil, err
	}
	replaced := w.owned
	if w.slice.where != "" {
		rows = fmt.Sprintf("SELECT * FROM (%s) AS t WHERE %s", rows, w.slice.where)
		if replaced, err = w.matchingFiles(ctx); err != nil {
			return nil, err
		}
	}
	if p.Deleted, err = w.table.count(ctx, w.base, replaced); err != nil {
		return nil, err
	}
	p.data, err = stageSorted(orderingOf(w.Schema, w.clusterBy, nil), func(order string) ([]engine.File, error) {
		return w.stage(ctx, ordered(rows, order), w.Schema)
	})
	if err != nil {
		return nil, err
	}
	written, err := w.scanStaged(ctx, p.data)
	if err != nil {
		return nil, err
	}
	if err := w.admit(ctx, written); err != nil {
		return nil, err
	}
	if err := w.checkUnique(ctx, written); err != nil {
		return nil, err
	}
	for _, f := range p.data {
		p.Inserted += f.Rows
	}
	p.removed, p.Overwrites = filesOf(replaced), true
	return p, w.checkRemoval(p)
}

// Append adds rows to a table without a key or constraints. It evaluates the query once.
func (w *Writer) Append(ctx context.Context, rows string) (*Pending, error) {
	p, err := w.Nothing(ctx)
	if err != nil {
		return nil, err
	}
	p.data, err = w.stage(ctx, rows, w.Schema)
	for _, f := range p.data {
		p.Inserted += f.Rows
	}
	return p, err
}
