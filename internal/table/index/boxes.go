package index

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/atlas/atlas/internal/base/spatial"
	"github.com/atlas/atlas/internal/store"
)

// Boxes has the box around the geometries of each row group, followed by a checksum.
type Boxes struct {
	// Name goes into the checksum.
	Name   string
	Groups int
}

// Size is that of the index.
func (b Boxes) Size() int64 { return int64(b.Groups*binary.Size(spatial.Box{}) + crc32.Size) }

func (b Boxes) sum(data []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE([]byte(b.Name)), crc32.IEEETable, data)
}

// Build returns the index.
func (b Boxes) Build(boxes []spatial.Box) ([]byte, error) {
	data, err := binary.Append(nil, binary.LittleEndian, boxes)
	return binary.LittleEndian.AppendUint32(data, b.sum(data)), err
}

// Read returns the boxes.
func (b Boxes) Read(read Read) ([]spatial.Box, error) {
	spans, err := read([]store.Span{{Length: b.Size()}})
	if err != nil {
		return nil, err
	}
	data, boxes := spans[0][:b.Size()-crc32.Size], make([]spatial.Box, b.Groups)
	if b.sum(data) != binary.LittleEndian.Uint32(spans[0][len(data):]) {
		return nil, ErrDamaged
	}
	_, err = binary.Decode(data, binary.LittleEndian, boxes)
	return boxes, err
}
