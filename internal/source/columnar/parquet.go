package columnar

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/apache/arrow/go/v17/parquet/file"
	"github.com/apache/arrow/go/v17/parquet/pqarrow"

	"github.com/atlas/atlas/internal/source"
	"github.com/atlas/atlas/internal/source/files"
	"github.com/atlas/atlas/internal/source/stage"
)

// Parquet is the format of Parquet files.
type Parquet struct{}

// Extensions implements files.Format.
func (Parquet) Extensions() []string { return []string{".parquet", ".parq", ".geoparquet"} }

// Open implements files.Format. It reads only the footer until a row is asked for.
func (Parquet) Open(ctx context.Context, in *files.File, _ stage.Known) (_ stage.Rows, err error) {
	path, err := in.Local(ctx)
	if err != nil {
		return nil, err
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			f.Close()
		}
	}()
	defer survive(in.Name, &err)
	g := &groups{source: f}
	fields, err := g.describe()
	if err != nil {
		return nil, files.Blame(err, in.Name, 0)
	}
	if len(fields) > source.MaxColumns {
		return nil, stage.TooWide(in.Name)
	}
	r, converted := newRows(in.Name, fields, g.footer.leaves)
	r.Closer, r.read = g, func() (arrow.Record, error) { return g.next(ctx) }
	if !converted && g.footer.ordinary() {
		r.header.Parquet, r.header.ParquetRows = path, g.footer.NumRows
	}
	return r, nil
}

// ordinary reports whether every reader sees the same types in the file.
func (ft *footer) ordinary() bool { return !ft.restated && len(ft.geo.Columns) == 0 }

// groups reads a file's row groups in turn.
type groups struct {
	source *os.File
	footer *footer
	// file is nil until the first row is asked for.
	file   *file.Reader
	reader pqarrow.RecordReader
	// group is the next to be opened, and left counts the unread rows of the one before it.
	group int
	left  int64
}

func (g *groups) Close() error { return g.source.Close() }

// describe reads the footer, and returns the columns.
func (g *groups) describe() (_ []arrow.Field, err error) {
	if g.footer, err = readFooter(g.source); err != nil {
		return nil, err
	}
	return g.footer.fields()
}

func (ft *footer) fields() ([]arrow.Field, error) {
	meta, err := ft.forArrow()
	if err != nil {
		return nil, err
	}
	s, err := pqarrow.FromParquet(meta.Schema, &pqarrow.ArrowReadProperties{}, nil)
	if err != nil {
		return nil, err
	}
	return s.Fields(), nil
}

func (g *groups) start(ctx context.Context) error {
	if g.footer.needsPlainCopy() {
		if err := g.useCopy(ctx); err != nil {
			return err
		}
	}
	meta, err := g.footer.forArrow()
	if err == nil {
		g.file, err = file.NewParquetReader(g.source, file.WithMetadata(meta))
	}
	return err
}

// useCopy goes on with the pages of a plain copy, under the file's own schema.
func (g *groups) useCopy(ctx context.Context) error {
	plain, err := os.CreateTemp(filepath.Dir(g.source.Name()), "plain-")
	if err != nil {
		return err
	}
	original := g.source
	defer original.Close()
	g.source = plain
	if err := errors.Join(os.Remove(plain.Name()), writePlain(ctx, plain, original, g.footer.Size)); err != nil {
		return err
	}
	copied, err := readFooter(plain)
	if err != nil {
		return err
	}
	if copied.NumRows != g.footer.NumRows {
		return errors.New("the file does not have the rows that its footer states")
	}
	g.footer.RowGroups = copied.RowGroups
	return nil
}

func (g *groups) next(ctx context.Context) (arrow.Record, error) {
	const batchRows, batchBytes = 8192, 16 << 20
	if g.file == nil {
		if err := g.start(ctx); err != nil {
			return nil, err
		}
	}
	for g.left <= 0 {
		if g.reader != nil {
			g.reader.Release()
			g.reader = nil
		}
		if g.group == len(g.footer.RowGroups) {
			return nil, io.EOF
		}
		meta := g.footer.RowGroups[g.group]
		if g.group++; meta.NumRows == 0 {
			continue
		}
		size := min(batchRows, max(1, batchBytes/(max(0, meta.TotalByteSize)/meta.NumRows+1)))
		source, err := pqarrow.NewFileReader(g.file, pqarrow.ArrowReadProperties{BatchSize: size}, memory.DefaultAllocator)
		if err != nil {
			return nil, err
		}
		if g.reader, err = source.GetRecordReader(ctx, nil, []int{g.group - 1}); err != nil {
			return nil, err
		}
		g.left = meta.NumRows
	}
	rec, err := g.reader.Read()
	if errors.Is(err, io.EOF) || err == nil && (rec.NumRows() == 0 || rec.NumRows() > g.left) {
		return nil, fmt.Errorf("row group %d does not have the rows that the footer states", g.group)
	} else if err != nil {
		return nil, err
	}
	g.left -= rec.NumRows()
	return rec, nil
}
