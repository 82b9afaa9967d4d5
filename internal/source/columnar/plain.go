package columnar

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/encoding"
	"github.com/parquet-go/parquet-go/format"
)

// needsPlainCopy reports pages that the Arrow reader cannot decode, or not always.
func (ft *footer) needsPlainCopy() bool {
	unsafe := []format.Encoding{format.DeltaBinaryPacked, format.DeltaLengthByteArray, format.DeltaByteArray, format.ByteStreamSplit}
	for _, group := range ft.RowGroups {
		for i := range group.Columns {
			chunk := &group.Columns[i].MetaData
			if chunk.Codec == format.Lz4Raw || slices.ContainsFunc(chunk.Encoding, func(e format.Encoding) bool { return slices.Contains(unsafe, e) }) {
				return true
			}
		}
	}
	return false
}

// plainField is a field whose values are written without encoding.
type plainField struct{ parquet.Field }

func (f plainField) Fields() []parquet.Field   { return plainFields(f.Field) }
func (plainField) Encoding() encoding.Encoding { return &parquet.Plain }
func (plainField) Compression() compress.Codec { return &parquet.Snappy }

type plainRoot struct{ parquet.Node }

func (r plainRoot) Fields() []parquet.Field { return plainFields(r.Node) }

func plainFields(n parquet.Node) []parquet.Field {
	var fields []parquet.Field
	for _, f := range n.Fields() {
		fields = append(fields, plainField{f})
	}
	return fields
}

// writePlain copies a Parquet file's values, column for column, into plain pages.
// The library decodes the footer again, without guards, so readFooter must have accepted it.
func writePlain(ctx context.Context, to io.Writer, from io.ReaderAt, size int64) error {
	f, err := parquet.OpenFile(from, size, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return err
	}
	w := parquet.NewGenericWriter[struct{}](to, parquet.NewSchema("schema", plainRoot{f.Root()}), parquet.DataPageVersion(1))
	for _, group := range f.RowGroups() {
		if err := copyGroup(ctx, w, group); err != nil {
			return err
		}
	}
	return w.Close()
}

func copyGroup(ctx context.Context, w *parquet.GenericWriter[struct{}], group parquet.RowGroup) error {
	rows, batch := group.Rows(), make([]parquet.Row, 256)
	defer rows.Close()
	for ctx.Err() == nil {
		n, err := rows.ReadRows(batch)
		if _, err := w.WriteRows(batch[:n]); err != nil {
			return err
		}
		if errors.Is(err, io.EOF) {
			return w.Flush()
		} else if err != nil {
			return err
		}
	}
	return ctx.Err()
}
