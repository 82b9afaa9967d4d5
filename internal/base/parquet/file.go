// Package parquet reads the footers of Parquet files, and the columns of checkpoints by field name.
//
// parquet-go supplies the format's structures. Its page reader allocates whatever a damaged count or
// length asks for, which ends the process, so pages are decoded here with every size checked first.
package parquet

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/parquet-go/parquet-go/format"
)

const (
	magic     = "PAR1"
	maxFooter = 256 << 20
	maxDepth  = 200
	// A checkpoint's rows each have a unique name, so no valid one comes near these densities.
	maxRowsPerByte   = 8
	maxValuesPerByte = 128
)

var (
	errShort      = errors.New("the data is cut short")
	errNotParquet = errors.New("it is not a Parquet file, or is cut short or encrypted")
	// ErrDamaged is returned for a footer that cannot be decoded, or that contradicts itself.
	ErrDamaged = errors.New("its footer is damaged")
)

// Leaf is a column that holds values.
type Leaf struct {
	Path    []string
	Element format.SchemaElement
	// Repeated is the number of lists and maps around the column.
	Repeated int

	index int
	// defined is the definition level of a value, and entry that of an entry of the innermost list or map.
	defined, entry uint32
}

// Footer describes a Parquet file.
type Footer struct {
	format.FileMetaData
	Leaves []Leaf
	// Size is that of the whole file, and Length that of the footer with the eight bytes after it.
	Size, Length int64
}

// Chunk returns the part of a column that lies in a row group.
func (l Leaf) Chunk(group *format.RowGroup) *format.ColumnMetaData {
	return &group.Columns[l.index].MetaData
}

// LocalFooter reads the footer of a local file.
func LocalFooter(path string) (*Footer, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	f, err := ReadFooter(file, info.Size())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return f, nil
}

// ReadFooter reads the footer of a file of the given size. It allocates nothing on the word of a count or a length.
func ReadFooter(r io.ReaderAt, size int64) (*Footer, error) {
	var tail [8]byte
	if size < 12 {
		return nil, errNotParquet
	}
	if _, err := r.ReadAt(tail[:], size-8); err != nil {
		return nil, err
	}
	length := int64(binary.LittleEndian.Uint32(tail[:]))
	if string(tail[4:]) != magic {
		return nil, errNotParquet
	} else if length > min(maxFooter, size-12) {
		return nil, fmt.Errorf("%w, or larger than the limit of %d MiB", ErrDamaged, maxFooter>>20)
	}
	data := make([]byte, length)
	if _, err := r.ReadAt(data, size-8-length); err != nil {
		return nil, err
	}
	f := &Footer{Size: size, Length: length + 8}
	if _, err := decodeThrift(data, &f.FileMetaData); err != nil || len(f.Schema) == 0 {
		return nil, ErrDamaged
	}
	if rest, err := f.addLeaves(f.Schema[1:], f.Schema[0].NumChildren.V, Leaf{}); err != nil || len(rest) > 0 {
		return nil, cmp.Or(err, ErrDamaged)
	}
	rows := f.NumRows
	outside := func(c format.ColumnChunk) bool {
		return c.MetaData.TotalCompressedSize < 0 || max(c.MetaData.TotalCompressedSize, c.MetaData.DataPageOffset) > size
	}
	for _, group := range f.RowGroups {
		if len(group.Columns) != len(f.Leaves) || group.NumRows < 0 || group.NumRows > rows || slices.ContainsFunc(group.Columns, outside) {
			return nil, ErrDamaged
		}
		rows -= group.NumRows
	}
	if rows != 0 {
		return nil, ErrDamaged
	}
	return f, nil
}

// addLeaves consumes the children of parent from the flattened schema, and returns what follows them.
func (f *Footer) addLeaves(rest []format.SchemaElement, children int32, parent Leaf) ([]format.SchemaElement, error) {
	for range children {
		if len(rest) == 0 || len(parent.Path) > maxDepth {
			return nil, fmt.Errorf("%w, or its columns nest too deeply", ErrDamaged)
		}
		node := parent
		node.Element, rest = rest[0], rest[1:]
		node.Path = append(slices.Clip(parent.Path), node.Element.Name)
		switch node.Element.RepetitionType.V {
		case format.Optional:
			node.defined++
		case format.Repeated:
			node.defined++
			node.Repeated++
			node.entry = node.defined
		}
		if node.Element.NumChildren.V == 0 && node.Element.Type.Valid {
			node.index = len(f.Leaves)
			f.Leaves = append(f.Leaves, node)
			continue
		}
		var err error
		if rest, err = f.addLeaves(rest, node.Element.NumChildren.V, node); err != nil {
			return nil, err
		}
	}
	return rest, nil
}

// Under returns the columns at or below a path.
func (f *Footer) Under(path ...string) []Leaf {
	var found []Leaf
	for _, l := range f.Leaves {
		if len(l.Path) >= len(path) && slices.Equal(l.Path[:len(path)], path) {
			found = append(found, l)
		}
	}
	return found
}
