package spatial

import (
	"cmp"
	"fmt"
	"math"

	"github.com/peterstace/simplefeatures/geom"
)

// InDegrees reports whether a system has longitudes and latitudes, on WGS 84 or as good as that.
func InDegrees(srid int) bool { return srid == 4326 || srid == 4258 || srid == 4269 }

// system converts from longitude and latitude, and back. A position that it cannot show is not finite.
type system struct {
	forward, inverse func(geom.XY) geom.XY
}

// systemOf takes ETRS89 and NAD83 for WGS 84, as PROJ does where it has no grid. They lie up to two meters apart.
func systemOf(srid int) (system, error) {
	same := func(p geom.XY) geom.XY { return p }
	switch zone := srid % 100; {
	case InDegrees(srid):
		return system{same, same}, nil
	case srid == 3857:
		return system{toWebMercator, fromWebMercator}, nil
	case srid/100 == 326 && zone >= 1 && zone <= 60, srid >= 25828 && srid <= 25837, srid >= 26901 && srid <= 26923:
		return utm(zone, 0), nil
	case srid/100 == 327 && zone >= 1 && zone <= 60:
		return utm(zone, 1e7), nil
	case srid == 0:
		return system{}, fmt.Errorf("the geometry has no reference system: name it with ST_SetSRID")
	}
	return system{}, fmt.Errorf("the reference system EPSG:%d is not one that Atlas can convert: it knows WGS 84 (4326), Web Mercator (3857), "+
		"ETRS89 (4258), NAD83 (4269) and their UTM zones", srid)
}

// CheckTransform fails unless Transform knows both systems.
func CheckTransform(from, to int) error {
	_, fromErr := systemOf(from)
	_, toErr := systemOf(to)
	if from == to && from != 0 {
		return nil
	}
	return cmp.Or(fromErr, toErr)
}

// Transform converts a geometry between two reference systems. It keeps Z and M.
func Transform(g geom.Geometry, from, to int) (geom.Geometry, error) {
	if err := CheckTransform(from, to); err != nil || from == to {
		return g, err
	}
	source, _ := systemOf(from)
	target, _ := systemOf(to)
	var err error
	g = g.TransformXY(func(p geom.XY) geom.XY {
		place := source.inverse(p)
		converted := target.forward(place)
		if checkPosition(place) != nil || !finite(converted.X+converted.Y) {
			err = fmt.Errorf("(%v %v) in EPSG:%d has no place in EPSG:%d", p.X, p.Y, from, to)
		}
		return converted
	})
	return g, err
}

func wrapped(longitude float64) float64 {
	if math.Abs(longitude) <= 180+1e-10 {
		return longitude
	}
	return math.Remainder(longitude, 360)
}

func toWebMercator(p geom.XY) geom.XY {
	if math.Abs(p.Y) == 90 {
		return geom.XY{X: math.NaN()}
	}
	return geom.XY{X: wrapped(p.X) * degree, Y: math.Asinh(math.Tan(p.Y * degree))}.Scale(equatorialRadius)
}

func fromWebMercator(p geom.XY) geom.XY {
	return geom.XY{X: wrapped(p.X / equatorialRadius / degree), Y: math.Atan(math.Sinh(p.Y/equatorialRadius)) / degree}
}

// Krüger's series for the transverse Mercator projection, in the third flattening.
const (
	n1           = flattening / (2 - flattening)
	n2, n3, n4   = n1 * n1, n1 * n1 * n1, n1 * n1 * n1 * n1
	utmRadius    = 0.9996 * equatorialRadius / (1 + n1) * (1 + n2/4 + n4/64)
	falseEasting = 500_000
	// utmReach is the easting, in radii, beyond which the series are off by more than a centimeter.
	utmReach = 1.0
)

var (
	toGrid   = []float64{n1/2 - 2*n2/3 + 5*n3/16 + 41*n4/180, 13*n2/48 - 3*n3/5 + 557*n4/1440, 61*n3/240 - 103*n4/140, 49561 * n4 / 161280}
	fromGrid = []float64{-n1/2 + 2*n2/3 - 37*n3/96 + n4/360, -n2/48 - n3/15 + 437*n4/1440, -17*n3/480 + 37*n4/840, -4397 * n4 / 161280}
)

func corrected(p geom.XY, series []float64) geom.XY {
	if math.Abs(p.X) > utmReach {
		return geom.XY{X: math.NaN()}
	}
	sum := p
	for i, c := range series {
		k := 2 * float64(i+1)
		sum = sum.Add(geom.XY{X: math.Cos(k*p.Y) * math.Sinh(k*p.X), Y: math.Sin(k*p.Y) * math.Cosh(k*p.X)}.Scale(c))
	}
	return sum
}

func utm(zone int, falseNorthing float64) system {
	meridian, origin, e := float64(6*zone-183), geom.XY{X: falseEasting, Y: falseNorthing}, math.Sqrt(eccentricity2)
	return system{
		forward: func(p geom.XY) geom.XY {
			sin, cos := math.Sincos((p.X - meridian) * degree)
			tan := math.Sinh(math.Asinh(math.Tan(p.Y*degree)) - e*math.Atanh(e*math.Sin(p.Y*degree)))
			return corrected(geom.XY{X: math.Asinh(sin / math.Hypot(tan, cos)), Y: math.Atan2(tan, cos)}, toGrid).Scale(utmRadius).Add(origin)
		},
		inverse: func(p geom.XY) geom.XY {
			p = corrected(p.Sub(origin).Scale(1/utmRadius), fromGrid)
			sin, cos := math.Sincos(p.Y)
			isometric := math.Asinh(sin / math.Hypot(math.Sinh(p.X), cos))
			var latitude float64
			for range 8 {
				latitude = math.Atan(math.Sinh(isometric + e*math.Atanh(e*math.Sin(latitude))))
			}
			return geom.XY{X: wrapped(meridian + math.Atan2(math.Sinh(p.X), cos)/degree), Y: latitude / degree}
		},
	}
}
