package geometry

import (
	"math"
	"slices"
	"strconv"

	"github.com/peterstace/simplefeatures/geom"
)

// Drawing is geometries as the paths of an SVG, over lines of the grid.
type Drawing struct {
	Width, Height float64
	// Figures follow the geometries.
	Figures []Figure
	// Columns are the grid's lines of equal x, and Rows those of equal y.
	Columns, Rows []GridLine
	// Extended is unset if all the geometries are in one spot.
	Extended bool
}

// Figure has the path data of a geometry's polygons, of its lines, and of dots for its points and for parts too small to see.
// All are "" for a geometry that is empty or has no place on the map.
type Figure struct{ Areas, Lines, Dots string }

// GridLine is at a distance from the drawing's left or top.
type GridLine struct {
	At    float64
	Label string
}

// stroke is a point, a line or a ring of the geometry with that index.
type stroke struct {
	figure int
	ring   bool
	points []geom.XY
}

func (s stroke) bounds() (least, most geom.XY) {
	least, most = s.points[0], s.points[0]
	for _, p := range s.points {
		least, most = geom.XY{X: min(least.X, p.X), Y: min(least.Y, p.Y)}, geom.XY{X: max(most.X, p.X), Y: max(most.Y, p.Y)}
	}
	return least, most
}

// strokesOf takes a geometry apart, valid or not, and leaves out the positions that no map can show.
func strokesOf(g geom.Geometry, figure int, degrees bool) (all []stroke) {
	reach := geom.XY{X: 1e12, Y: 1e12}
	if degrees {
		reach = geom.XY{X: 360, Y: 180}
	}
	for _, part := range g.Dump() {
		polygon, ring := part.AsPolygon()
		sequences := polygon.Coordinates()
		if !ring {
			sequences = []geom.Sequence{part.DumpCoordinates()}
		}
		for _, sequence := range sequences {
			s := stroke{figure: figure, ring: ring}
			for i := range sequence.Length() {
				if p := sequence.GetXY(i); math.Abs(p.X) <= reach.X && math.Abs(p.Y) <= reach.Y {
					s.points = append(s.points, p)
				}
			}
			if len(s.points) > 0 {
				all = append(all, s)
			}
		}
	}
	return all
}

// Draw fits WKB geometries into a drawing of that size, with about so many positions at most.
func Draw(wkbs [][]byte, srid int, width, height float64, positions int) Drawing {
	d := Drawing{Width: width, Height: height, Figures: make([]Figure, len(wkbs))}
	known, ok := systems[srid]
	degrees := ok && known.projection == ""
	var strokes []stroke
	for i, wkb := range wkbs {
		if g, err := parse(wkb); err == nil {
			strokes = append(strokes, strokesOf(g, i, degrees)...)
		}
	}
	if len(strokes) == 0 {
		return d
	}
	if degrees {
		joinAtAntimeridian(strokes)
	}
	v := newView(strokes, degrees, width, height)
	d.Columns, d.Rows, d.Extended = v.columns(), v.rows(), v.extended
	byFigure := make([][]stroke, len(wkbs))
	for _, s := range strokes {
		byFigure[s.figure] = append(byFigure[s.figure], s)
	}
	for i, own := range byFigure {
		d.Figures[i] = trace(own, v, max(fewestPositions, positions/len(wkbs)))
	}
	return d
}

const (
	// A stroke of less than smallest pixels is a dot.
	smallest        = 5
	fewestPositions = 8
)

// trace spends the positions on the strokes, in proportion to their own. Strokes for which none are left are not drawn.
func trace(strokes []stroke, v view, positions int) Figure {
	total := 0
	for i, s := range strokes {
		for j, p := range s.points {
			s.points[j] = v.place(p)
		}
		strokes[i].points = slices.Compact(s.points)
		total += len(strokes[i].points)
	}
	size := func(s stroke) float64 {
		least, most := s.bounds()
		return max(most.X-least.X, most.Y-least.Y)
	}
	if total > positions {
		slices.SortStableFunc(strokes, func(a, b stroke) int { return len(b.points) - len(a.points) })
	}
	var areas, lines, dots []byte
	for i, left := 0, positions; i < len(strokes) && left > 0; i++ {
		s, path := strokes[i], &lines
		if size(s) < smallest {
			dots, left = append(appendPosition(append(dots, 'M'), s.points[0]), "h0"...), left-1
			continue
		}
		if s.ring {
			path = &areas
		}
		kept := min(len(s.points), max(fewestPositions, len(s.points)*positions/total))
		for j := range kept {
			*path = appendPosition(append(*path, "ML"[min(j, 1)]), s.points[j*(len(s.points)-1)/(kept-1)])
		}
		left -= kept
	}
	return Figure{string(areas), string(lines), string(dots)}
}

func appendPosition(b []byte, p geom.XY) []byte {
	return strconv.AppendFloat(append(strconv.AppendFloat(b, p.X, 'f', -1, 64), ' '), p.Y, 'f', -1, 64)
}
