package stage

import (
	"errors"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/atlas/atlas/internal/base/records"
	"github.com/atlas/atlas/internal/base/schema"
)

// A batch ends at whichever of these it reaches first.
const (
	batchRows  = 8192
	batchBytes = 8 << 20
)

// batcher gathers rows into Arrow records, and writes each while the next is being filled.
type batcher struct {
	builder *array.RecordBuilder
	writer  *records.Writer
	// written carries the result of the write in progress, if there is one.
	written       chan error
	rows          int64
	held, weighed int
}

func newBatcher(path string, s schema.Schema) (*batcher, error) {
	w, err := records.NewWriter(path, s)
	if err != nil {
		return nil, err
	}
	return &batcher{builder: array.NewRecordBuilder(memory.DefaultAllocator, records.ArrowSchema(s)), writer: w}, nil
}

// added is called after each row that is appended to the builder.
func (b *batcher) added(size int) error {
	b.rows, b.held, b.weighed = b.rows+1, b.held+1, b.weighed+max(size, 8*len(b.builder.Fields()))
	if b.held < batchRows && b.weighed < batchBytes {
		return nil
	}
	held := b.held
	err := b.flush()
	b.builder.Reserve(held)
	return err
}

func (b *batcher) flush() error {
	if err := b.wait(); err != nil {
		return err
	}
	b.written, b.held, b.weighed = make(chan error, 1), 0, 0
	go func(rec arrow.Record, written chan<- error) {
		defer rec.Release()
		written <- b.writer.Write(rec)
	}(b.builder.NewRecord(), b.written)
	return nil
}

func (b *batcher) wait() error {
	if b.written == nil {
		return nil
	}
	err := <-b.written
	b.written = nil
	return err
}

// close finishes the file, with the rows in the builder if they are whole.
func (b *batcher) close(whole bool) error {
	var err error
	if whole && b.held > 0 {
		err = b.flush()
	}
	b.builder.Release()
	return errors.Join(err, b.wait(), b.writer.Close())
}
