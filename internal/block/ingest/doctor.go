package ingest

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/source"
)

// Probe implements step.Prober.
func (t *task) Probe(ctx context.Context, env *step.Env) (string, error) {
	objects, err := t.Source.List(ctx, source.Env{Root: env.Source, Scratch: env.Scratch, Getenv: env.Getenv})
	if err != nil {
		return "", err
	}
	if len(objects) == 0 && t.Changes == nil {
		return "", fmt.Errorf("nothing matches %s: check --source and the block's From", t.source.Label)
	}
	var size uint64
	for _, o := range objects {
		size += uint64(o.Size)
	}
	// The right to list a bucket is not the right to read from it.
	if holder, ok := t.Source.(holder); ok && len(objects) > 0 {
		if err := holder.Holds(ctx, source.Env{Root: env.Source, Scratch: env.Scratch, Getenv: env.Getenv}, objects[len(objects)-1]); err != nil {
			return "", err
		}
	}
	return fmt.Sprintf("%s has %s, %s", t.source.Label, english.Plural(len(objects), "object", ""), humanize.Bytes(size)), nil
}
