package records

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
	arrowparquet "github.com/apache/arrow/go/v17/parquet"
	"github.com/apache/arrow/go/v17/parquet/file"
	"github.com/apache/arrow/go/v17/parquet/metadata"
	"github.com/apache/arrow/go/v17/parquet/pqarrow"

	"github.com/atlas/atlas/internal/base/parquet"
	"github.com/atlas/atlas/internal/base/schema"
)

const (
	batchRows  = 8192
	batchBytes = 16 << 20
)

// Read streams Parquet files that Atlas wrote with exactly the columns of s, as records of ArrowSchema(s). No record is empty.
// A record is valid until fn returns, unless fn retains it. An error from fn is returned as it is.
func Read(ctx context.Context, paths []string, s schema.Schema, fn func(arrow.Record) error) error {
	want := ArrowSchema(s)
	for _, path := range paths {
		var stopped error
		err := readFile(ctx, path, want, func(rec arrow.Record) error {
			stopped = fn(rec)
			return stopped
		})
		if stopped != nil {
			return stopped
		} else if err != nil {
			return fmt.Errorf("reading %s: %w", path, err)
		}
	}
	return nil
}

// Count returns the number of rows in Parquet files, from their footers.
func Count(paths []string) (int64, error) {
	var rows int64
	for _, path := range paths {
		footer, err := parquet.LocalFooter(path)
		if err != nil {
			return 0, err
		}
		rows += footer.NumRows
	}
	return rows, nil
}

func readFile(ctx context.Context, path string, want *arrow.Schema, fn func(arrow.Record) error) error {
	f, err := file.OpenParquetFile(path, false)
	if err != nil {
		return err
	}
	defer f.Close()
	// A query over many small files leaves as many small row groups, which are read as one.
	var next span
	for group := range f.NumRowGroups() {
		meta := f.MetaData().RowGroup(group)
		if err := checkEncodings(meta); err != nil {
			return err
		}
		if next.rows+meta.NumRows() > batchRows || next.bytes+meta.TotalByteSize() > batchBytes {
			if err := readSpan(ctx, f, next, want, fn); err != nil {
				return err
			}
			next = span{}
		}
		if meta.NumRows() > 0 {
			next = span{append(next.groups, group), next.rows + meta.NumRows(), next.bytes + meta.TotalByteSize()}
		}
	}
	return readSpan(ctx, f, next, want, fn)
}

// span is one row group, or several that fit in a record.
type span struct {
	groups      []int
	rows, bytes int64
}

func readSpan(ctx context.Context, f *file.Reader, s span, want *arrow.Schema, fn func(arrow.Record) error) error {
	left := s.rows
	if left == 0 {
		return nil
	}
	size := min(batchRows, max(1, batchBytes/(s.bytes/left+1)))
	source, err := pqarrow.NewFileReader(f, pqarrow.ArrowReadProperties{BatchSize: size}, memory.DefaultAllocator)
	if err != nil {
		return err
	}
	reader, err := source.GetRecordReader(ctx, nil, s.groups)
	if err != nil {
		return err
	}
	defer reader.Release()
	for left > 0 {
		if err := ctx.Err(); err != nil {
			return err
		}
		stored, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return fmt.Errorf("row group %d ends %d rows early", s.groups[len(s.groups)-1], left)
		} else if err != nil {
			return err
		}
		rec, err := conform(stored, want)
		if err != nil {
			return err
		}
		left -= rec.NumRows()
		err = fn(rec)
		rec.Release()
		if err != nil {
			return err
		}
	}
	return nil
}

// checkEncodings refuses the encodings of Parquet version 2, on some of which the Arrow library panics.
func checkEncodings(group *metadata.RowGroupMetaData) error {
	e := arrowparquet.Encodings
	for i := range group.NumColumns() {
		chunk, err := group.ColumnChunk(i)
		if err != nil {
			return err
		}
		for _, encoding := range chunk.Encodings() {
			if !slices.Contains([]arrowparquet.Encoding{e.Plain, e.PlainDict, e.RLE, e.RLEDict, e.BitPacked}, encoding) {
				return fmt.Errorf("the column %q has the encoding %s: write the file as Parquet version 1", chunk.PathInSchema(), encoding)
			}
		}
	}
	return nil
}

// conform gives a record the wanted schema without copying its values. Columns are matched by name.
func conform(rec arrow.Record, want *arrow.Schema) (arrow.Record, error) {
	if int(rec.NumCols()) != want.NumFields() {
		return nil, fmt.Errorf("there are %d columns where %d are expected", rec.NumCols(), want.NumFields())
	}
	columns := make([]arrow.Array, want.NumFields())
	for i, field := range want.Fields() {
		at := position(rec.Schema(), field.Name, i)
		if at < 0 {
			return nil, fmt.Errorf("the column %q is missing", field.Name)
		}
		data, ok := relabel(rec.Column(at).Data(), field.Type)
		if !ok {
			return nil, fmt.Errorf("the column %q is %s where %s is expected", field.Name, rec.Column(at).DataType(), field.Type)
		}
		columns[i] = array.MakeFromData(data)
		data.Release()
		defer columns[i].Release()
	}
	return array.NewRecord(want, columns, rec.NumRows()), nil
}

func position(s *arrow.Schema, name string, likely int) int {
	if s.Field(likely).Name == name {
		return likely
	}
	for i := range s.NumFields() {
		if strings.EqualFold(s.Field(i).Name, name) {
			return i
		}
	}
	return -1
}

// relabel gives data a type that differs from its own only in nullability, metadata and the names of list elements.
func relabel(data arrow.ArrayData, want arrow.DataType) (arrow.ArrayData, bool) {
	nested, ok := want.(arrow.NestedType)
	if !ok {
		if !sameValues(data.DataType(), want) {
			return nil, false
		}
		return array.NewData(want, data.Len(), data.Buffers(), nil, data.NullN(), data.Offset()), true
	}
	if data.DataType().ID() != want.ID() || len(data.Children()) != nested.NumFields() {
		return nil, false
	}
	children := make([]arrow.ArrayData, nested.NumFields())
	for i, field := range nested.Fields() {
		if stored, ok := data.DataType().(*arrow.StructType); ok && !strings.EqualFold(stored.Field(i).Name, field.Name) {
			return nil, false
		}
		if children[i], ok = relabel(data.Children()[i], field.Type); !ok {
			return nil, false
		}
		defer children[i].Release()
	}
	return array.NewData(want, data.Len(), data.Buffers(), children, data.NullN(), data.Offset()), true
}

func sameValues(have, want arrow.DataType) bool {
	// Parquet's older annotation cannot say that a timestamp has no zone.
	if h, ok := have.(*arrow.TimestampType); ok {
		w, ok := want.(*arrow.TimestampType)
		return ok && h.Unit == w.Unit
	}
	return arrow.TypeEqual(have, want)
}
