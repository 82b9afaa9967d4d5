package xlsx

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/atlas/atlas/internal/source"
	"github.com/atlas/atlas/internal/source/grid"
	"github.com/atlas/atlas/internal/source/value"
)

// sheetReader streams the rows of a sheet.
type sheetReader struct {
	book       *book
	xml        *tokens
	keepSpaces bool
	// row is the number of the last row met, and filled that of the last one with a value.
	row, filled int64
	// ended is set at the end of the sheet's root element.
	ended bool
	sheet sheet
	// calculated, once it is needed, holds the columns in which some formula has a result.
	calculated map[int]bool
}

func (b *book) read(s sheet, keepSpaces bool) (*sheetReader, error) {
	t, err := b.open(s.part)
	return &sheetReader{book: b, xml: t, keepSpaces: keepSpaces, sheet: s}, err
}

func attribute(e xml.StartElement, name string) string {
	for _, a := range e.Attr {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}

// next reads the next row that is not blank. It reads the part to its end, where the archive checks it.
func (s *sheetReader) next(l *grid.Line) error {
	for {
		s.xml.renew()
		token, err := s.xml.RawToken()
		if errors.Is(err, io.EOF) && !s.ended {
			return errors.New("the sheet is cut short")
		} else if err != nil {
			return err
		}
		switch token := token.(type) {
		case xml.EndElement:
			s.ended = s.ended || token.Name.Local == "worksheet"
		case xml.StartElement:
			if token.Name.Local != "row" {
				continue
			}
			s.row++
			if number, err := strconv.ParseInt(attribute(token, "r"), 10, 64); err == nil {
				s.row = number
			}
			if err := s.cells(l); err != nil {
				return err
			}
			if len(l.Cells) > 0 {
				l.Number, l.AfterBlank, s.filled = s.row, s.row > s.filled+1, s.row
				return nil
			}
		}
	}
}

// cells reads a row's cells, up to the last that has a value.
func (s *sheetReader) cells(l *grid.Line) error {
	l.Cells = l.Cells[:0]
	for column := 0; ; {
		token, err := s.xml.inside()
		if err != nil {
			return err
		}
		if end, ok := token.(xml.EndElement); ok && end.Name.Local == "row" {
			return nil
		}
		start, ok := token.(xml.StartElement)
		if !ok || start.Name.Local != "c" {
			continue
		}
		if column++; attribute(start, "r") != "" {
			column = columnOf(attribute(start, "r"))
		}
		if column < 1 || column > source.MaxColumns {
			return fmt.Errorf("a cell lies outside the limit of %d columns", source.MaxColumns)
		}
		v, err := s.cell(start, column)
		if err != nil {
			return err
		}
		if v.Kind != value.Null {
			l.Cells = append(l.Cells, make([]value.Value, max(0, column-len(l.Cells)))...)
			l.Cells[column-1] = v
		}
	}
}

// columnOf returns 1 for A7 and 27 for AA7.
func columnOf(reference string) int {
	column := 0
	for i := 0; i < min(len(reference), 4) && reference[i] >= 'A'; i++ {
		column = column*26 + int(reference[i]&0x1f)
	}
	return column
}

func (s *sheetReader) cell(start xml.StartElement, column int) (value.Value, error) {
	kind, style := attribute(start, "t"), attribute(start, "s")
	var raw string
	var formula, stored bool
	for {
		token, err := s.xml.inside()
		if err != nil {
			return value.Value{}, err
		}
		switch token := token.(type) {
		case xml.StartElement:
			if name := token.Name.Local; name == "v" || name == "is" {
				if raw, err = s.xml.text(name); err != nil {
					return value.Value{}, err
				}
				stored = raw != "" || kind == "str"
			} else if name == "f" {
				formula = true
			}
		case xml.EndElement:
			if token.Name.Local != "c" {
				continue
			}
			if formula && stored && s.book.recalculates {
				if stored, err = s.isResult(raw, column); err != nil {
					return value.Value{}, err
				}
			}
			if formula && !stored {
				return value.Value{Kind: value.Broken, Text: "the cell has a formula that was never calculated; open the workbook in a spreadsheet program and save it"}, nil
			}
			return s.value(kind, style, raw)
		}
	}
}

// isResult reports whether a formula's stored value can be trusted. A library that does not calculate stores 0 or nothing,
// so those count only in a column where another formula has more.
func (s *sheetReader) isResult(raw string, column int) (bool, error) {
	if raw != "0" && raw != "" {
		if s.calculated != nil {
			s.calculated[column] = true
		}
		return true, nil
	}
	if s.calculated == nil {
		whole, err := s.book.read(s.sheet, false)
		s.calculated = map[int]bool{}
		whole.calculated = s.calculated
		for l := new(grid.Line); err == nil; {
			err = whole.next(l)
		}
		if err != io.EOF { //nolint:errorlint // a wrapped EOF is a file cut short
			return false, err
		}
	}
	return s.calculated[column], nil
}

func (s *sheetReader) value(kind, style, raw string) (value.Value, error) {
	switch {
	case raw == "":
		return value.Value{}, nil
	case kind == "b":
		return value.Value{Kind: value.Bool, Text: strconv.FormatBool(raw == "1" || strings.EqualFold(raw, "true"))}, nil
	case kind == "e":
		return value.Value{Kind: value.Broken, Text: "unless it is listed in NullTexts, no column can hold the spreadsheet error " + raw}, nil
	case kind == "d":
		raw = strings.TrimSuffix(strings.TrimSuffix(raw, "Z"), "T00:00:00")
	case kind == "s":
		i, err := strconv.Atoi(strings.TrimSpace(raw))
		if err != nil || i < 0 || i >= len(s.book.shared) {
			return value.Value{}, errors.New("a cell refers to a text that the workbook lacks")
		}
		raw = s.book.shared[i]
	case kind == "" || kind == "n":
		var format numberFormat
		if i, _ := strconv.Atoi(style); i >= 0 && i < len(s.book.formats) {
			format = s.book.formats[i]
		}
		return format.value(strings.TrimSpace(raw), s.book.from1904), nil
	}
	if !s.keepSpaces {
		raw = strings.Trim(strings.ReplaceAll(raw, "\r\n", "\n"), " \t")
	}
	if raw == "" {
		return value.Value{}, nil
	}
	return value.Value{Kind: value.String, Text: raw}, nil
}
