// Package ingest loads providers' deliveries into tables.
package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/atlas/atlas/internal/base/fault"
	"github.com/atlas/atlas/internal/base/schema"
	"github.com/atlas/atlas/internal/block/erased"
	"github.com/atlas/atlas/internal/block/position"
	"github.com/atlas/atlas/internal/block/step"
	"github.com/atlas/atlas/internal/engine"
	"github.com/atlas/atlas/internal/source"
	"github.com/atlas/atlas/internal/table"
	"github.com/atlas/atlas/pipeline"
)

// The strategies of an Ingest block.
const (
	diffStrategy    = "diff"
	changesStrategy = "changes"
)

// Config is an Ingest block.
type Config struct {
	Source source.Source
	Into   pipeline.Table
	// Quarantine is nil if an unfit row fails the run.
	Quarantine *pipeline.Table
	Columns    []source.Column
	New        source.NewColumns
	// ByTime makes Newest go by the objects' times, and not by their names.
	Newest, ByTime bool
	Changes        *Changes
	MaxLoss        float64
}

type task struct {
	Config
	source source.Spec
	// unlisted is set in the replay of a run that found its delivery unchanged, and whose objects can no longer be listed.
	unlisted bool
}

// New returns the task of an Ingest block.
func New(c Config) (step.Task, error) {
	c, err := c.unwrapped()
	if err != nil {
		return nil, err
	}
	spec, err := c.Source.Spec()
	if err != nil {
		return nil, err
	}
	var declared schema.Schema
	for _, column := range c.Columns {
		if declared.Index(column.Field.Name) >= 0 {
			return nil, fmt.Errorf("the column %q is declared twice", column.Field.Name)
		}
		declared = append(declared, column.Field)
	}
	if spec.Follows && (c.Changes != nil || c.Newest) {
		return nil, errors.New("its source has Log or Cursor, so it cannot have Changes or Newest")
	}
	if c.Quarantine != nil && c.Into.Slice.Column != "" {
		return nil, errors.New("rows that do not fit belong to no Slice, so it cannot have a Quarantine: ingest into a table of its own first")
	}
	return &task{Config: c, source: spec}, errors.Join(c.checkChanges(declared), step.CheckMaxLoss(c.MaxLoss))
}

func (t *task) Spec() step.Spec {
	spec := step.Spec{ID: t.Into.Name, Writes: []pipeline.Table{t.Into}, Secrets: t.source.Secrets, UsesSource: t.source.UsesRoot, Probe: t.probe, Goal: step.Fixed(t.goal)}
	spec.Erasure = step.Erasure{Ingests: true, Declared: t.Columns}
	if t.source.Database {
		spec.Reader, spec.Log = t.asReader, t.source.Log
	}
	if t.Quarantine != nil {
		spec.Writes = append(spec.Writes, *t.Quarantine)
	}
	return spec
}

func (t *task) goal(of pipeline.Table) step.Goal {
	definition := []string{"ingest", t.source.Definition, fmt.Sprintf("%d %t %t", t.New, t.Newest, t.Quarantine != nil)}
	for _, c := range t.Columns {
		definition = append(definition, fmt.Sprintf("%q %s %q %q %t", c.Field.Name, c.Field.TypeName(), c.Formerly, c.Layout, c.Optional))
	}
	if t.Changes != nil {
		definition = append(definition, t.Changes.definition())
	}
	if t.ByTime {
		definition = append(definition, "by time")
	}
	return step.Goal{Table: of, Definition: definition}
}

// run is one execution of the task.
type run struct {
	*task
	env    *step.Env
	source source.Env
	out    *step.Output
	// unfit is nil without a quarantine.
	unfit *step.Output
	// applied is the delivery that the output holds, if that is known, and offered is the one to load.
	applied *manifest
	offered manifest
	// erasures is nil until rows are staged.
	erasures *erased.Register
	// readAll is set once every object on offer is to be read.
	readAll bool
	// Of change files, fresh are not yet applied. Of those that are, the source no longer has the gone ones, the withdrawn are
	// skipped, and the corrected have given way to other content. quarantined are fresh ones whose unfit rows are stored already.
	fresh, gone, withdrawn, corrected, quarantined []source.Object
}

