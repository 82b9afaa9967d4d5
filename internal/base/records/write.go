package records

import (
	"bufio"
	"errors"
	"fmt"
	"os"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/parquet"
	"github.com/apache/arrow/go/v17/parquet/compress"
	"github.com/apache/arrow/go/v17/parquet/pqarrow"

	"github.com/atlas/atlas/internal/base/schema"
)

const (
	groupRows  = 122880
	groupBytes = 64 << 20
)

// Writer writes records to a Parquet file, holding one row group in memory.
type Writer struct {
	file    *os.File
	buffer  *bufio.Writer
	parquet *pqarrow.FileWriter
	schema  *arrow.Schema
	rows    int64
	// pending is the size of the records in the open row group.
	pending int64
	closed  bool
	err     error
}

// NewWriter creates the file, or empties it. The caller must Close the writer, after an error too.
func NewWriter(path string, s schema.Schema) (*Writer, error) {
	if len(s) == 0 {
		return nil, fmt.Errorf("writing %s: a Parquet file needs at least one column", path)
	}
	f, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	w := &Writer{file: f, buffer: bufio.NewWriterSize(f, 1<<20), schema: ArrowSchema(s)}
	// These are scratch files that are read whole, so statistics and dictionaries would only cost time.
	props := parquet.NewWriterProperties(parquet.WithCompression(compress.Codecs.Snappy), parquet.WithStats(false),
		parquet.WithDictionaryDefault(false), parquet.WithMaxRowGroupLength(groupRows))
	if w.parquet, err = pqarrow.NewFileWriter(w.schema, quiet{w}, props, pqarrow.DefaultWriterProps()); err != nil {
		f.Close()
		return nil, fmt.Errorf("writing %s: %w", path, err)
	}
	return w, nil
}

// quiet keeps a failed write, such as to a full disk, from the Parquet library, which drops some and panics on others.
type quiet struct{ w *Writer }

func (q quiet) Write(p []byte) (int, error) {
	if q.w.err == nil {
		_, q.w.err = q.w.buffer.Write(p)
	}
	return len(p), nil
}

// Write appends a record with the writer's column names and types. It does not keep the record.
func (w *Writer) Write(rec arrow.Record) error {
	if w.closed {
		return w.describe(os.ErrClosed)
	}
	if w.err != nil || rec.NumRows() == 0 {
		return w.describe(w.err)
	}
	rec, err := conform(rec, w.schema)
	if err != nil {
		return w.describe(err)
	}
	defer rec.Release()
	if w.pending >= groupBytes {
		w.parquet.NewBufferedRowGroup()
		w.pending = 0
	}
	if err := w.parquet.WriteBuffered(rec); err != nil {
		w.err = errors.Join(w.err, err)
	}
	if w.err == nil {
		w.rows += rec.NumRows()
		for _, column := range rec.Columns() {
			w.pending += int64(column.Data().SizeInBytes())
		}
	}
	return w.describe(w.err)
}

// Rows returns how many rows were written.
func (w *Writer) Rows() int64 { return w.rows }

// Close finishes the file, which is valid even without rows. Further calls return the same result.
func (w *Writer) Close() error {
	if !w.closed {
		w.closed = true
		var err error
		if w.err == nil {
			err = errors.Join(w.parquet.Close(), w.buffer.Flush())
		}
		closeErr := w.file.Close()
		if w.err == nil {
			w.err = errors.Join(err, closeErr)
		}
	}
	return w.describe(w.err)
}

func (w *Writer) describe(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("writing %s: %w", w.file.Name(), err)
}
