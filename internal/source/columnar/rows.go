package columnar

import (
	"fmt"
	"io"

	"github.com/apache/arrow/go/v17/arrow"

	"github.com/atlas/atlas/internal/source/files"
	"github.com/atlas/atlas/internal/source/stage"
)

// rows reads Arrow records a row at a time.
type rows struct {
	io.Closer
	name    string
	header  stage.Header
	getters []getter
	// read returns the next record, which is valid until the next call, or io.EOF.
	read    func() (arrow.Record, error)
	columns []arrow.Array
	at, end int
	line    int64
}

// newRows maps the fields, and reports whether any of them needs converting.
func newRows(name string, fields []arrow.Field, leaves []leaf) (r *rows, converted bool) {
	r = &rows{name: name, header: stage.Header{Unit: "row", Foreign: map[string]string{}}}
	m := mapper{leaves: leaves}
	for _, f := range fields {
		m.foreign = ""
		field, get := m.field(f, 0)
		r.header.Columns, r.getters = append(r.header.Columns, field), append(r.getters, get)
		if m.foreign != "" {
			r.header.Foreign[f.Name] = m.foreign
		}
		if _, ok := f.Type.(arrow.DecimalType); ok {
			r.header.Exact = append(r.header.Exact, f.Name)
		}
	}
	return r, m.converted
}

func (r *rows) Header() stage.Header { return r.header }

func (r *rows) Next(row *stage.Row) (err error) {
	defer survive(r.name, &err)
	for r.at == r.end {
		rec, err := r.read()
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is a file cut short
			return err
		} else if err != nil {
			return files.Blame(fmt.Errorf("the data is damaged after row %d: %w", r.line, err), r.name, 0)
		}
		r.columns, r.at, r.end = rec.Columns(), 0, int(rec.NumRows())
	}
	row.Values = row.Values[:0]
	for i, get := range r.getters {
		row.Values = append(row.Values, get(r.columns[i], r.at))
	}
	r.at, r.line = r.at+1, r.line+1
	row.Line = r.line
	return nil
}

// survive turns the panic with which Arrow meets damaged data into an error.
func survive(name string, err *error) {
	if p := recover(); p != nil {
		*err = files.Blame(fmt.Errorf("the data is damaged: %v", p), name, 0)
	}
}
