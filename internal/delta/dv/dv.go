// Package dv encodes and decodes the bytes of Delta's deletion vectors.
package dv

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/RoaringBitmap/roaring/v2/roaring64"
)

const (
	portableMagic = 1681511377
	// nativeMagic starts the layout that Spark used first: a count, then each bucket after its length.
	nativeMagic = 1681511376
	fileVersion = 1
)

var errShort = errors.New("the vector is cut short")

// Marshal serializes a set of row indexes.
func Marshal(rows *roaring64.Bitmap) ([]byte, error) {
	rows = rows.Clone()
	rows.RunOptimize()
	buf := bytes.NewBuffer(binary.LittleEndian.AppendUint32(nil, portableMagic))
	_, err := rows.WriteTo(buf)
	return buf.Bytes(), err
}

// Unmarshal reads a set of row indexes, and checks that it is well formed.
func Unmarshal(data []byte) (*roaring64.Bitmap, error) {
	if len(data) < 8 {
		return nil, errShort
	}
	magic := binary.LittleEndian.Uint32(data)
	var buckets uint64
	switch {
	case magic == nativeMagic:
		buckets, data = uint64(binary.LittleEndian.Uint32(data[4:])), data[8:]
	case binary.BigEndian.Uint32(data) == nativeMagic: // as in the protocol's example of an inline vector
		magic, buckets, data = nativeMagic, uint64(binary.BigEndian.Uint32(data[4:])), data[8:]
	case magic != portableMagic:
		return nil, fmt.Errorf("the vector has the unknown magic number %d", magic)
	case len(data) < 12:
		return nil, errShort
	default:
		buckets, data = binary.LittleEndian.Uint64(data[4:]), data[12:]
	}
	// roaring64 allocates for whatever count it is given and trusts each bucket, so it gets only checked ones.
	checked := make([]byte, 8, 8+len(data))
	var kept uint64
	previous := int64(-1)
	for i := range buckets {
		if len(data) < 4 {
			return nil, errShort
		}
		key := int64(int32(binary.LittleEndian.Uint32(data)))
		if magic == nativeMagic {
			key = int64(i)
		}
		if key <= previous {
			return nil, errors.New("the vector's buckets are out of order")
		}
		previous, data = key, data[4:]
		size, empty, err := checkBucket(data)
		if err != nil {
			return nil, fmt.Errorf("the vector's bitmap is damaged: %w", err)
		}
		if !empty {
			checked = append(binary.LittleEndian.AppendUint32(checked, uint32(key)), data[:size]...)
			kept++
		}
		data = data[size:]
	}
	binary.LittleEndian.PutUint64(checked, kept)
	rows := roaring64.New()
	if _, err := rows.ReadFrom(bytes.NewReader(checked)); err != nil {
		return nil, err
	}
	return rows, nil
}

func checkBucket(data []byte) (size int64, empty bool, err error) {
	bucket := roaring.New()
	if size, err = bucket.FromBuffer(data); err != nil {
		return 0, false, err
	}
	if err := bucket.Validate(); err != nil {
		return 0, false, err
	}
	return size, bucket.IsEmpty(), nil
}

// Append adds a serialized vector to the content of a vector file, and returns its offset.
func Append(file, vector []byte) (grown []byte, offset int) {
	if len(file) == 0 {
		file = append(file, fileVersion)
	}
	offset = len(file)
	file = append(binary.BigEndian.AppendUint32(file, uint32(len(vector))), vector...)
	return binary.BigEndian.AppendUint32(file, crc32.ChecksumIEEE(vector)), offset
}

// Extract returns the serialized vector at an offset of a vector file, after checking its size and checksum.
func Extract(file []byte, offset, size int64) ([]byte, error) {
	if len(file) == 0 || file[0] != fileVersion {
		return nil, errors.New("the file is not a vector file of version 1")
	}
	if total := int64(len(file)); offset < 1 || size < 0 || offset > total || size > total-offset-8 {
		return nil, fmt.Errorf("%d bytes at offset %d do not fit in the file's %d", size, offset, total)
	}
	if stored := int64(binary.BigEndian.Uint32(file[offset:])); stored != size {
		return nil, fmt.Errorf("the vector has %d bytes, but the log says %d", stored, size)
	}
	vector := file[offset+4:][:size]
	if crc32.ChecksumIEEE(vector) != binary.BigEndian.Uint32(file[offset+4+size:]) {
		return nil, errors.New("the vector's checksum does not match")
	}
	return vector, nil
}
