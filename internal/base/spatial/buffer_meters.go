package spatial

import (
	"errors"
	"math"
	"slices"

	"github.com/golang/geo/r3"
	"github.com/golang/geo/s2"
	"github.com/peterstace/simplefeatures/geom"
)

// BufferMeters is Buffer on the spheroid. The result is cut at the antimeridian, and closed along the latitude of a pole
// that it holds, so that it means the same to the functions of the plane.
func BufferMeters(s Shape, meters float64) (geom.Geometry, error) {
	g, err := s.globe()
	switch {
	case err != nil || g.root == nil:
		return emptyOf(2), err
	case !finite(meters):
		return geom.Geometry{}, errDistance
	}
	view, reach := viewOf(g)
	if reach+math.Abs(meters)/polarRadius > 85*degree {
		return geom.Geometry{}, errors.New("the buffer would reach nearly a quarter of the way around the globe from its middle: buffer the parts, which ST_Dump gives")
	}
	flat, err := view.flatten(g)
	if err != nil {
		return flat, err
	}
	grown, err := dilate(flat, meters, func(center geom.XY) []geom.XY {
		disc, from := make([]geom.XY, 4*QuarterSegments), offSphere(view.lift(center))
		for i := range disc {
			disc[i] = view.project(onSphere(destination(from, 2*math.Pi*float64(i)/float64(len(disc)), math.Abs(meters))))
		}
		return disc
	})
	if err != nil {
		return grown, err
	}
	return view.unflatten(grown, max(math.Abs(meters), 1)/1000/equatorialRadius)
}

// gnomonic is the projection in which great circles are straight.
type gnomonic struct {
	center, right, up r3.Vector
}

// viewOf also returns the angle from the middle to the farthest position.
func viewOf(g *globe) (v gnomonic, reach float64) {
	low, high := g.root.center.Vector, g.root.center.Vector
	for _, e := range g.root.edges {
		low = r3.Vector{X: min(low.X, e.V0.X, e.V1.X), Y: min(low.Y, e.V0.Y, e.V1.Y), Z: min(low.Z, e.V0.Z, e.V1.Z)}
		high = r3.Vector{X: max(high.X, e.V0.X, e.V1.X), Y: max(high.Y, e.V0.Y, e.V1.Y), Z: max(high.Z, e.V0.Z, e.V1.Z)}
	}
	if v.center = low.Add(high).Normalize(); v.center.Norm() == 0 {
		return v, math.Pi
	}
	v.right = v.center.Ortho()
	v.up = v.center.Cross(v.right)
	for _, e := range g.root.edges {
		reach = max(reach, v.center.Angle(e.V0.Vector).Radians(), v.center.Angle(e.V1.Vector).Radians())
	}
	return v, reach
}

// project rounds to some micrometers, so that the two sides of a cut at the antimeridian fall together.
func (v gnomonic) project(p s2.Point) geom.XY {
	const grid = 1 << 40
	depth := p.Dot(v.center)
	return geom.XY{X: math.Round(p.Dot(v.right)/depth*grid) / grid, Y: math.Round(p.Dot(v.up)/depth*grid) / grid}
}

func (v gnomonic) lift(p geom.XY) s2.Point {
	return s2.Point{Vector: v.center.Add(v.right.Mul(p.X)).Add(v.up.Mul(p.Y)).Normalize()}
}

// flatten projects a shape, with edges short enough for the sides of their buffers to be straight.
func (v gnomonic) flatten(g *globe) (geom.Geometry, error) {
	const longestEdge = 3 * degree
	var parts []geom.Geometry
	for _, p := range g.paths {
		var flat []geom.XY
		for i, point := range p.points {
			from := p.points[max(i-1, 0)]
			for step, steps := 1.0, math.Ceil(from.Distance(point).Radians()/longestEdge); step < steps; step++ {
				flat = append(flat, v.project(s2.Interpolate(step/steps, from, point)))
			}
			flat = append(flat, v.project(point))
		}
		part := lineOf(flat).AsGeometry()
		if p.polygon > 0 {
			part = areaOf(flat)
		}
		// A ring that is closed along a pole's latitude has a spike here.
		part, err := repair(part)
		if last := len(parts) - 1; err == nil && p.hole {
			parts[last], err = geom.Difference(parts[last], areas(part))
		} else {
			parts = append(parts, part)
		}
		if err != nil {
			return part, err
		}
	}
	if len(parts) == 1 {
		return parts[0], nil
	}
	return geom.NewGeometryCollection(parts).AsGeometry(), nil
}

