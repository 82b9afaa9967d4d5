package spatial

import (
	"errors"
	"math"

	"github.com/peterstace/simplefeatures/geom"
)

// A buffer is what a disc covers as it moves along every edge. Each edge gives the hull of the discs at its ends, and neighbours
// share a disc exactly, which spares the overlay from edges that nearly coincide.

// QuarterSegments is how many sides a quarter of a disc has, unless a caller says otherwise.
const QuarterSegments = 8

var errDistance = errors.New("the distance is not finite")

// Buffer returns the points within a distance of a shape, or for a negative one, those that far inside it.
func Buffer(s Shape, distance float64, quarter int64) (geom.Geometry, error) {
	switch {
	case !finite(distance):
		return geom.Geometry{}, errDistance
	case quarter < 1 || quarter > 1000:
		return geom.Geometry{}, errors.New("a quarter of a circle must have from 1 to 1000 segments")
	}
	only, err := operands(s)
	if err != nil {
		return geom.Geometry{}, err
	}
	offsets := make([]geom.XY, 4*quarter)
	for i := range quarter {
		sin, cos := math.Sincos(float64(i) * math.Pi / 2 / float64(quarter))
		p := geom.XY{X: cos, Y: sin}.Scale(math.Abs(distance))
		for turned := range int64(4) {
			offsets[i+turned*quarter], p = p, geom.XY{X: -p.Y, Y: p.X}
		}
	}
	return dilate(only[0].Force2D(), distance, func(center geom.XY) []geom.XY {
		disc := make([]geom.XY, len(offsets))
		for i, offset := range offsets {
			disc[i] = center.Add(offset)
		}
		return disc
	})
}

// dilate grows or shrinks a geometry by a disc, as the sign of the distance says.
func dilate(g geom.Geometry, distance float64, disc func(center geom.XY) []geom.XY) (geom.Geometry, error) {
	hull := func(centers ...geom.XY) geom.Geometry {
		var all []geom.XY
		for _, center := range centers {
			all = append(all, disc(center)...)
		}
		return areas(lineOf(all).ConvexHull())
	}
	area := areas(g)
	if g.IsGeometryCollection() {
		united, err := geom.UnaryUnion(area)
		if area = areas(united); err != nil {
			return area, err
		}
	}
	paths := pathsOf(g)
	switch {
	case distance == 0:
		return area, nil
	case distance < 0:
		paths = pathsOf(area)
	case g.IsPolygon() && len(paths) == 1 && convex(paths[0].positions):
		return hull(paths[0].positions...), nil
	}
	var swept []geom.Geometry
	for _, p := range paths {
		for a, b := range p.edges {
			swept = append(swept, hull(a, b))
		}
	}
	border, err := fold(swept, geom.Union)
	switch {
	case err != nil:
	case distance < 0:
		border, err = geom.Difference(area, border)
	case !area.IsEmpty():
		border, err = geom.Union(area, border)
	}
	return areas(border), err
}

// convex is for a ring that does not cross itself.
func convex(ring []geom.XY) bool {
	var left, right bool
	for i, sides := 0, len(ring)-1; i < sides; i++ {
		if ring[i] == ring[i+1] {
			return false
		}
		side := turn(ring[i], ring[i+1], ring[(i+2)%sides])
		left, right = left || side > 0, right || side < 0
	}
	return left != right
}
