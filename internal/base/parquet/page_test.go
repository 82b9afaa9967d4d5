package parquet

import (
	"testing"

	"github.com/parquet-go/parquet-go/format"
	"github.com/stretchr/testify/require"
)

// FuzzPage reaches the decoders directly, since in a whole file most damage stops at the page's checksum.
func FuzzPage(f *testing.F) {
	f.Add([]byte{0x80, 1, 4, 2, 2, 2, 0, 0, 0, 0, 0x80, 1, 4, 2, 2, 0, 0, 0, 0, 0, 'a', 'b'}, uint16(1))
	f.Add([]byte{1, 3, 0x55, 0xFE, 0xFF, 0xFF, 0xFF, 0x0F, 1}, uint16(20))
	f.Fuzz(func(t *testing.T, data []byte, count uint16) {
		n := int(count%1024) + 1
		for kind := format.Boolean; kind <= format.FixedLenByteArray; kind++ {
			var l Leaf
			l.Element.Type.V, l.Element.TypeLength.V = kind, 3
			for encoding := format.Plain; encoding <= format.ByteStreamSplit; encoding++ {
				if values, err := decodeValues(l, encoding, data, n, make([]Value, 2)); err == nil {
					require.Len(t, values, n)
				}
			}
		}
		for codec := format.Snappy; codec <= format.Lz4Raw && len(data) > 0; codec++ {
			if page, err := expand(codec, data, n); err == nil {
				require.Len(t, page, n)
			}
		}
	})
}
