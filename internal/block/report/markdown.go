package report

import (
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/dustin/go-humanize"
)

var marks = map[Outcome]string{Passed: "✅", Flagged: "⚠️", Failed: "❌"}

// Markdown writes a report for a job page. Whatever did not come from Atlas is in a code span, outside any table,
// where no renderer makes a link, a mention or an element of it. Samples show only the columns that matter.
func Markdown(w io.Writer, r Report) {
	fmt.Fprintf(w, "### %s %s %s\n\n", marks[r.Outcome], Code(r.Table), r.Outcome)
	if r.Input.Name != "" {
		fmt.Fprintf(w, "Pipeline %s, version %d, %s rows.\n\n", Code(r.Pipeline), r.Input.Version, humanize.Comma(r.Total))
	}
	if r.Error != "" {
		fmt.Fprintf(w, "Error: %s\n\n", Code(r.Error))
	}
	for _, c := range r.Checks {
		fmt.Fprintf(w, "- %s %s (%s)", marks[c.Outcome], Code(c.Name), c.Action)
		if c.Whole {
			fmt.Fprintf(w, ": %s", Code(c.Found))
		} else if c.Failed > 0 {
			fmt.Fprintf(w, ": %s", r.Finding(c))
		}
		fmt.Fprintln(w)
		columns, _ := r.excerpt(c)
		for _, sample := range c.Samples {
			var values []string
			for _, i := range columns {
				value := "NULL"
				if sample[i] != nil {
					value = *sample[i]
				}
				values = append(values, r.Columns[i]+"="+value)
			}
			fmt.Fprintf(w, "  - %s\n", Code(strings.Join(values, ", ")))
		}
	}
	fmt.Fprintln(w)
}

// Finding says in a few words what a check found.
func (r Report) Finding(c Check) string {
	if c.Whole {
		return c.Found
	}
	return fmt.Sprintf("%s of %s rows fail", humanize.Comma(c.Failed), humanize.Comma(r.Rows))
}

// Code returns a Markdown code span that holds the text on one line.
func Code(text string) string {
	text = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
	fence := "`"
	if text != "" && !strings.Contains(text, fence) {
		return fence + text + fence
	}
	for strings.Contains(text, fence) {
		fence += "`"
	}
	return fence + " " + text + " " + fence
}
