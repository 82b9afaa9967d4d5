package spatial

import (
	"slices"

	"github.com/peterstace/simplefeatures/geom"
)

// Simplify drops positions by the method of Douglas and Peucker. It returns false if nothing is left. The result may be invalid.
// The library's method splits rings elsewhere, and so keeps other positions than PostGIS does.
func Simplify(g geom.Geometry, tolerance float64) (geom.Geometry, bool) {
	members, several := Members(g)
	switch {
	case g.IsEmpty() || g.IsPoint() || g.IsMultiPoint():
		return g, true
	case several:
		var kept []geom.Geometry
		for _, m := range members {
			if m, ok := Simplify(m, tolerance); ok && !m.IsEmpty() {
				kept = append(kept, m)
			}
		}
		if g.IsGeometryCollection() {
			return geom.NewGeometryCollection(kept).AsGeometry(), kept != nil
		}
		return Collect(kept), kept != nil
	case g.IsLineString():
		line := thinned(g.DumpCoordinates(), tolerance)
		return line.AsGeometry(), line.Coordinates().Length() > 2 || !line.IsClosed()
	}
	var rings []geom.LineString
	for i, positions := range g.MustAsPolygon().Coordinates() {
		if ring := thinned(positions, tolerance); ring.Coordinates().Length() >= 4 {
			rings = append(rings, ring)
		} else if i == 0 {
			return g, false
		}
	}
	return geom.NewPolygon(rings).AsGeometry(), true
}

func thinned(s geom.Sequence, tolerance float64) geom.LineString {
	path := positions(s)
	if len(path) < 3 {
		return geom.NewLineString(s)
	}
	kept := []int{0}
	for pending := []int{len(path) - 1}; len(pending) > 0; {
		from, to := kept[len(kept)-1], pending[len(pending)-1]
		farthest, most := 0, tolerance
		for i := from + 1; i < to; i++ {
			if d := (edge{a: path[from], b: path[to]}).distance(path[i]); d > most {
				farthest, most = i, d
			}
		}
		if farthest > 0 {
			pending = append(pending, farthest)
		} else {
			kept, pending = append(kept, to), pending[:len(pending)-1]
		}
	}
	coordinates := make([]geom.Coordinates, len(kept))
	for i, at := range kept {
		coordinates[i] = s.Get(at)
	}
	return lineThrough(coordinates, s.CoordinatesType())
}

func lineThrough(coordinates []geom.Coordinates, kind geom.CoordinatesType) geom.LineString {
	var floats []float64
	for _, c := range coordinates {
		if floats = append(floats, c.X, c.Y); kind.Is3D() {
			floats = append(floats, c.Z)
		}
		if kind.IsMeasured() {
			floats = append(floats, c.M)
		}
	}
	return geom.NewLineString(geom.NewSequence(floats, kind))
}

// MakeLine connects the positions of points and lines. A line that starts where the last one ended adds that position once.
func MakeLine(all []geom.Geometry) geom.LineString {
	var coordinates []geom.Coordinates
	var kind geom.CoordinatesType
	for _, g := range slices.DeleteFunc(all, func(g geom.Geometry) bool { return !g.IsPoint() && !g.IsMultiPoint() && !g.IsLineString() }) {
		s := g.DumpCoordinates()
		kind |= s.CoordinatesType()
		for i := range s.Length() {
			if i > 0 || !g.IsLineString() || coordinates == nil || coordinates[len(coordinates)-1].XY != s.GetXY(0) {
				coordinates = append(coordinates, s.Get(i))
			}
		}
	}
	return lineThrough(coordinates, kind)
}
