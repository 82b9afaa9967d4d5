package duckdb

import (
	"bytes"
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/peterstace/simplefeatures/geom"

	"github.com/atlas/atlas/internal/base/spatial"
	"github.com/atlas/atlas/internal/base/sqltext"
)

// The functions of spatial SQL, which docs/spatial.md lists. Each has the name and the meaning that it has in PostGIS.

type call = func(a *arguments) (any, error)

func (a *arguments) geometry(i int) geom.Geometry { return a.shapes[i].Geometry() }

func (a *arguments) position(i int) geom.XY { return geom.XY{X: a.number(i), Y: a.number(i + 1)} }

func (a *arguments) geometries(i int) ([]geom.Geometry, error) {
	shapes, err := a.list(i)
	return sqltext.Map(shapes, spatial.Shape.Geometry), err
}

type wkbWriter interface{ AsBinary() []byte }

func wkb[G wkbWriter](g G, err error) (any, error) { return g.AsBinary(), err }

// ifSo gives NULL unless ok is set.
func ifSo[T any](value T, ok bool) (any, error) {
	if !ok {
		return nil, nil
	}
	return value, nil
}

func value[T any](of func(geom.Geometry) T) call {
	return func(a *arguments) (any, error) { return of(a.geometry(0)), nil }
}

func derived[G wkbWriter](of func(geom.Geometry) G) call {
	return func(a *arguments) (any, error) { return of(a.geometry(0)).AsBinary(), nil }
}

func spatialFunctions() []udf {
	return slices.Concat(constructors(), accessors(), relations(), measures(), derivations())
}

func constructors() []udf {
	point := func(a *arguments) (any, error) { return a.position(0).AsPoint().AsBinary(), nil }
	return []udf{
		{"st_point", "dd>g", point},
		{"st_makepoint", "dd>g", point},
		{"st_makepoint", "ddd>g", func(a *arguments) (any, error) {
			return geom.NewPoint(geom.Coordinates{XY: a.position(0), Z: a.number(2), Type: geom.DimXYZ}).AsBinary(), nil
		}},
		{"st_makeenvelope", "dddd>g", func(a *arguments) (any, error) {
			low, high := a.position(0), a.position(2)
			ring := geom.NewSequence([]float64{low.X, low.Y, low.X, high.Y, high.X, high.Y, high.X, low.Y, low.X, low.Y}, geom.DimXY)
			return geom.NewPolygon([]geom.LineString{geom.NewLineString(ring)}).AsBinary(), nil
		}},
		{"st_geomfromtext", "s>g", func(a *arguments) (any, error) { return wkb(spatial.FromText(a.text(0))) }},
		{"st_makeline", "gg>g", func(a *arguments) (any, error) {
			both := []geom.Geometry{a.geometry(0), a.geometry(1)}
			if slices.ContainsFunc(both, func(g geom.Geometry) bool { return !g.IsPoint() && !g.IsLineString() }) {
				return nil, errors.New("it takes points and lines")
			}
			return spatial.MakeLine(both).AsBinary(), nil
		}},
		{"st_makeline", "G>g", func(a *arguments) (any, error) {
			all, err := a.geometries(0)
			if err != nil || len(all) == 0 {
				return nil, err
			}
			return spatial.MakeLine(all).AsBinary(), nil
		}},
		{"st_makepolygon", "g>g", func(a *arguments) (any, error) {
			ring, ok := a.geometry(0).AsLineString()
			if !ok || !ring.IsClosed() || ring.Coordinates().Length() < 4 {
				return nil, errors.New("it takes a closed line of at least 4 positions")
			}
			return geom.NewPolygon([]geom.LineString{ring}).AsBinary(), nil
		}},
		{"collect", "G>g", func(a *arguments) (any, error) {
			all, err := a.geometries(0)
			if err != nil || len(all) == 0 {
				return nil, err
			}
			return spatial.Collect(all).AsBinary(), nil
		}},
		{"extent", "dddd>g", func(a *arguments) (any, error) {
			return geom.NewEnvelope(a.position(0), a.position(2)).AsGeometry().AsBinary(), nil
		}},
	}
}

