package csv

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/atlas/atlas/internal/source"
	"github.com/atlas/atlas/internal/source/grid"
	"github.com/atlas/atlas/internal/source/value"
)

const chunk = 256 << 10

// scanner splits UTF-8 text into lines of cells. Unlike encoding/csv it tells quoted cells from
// bare ones, takes any line end, bounds a record, and allocates nothing for most cells.
type scanner struct {
	in io.Reader
	// delimiter is "" in a file of one column.
	delimiter  string
	keepSpaces bool
	// quote and escape are 0 where the file has none.
	quote, escape byte
	// quoting is nil if an option names the quote.
	quoting *quoting
	// stops marks the bytes at which a bare cell may end.
	stops [256]bool
	// text is what has been read and not yet scanned, and err is what followed it.
	text   string
	err    error
	buffer []byte
	// line is the number of the line at which text starts.
	line int64
}

func (s *scanner) delimit(delimiter string) {
	s.delimiter, s.stops = delimiter, [256]bool{'\r': true, '\n': true}
	if delimiter != "" {
		s.stops[delimiter[0]] = true
	}
	if s.escape != 0 {
		s.stops[s.escape] = true
	}
}

// fill reads more, doubling what it holds so that a long record is scanned only a few times.
func (s *scanner) fill() {
	size := len(s.text) + max(chunk, min(len(s.text), source.MaxRecordBytes+1-len(s.text)))
	if cap(s.buffer) < size {
		s.buffer = make([]byte, size)
	}
	held := copy(s.buffer[:size], s.text)
	for held < size && s.err == nil {
		var n int
		n, s.err = s.in.Read(s.buffer[held:size])
		held += n
	}
	s.text = string(s.buffer[:held])
}

var (
	// errMore means that the text at hand ends inside the record.
	errMore       = errors.New("more text is needed")
	errOpenQuote  = errors.New("a quote is opened and never closed, so the file is cut short; if quotes are plain text in it, set Quote to \"none\"")
	errAfterQuote = errors.New(`text follows a closing quote: a quote inside a quoted value is written twice (""); or set Escape, Quote or Delimiter`)
	errTooLong    = fmt.Errorf("the row is longer than the limit of %d MiB; is a quote left open?", source.MaxRecordBytes>>20)
	errTooWide    = fmt.Errorf("the row has more than the limit of %d columns", source.MaxColumns)
)

// next reads the next line that is not blank. After an error, s.line is where it was met.
func (s *scanner) next(l *grid.Line) error {
	for l.AfterBlank = false; ; {
		if s.text == "" && s.err != nil {
			return s.end()
		}
		before := s.text
		filled, err := s.record(l)
		switch {
		case err == nil && filled:
			if s.quoting != nil {
				s.quoting.observe(l, before[:len(before)-len(s.text)], s.delimiter)
			}
			return nil
		case err == nil:
			l.AfterBlank = true
		case !errors.Is(err, errMore):
			return err
		case s.err != nil:
			return s.err
		case len(s.text) > source.MaxRecordBytes:
			return errTooLong
		default:
			s.fill()
		}
	}
}

// end returns what follows the last record.
func (s *scanner) end() error {
	if q := s.quoting; s.err == io.EOF && q != nil && q.stray > 0 && !q.proven { //nolint:errorlint // a wrapped EOF is a file cut short
		s.line = q.stray
		return errStrayQuote
	}
	return s.err
}

