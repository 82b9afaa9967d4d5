package spatial

import (
	"slices"

	"github.com/peterstace/simplefeatures/geom"
)

// The library has no answer for a line of no length. Such a line stands for its point.

// collapse puts a point in the place of each line of no length, and reports whether there was one.
func collapse(g geom.Geometry) (_ geom.Geometry, changed bool) {
	if g.IsLineString() && g.Envelope().IsPoint() {
		return g.MustAsLineString().StartPoint().AsGeometry(), true
	}
	if !g.IsMultiLineString() && !g.IsGeometryCollection() {
		return g, false
	}
	members, _ := Members(g)
	for i, member := range members {
		if collapsed, ok := collapse(member); ok {
			members[i], changed = collapsed, true
		}
	}
	if !changed {
		return g, false
	}
	return Collect(members), true
}

// Centroid weighs a geometry's areas, or failing those its edges, or failing those its points.
func Centroid(g geom.Geometry) geom.Point {
	if g.Dimension() == 0 || g.IsPolygon() && g.Area() != 0 {
		return g.Centroid()
	}
	parts := slices.DeleteFunc(g.Dump(), func(part geom.Geometry) bool { return part.Area() == 0 })
	if len(parts) > 0 {
		return geom.NewGeometryCollection(parts).Centroid()
	}
	for _, p := range pathsOf(g) {
		part, _ := collapse(lineOf(p.positions).AsGeometry())
		parts = append(parts, part)
	}
	return geom.NewGeometryCollection(parts).Centroid()
}

// PointOnSurface returns a point of a geometry.
func PointOnSurface(g geom.Geometry) geom.Point {
	g, _ = collapse(g)
	return g.PointOnSurface()
}
