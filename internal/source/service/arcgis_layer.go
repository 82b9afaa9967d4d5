package service

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/atlas/atlas/internal/base/geometry"
	"github.com/atlas/atlas/internal/source/gis"
	"github.com/atlas/atlas/internal/source/value"
)

// description is what a service says of a layer.
type description struct {
	Fields                 []field
	GeometryType           string
	HasZ, HasM             bool
	MaxRecordCount         int
	DatesInUnknownTimezone bool
	Extent                 struct{ SpatialReference reference }
}

type field struct{ Name, Type string }

// layout is what it takes to read a layer's features.
type layout struct {
	Fields []field
	// Kind is 0 for a table without geometries.
	Kind gis.Kind
	SRID int
	Z, M bool
	// Zoneless is set if the dates are readings of a clock in no known zone.
	Zoneless bool
}

var shapeKinds = map[string]gis.Kind{
	"esriGeometryPoint": gis.Point, "esriGeometryMultipoint": gis.Points, "esriGeometryPolyline": gis.Lines, "esriGeometryPolygon": gis.Rings,
}

// layout also returns the field of the object ids.
func (d description) layout(o gis.Options) (l layout, id string, err error) {
	at := slices.IndexFunc(d.Fields, func(f field) bool { return f.Type == "esriFieldTypeOID" })
	if at < 0 {
		return l, "", errors.New("it has no field of object ids: URL must be a layer of features or a table, and no group or raster")
	}
	l = layout{Kind: shapeKinds[d.GeometryType], Z: d.HasZ && !o.DropZ, M: d.HasM && !o.DropZ, Zoneless: d.DatesInUnknownTimezone}
	// A query returns none of these as an attribute.
	l.Fields = slices.DeleteFunc(slices.Clone(d.Fields), func(f field) bool {
		return slices.Contains([]string{"esriFieldTypeGeometry", "esriFieldTypeBlob", "esriFieldTypeRaster"}, f.Type)
	})
	found, name := d.Extent.SpatialReference.recognise()
	switch {
	case d.GeometryType == "":
	case l.Kind == 0:
		err = fmt.Errorf("its geometries are of the type %s, which Atlas does not read: use a layer of points, lines or polygons", value.Quote(d.GeometryType))
	case o.SRID == 0 && found == 0:
		err = fmt.Errorf("%s: set SRID to an EPSG code, such as 4326, for the service to convert to", gis.Unrecognised(name))
	default:
		l.SRID = max(0, cmp.Or(o.SRID, found))
	}
	return l, d.Fields[at].Name, err
}

// reference is ESRI's description of a reference system.
type reference struct {
	WKID, LatestWKID int
	WKT              string
}

// recognise returns the EPSG code, or 0, and a name.
func (r reference) recognise() (int, string) {
	const lastEPSG = 32767 // higher numbers are ESRI's own
	switch code := cmp.Or(r.LatestWKID, r.WKID); {
	case code == 0:
		return geometry.RecognisePRJ(r.WKT)
	case code == 102100 || code == 102113:
		return 3857, "EPSG:3857"
	case code > 0 && code <= lastEPSG:
		return code, "EPSG:" + strconv.Itoa(code)
	default:
		return 0, "ESRI:" + strconv.Itoa(code)
	}
}
