package source

import "github.com/atlas/atlas/internal/engine/plain"

// The limits on what a source reads. Input past one of them is rejected as soon as it is met.
const (
	// MaxRecordBytes bounds one CSV row, JSON record or spreadsheet row.
	MaxRecordBytes = 64 << 20
	// MaxDepth bounds how deeply the values of a record nest.
	MaxDepth = 64
	// MaxColumns bounds the columns of a delivery.
	MaxColumns = plain.MaxColumns
	// A compressed file may expand to FreeExpansion bytes, or to MaxExpansion times its size if that is more.
	FreeExpansion = 256 << 20
	MaxExpansion  = 250
)

// MaxUnpacked is the most bytes that a compressed file of the size may expand to.
func MaxUnpacked(size int64) int64 { return max(FreeExpansion, size*MaxExpansion) }
