package replicate

import (
	"context"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/table"
)

// Plan does not connect to the target, so that it needs no secret.
func (t task) Plan(_ context.Context, env *step.Env, schemas map[string]schema.Schema) (step.Plan, error) {
	if columns := schemas[t.from]; columns != nil {
		if _, err := columns.Select(t.key); err != nil {
			return step.Plan{}, fault.Usage.Errorf("the key of %s: %w", t.from, err)
		}
	}
	if in := env.Input(t.from); in != nil && len(t.key)+len(table.Key(in.Snapshot)) == 0 {
		return step.Plan{Strategy: replace, Reason: t.from + " has no key"}, nil
	}
	return step.Plan{Strategy: upsert, Reason: "changed rows are upserted and deleted by key"}, nil
}
