package airspace

import (
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/google/uuid"
	"github.com/paulmach/orb"
	"github.com/paulmach/orb/encoding/wkb"
	"github.com/paulmach/orb/planar"
)

const (
	airfieldKind = "airfield"
	ceilingFeet  = 2000
	metresInFoot = 0.3048
)

// runwayZones makes a row of gold.airspace for each runway that has a position.
func runwayZones(_ context.Context, in arrow.Record, out *array.RecordBuilder) error {
	id, length := in.Column(0).(*array.Int64), in.Column(4).(*array.Int32)
	airport, low, high := in.Column(1).(*array.String), in.Column(2).(*array.String), in.Column(3).(*array.String)
	for row := range int(in.NumRows()) {
		ends := append(position(in.Column(5), in.Column(6), row), position(in.Column(7), in.Column(8), row)...)
		if len(ends) == 0 {
			continue
		}
		var metres float64
		if length.IsValid(row) {
			metres = float64(length.Value(row)) * metresInFoot
		}
		shape, err := wkb.Marshal(zone(ends, metres))
		if err != nil {
			return fmt.Errorf("runway %d: %w", id.Value(row), err)
		}
		designation := strings.Trim(low.Value(row)+"/"+high.Value(row), "/")
		out.Field(0).(*array.StringBuilder).Append(airfieldKind)
		out.Field(1).(*array.StringBuilder).Append(uuid.NewSHA1(uuid.NameSpaceURL, fmt.Appendf(nil, "ourairports:runway:%d", id.Value(row))).String())
		out.Field(2).(*array.StringBuilder).Append(strings.TrimSpace(airport.Value(row) + " " + designation))
		appendFeetAboveGround(out.Field(3).(*array.StructBuilder), 0)
		appendFeetAboveGround(out.Field(4).(*array.StructBuilder), ceilingFeet)
		out.Field(5).(*array.BinaryBuilder).Append(shape)
	}
	return nil
}

// position returns a row's point, or none if it is missing or off the globe.
func position(longitudes, latitudes arrow.Array, row int) []orb.Point {
	p := orb.Point{longitudes.(*array.Float64).Value(row), latitudes.(*array.Float64).Value(row)}
	if longitudes.IsValid(row) && latitudes.IsValid(row) && math.Abs(p.Lon()) <= 180 && math.Abs(p.Lat()) <= 90 {
		return []orb.Point{p}
	}
	return nil
}

func appendFeetAboveGround(b *array.StructBuilder, feet float64) {
	b.Append(true)
	b.FieldBuilder(0).(*array.Float64Builder).Append(feet)
	b.FieldBuilder(1).(*array.StringBuilder).Append("ft")
	b.FieldBuilder(2).(*array.StringBuilder).Append("AGL")
}

// areas passes the rows whose geometry is a polygon, or several, with something inside.
func areas(_ context.Context, rows arrow.Record) ([]bool, error) {
	shapes := rows.Column(rows.Schema().FieldIndices("geometry")[0]).(*array.Binary)
	good := make([]bool, shapes.Len())
	for row := range good {
		switch shape, _ := wkb.Unmarshal(shapes.Value(row)); shape.(type) {
		case orb.Polygon, orb.MultiPolygon:
			good[row] = planar.Area(shape) != 0
		}
	}
	return good, nil
}
