package gis

import (
	"errors"
	"math"

	"github.com/peterstace/simplefeatures/geom"
	"github.com/peterstace/simplefeatures/rtree"
)

// Kind is a kind of ESRI shape.
type Kind int

// The kinds. The last three always become a Multi type, so that a column's type does not depend on its rows.
const (
	Point Kind = iota + 1
	Points
	Lines
	Rings
)

// Shape makes a geometry of the parts of an ESRI shape. Points have one part.
func Shape(kind Kind, parts []geom.Sequence) (geom.Geometry, error) {
	var points []geom.Point
	var lines []geom.LineString
	for _, part := range parts {
		if kind >= Lines && part.Length() > 0 {
			lines = append(lines, geom.NewLineString(part))
		}
		for i := 0; kind < Lines && i < part.Length(); i++ {
			points = append(points, geom.NewPoint(part.Get(i)))
		}
	}
	switch kind {
	case Point:
		return append(points, geom.Point{})[0].AsGeometry(), nil
	case Points:
		return geom.NewMultiPoint(points).AsGeometry(), nil
	case Lines:
		return geom.NewMultiLineString(lines).AsGeometry(), nil
	}
	polygons, err := assemble(lines)
	return geom.NewMultiPolygon(polygons).AsGeometry(), err
}

// maxSteps bounds the search for the shells of one shape's holes, which rings that all overlap make quadratic.
const maxSteps = 200_000_000

var errTangled = errors.New("too many of the shape's rings overlap to tell which holes are whose")

type ring struct {
	geom.LineString
	box rtree.Box
	// area is negative if the ring runs clockwise.
	area float64
	// edges is built when it is first needed.
	edges *rtree.RTree
}

func newRing(line geom.LineString) *ring {
	r, points := &ring{LineString: line}, line.Coordinates()
	r.box, _ = line.Envelope().AsBox()
	for i, origin := 2, points.GetXY(0); i < points.Length(); i++ {
		r.area += points.GetXY(i - 1).Sub(origin).Cross(points.GetXY(i).Sub(origin))
	}
	return r
}

// turned returns the ring running counterclockwise for a positive sign, and clockwise for a negative one.
func (r *ring) turned(sign float64) geom.LineString {
	if r.area*sign < 0 {
		return r.Reverse()
	}
	return r.LineString
}

// assemble sorts rings into polygons, which run as in GeoJSON. ESRI's shells run clockwise and its holes the other way, in any order.
func assemble(lines []geom.LineString) ([]geom.Polygon, error) {
	rings := make([]*ring, len(lines))
	for i, line := range lines {
		rings[i] = newRing(line)
	}
	steps := 0
	shells, strays := findShells(rings, -1, &steps)
	if strays > 0 { // some writers wind every ring the other way
		if reversed, strays := findShells(rings, 1, &steps); strays == 0 {
			shells = reversed
		}
	}
	if steps > maxSteps {
		return nil, errTangled
	}
	holes := map[int][]geom.LineString{}
	for i, shell := range shells {
		if shell != i {
			holes[shell] = append(holes[shell], rings[i].turned(-1))
		}
	}
	var polygons []geom.Polygon
	for i, shell := range shells {
		if shell == i {
			polygons = append(polygons, geom.NewPolygon(append([]geom.LineString{rings[i].turned(1)}, holes[i]...)))
		}
	}
	return polygons, nil
}

// findShells returns for each hole the smallest shell around it, and for any other ring the ring itself. The areas of shells have the sign.
// It counts the strays, which run like holes and lie in no shell.
func findShells(rings []*ring, sign float64, steps *int) (shells []int, strays int) {
	var items []rtree.BulkItem
	for i, r := range rings {
		if shells = append(shells, i); r.area*sign > 0 {
			items = append(items, rtree.BulkItem{Box: r.box, RecordID: i})
		}
	}
	if len(items) == len(rings) {
		return shells, 0
	}
	index := rtree.BulkLoad(items)
	for i, hole := range rings {
		if hole.area*sign > 0 {
			continue
		}
		smallest := math.Inf(1)
		_ = index.RangeSearch(hole.box, func(j int) error {
			if *steps++; *steps > maxSteps {
				return rtree.Stop
			}
			if size := math.Abs(rings[j].area); size < smallest && size >= math.Abs(hole.area) && rings[j].surrounds(hole, steps) {
				shells[i], smallest = j, size
			}
			return nil
		})
		if shells[i] == i && hole.area != 0 {
			strays++
		}
	}
	return shells, strays
}

// surrounds takes a vote among the hole's points that are not on the ring: where a hole touches its shell, rounding may put a point outside.
func (r *ring) surrounds(hole *ring, steps *int) bool {
	const decisive = 3
	points, lead := r.Coordinates(), 0
	if r.edges == nil {
		items := make([]rtree.BulkItem, points.Length())
		for i := range items {
			a, b := points.GetXY(i), points.GetXY((i+1)%len(items))
			items[i] = rtree.BulkItem{Box: rtree.Box{MinX: min(a.X, b.X), MinY: min(a.Y, b.Y), MaxX: max(a.X, b.X), MaxY: max(a.Y, b.Y)}, RecordID: i}
		}
		r.edges = rtree.BulkLoad(items)
	}
	// The first point is the last too.
	for i := 1; i < hole.Coordinates().Length() && max(lead, -lead) < decisive && *steps <= maxSteps; i++ {
		p, inside, touches := hole.Coordinates().GetXY(i), false, false
		_ = r.edges.RangeSearch(rtree.Box{MinX: p.X, MinY: p.Y, MaxX: max(p.X, r.box.MaxX), MaxY: p.Y}, func(j int) error {
			*steps++
			a, b := points.GetXY(j), points.GetXY((j+1)%points.Length())
			side := b.Sub(a).Cross(p.Sub(a))
			touches = touches || side == 0 && min(a.X, b.X) <= p.X
			if (a.Y > p.Y) != (b.Y > p.Y) && (side > 0) == (b.Y > a.Y) {
				inside = !inside
			}
			return nil
		})
		if !touches && inside {
			lead++
		} else if !touches {
			lead--
		}
	}
	return lead >= 0
}