// record scans one record, and reports whether any cell of it has a value.
func (s *scanner) record(l *grid.Line) (filled bool, err error) {
	text, i, breaks := s.text, 0, 0
	last := s.err == io.EOF //nolint:errorlint // a wrapped EOF is a file cut short
	l.Cells, l.Number, l.Flaw = l.Cells[:0], s.line, ""
	for {
		start := i
		for i < len(text) && text[i] == ' ' && s.delimiter != " " {
			i++
		}
		var cell string
		var inside int
		quoted := i < len(text) && text[i] == s.quote && s.quote != 0
		if quoted {
			if cell, i, inside, err = s.quoted(i+1, last); err != nil {
				return false, err
			}
		} else {
			for i < len(text) && (!s.stops[text[i]] || text[i] >= 0x80 && !strings.HasPrefix(text[i:], s.delimiter)) {
				i++
			}
			if s.escape != 0 {
				i, inside = s.escaped(i)
			}
			if cell = text[start:i]; !s.keepSpaces && cell != "" && (cell[0] <= ' ' || cell[len(cell)-1] <= ' ') {
				cell = s.trim(cell)
			}
		}
		if breaks += inside; len(l.Cells) > source.MaxColumns {
			return false, errTooWide
		}
		switch {
		case cell == "":
			l.Cells = append(l.Cells, value.Value{})
		case s.escape != 0:
			v := s.unescape(cell, quoted)
			l.Cells, filled = append(l.Cells, v), filled || v.Kind != value.Null
		default:
			l.Cells, filled = append(l.Cells, value.Value{Kind: value.Cell, Text: cell}), true
		}
		switch {
		case i+max(2, len(s.delimiter)) > len(text) && !last:
			return false, errMore
		case i == len(text):
			s.text, l.Unended = "", true
			return filled, nil
		case text[i] == '\r' || text[i] == '\n':
			if strings.HasPrefix(text[i:], "\r\n") {
				i++
			}
			s.text, s.line, l.Unended = text[i+1:], s.line+int64(breaks)+1, false
			return filled, nil
		case s.delimiter == "" || text[i] != s.delimiter[0] || len(s.delimiter) > 1 && !strings.HasPrefix(text[i:], s.delimiter):
			return true, s.setAside(l, i, last)
		}
		i += len(s.delimiter)
	}
}

// escaped goes on with a bare cell that has stopped at i, past any escapes. It returns its end, and how many line ends it holds.
func (s *scanner) escaped(i int) (end, breaks int) {
	for text := s.text; i < len(text); i++ {
		if text[i] == s.escape {
			if i++; i < len(text) && text[i] == '\n' {
				breaks++
			}
		} else if s.stops[text[i]] && (text[i] < 0x80 || strings.HasPrefix(text[i:], s.delimiter)) {
			break
		}
	}
	return min(i, len(s.text)), breaks
}

// trim drops the spaces around a bare cell, but not one that is escaped.
func (s *scanner) trim(cell string) string {
	const spaces = " \t\x1a"
	cell = strings.TrimLeft(cell, spaces)
	end := len(strings.TrimRight(cell, spaces))
	if s.escape != 0 && (end-len(strings.TrimRight(cell[:end], string(s.escape))))%2 == 1 {
		end = min(end+1, len(cell))
	}
	return cell[:end]
}

// quoted scans a cell from just after its opening quote. It returns the cell, where the text goes
// on, and how many line ends it holds. Those are read as \n, whichever the file has.
func (s *scanner) quoted(start int, last bool) (cell string, end, breaks int, err error) {
	text, doubled := s.text, false
	for end = start; ; end += 2 {
		var n int
		if s.escape == 0 {
			n = strings.IndexByte(text[end:], s.quote)
		} else {
			n = strings.IndexAny(text[min(end, len(text)):], string([]byte{s.quote, s.escape}))
		}
		if n < 0 && last {
			return "", 0, 0, errOpenQuote
		} else if n < 0 {
			return "", 0, 0, errMore
		}
		if end += n; text[end] == s.quote && (end+1 == len(text) || text[end+1] != s.quote) {
			break
		}
		doubled = true
	}
	if cell = text[start:end]; doubled && s.escape == 0 {
		cell = strings.ReplaceAll(cell, string([]byte{s.quote, s.quote}), string(s.quote))
	}
	for i := range len(cell) {
		if c := cell[i]; c == '\n' || c == '\r' {
			if !s.keepSpaces {
				cell = strings.ReplaceAll(cell, "\r\n", "\n")
			}
			breaks = strings.Count(cell, "\n") + strings.Count(cell, "\r") - strings.Count(cell, "\r\n")
			break
		}
	}
	for end++; end < len(text) && text[end] == ' ' && s.delimiter != " "; {
		end++
	}
	return cell, end, breaks, nil
}
