package grid

import (
	"io"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/source/value"
)

// NoFooter as Options.Footer says that rows which look like notes are data.
const NoFooter = -1

// MaxFooter bounds Options.Footer, whose rows are held in memory.
const MaxFooter = 1000

// withoutFooter leaves out the last lines.
type withoutFooter struct {
	Lines
	size int
	held []Line
}

func (w *withoutFooter) Next(l *Line) error {
	for len(w.held) <= w.size {
		var next Line
		if err := w.Lines.Next(&next); err != nil {
			return err
		}
		w.held = append(w.held, next)
	}
	*l, w.held = w.held[0], w.held[1:]
	return nil
}

// Typed knows the columns in which the first rows have no words.
type Typed struct {
	rows        int
	data, words []bool
}

// Observe adds a row.
func (t *Typed) Observe(cells []value.Value) {
	if t.rows++; t.rows > SampleRows {
		return
	}
	for i, v := range cells {
		if i == len(t.data) {
			t.data, t.words = append(t.data, false), append(t.words, false)
		}
		class := value.ClassOf(v)
		t.data[i], t.words[i] = t.data[i] || class > value.Word, t.words[i] || class == value.Word
	}
}

// Rows counts the rows observed.
func (t *Typed) Rows() int { return t.rows }

// Misfit reports whether a cell is a word in a column that has had only numbers, dates or booleans.
func (t *Typed) Misfit(column int, v value.Value) bool {
	return column < len(t.data) && t.data[column] && !t.words[column] && value.ClassOf(v) == value.Word
}

// noteShaped reports a line with a word first, and little else.
func (r *rows) noteShaped(l *Line) bool {
	filled := l.Filled()
	return filled <= 2 && filled*2 <= r.width && value.ClassOf(l.Cells[l.first()]) == value.Word
}

// isNote reports whether a line is one of the notes that end the grid. They are set off by a blank row, or stand in a column of numbers.
func (r *rows) isNote(l *Line) bool {
	if r.inNotes || r.options.Footer == NoFooter || r.width < 2 || r.typed.Rows() == 0 || l.cell(r.width-1).Kind != value.Null && !l.AfterBlank {
		return r.inNotes
	}
	if !r.noteShaped(l) || (!l.AfterBlank || r.spaced) && !r.typed.Misfit(l.first(), l.Cells[l.first()]) {
		return false
	}
	for i := 0; i < SampleRows; i++ {
		if i == len(r.ahead) && !r.readAhead() {
			r.inNotes = r.err == io.EOF //nolint:errorlint // a wrapped EOF is a file cut short
			return r.inNotes
		}
		if !r.noteShaped(&r.ahead[i]) {
			break
		}
	}
	return false
}

// readAhead adds a line to those that were read early, if there is one.
func (r *rows) readAhead() bool {
	if r.err == nil {
		var l Line
		if r.err = r.Lines.Next(&l); r.err == nil {
			r.ahead = append(r.ahead, l)
		}
	}
	return r.err == nil
}

// endsTable reports whether nothing but notes follows the current line.
func (r *rows) endsTable() bool {
	if len(r.ahead) == 0 {
		r.readAhead()
	}
	if len(r.ahead) == 0 {
		return r.err == io.EOF //nolint:errorlint // a wrapped EOF is a file cut short
	}
	next := r.ahead[0]
	r.ahead = r.ahead[1:]
	notes := r.isNote(&next)
	r.ahead, r.inNotes = slices.Insert(r.ahead, 0, next), false
	return notes
}

// isTotal reports a row of numbers that starts with the word "Total".
func isTotal(l *Line) bool {
	first := l.first()
	label := l.Cells[first].Text
	if len(label) < len("total") || len(label) > len("grand total:") || isDigit(label[0]) {
		return false
	}
	label = strings.TrimSuffix(label, ":")
	if !strings.EqualFold(label, "total") && !strings.EqualFold(label, "totals") && !strings.EqualFold(label, "grand total") {
		return false
	}
	return l.Filled() > 1 && !slices.ContainsFunc(l.Cells[first+1:], func(v value.Value) bool {
		class := value.ClassOf(v)
		return class != value.Blank && class != value.Quantity
	})
}

func isDigit(c byte) bool { return c-'0' <= 9 }
