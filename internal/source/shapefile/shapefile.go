// Package shapefile reads ESRI shapefiles: the shapes of a .shp, and the attributes of the dBase file beside it.
package shapefile

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/atlas/atlas/internal/base/geometry"
	"github.com/atlas/atlas/internal/source"
	"github.com/atlas/atlas/internal/source/files"
	"github.com/atlas/atlas/internal/source/gis"
	"github.com/atlas/atlas/internal/source/stage"
	"github.com/atlas/atlas/internal/source/text"
	"github.com/atlas/atlas/internal/source/value"
)

// maxNote bounds a .prj or a .cpg.
const maxNote = 64 << 10

// Format is the format of shapefiles.
type Format struct {
	gis.Options
	Encoding string
}

// Extensions implements files.Format.
func (Format) Extensions() []string { return []string{".shp"} }

// Sidecars implements files.SidecarFormat.
func (Format) Sidecars() files.Sidecars {
	return files.Sidecars{Read: []string{".dbf", ".shx", ".prj", ".cpg"}, Ignored: []string{".sbn", ".sbx", ".qix", ".qpj", ".qmd", ".qml", ".xml", ".atx"}}
}

// stream reads one of the files in order.
type stream struct {
	*bufio.Reader
	io.Closer
	name string
}

var errShort = errors.New("the file is cut short: have it delivered again")

func (s *stream) blame(err error) error { return files.Blame(err, s.name, 0) }

func (s *stream) fill(b []byte) error {
	_, err := io.ReadFull(s, b)
	return s.explain(err)
}

func (s *stream) skip(n int64) error {
	_, err := io.CopyN(io.Discard, s, n)
	return s.explain(err)
}

func (s *stream) explain(err error) error {
	if err == io.EOF || err == io.ErrUnexpectedEOF { //nolint:errorlint // a wrapped EOF has its own explanation
		err = errShort
	}
	if err != nil {
		return s.blame(err)
	}
	return nil
}

// finish reads to the end, where a file's checksum is verified, and returns how many bytes were left.
func (s *stream) finish() (int64, error) {
	left, err := io.Copy(io.Discard, s)
	return left, s.explain(err)
}

type rows struct {
	gis.Options
	streams []*stream
	shapes  *shapes
	table   *table
	header  stage.Header
	srid    int
	line    int64
}

// Open implements files.Format.
func (f Format) Open(ctx context.Context, file *files.File, _ stage.Known) (stage.Rows, error) {
	r := &rows{Options: f.Options}
	if err := r.start(ctx, file, f.Encoding); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func (r *rows) start(ctx context.Context, file *files.File, encoding string) error {
	var shp, shx, dbf *stream
	for to, from := range map[**stream]*files.File{&shp: file, &shx: file.Sidecar(".shx"), &dbf: file.Sidecar(".dbf")} {
		if from == nil {
			continue
		}
		content, err := from.Open(ctx)
		if err != nil {
			return err
		}
		*to = &stream{bufio.NewReaderSize(content, 64<<10), content, from.Name}
		r.streams = append(r.streams, *to)
	}
	var err error
	if r.shapes, err = openShapes(shp, shx); err != nil {
		return err
	}
	if dbf == nil {
		return shp.blame(errors.New("its .dbf file is missing: deliver the files side by side, or in one zip archive, as a URL must"))
	}
	if r.srid, err = r.system(ctx, file); err != nil {
		return err
	}
	var cpg string
	if encoding == "" {
		if cpg, err = readNote(ctx, file.Sidecar(".cpg")); err != nil {
			return err
		}
	}
	if r.table, err = openTable(dbf, encoding, cpg); err != nil {
		return err
	}
	r.header = stage.Header{
		Columns: gis.Columns(r.table.columns, r.srid), Unit: "record", Style: value.Style{Mark: value.Point},
		Facts: []source.Fact{{Name: "encoding", Value: r.table.charset.name}, gis.Fact(r.srid)},
	}
	return nil
}

func (r *rows) system(ctx context.Context, file *files.File) (int, error) {
	prj, err := readNote(ctx, file.Sidecar(".prj"))
	if err != nil {
		return 0, err
	}
	found, name := geometry.RecognisePRJ(prj)
	why := gis.Unrecognised(name)
	if prj == "" {
		why = "its .prj file is missing or empty, so its reference system is not known"
	} else if name == "" {
		why = "its .prj file holds no whole definition of a reference system"
	}
	srid, err := r.Settle(found, why)
	if err != nil {
		return 0, files.Blame(err, file.Name, 0)
	}
	return srid, nil
}

// readNote returns the text of a small sidecar, or "" for nil.
func readNote(ctx context.Context, file *files.File) (string, error) {
	if file == nil {
		return "", nil
	}
	content, err := file.Open(ctx)
	if err != nil {
		return "", err
	}
	defer content.Close()
	var note []byte
	decoded, err := text.Decode(content, "")
	if err == nil {
		note, err = io.ReadAll(io.LimitReader(decoded, maxNote+1))
	}
	if len(note) > maxNote {
		err = fmt.Errorf("it is larger than the limit of %d KiB", maxNote>>10)
	}
	if err != nil {
		return "", files.Blame(err, file.Name, 0)
	}
	return strings.Trim(string(note), " \t\r\n\x00"), nil
}

func (r *rows) Header() stage.Header { return r.header }

func (r *rows) Close() (err error) {
	for _, s := range r.streams {
		err = errors.Join(err, s.Close())
	}
	return err
}

func (r *rows) Next(row *stage.Row) error {
	for {
		switch more := r.shapes.more(); {
		case more != (r.line < r.table.count):
			which := map[bool]string{true: "more", false: "fewer"}[more]
			return r.shapes.shp.blame(fmt.Errorf("it has %s shapes than the %d records of %s: deliver the files of one export together", which, r.table.count, r.table.name))
		case !more:
			if err := errors.Join(r.shapes.finish(), r.table.end()); err != nil {
				return err
			}
			return io.EOF
		}
		r.line++
		content, err := r.shapes.next()
		if err != nil {
			return err
		}
		row.Line = r.line
		if live, err := r.table.next(row); err != nil {
			return err
		} else if !live {
			continue
		}
		var cell value.Value
		if g, present, err := r.shapes.decode(content); err != nil {
			cell = gis.Broken("%v", err)
		} else if present {
			cell = r.Value(g, r.srid)
		}
		row.Values = append(row.Values, cell)
		return nil
	}
}
