// Package grid reads a table out of rows of cells, as CSV files and sheets have them. It owns
// finding the header, and what becomes of blank, ragged and totals rows.
package grid

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/source"
	"github.com/atlas/atlas/internal/source/stage"
	"github.com/atlas/atlas/internal/source/value"
)

// Totals says what becomes of a last row that is labelled as a total.
type Totals int

// The choices for a totals row.
const (
	RefuseTotals Totals = iota
	SkipTotals
	KeepTotals
)

// Options settle what a grid leaves open.
type Options struct {
	// HeaderRow is the number of the header's line, or 0 to find it.
	HeaderRow int
	// Header names the columns. Unless HeaderRow is set too, the grid has no header of its own.
	Header []string
	// FirstRow is the number of the line where the data starts, or 0 for the one below the header.
	FirstRow int
	// Footer counts the lines at the end that are no data, or is NoFooter.
	Footer    int
	NullTexts []string
	Totals    Totals
	Style     value.Style
	Known     stage.Known
	// Unit is what Line.Number counts, for messages.
	Unit string
}

// Lines yields the rows of a grid that are not blank, and then io.EOF. It may reuse l.Cells.
type Lines interface {
	Next(l *Line) error
	// Facts says how the lines so far were read.
	Facts() []source.Fact
	io.Closer
}

// Start is the number of the first line that can be part of the table.
func (o Options) Start() int64 {
	if o.HeaderRow == 0 && len(o.Header) > 0 {
		return int64(o.FirstRow)
	}
	return int64(o.HeaderRow)
}

// Sample reads the first lines, up to SampleRows or a few megabytes. With an error it returns
// the lines before it.
func Sample(next func(*Line) error) ([]Line, error) {
	var sample []Line
	for size := 0; len(sample) < SampleRows && size < 8<<20; {
		var l Line
		if err := next(&l); err != nil {
			return sample, err
		}
		for _, v := range l.Cells {
			size += len(v.Text) + 32
		}
		sample = append(sample, l)
	}
	return sample, nil
}

type rows struct {
	Lines
	name    string
	options Options
	header  stage.Header
	// names holds the header's cells, and width counts them up to the last that has a name.
	names []value.Value
	width int
	// top is the number of the first line of the table, header included.
	top int64
	// ahead holds lines that were read early, and err is what followed them.
	ahead []Line
	err   error
	line  Line
	typed Typed
	// spaced is set if the last two rows each followed a blank one, and inNotes once the notes at the end have begun.
	afterBlank, spaced, inNotes bool
	// apart is set among notes that a blank row sets off, which are therefore no row that was cut short.
	apart bool
}

// Open finds the header of a grid and returns the rows below it. It closes lines if it fails.
func Open(name string, lines Lines, o Options) (stage.Rows, error) {
	r := &rows{Lines: lines, name: name, options: o, header: stage.Header{Style: o.Style, Unit: o.Unit, Grows: o.Style.Sheet}}
	if o.Footer > 0 {
		r.Lines = &withoutFooter{Lines: lines, size: o.Footer}
	}
	if err := r.readHeader(); err != nil {
		return nil, errors.Join(err, lines.Close())
	}
	return r, nil
}

func (r *rows) readHeader() error {
	o := r.options
	r.ahead, r.err = Sample(func(l *Line) error {
		for {
			if err := r.Lines.Next(l); err != nil || l.Number >= o.Start() {
				return err
			}
		}
	})
	switch {
	case r.err != nil && r.err != io.EOF: //nolint:errorlint // a wrapped EOF is a file cut short
		return r.err
	case o.HeaderRow > 0 && (len(r.ahead) == 0 || r.ahead[0].Number != int64(o.HeaderRow)):
		return r.reject(int64(o.HeaderRow), "HeaderRow points here, but there is no header")
	case len(r.ahead) == 0 && len(o.Header) == 0:
		return fault.Rejected.Errorf("%s is empty: it has not even a header", r.name)
	}
	if o.HeaderRow > 0 || len(o.Header) == 0 {
		if err := r.takeHeader(); err != nil {
			return err
		}
	} else if len(r.ahead) > 0 {
		r.top = r.ahead[0].Number
	}
	names := o.Header
	if len(names) == 0 {
		for _, v := range r.names {
			names = append(names, strings.Join(strings.Fields(strings.TrimPrefix(v.Text, "\ufeff")), " "))
		}
	}
	for i, name := range names {
		if r.header.Columns = append(r.header.Columns, schema.Field{Name: name}); name != "" {
			r.width = i + 1
		}
	}
	return nil
}

