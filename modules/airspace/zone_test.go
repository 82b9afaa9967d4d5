package airspace

import (
	"math/rand/v2"
	"testing"

	"github.com/paulmach/orb"
	"github.com/paulmach/orb/encoding/wkb"
	"github.com/paulmach/orb/geo"
	"github.com/paulmach/orb/planar"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/base/geometry"
)

func wrapped(p orb.Point) orb.Point {
	for p[0] > 180 {
		p[0] -= 360
	}
	for p[0] < -180 {
		p[0] += 360
	}
	return p
}

func covers(shape orb.Geometry, p orb.Point) bool {
	if one, ok := shape.(orb.Polygon); ok {
		shape = orb.MultiPolygon{one}
	}
	return planar.MultiPolygonContains(shape.(orb.MultiPolygon), wrapped(p))
}

func TestZonesAreValidAndKeepTheirMarginAllOverTheGlobe(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	split := 0
	for i := range 3000 {
		from := orb.Point{random.Float64()*360 - 180, random.Float64()*170 - 85}
		switch i % 3 {
		case 1:
			from = wrapped(orb.Point{179.95 + random.Float64()/10, from.Lat()})
		case 2:
			from[1] = (90 - random.Float64()/2) * float64(1-i%2*2)
		}
		heading := random.Float64() * 360
		to := wrapped(geo.PointAtBearingAndDistance(from, heading, 1+random.Float64()*5000))
		shape := zone([]orb.Point{from, to}, 0)
		require.NoError(t, geometry.Validate(wkb.MustMarshal(shape), 4326), "%v to %v", from, to)
		for _, end := range []orb.Point{from, to} {
			require.True(t, covers(shape, geo.PointAtBearingAndDistance(end, random.Float64()*360, 1900)), "%v to %v", from, to)
		}
		if i%3 != 2 {
			require.False(t, covers(shape, geo.PointAtBearingAndDistance(from, heading+90+random.Float64()*180, 2100)), "%v to %v", from, to)
		}
		if _, ok := shape.(orb.MultiPolygon); ok {
			split++
		}
	}
	require.Positive(t, split)
}

func TestZoneOfARunwayWithOneUsableEndIsACircle(t *testing.T) {
	end := orb.Point{8, 47}
	for _, ends := range [][]orb.Point{{end}, {end, end}, {end, {-8, 47}}} {
		shape := zone(ends, 1000)
		require.NoError(t, geometry.Validate(wkb.MustMarshal(shape), 4326))
		require.True(t, covers(shape, geo.PointAtBearingAndDistance(end, 200, 2900)))
		require.False(t, covers(shape, geo.PointAtBearingAndDistance(end, 270, 3100)))
	}
}
