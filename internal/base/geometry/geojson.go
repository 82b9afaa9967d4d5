package geometry

import (
	"errors"
	"fmt"
	"math"
)

// GeoJSON returns a geometry as RFC 7946 has it, with shells that run counterclockwise. srid is 4326, or 0 if the system is unknown.
func GeoJSON(wkb []byte, srid int) ([]byte, error) {
	g, err := parse(wkb)
	if err != nil {
		return nil, err
	}
	if g.CoordinatesType().IsMeasured() {
		return nil, errors.New("the geometry has measures, which GeoJSON cannot hold: write Parquet, or ingest it with DropZ")
	}
	positions := g.DumpCoordinates()
	for i := range positions.Length() {
		switch p := positions.Get(i); {
		case !finite(p.X) || !finite(p.Y) || !finite(p.Z):
			return nil, errors.New("a coordinate is not finite, which GeoJSON cannot hold: leave the row out, or write Parquet")
		case srid == 0 && (math.Abs(p.X) > 180 || math.Abs(p.Y) > 90):
			return nil, fmt.Errorf("(%v %v) is no longitude and latitude: convert the column to 4326 with ST_Transform", p.X, p.Y)
		}
	}
	return g.ForceCCW().MarshalJSON()
}
