package geometry

import (
	"errors"
	"fmt"

	"github.com/peterstace/simplefeatures/geom"
	"github.com/peterstace/simplefeatures/rtree"
)

// validatePolygons validates a multipolygon. The library indexes a shell anew for each of its holes, which
// takes minutes for a coast with many lakes. So a hole that comes near no other ring is judged here, and left out.
func validatePolygons(polygons []geom.Polygon) error {
	holes := 0
	for _, p := range polygons {
		holes += p.NumInteriorRings()
	}
	if holes == 0 {
		return geom.NewMultiPolygon(polygons).Validate()
	}
	index := newOutline(polygons)
	for i, p := range polygons {
		if p.NumInteriorRings() == 0 {
			continue
		}
		kept := []geom.LineString{p.ExteriorRing()}
		for _, hole := range p.DumpRings()[1:] {
			if !index.alone(hole) {
				kept = append(kept, hole)
				continue
			}
			if err := geom.NewPolygon([]geom.LineString{hole}).Validate(); err != nil {
				return err
			}
			if start := hole.Coordinates().GetXY(0); !index.inside(start, i) {
				return fmt.Errorf("the hole at (%v %v) lies outside its polygon", start.X, start.Y)
			}
		}
		polygons[i] = geom.NewPolygon(kept)
	}
	return geom.NewMultiPolygon(polygons).Validate()
}

// outline indexes the edges of every shell and the box around every hole.
type outline struct {
	tree  *rtree.RTree
	edges []edge
}

// edge is a side of the shell of the polygon with that index.
type edge struct {
	polygon  int
	from, to geom.XY
}

// holeID is the record of every hole. An edge's is its index.
const holeID = -1

func newOutline(polygons []geom.Polygon) outline {
	var o outline
	var items []rtree.BulkItem
	for i, p := range polygons {
		shell := p.ExteriorRing().Coordinates()
		for j := 1; j < shell.Length(); j++ {
			a, b := shell.GetXY(j-1), shell.GetXY(j)
			box := rtree.Box{MinX: min(a.X, b.X), MinY: min(a.Y, b.Y), MaxX: max(a.X, b.X), MaxY: max(a.Y, b.Y)}
			items, o.edges = append(items, rtree.BulkItem{Box: box, RecordID: len(o.edges)}), append(o.edges, edge{i, a, b})
		}
		for j := range p.NumInteriorRings() {
			if box, ok := p.InteriorRingN(j).Envelope().AsBox(); ok {
				items = append(items, rtree.BulkItem{Box: box, RecordID: holeID})
			}
		}
	}
	o.tree = rtree.BulkLoad(items)
	return o
}

var errCrowded = errors.New("another ring is near")

// alone reports whether a hole's box meets nothing but itself.
func (o outline) alone(hole geom.LineString) bool {
	box, ok := hole.Envelope().AsBox()
	met := 0
	return ok && nil == o.tree.RangeSearch(box, func(int) error {
		if met++; met > 1 {
			return errCrowded
		}
		return nil
	})
}

// inside reports whether a point that is in no edge's box lies within a polygon's shell.
func (o outline) inside(p geom.XY, polygon int) bool {
	extent, _ := o.tree.Extent()
	odd := false
	_ = o.tree.RangeSearch(rtree.Box{MinX: p.X, MinY: p.Y, MaxX: extent.MaxX, MaxY: p.Y}, func(id int) error {
		if id != holeID && o.edges[id].polygon == polygon && (o.edges[id].from.Y > p.Y) != (o.edges[id].to.Y > p.Y) {
			odd = !odd
		}
		return nil
	})
	return odd
}
