package csv

import (
	"context"
	"errors"

	"github.com/atlas/atlas/internal/engine/plain"
	"github.com/atlas/atlas/internal/source/files"
	"github.com/atlas/atlas/internal/source/grid"
	"github.com/atlas/atlas/internal/source/stage"
	"github.com/atlas/atlas/internal/source/text"
)

// Dialect implements files.LineFormat.
func (f Format) Dialect(ctx context.Context, file *files.File, known stage.Known) (d plain.Dialect, h stage.Header, err error) {
	if !text.MayBeUTF8(f.Encoding) {
		return d, h, errors.New("it is not UTF-8")
	}
	rows, err := f.Open(ctx, file, known)
	if err != nil {
		return d, h, err
	}
	defer rows.Close()
	h = rows.Header()
	names, line := grid.HeaderOf(rows)
	d = plain.Dialect{
		Delimiter: h.Style.Delimiter, Width: len(h.Columns), Header: names,
		KeepSpaces: f.KeepSpaces, KeepTotals: f.Totals == grid.KeepTotals, KeepNotes: f.Footer == grid.NoFooter, NullTexts: f.NullTexts,
	}
	switch {
	case f.Quote != "" && f.Quote != `"` || f.Escape != "":
		err = errors.New("it has a Quote or an Escape of its own")
	case f.FirstRow > 0 || f.Footer > 0:
		err = errors.New("some of its lines are not data")
	case line != 1:
		err = errors.New("its table does not start on its first line")
	case d.Delimiter == " " || len(d.Delimiter) > 1:
		err = errors.New("its delimiter is a space, or is not ASCII")
	}
	return d, h, err
}
