package diff

import (
	_ "embed"
	"io"
	"math"

	"github.com/atlas/atlas/internal/block/report"
	"github.com/atlas/atlas/internal/protocol/schedule"
)

//go:embed page.html
var pageSource string

var pageTemplate = report.PageTemplate(pageSource)

type page struct {
	Result
	Total   schedule.Counts
	Worse   int
	Columns int
}

// Page writes the result as one HTML page, which runs no script and loads nothing.
func Page(w io.Writer, r Result) error {
	p := page{Result: r, Columns: math.MaxInt}
	for _, t := range r.Tables {
		p.Total.Inserted, p.Total.Updated, p.Total.Deleted = p.Total.Inserted+t.Inserted, p.Total.Updated+t.Updated, p.Total.Deleted+t.Deleted
	}
	for _, c := range r.Checks {
		if c.Worse() {
			p.Worse++
		}
	}
	return pageTemplate.Execute(w, p)
}

// Was is the check's verdict before, in words.
func (c Check) Was() string {
	before, _ := c.Figures()
	return before
}

// Is is the check's verdict after, in words.
func (c Check) Is() string {
	_, after := c.Figures()
	return after
}
