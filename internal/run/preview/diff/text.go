package diff

import (
	"fmt"
	"io"
	"strings"

	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/protocol/summary"
)

// shownColumns is how many of a sample's columns fit a terminal or a comment.
const shownColumns = 8

// Text writes the result for a terminal.
func Text(w io.Writer, r Result) {
	line := func(format string, args ...any) { fmt.Fprintln(w, summary.Line(fmt.Sprintf(format, args...))) }
	if len(r.Tables) > 0 {
		summary.Table(w, append([][]string{sqltext.Map(overviewHeadings, strings.ToUpper)}, sqltext.Map(r.Tables, Table.overview)...), 2)
		line("")
	}
	for _, t := range r.Tables {
		if !t.Detailed() {
			continue
		}
		line("%s", t.Table)
		for _, fact := range t.Facts() {
			line("  %s", fact)
		}
		for _, c := range t.Columns {
			line("  %s differs in %s", c.Name, rows(c.Rows))
		}
		for _, g := range t.Grids(shownColumns) {
			line("  %s:", g.Caption())
			for _, row := range g.Rows {
				line("    %s", textRow(g, row))
			}
		}
		line("")
	}
	for _, c := range r.Checks {
		before, after := c.Figures()
		line("the check %q on %s %s: %s -> %s", c.Check, c.Table, c.Change(), before, after)
	}
	for _, replica := range r.Replicas {
		line("%s would receive %s", replica.Replica, replica.Receives())
	}
	for _, warning := range r.Warnings() {
		line("%s %s: %s", warning.Subject, warning.Kind, warning.Text)
	}
	if r.Kept != "" {
		line("the outcome is in the branch %s", r.Kept)
	}
	line("%s.", r.Headline())
}

// textRow shows of an updated row only the key and what differs.
func textRow(g Grid, row []Cell) string {
	var parts []string
	for i, cell := range row {
		switch name := g.Headings[i : i+1]; {
		case cell.Changed:
			parts = append(parts, engine.Show(name, []*string{cell.Before})+" -> "+engine.Show([]string{""}, []*string{cell.Value})[1:])
		case cell.Key || g.Kind != "updated":
			parts = append(parts, engine.Show(name, []*string{cell.Value}))
		}
	}
	return sqltext.List(parts)
}
