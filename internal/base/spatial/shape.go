// Package spatial computes with geometries as PostGIS does: in the plane, and in meters on the WGS 84 spheroid. It also indexes them.
package spatial

import (
	"encoding/binary"
	"fmt"
	"math"
	"sync"

	"github.com/peterstace/simplefeatures/geom"
	"github.com/peterstace/simplefeatures/rtree"

	"github.com/atlas/atlas/internal/base/geometry"
)

// Box is a bounding box.
type Box = rtree.Box

// Shape is a geometry, with what has been worked out about it. It is safe for concurrent use.
type Shape struct {
	wkb []byte
	// box is meaningless unless located is set, which it is not for an empty shape or one at no finite place.
	box     Box
	located bool
	// parts is nil for a point in two dimensions, which most shapes are, and which needs no more than its box.
	parts *parts
}

type parts struct {
	geometry geom.Geometry
	outline  func() *outline
	globe    func() (*globe, error)
	flaw     func() error
	// operand is the geometry as the library's operations take it.
	operand func() (geom.Geometry, error)
}

// Parse reads ISO WKB whose counts agree with its length. It keeps the bytes.
func Parse(wkb []byte) (Shape, error) {
	const pointSize = 21
	if len(wkb) == pointSize && wkb[0] == 1 && binary.LittleEndian.Uint32(wkb[1:]) == geometry.Point {
		x, y := math.Float64frombits(binary.LittleEndian.Uint64(wkb[5:])), math.Float64frombits(binary.LittleEndian.Uint64(wkb[13:]))
		if finite(x) && finite(y) {
			return Shape{wkb: wkb, box: Box{MinX: x, MinY: y, MaxX: x, MaxY: y}, located: true}, nil
		}
	}
	g, err := geom.UnmarshalWKB(wkb, geom.NoValidate{})
	if err != nil {
		return Shape{}, err
	}
	s := Shape{wkb: wkb, parts: &parts{
		geometry: g,
		outline:  sync.OnceValue(func() *outline { return newOutline(g) }),
		globe:    sync.OnceValues(func() (*globe, error) { return newGlobe(g) }),
		flaw:     sync.OnceValue(func() error { return geometry.Validate(wkb, 0) }),
	}}
	s.parts.operand = sync.OnceValues(func() (geom.Geometry, error) {
		if collapsed, changed := collapse(g); changed {
			return collapsed, geometry.Validate(collapsed.AsBinary(), 0)
		}
		return g, s.Flaw()
	})
	s.box, s.located = g.Envelope().AsBox()
	s.located = s.located && finite(s.box.MinX+s.box.MinY+s.box.MaxX+s.box.MaxY)
	return s, nil
}

func finite(f float64) bool { return !math.IsNaN(f) && !math.IsInf(f, 0) }

// WKB returns the bytes that the shape was read from.
func (s Shape) WKB() []byte { return s.wkb }

// Geometry returns the shape for the library's use.
func (s Shape) Geometry() geom.Geometry {
	if s.parts == nil {
		return s.corner().AsPoint().AsGeometry()
	}
	return s.parts.geometry
}

// Box returns the shape's bounds, and false if it has none.
func (s Shape) Box() (Box, bool) { return s.box, s.located }

func (s Shape) corner() geom.XY { return geom.XY{X: s.box.MinX, Y: s.box.MinY} }

func (s Shape) isPoint() bool { return s.parts == nil || s.located && s.parts.geometry.IsPoint() }

func (s Shape) isArea() bool {
	return s.parts != nil && (s.parts.geometry.IsPolygon() || s.parts.geometry.IsMultiPolygon())
}

func (s Shape) outline() *outline {
	if s.parts == nil {
		return newOutline(s.Geometry())
	}
	return s.parts.outline()
}

// Flaw says why the shape is not valid, or returns nil.
func (s Shape) Flaw() error {
	if s.parts == nil {
		return nil
	}
	return s.parts.flaw()
}

// operands returns the shapes for the library's operations. It refuses one for which those have no one right answer.
func operands(shapes ...Shape) (all []geom.Geometry, err error) {
	all = make([]geom.Geometry, len(shapes))
	for i, s := range shapes {
		if s.parts == nil {
			all[i] = s.Geometry()
		} else if all[i], err = s.parts.operand(); err != nil {
			return nil, fmt.Errorf("a geometry is not valid (%w): leave it out with ST_IsValid, or mend it with ST_MakeValid", err)
		}
	}
	return all, nil
}

func overlap(a, b Box) bool {
	return a.MinX <= b.MaxX && b.MinX <= a.MaxX && a.MinY <= b.MaxY && b.MinY <= a.MaxY
}

func encloses(a, b Box) bool {
	return a.MinX <= b.MinX && b.MaxX <= a.MaxX && a.MinY <= b.MinY && b.MaxY <= a.MaxY
}

// Enclosing returns the least box around both.
func Enclosing(a, b Box) Box {
	return Box{MinX: min(a.MinX, b.MinX), MinY: min(a.MinY, b.MinY), MaxX: max(a.MaxX, b.MaxX), MaxY: max(a.MaxY, b.MaxY)}
}

func positions(s geom.Sequence) []geom.XY {
	all := make([]geom.XY, s.Length())
	for i := range all {
		all[i] = s.GetXY(i)
	}
	return all
}

func lineOf(path []geom.XY) geom.LineString {
	floats := make([]float64, 0, 2*len(path))
	for _, p := range path {
		floats = append(floats, p.X, p.Y)
	}
	return geom.NewLineString(geom.NewSequence(floats, geom.DimXY))
}

func areaOf(ring []geom.XY) geom.Geometry {
	return geom.NewPolygon([]geom.LineString{lineOf(ring)}).AsGeometry()
}

// path is a point, a line or a ring of a geometry.
type path struct {
	positions []geom.XY
	// polygon numbers the one that a ring belongs to, from 1. A hole comes after its shell.
	polygon int
	hole    bool
}

func pathsOf(g geom.Geometry) (paths []path) {
	for i, part := range g.Dump() {
		polygon, isPolygon := part.AsPolygon()
		switch {
		case part.IsEmpty():
		case isPolygon:
			for at, ring := range polygon.Coordinates() {
				paths = append(paths, path{positions: positions(ring), polygon: i + 1, hole: at > 0})
			}
		default:
			paths = append(paths, path{positions: positions(part.DumpCoordinates())})
		}
	}
	return paths
}

// edges yields the ends of each of the path's edges. A point is an edge of no length.
func (p path) edges(yield func(a, b geom.XY) bool) {
	for i := min(1, len(p.positions)-1); i >= 0 && i < len(p.positions); i++ {
		if !yield(p.positions[max(i-1, 0)], p.positions[i]) {
			return
		}
	}
}
