package table

import (
	"context"

	"github.com/atlas/atlas/internal/engine"
)

// Reconcile makes the owned rows equal to the query's, changing only those that differ.
// Unless repeatable is set, it evaluates the query once.
func (w *Writer) Reconcile(ctx context.Context, rows string, repeatable bool) (*Pending, error) {
	if len(w.owned) == 0 || w.rebuild != "" {
		p, err := w.Overwrite(ctx, rows)
		if err == nil {
			p.Overwrites = len(w.owned) > 0
		}
		return p, err
	}
	if !repeatable {
		evaluated, err := w.session.Materialize(ctx, rows)
		if err != nil {
			return nil, err
		}
		rows = evaluated.SQL
	}
	if err := w.checkUnique(ctx, rows); err != nil {
		return nil, err
	}
	var stored engine.Relation
	var err error
	if stored.SQL, err = w.Stored(ctx); err != nil {
		return nil, err
	}
	if stored.Rows, err = w.table.count(ctx, w.base, w.owned); err != nil {
		return nil, err
	}
	change, err := engine.TableDifference(ctx, w.session, w.Schema.Names(), stored, rows, true)
	if err != nil {
		return nil, err
	}
	return w.Apply(ctx, change)
}
