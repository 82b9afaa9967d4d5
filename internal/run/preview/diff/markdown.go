package diff

import (
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/block/report"
	"github.com/atlas/atlas/internal/protocol/summary"
)

const (
	// commentSize leaves room below the 65,536 characters of a GitHub comment.
	commentSize = 60_000
	// listedRows bounds each list, so that one cannot crowd out the rest.
	listedRows = 100
)

// Markdown writes the result as a comment on a pull request. Whatever did not come from Atlas stands in
// code elements or fenced blocks, where it cannot become markup, a link or a mention.
func Markdown(w io.Writer, r Result) {
	sections := []string{fmt.Sprintf("<h3>Atlas: %s</h3>\n\n", r.Headline())}
	for _, warning := range r.Warnings() {
		var text strings.Builder
		fmt.Fprintf(&text, "<p>⚠️ %s %s:</p>\n\n", summary.Code(warning.Subject), warning.Kind)
		summary.Fence(&text, "text", warning.Text)
		sections = append(sections, text.String())
	}
	sections = append(sections,
		htmlTable(overviewHeadings, 2, sqltext.Map(r.Tables, func(t Table) []string {
			return append([]string{summary.Code(t.Table)}, t.overview()[1:]...)
		})),
		htmlTable([]string{"check", "on", "change", "before", "after"}, 3, sqltext.Map(r.Checks, func(c Check) []string {
			before, after := c.Figures()
			return []string{summary.Code(report.Clip(c.Check)), summary.Code(c.Table), c.Change(), before, after}
		})),
		htmlTable([]string{"replica", "would receive"}, 2, sqltext.Map(r.Replicas, func(replica Replica) []string {
			return []string{summary.Code(replica.Replica), summary.Code(replica.Receives())}
		})))
	for _, t := range r.Tables {
		if t.Detailed() {
			sections = append(sections, details(t))
		}
	}
	room, omitted := commentSize, 0
	for _, section := range sections {
		if len(section) > room {
			omitted++
			continue
		}
		room -= len(section)
		fmt.Fprint(w, section)
	}
	if omitted > 0 {
		fmt.Fprintf(w, "<p>Left out for lack of room: %s. The HTML page has everything.</p>\n\n", english.Plural(omitted, "section", ""))
	}
	fmt.Fprintf(w, "<p><sub>Revision %s against %s. Out of its reach: %s.</sub></p>\n",
		summary.Code(report.Clip(r.Revision)), summary.Code(report.Clip(r.Lake)), english.Plural(r.Untouched, "table", ""))
}

func details(t Table) string {
	var text strings.Builder
	fmt.Fprintf(&text, "<details><summary>%s</summary>\n\n", summary.Code(t.Table))
	summary.Fence(&text, "text", strings.Join(t.Facts(), "\n"))
	text.WriteString(htmlTable([]string{"column", "differs in"}, 1, sqltext.Map(t.Columns, func(c Column) []string {
		return []string{summary.Code(c.Name), rows(c.Rows)}
	})))
	for _, g := range t.Grids(shownColumns) {
		fmt.Fprintf(&text, "<p>%s</p>\n\n", g.Caption())
		text.WriteString(htmlTable(sqltext.Map(g.Headings, summary.Code), shownColumns, sqltext.Map(g.Rows, func(row []Cell) []string {
			return sqltext.Map(row, func(c Cell) string {
				if c.Changed {
					return "<del>" + markdownValue(c.Before) + "</del> → " + markdownValue(c.Value)
				}
				return markdownValue(c.Value)
			})
		})))
	}
	return text.String() + "</details>\n\n"
}

func markdownValue(value *string) string {
	switch {
	case value == nil:
		return "<i>NULL</i>"
	case *value == "":
		return "<i>empty</i>"
	}
	return summary.Code(*value)
}

// htmlTable takes cells that are HTML already, of which the first few are aligned left. It has no blank line, which would let Markdown in.
func htmlTable(headings []string, left int, cells [][]string) string {
	if len(cells) == 0 {
		return ""
	}
	var text strings.Builder
	row := func(tag string, cells []string) {
		text.WriteString("<tr>")
		for i, cell := range cells {
			align := "left"
			if i >= left {
				align = "right"
			}
			fmt.Fprintf(&text, `<%[1]s align="%[2]s">%[3]s</%[1]s>`, tag, align, cell)
		}
		text.WriteString("</tr>\n")
	}
	text.WriteString("<table>\n")
	row("th", headings)
	for _, one := range cells[:min(len(cells), listedRows)] {
		row("td", one)
	}
	if more := len(cells) - listedRows; more > 0 {
		row("td", []string{fmt.Sprintf("and %d more", more)})
	}
	return text.String() + "</table>\n\n"
}
