package values

import (
	"fmt"

	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"github.com/atlas/atlas/internal/base/records"
	"github.com/atlas/atlas/internal/base/schema"
)

const (
	exportRows  = 4096
	exportBytes = 16 << 20
)

// Export writes a Parquet file a row at a time. For as long as next reports another row, it calls cell
// for each column, which appends one value to the builder and returns about how many bytes that took.
func Export(path string, s schema.Schema, next func() (bool, error), cell func(column int, b array.Builder) (int, error)) error {
	w, err := records.NewWriter(path, s)
	if err != nil {
		return err
	}
	defer w.Close()
	builder := array.NewRecordBuilder(memory.DefaultAllocator, records.ArrowSchema(s))
	defer builder.Release()
	for more := true; more; {
		for rows, size := 0, 0; rows < exportRows && size < exportBytes; rows++ {
			if more, err = next(); err != nil {
				return err
			} else if !more {
				break
			}
			for i, f := range s {
				n, err := cell(i, builder.Field(i))
				if err != nil {
					return fmt.Errorf("column %q: %w", f.Name, err)
				}
				size += n
			}
		}
		rec := builder.NewRecord()
		err := w.Write(rec)
		rec.Release()
		if err != nil {
			return err
		}
	}
	return w.Close()
}
