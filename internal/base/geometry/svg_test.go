package geometry_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/peterstace/simplefeatures/geom"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/base/geometry"
)

func drawn(t *testing.T, srid int, texts ...string) geometry.Drawing {
	var wkbs [][]byte
	for _, text := range texts {
		g, err := geom.UnmarshalWKT(text, geom.NoValidate{})
		require.NoError(t, err)
		wkbs = append(wkbs, g.AsBinary())
	}
	return geometry.Draw(wkbs, srid, 200, 100, 400)
}

func TestDrawingHasNorthUp(t *testing.T) {
	require.Equal(t, []geometry.Figure{{Areas: "M60 90L140 10L140 90L60 10"}, {Lines: "M60 90L100 50", Dots: "M140 10h0"}, {}},
		drawn(t, 0, "POLYGON((0 0,8 8,8 0,0 8))", "GEOMETRYCOLLECTION(LINESTRING(0 0,4 4),POINT(8 8))", "POINT EMPTY").Figures)
}

func TestDrawingAcrossTheAntimeridian(t *testing.T) {
	got := drawn(t, 4326, "POLYGON((179 -1,-179 -1,-179 1,179 -1))", "POINT(-178 0)", "LINESTRING(178 0,180 0)", "POINT(500000 5000000)")
	require.Equal(t, drawn(t, 4326, "POLYGON((-1 -1,1 -1,1 1,-1 -1))", "POINT(2 0)", "LINESTRING(-2 0,0 0)", "POINT EMPTY").Figures, got.Figures)
	require.Equal(t, []geometry.GridLine{{At: 20, Label: "178°E"}, {At: 100, Label: "180°"}, {At: 180, Label: "178°W"}}, got.Columns)
	require.Equal(t, "M20 50L180 50", drawn(t, 4326, "LINESTRING(-180 0,180 0)").Figures[0].Lines)
}

func TestDrawingIsBounded(t *testing.T) {
	var zigzag, islands []string
	for i := range 5000 {
		zigzag, islands = append(zigzag, fmt.Sprint(i, " ", i%2*5000)), append(islands, fmt.Sprintf("((%[1]d 0,%[1]d 900,0 0,%[1]d 0))", i))
	}
	for _, f := range drawn(t, 0, "LINESTRING("+strings.Join(zigzag, ",")+")", "MULTIPOLYGON("+strings.Join(islands, ",")+")").Figures {
		require.InDelta(t, 200, strings.Count(f.Areas+f.Lines+f.Dots, " "), 10)
	}
	line := geom.NewLineString(geom.NewSequence([]float64{0, 0, math.NaN(), 1, 1e308, math.Inf(1), 5e-324, 0}, geom.DimXY))
	require.Equal(t, []geometry.Figure{{Dots: "M100 50h0"}, {}}, geometry.Draw([][]byte{line.AsBinary(), []byte("junk")}, 0, 200, 100, 400).Figures)
}
