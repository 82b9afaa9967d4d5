package spatial

import (
	"cmp"
	"errors"
	"slices"

	"github.com/peterstace/simplefeatures/geom"
)

// MakeValid returns a valid shape as it is. Of other polygons it keeps what lies within an odd number of distinct rings,
// or their edges if that is nothing.
func MakeValid(s Shape) (geom.Geometry, error) {
	if s.Flaw() == nil {
		return s.Geometry(), nil
	}
	if slices.ContainsFunc(positions(s.Geometry().DumpCoordinates()), func(p geom.XY) bool { return !finite(p.X + p.Y) }) {
		return geom.Geometry{}, errors.New("a coordinate is not finite")
	}
	return repair(s.Geometry().Force2D())
}

func repair(g geom.Geometry) (_ geom.Geometry, err error) {
	members, several := Members(g)
	switch {
	case g.Validate() == nil:
		return g, nil
	case g.IsLineString():
		return g.DumpCoordinates().GetXY(0).AsPoint().AsGeometry(), nil
	case several && !g.IsMultiPolygon():
		for i := 0; err == nil && i < len(members); i++ {
			members[i], err = repair(members[i])
		}
		return Collect(members), err
	}
	var loops, lines []geom.Geometry
	for _, ring := range pathsOf(g) {
		if len(ring.positions) == 0 {
			continue
		}
		closed := append(ring.positions, ring.positions[0]) //nolint:gocritic // the ring is not used again
		line, _ := repair(lineOf(closed).AsGeometry())
		lines, loops = append(lines, line), append(loops, simpleLoops(withCrossings(slices.Compact(closed)))...)
	}
	area, err := fold(distinct(loops), func(a, b geom.Geometry) (geom.Geometry, error) {
		either, err := geom.SymmetricDifference(a, b)
		return areas(either), err
	})
	if err == nil && area.IsEmpty() {
		return geom.UnionMany(lines)
	}
	return area, err
}

// distinct leaves out a loop that repeats another, wherever it starts and whichever way it runs.
func distinct(loops []geom.Geometry) (kept []geom.Geometry) {
	byBox := map[Box][]geom.Geometry{}
	for _, loop := range loops {
		box, _ := loop.Envelope().AsBox()
		if !slices.ContainsFunc(byBox[box], func(other geom.Geometry) bool { return geom.ExactEquals(loop, other, geom.IgnoreOrder) }) {
			kept, byBox[box] = append(kept, loop), append(byBox[box], loop)
		}
	}
	return kept
}

// withCrossings gives a ring a position wherever it meets itself.
func withCrossings(ring []geom.XY) (noded []geom.XY) {
	var edges []edge
	for a, b := range (path{positions: ring}).edges {
		edges = append(edges, edge{a: a, b: b})
	}
	o, cuts := outlineOf(edges), make([][]geom.XY, len(edges))
	for i, e := range edges {
		o.near(e.box(), func(j int) {
			other := edges[j]
			switch first, second := turn(e.a, e.b, other.a), turn(e.a, e.b, other.b); {
			case first == 0 && overlap(e.box(), boxAt(other.a)):
				cuts[i] = append(cuts[i], other.a)
			case i < j && first*second < 0 && turn(other.a, other.b, e.a)*turn(other.a, other.b, e.b) < 0:
				along, across := e.b.Sub(e.a), other.b.Sub(other.a)
				at := e.a.Add(along.Scale(other.a.Sub(e.a).Cross(across) / along.Cross(across)))
				cuts[i], cuts[j] = append(cuts[i], at), append(cuts[j], at)
			}
		})
	}
	for i, e := range edges {
		slices.SortFunc(cuts[i], func(p, q geom.XY) int { return cmp.Compare(p.Sub(e.a).Length(), q.Sub(e.a).Length()) })
		noded = append(append(noded, e.a), cuts[i]...)
	}
	return slices.Compact(append(noded, ring[0]))
}

// simpleLoops divides a ring at each position that it comes back to.
func simpleLoops(ring []geom.XY) (loops []geom.Geometry) {
	var open []geom.XY
	places := map[geom.XY]int{}
	for _, p := range ring {
		at, seen := places[p]
		if !seen {
			places[p], open = len(open), append(open, p)
			continue
		}
		if loop := areaOf(append(slices.Clone(open[at:]), p)); len(open)-at >= 3 && loop.Area() > 0 {
			loops = append(loops, loop)
		}
		for _, passed := range open[at+1:] {
			delete(places, passed)
		}
		open = open[:at+1]
	}
	return loops
}
