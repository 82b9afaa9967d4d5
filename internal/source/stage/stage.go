// Package stage turns the rows of any format into typed Parquet files. It owns the matching of
// delivered columns to requested ones, inference over a whole delivery, drift and unfit rows.
package stage

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/source"
	"github.com/atlas/atlas/internal/source/value"
)

// Input is one table of a delivery, such as a file.
type Input struct {
	Name string
	// Open starts at the first row. It may be called several times, and gives the same rows each time.
	Open func(ctx context.Context) (Rows, error)

	// remote is set for a file that a cluster is to read.
	remote *remote
}

// Rows reads an Input. Its errors name the input, and are of class fault.Rejected if the data is at fault.
type Rows interface {
	// Header describes the columns that have been met so far.
	Header() Header
	// Next fills in the row, which is valid until the next call, or returns io.EOF.
	Next(row *Row) error
	Close() error
}

// Header describes an input's columns.
type Header struct {
	// Columns has no name for a column without one, and no Kind for one whose type is to be inferred.
	Columns schema.Schema
	// Exact names the columns whose numbers are inferred to be decimals and never doubles.
	Exact []string
	// Foreign gives the types, by column, that Delta lacks. Such a column is read only if it is requested.
	Foreign map[string]string
	Style   value.Style
	// Unit is what Row.Line counts, such as "line".
	Unit string
	// Grows is set when later rows may bring more columns.
	Grows bool
	// Sparse is set when a record leaves out its NULLs, so that an input cannot lack a column.
	Sparse bool
	// Parquet is a file that holds the rows in exactly the types of Columns, or "".
	Parquet     string
	ParquetRows int64
	// Retimed is set if the file's timestamps are not microseconds, though a cluster reads them as those.
	Retimed bool
	// Facts say how the rows so far were read.
	Facts []source.Fact
}

// Row is a delivered row.
type Row struct {
	Line int64
	// Values follow Header.Columns. Those missing at the end are NULL.
	Values []value.Value
	// Flaw says why the row is unfit whatever its values, or is "".
	Flaw string
}

// table is an input, and what has been learnt about it.
type table struct {
	Input
	header Header
	// profiles and styles follow header.Columns, and are nil until the table has been surveyed.
	profiles []*value.Profile
	styles   []value.Style
	surveyed bool
	rows     int64
	// sources lists, for each staged column, the table's columns that feed it.
	sources [][]int
	// lacks explains a vanished column, for which all the rows are set aside.
	lacks string
}

// Run stages the inputs into a new folder under scratch.
//
// A table is read once if its header and the request settle everything. Otherwise, or when a value
// does not fit at first sight, it is surveyed whole and then read in the light of that.
func Run(ctx context.Context, scratch string, inputs []Input, want source.Request) (source.Staged, error) {
	for _, c := range want.Columns {
		if c.Declared && reserved(c.Field.Name) {
			return source.Staged{}, fault.Usage.Errorf("Atlas reserves the column name %q: declare another, with this one in Formerly", c.Field.Name)
		}
	}
	p := newPlan(want)
	for _, in := range inputs {
		t := &table{Input: in}
		if err := t.look(ctx, p.needsSurvey); err != nil {
			return source.Staged{}, err
		}
		if err := p.add(t); err != nil {
			return source.Staged{}, err
		}
	}
	if err := p.finish(); err != nil {
		return source.Staged{}, err
	}
	dir, err := os.MkdirTemp(scratch, "staged-")
	if err != nil {
		return source.Staged{}, err
	}
	if err := p.checkRemote(ctx, dir); err != nil {
		return source.Staged{}, err
	}
	staged := source.Staged{Schema: p.schema(), Drift: p.drift}
	unfit := &unfitFile{path: filepath.Join(dir, "unfit.parquet")}
	for i, t := range p.tables {
		if t.remote != nil {
			direct, uri := p.direct(t, len(staged.Files))
			staged.Direct, staged.Files, staged.Rows = append(staged.Direct, direct), append(staged.Files, uri), staged.Rows+direct.Rows
			continue
		}
		if p.passesThrough(t) && !want.Convert {
			staged.Files, staged.Rows = append(staged.Files, t.header.Parquet), staged.Rows+t.header.ParquetRows
			continue
		}
		if len(p.columns) == 0 {
			continue
		}
		path := filepath.Join(dir, strconv.Itoa(i)+".parquet")
		rows, err := p.write(ctx, t, path, unfit)
		if errors.Is(err, errSecondLook) {
			if err = t.look(ctx, func(Header) bool { return true }); err == nil {
				rows, err = p.write(ctx, t, path, unfit)
			}
		}
		if err != nil {
			return source.Staged{}, errors.Join(err, unfit.close())
		}
		staged.Files, staged.Rows = append(staged.Files, path), staged.Rows+rows
	}
	if staged.Readings = p.remembered(); len(p.tables) > 0 {
		staged.Facts = p.tables[0].header.Facts
	}
	if unfit.rows > 0 {
		staged.Unfit, staged.UnfitRows = unfit.path, unfit.rows
	}
	return staged, unfit.close()
}

// look reads the table's header and, if survey asks for it, profiles all its values.
func (t *table) look(ctx context.Context, survey func(Header) bool) error {
	rows, err := t.Open(ctx)
	if err != nil {
		return err
	}
	defer rows.Close()
	if t.header = rows.Header(); !survey(t.header) {
		return nil
	}
	extend := func(width int) {
		for len(t.profiles) < width {
			t.profiles = append(t.profiles, &value.Profile{})
		}
	}
	err = each(ctx, rows, func(row *Row) error {
		if t.rows++; row.Flaw == "" {
			extend(len(row.Values))
			for i, v := range row.Values {
				t.profiles[i].Observe(v)
			}
		}
		return nil
	})
	t.header = rows.Header()
	extend(len(t.header.Columns))
	t.styles, t.surveyed = value.Settle(t.header.Style, t.profiles), true
	return err
}

func each(ctx context.Context, rows Rows, fn func(*Row) error) error {
	var row Row
	for n := 0; ; n++ {
		if n%1024 == 0 && ctx.Err() != nil {
			return ctx.Err()
		}
		row.Flaw = ""
		if err := rows.Next(&row); err == io.EOF { //nolint:errorlint // a wrapped EOF is a file cut short
			return nil
		} else if err != nil {
			return err
		}
		if err := fn(&row); err != nil {
			return err
		}
	}
}
