package ingest

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/atlas/atlas/internal/block/step"
)

func (t *task) probe(ctx context.Context, env *step.Env) (string, error) {
	at := t.newRun(env).source
	objects, err := t.Source.List(ctx, at)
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
	if t.source.Holds != nil && len(objects) > 0 {
		if err := t.source.Holds(ctx, at, objects[len(objects)-1]); err != nil {
			return "", err
		}
	}
	return fmt.Sprintf("%s has %s, %s", t.source.Label, english.Plural(len(objects), "object", ""), humanize.Bytes(size)), nil
}
