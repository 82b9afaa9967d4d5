package duckdb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"

	"github.com/atlas/atlas/internal/base/spatial"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
)

// A spatial join keeps the smaller side in an index in Go, and the other side's rows ask it for their partners as they stream by.

const (
	partnersFunction = engine.SpatialPrefix + "partners"
	// An index takes about so many bytes for each row, and for each byte of WKB.
	bytesPerItem, bytesPerByte = 200, 6
)

var errIndexGone = errors.New("the spatial index is gone")

// indexFunctions are those that read the engine's indexes, or help to make one.
func (e *Engine) indexFunctions() []udf {
	return []udf{
		{"partners", "igdi>I", func(a *arguments) (any, error) {
			ix, ok := e.indexes.Load(a.integer(0))
			if !ok {
				return nil, errIndexGone
			}
			ids, err := ix.(*spatial.Index).Find(spatial.Item{Shape: a.shapes[1], Distance: a.number(2), Key: a.integer(3)})
			if len(ids) == 0 {
				return nil, err
			}
			return ids, err
		}},
		{"near", "igd>b", func(a *arguments) (any, error) {
			found, ok := e.indexes.Load(a.integer(0))
			if !ok {
				return nil, errIndexGone
			}
			var space [2]spatial.Box
			region := found.(*spatial.Region)
			return region.Meets(spatial.Reach(space[:0], a.shapes[1], a.number(2), region.Meters)...), nil
		}},
		{"near_stored", "iw>b", func(a *arguments) (any, error) {
			found, ok := e.indexes.Load(a.integer(0))
			if !ok {
				return nil, errIndexGone
			}
			var space [2]spatial.Box
			shape, unreadable := spatial.Parse(a.values[1].([]byte))
			region := found.(*spatial.Region)
			return unreadable != nil || region.Meets(spatial.Reach(space[:0], shape, 0, region.Meters)...), nil //nolint:nilerr // the query says what is wrong with it
		}},
		{"bound", "gbi>d", func(a *arguments) (any, error) {
			boxes := spatial.Reach(nil, a.shapes[0], 0, a.values[1].(bool))
			if len(boxes) == 0 {
				return nil, nil
			}
			box := spatial.Enclosing(boxes[0], boxes[len(boxes)-1])
			return []float64{box.MinX, box.MinY, box.MaxX, box.MaxY}[a.integer(2)], nil
		}},
		{"curve", "g>i", func(a *arguments) (any, error) { return spatial.Curve(a.shapes[0]), nil }},
	}
}

func (e *Engine) registerSpatial() error {
	conn, err := e.db.Conn(context.Background())
	if err != nil {
		return err
	}
	return errors.Join(register(conn, engine.SpatialPrefix, slices.Concat(spatialFunctions(), systemFunctions(), e.indexFunctions())), conn.Close())
}

// items selects the id, the geometry, the distance and the key of each row that can have a partner.
func items(s engine.Side, id string) string {
	key := "0"
	if len(s.Keys) > 0 {
		key = "hash(" + sqltext.List(s.Keys) + ") >> 1"
	}
	return fmt.Sprintf("SELECT %s AS id, CAST(%s AS GEOMETRY) AS shape, %s AS distance, CAST(%s AS BIGINT) AS key FROM (%s) AS t", id, s.Geometry, s.Distance, key, s.Rows)
}

// eachItem hands over the rows of items.
func (s *session) eachItem(ctx context.Context, items string, each func(spatial.Item) error) error {
	return s.with(ctx, func(conn *sql.Conn) error {
		rows, err := conn.QueryContext(ctx, given, "SELECT id, st_aswkb(shape), distance, key FROM ("+items+") AS t WHERE shape IS NOT NULL AND distance IS NOT NULL")
		if err != nil {
			return explain(ctx, err)
		}
		defer rows.Close()
		for err == nil && rows.Next() {
			var item spatial.Item
			var wkb []byte
			if err = rows.Scan(&item.ID, &wkb, &item.Distance, &item.Key); err == nil {
				item.Shape, err = spatial.Parse(wkb)
			}
			if err == nil {
				err = each(item)
			}
		}
		return errors.Join(err, explain(ctx, rows.Err()))
	})
}

