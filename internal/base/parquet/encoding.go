package parquet

import (
	"errors"
	"fmt"

	"github.com/parquet-go/parquet-go/format"
)

// decodeValues returns exactly n values, or an error.
func decodeValues(l Leaf, encoding format.Encoding, data []byte, n int, dictionary []Value) ([]Value, error) {
	if encoding == format.Plain {
		return plainValues(l, data, n)
	}
	c := cursor{rest: data}
	values := make([]Value, n)
	switch encoding {
	case format.PlainDictionary, format.RLEDictionary: //nolint:staticcheck // Spark still writes the deprecated name
		width := int(c.fixed(1))
		indexes, err := hybrid(c.rest, width, n)
		if err != nil {
			return nil, err
		}
		for i, index := range indexes {
			if int64(index) >= int64(len(dictionary)) {
				return nil, errors.New("a value is not in the dictionary")
			}
			values[i] = dictionary[index]
		}
	case format.RLE:
		flags, err := hybrid(c.take(c.fixed(4)), 1, n)
		if err != nil {
			return nil, err
		}
		for i, flag := range flags {
			values[i].Bits = int64(flag)
		}
	case format.DeltaBinaryPacked:
		for i, number := range c.deltas(n) {
			if l.Element.Type.V == format.Int32 {
				number = int64(int32(number))
			}
			values[i].Bits = number
		}
	case format.DeltaLengthByteArray:
		for i, length := range c.deltas(n) {
			values[i].Bytes = string(c.take(uint64(uint32(length))))
		}
	case format.DeltaByteArray:
		shared, last, budget := c.deltas(n), "", maxExpanded(len(data))
		for i, length := range c.deltas(n) {
			prefix := int64(uint32(shared[i]))
			if budget -= len(last); prefix > int64(len(last)) || budget < 0 {
				return nil, errors.New("a shared prefix is too long")
			}
			last = last[:prefix] + string(c.take(uint64(uint32(length))))
			values[i].Bytes = last
		}
	default:
		return nil, fmt.Errorf("encoding %s is not supported", encoding)
	}
	if c.failed {
		return nil, errShort
	}
	return values, nil
}

func plainValues(l Leaf, data []byte, n int) ([]Value, error) {
	kind := l.Element.Type.V
	if n < 0 || n > 8*len(data) || kind != format.Boolean && n > len(data) {
		return nil, errShort
	}
	c := cursor{rest: data}
	values := make([]Value, n)
	for i := range values {
		switch v := &values[i]; kind {
		case format.Boolean:
			v.Bits = int64(unpack(data, i, 1))
		case format.Int32, format.Float:
			v.Bits = int64(int32(c.fixed(4)))
		case format.Int64, format.Double:
			v.Bits = int64(c.fixed(8))
		case format.Int96:
			v.Bytes = string(c.take(12))
		case format.ByteArray:
			v.Bytes = string(c.take(c.fixed(4)))
		default:
			v.Bytes = string(c.take(uint64(l.Element.TypeLength.V)))
		}
	}
	if c.failed {
		return nil, errShort
	}
	return values, nil
}

// Plain decodes one value as a footer's statistics hold it.
func (l Leaf) Plain(data []byte) (Value, bool) {
	if l.Element.Type.V == format.ByteArray {
		return Value{Bytes: string(data)}, data != nil
	}
	values, err := plainValues(l, data, 1)
	if err != nil {
		return Value{}, false
	}
	return values[0], true
}

// unpack returns the i-th number of a bit-packed run.
func unpack(packed []byte, i, width int) (n uint64) {
	for done, at := 0, i*width; done < width; {
		count := min(8-at%8, width-done)
		n |= uint64(packed[at/8]>>(at%8)) & (1<<count - 1) << done
		done, at = done+count, at+count
	}
	return n
}

// hybrid decodes n numbers from Parquet's mix of repeated and bit-packed runs.
func hybrid(data []byte, width, n int) ([]uint32, error) {
	if width > 32 {
		return nil, errors.New("a bit width is out of range")
	}
	numbers := make([]uint32, n)
	c := cursor{rest: data}
	for rest := numbers; len(rest) > 0 && width > 0; {
		head := c.uvarint()
		count := int(min(head>>1, uint64(len(rest))))
		if head&1 == 0 {
			number := uint32(c.fixed(uint64(width+7) / 8))
			for i := range count {
				rest[i] = number
			}
		} else {
			count = min(count*8, len(rest))
			packed := c.take(uint64(count*width+7) / 8)
			for i := 0; i < count && !c.failed; i++ {
				rest[i] = uint32(unpack(packed, i, width))
			}
		}
		if c.failed {
			return nil, errShort
		}
		rest = rest[count:]
	}
	return numbers, nil
}

// deltas decodes n numbers, at least one, in the encoding DELTA_BINARY_PACKED. It returns nil once the cursor has failed.
func (c *cursor) deltas(n int) []int64 {
	blockSize, parts, total, last := c.uvarint(), c.uvarint(), c.uvarint(), c.varint()
	if total != uint64(n) || parts == 0 || blockSize > 1<<20 || blockSize < parts || blockSize/parts%8 != 0 {
		c.fail()
		return nil
	}
	perPart := int(blockSize / parts)
	numbers := append(make([]int64, 0, n), last)
	for len(numbers) < n && !c.failed {
		least := c.varint()
		for _, width := range c.take(parts) {
			if len(numbers) == n {
				break
			}
			packed := c.take(uint64(perPart / 8 * int(width)))
			if c.failed || width > 64 {
				c.fail()
				break
			}
			for i := range min(perPart, n-len(numbers)) {
				last += least + int64(unpack(packed, i, int(width)))
				numbers = append(numbers, last)
			}
		}
	}
	if c.failed {
		return nil
	}
	return numbers
}
