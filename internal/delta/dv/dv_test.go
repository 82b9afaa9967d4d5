package dv_test

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/atlas/atlas/internal/delta/dv"
)

func TestZ85(t *testing.T) {
	// The example in ZeroMQ's specification.
	data := []byte{0x86, 0x4F, 0xD2, 0x6F, 0xB5, 0x59, 0xF7, 0x5B}
	assert.Equal(t, "HelloWorld", dv.EncodeZ85(data))
	for text, want := range map[string][]byte{"HelloWorld": data, "##093": {3, 0}} {
		got, err := dv.DecodeZ85(text)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	for _, text := range []string{"Hell", "Hell~", "$$$$$", "##093Hello", "#####", "###$$"} {
		_, err := dv.DecodeZ85(text)
		assert.Error(t, err, text)
	}
}

func TestEveryDamagedByteOfAFileIsNoticed(t *testing.T) {
	rows := roaring64.BitmapOf(3, 1<<40)
	rows.AddRange(100, 70000)
	vector, err := dv.Marshal(rows)
	require.NoError(t, err)
	file, offset := dv.Append(nil, vector)
	stored, err := dv.Extract(file, int64(offset), int64(len(vector)))
	require.NoError(t, err)
	got, err := dv.Unmarshal(stored)
	require.NoError(t, err)
	assert.True(t, rows.Equals(got))

	for i := range file {
		damaged := slices.Clone(file)
		damaged[i] ^= 0x10
		for _, content := range [][]byte{damaged, file[:i]} {
			_, err := dv.Extract(content, int64(offset), int64(len(vector)))
			assert.Error(t, err, "byte %d", i)
		}
	}
	for i := range vector {
		_, err := dv.Unmarshal(vector[:i])
		assert.Error(t, err, "cut at %d", i)
	}
	binary.LittleEndian.PutUint64(vector[4:], 1<<60)
	_, err = dv.Unmarshal(vector)
	assert.Error(t, err, "a count of buckets that no memory could hold")
}

// The protocol's own example of an inline vector is in Spark's first layout.
func TestProtocolExample(t *testing.T) {
	data, err := dv.DecodeZ85("wi5b=000010000siXQKl0rr91000f55c8Xg0@@D72lkbi5=-{L")
	require.NoError(t, err)
	rows, err := dv.Unmarshal(data)
	require.NoError(t, err)
	assert.Equal(t, []uint64{3, 4, 7, 11, 18, 29}, rows.ToArray())
}
