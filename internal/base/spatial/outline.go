package spatial

import (
	"math"
	"math/big"
	"slices"

	"github.com/peterstace/simplefeatures/geom"
	"github.com/peterstace/simplefeatures/rtree"
)

// fewEdges are quicker to go through than to index.
const fewEdges = 48

// outline is a shape's edges, to which one point or outline after another is compared.
type outline struct {
	edges []edge
	// starts has a position of each point, line and ring.
	starts []geom.XY
	// tree is nil for few edges.
	tree *rtree.RTree
}

type edge struct {
	a, b    geom.XY
	polygon int
}

func (e edge) box() Box {
	return Box{MinX: min(e.a.X, e.b.X), MinY: min(e.a.Y, e.b.Y), MaxX: max(e.a.X, e.b.X), MaxY: max(e.a.Y, e.b.Y)}
}

func boxAt(p geom.XY) Box { return Box{MinX: p.X, MinY: p.Y, MaxX: p.X, MaxY: p.Y} }

func newOutline(g geom.Geometry) *outline {
	var edges []edge
	var starts []geom.XY
	for _, p := range pathsOf(g) {
		starts = append(starts, p.positions[:min(1, len(p.positions))]...)
		for a, b := range p.edges {
			edges = append(edges, edge{a, b, p.polygon})
		}
	}
	o := outlineOf(edges)
	o.starts = starts
	return o
}

func outlineOf(edges []edge) *outline {
	o := &outline{edges: edges}
	if len(edges) > fewEdges {
		items := make([]rtree.BulkItem, len(edges))
		for i, e := range edges {
			items[i] = rtree.BulkItem{Box: e.box(), RecordID: i}
		}
		o.tree = rtree.BulkLoad(items)
	}
	return o
}

// near visits at least the edges whose boxes meet a box.
func (o *outline) near(box Box, visit func(i int)) {
	if o.tree != nil {
		_ = o.tree.RangeSearch(box, func(i int) error { visit(i); return nil })
		return
	}
	for i := range o.edges {
		visit(i)
	}
}

// place is where a point lies.
type place int

const (
	outside place = iota
	onEdge
	inside
)

// locate counts, for each polygon, the edges that lie to the right of the point.
func (o *outline) locate(p geom.XY) place {
	var space [4]int
	odd, touches := space[:0], false
	o.near(Box{MinX: p.X, MinY: p.Y, MaxX: math.MaxFloat64, MaxY: p.Y}, func(i int) {
		e := &o.edges[i]
		if e.a.Y < p.Y && e.b.Y < p.Y || e.a.Y > p.Y && e.b.Y > p.Y {
			return
		}
		side := turn(e.a, e.b, p)
		touches = touches || side == 0 && overlap(e.box(), boxAt(p))
		if rises := e.b.Y > p.Y; e.polygon == 0 || rises == (e.a.Y > p.Y) || rises != (side > 0) {
			return
		}
		if at := slices.Index(odd, e.polygon); at >= 0 {
			odd = slices.Delete(odd, at, at+1)
		} else {
			odd = append(odd, e.polygon)
		}
	})
	switch {
	case touches:
		return onEdge
	case len(odd) > 0:
		return inside
	}
	return outside
}

// turn is positive if p lies to the left of the line from a to b, and zero only if it lies exactly on it.
func turn(a, b, p geom.XY) int {
	// The conversions keep a compiler from fusing the operations, for which the bound on the error does not hold.
	left, right := float64((b.X-a.X)*(p.Y-a.Y)), float64((b.Y-a.Y)*(p.X-a.X))
	switch doubt := 4e-16 * (math.Abs(left) + math.Abs(right)); {
	case left-right > doubt:
		return 1
	case right-left > doubt:
		return -1
	case doubt == 0 || !finite(doubt):
		return 0
	}
	span := func(from, to float64) *big.Rat {
		return new(big.Rat).Sub(new(big.Rat).SetFloat64(to), new(big.Rat).SetFloat64(from))
	}
	return new(big.Rat).Mul(span(a.X, b.X), span(a.Y, p.Y)).Cmp(new(big.Rat).Mul(span(a.Y, b.Y), span(a.X, p.X)))
}

func (e edge) distance(p geom.XY) float64 {
	along, to := e.b.Sub(e.a), p.Sub(e.a)
	switch reach := to.Dot(along); {
	case reach <= 0:
		return to.Length()
	case reach >= along.Dot(along):
		return p.Sub(e.b).Length()
	}
	return math.Abs(along.Cross(to)) / along.Length()
}

func (o *outline) distance(p geom.XY) float64 {
	if o.locate(p) != outside {
		return 0
	}
	return o.nearest(boxAt(p), math.Inf(1), func(e edge) float64 { return e.distance(p) })
}

// nearest returns the least distance of an edge from something within a box, if that is less than the least so far.
func (o *outline) nearest(from Box, least float64, distance func(edge) float64) float64 {
	if o.tree == nil {
		for _, e := range o.edges {
			least = min(least, distance(e))
		}
		return least
	}
	_ = o.tree.PrioritySearch(from, func(i int) error {
		box := o.edges[i].box()
		if math.Hypot(max(box.MinX-from.MaxX, 0, from.MinX-box.MaxX), max(box.MinY-from.MaxY, 0, from.MinY-box.MaxY)) > least {
			return rtree.Stop
		}
		least = min(least, distance(o.edges[i]))
		return nil
	})
	return least
}
