package geometry

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/peterstace/simplefeatures/geom"
)

// joinAtAntimeridian moves longitudes by whole turns, so that each edge goes the short way and the map is cut where it has the widest gap.
func joinAtAntimeridian(strokes []stroke) {
	type span struct{ from, to float64 }
	spans := make([]span, len(strokes))
	for i, s := range strokes {
		joined, turns := slices.Clone(s.points), 0.0
		for j := 1; j < len(joined); j++ {
			// An edge from -180 to 180 is meant to span the world.
			if step := s.points[j].X - s.points[j-1].X; math.Abs(step) > 180 && math.Abs(step) != 360 {
				turns -= math.Copysign(360, step)
			}
			joined[j].X += turns
		}
		// A ring that would no longer close goes around a pole, or has one long edge.
		if !s.ring || turns == 0 {
			copy(s.points, joined)
		}
		least, most := s.bounds()
		spans[i] = span{turned(least.X, -180), turned(least.X, -180) + most.X - least.X}
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.from, b.from) })
	reached := slices.MaxFunc(spans, func(a, b span) int { return cmp.Compare(a.to, b.to) }).to - 360
	cut, widest := -180.0, 0.0
	for _, s := range spans {
		if gap := s.from - reached; gap > widest {
			cut, widest = s.from-gap/2, gap
		}
		reached = max(reached, s.to)
	}
	for _, s := range strokes {
		least, _ := s.bounds()
		shift := turned(least.X, cut) - least.X
		for j := range s.points {
			s.points[j].X += shift
		}
	}
}

// turned returns the same longitude within the turn that starts at from.
func turned(x, from float64) float64 { return x - 360*math.Floor((x-from)/360) }

// view maps coordinates to pixels.
type view struct {
	middle, scale, size geom.XY
	degrees, extended   bool
}

func newView(strokes []stroke, degrees bool, width, height float64) view {
	const filled = 0.8
	var corners stroke
	for _, s := range strokes {
		least, most := s.bounds()
		corners.points = append(corners.points, least, most)
	}
	least, most := corners.bounds()
	v := view{middle: least.Midpoint(most), size: geom.XY{X: width, Y: height}, degrees: degrees}
	narrowing, around := 1.0, 1000.0
	if degrees { // shapes keep their proportions at the middle latitude
		narrowing, around = max(0.1, math.Cos(v.middle.Y*math.Pi/180)), 1
	}
	perPixel := max((most.X-least.X)*narrowing/width, (most.Y-least.Y)/height) / filled
	// Below this, the grid's lines would be closer than a number can tell.
	if v.extended = perPixel > 1e-13*max(1, math.Abs(v.middle.X), math.Abs(v.middle.Y)); !v.extended {
		perPixel = around / height
	}
	v.scale = geom.XY{X: narrowing / perPixel, Y: -1 / perPixel}
	return v
}

// place rounds to half a pixel.
func (v view) place(p geom.XY) geom.XY {
	return geom.XY{X: math.Round(v.size.X+2*(p.X-v.middle.X)*v.scale.X) / 2, Y: math.Round(v.size.Y+2*(p.Y-v.middle.Y)*v.scale.Y) / 2}
}

func (v view) columns() []GridLine { return v.grid(v.middle.X, v.scale.X, v.size.X, "EW") }

func (v view) rows() []GridLine { return v.grid(v.middle.Y, v.scale.Y, v.size.Y, "NS") }

// grid returns lines at round coordinates along one axis. sides are the letters of its positive and negative degrees.
func (v view) grid(middle, scale, size float64, sides string) (lines []GridLine) {
	const closest = 55 // pixels, which leaves room for the labels
	least, reach := closest/math.Abs(scale), size/2/math.Abs(scale)
	magnitude := math.Floor(math.Log10(least))
	steps := []float64{1, 2, 5, 10}
	if v.degrees && magnitude == 1 {
		steps = []float64{1, 2, 3, 6, 9, 18}
	}
	step := math.Pow(10, magnitude)
	step *= steps[max(0, slices.IndexFunc(steps, func(s float64) bool { return s*step >= least }))]
	for n := math.Ceil((middle - reach) / step); n*step < middle+reach; n++ {
		value, suffix := n*step+0, ""
		if v.degrees {
			if sides == "NS" && math.Abs(value) > 90 {
				continue
			}
			if value, suffix = turned(value, -180), "°"; value != 0 && value != -180 {
				suffix += map[bool]string{true: sides[:1], false: sides[1:]}[value > 0]
			}
			value = math.Abs(value)
		}
		decimals := max(0, -int(math.Floor(math.Log10(step)+1e-9)))
		lines = append(lines, GridLine{math.Round(size/2 + (n*step-middle)*scale), strconv.FormatFloat(value, 'f', decimals, 64) + suffix})
	}
	return lines
}
