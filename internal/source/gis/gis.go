// Package gis is what the readers of GIS formats share: the geometry column, its reference system, and ESRI's shapes.
package gis

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/peterstace/simplefeatures/geom"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/source"
	"github.com/atlas/atlas/internal/source/value"
)

// UnknownSRID is the Options.SRID for coordinates in a system that has no code.
const UnknownSRID = -1

const column = "geometry"

// Options say how geometries are read.
type Options struct {
	// SRID is 0 if the data must tell.
	SRID  int
	DropZ bool
}

// Settle returns the column's SRID, given the one that was recognised in the data, or 0 and why none was.
func (o Options) Settle(found int, whyNone string) (int, error) {
	switch {
	case found == 0 && o.SRID == 0:
		return 0, fmt.Errorf("%s: set SRID to the EPSG code of its coordinates, or to source.UnknownSRID", whyNone)
	case found == 0:
		return max(o.SRID, 0), nil
	case o.SRID != 0 && horizontal(o.SRID) != horizontal(found):
		return 0, fmt.Errorf("it says that its coordinates are in EPSG:%d, but SRID is %d: remove the option, and convert with ST_Transform", found, o.SRID)
	}
	return cmp.Or(o.SRID, horizontal(found)), nil
}

// horizontal turns WGS 84 with heights, which GDAL gives to whatever it converts from GeoJSON with heights, into WGS 84.
func horizontal(srid int) int {
	const wgs84, withHeights = 4326, 4979
	if srid == withHeights {
		return wgs84
	}
	return srid
}

// Unrecognised is the reason to give Settle for a system with that name.
func Unrecognised(name string) string {
	return fmt.Sprintf("its reference system %s is not one that Atlas recognises", value.Quote(name))
}

// Value returns a geometry as a cell.
func (o Options) Value(g geom.Geometry, srid int) value.Value {
	if o.DropZ {
		g = g.Force2D()
	}
	return value.Value{Kind: value.Geometry, Text: string(g.AsBinary()), SRID: int32(srid)}
}

// Columns returns the attributes followed by the geometry, under the names that GeoJSON's would have.
func Columns(attributes schema.Schema, srid int) schema.Schema {
	var all schema.Schema
	for _, f := range attributes {
		if strings.EqualFold(f.Name, column) {
			f.Name = "properties_" + f.Name
		}
		all = append(all, f)
	}
	return append(all, schema.Geometry(column, srid))
}

// Fact names the reference system for `atlas inspect`.
func Fact(srid int) source.Fact {
	if srid == 0 {
		return source.Fact{Name: "reference system", Value: "unknown"}
	}
	return source.Fact{Name: "reference system", Value: "EPSG:" + strconv.Itoa(srid)}
}

// Broken returns a cell that fits no column, for the reason given.
func Broken(format string, args ...any) value.Value {
	return value.Value{Kind: value.Broken, Text: fmt.Sprintf(format, args...)}
}

// Double returns the cell of a double that may be printed with more digits than it has, as in 0.10000000000000001.
func Double(text string) value.Value { return value.Value{Kind: value.Computed, Text: text} }
