package table

import (
	"context"
	"fmt"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
)

// The columns that follow the key in pairs.keys.
const (
	removals  = schema.Reserved + "removed"
	additions = schema.Reserved + "added"
	// removedHash is that of the removed row, or NULL. It is there only if pairs.hashed is set.
	removedHash = schema.Reserved + "hash"
)

// pairs is the usual change to a table with a key, in which each key is removed at most once, and added at most once.
type pairs struct {
	engine.Delta
	key, columns []string
	keys         engine.Relation
	hashed       bool
	updated      int64
}

// pair returns nil for any other change.
func (w *Writer) pair(ctx context.Context, change engine.Delta) (*pairs, error) {
	if len(w.key) == 0 {
		return nil, nil
	}
	p := &pairs{Delta: change, key: w.key, columns: w.Schema.Names(), hashed: w.table.ws.Shared == nil && change.Rows() <= maxPruneValues}
	items := []string{
		sqltext.Names(w.key),
		fmt.Sprintf("CAST(-sum(least(%s, 0)) AS BIGINT) AS %s", engine.Weight, removals),
		fmt.Sprintf("CAST(sum(greatest(%s, 0)) AS BIGINT) AS %s", engine.Weight, additions),
	}
	if p.hashed {
		items = append(items, fmt.Sprintf("min(CASE WHEN %s < 0 THEN %s END) AS %s", engine.Weight, hashOf(w.digesting().values), removedHash))
	}
	var err error
	p.keys, err = engine.Group(ctx, w.session, engine.Grouping{Rows: change.Weighted, Columns: w.key, Groups: change.Rows(), Repeatable: true, Query: func(rows string) string {
		return fmt.Sprintf("SELECT %s FROM (%s) AS t GROUP BY %s", sqltext.List(items), rows, sqltext.Names(w.key))
	}})
	if err != nil {
		return nil, err
	}
	if p.updated = change.Rows() - p.keys.Rows; p.updated > 0 {
		repeated, err := engine.Count(ctx, w.session, sqltext.Where(p.keys.SQL, fmt.Sprintf("greatest(%s, %s) > 1", removals, additions)))
		if err != nil || repeated > 0 {
			return nil, err
		}
	}
	return p, nil
}

// counted selects the changed rows, each with what happens to its key.
func (p *pairs) counted(part engine.Part) string {
	return fmt.Sprintf("SELECT l.*, r.%s, r.%s FROM (%s) AS l JOIN (%s) AS r ON %s", removals, additions, part(p.Weighted), part(p.keys.SQL), sqltext.SameIn("l", "r", p.key))
}

// feed selects the changed rows, each with its ChangeType.
func (p *pairs) feed(part engine.Part) string {
	return fmt.Sprintf("SELECT %s, CASE WHEN %s = 0 THEN 'delete' WHEN %s = 0 THEN 'insert' WHEN %s < 0 THEN 'update_preimage' ELSE 'update_postimage' END AS %s FROM (%s) AS t",
		sqltext.Names(p.columns), additions, removals, engine.Weight, ChangeType, p.counted(part))
}
