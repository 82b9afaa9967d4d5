package ingest

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/block/position"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/lake"
	"github.com/atlas/atlas/internal/protocol/schedule"
	"github.com/atlas/atlas/internal/source"
)

// A source that can say what has changed is followed from the mark in the table's manifest, whose digest is committed with the rows.
// A branch, a diff, a replay and a plan read it whole, like any other.

func (t *task) follower() source.Follower { return t.Source.(source.Follower) }

// follows reports whether the run goes by marks.
func (r *run) follows(ctx context.Context) (bool, error) {
	if !r.task.source.Follows || r.env.OnCopy() {
		return false, nil
	}
	branch, err := r.env.Lake.Branch(ctx)
	return branch == nil, err
}

// asReader is step.Spec.Reader.
func (t *task) asReader(ctx context.Context, env *step.Env) (source.Reader, error) {
	if follows, err := t.newRun(env).follows(ctx); !follows {
		return source.Reader{Block: t.Into.Name, Source: t.Source, Passive: true}, err
	}
	env.Planning = true
	r, err := t.find(ctx, env)
	if err != nil {
		return source.Reader{}, err
	}
	reader, err := r.ownReader(ctx)
	// Any change then calls for a snapshot.
	reader.WantsSnapshot = reader.WantsSnapshot || r.quarantines()
	return reader, err
}

// reader finds where the table stands in its source.
func (r *run) reader(ctx context.Context) (reader source.Reader, err error) {
	reader = source.Reader{Block: r.Into.Name, Source: r.Source, Want: r.request(false), Passive: r.env.Options.DryRun}
	var following lake.Following
	if r.task.source.Log {
		if following, err = r.env.Lake.Following(ctx, r.env.Folder.Pipeline); err != nil {
			return reader, err
		}
		reader.Slot = source.Slot{Lake: following.Lake, Pipeline: r.env.Folder.Pipeline}
	}
	if err := r.loadApplied(ctx); err != nil || r.applied == nil || r.applied.Mark == nil {
		return reader, err
	}
	reader.From = new(*r.applied.Mark)
	if reached, ok := following.Reached[r.env.Lake.StoredName(r.Into.Name)]; ok && reached.Delivery == r.out.Stored.Delivery.Digest {
		reader.From.LogPosition = reached.LogPosition
	}
	return reader, nil
}

// ownReader is reader for a run, which must own the slot. It settles whether the run may go on from the mark.
func (r *run) ownReader(ctx context.Context) (source.Reader, error) {
	reader, err := r.reader(ctx)
	switch owner := reader.Slot.Lake; {
	case err != nil:
		return reader, err
	case r.task.source.Log && !r.env.Lake.Is(owner) && !r.env.Options.Takeover:
		return reader, fault.Usage.Errorf("table %s: its replication slot belongs to the lake %s, not to %s: if the lake has moved, "+
			"hand the slot over with run --takeover; to try things out, make a branch with --base", r.Into.Name, owner, r.env.Lake.URI())
	case reader.From == nil:
		r.reconcile("its position in the source is not on record")
	case r.unfit != nil && (r.unfit.Action != position.Skip || r.unfit.Stored.Delivery != r.out.Stored.Delivery):
		r.reconcile("the quarantine is not at the table's position")
	}
	reader.WantsSnapshot = r.task.source.Log && r.out.Action != position.Skip
	return reader, nil
}

// following is a run that goes by marks.
type following struct {
	*run
	reader source.Reader
	// shared is set if other blocks show the same moment, and late if this one then had to take a later one.
	shared, late bool
	// release ends a snapshot of the block's own.
	release func()
}

func (r *run) follow(ctx context.Context) (err error) {
	if r.env.Options.Where != "" {
		r.env.Result.Note("%s is at one position in its source, so a backfill leaves it as it is", r.Into.Name)
		return r.confirm(ctx)
	}
	f := &following{run: r, shared: r.source.Moment != schedule.Moment{}, release: func() {}}
	defer func() { f.release() }()
	if f.reader, err = r.ownReader(ctx); err != nil {
		return err
	}
	changes, err := f.look(ctx)
	if err == nil {
		err = r.own(ctx)
	}
	if err != nil {
		return err
	}
	loaded, err := step.Prepare(r.env, &r.out.Decision,
		func() (load, error) { return r.loadChanges(ctx, changes) }, func() (load, error) { return f.loadSnapshot(ctx) })
	if f.release(); err != nil {
		return err
	}
	reached := schedule.Reached{LogPosition: r.source.Moment.LogPosition}
	if loaded.pending == nil {
		reached.Delivery, err = r.out.Stored.Delivery.Digest, r.confirm(ctx)
	} else {
		reached.Delivery, reached.LogPosition, err = r.offered.digest(), r.offered.Mark.LogPosition, r.commit(ctx, loaded)
	}
	if err == nil && r.task.source.Log && reached.LSN != "" {
		r.env.Result.Log = &reached
	}
	if err == nil && f.late {
		return fault.Overtaken.Errorf("overtaken: %s needed a new snapshot (%s), so it shows a later moment than the other tables of its database; run again",
			r.Into.Name, r.out.Reason)
	}
	return err
}

// take gives the block a moment of its own.
func (f *following) take(ctx context.Context) error {
	moment, release, err := f.follower().Moment(ctx, f.source, f.reader, !f.env.Probing)
	f.source.Moment, f.release = moment, sync.OnceFunc(release)
	return f.named(err)
}

func (r *run) named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("table %s: %w", r.Into.Name, err)
}

// look reads the changes, if the table can go on from its mark, and adds what they say to what its position does.
func (f *following) look(ctx context.Context) (changes source.Changes, err error) {
	if !f.shared {
		err = f.take(ctx)
	}
	if err != nil || f.out.Action != position.Skip {
		return changes, err
	}
	changes, err = f.follower().Changes(ctx, f.source, f.reader, f.request(true), f.env.Probing)
	if gap, ok := errors.AsType[*source.Gap](err); ok {
		f.reconcile(gap.Reason)
		return changes, nil
	}
	if changes.Rows > 0 || changes.Altered {
		f.out.Action = position.Advance
	}
	return changes, f.named(err)
}

func (f *following) loadSnapshot(ctx context.Context) (load, error) {
	if f.task.source.Log && f.source.Moment.Snapshot == "" {
		f.reader.WantsSnapshot, f.late = true, f.shared
		if err := f.take(ctx); err != nil {
			return load{}, err
		}
	}
	err := f.offerSnapshot(ctx)
	if f.release(); err != nil {
		return load{}, err
	}
	return f.loadAll(ctx)
}

func (r *run) offerSnapshot(ctx context.Context) error {
	o, mark, err := r.follower().Snapshot(ctx, r.source, r.request(false))
	if err == nil {
		r.offer(o, mark)
	}
	return r.named(err)
}

func (r *run) offer(o source.Object, mark source.Mark) {
	r.offered = manifest{Format: lake.Format, Origin: lake.Origin{Source: lake.OwnOrigin}, Objects: []source.Object{o}, Mark: &mark}
}
