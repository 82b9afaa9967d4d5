package report

import (
	"bytes"
	_ "embed"
	"fmt"
	"html/template"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
)

var (
	//go:embed frame.html
	frameSource string
	//go:embed page.html
	pageSource string
)

var pageTemplate = PageTemplate(pageSource)

// PageTemplate parses a page that can use the templates "head", which has the style of all Atlas's pages, "value" and "map".
func PageTemplate(source string) *template.Template {
	funcs := template.FuncMap{"number": humanize.Comma, "percent": percent, "share": share, "moment": moment}
	return template.Must(template.New("page").Funcs(funcs).Parse(frameSource + source))
}

type page struct {
	Report
	Shown       []shownCheck
	Charts      []chart
	Runs        int
	First, Last time.Time
}

type shownCheck struct {
	Check
	History  []bar
	Headings []cell
	Rows     [][]cell
}

// cell is a heading or a value of a sample. Text is nil for NULL.
type cell struct {
	Text      *string
	Mentioned bool
}

func render(r Report, points []point) ([]byte, error) {
	p := page{Report: r, Charts: []chart{failingChart(points), sizeChart(points)}, Runs: len(points), First: points[0].Time, Last: r.Time}
	for _, c := range r.Checks {
		shown := shownCheck{Check: c, History: sparkline(points, c.Name), Rows: make([][]cell, len(c.Samples))}
		first, rest := r.excerpt(c)
		for _, i := range slices.Concat(first, rest) {
			mentioned := slices.Contains(c.Columns, r.Columns[i])
			shown.Headings = append(shown.Headings, cell{&r.Columns[i], mentioned})
			for j, sample := range c.Samples {
				shown.Rows[j] = append(shown.Rows[j], cell{sample[i], mentioned})
			}
		}
		p.Shown = append(p.Shown, shown)
	}
	var out bytes.Buffer
	err := pageTemplate.Execute(&out, p)
	return out.Bytes(), err
}

// percent spells a share so that a few rows never read as none, nor most of them as all.
func percent(part, whole int64) string {
	switch s := share(part, whole); {
	case part == 0 || part == whole:
		return fmt.Sprintf("%.0f%%", s)
	case s < 0.01:
		return "<0.01%"
	case s > 99.9:
		return ">99.9%"
	case s < 1:
		return fmt.Sprintf("%.2f%%", s)
	default:
		return fmt.Sprintf("%.1f%%", s)
	}
}

func moment(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 UTC") }
