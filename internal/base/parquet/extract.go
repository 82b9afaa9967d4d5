package parquet

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// Chunk is where a column of a row group lies in a file.
type Chunk struct {
	// Index counts the file's chunks, row group by row group.
	Index          int
	Offset, Length int64
}

// FooterLength returns how many bytes at a file's end ReadFooter reads, given the last eight or more.
func FooterLength(tail []byte) int64 {
	if len(tail) < 8 {
		return 0
	}
	return int64(binary.LittleEndian.Uint32(tail[len(tail)-8:])) + 8
}

// Top returns the leaves of the top-level columns that have one of the names, in any letter case.
func (f *Footer) Top(names []string) []Leaf {
	wanted := map[string]bool{}
	for _, name := range names {
		wanted[strings.ToLower(name)] = true
	}
	return slices.DeleteFunc(slices.Clone(f.Leaves), func(l Leaf) bool { return !wanted[strings.ToLower(l.Path[0])] })
}

// Chunks says where a row group has some leaves.
func (f *Footer) Chunks(group int, leaves []Leaf) []Chunk {
	chunks := make([]Chunk, len(leaves))
	for i, l := range leaves {
		c := l.Chunk(&f.RowGroups[group])
		chunks[i] = Chunk{Index: group*len(f.Leaves) + l.index, Offset: chunkStart(c), Length: c.TotalCompressedSize}
	}
	return chunks
}

func chunkStart(c *format.ColumnMetaData) int64 {
	if d := c.DictionaryPageOffset; d > 0 && (d < c.DataPageOffset || c.DataPageOffset == 0) {
		return d
	}
	return c.DataPageOffset
}

// Group returns the footer that the file would have with only one of its row groups.
func (f *Footer) Group(group int) *Footer {
	one := *f
	one.RowGroups, one.NumRows = f.RowGroups[group:group+1], f.RowGroups[group].NumRows
	return &one
}

// These are the format's structures without statistics, where the library would write an unknown count of NULLs as 0.
type (
	extractFile struct {
		Version   int32                  `thrift:"1,required"`
		Schema    []format.SchemaElement `thrift:"2,required"`
		NumRows   int64                  `thrift:"3,required"`
		RowGroups []extractGroup         `thrift:"4,required"`
		KeyValues []format.KeyValue      `thrift:"5,optional"`
		CreatedBy string                 `thrift:"6,optional"`
	}
	extractGroup struct {
		Columns       []extractColumn `thrift:"1,required"`
		TotalByteSize int64           `thrift:"2,required"`
		NumRows       int64           `thrift:"3,required"`
	}
	extractColumn struct {
		FileOffset int64        `thrift:"2,required"`
		MetaData   extractChunk `thrift:"3,required"`
	}
	extractChunk struct {
		Type                  format.Type             `thrift:"1,required"`
		Encoding              []format.Encoding       `thrift:"2,required"`
		PathInSchema          []string                `thrift:"3,required"`
		Codec                 format.CompressionCodec `thrift:"4,required"`
		NumValues             int64                   `thrift:"5,required"`
		TotalUncompressedSize int64                   `thrift:"6,required"`
		TotalCompressedSize   int64                   `thrift:"7,required"`
		DataPageOffset        int64                   `thrift:"9,required"`
		DictionaryPageOffset  int64                   `thrift:"11,optional"`
	}
)

// Extract returns what to put before and after the Chunks of a row group to make a file of them. The leaves are from Top.
func (f *Footer) Extract(group int, leaves []Leaf) (head, tail []byte, err error) {
	rows := extractGroup{NumRows: f.RowGroups[group].NumRows}
	at := int64(len(magic))
	for _, l := range leaves {
		c := l.Chunk(&f.RowGroups[group])
		start := chunkStart(c)
		moved := extractChunk{
			Type: c.Type, Encoding: c.Encoding, PathInSchema: c.PathInSchema, Codec: c.Codec, NumValues: c.NumValues,
			TotalUncompressedSize: c.TotalUncompressedSize, TotalCompressedSize: c.TotalCompressedSize, DataPageOffset: at + max(0, c.DataPageOffset-start),
		}
		if start == c.DictionaryPageOffset {
			moved.DictionaryPageOffset = at
		}
		rows.Columns, rows.TotalByteSize = append(rows.Columns, extractColumn{MetaData: moved}), rows.TotalByteSize+c.TotalUncompressedSize
		at += c.TotalCompressedSize
	}
	tail, err = thrift.Marshal(new(thrift.CompactProtocol), &extractFile{
		Version: f.Version, Schema: f.schemaOf(leaves), NumRows: rows.NumRows, RowGroups: []extractGroup{rows}, KeyValues: f.KeyValueMetadata, CreatedBy: f.CreatedBy,
	})
	return []byte(magic), append(binary.LittleEndian.AppendUint32(tail, uint32(len(tail))), magic...), err
}

// schemaOf returns the flattened schema with only the top-level columns of some leaves.
func (f *Footer) schemaOf(leaves []Leaf) []format.SchemaElement {
	wanted := map[string]bool{}
	for _, l := range leaves {
		wanted[l.Path[0]] = true
	}
	kept := []format.SchemaElement{f.Schema[0]}
	kept[0].NumChildren.V = 0
	for rest := f.Schema[1:]; len(rest) > 0; {
		length := 0
		for missing := 1; missing > 0; length++ {
			missing += int(max(0, rest[length].NumChildren.V)) - 1
		}
		if wanted[rest[0].Name] {
			kept = append(kept, rest[:length]...)
			kept[0].NumChildren.V++
		}
		rest = rest[length:]
	}
	return kept
}
