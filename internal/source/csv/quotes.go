package csv

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/source/grid"
	"github.com/atlas/atlas/internal/source/value"
)

var errStrayQuote = errors.New(`a quote here joins lines that each look like a row: set Quote to "none" if quotes are plain text in this file, or to "\"" if the value has several lines`)

// quoting gathers the evidence on whether a file's quotes enclose values at all, where no option says.
type quoting struct {
	typed grid.Typed
	// width is the reach of the widest of the first lines.
	width int
	// proven is set by a record that needs its quotes. stray is the line of the first that may as well be several rows.
	proven bool
	stray  int64
}

// observe takes a record, and the text that it was read from.
func (q *quoting) observe(l *grid.Line, text, delimiter string) {
	if q.proven || l.Flaw != "" {
		return
	}
	// If this line is the widest so far, those before it were titles.
	header := q.typed.Rows() < grid.SampleRows && reach(l.Cells) > q.width
	if header {
		q.width, q.typed = reach(l.Cells), grid.Typed{}
	} else {
		q.typed.Observe(l.Cells)
	}
	if strings.IndexByte(text, '"') < 0 {
		return
	}
	lines := strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' })
	bare := bareCells(lines[0], delimiter)
	switch {
	case len(lines) > 1 && q.allRows(lines, delimiter, l.Cells):
		q.stray = cmp.Or(q.stray, l.Number)
	case len(l.Cells) < q.width:
	case len(bare) != len(l.Cells):
		q.proven = true
	case len(lines) == 1:
		quoted := 0
		for i, v := range bare {
			if strings.HasPrefix(v.Text, `"`) {
				quoted++
				q.proven = q.proven || header || quoted > 1 || strings.Contains(l.Cells[i].Text, `"`)
			}
		}
	}
}

// reach counts the cells up to the last that has a value.
func reach(cells []value.Value) int {
	for len(cells) > 0 && cells[len(cells)-1].Kind == value.Null {
		cells = cells[:len(cells)-1]
	}
	return len(cells)
}

// allRows reports whether the lines of a record, with quotes as plain text, would be rows of the table. A line
// that starts with a word, where rows start with a number or a date, is none.
func (q *quoting) allRows(lines []string, delimiter string, record []value.Value) bool {
	rows := 0
	for i, line := range lines {
		cells := bareCells(line, delimiter)
		full := len(cells) >= min(len(record), max(q.width, reach(record))) && reach(cells) <= len(record)
		if !full && (i == 0 || i == len(lines)-1) {
			return false
		}
		if full && i > 0 && !q.typed.Misfit(0, cells[0]) {
			rows++
		}
	}
	return rows*2 >= len(lines)-1
}

func bareCells(line, delimiter string) (cells []value.Value) {
	parts := []string{line}
	if delimiter != "" {
		parts = strings.Split(line, delimiter)
	}
	for _, part := range parts {
		if part = strings.TrimSpace(part); part == "" {
			cells = append(cells, value.Value{})
		} else {
			cells = append(cells, value.Value{Kind: value.Cell, Text: part})
		}
	}
	return cells
}

// setAside makes a flawed row of the badly quoted record at the start of the text, provided that it plainly ends with its line.
// at is where the fault was found.
func (s *scanner) setAside(l *grid.Line, at int, last bool) error {
	end := strings.IndexAny(s.text, "\r\n")
	switch {
	case end < 0 && last:
		end = len(s.text)
	case end < 0 || end+1 == len(s.text) && !last:
		return errMore
	}
	line := s.text[:end]
	closing := strings.LastIndexByte(line, s.quote)
	if end < at || strings.Count(line, string(s.quote))%2 == 1 && !s.closes(line, closing) {
		return errAfterQuote
	}
	l.Cells, l.Flaw = bareCells(line, s.delimiter), errAfterQuote.Error()
	if strings.HasPrefix(s.text[end:], "\r\n") {
		end++
	}
	s.text, s.line, l.Unended = s.text[min(end+1, len(s.text)):], s.line+1, false
	return nil
}

// closes reports whether the quote at a place in a line stands at the end of a cell, and not at the start of one.
func (s *scanner) closes(line string, at int) bool {
	rest := strings.TrimLeft(line[at+1:], " ")
	return rest == "" && s.delimiter == "" || s.delimiter != "" && (rest == "" || strings.HasPrefix(rest, s.delimiter)) && !strings.HasSuffix(line[:at], s.delimiter)
}

// controls are the letters with which MySQL and PostgreSQL spell control characters after a backslash.
var controls = map[byte]byte{'n': '\n', 'r': '\r', 't': '\t', 'b': '\b', 'f': '\f', 'v': '\v', '0': 0, 'Z': 0x1a}

// unescape resolves the escapes of a cell and, in a quoted one, its doubled quotes.
func (s *scanner) unescape(cell string, quoted bool) value.Value {
	if !quoted && cell == string(s.escape)+"N" {
		return value.Value{}
	}
	var text strings.Builder
	for i := 0; i < len(cell); i++ {
		c := cell[i]
		if c == s.quote && quoted {
			i++
		} else if c == s.escape {
			i++
			rest := cell[i:]
			if rest == "" {
				return value.Value{Kind: value.Broken, Text: value.Quote(cell) + " ends with the Escape character"}
			}
			if control, ok := controls[rest[0]]; ok && s.escape == '\\' {
				c = control
			} else if c = rest[0]; !s.stops[c] && !slices.Contains([]byte{s.quote, '"', '\'', ',', ' '}, c) {
				return value.Value{Kind: value.Broken, Text: value.Quote(cell) + " has the Escape character before one that needs none: is Escape right?"}
			}
		}
		text.WriteByte(c)
	}
	return value.Value{Kind: value.Cell, Text: text.String()}
}
