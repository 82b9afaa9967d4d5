package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/block/provenance"
	"github.com/atlas/atlas/internal/delta"
	"github.com/atlas/atlas/internal/protocol/summary"
	"github.com/atlas/atlas/internal/run/trace"
)

// longestValue is how many characters of a value the text shows.
const longestValue = 200

func (a *app) traceCommand() *cobra.Command {
	var request trace.Request
	var limit uint
	cmd := a.tableSubcommand("trace", "Show a row's changes over time, each with its run and what that read", func(ctx context.Context, t opened) error {
		request.Limit = int(limit)
		found, err := trace.Rows(ctx, t.runner.Lake, t.Table, t.ws.Session, t.latest, request)
		if err != nil {
			return err
		}
		if a.json {
			return printJSON(a.stdout, found)
		}
		printTrace(a.stdout, found)
		return nil
	})
	cmd.Example = "  trace gold.airfields --key airport_ident=XA01"
	cmd.Flags().StringArrayVar(&request.Key, "key", nil, "a column of the row's key and its value, as `COLUMN=VALUE` (repeatable)")
	cmd.Flags().StringArrayVar(&request.Null, "null", nil, "a `column` of the row's key that is NULL (repeatable)")
	cmd.Flags().UintVar(&limit, "limit", 0, "go back no further once this many changes are found (default all)")
	return cmd
}

func printTrace(w io.Writer, t trace.Trace) {
	fmt.Fprintf(w, "%s where %s\n", t.Table, showRow(t.Key))
	if t.Cut != nil {
		fmt.Fprintf(w, "\nchanges up to version %d are not shown: %s\n", t.Cut.Version, summary.Line(t.Cut.Reason))
	}
	for _, c := range t.Changes {
		fmt.Fprintf(w, "\nversion %d  %s  %s\n", c.Version, c.Time.Format(time.RFC3339), strings.TrimSpace(c.Type+" "+showRow(c.Key)))
		summary.Table(w, makers(c), 2)
		summary.Table(w, sqltext.Map(c.Columns, func(column trace.Column) []string {
			text := showValue(cmp.Or(column.After, column.Before))
			if c.Type == trace.Update {
				text = showUpdate(column.Before, column.After)
			}
			return []string{"    " + column.Name, text}
		}), 2)
	}
	switch {
	case len(t.Rows) == 0 && len(t.Changes) == 0 && t.Cut == nil:
		fmt.Fprintln(w, "\nthe table has never had such a row")
	case len(t.Rows) == 0:
		fmt.Fprintf(w, "\nnow, at version %d, there is no such row\n", t.Version)
	default:
		fmt.Fprintf(w, "\nnow, at version %d\n", t.Version)
		for _, row := range t.Rows {
			fmt.Fprintf(w, "    %s\n", showRow(row))
		}
	}
}

// makers returns the lines that say who made a change, and from what.
func makers(c trace.Change) [][]string {
	p := c.Provenance
	switch {
	case p == nil && c.Engine == delta.Engine:
		return [][]string{{"  by", c.Operation + ", outside any run"}}
	case p == nil:
		return [][]string{{"  by", strings.TrimSpace(c.Operation + " of " + cmp.Or(c.Engine, "another tool"))}}
	}
	by := fmt.Sprintf("run %s of %s (%s)", p.Run, p.Pipeline, p.Mode)
	if p.Mode == provenance.Alone {
		by = "a block of " + p.Pipeline + ", run alone"
	} else if p.Run == "" {
		by = p.Pipeline + ", in a run of which no record tells"
	}
	if p.Revision != "" {
		by += ", revision " + p.Revision
	}
	lines := [][]string{{"  by", by}}
	for _, in := range p.Inputs {
		lines = append(lines, []string{"  read", fmt.Sprintf("%s at version %d", in.Table, in.Version)})
	}
	if p.Source != "" {
		lines = append(lines, []string{"  source", p.Source})
	}
	for _, f := range p.Files {
		lines = append(lines, []string{"  read", f.Name + "  " + f.Checksum})
	}
	if more := p.MoreInputs + p.MoreFiles; more > 0 {
		lines = append(lines, []string{"  read", fmt.Sprintf("and %d more", more)})
	}
	return lines
}

func showRow(row trace.Row) string {
	return summary.Line(sqltext.List(sqltext.Map(row, func(v trace.Value) string { return v.Name + "=" + showValue(v.Value) })))
}

// showUpdate leaves out most of a long common start, since showValue would cut the difference off.
func showUpdate(before, after *string) string {
	if before != nil && after != nil {
		was, is, same := []rune(*before), []rune(*after), 0
		for same < min(len(was), len(is)) && was[same] == is[same] {
			same++
		}
		if skip := same - longestValue/2; skip > 0 && max(len(was), len(is)) > longestValue {
			before, after = new("…"+string(was[skip:])), new("…"+string(is[skip:]))
		}
	}
	return showValue(before) + " -> " + showValue(after)
}

// showValue quotes a text that could be taken for NULL, or for another text.
func showValue(value *string) string {
	if value == nil {
		return "NULL"
	}
	text := *value
	if runes := []rune(text); len(runes) > longestValue {
		text = string(runes[:longestValue]) + "…"
	}
	if text == "" || text == "NULL" || text != strings.TrimSpace(text) || text != summary.Line(text) || strings.ContainsAny(text, `,"`) {
		return strconv.Quote(text)
	}
	return text
}
