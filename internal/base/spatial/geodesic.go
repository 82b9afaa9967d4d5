package spatial

import (
	"math"

	"github.com/peterstace/simplefeatures/geom"
)

// Shortest paths on the WGS 84 spheroid, by Vincenty's series, which are right to a tenth of a millimeter.
// A position has its longitude as X, in degrees. An azimuth is in radians, clockwise from north.

const (
	equatorialRadius = 6378137.0
	flattening       = 1 / 298.257223563
	polarRadius      = equatorialRadius * (1 - flattening)
	eccentricity2    = flattening * (2 - flattening)
	degree           = math.Pi / 180
)

// reduced returns the sine and the cosine of a latitude on the auxiliary sphere.
func reduced(latitude float64) (sin, cos float64) {
	sin, cos = math.Sincos(latitude * degree)
	sin *= 1 - flattening
	norm := math.Hypot(sin, cos)
	return sin / norm, cos / norm
}

// arc is a geodesic's image on the auxiliary sphere.
type arc struct {
	// sinEquator is the sine of its azimuth at the equator, and cosMiddle the cosine of twice the angle from there to its middle.
	sinEquator, cosMiddle float64
	angle                 float64
}

// lag is how much less longitude the geodesic covers than its image.
func (a arc) lag() float64 {
	cos2 := 1 - a.sinEquator*a.sinEquator
	c := flattening / 16 * cos2 * (4 + flattening*(4-3*cos2))
	sin, cos := math.Sincos(a.angle)
	return (1 - c) * flattening * a.sinEquator * (a.angle + c*sin*(a.cosMiddle+c*cos*(2*a.cosMiddle*a.cosMiddle-1)))
}

// scale returns the terms by which the geodesic's length is radius × (angle − excess).
func (a arc) scale() (radius, excess float64) {
	u := (1 - a.sinEquator*a.sinEquator) * eccentricity2 / (1 - eccentricity2)
	b := u / 1024 * (256 + u*(-128+u*(74-47*u)))
	sin, cos := math.Sincos(a.angle)
	m := a.cosMiddle
	return polarRadius * (1 + u/16384*(4096+u*(-768+u*(320-175*u)))), b * sin * (m + b/4*(cos*(2*m*m-1)-b/6*m*(4*sin*sin-3)*(4*m*m-3)))
}

func (a arc) length() float64 {
	radius, excess := a.scale()
	return radius * (a.angle - excess)
}

// geodesic returns the distance between two positions, and the azimuth at the first. That is NaN if they are nearly antipodal.
func geodesic(from, to geom.XY) (meters, azimuth float64) {
	sin1, cos1 := reduced(from.Y)
	sin2, cos2 := reduced(to.Y)
	span := math.Remainder(to.X-from.X, 360) * degree
	for turn, round := span, 0; round < 20 && math.Abs(turn) <= math.Pi; round++ {
		sinTurn, cosTurn := math.Sincos(turn)
		east, north := cos2*sinTurn, cos1*sin2-sin1*cos2*cosTurn
		sin, cos := math.Hypot(east, north), sin1*sin2+cos1*cos2*cosTurn
		if sin == 0 && cos > 0 {
			return 0, 0
		}
		a := arc{sinEquator: cos1 * east / sin, angle: math.Atan2(sin, cos)}
		if off := 1 - a.sinEquator*a.sinEquator; off > 0 {
			a.cosMiddle = cos - 2*sin1*sin2/off
		}
		next := span + a.lag()
		if math.Abs(next-turn) < 1e-14 && a.angle < 3 {
			return a.length(), math.Atan2(east, north)
		}
		turn = next
	}
	return antipodal(from.Y, to.Y, math.Abs(span)), math.NaN()
}

// antipodal searches for the azimuth, where the iteration may not settle. From the position that is farther from the equator, mirrored
// to the south, the longitude at which a geodesic first reaches the other's latitude going north rises with the azimuth.
func antipodal(latitude1, latitude2, span float64) float64 {
	if math.Abs(latitude1) < math.Abs(latitude2) {
		latitude1, latitude2 = latitude2, latitude1
	}
	if math.Abs(latitude1) < 1e-8 && span <= (1-flattening)*math.Pi {
		return equatorialRadius * span
	}
	if !math.Signbit(latitude1) {
		latitude1, latitude2 = -latitude1, -latitude2
	}
	sin1, cos1 := reduced(latitude1)
	sin2, _ := reduced(latitude2)
	var a arc
	// The search is over the angle from due east, near which the longitude changes fastest and floats are densest.
	for low, high, round := -math.Pi/2, math.Pi/2, 0; round < 100; round++ {
		middle := (low + high) / 2
		south, east := math.Sincos(middle)
		north1 := -south * cos1
		north2 := math.Sqrt(max(0, north1*north1+(sin1-sin2)*(sin1+sin2)))
		start, end := math.Atan2(sin1, north1), math.Atan2(sin2, north2)
		a = arc{sinEquator: east * cos1, cosMiddle: math.Cos(start + end), angle: end - start}
		if math.Atan2(a.sinEquator*sin2, north2)-math.Atan2(a.sinEquator*sin1, north1)-a.lag() < span {
			low = middle
		} else {
			high = middle
		}
	}
	return a.length()
}

// destination returns where a geodesic leads.
func destination(from geom.XY, azimuth, meters float64) geom.XY {
	sin1, cos1 := reduced(from.Y)
	east, north := math.Sincos(azimuth)
	start, a := math.Atan2(sin1, cos1*north), arc{sinEquator: cos1 * east}
	for range 6 {
		radius, excess := a.scale()
		a.angle = meters/radius + excess
		a.cosMiddle = math.Cos(2*start + a.angle)
	}
	sin, cos := math.Sincos(a.angle)
	latitude := math.Atan2(sin1*cos+cos1*sin*north, (1-flattening)*math.Hypot(a.sinEquator, sin1*sin-cos1*cos*north))
	turn := math.Atan2(sin*east, cos1*cos-sin1*sin*north) - a.lag()
	return geom.XY{X: math.Remainder(from.X+turn/degree, 360), Y: latitude / degree}
}
