package source

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // TimeZone must work in a container without a zone database

	"github.com/atlas/atlas/internal/source/csv"
	"github.com/atlas/atlas/internal/source/files"
	"github.com/atlas/atlas/internal/source/grid"
	"github.com/atlas/atlas/internal/source/jsonrows"
	"github.com/atlas/atlas/internal/source/text"
	"github.com/atlas/atlas/internal/source/value"
)

// DateOrder says whether a date that ends with its year starts with the day or the month.
type DateOrder string

// The orders of dates.
const (
	DayFirst   DateOrder = "day-first"
	MonthFirst DateOrder = "month-first"
)

// Totals says what becomes of a last row of numbers that is labelled "Total".
type Totals string

// The choices for a totals row.
const (
	SkipTotals Totals = "skip"
	KeepTotals Totals = "keep"
)

// NoFooter is the Footer which says that last rows which look like notes are data.
const NoFooter = grid.NoFooter

// options checks a source's options and spells out its definition. A hash of the definition is
// stored in tables, so the labels and their order must not change, and unset options are left out.
type options struct {
	definition string
	err        error
}

func newOptions(format string) *options { return &options{definition: format} }

func (o *options) fail(err error) { o.err = cmp.Or(o.err, err) }

func (o *options) text(label, s string) string {
	if s != "" {
		o.definition += fmt.Sprintf(" %s=%q", label, s)
	}
	return s
}

func (o *options) list(label string, texts []string) []string {
	if len(texts) > 0 {
		o.definition += fmt.Sprintf(" %s=%q", label, texts)
	}
	return texts
}

func (o *options) flag(label string, set bool) bool {
	if set {
		o.definition += " " + label
	}
	return set
}

func (o *options) encoding(name string) string {
	o.fail(text.Check(name))
	return o.text("encoding", name)
}

func (o *options) style(mark string, order DateOrder, zone string) value.Style {
	s, ok := value.Style{Tunable: true}, false
	if s.Mark, ok = map[string]value.Mark{"": value.UnknownMark, ".": value.Point, ",": value.Comma}[o.text("decimal-mark", mark)]; !ok {
		o.fail(fmt.Errorf(`the DecimalMark %q must be "." or ","`, mark))
	}
	o.text("date-order", string(order))
	if s.Order, ok = map[DateOrder]value.Order{"": value.UnknownOrder, DayFirst: value.DayFirst, MonthFirst: value.MonthFirst}[order]; !ok {
		o.fail(fmt.Errorf("the DateOrder %q must be source.DayFirst or source.MonthFirst", order))
	}
	if o.text("time-zone", zone) != "" {
		var err error
		if s.Zone, err = time.LoadLocation(zone); err != nil || zone == "Local" {
			o.fail(fmt.Errorf(`the TimeZone %q must be a name such as "Europe/Paris"`, zone))
		}
	}
	return s
}

func (o *options) grid(headerRow int, header []string, totals Totals, nullTexts []string, style value.Style) grid.Options {
	g, ok := grid.Options{HeaderRow: headerRow, Header: o.list("header", header), NullTexts: o.list("null-texts", nullTexts), Style: style}, false
	if o.flag(fmt.Sprintf("header-row=%d", headerRow), headerRow != 0); headerRow < 0 {
		o.fail(errors.New("the HeaderRow counts from 1; for a file without a header, name the columns in Header"))
	}
	o.text("totals", string(totals))
	if g.Totals, ok = map[Totals]grid.Totals{"": grid.RefuseTotals, SkipTotals: grid.SkipTotals, KeepTotals: grid.KeepTotals}[totals]; !ok {
		o.fail(fmt.Errorf("the Totals %q must be source.SkipTotals or source.KeepTotals", totals))
	}
	return g
}

func (o *options) rows(g *grid.Options, firstRow, footer int) {
	g.FirstRow, g.Footer = firstRow, footer
	if o.flag(fmt.Sprintf("first-row=%d", firstRow), firstRow != 0) && firstRow <= g.HeaderRow {
		o.fail(errors.New("the FirstRow counts from 1, and must be below the HeaderRow"))
	}
	if o.flag(fmt.Sprintf("footer=%d", footer), footer != 0); footer < NoFooter || footer > grid.MaxFooter {
		o.fail(fmt.Errorf("the Footer must be a number of rows up to %d, or source.NoFooter", grid.MaxFooter))
	}
}

func (o *options) quoting(quote, escape, delimiter string) (string, string) {
	sign := func(s string) bool {
		return len(s) == 1 && s != delimiter && strings.ContainsAny(s, "!\"#$%&'*/?@\\^`~")
	}
	if o.text("quote", quote) != "" && quote != csv.NoQuote && !sign(quote) {
		o.fail(fmt.Errorf(`the Quote %q must be "none", or a sign such as " or '`, quote))
	}
	if o.text("escape", escape) != "" && (!sign(escape) || escape == cmp.Or(quote, `"`)) {
		o.fail(fmt.Errorf(`the Escape %q must be a sign such as \, and not the quote: doubled quotes are read without it`, escape))
	}
	return quote, escape
}

func (o *options) json(encoding string, nullTexts []string, style value.Style) jsonrows.Options {
	return jsonrows.Options{Encoding: o.encoding(encoding), NullTexts: o.list("null-texts", nullTexts), Style: style}
}

func (o *options) source(format files.Format, path, marker, member, headerSecret string) files.Source {
	return files.Source{Path: path, Marker: marker, Member: member, HeaderSecret: headerSecret, Format: format, Definition: o.definition, Err: o.err}
}
