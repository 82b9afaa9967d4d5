package spatial

import (
	"cmp"
	"slices"

	"github.com/peterstace/simplefeatures/geom"
)

// Overlay applies one of the library's set operations to valid shapes. An empty result has the type that its dimension would have.
func Overlay(a, b Shape, operation func(a, b geom.Geometry) (geom.Geometry, error), dimension int) (geom.Geometry, error) {
	both, err := operands(a, b)
	if err != nil {
		return geom.Geometry{}, err
	}
	result, err := operation(both[0], both[1])
	if result.IsEmpty() {
		result = emptyOf(dimension)
	}
	return result, err
}

func emptyOf(dimension int) geom.Geometry {
	return []geom.Geometry{geom.Point{}.AsGeometry(), geom.LineString{}.AsGeometry(), geom.Polygon{}.AsGeometry()}[dimension]
}

// Union unites any number of shapes. Their order may change how the result is spelled.
func Union(shapes []Shape) (geom.Geometry, error) {
	// Neighbours are united first, which keeps the partial results small.
	slices.SortStableFunc(shapes, func(a, b Shape) int { return cmp.Compare(Curve(a), Curve(b)) })
	all, err := operands(shapes...)
	if err != nil {
		return geom.Geometry{}, err
	}
	if len(all) == 1 {
		return geom.UnaryUnion(all[0])
	}
	return fold(all, geom.Union)
}

// fold combines geometries in halves. All at once, each edge would be cut by every other that crosses it.
func fold(all []geom.Geometry, operation func(a, b geom.Geometry) (geom.Geometry, error)) (geom.Geometry, error) {
	switch len(all) {
	case 0:
		return emptyOf(2), nil
	case 1:
		return all[0], nil
	}
	a, err := fold(all[:len(all)/2], operation)
	if err != nil {
		return a, err
	}
	b, err := fold(all[len(all)/2:], operation)
	if err != nil {
		return b, err
	}
	return operation(a, b)
}

// Collect gathers geometries: in a Multi type if all have one simple type.
func Collect(all []geom.Geometry) geom.Geometry {
	switch {
	case len(all) == 0 || slices.ContainsFunc(all, func(g geom.Geometry) bool { return g.Type() != all[0].Type() }):
	case all[0].IsPoint():
		return geom.NewMultiPoint(as(all, geom.Geometry.MustAsPoint)).AsGeometry()
	case all[0].IsLineString():
		return geom.NewMultiLineString(as(all, geom.Geometry.MustAsLineString)).AsGeometry()
	case all[0].IsPolygon():
		return geom.NewMultiPolygon(as(all, geom.Geometry.MustAsPolygon)).AsGeometry()
	}
	return geom.NewGeometryCollection(all).AsGeometry()
}

func as[T any](all []geom.Geometry, convert func(geom.Geometry) T) []T {
	converted := make([]T, len(all))
	for i, g := range all {
		converted[i] = convert(g)
	}
	return converted
}

// areas leaves out the lines and points of an overlay's result.
func areas(g geom.Geometry) geom.Geometry {
	found := slices.DeleteFunc(g.Dump(), func(part geom.Geometry) bool { return !part.IsPolygon() || part.IsEmpty() })
	switch len(found) {
	case 0:
		return emptyOf(2)
	case 1:
		return found[0]
	}
	return Collect(found)
}

// Members returns the geometries directly inside a collection or a Multi type, and false for any other.
func Members(g geom.Geometry) ([]geom.Geometry, bool) {
	collection, ok := g.AsGeometryCollection()
	if !ok {
		return g.Dump(), g.IsMultiPoint() || g.IsMultiLineString() || g.IsMultiPolygon()
	}
	members := make([]geom.Geometry, collection.NumGeometries())
	for i := range members {
		members[i] = collection.GeometryN(i)
	}
	return members, true
}
