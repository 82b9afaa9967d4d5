package ingest

import (
	"context"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/block/position"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/source"
)

// Plan looks at the source only if --source was given, or if nothing else tells the table's columns.
func (t *task) Plan(ctx context.Context, env *step.Env, _ map[string]schema.Schema) (step.Plan, error) {
	f := step.Plan{Strategy: diffStrategy, Reason: "a changed delivery is compared with the table"}
	if t.Changes != nil {
		f.Strategy, f.Reason = changesStrategy, "each new change file is applied once"
	}
	r, err := t.find(ctx, env)
	if err != nil {
		return f, err
	}
	if r.out.Action != position.Skip {
		f.Next = &r.out.Decision
	}
	want := r.request(false)
	infers := r.out.Base == nil && want.New == source.AddNew
	if env.Offline && len(r.Columns) > 0 {
		// The declared columns are better than none, though the delivery may add to them.
		infers = false
	}
	asked := t.source.UsesRoot && env.Options.Source != "" && !env.Offline
	if infers && (env.Offline || t.source.UsesRoot && env.Source == "") {
		return f, nil
	}
	if asked || infers {
		if err := r.look(ctx); err != nil {
			return f, err
		}
		f.Next = &r.out.Decision
	}
	var objects []source.Object
	if infers {
		objects = r.offered.Objects
	}
	_, w, err := r.read(ctx, objects, want, r.cluster())
	if err != nil {
		return f, err
	}
	f.Outputs = map[string]schema.Schema{t.Into.Name: w.Columns()}
	if t.Quarantine != nil {
		f.Outputs[t.Quarantine.Name] = source.UnfitSchema
	}
	return f, nil
}
