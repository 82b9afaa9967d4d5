package gis_test

import (
	"testing"

	"github.com/peterstace/simplefeatures/geom"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/source/gis"
)

func TestRingsBecomePolygons(t *testing.T) {
	const (
		shell, shellTurned = "(0 0,0 9,9 9,9 0,0 0)", "(0 0,9 0,9 9,0 9,0 0)"
		hole, holeTurned   = "(1 1,8 1,8 8,1 8,1 1)", "(1 1,1 8,8 8,8 1,1 1)"
	)
	for name, c := range map[string][2]string{
		"the hole comes first":    {hole + "," + shell, "(" + shellTurned + "," + holeTurned + ")"},
		"all wound the other way": {shellTurned + "," + holeTurned, "(" + shellTurned + "," + holeTurned + ")"},
		"a pond on an island in a lake": {
			"(4 4,5 4,5 5,4 4)," + shell + ",(2 2,2 7,7 7,7 2,2 2)," + hole,
			"(" + shellTurned + "," + holeTurned + "),((2 2,7 2,7 7,2 7,2 2),(4 4,5 5,5 4,4 4))",
		},
		"a hole that touches just outside": {
			"(0 0,0 9,9 9,9 3,0 0),(0.8999999999999999 0.2999999999999999,1 2,0.5 2,0.8999999999999999 0.2999999999999999)",
			"((0 0,9 3,9 9,0 9,0 0),(0.8999999999999999 0.2999999999999999,0.5 2,1 2,0.8999999999999999 0.2999999999999999))",
		},
		"an island that touches just inside": {shell + ",(8.999999 4,11 3,11 5,8.999999 4)", "(" + shellTurned + "),((8.999999 4,11 3,11 5,8.999999 4))"},
		"a hole that touches":                {shell + ",(9 4,5 5,5 3,9 4)", "(" + shellTurned + ",(9 4,5 3,5 5,9 4))"},
		"in the box but not the shell":       {"(0 0,0 9,9 9,0 0),(6 1,8 1,8 3,6 1)", "((0 0,9 9,0 9,0 0)),((6 1,8 1,8 3,6 1))"},
		"a bow tie stays as it is":           {"(0 0,2 2,2 0,0 2,0 0)", "((0 0,2 2,2 0,0 2,0 0))"},
	} {
		rings, err := geom.UnmarshalWKT("MULTILINESTRING(" + c[0] + ")")
		require.NoError(t, err)
		got, err := gis.Shape(gis.Rings, rings.MustAsMultiLineString().Coordinates())
		require.NoError(t, err)
		require.Equal(t, "MULTIPOLYGON("+c[1]+")", got.AsText(), name)
	}
}
