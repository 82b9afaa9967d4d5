package parquet

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/parquet-go/parquet-go/format"
)

// Value is one value of a column. Booleans and numbers are in Bits, and anything longer in Bytes.
type Value struct {
	Bits  int64
	Bytes string
}

// Reader hands out the columns of a file in memory. Fields are named by dotted paths, and one that
// the file lacks reads as NULL. After the first error, which Err returns, it reads nothing more.
type Reader struct {
	*Footer
	data []byte
	err  error
}

// NewReader opens the content of a Parquet file.
func NewReader(data []byte) (*Reader, error) {
	footer, err := ReadFooter(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, err
	}
	if footer.NumRows > maxRowsPerByte*int64(len(data)) {
		return nil, fmt.Errorf("%d rows cannot be right for %d bytes", footer.NumRows, len(data))
	}
	return &Reader{Footer: footer, data: data}, nil
}

// Err returns the first error met.
func (r *Reader) Err() error { return r.err }

// Strings calls visit for each row in which the field is not NULL.
func (r *Reader) Strings(field string, visit func(row int, s string)) {
	for _, l := range r.find(field, 1, 0, true) {
		r.Values(l, func(row int, v Value) { visit(row, v.Bytes) })
	}
}

// Ints calls visit for each row in which the field is not NULL. A boolean is 0 or 1.
func (r *Reader) Ints(field string, visit func(row int, n int64)) {
	for _, l := range r.find(field, 1, 0, false) {
		r.Values(l, func(row int, v Value) { visit(row, v.Bits) })
	}
}

// List calls visit for each string of each row's list.
func (r *Reader) List(field string, visit func(row int, s string)) {
	for _, l := range r.find(field, 1, 1, true) {
		r.Values(l, func(row int, v Value) { visit(row, v.Bytes) })
	}
}

// Map calls visit for each entry of each row's map of strings.
func (r *Reader) Map(field string, visit func(row int, key string, value *string)) {
	leaves := r.find(field, 2, 1, true)
	if leaves == nil {
		return
	}
	var keys []string
	var rows []int
	r.Values(leaves[0], func(row int, v Value) { keys, rows = append(keys, v.Bytes), append(rows, row) })
	next, paired := 0, true
	r.entries(leaves[1], func(row int, v Value, null bool) {
		switch {
		case next >= len(keys) || rows[next] != row:
			paired = false
		case null:
			visit(row, keys[next], nil)
		default:
			visit(row, keys[next], &v.Bytes)
		}
		next++
	})
	if r.err == nil && (!paired || next != len(keys)) {
		r.err = fmt.Errorf("column %s: the keys and values do not pair up", field)
	}
}

// Values calls visit for each value of a column that is not NULL.
func (r *Reader) Values(l Leaf, visit func(row int, v Value)) {
	r.entries(l, func(row int, v Value, null bool) {
		if !null {
			visit(row, v)
		}
	})
}

func (r *Reader) find(field string, count, repeated int, text bool) []Leaf {
	leaves := r.Under(strings.Split(field, ".")...)
	for _, l := range leaves {
		if r.err == nil && (len(leaves) != count || l.Repeated != repeated || (l.Element.Type.V == format.ByteArray) != text) {
			r.err = fmt.Errorf("column %s has an unexpected type", field)
		}
	}
	if r.err != nil {
		return nil
	}
	return leaves
}

// entries visits a column, leaving out the placeholders of empty and NULL lists.
func (r *Reader) entries(l Leaf, visit func(row int, v Value, null bool)) {
	first, budget := 0, maxValuesPerByte*int64(len(r.data))
	for i := 0; i < len(r.RowGroups) && r.err == nil; i++ {
		group := &r.RowGroups[i]
		chunk := l.Chunk(group)
		row, end := first-1, first+int(group.NumRows)
		errRows := errors.New("the number of rows differs from the footer's")
		err := errRows
		if chunk.NumValues >= 0 && chunk.NumValues <= budget {
			budget -= chunk.NumValues
			err = readChunk(r.data, l, chunk, func(p page) error {
				for j, level := range p.definitions {
					if p.repetitions[j] == 0 {
						row++
					}
					switch {
					case row < first || row >= end:
						return errRows
					case level == l.defined:
						visit(row, p.values[0], false)
						p.values = p.values[1:]
					case level >= l.entry:
						visit(row, Value{}, true)
					}
				}
				return nil
			})
		}
		if err == nil && row != end-1 {
			err = errRows
		}
		if err != nil {
			r.err = fmt.Errorf("column %s: %w", strings.Join(l.Path, "."), err)
		}
		first = end
	}
}