// takeHeader removes the header, and what is not data above and below it, from the lines that were read early.
func (r *rows) takeHeader() error {
	o := r.options
	guess := FindHeader(r.ahead, o)
	above, table := r.ahead[:guess.Index], r.ahead[guess.Index:]
	for _, l := range r.ahead[:guess.Index+1] {
		if l.Flaw != "" {
			return r.reject(l.Number, l.Flaw)
		}
	}
	r.top, r.names, r.ahead = table[0].Number, table[0].Cells, table[1:]
	if o.FirstRow > 0 && r.top >= int64(o.FirstRow) {
		return r.reject(r.top, "this looks like the header, and FirstRow is not below it: set HeaderRow")
	}
	for (len(r.ahead) > 0 || r.readAhead()) && r.ahead[0].Number < int64(o.FirstRow) {
		r.ahead = r.ahead[1:]
	}
	switch {
	case o.HeaderRow > 0 || guess.Known > 0:
	case looksLikeData(table):
		return r.reject(r.top, "this looks like data, not a header: set HeaderRow if the file has a header, or name its columns in Header")
	case len(above) > 0 && mayBeHeader(above[len(above)-1], table):
		return r.reject(above[len(above)-1].Number, "this may be a title, or a header that names only some columns: set HeaderRow to the row of column names")
	case o.FirstRow == 0 && looksLikeHeader(r.blanked(r.ahead)):
		return r.reject(r.ahead[0].Number, fmt.Sprintf("this has words above numbers, like a second header or a row of units: "+
			"set FirstRow to the first row of data, such as %d; or HeaderRow to %d if these are the names; or list the words in NullTexts", r.ahead[1].Number, r.ahead[0].Number))
	}
	return nil
}

// HeaderOf returns the cells of the header of what Open returned, if it has one, and the line where its table starts.
func HeaderOf(opened stage.Rows) (cells []string, line int64) {
	r := opened.(*rows)
	for _, v := range r.names {
		cells = append(cells, v.Text)
	}
	return cells, r.top
}

// blanked returns a copy of the lines in which the null texts are NULL.
func (r *rows) blanked(lines []Line) []Line {
	lines = slices.Clone(lines)
	for i := range lines {
		lines[i].Cells = slices.Clone(lines[i].Cells)
		r.blank(lines[i].Cells)
	}
	return lines
}

func (r *rows) blank(cells []value.Value) {
	for _, text := range r.options.NullTexts {
		for i := range cells {
			if cells[i].Text == text || cells[i].Kind == value.Broken && strings.HasSuffix(cells[i].Text, " "+text) {
				cells[i] = value.Value{}
			}
		}
	}
}

func (r *rows) reject(line int64, problem string) error {
	return fault.Rejected.Errorf("%s, %s %d: %s", r.name, r.header.Unit, line, problem)
}

func (r *rows) Header() stage.Header {
	h := r.header
	if h.Facts = r.Facts(); r.names != nil {
		h.Facts = append(h.Facts, source.Fact{Name: "header row", Value: fmt.Sprint(r.top)})
	}
	return h
}

func (r *rows) next(l *Line) error {
	if len(r.ahead) > 0 {
		*l, r.ahead = r.ahead[0], r.ahead[1:]
		return nil
	}
	if r.err != nil {
		return r.err
	}
	return r.Lines.Next(l)
}

func (r *rows) Next(row *stage.Row) error {
	l := &r.line
	if err := r.next(l); err != nil {
		return err
	}
	total := r.options.Totals != KeepTotals && isTotal(l) && r.endsTable()
	if total && r.options.Totals == SkipTotals {
		return r.Next(row)
	} else if total {
		row.Flaw = "the last row looks like a total: set Totals to SkipTotals or KeepTotals"
	}
	note := !isTotal(l) && r.isNote(l)
	r.afterBlank, r.spaced, r.apart = l.AfterBlank, l.AfterBlank && (r.afterBlank || r.typed.Rows() == 0), note && (r.apart || l.AfterBlank)
	if r.width > 1 && slices.EqualFunc(l.Cells, r.names, func(a, b value.Value) bool { return strings.TrimPrefix(a.Text, "\ufeff") == b.Text }) {
		row.Flaw = "the header is repeated here, as when files are joined: deliver the files apart"
	}
	columns := len(r.header.Columns)
	for len(l.Cells) > columns && l.Cells[len(l.Cells)-1].Kind == value.Null {
		l.Cells = l.Cells[:len(l.Cells)-1]
	}
	switch size := len(l.Cells); {
	case r.header.Grows && size > source.MaxColumns:
		return stage.TooWide(r.name)
	case r.header.Grows:
		r.header.Columns = append(r.header.Columns, make(schema.Schema, max(0, size-columns))...)
	case size < r.width && l.Unended && (!note || !r.apart):
		return r.reject(l.Number, fmt.Sprintf("the file ends after %d of the row's %d fields, so it is cut short", size, r.width))
	case size < r.width || size > columns:
		row.Flaw = fmt.Sprintf("the row has %d fields and the header %d: quote a value that holds the delimiter, or set Delimiter, Escape, HeaderRow or Footer", size, r.width)
	}
	if note {
		row.Flaw = fmt.Sprintf("this looks like a note below the table: set Footer to %d, or to source.NoFooter if it is data", max(0, r.options.Footer)+1+len(r.ahead))
	}
	row.Flaw = cmp.Or(l.Flaw, row.Flaw)
	r.blank(l.Cells)
	r.typed.Observe(l.Cells)
	row.Line, row.Values = l.Number, l.Cells
	return nil
}