// unflatten returns polygons whose straight edges stay within an angle of the great circles.
func (v gnomonic) unflatten(flat geom.Geometry, tolerance float64) (geom.Geometry, error) {
	var polygons []geom.Geometry
	for _, ring := range pathsOf(flat) {
		area, err := onMap(v.trace(ring, tolerance), v.center.Z > 0)
		if last := len(polygons) - 1; err == nil && ring.hole {
			polygons[last], err = geom.Difference(polygons[last], area)
		} else {
			polygons = append(polygons, area)
		}
		if err != nil {
			return area, err
		}
	}
	return areas(geom.NewGeometryCollection(polygons).AsGeometry()), nil
}

// trace gives a ring longitudes that do not jump, and so may pass ±180.
func (v gnomonic) trace(ring path, tolerance float64) []geom.XY {
	traced := []geom.XY{offSphere(v.lift(ring.positions[0]))}
	var extend func(a, b s2.Point, depth int)
	extend = func(a, b s2.Point, depth int) {
		from, to, middle := traced[len(traced)-1], offSphere(b), s2.Point{Vector: a.Add(b.Vector).Normalize()}
		to.X += 360 * math.Round((from.X-to.X)/360)
		if depth < 20 && (math.Abs(to.X-from.X) > 20 || onSphere(from.Midpoint(to)).Distance(middle).Radians() > tolerance) {
			extend(a, middle, depth+1)
			extend(middle, b, depth+1)
		} else {
			traced = append(traced, to)
		}
	}
	for a, b := range ring.edges {
		extend(v.lift(a), v.lift(b), 0)
	}
	return traced
}

// onMap returns the area inside a traced ring, between the longitudes ±180. A ring that goes around the globe holds a pole.
func onMap(ring []geom.XY, north bool) (geom.Geometry, error) {
	first, last := ring[0], ring[len(ring)-1]
	if lap := math.Round((last.X-first.X)/360) * 360; lap != 0 {
		// Enough laps for the middle ones to fill the map, wherever the ring starts.
		var laps []geom.XY
		for i := -2.0; i <= 2; i++ {
			for _, p := range ring[:len(ring)-1] {
				laps = append(laps, geom.XY{X: p.X + i*lap, Y: p.Y})
			}
		}
		pole := -90.0
		if north {
			pole = 90
		}
		return clipped(append(laps, geom.XY{X: laps[len(laps)-1].X, Y: pole}, geom.XY{X: laps[0].X, Y: pole}, laps[0]), 0)
	}
	ring[len(ring)-1] = first
	if !slices.ContainsFunc(ring, func(p geom.XY) bool { return math.Abs(p.X) > 180 }) {
		return repair(areaOf(ring))
	}
	return clipped(ring, -360, 0, 360)
}

// clipped unites the parts of a ring's area that lie on the map after each shift of its longitudes.
func clipped(ring []geom.XY, shifts ...float64) (geom.Geometry, error) {
	area, err := repair(areaOf(ring))
	var parts []geom.Geometry
	for i := 0; err == nil && i < len(shifts); i++ {
		var part geom.Geometry
		part, err = geom.Intersection(area.TransformXY(func(p geom.XY) geom.XY { return geom.XY{X: p.X + shifts[i], Y: p.Y} }),
			geom.NewEnvelope(geom.XY{X: -180, Y: -90}, geom.XY{X: 180, Y: 90}).AsGeometry())
		parts = append(parts, part.TransformXY(func(p geom.XY) geom.XY {
			if math.Abs(p.X) > 180-1e-11 {
				p.X = math.Copysign(180, p.X)
			}
			return p
		}))
	}
	return areas(geom.NewGeometryCollection(parts).AsGeometry()), err
}
