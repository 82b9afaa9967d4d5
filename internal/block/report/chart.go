package report

import (
	"fmt"
	"math"

	"github.com/dustin/go-humanize"
)

// fewestSlots keeps the bars of a short trend from growing wide.
const fewestSlots = 20

// chart is a bar for each run. Its measures are percentages of the drawing.
type chart struct {
	Title string
	// Top and Middle label the scale.
	Top, Middle string
	Bars        []bar
}

type bar struct {
	X, Y, Width, Height float64
	Run, Tip            string
	Outcome             Outcome
	Scope               Scope
}

// draw scales a bar for each point, and returns the value at the top. A bar of zero stays visible as a line.
func draw(points []point, least float64, value func(point) float64, tip func(point) string) ([]bar, float64) {
	top := least
	for _, p := range points {
		top = max(top, value(p))
	}
	top = roundUp(top)
	slots := max(len(points), fewestSlots)
	slot := 100 / float64(slots)
	bars := make([]bar, len(points))
	for i, p := range points {
		height := max(100*value(p)/top, 1.5)
		bars[i] = bar{
			X: slot * (float64(i) + 0.12), Width: slot * 0.76, Y: 100 - height, Height: height,
			Run: p.Run, Outcome: p.Outcome, Scope: p.Scope, Tip: moment(p.Time) + ": " + tip(p),
		}
	}
	return bars, top
}

// roundUp returns the first round number, with a round half, that is not below a positive value.
func roundUp(value float64) float64 {
	magnitude := math.Pow(10, math.Floor(math.Log10(value)))
	for _, step := range []float64{1, 2, 4, 6, 8} {
		if step*magnitude >= value {
			return step * magnitude
		}
	}
	return 10 * magnitude
}

func share(part, whole int64) float64 { return 100 * float64(part) / float64(max(whole, 1)) }

func failingChart(points []point) chart {
	bars, top := draw(points, 0.01, func(p point) float64 { return share(p.Failing, p.Rows) }, func(p point) string {
		return fmt.Sprintf("%s of %s rows failed (%s, %s)", humanize.Comma(p.Failing), humanize.Comma(p.Rows), p.Scope, p.Outcome)
	})
	return chart{Title: "Share of the checked rows that failed", Top: fmt.Sprintf("%.3g%%", top), Middle: fmt.Sprintf("%.3g%%", top/2), Bars: bars}
}

func sizeChart(points []point) chart {
	bars, top := draw(points, 2, func(p point) float64 { return float64(p.Total) }, func(p point) string { return humanize.Comma(p.Total) + " rows" })
	for i := range bars {
		bars[i].Outcome, bars[i].Scope = "", ""
	}
	return chart{Title: "Rows in the table", Top: humanize.Comma(int64(top)), Middle: humanize.Comma(int64(top / 2)), Bars: bars}
}

// sparkline shows one check's latest failures.
func sparkline(points []point, check string) []bar {
	points = points[max(0, len(points)-fewestSlots):]
	bars, _ := draw(points, 1, func(p point) float64 { return float64(p.Failed[check]) }, func(p point) string {
		if failed, ok := p.Failed[check]; ok {
			return humanize.Comma(failed) + " failed"
		}
		return "not checked"
	})
	for i, p := range points {
		b := &bars[i]
		b.Outcome, b.Height = Flagged, max(b.Height, 8)
		if b.Y = 100 - b.Height; p.Failed[check] == 0 {
			b.Outcome = Passed
		}
		if _, ok := p.Failed[check]; !ok {
			b.Outcome = ""
		}
	}
	return bars
}