// Region implements engine.Spatial.
func (s *session) Region(ctx context.Context, side engine.Side, meters bool) (*spatial.Region, int64, error) {
	var boxes []spatial.Box
	err := s.eachItem(ctx, items(side, "0"), func(item spatial.Item) error {
		boxes = spatial.Reach(boxes, item.Shape, item.Distance, meters)
		return nil
	})
	region, number := spatial.NewRegion(boxes, meters), s.engine.indexed.Add(1)
	s.engine.indexes.Store(number, region)
	s.defining.Lock()
	defer s.defining.Unlock()
	s.regions = append(s.regions, number)
	return region, number, err
}

// Pair implements engine.Spatial.
func (s *session) Pair(ctx context.Context, p engine.Pairing) (left, right string, err error) {
	sides, counts := []engine.Side{p.Left, p.Right}, make([]int64, 2)
	for i := range sides {
		name := s.newName()
		rows, err := s.materializeAs(ctx, name, sides[i].Rows)
		if err != nil {
			return "", "", err
		}
		sides[i].Rows, counts[i] = "SELECT *, rowid AS "+engine.PairColumn+" FROM "+name, rows.Rows
	}
	kept, ids := 1, "id, partner"
	if counts[0] < counts[1] {
		kept, ids = 0, "partner, id"
	}
	indexed, asking := items(sides[kept], engine.PairColumn), items(sides[1-kept], engine.PairColumn)
	size, err := engine.Integers(ctx, s, fmt.Sprintf("SELECT CAST(sum(%d + %d * octet_length(st_aswkb(shape))) AS BIGINT) FROM (%s) AS t", bytesPerItem, bytesPerByte, indexed))
	if err != nil {
		return "", "", err
	}
	// A side that is too large for the memory is indexed a part at a time.
	parts := 1 + size[0]/(s.engine.memory/2)
	var pairs []string
	for part := range parts {
		found, err := s.pairs(ctx, sqltext.Where(indexed, fmt.Sprintf("id %% %d = %d", parts, part)), asking, spatial.Predicates[p.Predicate], (kept == 0) != p.Reversed)
		if err != nil {
			return "", "", fmt.Errorf("%s: %w", p.Predicate, err)
		}
		pairs = append(pairs, "SELECT "+ids+" FROM ("+found+") AS t")
	}
	return sides[0].Rows, fmt.Sprintf("SELECT r.* EXCLUDE (%[1]s), p.first AS %[2]s FROM (%[3]s) AS p(first, second) JOIN (%[4]s) AS r ON r.%[1]s = p.second",
		engine.PairColumn, engine.PartnerColumn, sqltext.UnionAll(pairs...), sides[1].Rows), nil
}

// pairs evaluates the id of each asking item beside that of each indexed partner.
func (s *session) pairs(ctx context.Context, indexed, asking string, predicate spatial.Predicate, first bool) (string, error) {
	var all []spatial.Item
	if err := s.eachItem(ctx, indexed, func(item spatial.Item) error { all = append(all, item); return nil }); err != nil {
		return "", err
	}
	number := s.engine.indexed.Add(1)
	s.engine.indexes.Store(number, spatial.NewIndex(all, predicate, first))
	defer s.engine.indexes.Delete(number)
	found, err := s.Materialize(ctx, fmt.Sprintf("SELECT id, unnest(%s(%d, shape, distance, key)) AS partner FROM (%s) AS t", partnersFunction, number, asking))
	return found.SQL, err
}

// Close frees the session's regions too.
func (s *session) Close() error {
	for _, number := range s.regions {
		s.engine.indexes.Delete(number)
	}
	return s.connections.Close()
}
