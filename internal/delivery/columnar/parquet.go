package columnar

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/apache/arrow/go/v17/parquet/compress"
	"github.com/apache/arrow/go/v17/parquet/file"
	"github.com/apache/arrow/go/v17/parquet/pqarrow"
	"github.com/parquet-go/parquet-go/compress/lz4"
	"github.com/parquet-go/parquet-go/format"

	"github.com/atlas/atlas/internal/delivery"
	"github.com/atlas/atlas/internal/delivery/files"
	"github.com/atlas/atlas/internal/delivery/stage"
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
	g, fields, err := openGroups(f)
	if err != nil {
		return nil, files.Blame(err, in.Name, 0)
	}
	if len(fields) > delivery.MaxColumns {
		return nil, stage.TooWide(in.Name)
	}
	r, converted := newRows(in.Name, fields, g.footer.leaves)
	r.Closer, r.read = f, func() (arrow.Record, error) { return g.next(ctx) }
	if !converted && !g.footer.restated && len(g.footer.geo.Columns) == 0 {
		r.header.Parquet, r.header.ParquetRows = path, g.footer.NumRows
	}
	return r, nil
}

// groups reads a file's row groups in turn.
type groups struct {
	footer *footer
	file   *file.Reader
	reader pqarrow.RecordReader
	// group is the next to be opened, and left counts the unread rows of the one before it.
	group int
	left  int64
}

func openGroups(f *os.File) (*groups, []arrow.Field, error) {
	ft, err := readFooter(f)
	if err != nil {
		return nil, nil, err
	}
	meta, err := ft.forArrow()
	if err != nil {
		return nil, nil, err
	}
	reader, err := file.NewParquetReader(f, file.WithMetadata(meta))
	if err != nil {
		return nil, nil, err
	}
	s, err := pqarrow.FromParquet(meta.Schema, &pqarrow.ArrowReadProperties{}, nil)
	if err != nil {
		return nil, nil, err
	}
	return &groups{footer: ft, file: reader}, s.Fields(), nil
}

func (g *groups) next(ctx context.Context) (arrow.Record, error) {
	const batchRows, batchBytes = 8192, 16 << 20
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

func init() {
	if _, err := compress.GetCodec(compress.Compression(format.Lz4Raw)); err != nil {
		compress.RegisterCodec(compress.Compression(format.Lz4Raw), lz4Raw{})
	}
}

// lz4Raw lets the Arrow reader read LZ4_RAW pages. It cannot write them.
type lz4Raw struct{ compress.Codec }

// Decode panics on damaged data, as the interface demands.
func (lz4Raw) Decode(dst, src []byte) []byte {
	out, err := (&lz4.Codec{}).Decode(dst, src)
	if err != nil {
		panic(err)
	}
	return append(dst[:0], out...)
}
