package blocks

import (
	"github.com/atlas/atlas/blocks/check"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/block/sidecar"
	"github.com/atlas/atlas/internal/protocol/definition"
)

// Sidecar checks the whole of a table, and writes only a report. It is no part of its pipeline's runs:
// `atlas sidecar` runs it, and fails if a check does, unless that check has Warn or stays within its FailAbove.
type Sidecar struct {
	// From is any table of the lake, or one that the pipeline's Tables give a name.
	From   string
	Checks []check.Check
}

// Definition implements pipeline.Block.
func (b Sidecar) Definition() definition.Block {
	return sidecar.Block{From: b.From, Rules: sqltext.Map(b.Checks, check.Check.Definition)}
}
