package trace

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/table"
)

// maxRows bounds the rows that a part of a key, or columns of a table without one, may match in a version.
const maxRows = 1000

// sides returns the rows with the key that a commit removed and added. A row that it only rewrote may be among both.
func (tr tracer) sides(ctx context.Context, s suspect) (removed, added []Row, err error) {
	if len(s.CDC) > 0 && s.before == s.after && size(s.CDC) < size(s.removed)+size(s.added) {
		if removed, added, err = tr.inFeed(ctx, s); !errors.Is(err, delta.ErrFeedUnavailable) {
			return removed, added, err
		}
	}
	if removed, err = tr.inFiles(ctx, s.before, s.removed); err != nil {
		return nil, nil, err
	}
	added, err = tr.inFiles(ctx, s.after, s.added)
	return removed, added, err
}

func size(files []delta.File) (bytes int64) {
	for _, f := range files {
		bytes += f.Size
	}
	return bytes
}

func (tr tracer) inFeed(ctx context.Context, s suspect) (removed, added []Row, _ error) {
	feed, err := tr.table.Feed(ctx, s.Version, s.Version)
	if err != nil {
		return nil, nil, err
	}
	weighted := tr.table.Weighted(feed)
	if removed, err = tr.matching(ctx, s.after, sqltext.Where(weighted, engine.Weight+" < 0")); err != nil {
		return nil, nil, err
	}
	added, err = tr.matching(ctx, s.after, sqltext.Where(weighted, engine.Weight+" > 0"))
	return removed, added, err
}

// inFiles looks the key up in some data files, which were written under the binding's definition or one that it extends.
func (tr tracer) inFiles(ctx context.Context, b *binding, files []delta.File) ([]Row, error) {
	if len(files) == 0 {
		return []Row{}, nil
	}
	part := *b.snap
	part.Files = files
	rows, err := tr.table.Rows(ctx, &part, table.Restriction{Columns: b.values.names(), Values: "SELECT " + sqltext.List(b.constants), Distinct: true})
	if err != nil {
		return nil, err
	}
	return tr.matching(ctx, b, rows)
}

func (tr tracer) matching(ctx context.Context, b *binding, query string) ([]Row, error) {
	columns := b.snap.Schema
	query = sqltext.Where(query, sqltext.Same(sqltext.Columns("t", b.values.names()), b.constants))
	found, err := engine.Sample(ctx, tr.session, fmt.Sprintf("SELECT %s FROM (%s) AS t", sqltext.List(sqltext.Map(columns, engine.Readable)), query), maxRows+1)
	if len(found) > maxRows {
		return nil, fault.Usage.Errorf("table %s: more than %d rows match: give --key for more columns", tr.table.Name, maxRows)
	}
	rows := make([]Row, len(found))
	for i, values := range found {
		for j, f := range columns {
			rows[i] = append(rows[i], Value{Name: f.Name, Value: values[j]})
		}
	}
	slices.SortFunc(rows, byIdentity)
	return rows, err
}
