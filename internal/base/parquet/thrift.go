package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// cursor consumes bytes. After a read past the end it is failed and empty.
type cursor struct {
	rest   []byte
	failed bool
	// valueless holds, for each key of metadata that has no value, how many bytes follow it.
	valueless []int
}

func (c *cursor) fail() { c.rest, c.failed = nil, true }

func (c *cursor) take(n uint64) []byte {
	if n > uint64(len(c.rest)) {
		c.fail()
		return nil
	}
	taken := c.rest[:n]
	c.rest = c.rest[n:]
	return taken
}

// fixed reads a little-endian number of up to eight bytes.
func (c *cursor) fixed(size uint64) uint64 {
	var word [8]byte
	copy(word[:], c.take(size))
	return binary.LittleEndian.Uint64(word[:])
}

func (c *cursor) uvarint() uint64 {
	n, size := binary.Uvarint(c.rest)
	if size <= 0 {
		c.fail()
		return 0
	}
	c.rest = c.rest[size:]
	return n
}

func (c *cursor) varint() int64 {
	n := c.uvarint()
	return int64(n>>1) ^ -int64(n&1)
}

// decodeThrift decodes the structure at the start of data, and returns its length.
// It first walks the bytes to see that every list and string is as long as it claims.
func decodeThrift[T format.FileMetaData | format.PageHeader](data []byte, into *T) (size int, err error) {
	c := cursor{rest: data}
	if c.skipThrift(thrift.STRUCT, 0); c.failed {
		return 0, errors.New("a header is malformed")
	}
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("a header is malformed: %v", p)
		}
	}()
	size = len(data) - len(c.rest)
	return size, thrift.Unmarshal(new(thrift.CompactProtocol), c.withValues(data), into)
}

// nextBinary is the header of a field that follows the last one, or is the first, and holds bytes.
const nextBinary = 1<<4 | byte(thrift.BINARY)

// withValues returns the bytes that were walked, with an empty value for each key that has none. The format
// makes the value optional, and the library does not.
func (c *cursor) withValues(data []byte) []byte {
	var mended []byte
	from := 0
	for _, following := range c.valueless {
		at := len(data) - following
		mended, from = append(append(mended, data[from:at]...), nextBinary, 0), at
	}
	if mended == nil {
		return data[:len(data)-len(c.rest)]
	}
	return append(mended, data[from:len(data)-len(c.rest)]...)
}

// noteValueless looks at an item of a list of structures. Only a key without a value has nothing but bytes in its first field.
func (c *cursor) noteValueless() {
	if item := (cursor{rest: c.rest}); item.fixed(1) == uint64(nextBinary) {
		if item.take(item.uvarint()); len(item.rest) > 0 && item.rest[0] == 0 {
			c.valueless = append(c.valueless, len(item.rest))
		}
	}
}

func (c *cursor) skipThrift(kind thrift.Type, depth int) {
	if depth > 16 {
		c.fail()
		return
	}
	switch kind {
	case thrift.TRUE, thrift.FALSE, thrift.I8:
		c.take(1)
	case thrift.I16, thrift.I32, thrift.I64:
		c.uvarint()
	case thrift.DOUBLE:
		c.take(8)
	case thrift.BINARY:
		c.take(c.uvarint())
	case thrift.LIST:
		head := c.fixed(1)
		n := head >> 4
		if n == 15 {
			n = c.uvarint()
		}
		for ; n > 0 && !c.failed; n-- {
			if thrift.Type(head&15) == thrift.STRUCT {
				c.noteValueless()
			}
			c.skipThrift(thrift.Type(head&15), depth+1)
		}
	case thrift.STRUCT:
		for head := c.fixed(1); head != 0; head = c.fixed(1) {
			if head>>4 == 0 {
				c.uvarint()
			}
			// A boolean field's value is its type.
			if field := thrift.Type(head & 15); field != thrift.TRUE && field != thrift.FALSE {
				c.skipThrift(field, depth+1)
			}
		}
	default:
		c.fail()
	}
}
