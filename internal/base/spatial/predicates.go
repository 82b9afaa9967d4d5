package spatial

import (
	"errors"
	"math"
	"slices"

	"github.com/peterstace/simplefeatures/geom"
)

// Predicate is a relation between two shapes that holds only if they are near each other, so that an index can find them.
type Predicate struct {
	Holds func(a, b Shape, distance float64) (bool, error)
	// Within is set if it takes a distance, and Meters if it takes the shapes to lie on the spheroid.
	Within, Meters bool
}

// Predicates are by the names of their functions in SQL.
var Predicates = map[string]Predicate{
	"st_intersects":     {Holds: func(a, b Shape, _ float64) (bool, error) { return Intersects(a, b), nil }},
	"st_contains":       {Holds: contains},
	"st_within":         {Holds: func(a, b Shape, _ float64) (bool, error) { return contains(b, a, 0) }},
	"st_covers":         {Holds: covers},
	"st_coveredby":      {Holds: func(a, b Shape, _ float64) (bool, error) { return covers(b, a, 0) }},
	"st_touches":        {Holds: touches},
	"st_crosses":        {Holds: crosses},
	"st_overlaps":       {Holds: overlaps},
	"st_dwithin":        {Holds: within, Within: true},
	"st_dwithin_meters": {Holds: withinMeters, Within: true, Meters: true},
}

var errNegative = errors.New("the distance is negative")

func mayMeet(a, b Shape) bool { return a.located && b.located && overlap(a.box, b.box) }

// Intersects reports whether the shapes have a point in common.
func Intersects(a, b Shape) bool {
	switch {
	case !mayMeet(a, b):
		return false
	case a.isPoint() && b.isPoint():
		return true
	case a.isPoint():
		return b.outline().locate(a.corner()) != outside
	case b.isPoint():
		return a.outline().locate(b.corner()) != outside
	}
	return a.outline().intersects(b.outline())
}

// related is for a relation that holds only for shapes that intersect. The library is slow on large shapes, so nested decides
// where no edges meet, and a part of one shape therefore lies inside an area of the other.
func related(a, b Shape, relation func(a, b geom.Geometry) (bool, error), nested func(a, b *outline) bool) (bool, error) {
	if !Intersects(a, b) {
		return false, nil
	}
	both, err := operands(a, b)
	if err != nil {
		return false, err
	}
	if slices.ContainsFunc(both, geom.Geometry.IsGeometryCollection) || a.outline().meets(b.outline()) {
		return relation(both[0], both[1])
	}
	return nested(a.outline(), b.outline()), nil
}

func never(_, _ *outline) bool { return false }

func surrounds(a, b *outline) bool { return !b.startsAt(outside, a) && !a.startsAt(inside, b) }

func crosses(a, b Shape, _ float64) (bool, error) {
	return related(a, b, geom.Crosses, func(first, second *outline) bool {
		return !a.isArea() && first.startsAt(outside, second) || !b.isArea() && second.startsAt(outside, first)
	})
}

func overlaps(a, b Shape, _ float64) (bool, error) {
	return related(a, b, geom.Overlaps, func(first, second *outline) bool {
		return a.isArea() && b.isArea() && !surrounds(first, second) && !surrounds(second, first)
	})
}

func contains(a, b Shape, _ float64) (bool, error) {
	switch {
	case !encloses(a.box, b.box) || !mayMeet(a, b):
		return false, nil
	case a.isArea() && b.isPoint():
		return a.outline().locate(b.corner()) == inside, nil
	}
	return related(a, b, geom.Contains, surrounds)
}

func covers(a, b Shape, _ float64) (bool, error) {
	switch {
	case !encloses(a.box, b.box):
		return false, nil
	case b.isPoint():
		return Intersects(a, b), nil
	}
	return related(a, b, geom.Covers, surrounds)
}

func touches(a, b Shape, _ float64) (bool, error) {
	if a.isPoint() {
		a, b = b, a
	}
	if a.isArea() && b.isPoint() && mayMeet(a, b) {
		return a.outline().locate(b.corner()) == onEdge, nil
	}
	return related(a, b, geom.Touches, never)
}

// Equals reports whether the shapes have the same points.
func Equals(a, b Shape) (bool, error) {
	if !a.located || !b.located || a.box != b.box {
		return a.Geometry().IsEmpty() && b.Geometry().IsEmpty(), nil
	}
	return related(a, b, geom.Equals, never)
}

// Relate returns the shapes' DE-9IM matrix.
func Relate(a, b Shape) (string, error) {
	both, err := operands(a, b)
	if err != nil {
		return "", err
	}
	return geom.Relate(both[0], both[1])
}

// Distance returns false if a shape is empty.
func Distance(a, b Shape) (float64, bool) {
	switch {
	case !a.located || !b.located:
		return 0, false
	case a.isPoint() && b.isPoint():
		return a.corner().Sub(b.corner()).Length(), true
	case a.isPoint():
		return b.outline().distance(a.corner()), true
	case b.isPoint():
		return a.outline().distance(b.corner()), true
	}
	return a.outline().gap(b.outline()), true
}

func within(a, b Shape, limit float64) (bool, error) {
	if limit < 0 {
		return false, errNegative
	}
	if !overlap(grown(a.box, limit), b.box) {
		return false, nil
	}
	distance, ok := Distance(a, b)
	return ok && distance <= limit, nil
}

// grown allows for rounding, and stays finite.
func grown(b Box, by float64) Box {
	if by == 0 {
		return b
	}
	const most = math.MaxFloat32
	by += 1e-12 * (by + max(-b.MinX, -b.MinY, b.MaxX, b.MaxY))
	return Box{MinX: min(b.MinX, max(b.MinX-by, -most)), MinY: min(b.MinY, max(b.MinY-by, -most)), MaxX: max(b.MaxX, min(b.MaxX+by, most)), MaxY: max(b.MaxY, min(b.MaxY+by, most))}
}

func withinMeters(a, b Shape, limit float64) (bool, error) {
	if limit < 0 {
		return false, errNegative
	}
	distance, ok, err := DistanceMeters(a, b)
	return ok && distance <= limit, err
}
