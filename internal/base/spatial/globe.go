package spatial

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/golang/geo/s1"
	"github.com/golang/geo/s2"
	"github.com/peterstace/simplefeatures/geom"
)

// As in PostGIS's geography, an edge is the shorter arc of a great circle, and a ring encloses the smaller of its two sides.

// globe is a shape on the sphere.
type globe struct {
	paths []globePath
	root  *bundle
	bound s2.Rect
}

type globePath struct {
	path
	points []s2.Point
	bound  s2.Rect
}

// bundle is some edges that follow each other, with a cap around them. One of many has two halves.
type bundle struct {
	center s2.Point
	radius s1.Angle
	edges  []s2.Edge
	halves []*bundle
}

func checkPosition(p geom.XY) error {
	if !(math.Abs(p.X) <= 360 && math.Abs(p.Y) <= 90) {
		return fmt.Errorf("(%v %v) is no longitude and latitude: x comes first, and ST_Transform converts other systems to 4326", p.X, p.Y)
	}
	return nil
}

func onSphere(p geom.XY) s2.Point { return s2.PointFromLatLng(s2.LatLngFromDegrees(p.Y, p.X)) }

func offSphere(p s2.Point) geom.XY {
	at := s2.LatLngFromPoint(p)
	return geom.XY{X: at.Lng.Degrees(), Y: at.Lat.Degrees()}
}

func (s Shape) globe() (*globe, error) {
	if s.parts == nil {
		return newGlobe(s.Geometry())
	}
	return s.parts.globe()
}

func newGlobe(g geom.Geometry) (*globe, error) {
	whole := &globe{bound: s2.EmptyRect()}
	var edges []s2.Edge
	for _, p := range pathsOf(g) {
		own, bounder := globePath{path: p}, s2.NewRectBounder()
		for i, position := range p.positions {
			if err := checkPosition(position); err != nil {
				return nil, err
			}
			own.points = append(own.points, onSphere(position))
			e := s2.Edge{V0: own.points[max(i-1, 0)], V1: own.points[i]}
			if e.V0.Add(e.V1.Vector).Norm() < 1e-9 {
				return nil, errors.New("an edge joins two opposite points of the globe, so it has no one course: add a position between them")
			}
			if bounder.AddPoint(e.V1); i > 0 || len(p.positions) == 1 {
				edges = append(edges, e)
			}
		}
		own.bound = bounder.RectBound()
		for _, pole := range []s2.LatLng{s2.LatLngFromDegrees(90, 0), s2.LatLngFromDegrees(-90, 0)} {
			if p.polygon > 0 && own.bound.Lng.Length() >= math.Pi && encircles(own.points, s2.PointFromLatLng(pole)) {
				own.bound = own.bound.AddPoint(pole).PolarClosure()
			}
		}
		whole.paths, whole.bound = append(whole.paths, own), whole.bound.Union(own.bound)
	}
	if len(edges) > 0 {
		whole.root = bundleOf(edges)
	}
	return whole, nil
}

func bundleOf(edges []s2.Edge) *bundle {
	const few = 8
	b := &bundle{center: edges[len(edges)/2].V0, edges: edges}
	for _, e := range edges {
		b.radius = max(b.radius, b.center.Distance(e.V0), b.center.Distance(e.V1))
	}
	// Only a cap within a hemisphere holds the edges between its points.
	if b.radius >= math.Pi/2 {
		b.radius = math.Pi
	}
	if len(edges) > few {
		b.halves = []*bundle{bundleOf(edges[:len(edges)/2]), bundleOf(edges[len(edges)/2:])}
	}
	return b
}

// encircles sums the triangles between each edge and the point's antipode. They add up to the side of the ring that lacks the point.
func encircles(ring []s2.Point, p s2.Point) bool {
	var halfArea float64
	for i := 1; i < len(ring); i++ {
		a, b := ring[i-1].Sub(p.Vector), ring[i].Sub(p.Vector)
		halfArea += math.Atan2(p.Dot(a.Cross(b)), a.Dot(b))
	}
	return math.Abs(halfArea) > math.Pi
}

// covers reports whether one of the polygons has the point. The answer for a point on an edge is either.
func (g *globe) covers(p s2.Point) bool {
	at, within := s2.LatLngFromPoint(p), false
	for _, ring := range g.paths {
		if within && !ring.hole {
			break
		}
		if ring.polygon > 0 && ring.hole == within && ring.bound.ContainsLatLng(at) && encircles(ring.points, p) {
			within = !ring.hole
		}
	}
	return within
}

func (g *globe) coversPartOf(other *globe) bool {
	return slices.ContainsFunc(other.paths, func(p globePath) bool { return len(p.points) > 0 && g.covers(p.points[0]) })
}

// nearest is a search for the two closest points of two bundles.
type nearest struct {
	a, b  s2.Point
	angle s1.Angle
}

func (n *nearest) search(a, b *bundle) {
	apart := func(a, b *bundle) s1.Angle { return a.center.Distance(b.center) - a.radius - b.radius }
	switch {
	case n.angle == 0 || apart(a, b) > n.angle:
	case a.halves == nil && b.halves == nil:
		for _, e := range a.edges {
			for _, f := range b.edges {
				p, q := s2.EdgePairClosestPoints(e.V0, e.V1, f.V0, f.V1)
				if angle := p.Distance(q); angle < n.angle {
					n.a, n.b, n.angle = p, q, angle
				}
			}
		}
	case len(a.edges) < len(b.edges):
		n.search(b, a)
	case apart(a.halves[0], b) <= apart(a.halves[1], b):
		n.search(a.halves[0], b)
		n.search(a.halves[1], b)
	default:
		n.search(a.halves[1], b)
		n.search(a.halves[0], b)
	}
}
