// Package geometry judges and describes WKB geometries.
package geometry

import (
	"errors"
	"fmt"
	"math"

	"github.com/peterstace/simplefeatures/geom"
)

const wgs84 = 4326

// parse reads WKB without judging it.
func parse(wkb []byte) (geom.Geometry, error) {
	// The library allocates whatever a count claims, so the counts are first held against the length.
	wkb, _, err := ISO(wkb)
	if err != nil {
		return geom.Geometry{}, err
	}
	return geom.UnmarshalWKB(wkb, geom.NoValidate{})
}

// Validate says why WKB is no valid simple feature, or lies off the globe if the SRID is 4326.
func Validate(wkb []byte, srid int) error {
	g, err := parse(wkb)
	if err != nil {
		return err
	}
	positions := g.DumpCoordinates()
	for i := range positions.Length() {
		switch p := positions.Get(i); {
		case !finite(p.X) || !finite(p.Y) || !finite(p.Z):
			return errors.New("a coordinate is not finite")
		case srid == wgs84 && (math.Abs(p.X) > 180 || math.Abs(p.Y) > 90):
			return fmt.Errorf("(%v %v) is no longitude and latitude", p.X, p.Y)
		}
	}
	return validate(g)
}

func finite(f float64) bool { return !math.IsNaN(f) && !math.IsInf(f, 0) }

func validate(g geom.Geometry) error {
	switch g.Type() {
	case geom.TypePolygon:
		return validatePolygons([]geom.Polygon{g.MustAsPolygon()})
	case geom.TypeMultiPolygon:
		return validatePolygons(g.MustAsMultiPolygon().Dump())
	case geom.TypeGeometryCollection:
		collection := g.MustAsGeometryCollection()
		for i := range collection.NumGeometries() {
			if err := validate(collection.GeometryN(i)); err != nil {
				return err
			}
		}
		return nil
	default:
		return g.Validate()
	}
}

// Text returns the WKT of a geometry, valid or not, and whether the bytes are WKB.
func Text(wkb []byte) (string, bool) {
	g, err := parse(wkb)
	if err != nil {
		return "", false
	}
	return g.AsText(), true
}
