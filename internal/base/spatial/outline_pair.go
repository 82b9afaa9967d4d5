package spatial

import (
	"math"
	"slices"

	"github.com/peterstace/simplefeatures/geom"
)

// Two outlines are compared by looking up each edge of the smaller in the larger. Unless edges meet, each point, line and ring
// lies wholly inside the other shape or wholly outside, and one of its positions tells which.

func (e edge) meets(other edge) bool {
	return overlap(e.box(), other.box()) &&
		turn(e.a, e.b, other.a)*turn(e.a, e.b, other.b) <= 0 && turn(other.a, other.b, e.a)*turn(other.a, other.b, e.b) <= 0
}

// meets reports whether an edge of each have a point in common.
func (o *outline) meets(other *outline) bool {
	if len(o.edges) < len(other.edges) {
		o, other = other, o
	}
	return slices.ContainsFunc(other.edges, func(e edge) (met bool) {
		o.near(e.box(), func(i int) { met = met || e.meets(o.edges[i]) })
		return met
	})
}

// startsAt reports whether a point, a line or a ring starts at that place of the other.
func (o *outline) startsAt(where place, other *outline) bool {
	return slices.ContainsFunc(o.starts, func(p geom.XY) bool { return other.locate(p) == where })
}

func (o *outline) intersects(other *outline) bool {
	return o.startsAt(inside, other) || other.startsAt(inside, o) || o.meets(other)
}

// gap is the distance between the shapes.
func (o *outline) gap(other *outline) float64 {
	if o.intersects(other) {
		return 0
	}
	if len(o.edges) < len(other.edges) {
		o, other = other, o
	}
	least := math.Inf(1)
	for _, e := range other.edges {
		least = o.nearest(e.box(), least, func(near edge) float64 {
			return min(e.distance(near.a), e.distance(near.b), near.distance(e.a), near.distance(e.b))
		})
	}
	return least
}
