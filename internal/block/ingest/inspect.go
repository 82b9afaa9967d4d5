package ingest

import (
	"context"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/block/position"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/source"
	"github.com/atlas/atlas/internal/table"
)

// What the block does without writing: planning, verifying and probing.

// Plan looks at the source only if --source was given, or if nothing else tells the table's columns.
func (t *task) Plan(ctx context.Context, env *step.Env, _ map[string]schema.Schema) (step.Plan, error) {
	p := step.Plan{Strategy: diffStrategy, Reason: "a changed delivery is compared with the table"}
	if t.Changes != nil {
		p.Strategy, p.Reason = changesStrategy, "each new change file is applied once"
	}
	if t.source.Follows {
		p.Strategy, p.Reason = changesStrategy, "the rows that were written since the last run are read from the database"
	}
	r, err := t.find(ctx, env)
	if err != nil {
		return p, err
	}
	if r.out.Action != position.Skip {
		p.Next = &r.out.Decision
	}
	want := r.request(false)
	infers := r.out.Base == nil && want.New == source.AddNew
	if env.Offline && len(r.Columns) > 0 {
		// The declared columns are better than none, though the delivery may add to them.
		infers = false
	}
	asked := t.source.UsesRoot && env.Options.Source != "" && !env.Offline
	if infers && (env.Offline || t.source.UsesRoot && env.Source == "") {
		return p, nil
	}
	if asked || infers {
		if err := r.look(ctx); err != nil {
			return p, err
		}
		p.Next = &r.out.Decision
	}
	if old, _ := r.replaced(); r.out.Action >= position.Reconcile {
		if err := r.needAll(without(r.gone, old)); err != nil {
			return p, err
		}
	}
	var objects []source.Object
	if infers {
		objects = r.offered.Objects
	}
	_, w, err := r.read(ctx, objects, want, r.cluster())
	if err != nil {
		return p, err
	}
	p.Outputs = map[string]schema.Schema{t.Into.Name: w.Columns()}
	if t.Quarantine != nil {
		p.Outputs[t.Quarantine.Name] = source.UnfitSchema
	}
	return p, nil
}

func (t *task) Verify(ctx context.Context, env *step.Env, tolerance float64) ([]step.Finding, error) {
	var staged *source.Staged
	var digest, later int64
	r := t.newRun(env)
	main, err := env.VerifyTable(ctx, t.goal(t.Into), tolerance, func(ctx context.Context, _ *step.Env, out *step.Output) (*table.Writer, string, error) {
		r.out = out
		l, w, rows, changes, err := r.again(ctx)
		if later = changes; err == nil && later == 0 {
			staged, digest = &l.staged, out.Stored.Delivery.Digest
		}
		return w, rows, err
	})
	if later > 0 && main.Reason == "" {
		main.Reason = fmt.Sprintf("without the rows of %s since the last run", english.Plural(int(later), "change", ""))
	}
	if err != nil || t.Quarantine == nil {
		return []step.Finding{main}, err
	}
	unfit, err := env.VerifyTable(ctx, t.goal(*t.Quarantine), tolerance, func(ctx context.Context, _ *step.Env, out *step.Output) (*table.Writer, string, error) {
		if staged == nil || out.Stored.Delivery.Digest != digest {
			return nil, "", step.Fallbackf("its delivery could not be read again")
		}
		w, err := out.Writer(source.UnfitSchema)
		if err != nil {
			return nil, "", err
		}
		rows, err := r.unfitRows(ctx, *staged)
		return w, rows, err
	})
	return []step.Finding{main, unfit}, err
}

// again is dataset for the delivery that the table holds. later is as for expected.
func (r *run) again(ctx context.Context) (l load, w *table.Writer, rows string, later int64, err error) {
	follows, err := r.follows(ctx)
	if follows && err == nil {
		var reader source.Reader
		if reader, err = r.reader(ctx); err == nil && reader.From != nil {
			return r.expected(ctx, reader)
		}
	}
	if err == nil {
		err = r.recall(ctx)
	}
	if err == nil {
		l, w, rows, err = r.dataset(ctx)
	}
	return l, w, rows, 0, err
}

// recall offers the very delivery that the table holds, or returns a *step.Fallback if the source no longer has it.
func (r *run) recall(ctx context.Context) error {
	if r.task.source.UsesRoot && r.env.Source == "" {
		return step.Fallbackf("its delivery is not at hand: name the folder with --source")
	}
	all := *r.task
	all.Newest = false
	r.task = &all
	if err := r.list(ctx); err != nil {
		return err
	}
	if r.applied != nil {
		present := map[string]source.Object{}
		for _, o := range r.offered.Objects {
			present[o.Name] = o
		}
		r.offered.Objects, r.offered.Skipped = nil, r.applied.Skipped
		for _, was := range slices.DeleteFunc(slices.Clone(r.applied.Objects), func(was source.Object) bool { return !sameContent(was, present[was.Name]) }) {
			r.offered.Objects = append(r.offered.Objects, present[was.Name])
		}
	}
	if r.offered.digest() != r.out.Stored.Delivery.Digest {
		return step.Fallbackf("the source does not hold the delivery that it was built from")
	}
	return nil
}

func (t *task) probe(ctx context.Context, env *step.Env) (string, error) {
	if follows, err := t.newRun(env).follows(ctx); err != nil {
		return "", err
	} else if follows {
		return t.probeFollower(ctx, env)
	}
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

func (t *task) probeFollower(ctx context.Context, env *step.Env) (string, error) {
	env.Planning = true
	r, err := t.find(ctx, env)
	if err != nil {
		return "", err
	}
	reader, err := r.ownReader(ctx)
	if err != nil {
		return "", err
	}
	return t.follower().Check(ctx, r.source, reader)
}
