package columnar

import (
	"errors"
	"io"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/atlas/atlas/internal/source/stage"
)

// Footer implements files.FooterFormat.
func (Parquet) Footer(in io.ReaderAt, size int64, uri string) (_ stage.Header, err error) {
	defer survive(uri, &err)
	ft, err := parseFooter(in, size, true)
	if err != nil {
		return stage.Header{}, err
	}
	if ft.julian(false) || ft.julian(true) {
		return stage.Header{}, errors.New("Spark would shift its early dates to another calendar") //nolint:staticcheck // a name
	}
	fields, err := ft.fields()
	if err != nil {
		return stage.Header{}, err
	}
	r, converted := newRows(uri, fields, ft.leaves)
	if converted || !ft.ordinary() {
		return stage.Header{}, errors.New("it has types that must be converted")
	}
	r.header.Parquet, r.header.ParquetRows, r.header.Retimed = uri, ft.NumRows, ft.retimed
	return r.header, nil
}

// retime describes a column as microseconds if a cluster reads it as those and loses nothing:
// if it has milliseconds, or is an INT96 that Spark wrote, which has no finer ones.
func (ft *footer) retime(e *format.SchemaElement) {
	physical, _ := e.Type.Get()
	zoned := true
	if t, ok := e.LogicalType.Value.(*format.TimestampType); ok {
		if _, millis := t.Unit.Value.(*format.MilliSeconds); !millis {
			return
		}
		zoned = t.IsAdjustedToUTC
	} else if physical != format.Int96 || ft.lookup(sparkVersion) == "" {
		return
	}
	e.Type.Set(format.Int64)
	e.LogicalType.Value = &format.TimestampType{IsAdjustedToUTC: zoned, Unit: format.TimeUnit{Value: &format.MicroSeconds{}}}
	e.ConvertedType.Set(deprecated.TimestampMicros)
	ft.retimed = true
}