func accessors() []udf {
	ordinate := func(of func(geom.Coordinates) (float64, bool)) call {
		return func(a *arguments) (any, error) {
			point, ok := a.geometry(0).AsPoint()
			if !ok {
				return nil, errors.New("it takes a point")
			}
			c, ok := point.Coordinates()
			number, has := of(c)
			return ifSo(number, ok && has)
		}
	}
	side := func(of func(spatial.Box) float64) call {
		return func(a *arguments) (any, error) {
			box, ok := a.shapes[0].Box()
			return ifSo(of(box), ok)
		}
	}
	// A negative number counts from the end.
	vertex := func(g geom.Geometry, n int64) (any, error) {
		positions := g.DumpCoordinates()
		if n < 0 {
			n += int64(positions.Length()) + 1
		}
		if !g.IsLineString() || n < 1 || n > int64(positions.Length()) {
			return nil, nil
		}
		return geom.NewPoint(positions.Get(int(n - 1))).AsBinary(), nil
	}
	return []udf{
		{"st_x", "g>d", ordinate(func(c geom.Coordinates) (float64, bool) { return c.X, true })},
		{"st_y", "g>d", ordinate(func(c geom.Coordinates) (float64, bool) { return c.Y, true })},
		{"st_z", "g>d", ordinate(func(c geom.Coordinates) (float64, bool) { return c.Z, c.Type.Is3D() })},
		{"st_xmin", "g>d", side(func(b spatial.Box) float64 { return b.MinX })},
		{"st_ymin", "g>d", side(func(b spatial.Box) float64 { return b.MinY })},
		{"st_xmax", "g>d", side(func(b spatial.Box) float64 { return b.MaxX })},
		{"st_ymax", "g>d", side(func(b spatial.Box) float64 { return b.MaxY })},
		{"st_geometrytype", "g>s", value(func(g geom.Geometry) string { return "ST_" + g.Type().String() })},
		{"st_dimension", "g>n", value(geom.Geometry.Dimension)},
		{"st_isempty", "g>b", value(geom.Geometry.IsEmpty)},
		{"st_npoints", "g>n", value(func(g geom.Geometry) int { return g.DumpCoordinates().Length() })},
		{"st_numgeometries", "g>n", value(func(g geom.Geometry) int { return len(membersOf(g)) })},
		{"st_geometryn", "gi>g", func(a *arguments) (any, error) {
			if members, n := membersOf(a.geometry(0)), a.integer(1); n >= 1 && n <= int64(len(members)) {
				return members[n-1].AsBinary(), nil
			}
			return nil, nil
		}},
		{"dump", "g>W", func(a *arguments) (any, error) {
			return sqltext.Map(slices.DeleteFunc(a.geometry(0).Dump(), geom.Geometry.IsEmpty), geom.Geometry.AsBinary), nil
		}},
		{"st_startpoint", "g>g", func(a *arguments) (any, error) {
			if positions := a.geometry(0).DumpCoordinates(); positions.Length() > 0 {
				return geom.NewPoint(positions.Get(0)).AsBinary(), nil
			}
			return nil, nil
		}},
		{"st_endpoint", "g>g", func(a *arguments) (any, error) { return vertex(a.geometry(0), -1) }},
		{"st_pointn", "gi>g", func(a *arguments) (any, error) { return vertex(a.geometry(0), a.integer(1)) }},
		{"st_exteriorring", "g>g", func(a *arguments) (any, error) {
			polygon, ok := a.geometry(0).AsPolygon()
			return ifSo(polygon.ExteriorRing().AsBinary(), ok)
		}},
		{"st_numinteriorrings", "g>n", func(a *arguments) (any, error) {
			polygon, ok := a.geometry(0).AsPolygon()
			return ifSo(polygon.NumInteriorRings(), ok)
		}},
		{"st_interiorringn", "gi>g", func(a *arguments) (any, error) {
			if polygon, _ := a.geometry(0).AsPolygon(); a.integer(1) >= 1 && a.integer(1) <= int64(polygon.NumInteriorRings()) {
				return polygon.InteriorRingN(int(a.integer(1) - 1)).AsBinary(), nil
			}
			return nil, nil
		}},
		{"st_isvalid", "g>b", func(a *arguments) (any, error) { return a.shapes[0].Flaw() == nil, nil }},
		{"st_isvalidreason", "g>s", func(a *arguments) (any, error) {
			return cmp.Or(a.shapes[0].Flaw(), errors.New("Valid Geometry")).Error(), nil //nolint:staticcheck // PostGIS's words
		}},
	}
}

// membersOf takes a single geometry for its own one member, and an empty one to have none.
func membersOf(g geom.Geometry) []geom.Geometry {
	if g.IsEmpty() {
		return nil
	}
	members, _ := spatial.Members(g)
	return members
}

func relations() []udf {
	functions := []udf{
		{"st_disjoint", "gg>b", func(a *arguments) (any, error) { return !spatial.Intersects(a.shapes[0], a.shapes[1]), nil }},
		{"st_equals", "gg>b", func(a *arguments) (any, error) { return spatial.Equals(a.shapes[0], a.shapes[1]) }},
		{"st_relate", "gg>s", func(a *arguments) (any, error) { return spatial.Relate(a.shapes[0], a.shapes[1]) }},
	}
	for name, p := range spatial.Predicates {
		f := udf{name, "gg>b", func(a *arguments) (any, error) { return p.Holds(a.shapes[0], a.shapes[1], 0) }}
		if p.Within {
			f = udf{name, "ggd>b", func(a *arguments) (any, error) { return p.Holds(a.shapes[0], a.shapes[1], a.number(2)) }}
		}
		functions = append(functions, f)
	}
	return functions
}

