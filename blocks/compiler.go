package blocks

import (
	"context"
	"strings"

	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/source"
	"github.com/atlas/atlas/pipeline"
)

const quarantineSuffix = source.QuarantineSuffix

// compiler is the opaque value behind every block. It keeps step.Block's methods out of the public types.
type compiler struct {
	kind    string
	compile func(context.Context, engine.Parser) (step.Task, error)
}

func (c compiler) Kind() string { return c.kind }

func (c compiler) Compile(ctx context.Context, parser engine.Parser) (step.Task, error) {
	return c.compile(ctx, parser)
}

// siblingURI places a quarantine beside its table, so that rejected rows are no easier to reach than good ones.
func siblingURI(t pipeline.Table) string {
	if t.URI == "" {
		return ""
	}
	return strings.TrimRight(t.URI, "/") + quarantineSuffix
}
