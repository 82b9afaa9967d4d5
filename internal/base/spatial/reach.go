package spatial

import (
	"math"
	"slices"

	"github.com/golang/geo/s2"
	"github.com/peterstace/simplefeatures/rtree"
)

// Everywhere meets every box, and Nowhere none.
var (
	Everywhere = Box{MinX: math.Inf(-1), MinY: math.Inf(-1), MaxX: math.Inf(1), MaxY: math.Inf(1)}
	Nowhere    = Box{MinX: math.Inf(1), MinY: math.Inf(1), MaxX: math.Inf(-1), MaxY: math.Inf(-1)}
)

// Reach adds to boxes those that hold every point within a distance of a shape: none if it is empty, and two if they are
// in meters and pass the antimeridian. What a predicate would refuse reaches Everywhere, so that it fails only if it is part of a pair.
func Reach(boxes []Box, s Shape, distance float64, meters bool) []Box {
	switch {
	case distance < 0:
		return append(boxes, Everywhere)
	case math.IsNaN(distance):
		return boxes
	case !meters && s.located:
		return append(boxes, grown(s.box, distance))
	case !meters:
		return boxes
	}
	var bound s2.Rect
	if s.isPoint() {
		if checkPosition(s.corner()) != nil {
			return append(boxes, Everywhere)
		}
		bound = s2.RectFromLatLng(s2.LatLngFromDegrees(s.box.MinY, s.box.MinX).Normalized())
	} else if g, err := s.globe(); err != nil {
		return append(boxes, Everywhere)
	} else if g.root == nil {
		return boxes
	} else {
		bound = g.bound
	}
	// No way on the spheroid curves more than a meridian does at the equator.
	angle := min(distance/(equatorialRadius*(1-eccentricity2)), math.Pi) + 1e-12
	box := Box{MinX: -180, MinY: (bound.Lat.Lo - angle) / degree, MaxX: 180, MaxY: (bound.Lat.Hi + angle) / degree}
	if box.MinY <= -90 || box.MaxY >= 90 {
		return append(boxes, box)
	}
	span := bound.Lng.Expanded(math.Asin(min(1, math.Sin(angle)/math.Cos(max(-bound.Lat.Lo, bound.Lat.Hi)))))
	west, east := box, box
	if west.MinX, east.MaxX = span.Lo/degree, span.Hi/degree; span.IsInverted() {
		return append(boxes, west, east)
	}
	west.MaxX = east.MaxX
	return append(boxes, west)
}

// Region is the places near some shapes.
type Region struct {
	// Meters says how the boxes that it is compared with must be made.
	Meters bool
	tree   *rtree.RTree
}

// NewRegion takes what Reach gave.
func NewRegion(boxes []Box, meters bool) *Region {
	items := make([]rtree.BulkItem, len(boxes))
	for i, box := range boxes {
		items[i].Box = box
	}
	return &Region{Meters: meters, tree: rtree.BulkLoad(items)}
}

// Meets reports whether the region meets one of the boxes.
func (r *Region) Meets(boxes ...Box) bool {
	return slices.ContainsFunc(boxes, func(box Box) (met bool) {
		_ = r.tree.RangeSearch(box, func(int) error { met = true; return rtree.Stop })
		return met
	})
}

// Curve is the place of a shape's middle on a Hilbert curve, so that shapes with close values are close. The curve runs
// through the bits of floats, and so needs no bounds.
func Curve(s Shape) int64 {
	if !s.located {
		return math.MinInt64
	}
	ordered := func(low, high float64) uint32 {
		bits := math.Float32bits(float32(low/2 + high/2))
		return bits ^ (uint32(int32(bits)>>31) | 1<<31)
	}
	x, y := ordered(s.box.MinX, s.box.MaxX), ordered(s.box.MinY, s.box.MaxY)
	var place uint64
	for bit := 31; bit >= 0; bit-- {
		right, up := x>>bit&1, y>>bit&1
		if place = place<<2 | uint64(3*right^up); up == 0 {
			if right == 1 {
				x, y = ^x, ^y
			}
			x, y = y, x
		}
	}
	return int64(place ^ 1<<63)
}