func (t *task) newRun(env *step.Env) *run {
	return &run{task: t, env: env, source: source.Env{Root: env.Source, Scratch: env.Scratch, Getenv: env.Getenv, Moment: env.Moment}}
}

// find reads the outputs' positions. That comes before the source is listed: a run that was slow to
// list it is then overtaken, and cannot put an older delivery over a newer one.
func (t *task) find(ctx context.Context, env *step.Env) (r *run, err error) {
	r = t.newRun(env)
	if r.out, err = env.Output(ctx, t.goal(t.Into)); err != nil {
		return nil, err
	}
	if t.Quarantine != nil {
		if r.unfit, err = env.Output(ctx, t.goal(*t.Quarantine)); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// look lists the source, and adds what the delivery says to what the positions do.
func (r *run) look(ctx context.Context) error {
	if err := r.checkPreviewable(); err != nil {
		return err
	}
	if err := r.list(ctx); err != nil {
		return err
	}
	if err := r.checkSample(ctx); err != nil {
		return err
	}
	if r.Changes != nil && r.applied != nil {
		r.arrange()
	}
	r.noteOtherDelivery()
	out, unfit := r.out, r.unfit
	fresh := out.Stored == nil || out.Stored.Delivery.Digest != r.offered.digest()
	if r.env.Options.Where != "" && fresh {
		return errors.New("the delivery changed during the backfill: run again")
	}
	if out.Action == position.Skip && fresh {
		out.Action = position.Advance
	}
	if unfit != nil && (out.Action == position.Skip || out.Action == position.Advance) &&
		(unfit.Action != position.Skip || unfit.Stored.Delivery != out.Stored.Delivery) {
		if resumes, err := r.resumesQuarantine(ctx); err != nil {
			return err
		} else if !resumes {
			r.reconcile("the quarantine is not at the table's position")
		}
	}
	if r.Changes != nil {
		return r.decideChanges()
	}
	if len(r.offered.Objects) == 0 {
		return fault.Rejected.Errorf("table %s: nothing matches %s in %s, so nothing was changed", r.Into.Name, r.task.source.Label, r.env.Source)
	}
	return nil
}

func (t *task) Run(ctx context.Context, env *step.Env) (err error) {
	if env.Replay != nil {
		if t, err = t.replaying(ctx, env); err != nil {
			return err
		}
	}
	r, err := t.find(ctx, env)
	if err != nil {
		return err
	}
	defer r.record()
	if follows, err := r.follows(ctx); err != nil {
		return err
	} else if follows {
		return r.follow(ctx)
	}
	if !t.unlisted && env.Preview == nil || r.out.Action != position.Skip {
		if err := r.look(ctx); err != nil {
			return err
		}
	}
	if err := r.own(ctx); err != nil {
		return err
	}
	if err := r.findCorrections(ctx); err != nil {
		return err
	}
	loaded, err := step.Prepare(env, &r.out.Decision, func() (load, error) {
		if r.Changes != nil {
			return r.loadNew(ctx)
		}
		l, err := r.loadAll(ctx)
		if l.staged.Schema != nil {
			env.Chose(diffStrategy, "")
		}
		return l, err
	}, func() (load, error) { return r.loadAll(ctx) })
	if err != nil {
		return err
	}
	if loaded.pending != nil {
		return r.commit(ctx, loaded)
	}
	return r.confirm(ctx)
}

func (r *run) confirm(ctx context.Context) error {
	for _, out := range r.outputs() {
		if err := out.Confirm(ctx); err != nil {
			return err
		}
	}
	return nil
}

// own readies the outputs for writing, if the delivery calls for that.
func (r *run) own(ctx context.Context) (err error) {
	if r.out.Action != position.Skip {
		for _, out := range r.outputs() {
			err = cmp.Or(err, out.Own(ctx))
		}
	}
	return err
}

func (r *run) outputs() []*step.Output {
	if r.unfit == nil {
		return []*step.Output{r.out}
	}
	return []*step.Output{r.unfit, r.out}
}

// load is a change that is ready to commit.
type load struct {
	staged  source.Staged
	pending *table.Pending
	// highest is set for a changes-only delivery.
	highest mark
	// appends is set if the staged files follow the applied ones.
	appends bool
}

// dataset stages every object, and returns the writer and a query for the rows that the table should hold.
func (r *run) dataset(ctx context.Context) (l load, w *table.Writer, rows string, err error) {
	r.readAll = true
	if err := r.needAll(r.gone); err != nil {
		return l, nil, "", err
	}
	if l.staged, w, rows, err = r.stage(ctx, inNameOrder(r.offered.Objects), false); err != nil {
		return l, nil, "", err
	}
	if r.Changes != nil {
		batch, err := r.resolve(ctx, rows, l.staged, noMark)
		if err == nil {
			err = r.checkCorrections(ctx, w, rows)
		}
		if err == nil {
			rows, err = r.filled(ctx, batch, nil)
		}
		if l.highest = batch.highest; err != nil {
			return l, nil, "", err
		}
	}
	return l, w, w.ConformStored(rows, r.stored(l.staged.Schema)), nil
}

func (r *run) loadAll(ctx context.Context) (load, error) {
	l, w, rows, err := r.dataset(ctx)
	if err != nil {
		return l, err
	}
	l.pending, err = r.out.Recompute(ctx, w, rows, true)
	return l, err
}

func (r *run) commit(ctx context.Context, l load) error {
	if err := l.staged.Verify(ctx); err != nil {
		return fmt.Errorf("table %s: %w", r.Into.Name, err)
	}
	for _, sentence := range slices.Concat(l.staged.Drift, l.staged.Fallbacks) {
		r.env.Result.Note("%s", sentence)
	}
	cause := "the delivery"
	if l.staged.Rows == 0 && l.staged.UnfitRows == 0 && r.Changes == nil {
		cause = fmt.Sprintf("the delivery (%s) has no rows and", r.offered.Objects[0].Name)
		if len(r.erasures.Lists) > 0 {
			cause = fmt.Sprintf("the delivery (%s) has no rows, or only erased ones, and", r.offered.Objects[0].Name)
		}
	}
	if err := r.out.Check(step.Guard{MaxLoss: r.MaxLoss, MayStayEmpty: r.Changes != nil || r.task.source.Follows, Cause: cause}, l.pending); err != nil {
		return err
	}
	for _, out := range r.outputs() {
		out.Next.Delivery = position.Delivery{Digest: r.offered.digest()}
		if r.Changes != nil && len(r.offered.Objects) > 0 {
			out.Next.Delivery.Files, out.Next.Delivery.Order = int64(len(r.offered.Objects)), l.highest.number
		}
	}
	if r.offered.Readings = l.staged.Readings; len(l.staged.Files) == 0 && r.applied != nil {
		r.offered.Readings = r.applied.Readings
	}
	if r.Changes != nil {
		r.offered.Highest, r.offered.Definition = l.highest.values, r.out.Next.Definition
	}
	r.nameFiles()
	if err := r.saveManifest(ctx); err != nil {
		return err
	}
	if r.unfit != nil {
		if err := r.commitUnfit(ctx, l); err != nil {
			return err
		}
		if l.staged.UnfitRows > 0 {
			r.env.Result.Note("%d rows that do not fit went to %s", l.staged.UnfitRows, r.Quarantine.Name)
		}
	}
	if err := r.out.Commit(ctx, l.pending); err != nil {
		return err
	}
	r.dropManifest(ctx)
	return nil
}

func (r *run) commitUnfit(ctx context.Context, l load) error {
	if r.env.Options.Where != "" {
		return r.unfit.Keep(ctx)
	}
	w, err := r.unfit.Writer(source.UnfitSchema)
	if err != nil {
		return err
	}
	rows, err := r.unfitRows(ctx, l.staged)
	if err != nil {
		return err
	}
	var pending *table.Pending
	if rows = w.ConformStored(rows, source.UnfitSchema); l.appends {
		pending, err = w.ApplyWeighted(ctx, engine.Weigh(r.notQuarantined(rows), 1))
	} else {
		pending, err = r.unfit.Recompute(ctx, w, rows, true)
	}
	if err != nil {
		return err
	}
	return r.unfit.Commit(ctx, pending)
}
