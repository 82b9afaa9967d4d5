package index

import (
	"encoding/binary"

	"github.com/atlas/atlas/internal/store"
)

const digestSize = 4

// Digests has the low 32 bits of each row's hash, by which a row is recognized without being read.
// It needs no checksum: damage makes rows seem to differ.
type Digests struct{ Rows int64 }

// Row is a row of a data file, and the hash that it should have.
type Row struct{ Index, Hash int64 }

// Size is that of the index.
func (d Digests) Size() int64 { return d.Rows * digestSize }

// Build returns the index of rows with these hashes.
func (d Digests) Build(hashes []int64) []byte {
	data := make([]byte, 0, d.Size())
	for _, h := range hashes {
		data = binary.LittleEndian.AppendUint32(data, uint32(h))
	}
	return data
}

// Match reports whether all the rows are as expected.
func (Digests) Match(read Read, rows []Row) (bool, error) {
	spans := make([]store.Span, len(rows))
	for i, r := range rows {
		spans[i] = store.Span{Offset: r.Index * digestSize, Length: digestSize}
	}
	digests, err := read(spans)
	if err != nil {
		return false, err
	}
	for i, r := range rows {
		if binary.LittleEndian.Uint32(digests[i]) != uint32(r.Hash) {
			return false, nil
		}
	}
	return true, nil
}
