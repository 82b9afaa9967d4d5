package parquet

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/bits"
	"sync"

	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"
)

// maxExpanded is the most that so many stored bytes may grow to.
func maxExpanded(stored int) int { return 4<<20 + 1024*stored }

// page holds a level of each kind for every entry, and the values that are not NULL.
type page struct {
	repetitions, definitions []uint32
	values                   []Value
}

func readChunk(file []byte, l Leaf, chunk *format.ColumnMetaData, visit func(page) error) error {
	c := cursor{rest: file}
	c.take(uint64(chunkStart(chunk)))
	var dictionary []Value
	for left := chunk.NumValues; left > 0; {
		var h format.PageHeader
		size, err := decodeThrift(c.rest, &h)
		if err != nil {
			return err
		}
		c.take(uint64(size))
		body := c.take(uint64(h.CompressedPageSize))
		if c.failed {
			return errShort
		}
		if h.CRC != 0 && uint32(h.CRC) != crc32.ChecksumIEEE(body) {
			return errors.New("a page's checksum does not match")
		}
		if h.Type == format.DictionaryPage {
			if body, err = expand(chunk.Codec, body, int(h.UncompressedPageSize)); err != nil {
				return err
			}
			if dictionary, err = plainValues(l, body, int(h.DictionaryPageHeader.V.NumValues)); err != nil {
				return err
			}
			continue
		}
		p, err := readPage(l, chunk.Codec, &h, body, dictionary, left)
		if err != nil {
			return err
		}
		if err := visit(p); err != nil {
			return err
		}
		left -= int64(len(p.definitions))
	}
	return nil
}

func readPage(l Leaf, codec format.CompressionCodec, h *format.PageHeader, body []byte, dictionary []Value, limit int64) (p page, err error) {
	var count int32
	var encoding format.Encoding
	var repetitions, definitions []byte
	c := cursor{rest: body}
	switch h.Type {
	case format.DataPage:
		v1 := h.DataPageHeader.V
		count, encoding = v1.NumValues, v1.Encoding
		if l.Repeated > 0 && v1.RepetitionLevelEncoding != format.RLE || l.defined > 0 && v1.DefinitionLevelEncoding != format.RLE {
			return p, errors.New("only RLE is supported for levels")
		}
		c.rest, err = expand(codec, body, int(h.UncompressedPageSize))
		if l.Repeated > 0 {
			repetitions = c.take(c.fixed(4))
		}
		if l.defined > 0 {
			definitions = c.take(c.fixed(4))
		}
	case format.DataPageV2:
		v2 := h.DataPageHeaderV2.V
		count, encoding = v2.NumValues, v2.Encoding
		repetitions = c.take(uint64(v2.RepetitionLevelsByteLength))
		definitions = c.take(uint64(v2.DefinitionLevelsByteLength))
		if !v2.IsCompressed.Valid || v2.IsCompressed.V {
			c.rest, err = expand(codec, c.rest, int(h.UncompressedPageSize)-len(repetitions)-len(definitions))
		}
	default:
		return p, fmt.Errorf("page type %d is not supported", h.Type)
	}
	if err != nil {
		return p, err
	}
	if c.failed || count < 0 || int64(count) > limit {
		return p, errors.New("a page does not match its header")
	}
	if p.repetitions, err = hybrid(repetitions, bits.Len(uint(l.Repeated)), int(count)); err != nil {
		return p, err
	}
	if p.definitions, err = hybrid(definitions, bits.Len32(l.defined), int(count)); err != nil {
		return p, err
	}
	present := 0
	for _, level := range p.definitions {
		if level > l.defined {
			return p, errors.New("a definition level is out of range")
		}
		if level == l.defined {
			present++
		}
	}
	if present > 0 {
		p.values, err = decodeValues(l, encoding, c.rest, present, dictionary)
	}
	return p, err
}

var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true))
})

// expand decompresses a page to exactly size bytes.
func expand(codec format.CompressionCodec, stored []byte, size int) ([]byte, error) {
	if codec == format.Uncompressed || len(stored) == 0 {
		return stored, nil
	}
	if size < 0 || size > maxExpanded(len(stored)) {
		return nil, fmt.Errorf("a page of %d bytes claims to hold %d", len(stored), size)
	}
	out := make([]byte, size)
	var n int
	var err error
	switch codec {
	case format.Snappy:
		if n, err = snappy.DecodedLen(stored); err == nil && n == size {
			out, err = snappy.Decode(out, stored)
		}
	case format.Gzip:
		var r *gzip.Reader
		if r, err = gzip.NewReader(bytes.NewReader(stored)); err == nil {
			n, err = io.ReadFull(r, out)
		}
	case format.Zstd:
		var d *zstd.Decoder
		if d, err = zstdDecoder(); err == nil {
			out, err = d.DecodeAll(stored, out[:0])
			n = len(out)
		}
	case format.Lz4Raw:
		n, err = lz4.UncompressBlock(stored, out)
	default:
		err = fmt.Errorf("compression %s is not supported", codec)
	}
	if err == nil && n != size {
		err = fmt.Errorf("a page holds %d bytes, but its header says %d", n, size)
	}
	return out, err
}
