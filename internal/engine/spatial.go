package engine

import (
	"context"
	"strings"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/base/spatial"
	"github.com/atlas/atlas/internal/base/sqltext"
)

// The functions behind those of spatial SQL. A bound plan has SpatialPrefix before a name such as st_contains.
const (
	SpatialPrefix = schema.Reserved
	// NearFunction(region, geometry, distance) reports whether what lies within the distance meets a region from Spatial.Region.
	NearFunction = SpatialPrefix + "near"
	// NearStoredFunction(region, wkb) is that for a stored value and no distance. It spares DuckDB reading the value.
	NearStoredFunction = SpatialPrefix + "near_stored"
	// BoundFunction(geometry, meters, side) is one of the four sides of a box that holds its spatial.Reach, in the order of a spatial.Box.
	BoundFunction = SpatialPrefix + "bound"
	// CurveFunction(geometry) is its spatial.Curve.
	CurveFunction = SpatialPrefix + "curve"
)

// The columns that Spatial.Pair adds to the left and the right rows. They are equal in a pair.
const (
	PairColumn    = schema.Reserved + "pair"
	PartnerColumn = schema.Reserved + "partner"
)

// Spatial indexes geometries, for as long as its session lasts.
type Spatial interface {
	// Pair evaluates both sides. It returns the left rows, and each right row once for every left one with which the
	// predicate holds and whose keys may be equal.
	Pair(ctx context.Context, p Pairing) (left, right string, _ error)
	// Region returns the places near the rows, and their number for NearFunction.
	Region(ctx context.Context, s Side, meters bool) (*spatial.Region, int64, error)
}

// Pairing is the condition of a spatial join.
type Pairing struct {
	// Predicate is a key of spatial.Predicates. Its first argument is the left geometry, unless Reversed is set.
	Predicate   string
	Reversed    bool
	Left, Right Side
}

// Side is a query, and expressions over its columns.
type Side struct {
	Rows, Geometry string
	// Distance is a DOUBLE. That of a pair is the sum of both sides'.
	Distance string
	Keys     []string
}

// SortKeys returns what to order stored rows by, so that those with close values in the named columns come together.
func SortKeys(columns schema.Schema, names []string) []string {
	return sqltext.Map(names, func(name string) string {
		if f, _ := columns.Find(name); isGeometry(f) {
			return CurveFunction + "(TRY(st_geomfromwkb(" + sqltext.Name(name) + ")))"
		}
		return sqltext.Name(name)
	})
}

func isGeometry(f schema.Field) bool {
	_, ok := f.SRID()
	return ok
}

// WithSystemOf gives a value the reference system of a column, if that is a geometry.
func WithSystemOf(c Column, value string) string {
	if c.Type == "GEOMETRY" {
		return "CAST(" + value + " AS GEOMETRY)"
	}
	if system, ok := strings.CutPrefix(c.Type, "GEOMETRY("); ok && strings.HasSuffix(system, ")") {
		return "st_setcrs(" + value + ", " + system
	}
	return value
}
