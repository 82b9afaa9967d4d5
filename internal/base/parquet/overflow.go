package parquet

import (
	"math"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go/format"
)

// MayOverflow reports a file that only DuckDB may be able to read. DuckDB encodes the differences between
// 32-bit values in 64 bits, and other readers refuse those that do not fit in 32.
func (f *Footer) MayOverflow() bool {
	if !strings.HasPrefix(f.CreatedBy, "DuckDB") {
		return false
	}
	for i := range f.RowGroups {
		for _, l := range f.Leaves {
			chunk := l.Chunk(&f.RowGroups[i])
			if chunk.Type != format.Int32 || !slices.Contains(chunk.Encoding, format.DeltaBinaryPacked) {
				continue
			}
			// DuckDB gives bounds to every such chunk that has a value.
			low, _ := l.Plain(chunk.Statistics.MinValue)
			high, _ := l.Plain(chunk.Statistics.MaxValue)
			if high.Bits-low.Bits > math.MaxInt32 {
				return true
			}
		}
	}
	return false
}
