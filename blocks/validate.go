package blocks

import (
	"context"

	"github.com/atlas/atlas/blocks/check"
	"github.com/atlas/atlas/internal/base/sqltext"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/block/validate"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/protocol/definition"
	"github.com/atlas/atlas/pipeline"
)

// Validate publishes the rows of a table that pass its checks, and reports on the rest.
// Rows that are held back go to the table "<Into>_quarantine", with the failed checks' names in the column "_reasons".
type Validate struct {
	From   string
	Into   pipeline.Table
	Checks []check.Check
	// MaxLoss is the share of its rows that Into may lose in one run. Zero means one half.
	MaxLoss float64
}

// Definition implements pipeline.Block.
func (b Validate) Definition() definition.Block { return compiler{"validate", b.compile} }

func (b Validate) compile(ctx context.Context, parser engine.Parser) (step.Task, error) {
	// The quarantine has no key: a missing or repeated key is among the things that checks catch.
	quarantine := b.Into
	quarantine.Name, quarantine.URI, quarantine.Key = b.Into.Name+quarantineSuffix, siblingURI(b.Into), nil
	quarantine.Description, quarantine.Formerly = "", formerQuarantines(b.Into)
	return validate.New(ctx, parser, validate.Config{
		From: b.From, Into: b.Into, Quarantine: quarantine, MaxLoss: b.MaxLoss, Rules: sqltext.Map(b.Checks, check.Check.Definition),
	})
}

func formerQuarantines(t pipeline.Table) []string {
	return sqltext.Map(t.Formerly, func(name string) string { return name + quarantineSuffix })
}
