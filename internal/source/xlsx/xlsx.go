// Package xlsx reads one sheet of a workbook as a table. It streams the sheet's XML itself,
// because the libraries give a cell's type and number format only with the whole sheet in memory.
package xlsx

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/atlas/atlas/internal/source"
	"github.com/atlas/atlas/internal/source/files"
	"github.com/atlas/atlas/internal/source/grid"
	"github.com/atlas/atlas/internal/source/stage"
)

// Format is a way to read workbooks.
type Format struct {
	grid.Options
	// Sheet names the sheet, or is "" for the only one that holds the table.
	Sheet      string
	KeepSpaces bool
}

// Extensions implements files.Format.
func (Format) Extensions() []string { return []string{".xlsx", ".xlsm"} }

// Open implements files.Format.
func (f Format) Open(ctx context.Context, file *files.File, known stage.Known) (stage.Rows, error) {
	f.Known, f.Style.Sheet = known, true
	b, err := openBook(ctx, file)
	if err != nil {
		return nil, err
	}
	var cells *sheetReader
	s, err := f.choose(b)
	if err == nil {
		cells, err = b.read(s, f.KeepSpaces)
	}
	if err != nil {
		return nil, errors.Join(files.Blame(err, file.Name, 0), b.Close())
	}
	f.Unit = fmt.Sprintf("sheet %q, row", s.Name)
	return grid.Open(file.Name, &lines{sheetReader: cells, Closer: b, name: fmt.Sprintf("%s, sheet %q", file.Name, s.Name)}, f.Options)
}

type lines struct {
	*sheetReader
	io.Closer
	name string
}

func (l *lines) Next(line *grid.Line) error {
	err := l.next(line)
	if err == nil || err == io.EOF { //nolint:errorlint // a wrapped EOF is a file cut short
		return err
	}
	return files.Blame(fmt.Errorf("after row %d: %w", l.row, err), l.name, 0)
}

func (l *lines) Facts() []source.Fact { return []source.Fact{{Name: "sheet", Value: l.sheet.Name}} }

// choose returns the named sheet, or the one visible sheet that is most like the table wanted.
func (f Format) choose(b *book) (sheet, error) {
	var names []string
	var visible []sheet
	for _, s := range b.sheets {
		if f.Sheet != "" && strings.EqualFold(strings.TrimSpace(s.Name), strings.TrimSpace(f.Sheet)) {
			return s, nil
		}
		if names = append(names, s.Name); s.State == "" || s.State == "visible" {
			visible = append(visible, s)
		}
	}
	switch {
	case f.Sheet != "":
		return sheet{}, fmt.Errorf("there is no sheet %q (there are %q): check Sheet", f.Sheet, names)
	case len(visible) == 0:
		return sheet{}, fmt.Errorf("no sheet is visible: set Sheet to one of %q", names)
	case len(visible) == 1:
		return visible[0], nil
	}
	var best sheet
	var tied []string
	top := []int{-1}
	for _, s := range visible {
		score, err := f.score(b, s)
		if err != nil {
			return sheet{}, fmt.Errorf("sheet %q: %w", s.Name, err)
		}
		if order := slices.Compare(score, top); order > 0 {
			best, top, tied = s, score, []string{s.Name}
		} else if order == 0 {
			tied = append(tied, s.Name)
		}
	}
	if best.part == "" {
		return sheet{}, fmt.Errorf("every visible sheet is empty (the sheets are %q)", names)
	}
	if len(tied) > 1 {
		return sheet{}, fmt.Errorf("the sheets %q could each be the table: set Sheet", tied)
	}
	return best, nil
}

// score ranks a sheet by the requested columns that it names, then by having several columns at all.
// An empty sheet has the empty score.
func (f Format) score(b *book, s sheet) ([]int, error) {
	cells, err := b.read(s, f.KeepSpaces)
	if err != nil {
		return nil, err
	}
	sample, err := grid.Sample(cells.next)
	if err != nil && err != io.EOF { //nolint:errorlint // a wrapped EOF is a file cut short
		return nil, err
	}
	if len(sample) == 0 {
		return nil, nil
	}
	guess := grid.FindHeader(sample, f.Options)
	return []int{guess.Known, min(2, sample[guess.Index].Filled())}, nil
}
