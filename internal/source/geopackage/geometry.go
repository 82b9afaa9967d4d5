package geopackage

import (
	"encoding/binary"

	"github.com/peterstace/simplefeatures/geom"

	"github.com/atlas/atlas/internal/base/geometry"
	"github.com/atlas/atlas/internal/source/gis"
	"github.com/atlas/atlas/internal/source/value"
)

// envelopeSizes are by the indicator in a header's flags.
var envelopeSizes = []int{0, 32, 48, 48, 64}

func orderOf(flag byte) binary.ByteOrder {
	if flag&1 == 1 {
		return binary.LittleEndian
	}
	return binary.BigEndian
}

// geometry reads GeoPackageBinary: "GP", a version, flags, the reference system, an envelope and WKB.
func (r *rows) geometry(blob []byte) value.Value {
	const headerSize, extended, lastCurve = 8, 1 << 5, 14
	if len(blob) < headerSize || string(blob[:3]) != "GP\x00" {
		return gis.Broken("the geometry does not start as a GeoPackage's does")
	}
	flags := blob[3]
	envelope, system := int(flags>>1&7), int(int32(orderOf(flags).Uint32(blob[4:])))
	switch {
	case flags&extended != 0:
		return gis.Broken("the geometry is of a vendor's own type: have it exported as points, lines or polygons")
	case envelope >= len(envelopeSizes) || len(blob) < headerSize+envelopeSizes[envelope]+5:
		return gis.Broken("the geometry is damaged or cut short")
	case system != r.system:
		return gis.Broken("the geometry is in the reference system %d, and its layer in %d", system, r.system)
	}
	wkb := blob[headerSize+envelopeSizes[envelope]:]
	if kind := orderOf(wkb[0]).Uint32(wkb[1:]) % 1000; kind > geometry.Collection && kind <= lastCurve {
		return gis.Broken("the geometry is a curve, which Atlas does not read: have it exported with straight segments, as ogr2ogr -nlt CONVERT_TO_LINEAR does")
	}
	// This checks the counts, on whose word the library allocates.
	v := value.FromWKB(wkb)
	if v.Kind == value.Broken {
		return v
	}
	g, err := geom.UnmarshalWKB([]byte(v.Text), geom.NoValidate{})
	if err != nil {
		return gis.Broken("the geometry is malformed: %v", err)
	}
	return r.Value(g, r.srid)
}
