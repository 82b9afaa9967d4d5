package table

import (
	"encoding/base64"
	"encoding/binary"
	"io"
	"os"
	"slices"

	"github.com/atlas/atlas/internal/base/parquet"
	"github.com/atlas/atlas/internal/delta"
)

// sumsKey is the tag of a file in the log that lets parts of it be checked, since GCS has a checksum only of the whole.
// It holds, in Base64, numbers of 4 bytes, low byte first: the length of the footer with the 8 bytes after it, its CRC-32C,
// and that of each column chunk.
const sumsKey = "atlas.crc32c"

type sums struct {
	footerLength int64
	footer       uint32
	chunks       []uint32
}

// sumsOf returns nil for a file that has none.
func sumsOf(f delta.File) *sums {
	tag := f.Tags[sumsKey]
	if tag == nil {
		return nil
	}
	data, err := base64.StdEncoding.DecodeString(*tag)
	if err != nil || len(data) < 8 || len(data)%4 != 0 {
		return nil
	}
	var numbers []uint32
	for word := range slices.Chunk(data, 4) {
		numbers = append(numbers, binary.LittleEndian.Uint32(word))
	}
	return &sums{footerLength: int64(numbers[0]), footer: numbers[1], chunks: numbers[2:]}
}

// sumsTag returns the tags of a local file, which has none if it is small.
func sumsTag(path string, footer *parquet.Footer) (map[string]*string, error) {
	if footer.Size < dividedSize {
		return nil, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	chunks := []parquet.Chunk{{Offset: footer.Size - footer.Length, Length: footer.Length}}
	for group := range footer.RowGroups {
		chunks = append(chunks, footer.Chunks(group, footer.Leaves)...)
	}
	tag := binary.LittleEndian.AppendUint32(nil, uint32(footer.Length))
	for _, c := range chunks {
		sum, err := sumOf(io.NewSectionReader(file, c.Offset, c.Length))
		if err != nil {
			return nil, err
		}
		tag = binary.LittleEndian.AppendUint32(tag, sum)
	}
	return map[string]*string{sumsKey: new(base64.StdEncoding.EncodeToString(tag))}, nil
}
