package airspace

import (
	"math"

	"github.com/paulmach/orb"
	"github.com/paulmach/orb/clip"
	"github.com/paulmach/orb/geo"
)

const (
	// marginMetres is how far a zone reaches from its runway.
	marginMetres = 2000
	// longestMetres is more than any runway's length. Ends that are further apart are a mistake in the data.
	longestMetres = 15_000
	// arcSteps is the number of straight edges in a half circle.
	arcSteps = 16
	// decimals rounds coordinates to about 10 cm, so that the last bits of a sine do not differ between machines.
	decimals = 1e6
)

var globe = orb.Bound{Min: orb.Point{-180, -90}, Max: orb.Point{180, 90}}

// zone returns the area within the margin of a runway. Where only one end can be trusted,
// the runway may lie in any direction, and the zone is a circle that allows for its length.
func zone(ends []orb.Point, lengthMetres float64) orb.Geometry {
	from, to, radius := ends[0], ends[len(ends)-1], float64(marginMetres)
	if apart := geo.DistanceHaversine(from, to); apart == 0 || apart > longestMetres {
		to, radius = from, radius+min(max(lengthMetres, 0), longestMetres)
	}
	// Near a pole, straight edges in degrees no longer follow the outline, so the zone is the whole cap.
	reach := (radius + geo.DistanceHaversine(from, to)) / orb.EarthRadius * 180 / math.Pi
	if 90-math.Abs(from.Lat()) < 2*reach {
		polar := globe
		if from.Lat() > 0 {
			polar.Min[1] = from.Lat() - reach
		} else {
			polar.Max[1] = from.Lat() + reach
		}
		return orb.Round(polar.ToPolygon(), decimals)
	}
	to[0] = from.Lon() + math.Remainder(to.Lon()-from.Lon(), 360)
	return onGlobe(outline(from, to, radius))
}

// outline joins half circles around the two ends, anticlockwise. Its longitudes may pass ±180.
func outline(from, to orb.Point, radius float64) orb.Ring {
	outward := [2]float64{180, 0}
	if from != to {
		outward = [2]float64{geo.Bearing(to, from), geo.Bearing(from, to)}
	}
	var ring orb.Ring
	for i, end := range []orb.Point{from, to} {
		for step := range arcSteps + 1 {
			if step < arcSteps || from != to {
				ring = append(ring, geo.PointAtBearingAndDistance(end, outward[i]+90-180*float64(step)/arcSteps, radius))
			}
		}
	}
	return orb.Round(append(ring, ring[0]), decimals).(orb.Ring)
}

// onGlobe cuts a ring in two where it crosses the 180th meridian.
func onGlobe(ring orb.Ring) orb.Geometry {
	var parts orb.MultiPolygon
	for _, turn := range []float64{0, -360, 360} {
		turned := ring.Clone()
		for i := range turned {
			turned[i][0] += turn
		}
		if bound := turned.Bound(); bound.Min.Lon() < 180 && bound.Max.Lon() > -180 {
			parts = append(parts, orb.Polygon{clip.Ring(globe, turned)})
		}
	}
	if len(parts) == 1 {
		return parts[0]
	}
	return orb.Round(parts, decimals)
}
