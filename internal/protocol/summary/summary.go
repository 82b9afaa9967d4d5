// Package summary presents runs to people. It needs no cgo, so the Dagger module can import it.
package summary

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/atlas/atlas/internal/protocol/schedule"
)

// Text writes a run: what identifies it, a line for each block, and what went wrong.
func Text(w io.Writer, r schedule.Record) {
	if r.ID == "" {
		fmt.Fprintf(w, "%s did not start: %s\n", r.Pipeline, whyNotStarted(r))
		return
	}
	head := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, f := range Facts(r) {
		fmt.Fprintf(head, "%s\t%s\n", f.Name, Line(f.Value))
	}
	_ = head.Flush()
	fmt.Fprintln(w)
	rows := [][]string{Headings}
	for _, b := range r.Blocks {
		rows = append(rows, Cells(b))
	}
	Table(w, rows, 2)
	if remarks := Remarks(r); len(remarks) > 0 {
		fmt.Fprintf(w, "\n%s\n", strings.Join(remarks, "\n"))
	}
	fmt.Fprintf(w, "\n%s\n", Outcome(r))
}

func whyNotStarted(r schedule.Record) string {
	if r.Error != nil {
		return r.Error.Message
	}
	if r.Pause != nil {
		return "it is " + Line(r.Pause.String())
	}
	return "a pipeline before it failed"
}

// Fact is a line of a summary's head.
type Fact struct {
	Name, Value string
}

// Facts returns what identifies a run.
func Facts(r schedule.Record) []Fact {
	var replicas []string
	for _, b := range r.Blocks {
		if b.Target != "" && !slices.Contains(replicas, b.Target) {
			replicas = append(replicas, b.Target)
		}
	}
	mode := r.Mode
	if r.Options.Where != "" {
		mode += " where " + r.Options.Where
	}
	if r.Options.DryRun {
		mode += ", dry run"
	}
	facts := []Fact{
		{"run", r.ID + " of " + r.Pipeline}, {"mode", mode}, {"lake", r.Lake}, {"source", cmp.Or(r.Source, "none")},
		{"replica", cmp.Or(strings.Join(replicas, ", "), "none")}, {"revision", r.Revision},
	}
	if r.Base != "" {
		facts = slices.Insert(facts, 3, Fact{"branch of", r.Base})
	}
	if len(r.Options.Select) > 0 {
		facts = append(facts, Fact{"selected", strings.Join(r.Options.Select, ", ")})
	}
	if len(r.Options.Engines) > 0 {
		facts = append(facts, Fact{"engine", strings.Join(r.Options.Engines, ", ")})
	}
	return facts
}

// Headings name the Cells.
var Headings = []string{"BLOCK", "STRATEGY", "READ", "INSERTED", "UPDATED", "DELETED", "TIME"}

// Cells returns a block's line.
func Cells(b schedule.Result) []string {
	if b.Status != schedule.Succeeded {
		return []string{b.Block, string(b.Status), "-", "-", "-", "-", "-"}
	}
	return []string{
		b.Block, b.Strategy, fmt.Sprint(b.RowsRead), fmt.Sprint(b.Inserted), fmt.Sprint(b.Updated), fmt.Sprint(b.Deleted),
		fmt.Sprintf("%.2fs", b.Seconds),
	}
}

// Remarks returns the blocks' reasons, notes, failed checks and errors, a sentence each.
func Remarks(r schedule.Record) []string {
	var remarks []string
	// One reason often holds for many blocks.
	var reasons []string
	blocksOf := map[string][]string{}
	for _, b := range r.Blocks {
		if b.Reason != "" && b.Status == schedule.Succeeded {
			if blocksOf[b.Reason] == nil {
				reasons = append(reasons, b.Reason)
			}
			blocksOf[b.Reason] = append(blocksOf[b.Reason], b.Block)
		}
	}
	for _, reason := range reasons {
		subject := strings.Join(blocksOf[reason], ", ")
		if len(blocksOf[reason]) == len(r.Blocks) && len(r.Blocks) > 1 {
			subject = "all blocks"
		}
		remarks = append(remarks, Line(subject+": "+reason))
	}
	for _, b := range r.Blocks {
		for _, note := range b.Notes {
			remarks = append(remarks, Line(b.Block+": "+note))
		}
		for _, c := range b.Checks {
			if c.Failed > 0 {
				remarks = append(remarks, Line(fmt.Sprintf("%s: %d failed the check %q (%s)", b.Block, c.Failed, c.Name, c.Action)))
			}
		}
		if b.Report != "" && !r.Options.DryRun {
			remarks = append(remarks, b.Block+": report in "+b.Report)
		}
		if b.Error != nil {
			remarks = append(remarks, b.Block+" failed: "+b.Error.Message)
		}
	}
	for _, warning := range r.Warnings {
		remarks = append(remarks, Line("warning: "+warning))
	}
	return remarks
}

// Outcome says in a line how a run ended.
func Outcome(r schedule.Record) string {
	outcome := r.Pipeline + " " + string(r.Status)
	if !r.Finished.IsZero() {
		outcome += " in " + r.Finished.Sub(r.Started).Round(10*time.Millisecond).String()
	}
	switch {
	case r.Options.DryRun:
		outcome += "; nothing was committed"
	case r.Status == schedule.Succeeded && len(r.Options.Select) > 0:
		outcome += "; the bookmarks wait for a run of all its blocks"
	case r.Status == schedule.Failed && r.Bookmarks == nil:
		outcome += "; the next run goes on from where each block got to"
	}
	return outcome
}

// Line keeps text that came from data on one line, and out of the terminal's control.
func Line(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

// Table writes rows in columns. The first few are aligned left, and the others right.
func Table(w io.Writer, rows [][]string, left int) {
	var widths []int
	for _, row := range rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], len([]rune(cell)))
		}
	}
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			width := widths[i]
			if i < left {
				width = -width
			}
			cells[i] = fmt.Sprintf("%*s", width, Line(cell))
		}
		fmt.Fprintln(w, strings.TrimRight(strings.Join(cells, "  "), " "))
	}
}
