package duckdb

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
)

// shapes makes WKT. Its positions lie on a coarse grid, so that shapes often touch.
type shapes struct {
	*rand.Rand
	// place turns a position of the grid, from 0 to about 20, into coordinates.
	place func(x, y float64) (float64, float64)
}

func (s shapes) path(xys ...float64) string {
	var positions []string
	for i := 0; i < len(xys); i += 2 {
		x, y := s.place(xys[i], xys[i+1])
		positions = append(positions, fmt.Sprintf("%v %v", x, y))
	}
	return "(" + strings.Join(positions, ",") + ")"
}

func (s shapes) at() float64 { return float64(s.IntN(12)) }

func (s shapes) point() string { return s.path(s.at(), s.at()) }

func (s shapes) line() string {
	xys := []float64{s.at(), s.at()}
	for range 1 + s.IntN(3) {
		xys = append(xys, xys[len(xys)-2]+1+float64(s.IntN(4)), s.at())
	}
	return s.path(xys...)
}

// area is a box, a triangle, a star or a box with holes, within 8 of a corner.
func (s shapes) area(x, y float64) string {
	box := func(x, y, w, h float64) string { return s.path(x, y, x+w, y, x+w, y+h, x, y+h, x, y) }
	switch s.IntN(4) {
	case 0:
		return "(" + box(x, y, 1+float64(s.IntN(7)), 1+float64(s.IntN(7))) + ")"
	case 1:
		return "(" + s.path(x, y, x+float64(s.IntN(8)), y+1+float64(s.IntN(7)), x+1+float64(s.IntN(7)), y, x, y) + ")"
	case 2:
		var xys []float64
		for i, corners := 0, []int{6, 9, 60}[s.IntN(3)]; i < corners; i++ {
			sin, cos := math.Sincos(2 * math.Pi * float64(i) / float64(corners))
			radius := 2 + 2*s.Float64()
			xys = append(xys, x+4+radius*cos, y+4+radius*sin)
		}
		return "(" + s.path(append(xys, xys[0], xys[1])...) + ")"
	}
	return "(" + box(x, y, 8, 8) + "," + box(x+1, y+1, 2, 1+float64(s.IntN(5))) + "," + s.path(x+4, y+2, x+7, y+2, x+5, y+6, x+4, y+2) + ")"
}

func (s shapes) any(valid bool) string {
	switch x, y := float64(s.IntN(6)), float64(s.IntN(6)); s.IntN(14) {
	case 0, 1, 2:
		return "POINT" + s.point()
	case 3, 4:
		return "LINESTRING" + s.line()
	case 5, 6, 7:
		return "POLYGON" + s.area(x, y)
	case 8:
		return "MULTIPOINT(" + s.point() + "," + s.point() + ")"
	case 9:
		return "MULTILINESTRING(" + s.line() + "," + s.line() + ")"
	case 10:
		return "MULTIPOLYGON(" + s.area(x, y) + "," + s.area(x+9, y) + ")"
	case 11:
		return "GEOMETRYCOLLECTION(POINT" + s.path(x+10, y) + ",POLYGON" + s.area(x, y) + ")"
	case 12:
		return []string{"POINT", "LINESTRING", "POLYGON", "MULTIPOLYGON", "GEOMETRYCOLLECTION"}[s.IntN(5)] + " EMPTY"
	default:
		if valid {
			return s.any(valid)
		}
		// A bow tie, a hole that crosses its shell, and parts that overlap.
		return []string{
			"POLYGON(" + s.path(x, y, x+4, y+4, x+4, y, x, y+3, x, y) + ")",
			"POLYGON(" + s.path(x, y, x+6, y, x+6, y+6, x, y+6, x, y) + "," + s.path(x+4, y+1, x+8, y+1, x+8, y+3, x+4, y+3, x+4, y+1) + ")",
			"MULTIPOLYGON((" + s.path(x, y, x+5, y, x, y+5, x, y) + "),(" + s.path(x+1, y+1, x+6, y+1, x+6, y+4, x+1, y+1) + "))",
		}[s.IntN(3)]
	}
}
