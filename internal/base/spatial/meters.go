package spatial

import (
	"cmp"
	"math"

	"github.com/golang/geo/s2"
	"github.com/peterstace/simplefeatures/geom"
)

// DistanceMeters measures on the spheroid between the points that are closest on the sphere. It returns false if a shape is empty.
func DistanceMeters(a, b Shape) (float64, bool, error) {
	if a.isPoint() && b.isPoint() {
		// One order for both, so that the last digit does not depend on it.
		from, to := a.corner(), b.corner()
		if to.Less(from) {
			from, to = to, from
		}
		meters, _ := geodesic(from, to)
		return meters, true, cmp.Or(checkPosition(from), checkPosition(to))
	}
	first, firstErr := a.globe()
	second, secondErr := b.globe()
	if err := cmp.Or(firstErr, secondErr); err != nil || first.root == nil || second.root == nil {
		return 0, false, err
	}
	if first.coversPartOf(second) || second.coversPartOf(first) {
		return 0, true, nil
	}
	n := nearest{angle: 2 * math.Pi}
	n.search(first.root, second.root)
	// A point on an edge misses it by the rounding of its coordinates.
	if n.angle < 1e-14 {
		return 0, true, nil
	}
	meters, _ := geodesic(offSphere(n.a), offSphere(n.b))
	return meters, true, nil
}

// Length adds up the edges of a shape's lines, or with rings, of its polygons.
func Length(s Shape, rings, meters bool) (length float64, err error) {
	for _, p := range pathsOf(s.Geometry()) {
		for a, b := range p.edges {
			switch {
			case p.polygon > 0 != rings:
			case meters:
				step, _ := geodesic(a, b)
				length, err = length+step, cmp.Or(err, checkPosition(a), checkPosition(b))
			default:
				length += b.Sub(a).Length()
			}
		}
	}
	return length, err
}

// AreaMeters is the area of a shape's polygons on the spheroid, in square meters.
func AreaMeters(s Shape) (area float64, err error) {
	g, err := s.globe()
	if err != nil {
		return 0, err
	}
	for _, ring := range g.paths {
		if ring.hole {
			area -= ringArea(ring.path)
		} else if ring.polygon > 0 {
			area += ringArea(ring.path)
		}
	}
	return area, nil
}

// ringArea measures on the sphere that has the spheroid's areas. Over a short step, a geodesic is nearly a great circle there too.
func ringArea(ring path) float64 {
	const longestStep = 5000
	var points []s2.Point
	for a, b := range ring.edges {
		meters, azimuth := geodesic(a, b)
		points = append(points, authalic(a))
		for i, steps := 1.0, math.Ceil(meters/longestStep); i < steps; i++ {
			if math.IsNaN(azimuth) {
				points = append(points, authalic(offSphere(s2.Interpolate(i/steps, onSphere(a), onSphere(b)))))
			} else {
				points = append(points, authalic(destination(a, azimuth, meters*i/steps)))
			}
		}
	}
	var area float64
	for i := 2; i < len(points); i++ {
		o, a, b := points[0].Vector, points[i-1].Vector, points[i].Vector
		area += 2 * math.Atan2(o.Dot(a.Sub(o).Cross(b.Sub(o))), 1+o.Dot(a)+a.Dot(b)+b.Dot(o))
	}
	return math.Abs(math.Remainder(area, 4*math.Pi)) * equatorialRadius * equatorialRadius * zoneArea(1) / 2
}

// zoneArea is proportional to the spheroid's area between the equator and the latitude with that sine.
func zoneArea(sin float64) float64 {
	e := math.Sqrt(eccentricity2)
	return (1 - eccentricity2) * (sin/(1-eccentricity2*sin*sin) + math.Atanh(e*sin)/e)
}

// authalic uses the series in the latitude, since the closed form loses its digits near a pole.
func authalic(p geom.XY) s2.Point {
	const e2, e4, e6 = eccentricity2, eccentricity2 * eccentricity2, eccentricity2 * eccentricity2 * eccentricity2
	latitude := p.Y * degree
	latitude += -(e2/3+31*e4/180+59*e6/560)*math.Sin(2*latitude) + (17*e4/360+61*e6/1260)*math.Sin(4*latitude) - 383*e6/45360*math.Sin(6*latitude)
	return onSphere(geom.XY{X: p.X, Y: latitude / degree})
}
