package geometry_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/peterstace/simplefeatures/geom"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/base/geometry"
)

func TestValidate(t *testing.T) {
	const shell = "(0 0,10 0,10 10,0 10,0 0)"
	for wkt, valid := range map[string]bool{
		"POINT(180 -90)":                           true,
		"POINT EMPTY":                              true,
		"POINT Z(1 2 3000)":                        true,
		"LINESTRING(0 0,2 2,0 2,2 0)":              true,
		"POLYGON EMPTY":                            true,
		"POLYGON(" + shell + ",(1 1,2 1,2 2,1 1))": true,
		"POLYGON(" + shell + ",(0 5,2 4,2 6,0 5))": true,
		"MULTIPOLYGON((" + shell + ",(1 1,9 1,9 9,1 9,1 1)),((2 2,3 2,3 3,2 2)))": true,

		"POINT(181 0)":                                                  false,
		"POINT(0 90.5)":                                                 false,
		"LINESTRING(1 1,1 1)":                                           false,
		"POLYGON((0 0,1 0,1 1,0 1))":                                    false,
		"POLYGON((0 0,2 2,2 0,0 2,0 0))":                                false,
		"POLYGON(" + shell + ",(20 1,22 1,22 2,20 1))":                  false,
		"POLYGON(" + shell + ",(9 1,12 1,12 2,9 1))":                    false,
		"POLYGON(" + shell + ",(1 1,3 3,3 1,1 3,1 1))":                  false,
		"POLYGON(" + shell + ",(0 5,5 4,10 5,0 5))":                     false,
		"MULTIPOLYGON((" + shell + "),((2 2,3 2,3 3,2 2)))":             false,
		"GEOMETRYCOLLECTION(POINT(0 0),POLYGON((0 0,2 2,2 0,0 2,0 0)))": false,
	} {
		g, err := geom.UnmarshalWKT(wkt, geom.NoValidate{})
		require.NoError(t, err, wkt)
		require.Equal(t, valid, geometry.Validate(g.AsBinary(), 4326) == nil, wkt)
	}
	require.NoError(t, geometry.Validate(geom.XY{X: 5e5, Y: 6e6}.AsPoint().AsBinary(), 3857))
	require.Error(t, geometry.Validate(line(0, 0, math.Inf(1), 1).AsBinary(), 0))
	require.Error(t, geometry.Validate(nil, 0))
	require.Error(t, geometry.Validate([]byte{1, 3, 0, 0, 0, 255, 255, 255, 255}, 0), "four billion rings in nine bytes")
}

func line(xys ...float64) geom.LineString {
	return geom.NewLineString(geom.NewSequence(xys, geom.DimXY))
}

func ring(x, y, radius float64, sides int) geom.LineString {
	var xys []float64
	for i := range sides + 1 {
		sin, cos := math.Sincos(2 * math.Pi * float64(i%sides) / float64(sides))
		xys = append(xys, x+radius*cos, y+radius*sin)
	}
	return line(xys...)
}

// Indexing the shell once for each hole, this takes minutes.
func TestLongShellWithManyHoles(t *testing.T) {
	rings := []geom.LineString{ring(0, 0, 80, 100_000)}
	for i := range 10_000 {
		rings = append(rings, ring(float64(i%100-50), float64(i/100-50), 0.3, 5))
	}
	require.NoError(t, geometry.Validate(geom.NewPolygon(rings).AsBinary(), 4326))
	require.ErrorContains(t, geometry.Validate(geom.NewPolygon(append(rings, ring(79, 79, 0.3, 5))).AsBinary(), 4326), "outside")
}

func TestLeavingOutHolesChangesNoVerdict(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	verdicts := map[bool]int{}
	for range 3000 {
		var polygons []geom.Polygon
		for range 1 + random.IntN(2) {
			x, radius := 30*random.Float64(), 1+12*random.Float64()
			rings := []geom.LineString{ring(x, 0, radius, 24)}
			for range random.IntN(3) {
				rings = append(rings, ring(x+radius*random.NormFloat64()/2, radius*random.NormFloat64()/2, radius*random.Float64()/3, 4))
			}
			polygons = append(polygons, geom.NewPolygon(rings))
		}
		g := geom.NewMultiPolygon(polygons)
		valid := g.Validate() == nil
		verdicts[valid]++
		require.Equal(t, valid, geometry.Validate(g.AsBinary(), 0) == nil, g.AsText())
	}
	require.Greater(t, min(verdicts[true], verdicts[false]), 500)
}