func measures() []udf {
	length := func(rings, meters bool) call {
		return func(a *arguments) (any, error) { return spatial.Length(a.shapes[0], rings, meters) }
	}
	return []udf{
		{"st_area", "g>d", value(func(g geom.Geometry) float64 { return g.Area() })},
		{"st_length", "g>d", length(false, false)},
		{"st_perimeter", "g>d", length(true, false)},
		{"st_distance", "gg>d", func(a *arguments) (any, error) { return ifSo(spatial.Distance(a.shapes[0], a.shapes[1])) }},
		{"st_area_meters", "g>d", func(a *arguments) (any, error) { return spatial.AreaMeters(a.shapes[0]) }},
		{"st_length_meters", "g>d", length(false, true)},
		{"st_perimeter_meters", "g>d", length(true, true)},
		{"st_distance_meters", "gg>d", func(a *arguments) (any, error) {
			meters, ok, err := spatial.DistanceMeters(a.shapes[0], a.shapes[1])
			if err != nil {
				return nil, err
			}
			return ifSo(meters, ok)
		}},
	}
}

func derivations() []udf {
	overlay := func(operation func(a, b geom.Geometry) (geom.Geometry, error), dimension func(a, b float64) float64) call {
		return func(a *arguments) (any, error) {
			return wkb(spatial.Overlay(a.shapes[0], a.shapes[1], operation, int(dimension(float64(a.geometry(0).Dimension()), float64(a.geometry(1).Dimension())))))
		}
	}
	return []udf{
		{"st_envelope", "g>g", derived(func(g geom.Geometry) geom.Geometry {
			if g.IsEmpty() {
				return g
			}
			return g.Envelope().AsGeometry()
		})},
		{"st_boundary", "g>g", derived(geom.Geometry.Boundary)},
		{"st_centroid", "g>g", derived(spatial.Centroid)},
		{"st_convexhull", "g>g", derived(geom.Geometry.ConvexHull)},
		{"st_force2d", "g>g", derived(geom.Geometry.Force2D)},
		{"st_flipcoordinates", "g>g", derived(func(g geom.Geometry) geom.Geometry {
			return g.TransformXY(func(p geom.XY) geom.XY { return geom.XY{X: p.Y, Y: p.X} })
		})},
		{"st_multi", "g>g", derived(func(g geom.Geometry) geom.Geometry {
			if _, several := spatial.Members(g); several {
				return g
			}
			return spatial.Collect([]geom.Geometry{g})
		})},
		{"st_pointonsurface", "g>g", derived(spatial.PointOnSurface)},
		{"st_simplify", "gd>g", func(a *arguments) (any, error) {
			g, ok := spatial.Simplify(a.geometry(0), a.number(1))
			return ifSo(g.AsBinary(), ok)
		}},
		{"st_makevalid", "g>g", func(a *arguments) (any, error) { return wkb(spatial.MakeValid(a.shapes[0])) }},
		{"st_buffer", "gd>g", func(a *arguments) (any, error) {
			return wkb(spatial.Buffer(a.shapes[0], a.number(1), spatial.QuarterSegments))
		}},
		{"st_buffer", "gdi>g", func(a *arguments) (any, error) { return wkb(spatial.Buffer(a.shapes[0], a.number(1), a.integer(2))) }},
		{"st_buffer_meters", "gd>g", func(a *arguments) (any, error) { return wkb(spatial.BufferMeters(a.shapes[0], a.number(1))) }},
		{"st_intersection", "gg>g", overlay(geom.Intersection, math.Min)},
		{"st_union", "gg>g", overlay(geom.Union, math.Max)},
		{"st_symdifference", "gg>g", overlay(geom.SymmetricDifference, math.Max)},
		{"st_difference", "gg>g", overlay(geom.Difference, func(a, _ float64) float64 { return a })},
		{"union", "W>g", func(a *arguments) (any, error) {
			shapes, err := a.list(0)
			if err != nil || len(shapes) == 0 {
				return nil, err
			}
			// The result is the same in whatever order the rows come.
			slices.SortFunc(shapes, func(a, b spatial.Shape) int { return bytes.Compare(a.WKB(), b.WKB()) })
			return wkb(spatial.Union(shapes))
		}},
		{"transform", "gii>g", func(a *arguments) (any, error) {
			return wkb(spatial.Transform(a.geometry(0), int(a.integer(1)), int(a.integer(2))))
		}},
	}
}
