package index

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math/bits"
	"slices"

	"github.com/atlas/atlas/internal/store"
)

// ErrDamaged means that an index is not as it was written, or is another file's.
var ErrDamaged = errors.New("the index is damaged")

// Read returns the bytes of spans of an index.
type Read func(spans []store.Span) ([][]byte, error)

const (
	// bucketRows is about how many entries a bucket has.
	bucketRows = 64
	entrySize  = 4
	slotSize   = 12
)

// Keys says which row groups may hold a key.
//
// It begins with a slot for each bucket: its first entry, their number, and their checksum. A row's entry is in the bucket
// that the low bits of its hash name, and has the high bits and its row group. So a wrong hit is rare, and costs only a read.
type Keys struct {
	// Name goes into the checksums.
	Name string
	// Groups has the number of rows of each row group.
	Groups []int64
}

func (k Keys) rows() (rows int64) {
	for _, n := range k.Groups {
		rows += n
	}
	return rows
}

func (k Keys) buckets() int64 { return 1 << bits.Len64(uint64(k.rows()/bucketRows/2)) }

// Size is that of the index.
func (k Keys) Size() int64 { return k.buckets()*slotSize + k.rows()*entrySize }

// groupMask selects an entry's row group.
func (k Keys) groupMask() uint32 { return 1<<bits.Len(uint(len(k.Groups))) - 1 }

func high(hash int64) uint32 { return uint32(hash >> 31) }

// summer returns the function that gives a bucket's checksum.
func (k Keys) summer() func(bucket int64, entries []byte) uint32 {
	table := crc32.MakeTable(crc32.Castagnoli)
	seed := crc32.Checksum([]byte(k.Name), table)
	return func(bucket int64, entries []byte) uint32 { return crc32.Update(seed+uint32(bucket), table, entries) }
}

// Build returns the index of rows with these hashes, which have 63 bits.
func (k Keys) Build(hashes []int64) []byte {
	buckets, mask, sum := k.buckets(), k.groupMask(), k.summer()
	starts := make([]int64, buckets+1)
	for _, h := range hashes {
		starts[h&(buckets-1)+1]++
	}
	for b := range buckets {
		starts[b+1] += starts[b]
	}
	data, next := make([]byte, k.Size()), slices.Clone(starts)
	entries := data[buckets*slotSize:]
	for group, rows := range k.Groups {
		for _, h := range hashes[:rows] {
			binary.LittleEndian.PutUint32(entries[next[h&(buckets-1)]*entrySize:], high(h)&^mask|uint32(group))
			next[h&(buckets-1)]++
		}
		hashes = hashes[rows:]
	}
	for b := range buckets {
		for i, n := range []uint32{uint32(starts[b]), uint32(starts[b+1] - starts[b]), sum(b, entries[starts[b]*entrySize:starts[b+1]*entrySize])} {
			binary.LittleEndian.PutUint32(data[b*slotSize+int64(4*i):], n)
		}
	}
	return data
}

// Find says, for each row group, whether it may hold a row with one of the hashes.
func (k Keys) Find(read Read, hashes []int64) ([]bool, error) {
	buckets, mask, sum, rows := k.buckets(), k.groupMask(), k.summer(), k.rows()
	wanted := make([][]uint32, buckets)
	for _, h := range hashes {
		wanted[h&(buckets-1)] = append(wanted[h&(buckets-1)], high(h)&^mask)
	}
	var asked []int64
	var spans []store.Span
	for b := range buckets {
		if len(wanted[b]) > 0 {
			asked, spans = append(asked, b), append(spans, store.Span{Offset: b * slotSize, Length: slotSize})
		}
	}
	slots, err := read(spans)
	if err != nil {
		return nil, err
	}
	for i, slot := range slots {
		first, count := int64(binary.LittleEndian.Uint32(slot)), int64(binary.LittleEndian.Uint32(slot[4:]))
		if first+count > rows {
			return nil, ErrDamaged
		}
		spans[i] = store.Span{Offset: buckets*slotSize + first*entrySize, Length: count * entrySize}
	}
	contents, err := read(spans)
	if err != nil {
		return nil, err
	}
	found := make([]bool, mask+1)
	for i, entries := range contents {
		if sum(asked[i], entries) != binary.LittleEndian.Uint32(slots[i][8:]) {
			return nil, ErrDamaged
		}
		for own := wanted[asked[i]]; len(entries) > 0; entries = entries[entrySize:] {
			if entry := binary.LittleEndian.Uint32(entries); slices.Contains(own, entry&^mask) {
				found[entry&mask] = true
			}
		}
	}
	return found[:len(k.Groups)], nil
}
